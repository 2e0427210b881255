//! The results of a check, tied to their places in the files.

use std::collections::{BTreeMap, BTreeSet};

use crdhook_manifest::{Diagnostic, Document, printable};
use crdhook_model::check::{CheckFinding, Severity};
use crdhook_schema::FieldPath;
use serde::Serialize;
use serde_json::Value;

pub(super) struct Report<'a> {
    pub(super) entries: Vec<Entry<'a>>,
    pub(super) fail_on: Severity,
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
}

/// A finding at its place.
pub(super) struct Note {
    pub(super) finding: CheckFinding,
    pub(super) diagnostic: Diagnostic,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Verdict {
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

    pub(super) fn summary(&self) -> Summary {
        let count = |verdict| self.entries.iter().filter(|entry| entry.verdict() == verdict).count();
        Summary {
            valid: count(Verdict::Valid),
            invalid: count(Verdict::Invalid),
            incomplete: count(Verdict::Incomplete),
            skipped: self.entries.iter().filter(|entry| entry.skipped.is_some()).count(),
            warnings: self.notes().filter(|note| note.finding.severity == Severity::Warning).count(),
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
    pub(super) fn checked(object: &'a Document, findings: Vec<CheckFinding>) -> Self {
        let note = |finding: CheckFinding| {
            let CheckFinding { severity, path, message, help, .. } = &finding;
            let prefix = if *severity == Severity::NotChecked { "not checked: " } else { "" };
            let separator = if path.is_empty() { "" } else { ": " };
            let diagnostic = object.diagnostic(path, format!("{prefix}{path}{separator}{message}"));
            let diagnostic = help.iter().fold(diagnostic, Diagnostic::with_help);
            Note { diagnostic: if *severity == Severity::Error { diagnostic } else { diagnostic.warning() }, finding }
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
        let severity = if diagnostic.is_warning() { Severity::Warning } else { Severity::Error };
        let finding = CheckFinding::new(severity, reason, "", diagnostic.message())
            .with_help(diagnostic.help().map(String::from));
        Self { notes: vec![Note { finding, diagnostic }], ..Self::default() }
    }

    pub(super) fn verdict(&self) -> Verdict {
        match self.gravest() {
            Some(Severity::Error) => Verdict::Invalid,
            Some(Severity::NotChecked) => Verdict::Incomplete,
            _ if self.skipped.is_some() || self.object.is_none() => Verdict::Skipped,
            _ => Verdict::Valid,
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

    fn gravest(&self) -> Option<Severity> {
        self.notes.iter().map(|note| note.finding.severity).max()
    }
}
