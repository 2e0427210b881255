//! The guard passes the judge on generated CRDs, in the model of the API server, and a broken guard does not.

use std::process::Command;

use crdhook::verify::Verifier;
use crdhook_core::sabotage::Step;

use crate::support::{Things, generated, program, run, with_shapes};

/// `CRDS`, from `FIRST`, with `CASES` each.
#[test]
fn no_write_to_a_generated_crd_is_wrong() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, mut failures) = (setting("FIRST", 0), Vec::new());
    for number in first..first + setting("CRDS", 24) {
        let webhook = generated(number).webhook();
        let outcome = Verifier::new(&webhook).seed(number as u64).cases(setting("CASES", 150)).run();
        failures.extend(outcome.violations.iter().map(|violation| format!("{number}: {violation}")));
    }
    assert!(failures.is_empty(), "{}", failures.concat());
}

/// With each step of the guard or of restoring switched off in turn, `verify` fails in its default number of cases. The
/// test above shows that it passes these shapes otherwise.
#[test]
fn the_judge_catches_every_sabotage() {
    let mut missed = Vec::new();
    for (step, shapes) in [
        (Step::RestoreSavedData, &["own fields"][..]),
        (Step::CheckSavedDataAgainstEdits, &["scale", "atomic conditions"]),
        (Step::WriteMarkers, &["split", "list type"]),
        (Step::PutBackAnnotations, &["own fields"]),
        (Step::PairOnlyWhenCertain, &["routes"]),
        (Step::FollowItemsAcrossVersions, &["renamed key"]),
        (Step::Audit, &["routes"]),
        (Step::AuditCreation, &["routes", "listeners", "platforms"]),
        (Step::KeepOmittedValues, &["struct", "wrap"]),
        (Step::RequireProofOfApply, &["rename"]),
        (Step::FinishApply, &["split", "list type", "first member", "renamed key"]),
        (Step::FinishClientSideApply, &["rename", "wrap"]),
        (Step::RefreshStaleAnnotations, &["scale"]),
        (Step::GiveFieldsBack, &["own fields"]),
        (Step::RaiseGeneration, &["annotation"]),
    ] {
        let webhook = with_shapes("sabotage.example.com", shapes, false).webhook();
        missed.extend(step.without(|| Verifier::new(&webhook).run().passed()).then_some(step));
    }
    assert_eq!(missed, []);
}

#[test]
fn init_and_verify_name_the_lists_that_need_an_identity() {
    let webhook = with_shapes("named.example.com", &["nested", "routes", "subjects", "wider key"], false).webhook();
    let lines = [
        r#"identities: {v2: [{list: "spec.stages[*].steps", by: [FIELD]}]}"#,
        "identities: {v2: [{list: spec.routes, by: [FIELD]}]}",
    ];
    let draft = crdhook::rules::draft(webhook.crd(), None);
    assert_eq!(Vec::from_iter(draft.lines().filter_map(|line| line.strip_prefix("#   "))), lines);
    let outcome = Verifier::new(&webhook).cases(100).run();
    assert_eq!(Vec::from_iter(&outcome.steps["v2 to v1"].missing_identities), lines);
}

/// Both lists have one item before and after, so only their paths tell whose item was replaced.
#[test]
fn what_became_of_one_list_is_not_held_against_another() {
    let things = Things::new("lists.example.com");
    things.write(&with_shapes(&things.group, &["declared", "first item"], false));
    let scenario = "
name: the hidden weight stays
laws: true
steps:
  - {version: v2, manager: git, apply: {spec: {backends: [{weight: 3}], mirrors: [{}]}}}
  - {version: v1, manager: helm, force: true, apply: {spec: {backend: {host: web}, mirrors: [{url: a}]}}}
  - {version: v2, get: {}, expect: {spec: {backends: [{host: web, weight: 3}], mirrors: [{url: a}]}}}
";
    let mut test = Command::new(program("crdhook"));
    test.args(["test", "-", "--rules"]).arg(things.rules_file());
    assert_eq!(run(&mut test, scenario).success(), "scenarios: 1 passed, 0 failed\n");
}
