//! Whether a new release of a CRD breaks the users of the old one.
//!
//! A change is safe only by argument, and a schema's change is a break only with an object that shows it. `schemas`
//! and `keywords` make the arguments and say which values are in doubt; `search` builds valid objects around those.

mod cel;
mod change;
mod conversions;
mod definition;
mod doubt;
mod edits;
mod keywords;
mod moved;
mod schemas;
mod search;
mod storage;
#[cfg(test)]
mod tests;
mod write;

use crdhook_core::Webhook;
use crdhook_schema::definition::Assessor;
use crdhook_schema::generate::Generator;
use crdhook_schema::{Crd, Version};
use serde_json::Value;

pub use self::change::{Change, Severity, Update};
use self::search::Search;

/// One CRD, as a release has it.
#[derive(Clone)]
pub struct Release {
    /// With no rules, one that only copies.
    pub webhook: Webhook,
    /// The document of a rules file that the webhook was made from, with the file's groups.
    pub rules: Option<Value>,
}

/// Two releases of one CRD.
#[derive(Clone, Copy)]
struct Releases<'a> {
    old: &'a Release,
    new: &'a Release,
    /// What a cluster holds, in each version that it serves.
    stored: &'a [Value],
    generator: &'a Generator<'static>,
}

/// Every change from `old` to `new`, the gravest first. Each names those of the `stored` objects that it hits.
pub fn compare(old: &[Release], new: &[Release], stored: &[Value]) -> Vec<Change> {
    let (generator, mut changes) = (&Generator::default(), Vec::new());
    for old in old {
        let Some(new) = old.among(new) else {
            changes.push(definition::removed(old, stored));
            continue;
        };
        let releases = Releases { old, new, stored, generator };
        changes.extend(definition::compare(releases));
        changes.extend(schemas::compare(releases));
        changes.extend(storage::compare(releases));
        changes.extend(conversions::compare(releases));
    }
    changes.extend(new.iter().flat_map(|new| storage::mismatches(new.among(old), new, generator)));
    let mut assessor = Assessor::default();
    changes.extend(new.iter().flat_map(|new| definition::refusals(new, &mut assessor)));
    let added = new.iter().filter(|new| new.among(old).is_none());
    changes.extend(added.map(|new| Change::new(Severity::Safe, new.crd(), "the CRD is new")));
    changes.sort_by_key(|change| std::cmp::Reverse(change.severity));
    changes
}

impl<'a> Releases<'a> {
    /// The stored objects, as read in this version. Other kinds of its group have the same `apiVersion`.
    fn stored_in(self, version: &Version) -> impl Iterator<Item = &'a Value> + Clone {
        self.stored.iter().filter(|it| it["apiVersion"] == *version.api_version && it["kind"] == *version.kind)
    }

    fn search(self, version: &'a Version) -> Search<'a> {
        Search::new(version, self.generator)
    }
}

impl Release {
    /// The CRD.
    pub fn crd(&self) -> &Crd {
        self.webhook.crd()
    }

    /// The same CRD in the other release.
    fn among<'a>(&self, others: &'a [Self]) -> Option<&'a Self> {
        others.iter().find(|other| other.crd().name == self.crd().name)
    }

    /// Whether objects are converted by a webhook of which nothing is known here.
    fn is_opaque(&self) -> bool {
        !self.webhook.converts() && self.crd().manifest["spec"]["conversion"]["strategy"] == "Webhook"
    }

    /// Whether objects only get another `apiVersion`, and lose the fields that the other version lacks.
    fn only_copies(&self) -> bool {
        !self.webhook.converts() && !self.is_opaque()
    }
}
