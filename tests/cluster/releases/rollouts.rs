//! A release is safe, or it does not turn Ready.

use serde_json::json;

use super::{Installation, at_most_10, becomes, logs};
use crate::support::{ControlPlane, eventually, free_port, http_get};

#[tokio::test]
async fn a_declined_change_keeps_its_guard_and_a_rollback_past_a_version_is_refused() {
    let it = Installation::new(ControlPlane::shared(), "declined");
    it.things.define(&["v1: a", "v2: a tier spare STORED"], json!({}));
    let first = it.serve(&[]).await;
    it.apply("v2", "one", json!({"a": "1", "tier": "gold", "spare": "kept"})).await;

    // A running server keeps what it has.
    it.things.define(&["v1: a STORED"], json!({}));
    logs(&first, "keeping the last good rules: the live CRD has v2").await;
    assert_eq!(it.version("v1").get("one").await.unwrap()["spec"], json!({"a": "1"}));
    it.doctor_says(1, "roll forward");
    drop(first);

    let rollback = it.start(&[]);
    logs(&rollback, "staying unready: the live CRD has v2, which this release cannot convert; roll forward").await;
    assert!(!it.is_ready());
    drop(rollback);

    it.things.define(&["v1: a UNSERVED", "v2: a tier STORED"], json!({}));
    let _declined = it.serve(&[]).await;
    let mut seen = eventually("a read", async || it.version("v1").get("one").await).await;
    seen["metadata"]["annotations"].take();
    it.version("v1").replace(&seen).await.unwrap();
    assert_eq!(it.version("v2").get("one").await.unwrap()["spec"], json!({"a": "1", "tier": "gold", "spare": "kept"}));
    it.doctor_says(1, "the change was declined: the field .spec.spare of v2 would be lost");

    it.things.define(&["v1: a", "v2: a tier STORED"], json!({}));
    it.doctor_says(0, "after a rollback the CRD stays ahead");
}

#[tokio::test]
async fn rules_that_have_moved_apply_while_the_earlier_hooks_are_still_registered() {
    let it = Installation::new(ControlPlane::shared(), "moved");
    let rules = |version: &str, default: &str| {
        let mut rules = at_most_10(version);
        rules["defaults"] = json!({version: [{"field": "spec.a", "value": default}]});
        rules
    };
    let versions = ["v1: a size", "v2: a size tier STORED"];
    it.things.define(&versions, rules("v1", "earlier"));
    let user = "moved-rules";
    let kubectl = |command: &str| it.plane.kubectl(&Vec::from_iter(command.split(' ')), "").success();
    let resources = "--resource=crd,mutatingwebhookconfigurations,validatingwebhookconfigurations";
    for (role, verbs) in [("reads", "get,list,watch"), ("writes", "create,update,patch")] {
        kubectl(&format!("create clusterrole {user}-{role} --verb={verbs} {resources}"));
        kubectl(&format!("create clusterrolebinding {user}-{role} --clusterrole={user}-{role} --user={user}"));
    }
    let process = it.serve(&["--kubeconfig", it.plane.kubeconfig_as(user).to_str().unwrap()]).await;
    it.refuses("v2", json!({"size": 50}), "at most 10").await;

    // In a rollout the hooks wait for the last pod. Here the server loses the right to write them.
    let hooks = async || it.configurations("validating").get(&it.things.name()).await.unwrap()["webhooks"].take();
    let before = hooks().await;
    kubectl(&format!("delete clusterrolebinding {user}-writes"));
    it.things.define(&versions, rules("v2", "later"));
    logs(&process, "registration failed").await;
    for version in ["v1", "v2"] {
        assert_eq!(it.try_create(version, json!({"size": 5})).await.unwrap()["spec"], json!({"a": "later", "size": 5}));
        assert_eq!(it.try_create(version, json!({"size": 50})).await.unwrap_err().fields(), ["spec.size"]);
    }
    assert_eq!(hooks().await, before);
}

