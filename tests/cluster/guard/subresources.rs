//! `/status` and `/scale` cannot change annotations, and are held to the same audit all the same.

use serde_json::json;

use crate::support::{Definition, Served, with_shapes};

#[tokio::test]
async fn what_a_subresource_has_replaced_does_not_come_back() {
    let definition = with_shapes("stale.example.com", &["atomic conditions", "scale"], false);
    let things = Served::start(&definition.storing("v1")).await;
    things.create("v2", json!({})).await;
    for replicas in [5, 1] {
        things.at("v1").subresource("scale").patch("a", &json!({"spec": {"replicas": replicas}})).await.unwrap();
        assert_eq!(things.spec("v2").await, json!({"replicas": replicas}));
    }
    let condition = |kind: &str, status: &str| json!({"type": kind, "status": status});
    let because = |kind: &str, status: &str| json!({"type": kind, "status": status, "reason": kind});
    for (version, written, in_v2) in [
        ("v2", json!([because("Ready", "True"), because("Busy", "False")]), None),
        (
            "v1",
            json!([condition("Ready", "False"), condition("Busy", "True")]),
            Some(json!([because("Ready", "False"), because("Busy", "True")])),
        ),
        ("v1", json!([]), None),
        ("v1", json!([condition("Ready", "True")]), None),
    ] {
        things.at(version).subresource("status").patch("a", &json!({"status": {"conditions": written}})).await.unwrap();
        assert_eq!(things.get("v2").await["status"]["conditions"], in_v2.unwrap_or(written));
    }
    things.uninstall().await;
}

#[tokio::test]
async fn scale_is_refused_what_a_patch_is() {
    let status = json!({"replicas": "int"});
    let versions = json!({
        "v1": {"spec": {"replicas": "int"}, "status": status},
        "v2": {"spec": {"replicas": "int", "pause": {"on": "bool", "reason": "text"}}, "status": status},
    });
    let when = json!({"older": {"field": "spec.replicas", "is": 0}, "newer": {"has": "spec.pause"}});
    let rules = json!([{"when": when, "rules": [{"set": {"newer": "spec.pause", "value": {"on": true}}}]}]);
    let things = Served::start(&Definition::new("paused.example.com", versions, rules)).await;
    things.create("v2", json!({"replicas": 0, "pause": {"on": true, "reason": "audit"}})).await;
    for resource in [things.at("v1"), things.at("v1").subresource("scale")] {
        let denial = resource.patch("a", &json!({"spec": {"replicas": 3}})).await.unwrap_err();
        assert_eq!(denial.fields(), ["spec.pause.reason"]);
    }
    things.uninstall().await;
}
