//! The results of a check, tied to their places in the files.

use std::collections::{BTreeMap, BTreeSet};

use crdhook_core::finding::{Finding, Verdict};
use crdhook_manifest::{Diagnostic, Document, printable};
use crdhook_schema::FieldPath;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::crds::Remarks;
use crate::cli::report::label;

pub(super) struct Report<'a> {
    pub(super) entries: Vec<Entry<'a>>,
    pub(super) fail_on: Verdict,
}

/// The result for one object, or for a file that gave none, with its fields as the JSON report has them.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entry<'a> {
    file: String,
    /// Where the object starts.
    line: Option<usize>,
    api_version: Option<&'a str>,
    kind: Option<&'a str>,
    namespace: Option<&'a str>,
    name: Option<&'a str>,
    #[serde(skip)]
    generate_name: Option<&'a str>,
    pub operation: Option<&'static str>,
    verdict: Outcome,
    /// Why it was not looked at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped_as: Option<&'static str>,
    #[serde(rename = "findings")]
    notes: Vec<Note>,
    /// What the cluster would return.
    #[serde(rename = "object")]
    pub stored: Option<Value>,
    #[serde(flatten)]
    pub remarks: Remarks,
}

/// A finding at its place.
#[derive(Serialize)]
struct Note {
    #[serde(serialize_with = "labelled")]
    severity: Verdict,
    field: String,
    reason: &'static str,
    message: String,
    help: Option<String>,
    line: Option<usize>,
    column: Option<usize>,
    snippet: Option<String>,
    #[serde(skip)]
    diagnostic: Diagnostic,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Outcome {
    Valid,
    Invalid,
    /// No fault was found, but something was not checked.
    Incomplete,
    #[default]
    Skipped,
}

#[derive(Serialize)]
struct Summary {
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

    fn fails(&self, entry: &Entry) -> bool {
        entry.notes.iter().any(|note| note.severity >= self.fail_on)
    }

    fn notes(&self) -> impl Iterator<Item = &Note> {
        self.entries.iter().flat_map(|entry| &entry.notes)
    }

    /// One finding for each note, at its place.
    pub(super) fn findings(&self) -> Vec<Finding> {
        let located = |entry: &Entry, note: &Note| {
            let verdict = if note.severity >= self.fail_on { Verdict::Fault } else { note.severity };
            let finding = Finding::about("", entry.title(), verdict, printable(note.diagnostic.message()));
            finding.with_advice(note.help.clone()).at(note.diagnostic.file(), note.line, note.column)
        };
        self.entries.iter().flat_map(|entry| entry.notes.iter().map(move |note| located(entry, note))).collect()
    }

    /// One finding for each object, which holds all its notes.
    pub(super) fn findings_by_object(&self) -> Vec<Finding> {
        let whole = |entry: &Entry| {
            let verdict = match entry.verdict {
                _ if self.fails(entry) => Verdict::Fault,
                Outcome::Valid => Verdict::Ok,
                _ => Verdict::NotChecked,
            };
            let gravest = entry.notes.iter().rev().max_by_key(|note| note.severity);
            let heading = gravest.map(|note| note.diagnostic.message()).or(entry.skipped_as).map(printable);
            let parts = heading.into_iter().chain(entry.notes.iter().map(|note| note.diagnostic.render(false)));
            let message = Vec::from_iter(parts).join("\n\n");
            Finding::about("", entry.title(), verdict, message).at(&entry.file, entry.line.or(Some(1)), None)
        };
        self.entries.iter().map(whole).collect()
    }

