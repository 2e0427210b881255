//! Telling from an object's metadata why the API server wants it converted. A ConversionReview does not say.

use serde::Deserialize;
use serde_json::value::RawValue;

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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    #[serde(default)]
    api_version: &'a str,
    #[serde(default)]
    operation: &'a str,
    #[serde(default)]
    subresource: &'a str,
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

    /// `metadata` gives a field of the object's metadata, and `to` is an apiVersion.
    pub fn of<'a>(metadata: impl Fn(&str) -> Option<&'a RawValue>, to: &str) -> Self {
        let mid_write = metadata("resourceVersion").is_some();
        let mut occasion = Self { in_cluster: metadata("uid").is_some(), mid_write, ..Self::default() };
        // Most objects have no applier, or none of their managers is in the target version; searching is quicker.
        let relevant = |raw: &&RawValue| (mid_write || raw.get().contains(to)) && raw.get().contains("\"Apply\"");
        let Some(raw) = metadata("managedFields").filter(relevant) else { return occasion };
        let entries: Vec<Entry> = serde_json::from_str(raw.get()).unwrap_or_default();
        let is_used = |version: &str| entries.iter().any(|entry| entry.api_version == version);
        // Apply prunes through each manager's version. One that is moving to the target version is not listed in it yet.
        if mid_write || is_used(to) {
            let appliers = || entries.iter().filter(|entry| entry.operation == "Apply" && entry.api_version != to);
            occasion.prunes_content = appliers().any(|entry| entry.subresource.is_empty());
            occasion.prunes_status = appliers().any(|entry| entry.subresource == "status");
        }
        let applies_there = entries.iter().any(|entry| entry.operation == "Apply" && entry.api_version == to);
        Self { applier_may_be_moving: mid_write && applies_there, ..occasion }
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
