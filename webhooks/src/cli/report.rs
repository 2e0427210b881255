//! Findings as text, JSON, JUnit XML, GitHub annotations or Markdown.

use std::fmt::Write;

use crdhook_core::finding::{Finding, Source, Verdict};
use crdhook_manifest::printable;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use serde_json::{Value, json};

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
    /// For a pull request
    Markdown,
}

/// Prints the findings of `command`, and fails if one is a fault. Text and annotations end with the `summary`.
pub(super) fn print(command: &str, findings: &[Finding], summary: &str, format: Format) -> Result<(), Failure> {
    let passed = verdict(findings).is_ok();
    super::print(match format {
        Format::Text => text(findings) + summary + "\n",
        Format::Json => {
            format!("{:#}\n", json!({"passed": passed, "results": Value::from_iter(findings.iter().map(result))}))
        }
        Format::Junit => junit(command, findings).to_string().map_err(Failure::faults)?,
        // The runner takes `##[` for a command anywhere in a line that is not one already.
        Format::Github => {
            add_to_job_summary(&markdown(command, findings, summary))?;
            annotations(findings) + &summary.replace("##[", "## [") + "\n"
        }
        Format::Markdown => markdown(command, findings, summary),
    })?;
    verdict(findings)
}

/// Fails if a finding is a fault.
pub(super) fn verdict(findings: &[Finding]) -> Result<(), Failure> {
    if findings.iter().all(|finding| finding.verdict < Verdict::Fault) { Ok(()) } else { Err(Failure::reported()) }
}

/// GitHub's runner names the file in each step.
fn add_to_job_summary(text: &str) -> Result<(), Failure> {
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else { return Ok(()) };
    let file = std::fs::OpenOptions::new().create(true).append(true).open(&path);
    file.and_then(|mut file| std::io::Write::write_all(&mut file, text.as_bytes()))
        .map_err(|error| Failure::faults(format!("cannot write the job's summary to {path:?}: {error}")))
}

/// The word for a verdict in text and JSON.
pub(super) fn label(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Ok => "passed",
        Verdict::Note => "note",
        Verdict::Warning => "warning",
        Verdict::NotChecked => "not-checked",
        Verdict::Fault => "error",
    }
}

pub(super) fn text(findings: &[Finding]) -> String {
    let mut text = String::new();
    for finding in findings.iter().filter(|finding| finding.verdict != Verdict::Ok) {
        _ = writeln!(
            text,
            "{}: {}: {}",
            label(finding.verdict),
            text_only(suite(finding)),
            text_only(&finding.subject)
        );
        if let Some(Source { file, line, .. }) = &finding.source {
            _ = writeln!(text, "  --> {}{}", text_only(file), line.map(|line| format!(":{line}")).unwrap_or_default());
        }
        lines(finding).iter().for_each(|line| _ = writeln!(text, "  {line}"));
        text.push('\n');
    }
    text
}

fn result(finding: &Finding) -> Value {
    let (file, line) = finding.source.as_ref().map(|source| (&source.file, source.line)).unzip();
    json!({
        "suite": suite(finding), "name": finding.subject, "severity": label(finding.verdict),
        "message": finding.message, "file": file, "line": line,
    })
}

fn junit(command: &str, findings: &[Finding]) -> quick_junit::Report {
    let mut suites: Vec<(&str, TestSuite)> = Vec::new();
    for finding in findings {
        let (lines, name) = (lines(finding), if finding.crd.is_empty() { command } else { &finding.crd });
        let status = match finding.verdict {
            Verdict::Fault => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Verdict::NotChecked => TestCaseStatus::skipped(),
            _ => TestCaseStatus::success(),
        };
        let mut case = TestCase::new(text_only(&finding.subject), status);
        if finding.verdict >= Verdict::NotChecked {
            case.status.set_message(lines.first().cloned().unwrap_or_default()).set_description(lines.join("\n"));
        } else if !lines.is_empty() {
            case.set_system_out(lines.join("\n"));
        }
        case.set_classname(text_only(suite(finding)));
        if let Some(Source { file, line, .. }) = &finding.source {
            case.extra.insert("file".into(), text_only(file).into());
            case.extra.extend(line.map(|line| ("line".into(), line.to_string().into())));
        }

        let index = suites.iter().position(|(known, _)| *known == name).unwrap_or_else(|| {
            suites.push((name, TestSuite::new(text_only(name))));
            suites.len() - 1
        });
        suites[index].1.add_test_case(case);
    }
    let mut report = quick_junit::Report::new(command);
    report.add_test_suites(suites.into_iter().map(|(_, suite)| suite));
    report
}

