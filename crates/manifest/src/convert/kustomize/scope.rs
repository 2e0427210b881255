//! Which objects a patch can reach.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

use crate::File;
use crate::convert::objects::Change;
use crate::repository::{Kustomization, selects};

/// The objects that one kustomization builds from.
pub(super) struct Scope<'a> {
    changes: Vec<&'a Change<'a>>,
    /// The files that hold no converted object.
    other_files: BTreeSet<PathBuf>,
    /// Whether there are objects that we cannot see, as in a remote base.
    has_unknown: bool,
}

impl<'a> Scope<'a> {
    /// That of a holder which may reach any object.
    pub fn unknown(changes: &'a [Change<'a>]) -> Self {
        Self { changes: changes.iter().collect(), other_files: BTreeSet::new(), has_unknown: true }
    }

    pub fn of<'k>(
        own: &Kustomization,
        all: impl Iterator<Item = &'k Kustomization>,
        changes: &'a [Change<'a>],
    ) -> Self {
        let mut built_from = vec![own.resources()];
        if own.is_component() {
            let users = all.filter(|other| !other.is_component()).map(Kustomization::resources);
            built_from.extend(users.filter(|resources| resources.folders.contains(&own.folder)));
            if built_from.len() == 1 {
                return Self::unknown(changes);
            }
        }
        let has_unknown = built_from.iter().any(|resources| resources.has_unknown);
        let mut files: BTreeSet<PathBuf> = built_from.into_iter().flat_map(|resources| resources.files).collect();
        let changes = Vec::from_iter(changes.iter().filter(|change| files.contains(change.file)));
        for change in &changes {
            files.remove(change.file);
        }
        Self { changes, other_files: files, has_unknown }
    }

    /// The converted objects that a `target` selects, as they were. Labels are not weighed, so there may be more.
    pub fn select(&self, target: &Value) -> Vec<&'a Change<'a>> {
        let of_type = self.changes.iter().copied().filter(|change| has_type(target, change.old));
        let (named, others): (Vec<_>, Vec<_>) = of_type.partition(|change| selects(&target["name"], name(change.old)));
        if !named.is_empty() {
            return named;
        }
        // A base may have given the name a prefix or a suffix.
        let wanted = target["name"].as_str().unwrap_or_default();
        others.into_iter().filter(|change| wanted.contains(name(change.old))).collect()
    }

    /// Why a patch for these objects may be for others too, which an edit would take it from.
    pub fn why_shared(&self, target: &Value, selected: &[&Change]) -> Option<&'static str> {
        let is_selected = |object: &Value| has_type(target, object) && selects(&target["name"], name(object));
        let mut other_files = self.other_files.iter().flat_map(File::read);
        if selected.iter().any(|change| target["kind"] != change.old["kind"]) {
            Some("its target does not name one kind")
        } else if other_files.any(|file| file.objects().any(|object| is_selected(object.value()))) {
            Some("it also applies to an object that is not being converted")
        } else if self.has_unknown && selected.iter().any(|change| target["name"] != name(change.old)) {
            Some("it may also apply to objects from a remote base or a generator")
        } else {
            None
        }
    }
}

fn has_type(target: &Value, object: &Value) -> bool {
    let api_version = object["apiVersion"].as_str().unwrap_or_default();
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let kind = object["kind"].as_str().unwrap_or_default();
    selects(&target["kind"], kind) && selects(&target["version"], version) && selects(&target["group"], group)
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}
