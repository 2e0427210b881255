//! The results of a check, tied to their places in the files.

use std::collections::{BTreeMap, BTreeSet};

use crdhook_core::finding::{Finding, Verdict};
use crdhook_manifest::{Diagnostic, Document, printable};
use crdhook_schema::FieldPath;
use serde::Serialize;
use serde_json::Value;

use super::crds::Remarks;

pub(super) struct Report<'a> {
    pub(super) entries: Vec<Entry<'a>>,
    pub(super) fail_on: Verdict,
}

/// The result for one object, or for a file that gave none.
#[derive(Default)]
pub(super) struct Entry<'a> {
    pub(super) object: Option<&'a Document>,
    /// The name of a file that was not looked into.
    pub(super) file: Option<&'a str>,
    pub(super) operation: Option<&'static str>,
    /// Why it was not looked at.
    pub(super) skipped: Option<&'static str>,
    pub(super) notes: Vec<Note>,
    /// What the cluster would return.
    pub(super) stored: Option<Value>,
    pub(super) remarks: Remarks,
}

/// A finding at its place.
pub(super) struct Note {
    pub(super) finding: Finding,
    pub(super) diagnostic: Diagnostic,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Outcome {
    Valid,
    Invalid,
    /// No fault was found, but something was not checked.
    Incomplete,
    Skipped,
}

#[derive(Serialize)]
pub(super) struct Summary {
    valid: usize,
    invalid: usize,
    incomplete: usize,
    skipped: usize,
    warnings: usize,
}

impl Report<'_> {
    pub(super) fn passes(&self) -> bool {
        !self.entries.iter().any(|entry| self.fails(entry))
    }

    pub(super) fn fails(&self, entry: &Entry) -> bool {
        entry.gravest().is_some_and(|severity| severity >= self.fail_on)
    }

    pub(super) fn notes(&self) -> impl Iterator<Item = &Note> {
        self.entries.iter().flat_map(|entry| &entry.notes)
    }

    /// One finding for each note, at its place.
    pub(super) fn findings(&self) -> Vec<Finding> {
        let located = |entry: &Entry, Note { finding, diagnostic }: &Note| {
            let verdict = if finding.verdict >= self.fail_on { Verdict::Fault } else { finding.verdict };
            let finding = Finding::about("", entry.title(), verdict, printable(diagnostic.message()));
            finding.with_advice(diagnostic.help().map(String::from)).at(
                diagnostic.file(),
                diagnostic.line(),
                diagnostic.column(),
            )
        };
        self.entries.iter().flat_map(|entry| entry.notes.iter().map(move |note| located(entry, note))).collect()
    }

    /// One finding for each object, which holds all its notes.
    pub(super) fn findings_by_object(&self) -> Vec<Finding> {
        let whole = |entry: &Entry| {
            let verdict = match entry.outcome() {
                _ if self.fails(entry) => Verdict::Fault,
                Outcome::Valid => Verdict::Ok,
                _ => Verdict::NotChecked,
            };
            let gravest = entry.notes.iter().rev().max_by_key(|note| note.finding.verdict);
            let heading = gravest.map(|note| note.diagnostic.message()).or(entry.skipped).map(printable);
            let parts = heading.into_iter().chain(entry.notes.iter().map(|note| note.diagnostic.render(false)));
            let (file, line) = entry.place();
            Finding::about("", entry.title(), verdict, Vec::from_iter(parts).join("\n\n")).at(
                file,
                line.or(Some(1)),
                None,
            )
        };
        self.entries.iter().map(whole).collect()
    }

    /// Each note with the lines of the file that it is about, and then the summary.
    pub(super) fn text(&self, colour: bool) -> String {
        let notes = self.notes().map(|note| note.diagnostic.render(colour) + "\n\n");
        notes
            .chain(self.entries.iter().map(|entry| entry.remarks.text.clone()))
            .chain([self.summary_line() + "\n"])
            .collect()
    }

    pub(super) fn summary(&self) -> Summary {
        let count = |verdict| self.entries.iter().filter(|entry| entry.outcome() == verdict).count();
        Summary {
            valid: count(Outcome::Valid),
            invalid: count(Outcome::Invalid),
            incomplete: count(Outcome::Incomplete),
            skipped: self.entries.iter().filter(|entry| entry.skipped.is_some()).count(),
            warnings: self.notes().filter(|note| note.finding.verdict == Verdict::Warning).count(),
        }
    }

