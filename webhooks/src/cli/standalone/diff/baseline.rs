//! The changes that a team has looked at and accepted, in a file that is reviewed with the code.

use std::path::Path;

use crdhook_core::finding::{Finding, Verdict};
use crdhook_manifest::{Document, File, Notes, to_yaml};
use crdhook_model::diff::Change;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::findings::{place, words};
use crate::cli::Failure;

const HEADER: &str =
    "# Changes that `crdhook diff` accepts. `--update-baseline` rewrites the list, and keeps reasons and comments.\n";

#[derive(Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Baseline {
    #[serde(default)]
    accepted: Option<Vec<Entry>>,
}

/// One change, by its very words, so that a later one at the same field does not match.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    at: Vec<String>,
    change: String,
    crd: String,
    #[serde(default)]
    reason: Value,
}

impl Baseline {
    pub fn read(path: &Path, may_be_missing: bool) -> Result<Self, Failure> {
        if !path.exists() {
            let missing = || Failure::usage(format!("there is no baseline {path:?}; --update-baseline writes one"));
            return may_be_missing.then(Self::default).ok_or_else(missing);
        }
        let (file, mut entries) = (read_file(path)?, Vec::new());
        for document in file.documents().iter().filter(|document| !document.value().is_null()) {
            let unusable = |error| Failure::usage(format!("{path:?} is no baseline: {error}"));
            entries.extend(Self::deserialize(document.value()).map_err(unusable)?.accepted.into_iter().flatten());
        }
        Ok(Self { accepted: Some(entries) })
    }

    pub fn accepts(&self, change: &Change) -> bool {
        self.entry_for(change).is_some()
    }

    /// The baseline that accepts just these changes.
    pub fn updated<'a>(&self, changes: impl Iterator<Item = &'a Change>) -> Self {
        let mut entries: Vec<Entry> = Vec::new();
        for change in changes {
            let reason = self.entry_for(change).map_or(json!(""), |entry| entry.reason.clone());
            match entries.iter_mut().find(|entry| entry.is_about(change) && entry.reason == reason) {
                Some(entry) => entry.at.push(place(change)),
                None => entries.push(Entry {
                    at: vec![place(change)],
                    change: words(change),
                    crd: change.crd.clone(),
                    reason,
                }),
            }
        }
        Self { accepted: Some(entries) }
    }

    pub fn write(&self, path: &Path) -> Result<(), Failure> {
        let file = if path.exists() { read_file(path)? } else { File::parse("", HEADER).expect("a comment is YAML") };
        // The first document gets all the entries.
        let mut entries = Some(json!(self));
        let in_document = |_: &Document| entries.take().or_else(|| Some(json!({"accepted": []})));
        let mut rewritten =
            file.rewrite(Notes::Omit, in_document).map_err(|error| Failure::usage(error.render(false)))?;
        if let Some(entries) = entries {
            rewritten.text = format!("{}\n{}", rewritten.text.trim_end(), to_yaml(&entries)).trim_start().into();
        }
        std::fs::write(path, rewritten.bytes())
            .map_err(|error| Failure::faults(format!("cannot write {path:?}: {error}")))
    }

    /// A warning for each entry with places that no change matches.
    pub fn stale(&self, changes: &[Change], path: &Path) -> Vec<Finding> {
        let stale = |entry: &Entry| {
            let is_used = |at: &&String| changes.iter().any(|change| entry.is_about(change) && place(change) == **at);
            let places = Vec::from_iter(entry.at.iter().filter(|at| !is_used(at)).map(String::as_str)).join(", ");
            let message = format!("stale: the baseline accepts a change that is not made: {}", entry.change);
            let finding = Finding::about(&entry.crd, &places, Verdict::Warning, message);
            let finding = finding.at(path.display().to_string(), None, None);
            (!places.is_empty()).then_some(finding.with_advice(String::from("--update-baseline removes it")))
        };
        self.accepted.iter().flatten().filter_map(stale).collect()
    }

    fn entry_for(&self, change: &Change) -> Option<&Entry> {
        self.accepted.iter().flatten().find(|entry| entry.is_about(change) && entry.at.contains(&place(change)))
    }
}

impl Entry {
    fn is_about(&self, change: &Change) -> bool {
        self.crd == change.crd && self.change == words(change)
    }
}

fn read_file(path: &Path) -> Result<File, Failure> {
    File::read(path).map_err(|error| Failure::usage(error.render(false)))
}