    /// Every object, with its findings and its defaults.
    pub(super) fn json(&self) -> serde_json::Result<String> {
        // A struct, since `json!` would sort the keys.
        #[derive(Serialize)]
        struct Json<'a> {
            passed: bool,
            summary: Summary,
            results: &'a [Entry<'a>],
        }
        let json = Json { passed: self.passes(), summary: self.summary(), results: &self.entries };
        Ok(serde_json::to_string_pretty(&json)? + "\n")
    }

    /// Each note with the lines of the file that it is about, and then the summary.
    pub(super) fn text(&self, colour: bool) -> String {
        let notes = self.notes().map(|note| note.diagnostic.render(colour) + "\n\n");
        notes
            .chain(self.entries.iter().map(|entry| entry.remarks.text.clone()))
            .chain([self.summary_line() + "\n"])
            .collect()
    }

    fn summary(&self) -> Summary {
        let count = |verdict| self.entries.iter().filter(|entry| entry.verdict == verdict).count();
        Summary {
            valid: count(Outcome::Valid),
            invalid: count(Outcome::Invalid),
            incomplete: count(Outcome::Incomplete),
            skipped: self.entries.iter().filter(|entry| entry.skipped_as.is_some()).count(),
            warnings: self.notes().filter(|note| note.severity == Verdict::Warning).count(),
        }
    }

    /// Such as `2 valid, 1 invalid, 1 warning, 5 skipped (built in: Namespace, Service; no manifest: 2 files)`.
    pub(super) fn summary_line(&self) -> String {
        let Summary { valid, invalid, incomplete, skipped, warnings } = self.summary();
        let mut reasons: BTreeMap<&str, (BTreeSet<&str>, usize)> = BTreeMap::new();
        for (entry, why) in self.entries.iter().filter_map(|entry| Some((entry, entry.skipped_as?))) {
            let (kinds, files) = reasons.entry(why).or_default();
            // SOPS may have encrypted the kind too.
            kinds.extend(entry.kind.filter(|kind| !kind.starts_with("ENC[")));
            *files += usize::from(entry.line.is_none());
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
    pub(super) fn of_object(object: &'a Document, skipped_as: Option<&'static str>, findings: Vec<Finding>) -> Self {
        let note = |finding: Finding| {
            let Finding { verdict, path, message, advice, .. } = &finding;
            let prefix = if *verdict == Verdict::NotChecked { "not checked: " } else { "" };
            let separator = if path.is_empty() { "" } else { ": " };
            let diagnostic = object.diagnostic(path, format!("{prefix}{path}{separator}{message}"));
            let diagnostic = advice.iter().fold(diagnostic, Diagnostic::with_help);
            Note::new(if *verdict == Verdict::Fault { diagnostic } else { diagnostic.warning() }, finding)
        };
        let mut notes: Vec<Note> = findings.into_iter().map(note).collect();
        notes.sort_by_key(|note| (note.line, note.column));
        let verdict = match notes.iter().map(|note| note.severity).max() {
            Some(Verdict::Fault) => Outcome::Invalid,
            Some(Verdict::NotChecked) => Outcome::Incomplete,
            _ if skipped_as.is_some() => Outcome::Skipped,
            _ => Outcome::Valid,
        };
        let (start, value) = (object.diagnostic(&FieldPath::root(), ""), object.value());
        Self {
            file: start.file().into(),
            line: start.line(),
            api_version: value["apiVersion"].as_str(),
            kind: value["kind"].as_str(),
            namespace: value["metadata"]["namespace"].as_str(),
            name: value["metadata"]["name"].as_str(),
            generate_name: value["metadata"]["generateName"].as_str(),
            verdict,
            skipped_as,
            notes,
            ..Self::default()
        }
    }

    pub(super) fn passed_over(file: &str, why: &'static str) -> Self {
        Self { file: file.into(), skipped_as: Some(why), ..Self::default() }
    }

    pub(super) fn about_file(diagnostic: Diagnostic, reason: &'static str) -> Self {
        let (severity, verdict) = if diagnostic.is_warning() {
            (Verdict::Warning, Outcome::Skipped)
        } else {
            (Verdict::Fault, Outcome::Invalid)
        };
        let finding =
            Finding::new(severity, reason, "", diagnostic.message()).with_advice(diagnostic.help().map(String::from));
        let (file, line) = (diagnostic.file().into(), diagnostic.line());
        Self { file, line, verdict, notes: vec![Note::new(diagnostic, finding)], ..Self::default() }
    }

    /// Such as `Hello default/greeter`.
    fn title(&self) -> String {
        let Some(kind) = self.kind else { return self.file.clone() };
        let name = self.name.or(self.generate_name).unwrap_or("without a name");
        let namespace = self.namespace.map(|namespace| format!("{namespace}/")).unwrap_or_default();
        format!("{kind} {namespace}{name}")
    }
}

impl Note {
    fn new(diagnostic: Diagnostic, finding: Finding) -> Self {
        Self {
            severity: finding.verdict,
            field: finding.path.to_string(),
            reason: finding.check,
            message: finding.message,
            help: finding.advice,
            line: diagnostic.line(),
            column: diagnostic.column(),
            snippet: diagnostic.snippet().map(String::from),
            diagnostic,
        }
    }
}

fn labelled<S: Serializer>(verdict: &Verdict, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(label(*verdict))
}
