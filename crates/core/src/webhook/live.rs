//! What a server needs to follow the CRD that is live, which may differ from the one that it was built with.

use std::sync::atomic::Ordering;

use super::{Hook, Role, Webhook, hook};
use crate::schema::Version;

impl Webhook {
    /// The guard or the plain validating hook of a version, whether or not it is among [`hooks`](Self::hooks).
    pub fn hook_in(&self, role: Role, version: &Version) -> Hook {
        let job = if role == Role::Mutate { "guard" } else { "validate" };
        let mut hook = hook::new(self.crd(), role, job, version, &hook::WRITES);
        if role == Role::Mutate {
            hook.subresources = hook::guarded_subresources(version);
        }
        hook
    }

    /// Says which versions the live CRD has retired, to this webhook and its clones. No object has to fit those.
    pub fn set_retired(&self, is_retired: impl Fn(&str) -> bool) {
        for (version, retired) in self.crd().versions.iter().zip(self.converter().retired.iter()) {
            retired.store(is_retired(&version.name), Ordering::Relaxed);
        }
    }
}
