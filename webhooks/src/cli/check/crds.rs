//! The CRDs among the checked files: the flags for them, and what is said beside their findings.

use std::ops::RangeInclusive;

use crdhook_manifest::{Document, printable};
use crdhook_model::check::Definition;
use crdhook_schema::Kubernetes;
use crdhook_schema::definition::{RULE_BUDGET, RuleCost, SCHEMA_BUDGET};
use crdhook_schema::message::clip;
use serde::Serialize;
use serde_json::{Map, Value, json};

/// How many rules `--costs` lists for each version, in text.
const LISTED: usize = 10;

#[derive(clap::Args)]
pub(super) struct CrdArgs {
    /// The cluster's release, from 1.30 to 1.34. With a range such as 1.30-1.34, each must accept the CRDs
    #[arg(long, value_name = "VERSION", default_value = "1.34", value_parser = releases)]
    pub kubernetes_version: RangeInclusive<Kubernetes>,
    /// List each CRD's dearest CEL rules, with their share of the API server's budget
    #[arg(long)]
    costs: bool,
}

/// What a report adds about a CRD, in each of its forms.
#[derive(Default, Serialize)]
pub(super) struct Remarks {
    #[serde(skip)]
    pub text: String,
    #[serde(flatten)]
    pub json: Map<String, Value>,
}

/// Takes `1.32`, and `v1.32.3` as kubectl prints it.
fn releases(text: &str) -> Result<RangeInclusive<Kubernetes>, String> {
    let one = |text: &str| {
        let minor = text.trim().trim_start_matches('v').strip_prefix("1.")?.split('.').next()?.parse().ok()?;
        Some(Kubernetes(minor)).filter(|release| (Kubernetes::OLDEST..=Kubernetes::NEWEST).contains(release))
    };
    // A vendor's suffix, as in `v1.32.3-gke.100`, is no end of a range.
    let (first, last) = text
        .split_once('-')
        .filter(|(_, last)| !last.trim_start_matches('v').starts_with(char::is_alphabetic))
        .unwrap_or((text, text));
    let range = one(first).zip(one(last)).map(|(first, last)| first..=last).filter(|range| !range.is_empty());
    range.ok_or_else(|| {
        format!("give a release from {0} to {1}, or a range such as {0}-{1}", Kubernetes::OLDEST, Kubernetes::NEWEST)
    })
}

impl CrdArgs {
    pub fn remarks(&self, crd: &Document, outcome: &Definition) -> Remarks {
        let (name, mut remarks) =
            (printable(crd.value()["metadata"]["name"].as_str().unwrap_or_default()), Remarks::default());
        let (first, last) = self.kubernetes_version.clone().into_inner();
        if first < last {
            let oldest = outcome.accepted_by.first().map(Kubernetes::to_string);
            remarks.text += &match &oldest {
                Some(oldest) => format!("{name}: the oldest Kubernetes that accepts it is {oldest}\n"),
                None => format!("{name}: no Kubernetes from {first} to {last} accepts it\n"),
            };
            remarks.json.insert("oldestKubernetes".into(), oldest.into());
        }
        if self.costs {
            let line = |rule: &RuleCost| crd.diagnostic(&rule.path, "").line();
            let entry = |rule: &RuleCost| json!({"version": rule.version, "field": rule.field.to_string(), "rule": rule.source, "cost": rule.cost, "line": line(rule)});
            remarks.json.insert("costs".into(), outcome.costs.iter().map(entry).collect());
            for version in std::collections::BTreeSet::from_iter(outcome.costs.iter().map(|rule| &rule.version)) {
                let rules = || outcome.costs.iter().filter(|rule| rule.version == *version);
                let total = rules().fold(0, |total: u64, rule| total.saturating_add(rule.cost));
                remarks.text += &format!(
                    "{name} {}: {} of the schema's budget; of each rule's own:\n",
                    printable(version),
                    share(total, SCHEMA_BUDGET)
                );
                for rule in rules().take(LISTED) {
                    let source = Vec::from_iter(rule.source.split_whitespace()).join(" ");
                    let about = printable(&format!("{}: {}", rule.field, clip(&source, 60)));
                    let (share, line) = (share(rule.cost, RULE_BUDGET), line(rule).unwrap_or_default());
                    remarks.text += &format!("  {share:>8}  line {line}, {}\n", about.trim_start_matches(": "));
                }
            }
        }
        remarks
    }
}

fn share(cost: u64, budget: u64) -> String {
    match 100.0 * cost as f64 / budget as f64 {
        1e5.. => ">99999%".into(),
        share => format!("{share:.1}%"),
    }
}
