//! Switching off one step of the guard or of restoring, to show that the judge would notice. Only a build with the
//! feature `sabotage` can; in any other, every step is on.

/// A step that can be switched off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Step {
    RestoreSavedData,
    CheckSavedDataAgainstEdits,
    WriteMarkers,
    PutBackAnnotations,
    PairOnlyWhenCertain,
    FollowItemsAcrossVersions,
    Audit,
    AuditCreation,
    KeepOmittedValues,
    RequireProofOfApply,
    FinishApply,
    FinishClientSideApply,
    RefreshStaleAnnotations,
    GiveFieldsBack,
    RaiseGeneration,
    /// The one step without which every result must stay the same.
    SkipCommonSubtrees,
}

#[cfg(feature = "sabotage")]
thread_local! {
    static OFF: std::cell::Cell<Option<Step>> = const { std::cell::Cell::new(None) };
}

impl Step {
    #[cfg(feature = "sabotage")]
    pub(crate) fn is_on(self) -> bool {
        OFF.get() != Some(self)
    }

    #[cfg(not(feature = "sabotage"))]
    pub(crate) fn is_on(self) -> bool {
        true
    }

    /// Does the work with this step switched off in the calling thread.
    #[cfg(feature = "sabotage")]
    pub fn without<T>(self, work: impl FnOnce() -> T) -> T {
        OFF.set(Some(self));
        let result = work();
        OFF.set(None);
        result
    }
}
