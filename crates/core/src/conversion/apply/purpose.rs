//! Telling from an object's metadata why the API server wants it converted. A ConversionReview does not say.

use crdhook_schema::managed_fields::Entry;

/// What is known of the occasion of one conversion. The default is that of a manifest, which no cluster has seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Occasion {
    /// The object has a uid, so the result is what clients of the target version see.
    pub in_cluster: bool,
    /// The object has a resourceVersion. etcd holds none, so this conversion is made in the course of a write, for field
    /// management or for an admission webhook.
    pub mid_write: bool,
    /// Apply may prune the main resource through the target version.
    pub prunes_content: bool,
    /// Apply may prune status through the target version.
    pub prunes_status: bool,
    /// An applier last used the target version, so this may be its new manifest on the way there to be pruned.
    pub applier_may_be_moving: bool,
}

impl Occasion {
    /// That of an object from the API server with neither a uid nor `managedFields`. Apply strips all the metadata that
    /// nobody owns from the object that it is pruning, if the applier has ever set a label or an annotation.
    pub const STRIPPED: Self = Self {
        in_cluster: true,
        mid_write: true,
        prunes_content: true,
        prunes_status: true,
        applier_may_be_moving: false,
    };

    /// What an object's `managedFields` say of its conversion to the apiVersion `to`.
    pub fn of(entries: &[Entry], mid_write: bool, to: &str) -> Self {
        let mut occasion = Self { mid_write, ..Self::default() };
        // Apply prunes through each manager's version. One that is moving to the target version is not listed in it yet.
        if !mid_write && entries.iter().all(|entry| entry.api_version() != to) {
            return occasion;
        }
        for applier in entries.iter().filter(|entry| entry.is_apply()) {
            match &*applier.subresource() {
                _ if applier.api_version() == to => occasion.applier_may_be_moving = mid_write,
                "" => occasion.prunes_content = true,
                "status" => occasion.prunes_status = true,
                _ => {}
            }
        }
        occasion
    }

    /// Whether apply may prune through the target version in this very request.
    pub fn is_pruning(self) -> bool {
        self.mid_write && (self.prunes_content || self.prunes_status)
    }

    pub fn needs_fine_grain(self) -> bool {
        self.prunes_content || self.prunes_status || self.applier_may_be_moving
    }

    /// Whether the object is on its way from or to etcd, so that the guard has seen every edit in it.
    pub fn is_storage(self) -> bool {
        self.in_cluster && !self.mid_write
    }
}
