//! The JSON of a check, which has every object with its findings and its defaults.

use serde::Serialize;
use serde_json::Value;

use super::report::{Entry, Note, Outcome, Report, Summary};
use crate::cli::report::label;

#[derive(Serialize)]
struct JsonReport<'a> {
    passed: bool,
    summary: Summary,
    results: Vec<JsonEntry<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JsonEntry<'a> {
    file: String,
    line: Option<usize>,
    api_version: Option<&'a str>,
    kind: Option<&'a str>,
    namespace: Option<&'a str>,
    name: Option<&'a str>,
    operation: Option<&'a str>,
    verdict: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped_as: Option<&'a str>,
    findings: Vec<JsonNote<'a>>,
    object: Option<&'a Value>,
    #[serde(flatten)]
    remarks: &'a serde_json::Map<String, Value>,
}

#[derive(Serialize)]
struct JsonNote<'a> {
    severity: &'static str,
    field: String,
    reason: &'a str,
    message: &'a str,
    help: Option<&'a str>,
    line: Option<usize>,
    column: Option<usize>,
    snippet: Option<&'a str>,
}

pub(super) fn write(report: &Report) -> serde_json::Result<String> {
    let results = report.entries.iter().map(json_entry).collect();
    Ok(serde_json::to_string_pretty(&JsonReport { passed: report.passes(), summary: report.summary(), results })?
        + "\n")
}

fn json_entry<'a>(entry: &'a Entry) -> JsonEntry<'a> {
    let note = |Note { finding, diagnostic }: &'a Note| JsonNote {
        severity: label(finding.verdict),
        field: finding.path.to_string(),
        reason: finding.check,
        message: &finding.message,
        help: finding.advice.as_deref(),
        line: diagnostic.line(),
        column: diagnostic.column(),
        snippet: diagnostic.snippet(),
    };
    let (file, line) = entry.place();
    JsonEntry {
        file,
        line,
        api_version: entry.text("/apiVersion"),
        kind: entry.text("/kind"),
        namespace: entry.text("/metadata/namespace"),
        name: entry.text("/metadata/name"),
        operation: entry.operation,
        verdict: entry.outcome(),
        skipped_as: entry.skipped,
        findings: entry.notes.iter().map(note).collect(),
        object: entry.stored.as_ref(),
        remarks: &entry.remarks.json,
    }
}
