//! A CRD itself, held against one release of Kubernetes or several.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crdhook_core::finding::{Finding, Verdict};
use crdhook_schema::Kubernetes;
use crdhook_schema::definition::{Assessor, Kind, Problem, RuleCost};
use serde_json::Value;

use super::server_rules;

/// For one CRD. A generator's slip can repeat itself at every field.
const MOST_FINDINGS: usize = 200;

/// Checks CRDs, as their manifests come.
pub struct Definitions {
    assessor: Assessor,
    releases: Vec<Kubernetes>,
    unknown: Option<Verdict>,
}

/// What became of one CRD.
pub struct Definition {
    /// What any of the releases has against it.
    pub findings: Vec<Finding>,
    /// The releases that accept it, the oldest first.
    pub accepted_by: Vec<Kubernetes>,
    /// As the newest of the releases estimates them, the dearest first.
    pub costs: Vec<RuleCost>,
}

impl Definitions {
    /// `unknown` is what an unknown field counts as, if anything.
    pub fn new(releases: &RangeInclusive<Kubernetes>, unknown: Option<Verdict>) -> Self {
        let releases = (releases.start().0..=releases.end().0).map(Kubernetes).collect();
        Self { assessor: Assessor::default(), releases, unknown }
    }

    /// For a creation, or for an update of `old`. What only some of the releases say has their numbers.
    pub fn check(&mut self, manifest: &Value, old: Option<&Value>) -> Definition {
        let findings = Vec::from_iter(server_rules::size(manifest));
        let mut outcome = Definition { findings, accepted_by: Vec::new(), costs: Vec::new() };
        if outcome.findings.iter().any(|finding| finding.verdict == Verdict::Fault) {
            return outcome;
        }
        let mut said = BTreeMap::<_, (Problem, Vec<String>)>::new();
        for &release in &self.releases {
            let assessment = self.assessor.assess(manifest, old, release);
            let is_refused = assessment.problems.iter().any(|problem| self.verdict(problem) == Some(Verdict::Fault));
            outcome.accepted_by.extend((!is_refused).then_some(release));
            outcome.costs = assessment.costs;
            for problem in assessment.problems {
                said.entry(problem.to_string()).or_insert((problem, Vec::new())).1.push(release.to_string());
            }
        }
        for (problem, releases) in said.into_values() {
            let Some(verdict) = self.verdict(&problem) else { continue };
            let reason = match problem.kind {
                Kind::UnknownField | Kind::Ignored => "UnknownField",
                Kind::Expression => "RuleInvalid",
                Kind::Cost => "RuleTooCostly",
                _ => "FieldValueInvalid",
            };
            let mut message = problem.message;
            if releases.len() < self.releases.len() {
                message += &format!(" (on Kubernetes {})", releases.join(", "));
            }
            outcome.findings.push(Finding::new(verdict, reason, problem.path, message).with_advice(problem.advice));
        }
        outcome.findings.sort_by_key(|finding| std::cmp::Reverse(finding.verdict));
        if let Some(next) = outcome.findings.get(MOST_FINDINGS) {
            let message = format!("{} more findings are not shown", outcome.findings.len() - MOST_FINDINGS);
            let rest = Finding::new(next.verdict, next.check, "", message);
            outcome.findings.splice(MOST_FINDINGS.., [rest]);
        }
        outcome
    }

    fn verdict(&self, problem: &Problem) -> Option<Verdict> {
        match problem.kind {
            Kind::UnknownField => self.unknown,
            Kind::Ignored => self.unknown.and(Some(Verdict::Warning)),
            _ => Some(Verdict::Fault),
        }
    }
}
