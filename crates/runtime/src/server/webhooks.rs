use std::sync::{Arc, OnceLock};

use crdhook_core::Webhook;
use crdhook_core::conversion::OnLoss;
use tokio::sync::watch;

/// The webhooks that a program serves, which can be replaced while it runs. Clones share one set.
#[derive(Clone, Debug)]
pub struct Webhooks(watch::Sender<Arc<[Webhook]>>, Arc<OnceLock<Overrides>>);

/// The safeguards that a server gives every webhook that it is handed, where they are set.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Overrides {
    pub guarded: Option<bool>,
    pub on_loss: Option<OnLoss>,
    /// What holds where neither the server nor the webhook says.
    pub guarded_by_default: bool,
}

impl Webhooks {
    /// A set with one webhook for each CRD.
    pub fn new(webhooks: Vec<Webhook>) -> Self {
        Self(watch::Sender::new(webhooks.into()), Arc::default())
    }

    /// The webhooks of this moment.
    pub fn current(&self) -> Arc<[Webhook]> {
        self.0.borrow().clone()
    }

    /// Serves these from now on. Requests under way finish with the old ones.
    pub fn replace(&self, webhooks: Vec<Webhook>) {
        let Some(&Overrides { guarded, on_loss, guarded_by_default }) = self.1.get() else {
            return drop(self.0.send_replace(webhooks.into()));
        };
        let overridden = |webhook: &Webhook| {
            let own = webhook.safeguards().guarded_by_default(guarded_by_default);
            webhook.with_safeguards(own.guarded(guarded.unwrap_or(own.guarded)).on_loss(on_loss.unwrap_or(own.on_loss)))
        };
        self.0.send_replace(webhooks.iter().map(overridden).collect());
    }

    /// Applies to the webhooks of this moment, and to all that replace them.
    pub(crate) fn override_safeguards(&self, overrides: Overrides) {
        self.1.get_or_init(|| overrides);
        self.replace(self.current().to_vec());
    }

    /// Tells of each later [`replace`](Self::replace).
    pub fn changed(&self) -> watch::Receiver<Arc<[Webhook]>> {
        self.0.subscribe()
    }
}

impl From<Vec<Webhook>> for Webhooks {
    fn from(webhooks: Vec<Webhook>) -> Self {
        Self::new(webhooks)
    }
}

impl From<Webhook> for Webhooks {
    fn from(webhook: Webhook) -> Self {
        Self::new(vec![webhook])
    }
}
