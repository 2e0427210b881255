//! Ways round a rules file's validations, and valid writes that they must not refuse.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{ControlPlane, Reply, Resource, Serving, program, run, uninstall};

const PATTERN: &str = r"^(?P<1st>[\p{L}\p{Z}\p{N}_.:/=+\-@]{0,1000})[^\x{D800}-\x{DFFF}!]?$";

/// The defaults are in one version, and the validations in another that has no subresources.
const RULES: &str = r#"
crd: crd.json
conversions:
  - {from: v1, to: v2, rules: [{move: {from: spec.count, to: spec.replicas}}]}
  - {from: v2, to: v3}
defaults:
  v1: [{field: spec.tier, value: standard}]
validations:
  v3:
    - {field: spec, rule: "self.replicas % 2 == 1 || self.?quorum == optional.of(false)", message: must be odd}
    - {field: spec, rule: "self.?tier == oldSelf.?tier", message: tier cannot be changed}
    - {field: spec.zone, rule: "'dba' in user.groups", ratchet: false}
    - {field: spec.owner, rule: "'dba' in user.groups"}
    - {field: status.phase, rule: self != 'Odd'}
    - {rule: "self.?status.?ready.orValue(0) <= self.spec.replicas", message: more are ready than exist}
"#;

fn crd() -> Value {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let object = |properties: Value| json!({"type": "object", "properties": properties});
    let version = |name: &str, replicas: &str| {
        let spec = object(json!({
            replicas: number, "quorum": {"type": "boolean"}, "tier": text, "zone": text, "owner": text,
            "tag": {"type": "string", "pattern": PATTERN},
        }));
        let schema = object(json!({"spec": spec, "status": object(json!({"phase": text, "ready": number}))}));
        let scale = json!({"specReplicasPath": format!(".spec.{replicas}"), "statusReplicasPath": ".status.ready"});
        let subresources = if name == "v3" { json!({}) } else { json!({"status": {}, "scale": scale}) };
        json!({"name": name, "served": true, "storage": name == "v2", "subresources": subresources, "schema": {"openAPIV3Schema": schema}})
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "rings.admission.example.com"},
        "spec": {
            "group": "admission.example.com", "scope": "Namespaced", "names": {"kind": "Ring", "plural": "rings"},
            "versions": [version("v1", "count"), version("v2", "replicas"), version("v3", "replicas")],
        },
    })
}

fn ring(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "admission.example.com/v2", "kind": "Ring", "metadata": {"name": name}, "spec": spec})
}

#[track_caller]
fn assert_refused(outcome: Result<Value, Reply>, cause: &str) {
    let reply = outcome.unwrap_err();
    assert!(reply.code == 422 && reply.message().contains(cause), "{reply:?}");
}

#[tokio::test]
async fn no_write_gets_round_the_rules_and_no_valid_one_is_refused() {
    let (plane, folder) = (ControlPlane::shared(), tempfile::tempdir().unwrap());
    let rules = folder.path().join("rules.yaml");
    fs::write(&rules, RULES).unwrap();
    fs::write(folder.path().join("crd.json"), crd().to_string()).unwrap();
    plane.install_crd(&crd()).await;
    let rings = plane.resource("admission.example.com/v2", "rings").namespace(&plane.namespace("admission").await);
    for (name, field) in [("plain", "tag"), ("scaled", "tag"), ("zoned", "zone"), ("owned", "owner")] {
        rings.create(&ring(name, json!({"replicas": 3, field: "a"}))).await.unwrap();
    }
    let serving = Serving::start(plane, program("crdhook"), &["--rules", rules.to_str().unwrap()]).await;

    scale_meets_the_validations(&rings).await;
    status_meets_those_that_read_it(&rings).await;
    only_an_unratcheted_rule_applies_to_every_write(&rings).await;
    assert_eq!(serving.process.log().matches("this rule reads `user`").count(), 1);
    our_own_default_is_not_the_clients_change(&rings).await;

    for (tag, valid) in [("팀 1", true), ("no!", false)] {
        let object = ring("tagged", json!({"replicas": 1, "tag": tag}));
        assert_eq!(rings.dry_run().create(&object).await.is_ok(), valid, "{tag}");
        let checked =
            run(Command::new(program("crdhook")).args(["check", "-", "--rules"]).arg(&rules), object.to_string());
        assert_eq!(checked.code, i32::from(!valid), "{checked:?}");
    }

    uninstall(plane, serving, "rings.admission.example.com").await;
}

async fn scale_meets_the_validations(rings: &Resource) {
    let to = |replicas: u8| json!({"spec": {"replicas": replicas}});
    for (version, odd) in [("v1", 5), ("v2", 7)] {
        let scale = rings.version(version).subresource("scale");
        assert_refused(scale.patch("scaled", &to(4)).await, "must be odd");
        assert_refused(scale.patch("scaled", &to(0)).await, "must be odd");
        scale.patch("scaled", &to(odd)).await.unwrap();
    }
    // The rule sees the rest of the object.
    rings.patch("scaled", &json!({"spec": {"quorum": false}})).await.unwrap();
    rings.subresource("scale").patch("scaled", &to(4)).await.unwrap();
}

async fn status_meets_those_that_read_it(rings: &Resource) {
    for (version, phase) in [("v1", "Up"), ("v2", "Down")] {
        let status = rings.version(version).subresource("status");
        assert_refused(status.patch("zoned", &json!({"status": {"phase": "Odd"}})).await, "status.phase");
        assert_refused(status.patch("zoned", &json!({"status": {"ready": 4}})).await, "more are ready");
        status.patch("zoned", &json!({"status": {"phase": phase, "ready": 3}})).await.unwrap();
    }
}

async fn only_an_unratcheted_rule_applies_to_every_write(rings: &Resource) {
    let (resize, label) = (json!({"spec": {"replicas": 5}}), json!({"metadata": {"labels": {"a": "b"}}}));
    for (resource, patch) in [(rings, &resize), (&rings.subresource("scale"), &resize), (&rings.version("v1"), &label)]
    {
        assert_refused(resource.patch("zoned", patch).await, "spec.zone");
        resource.patch("owned", patch).await.unwrap();
    }
}

async fn our_own_default_is_not_the_clients_change(rings: &Resource) {
    let labelled = rings.patch("plain", &json!({"metadata": {"labels": {"a": "b"}}})).await.unwrap();
    assert_eq!(labelled["spec"].get("tier"), None);
    assert_refused(rings.patch("plain", &json!({"spec": {"tier": "gold"}})).await, "tier cannot be changed");
    assert_eq!(rings.patch("plain", &json!({"spec": {"replicas": 5}})).await.unwrap()["spec"]["tier"], "standard");
}
