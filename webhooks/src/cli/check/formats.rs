//! A report as text, JSON, JUnit XML or GitHub annotations.

use std::io::{Result, Write};

use crdhook_manifest::printable;
use crdhook_model::check::Severity;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use serde::Serialize;
use serde_json::Value;

use super::report::{Entry, Note, Report, Summary, Verdict};

pub(super) fn text(report: &Report, colour: bool, out: &mut impl Write) -> Result<()> {
    report.notes().try_for_each(|note| writeln!(out, "{}\n", note.diagnostic.render(colour)))?;
    writeln!(out, "{}", report.summary_line())
}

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
    verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped_as: Option<&'a str>,
    findings: Vec<JsonNote<'a>>,
    object: Option<&'a Value>,
}

#[derive(Serialize)]
struct JsonNote<'a> {
    severity: Severity,
    field: String,
    reason: &'a str,
    message: &'a str,
    help: Option<&'a str>,
    line: Option<usize>,
    column: Option<usize>,
    snippet: Option<&'a str>,
}

pub(super) fn json(report: &Report, out: &mut impl Write) -> Result<()> {
    let results = report.entries.iter().map(json_entry).collect();
    serde_json::to_writer_pretty(
        &mut *out,
        &JsonReport { passed: report.passes(), summary: report.summary(), results },
    )?;
    writeln!(out)
}

fn json_entry<'a>(entry: &'a Entry) -> JsonEntry<'a> {
    let note = |Note { finding, diagnostic }: &'a Note| JsonNote {
        severity: finding.severity,
        field: finding.path.to_string(),
        reason: finding.reason,
        message: &finding.message,
        help: finding.help.as_deref(),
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
        verdict: entry.verdict(),
        skipped_as: entry.skipped,
        findings: entry.notes.iter().map(note).collect(),
        object: entry.stored.as_ref(),
    }
}

pub(super) fn junit(report: &Report, out: &mut impl Write) -> Result<()> {
    // XML has no way to write these two, or the control characters that `printable` escapes.
    let text = |text: &str| printable(text).replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}");
    let mut suite = TestSuite::new("check");
    for entry in &report.entries {
        let rendered: Vec<String> = entry.notes.iter().map(|note| note.diagnostic.render(false)).collect();
        let details = rendered.join("\n\n").lines().map(text).collect::<Vec<_>>().join("\n");
        let gravest = entry.notes.iter().rev().max_by_key(|note| note.finding.severity);
        let message = text(gravest.map(|note| note.diagnostic.message()).or(entry.skipped).unwrap_or_default());
        let mut case = TestCase::new(text(&entry.title()), TestCaseStatus::success());
        if report.fails(entry) || entry.verdict() != Verdict::Valid {
            let failure = report.fails(entry).then(|| TestCaseStatus::non_success(NonSuccessKind::Failure));
            case.status = failure.unwrap_or_else(TestCaseStatus::skipped);
            case.status.set_message(message).set_description(details);
        } else if !details.is_empty() {
            case.set_system_out(details);
        }
        let (file, line) = entry.place();
        case.set_classname(text(&file));
        case.extra.extend([("file".into(), text(&file).into()), ("line".into(), line.unwrap_or(1).to_string().into())]);
        suite.add_test_case(case);
    }
    quick_junit::Report::new("check").add_test_suite(suite).serialize(out).map_err(std::io::Error::other)
}

pub(super) fn github(report: &Report, out: &mut impl Write) -> Result<()> {
    let data = |text: &str| printable(text).replace('%', "%25");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    for entry in &report.entries {
        for Note { finding, diagnostic } in &entry.notes {
            let level = if finding.severity >= report.fail_on { "error" } else { "warning" };
            // GitHub matches the name against paths from the repository's root.
            write!(out, "::{level} file={}", property(diagnostic.file().trim_start_matches("./")))?;
            if let Some((line, column)) = diagnostic.line().zip(diagnostic.column()) {
                write!(out, ",line={line},col={column}")?;
            }
            let help = diagnostic.help().map(|help| format!("%0Ahelp: {}", data(help))).unwrap_or_default();
            writeln!(out, ",title={}::{}{help}", property(&entry.title()), data(diagnostic.message()))?;
        }
    }
    // The runner takes `##[` for a command anywhere in a line that is not one already.
    writeln!(out, "{}", report.summary_line().replace("##[", "## ["))
}
