//! Tries a cluster's objects under the next CRD, before the API server has to.

mod change;
mod harm;

use std::collections::{BTreeMap, BTreeSet};

pub(super) use self::change::Change;
pub(super) use self::harm::{Harm, any_item};
use super::api::Pages;
use super::examples::{Examples, some_of};
use super::{Api, ClusterError};

/// How many kinds of harm a message names, and how many objects for each.
const NAMED: usize = 5;

/// Which objects would come to which harm.
#[derive(Default)]
pub(super) struct Harmed(BTreeMap<Harm, Examples<NAMED>>);

/// Reads every object, a page at a time, in each version that has something to lose.
pub(super) async fn run(api: &Api, change: &Change) -> Result<Harmed, ClusterError> {
    let mut harmed = Harmed::default();
    harmed.0.extend(change.unreadable().map(|harm| (harm, Examples::default())));
    for version in change.versions_to_read() {
        let mut all = Pages::of_crd(api, &change.live, &version);
        while let Some(object) = all.next().await? {
            for harm in change.harms(&object) {
                harmed.0.entry(harm).or_default().add(&object["metadata"]);
            }
        }
    }
    // An object that etcd holds in an older version reads as if its field had been saved.
    for harm in Vec::from_iter(harmed.0.keys().cloned()) {
        if let Harm::LostUnlessMigrated { version, path } = harm {
            harmed.0.remove(&Harm::Lost { version, path });
        }
    }
    Ok(harmed)
}

impl Harmed {
    pub fn retain(&mut self, keep: impl Fn(&Harm) -> bool) {
        self.0.retain(|harm, _| keep(harm));
    }

    /// The objects and their fields; `None` if no object would be harmed.
    pub fn describe(&self) -> Option<String> {
        let describe = |(harm, Examples { count, names }): (&Harm, &Examples<NAMED>)| match &names[..] {
            [] => format!("an object {harm}"),
            [only] => format!("{only} {harm}"),
            [one, others @ ..] => format!("{one} {harm} (also {})", some_of(others, count - 1)),
        };
        let mut parts = Vec::from_iter(self.0.iter().take(NAMED).map(describe));
        parts.extend((self.0.len() > NAMED).then(|| format!("and there are {} more", self.0.len() - NAMED)));
        (!parts.is_empty()).then(|| parts.join("; "))
    }

    /// What to do about each kind of harm.
    pub fn advice(&self) -> String {
        Vec::from_iter(BTreeSet::from_iter(self.0.keys().map(Harm::advice))).join("; ")
    }

    /// The paths of the fields that would be lost.
    pub fn lost_paths(&self) -> BTreeSet<&str> {
        self.0.keys().filter_map(Harm::lost_path).collect()
    }
}
