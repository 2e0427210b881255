//! The library's example program, behind the real API server. Its types have required fields, its mappings parse text,
//! and it stores the newer version.

use std::process::Command;

use serde_json::{Value, json};

use crate::apply::wrong_pairs;
use crate::support::{ControlPlane, Serving, program, run, uninstall};

fn backup(version: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("example.com/{version}"), "kind": "Backup", "metadata": {"name": name}, "spec": spec})
}

#[tokio::test]
async fn the_example_converts_defaults_and_validates() {
    let plane = ControlPlane::shared();
    let serving = Serving::start(plane, program("examples/backup"), &[]).await;
    let new = plane.resource("example.com/v2", "backups").namespace(&plane.namespace("library").await);
    let old = new.version("v1").manager("old");

    old.apply(&backup("v1", "nightly", json!({"target": "vault/db", "keep": "24h"}))).await.unwrap();
    let stored = new.get("nightly").await.unwrap();
    assert_eq!(stored["spec"], json!({"bucket": "vault", "prefix": "db", "keepHours": 24, "compress": true}));

    let denial = old.patch("nightly", &json!({"spec": {"target": "other/db"}})).await.unwrap_err();
    assert_eq!((denial.code, denial.fields()), (422, vec!["spec.bucket"]));

    // Text that the mapping respells, or cannot parse at all, is kept as it was written.
    for keep in ["024h", "for ever"] {
        let manifest = backup("v1", "odd", json!({"target": "vault", "keep": keep}));
        let first = old.apply(&manifest).await.unwrap();
        assert_eq!(first["spec"], manifest["spec"]);
        assert_eq!(old.apply(&manifest).await.unwrap(), first);
        assert_eq!((new.list().await.unwrap().len(), old.list().await.unwrap().len()), (2, 2));
    }
    new.patch("odd", &json!({"spec": {"keepHours": 48}})).await.unwrap();
    assert_eq!(old.get("odd").await.unwrap()["spec"]["keep"], "48h");
    // What an edit has overridden does not come back.
    new.patch("odd", &json!({"spec": {"keepHours": null}})).await.unwrap();
    assert_eq!(old.get("odd").await.unwrap()["spec"], json!({"target": "vault"}));

    // `prefix` has no field of its own in v1: dropping it only changes `target`.
    let specs = [
        json!({"bucket": "b", "prefix": "p", "keepHours": 1}),
        json!({"bucket": "b", "compress": false}),
        json!({"bucket": "b"}),
    ];
    let pairs = specs.iter().flat_map(|first| specs.iter().map(|second| [first.clone(), second.clone()])).collect();
    assert_eq!(wrong_pairs(&new, "Backup", "v1", pairs).await, [""; 0]);

    let before = new.list().await.unwrap();
    let report = run(plane.command(program("examples/backup")).args(["verify", "--live"]), "").success();
    assert!(report.contains(&format!("all four laws hold in {} cases", before.len())), "{report}");
    assert_eq!(new.list().await.unwrap(), before);

    uninstall(plane, serving, "backups.example.com").await;
}

#[test]
fn the_example_keeps_the_laws_and_stays_short() {
    let report =
        run(Command::new(program("examples/backup")).args(["verify", "--cases", "300", "-o", "json"]), "").success();
    let outcome = &serde_json::from_str::<Value>(&report).unwrap()[0];
    assert_eq!((&outcome["cases"], &outcome["violations"]), (&json!(300), &json!([])));
    assert!(include_str!("../../webhooks/examples/backup.rs").lines().count() < 80);
}
