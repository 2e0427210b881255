//! What `verify` found, in each of its formats.

use std::path::Path;

use crdhook_core::finding::{Finding, Verdict};
use crdhook_manifest::to_yaml;
use crdhook_model::scenario::{Scenario, Step, Verb};
use crdhook_model::verify::{Outcome, Violation};

use crate::cli::report::{self, Format};
use crate::cli::{Failure, print};

pub(super) fn print_all(outcomes: &[Outcome], format: Format) -> Result<(), Failure> {
    match format {
        Format::Text => outcomes.iter().try_for_each(|outcome| print(outcome.to_string()))?,
        Format::Json => print(serde_json::to_string_pretty(outcomes).map_err(Failure::faults)? + "\n")?,
        Format::Junit | Format::Github | Format::Markdown => {
            let summaries: Vec<String> = outcomes.iter().map(Outcome::summary).collect();
            let findings = Vec::from_iter(outcomes.iter().flat_map(findings));
            return report::print("verify", &findings, &summaries.join("\n"), format);
        }
    }
    if outcomes.iter().all(Outcome::passed) { Ok(()) } else { Err(Failure::reported()) }
}

fn findings(outcome: &Outcome) -> Vec<Finding> {
    let finding = |violation: &Violation, severity| {
        let details = violation.to_string();
        let details: Vec<&str> = details.lines().skip(1).map(|line| line.trim_start_matches("  ")).collect();
        Finding::about(&outcome.crd, title(violation), severity, details.join("\n"))
    };
    let failures = outcome.violations.iter().map(|violation| finding(violation, Verdict::Fault));
    let passed =
        outcome.passed().then(|| Finding::about(&outcome.crd, "the four laws", Verdict::Ok, outcome.summary()));
    let unused = outcome.unused_rules.iter().map(|rule| {
        Finding::about(&outcome.crd, &rule.description, Verdict::Note, "no case used this rule")
            .at(&rule.file, rule.line, None)
    });
    failures.chain(outcome.notes.iter().map(|note| finding(note, Verdict::Note))).chain(unused).chain(passed).collect()
}

fn title(violation: &Violation) -> String {
    let Violation { law, field, from, to, .. } = violation;
    format!("{law}, from {from} through {to} {field}").trim_end().into()
}

/// Writes each failure as a scenario that `test` replays. With no failure, it writes nothing.
pub(super) fn save_failures(outcomes: &[Outcome], path: &Path) -> Result<(), Failure> {
    let scenario = |outcome: &Outcome, violation: &Violation| {
        let created = [Step::new(Verb::Create, &violation.from, violation.object.clone())];
        // An object that does not come back shows that once it is stored in the other version.
        let (steps, stored) = if violation.steps.is_empty() {
            (&created[..], &violation.to)
        } else {
            (&violation.steps[..], &violation.stored)
        };
        to_yaml(&Scenario::document(&title(violation), &outcome.crd, stored, steps))
    };
    let failures = outcomes.iter().flat_map(|outcome| outcome.violations.iter().map(|it| scenario(outcome, it)));
    let documents = Vec::from_iter(failures);
    if documents.is_empty() {
        return Ok(());
    }
    std::fs::write(path, documents.join("---\n"))
        .map_err(|error| Failure::faults(format!("cannot write {}: {error}", path.display())))
}
