//! A list of results as text, JSON, JUnit XML or GitHub annotations.

use std::fmt::Write;

use crdhook_manifest::printable;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use serde::Serialize;
use serde_json::json;

use super::Failure;

/// The value of `--output`.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    /// For people
    #[default]
    Text,
    /// For programs
    Json,
    /// JUnit XML, one test case for each result
    Junit,
    /// Annotations for GitHub Actions
    Github,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Severity {
    /// Only JSON and JUnit list it.
    Passed,
    Note,
    #[cfg_attr(not(feature = "program"), allow(dead_code, reason = "only `diff` has warnings"))]
    Warning,
    /// It makes the exit status 1.
    Error,
}

/// One result.
#[derive(Serialize)]
pub(super) struct Entry {
    /// What the result belongs to, such as a CRD or a file.
    pub suite: String,
    pub name: String,
    pub severity: Severity,
    /// The first line says what happened, and any others give the details.
    pub message: String,
    pub file: Option<String>,
    pub line: Option<usize>,
}

impl Entry {
    pub fn new(suite: impl ToString, name: impl ToString, severity: Severity, message: impl ToString) -> Self {
        let (suite, name, message) = (suite.to_string(), name.to_string(), message.to_string());
        Self { suite, name, severity, message, file: None, line: None }
    }

    pub fn at(self, file: impl ToString, line: Option<usize>) -> Self {
        Self { file: Some(file.to_string()), line, ..self }
    }

    /// The message, line by line, with nothing that a terminal or XML would take for more than text.
    fn lines(&self) -> Vec<String> {
        self.message.lines().map(text_only).collect()
    }
}

/// Prints the results of `command`, and fails if one is an error. Text and annotations end with the `summary`.
pub(super) fn print(command: &str, entries: &[Entry], summary: &str, format: Format) -> Result<(), Failure> {
    let passed = entries.iter().all(|entry| entry.severity < Severity::Error);
    super::print(match format {
        Format::Text => text(entries) + summary + "\n",
        Format::Json => format!("{:#}\n", json!({"passed": passed, "results": entries})),
        Format::Junit => junit(command, entries).to_string().map_err(Failure::faults)?,
        // The runner takes `##[` for a command anywhere in a line that is not one already.
        Format::Github => annotations(entries) + &summary.replace("##[", "## [") + "\n",
    })?;
    if passed { Ok(()) } else { Err(Failure::reported()) }
}

fn text(entries: &[Entry]) -> String {
    let mut text = String::new();
    for entry in entries {
        let label = match entry.severity {
            Severity::Passed => continue,
            Severity::Note => "note",
            Severity::Warning => "warning",
            Severity::Error => "error",
        };
        _ = writeln!(text, "{label}: {}: {}", text_only(&entry.suite), text_only(&entry.name));
        if let Some(file) = &entry.file {
            let line = entry.line.map(|line| format!(":{line}")).unwrap_or_default();
            _ = writeln!(text, "  --> {}{line}", text_only(file));
        }
        entry.lines().iter().for_each(|line| _ = writeln!(text, "  {line}"));
        text.push('\n');
    }
    text
}

fn junit(command: &str, entries: &[Entry]) -> quick_junit::Report {
    let mut suites: Vec<(&str, TestSuite)> = Vec::new();
    for entry in entries {
        let lines = entry.lines();
        let mut case = TestCase::new(text_only(&entry.name), TestCaseStatus::success());
        if entry.severity == Severity::Error {
            case.status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            case.status.set_message(lines.first().cloned().unwrap_or_default()).set_description(lines.join("\n"));
        } else if !lines.is_empty() {
            case.set_system_out(lines.join("\n"));
        }
        case.set_classname(text_only(&entry.suite));
        case.extra.extend(entry.file.as_deref().map(|file| ("file".into(), text_only(file).into())));
        case.extra.extend(entry.line.map(|line| ("line".into(), line.to_string().into())));
        let index = suites.iter().position(|(name, _)| *name == entry.suite).unwrap_or_else(|| {
            suites.push((&entry.suite, TestSuite::new(text_only(&entry.suite))));
            suites.len() - 1
        });
        suites[index].1.add_test_case(case);
    }
    let mut report = quick_junit::Report::new(command);
    report.add_test_suites(suites.into_iter().map(|(_, suite)| suite));
    report
}

fn annotations(entries: &[Entry]) -> String {
    let property = |text: &str| text_only(text).replace('%', "%25").replace(':', "%3A").replace(',', "%2C");
    let mut text = String::new();
    for entry in entries {
        let level = match entry.severity {
            Severity::Passed => continue,
            Severity::Note => "notice",
            Severity::Warning => "warning",
            Severity::Error => "error",
        };
        // GitHub matches the name against paths from the repository's root.
        let file = entry.file.as_ref().map(|file| format!("file={},", property(file.trim_start_matches("./"))));
        let line = entry.line.map(|line| format!("line={line},"));
        let place = file.unwrap_or_default() + &line.unwrap_or_default();
        let title = property(&format!("{}: {}", entry.suite, entry.name));
        let message = entry.lines().join("\n").replace('%', "%25").replace('\n', "%0A");
        _ = writeln!(text, "::{level} {place}title={title}::{message}");
    }
    text
}

/// XML has no way to write these two, or the control characters that `printable` escapes.
fn text_only(text: &str) -> String {
    printable(text).replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entries() -> [Entry; 2] {
        let broken = Entry::new("a,b", "<x>", Severity::Error, "100% gone\n::error::\u{1b}[0m");
        [broken.at("./crd.yaml", Some(7)), Entry::new("a,b", "fine", Severity::Passed, "")]
    }

    #[test]
    fn an_annotation_is_one_line_whatever_its_text() {
        let text = annotations(&entries());
        assert!(text.starts_with("::error file=crd.yaml,line=7,title=a%2Cb%3A <x>::100%25 gone%0A::error::"), "{text}");
        assert_eq!((text.lines().count(), text.contains('\u{1b}')), (1, false));
    }

    #[test]
    fn junit_counts_every_result_and_text_shows_the_faults() {
        let xml = junit("diff", &entries()).to_string().unwrap();
        for expected in [r#"tests="2""#, r#"failures="1""#, r#"name="&lt;x&gt;""#, r#"line="7""#] {
            assert!(xml.contains(expected), "no {expected} in {xml}");
        }
        let text = text(&entries());
        assert!(text.starts_with("error: a,b: <x>\n  --> ./crd.yaml:7\n  100% gone\n") && !text.contains("fine"));
    }
}