    /// Such as `2 valid, 1 invalid, 1 warning, 5 skipped (built in: Namespace, Service; no manifest: 2 files)`.
    pub(super) fn summary_line(&self) -> String {
        let Summary { valid, invalid, incomplete, skipped, warnings } = self.summary();
        let mut reasons: BTreeMap<&str, (BTreeSet<&str>, usize)> = BTreeMap::new();
        for (entry, why) in self.entries.iter().filter_map(|entry| Some((entry, entry.skipped?))) {
            let (kinds, files) = reasons.entry(why).or_default();
            // SOPS may have encrypted the kind too.
            kinds.extend(entry.text("/kind").filter(|kind| !kind.starts_with("ENC[")));
            *files += usize::from(entry.file.is_some());
        }
        let kinds = reasons.into_iter().map(|(why, (kinds, files))| match files {
            0 if kinds.is_empty() => why.to_owned(),
            0 => format!("{why}: {}", Vec::from_iter(kinds).join(", ")),
            1 => format!("{why}: 1 file"),
            _ => format!("{why}: {files} files"),
        });
        let skipped_what = format!("skipped ({})", printable(&kinds.collect::<Vec<_>>().join("; ")));
        let rest = [
            (incomplete, "not fully checked"),
            (warnings, if warnings == 1 { "warning" } else { "warnings" }),
            (skipped, &skipped_what),
        ];
        let rest = rest.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}"));
        format!("{valid} valid, {invalid} invalid{}", rest.collect::<String>())
    }
}

impl<'a> Entry<'a> {
    pub(super) fn checked(object: &'a Document, findings: Vec<Finding>) -> Self {
        let note = |finding: Finding| {
            let Finding { verdict, path, message, advice, .. } = &finding;
            let prefix = if *verdict == Verdict::NotChecked { "not checked: " } else { "" };
            let separator = if path.is_empty() { "" } else { ": " };
            let diagnostic = object.diagnostic(path, format!("{prefix}{path}{separator}{message}"));
            let diagnostic = advice.iter().fold(diagnostic, Diagnostic::with_help);
            Note { diagnostic: if *verdict == Verdict::Fault { diagnostic } else { diagnostic.warning() }, finding }
        };
        let mut notes: Vec<Note> = findings.into_iter().map(note).collect();
        notes.sort_by_key(|note| (note.diagnostic.line(), note.diagnostic.column()));
        Self { object: Some(object), notes, ..Self::default() }
    }

    pub(super) fn skipped(object: &'a Document, why: &'static str) -> Self {
        Self { object: Some(object), skipped: Some(why), ..Self::default() }
    }

    pub(super) fn passed_over(file: &'a str, why: &'static str) -> Self {
        Self { file: Some(file), skipped: Some(why), ..Self::default() }
    }

    pub(super) fn about_file(diagnostic: Diagnostic, reason: &'static str) -> Self {
        let severity = if diagnostic.is_warning() { Verdict::Warning } else { Verdict::Fault };
        let finding =
            Finding::new(severity, reason, "", diagnostic.message()).with_advice(diagnostic.help().map(String::from));
        Self { notes: vec![Note { finding, diagnostic }], ..Self::default() }
    }

    pub(super) fn outcome(&self) -> Outcome {
        match self.gravest() {
            Some(Verdict::Fault) => Outcome::Invalid,
            Some(Verdict::NotChecked) => Outcome::Incomplete,
            _ if self.skipped.is_some() || self.object.is_none() => Outcome::Skipped,
            _ => Outcome::Valid,
        }
    }

    /// The file, and the line on which the object starts.
    pub(super) fn place(&self) -> (String, Option<usize>) {
        let start = self.object.map(|object| object.diagnostic(&FieldPath::root(), ""));
        let start = start.as_ref().or(self.notes.first().map(|note| &note.diagnostic));
        start
            .map(|start| (start.file().into(), start.line()))
            .unwrap_or_else(|| (self.file.unwrap_or_default().into(), None))
    }

    /// Such as `Hello default/greeter`.
    pub(super) fn title(&self) -> String {
        let Some(kind) = self.text("/kind") else { return self.place().0 };
        let name = self.text("/metadata/name").or(self.text("/metadata/generateName")).unwrap_or("without a name");
        let namespace = self.text("/metadata/namespace").map(|namespace| format!("{namespace}/")).unwrap_or_default();
        format!("{kind} {namespace}{name}")
    }

    /// The object's text at a JSON pointer.
    pub(super) fn text(&self, pointer: &str) -> Option<&'a str> {
        self.object?.value().pointer(pointer)?.as_str()
    }

    fn gravest(&self) -> Option<Verdict> {
        self.notes.iter().map(|note| note.finding.verdict).max()
    }
}
