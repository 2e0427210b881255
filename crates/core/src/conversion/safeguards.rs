/// What a webhook may count on in its cluster, and what it does about a write that would lose data.
///
/// ```
/// # use crdhook_core as crdhook;
/// use crdhook::conversion::{OnLoss, Safeguards};
/// let safeguards = Safeguards::default().guarded(true).on_loss(OnLoss::Warn);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Safeguards {
    /// Whether the API server calls the webhook's mutating [hooks](crate::Webhook::hooks) on every write.
    ///
    /// Only then is status saved, since only the guard keeps it from being forged; and only then does saved data move
    /// into a place that a later release gives it, since without the guard an empty place may be a client's edit.
    pub guarded: bool,
    /// What the guard does.
    pub on_loss: OnLoss,
    is_guarded_stated: bool,
}

/// What the guard does about a write that cannot be made without losing a field of another version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnLoss {
    /// Refuses it, naming the fields and the version to write in.
    #[default]
    Refuse,
    /// Admits it with a warning that names them.
    Warn,
}

impl Safeguards {
    /// Sets [`guarded`](#structfield.guarded).
    #[must_use]
    pub fn guarded(self, guarded: bool) -> Self {
        Self { guarded, is_guarded_stated: true, ..self }
    }

    /// Sets [`guarded`](#structfield.guarded), unless it has been set.
    #[must_use]
    pub fn guarded_by_default(self, guarded: bool) -> Self {
        self.guarded(self.guarded || (guarded && !self.is_guarded_stated))
    }

    /// Sets [`on_loss`](#structfield.on_loss).
    #[must_use]
    pub fn on_loss(self, on_loss: OnLoss) -> Self {
        Self { on_loss, ..self }
    }
}
