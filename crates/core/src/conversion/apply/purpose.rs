//! Telling from an object's metadata why the API server wants it converted. A ConversionReview does not say.

use crdhook_schema::managed_fields::Entry;
use serde_json::Value;

use crate::conversion::annotations::diff::{Granularity, diff};
use crate::conversion::annotations::list::Annotations;
use crate::conversion::lens::hop::Hop;

/// What one conversion is for, as far as the object shows. The default is a manifest's, which no cluster has seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Purpose {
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

impl Purpose {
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
        let mut purpose = Self { mid_write, ..Self::default() };
        // Apply prunes through each manager's version. One that is moving to the target version is not listed in it yet.
        if !mid_write && entries.iter().all(|entry| entry.api_version() != to) {
            return purpose;
        }
        for applier in entries.iter().filter(|entry| entry.is_apply()) {
            match &*applier.subresource() {
                _ if applier.api_version() == to => purpose.applier_may_be_moving = mid_write,
                "" => purpose.prunes_content = true,
                "status" => purpose.prunes_status = true,
                _ => {}
            }
        }
        purpose
    }

    /// Whether apply may prune through the target version in this very request.
    pub fn is_pruning(self) -> bool {
        self.mid_write && (self.prunes_content || self.prunes_status)
    }

    /// Whether a later apply may prune what is converted now, and so needs an annotation for each field.
    pub fn needs_field_annotations(self) -> bool {
        self.prunes_content || self.prunes_status || self.applier_may_be_moving
    }

    /// Whether the object is on its way from or to etcd, so that the guard has seen every edit in it.
    pub fn is_storage(self) -> bool {
        self.in_cluster && !self.mid_write
    }
}

impl Hop<'_> {
    /// How finely each top-level field is saved: as `fine` says if apply may prune it, and else in whole subtrees.
    pub(crate) fn granularities(&self, purpose: Purpose, fine: Granularity) -> impl Fn(&str) -> Option<Granularity> {
        move |field| {
            let in_subresource = field == "status" && self.from.version.status_subresource;
            let pruned = if in_subresource { purpose.prunes_status } else { purpose.prunes_content };
            self.saves(field).then_some(if pruned { fine } else { Granularity::Subtrees })
        }
    }

    /// The annotations from which this hop restores `target`, where the plain mapping gives `plain`.
    pub fn annotations_for(
        &self,
        target: &Value,
        plain: &Value,
        purpose: Purpose,
        fine: Granularity,
    ) -> Annotations<'static> {
        let changes = diff(self.to.schema(), target, plain, self.granularities(purpose, fine));
        changes.iter().map(|change| self.to.format.write(change)).collect()
    }
}
