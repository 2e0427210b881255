//! The guard passes the judge on generated CRDs, in the model of the API server, and a broken guard does not.

use std::process::Command;

use crdhook::Webhook;
use crdhook::apiserver::ApiServer;
use crdhook::replay::replay;
use crdhook::scenario::Scenario;
use crdhook::verify::Verifier;
use crdhook_core::sabotage::Step;
use serde_json::Value;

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

/// Replays each scenario with the version stored that it names, or else with each in turn.
fn assert_replays(webhook: &Webhook, scenarios: &str) {
    let (webhook, mut failures) = (&webhook.with_safeguards(webhook.safeguards().guarded(true)), Vec::new());
    for document in serde_saphyr::from_multiple::<Value>(scenarios).unwrap() {
        let (scenario, crd) = (Scenario::parse(&document).unwrap(), webhook.crd());
        for stored in crd.versions.iter().filter(|it| scenario.stored.as_ref().is_none_or(|name| *name == it.name)) {
            let server = &mut ApiServer::serving(webhook).validating().storing(stored);
            let found = replay(&scenario, crd, server, &|key| webhook.is_saved_key(key));
            let describe = |problem| format!("{}, with {} stored: {problem}\n", document["name"], stored.name);
            failures.extend(found.iter().map(|it| describe(format!("{}: {}", it.path, it.problem))));
        }
    }
    assert!(failures.is_empty(), "{}", failures.concat());
}

#[test]
fn rare_writes_are_exact() {
    let shapes = ["divided list", "listeners", "renamed key", "scale", "table", "wider key"];
    let webhook = with_shapes("corners.example.com", &shapes, true).webhook();
    assert_replays(&webhook, include_str!("../cluster/exact/corners.yaml"));
}

/// The saved list does not say which of its items the export showed, so nothing tells which ones are new.
#[test]
fn an_export_whose_edit_cannot_be_known_is_refused_or_warned_of() {
    let scenario = "
name: an item is added beside one that only v1 has
stored: v1
laws: true
steps:
  - {version: v2, create: {spec: {sockets: [{id: a}]}}}
  - {version: v1, patch: {spec: {sockets: [{target: web}, {}]}}}
  - {version: v2, restore: []}
  - {version: v2, restore: [{op: add, path: /spec/size, value: 1}]}
  - {version: v1, get: {}, expect: {spec: {size: 1, sockets: [{target: web}, {}]}}}
  - {version: v2, restore: [{op: add, path: /spec/sockets/1, value: {id: b}}], error: would lose spec.sockets}
---
name: the item that was on show is removed, which gives the very export of an object with no ids
stored: v1
steps:
  - {version: v2, create: {spec: {sockets: [{id: a}]}}}
  - {version: v1, patch: {spec: {sockets: [{target: web}, {}]}}}
  - version: v2
    restore: [{op: remove, path: /spec/sockets/0}]
    warning: spec.sockets has more items in v1, with no `id`
  - {version: v1, get: {}, expect: {spec: {sockets: [{target: web}, {}]}}}
";
    assert_replays(&with_shapes("export.example.com", &["hidden key"], false).storing("v1").webhook(), scenario);
}