fn annotations(findings: &[Finding]) -> String {
    let property = |text: &str| text_only(text).replace('%', "%25").replace(':', "%3A").replace(',', "%2C");
    let mut text = String::new();
    for finding in findings {
        text += match finding.verdict {
            Verdict::Ok => continue,
            Verdict::Note => "::notice ",
            Verdict::Warning | Verdict::NotChecked => "::warning ",
            Verdict::Fault => "::error ",
        };
        if let Some(Source { file, line, column }) = &finding.source {
            // GitHub matches the name against paths from the repository's root.
            _ = write!(text, "file={},", property(file.trim_start_matches("./")));
            text.extend(
                line.map(|line| format!("line={line},")).into_iter().chain(column.map(|at| format!("col={at},"))),
            );
        }
        let title = if finding.crd.is_empty() {
            finding.subject.clone()
        } else {
            format!("{}: {}", finding.crd, finding.subject)
        };
        let message = lines(finding).join("\n").replace('%', "%25").replace('\n', "%0A");
        _ = writeln!(text, "title={}::{message}", property(&title));
    }
    text
}

/// All that may come from a user's file stands in code blocks, where it makes no link, mention or markup.
fn markdown(command: &str, findings: &[Finding], summary: &str) -> String {
    let block = |text: &str| {
        let fence = "`".repeat(text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
        format!("{fence}text\n{}\n{fence}\n\n", text.trim_end())
    };
    let outcome = if verdict(findings).is_ok() { "passed" } else { "failed" };
    let summary = Vec::from_iter(summary.lines().map(text_only)).join("\n");
    let mut page = format!("### crdhook {command}: {outcome}\n\n{}", block(&summary));
    for (verdict, title) in [
        (Verdict::Fault, "Errors"),
        (Verdict::NotChecked, "Not checked"),
        (Verdict::Warning, "Warnings"),
        (Verdict::Note, "Notes"),
    ] {
        let these = Vec::from_iter(findings.iter().filter(|finding| finding.verdict == verdict));
        if !these.is_empty() {
            let open = if verdict == Verdict::Note { "" } else { " open" };
            page += &format!("<details{open}><summary>{title}: {}</summary>\n\n", these.len());
            page.extend(these.into_iter().map(|finding| block(&text(std::slice::from_ref(finding)))));
            page += "</details>\n\n";
        }
    }
    page
}

/// What a finding belongs to: its CRD, or else its file.
fn suite(finding: &Finding) -> &str {
    finding.source.as_ref().filter(|_| finding.crd.is_empty()).map_or(&finding.crd, |source| &source.file)
}

/// The message and the advice, with nothing that a terminal or XML would take for more than text.
fn lines(finding: &Finding) -> Vec<String> {
    let advice = finding.advice.iter().map(|advice| format!("help: {}", text_only(advice)));
    finding.message.lines().map(text_only).chain(advice).collect()
}

/// XML has no way to write these two, or the control characters that `printable` escapes.
fn text_only(text: &str) -> String {
    printable(text).replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn findings() -> [Finding; 2] {
        let broken = Finding::about("a,b", "<x>", Verdict::Fault, "100% gone\n::error::\u{1b}[0m");
        [broken.at("./crd.yaml", Some(7), None), Finding::about("a,b", "fine", Verdict::Ok, "")]
    }

    #[test]
    fn an_annotation_is_one_line_whatever_its_text() {
        let text = annotations(&findings());
        assert!(text.starts_with("::error file=crd.yaml,line=7,title=a%2Cb%3A <x>::100%25 gone%0A::error::"), "{text}");
        assert_eq!((text.lines().count(), text.contains('\u{1b}')), (1, false));
    }

    #[test]
    fn no_text_leaves_its_block_in_markdown() {
        let page = markdown("diff", &[Finding::about("a", "b", Verdict::Fault, "```\n````\n@team <img>")], "1 `a`");
        assert!(page.starts_with("### crdhook diff: failed\n\n```text\n1 `a`\n```\n"), "{page}");
        assert!(page.contains("`````text\nerror: a: b\n  ```\n  ````\n  @team <img>\n`````\n"), "{page}");
    }

    #[test]
    fn junit_counts_every_result_and_text_shows_the_faults() {
        let xml = junit("diff", &findings()).to_string().unwrap();
        for expected in [r#"tests="2""#, r#"failures="1""#, r#"name="&lt;x&gt;""#, r#"line="7""#] {
            assert!(xml.contains(expected), "no {expected} in {xml}");
        }
        let text = text(&findings());
        assert!(text.starts_with("error: a,b: <x>\n  --> ./crd.yaml:7\n  100% gone\n") && !text.contains("fine"));
    }
}
