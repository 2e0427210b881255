//! What a server needs to follow the CRD that is live, which may differ from the one that it was built with.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crdhook_schema::managed_fields::entries_of;
use crdhook_schema::{Crd, Version, revision_of};
use serde_json::Value;

use super::{Hook, Parts, Role, Webhook, hook};
use crate::admission::Admission;
use crate::guard::same_content;

impl Webhook {
    /// The same functions on the schemas that a cluster has, by which its API server prunes. Whatever those have no
    /// place for is saved. Versions that the cluster lacks stay as they are.
    #[must_use]
    pub fn for_live_crd(&self, live: &Crd) -> Self {
        let Some(crd) = self.crd().with_versions_of(live) else { return self.clone() };
        let is_new = |version: &Version| live.version(&version.name).is_none();
        let [own, live] = [self.crd(), live].map(|crd| revision_of(&crd.manifest).unwrap_or(0));
        let (converter, handlers) =
            (self.converter().for_crd(crd, own > live, is_new), self.admission().handlers.clone());
        Self(Arc::new(Parts { admission: Admission { converter, handlers }, hooks: self.hooks().to_vec() }))
    }

    /// A stored object with its saved data in the places that its own version now has, as an update would leave it.
    pub fn with_saved_data_moved_in(&self, object: &Value) -> Value {
        let (converter, managers) = (self.converter(), entries_of(object));
        match converter.version_of(object).ok().filter(|_| converter.has_saved(object)) {
            Some(own) => converter.settle(object, own, converter.safeguards.guarded.then_some(&managers[..])),
            None => object.clone(),
        }
    }

    /// The versions in which to update a stored object, so that its saved data moves in. An update in its own version
    /// cannot change a status that has a subresource.
    pub fn versions_to_update_in(&self, object: &Value) -> Vec<&Version> {
        let (converter, versions) = (self.converter(), &self.crd().versions);
        let Some(own) = converter.version_of(object).ok().filter(|_| converter.has_saved(object)) else {
            return Vec::new();
        };
        let mut settled = self.with_saved_data_moved_in(object);
        versions[own].schema.apply_defaults(&mut settled);
        let has_moved = !same_content(&settled, object) || settled.get("status") != object.get("status");
        let others = converter.versions_that_move_status_in(object, own, &entries_of(object));
        has_moved.then_some(own).into_iter().chain(others).map(|version| &versions[version]).collect()
    }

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