#[tokio::test]
async fn an_object_that_would_not_fit_holds_a_new_version_back_until_it_is_shrunk() {
    let it = Installation::new(ControlPlane::shared(), "misfit");
    it.plane.install_crd(&it.things.define(&["v1: a text STORED"], json!({}))).await;
    for number in 0..60 {
        it.apply("v1", &format!("small-{number}"), json!({"a": "1"})).await;
    }
    it.apply("v1", "very-large", json!({"text": "x".repeat(300_000)})).await;

    it.things.define(&["v1: a text", "v2: a STORED"], json!({}));
    let mut process = it.start(&[]);
    logs(&process, "staying unready: the change is held back: default/very-large does not fit v2").await;
    assert!(!it.is_ready());
    assert_eq!(it.crd().await["metadata"]["generation"], 1);
    it.doctor_says(1, "default/very-large does not fit v2");

    it.version("v1").patch("very-large", &json!({"spec": {"text": "short"}})).await.unwrap();
    process.ready(it.probes).await;
    eventually("the new version", async || it.version("v2").get("very-large").await).await;
}

#[tokio::test]
async fn with_no_conversion_only_harmless_writes_pass_and_an_oversized_object_can_be_mended() {
    let it = Installation::new(ControlPlane::shared(), "uncalled");
    let mut rules = at_most_10("v1");
    let moved = json!([{"move": {"from": "spec.a", "to": "spec.b"}}]);
    rules["conversions"] = json!([{"from": "v1", "to": "v2", "rules": moved}]);
    rules["validations"]["v1"].as_array_mut().unwrap().push(json!({"rule": "true", "onDelete": true, "message": "-"}));
    it.plane.install_crd(&it.things.define(&["v1: a size", "v2: b size text STORED"], rules)).await;
    for name in ["shrunk", "deleted"] {
        it.apply("v2", name, json!({"text": "x".repeat(300_000)})).await;
    }
    it.apply("v2", "small", json!({"b": "keep"})).await;

    let metrics = free_port();
    let bystander = it.serve(&["--manage-crd=ca-bundle", &format!("--metrics-bind-address={metrics}")]).await;
    it.refuses("v1", json!({"a": "keep"}), "could lose spec.b, because the conversion").await;
    assert_eq!(
        it.version("v1").create(&it.things.object("v1", "refused", json!({"a": "keep"}))).await.unwrap_err().code,
        403
    );
    let series = r#"crdhook_last_write_timestamp_seconds{crd="things.uncalled.example.com",version="v1"}"#;
    assert!(http_get(metrics, "/metrics").unwrap().1.contains(series), "a refused client is a writer too");
    it.refuses("v2", json!({"size": 50}), "at most 10").await;
    it.try_create("v1", json!({"size": 1})).await.unwrap();
    let label = json!({"metadata": {"labels": {"a": "b"}}});
    assert_eq!(it.version("v1").patch("small", &label).await.unwrap_err().code, 403);
    assert_eq!(it.version("v2").patch("small", &label).await.unwrap()["spec"], json!({"b": "keep"}));
    it.doctor_says(1, "calls no webhook");
    drop(bystander);

    // The validations are on v1, in which the API server cannot show these two objects to a hook.
    let _wired = it.serve(&["--manage-crd=conversion"]).await;
    becomes(Some(json!({"a": "keep"})), async || Some(it.version("v1").get("small").await.ok()?["spec"].take())).await;
    it.doctor_says(
        1,
        "default/deleted does not fit v1, where it needs over 262144 bytes of annotations (also default/shrunk)",
    );
    let shrink = json!({"spec": {"text": null}});
    eventually("shrinking", async || it.version("v2").patch("shrunk", &shrink).await).await;
    it.version("v2").delete("deleted").await.unwrap();
    it.refuses("v2", json!({"size": 50}), "at most 10").await;
}
