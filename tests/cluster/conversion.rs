//! Every way of writing a Hello through v1alpha1 keeps what only v1 can say.

use http::Method;
use serde_json::{Value, json};

use crate::support::{ControlPlane, Resource, hello, hello_plane};

const PORT_KEY: &str = "v1.hellos.examples.com/spec.service.port";

/// A Hello named `full` with every v1 field set, in a namespace of its own.
struct Fixture {
    plane: &'static ControlPlane,
    namespace: String,
    new: Resource,
    old: Resource,
}

fn full_spec() -> Value {
    json!({
        "greeting": {"text": "hi", "translations": [{"language": "ko", "text": "안녕"}, {"language": "de", "text": ""}]},
        "replicas": 2,
        "selector": {"app": "kubia"},
        "template": {
            "labels": {"app": "kubia", "example.com/tier": "web"},
            "annotations": {},
            "image": "",
            "resources": {"requests": {"cpu": "0.10"}, "limits": {"cpu": 1, "memory": 9007199254740993_i64}},
            "nodeSelector": {"disk": "ssd"},
            "tolerations": [{"key": "spot", "effect": "NoExecute", "tolerationSeconds": i64::MAX}],
        },
        "service": {"type": "ClusterIP", "port": 8080},
    })
}

fn old_manifest(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "examples.com/v1alpha1", "kind": "Hello", "metadata": {"name": name}, "spec": spec})
}

impl Fixture {
    async fn new() -> Self {
        let plane = hello_plane().await;
        let namespace = plane.namespace("conversion").await;
        let new = plane.resource("examples.com/v1", "hellos").namespace(&namespace);
        new.apply(&hello("full", full_spec())).await.unwrap();
        Self { plane, old: new.version("v1alpha1").manager("old"), new, namespace }
    }

    fn kubectl(&self, args: &[&str], manifest: &Value) -> String {
        self.plane.kubectl(&[args, &["-n", &self.namespace, "-f", "-"]].concat(), &manifest.to_string()).success()
    }

    /// Asserts that only the text and the replicas can have changed, and that v1 carries nothing of ours.
    async fn expect(&self, text: &str, replicas: i64) -> Value {
        let mut expected = full_spec();
        (expected["greeting"]["text"], expected["replicas"]) = (text.into(), replicas.into());
        let stored = self.new.get("full").await.unwrap();
        assert_eq!(stored["spec"], expected);
        assert!(
            !stored["metadata"]["annotations"]
                .as_object()
                .is_some_and(|all| all.keys().any(|key| key.contains("hellos.")))
        );
        stored
    }
}

#[tokio::test]
async fn kubectl_apply_edit_and_replace_keep_every_field() {
    let hellos = Fixture::new().await;
    hellos.kubectl(&["apply"], &old_manifest("full", json!({"message": "applied", "replicas": 3})));
    hellos.expect("applied", 3).await;

    let mut edit = hellos.plane.command(crate::support::pinned("kubectl"));
    edit.env("KUBE_EDITOR", "perl -pi -e s/applied$/edited/");
    crate::support::run(edit.args(["edit", "-n", &hellos.namespace, "hellos.v1alpha1.examples.com", "full"]), "")
        .success();
    hellos.expect("edited", 3).await;

    hellos.kubectl(&["replace"], &old_manifest("full", json!({"message": "replaced", "replicas": 4})));
    hellos.expect("replaced", 4).await;

    let applied = old_manifest("full", json!({"message": "server-side", "replicas": 5}));
    hellos.kubectl(&["apply", "--server-side", "--force-conflicts"], &applied);
    hellos.expect("server-side", 5).await;
}

#[tokio::test]
async fn patches_and_subresources_keep_every_field() {
    let hellos = Fixture::new().await;
    let old = &hellos.old;
    old.patch("full", &json!({"spec": {"message": "merged"}, "metadata": {"annotations": null}})).await.unwrap();
    hellos.expect("merged", 2).await;

    let replace_annotations = json!({"op": "add", "path": "/metadata/annotations", "value": {"mine": "kept"}});
    let operations = json!([{"op": "replace", "path": "/spec/message", "value": "patched"}, replace_annotations]);
    old.json_patch("full", &operations).await.unwrap();
    assert_eq!(hellos.expect("patched", 2).await["metadata"]["annotations"], json!({"mine": "kept"}));

    old.subresource("scale").patch("full", &json!({"spec": {"replicas": 7}})).await.unwrap();
    hellos.expect("patched", 7).await;

    let mut with_status = old.get("full").await.unwrap();
    (with_status["status"], with_status["metadata"]["annotations"]) = (json!({"readyReplicas": 1}), json!({}));
    old.subresource("status").replace(&with_status).await.unwrap();
    assert_eq!(hellos.expect("patched", 7).await["status"], json!({"readyReplicas": 1}));
}

#[tokio::test]
async fn a_status_sent_without_the_spec_leaves_other_versions_managers_their_fields() {
    let hellos = Fixture::new().await;
    for (name, applier, writer) in [("old", &hellos.old, &hellos.new), ("new", &hellos.new, &hellos.old)] {
        let manifest = |api_version: &str, spec: Value| json!({"apiVersion": api_version, "kind": "Hello", "metadata": {"name": name}, "spec": spec});
        let applied = applier.apply(&manifest(applier.api_version(), json!({"replicas": 3}))).await.unwrap();
        let metadata = json!({"name": name, "resourceVersion": applied["metadata"]["resourceVersion"]});
        let status = json!({"apiVersion": writer.api_version(), "kind": "Hello", "metadata": metadata, "status": {"replicas": 3}});
        let written = writer.subresource("status").manager("operator").replace(&status).await.unwrap();
        assert_eq!((&written["spec"]["replicas"], &written["status"]["replicas"]), (&json!(3), &json!(3)));

        let pruned = applier.apply(&manifest(applier.api_version(), json!({}))).await.unwrap();
        assert_eq!(pruned["spec"]["replicas"], 1, "{pruned}");
    }
}

#[tokio::test]
async fn a_stale_export_reverts_only_what_it_shows() {
    let hellos = Fixture::new().await;
    hellos
        .new
        .patch("full", &json!({"spec": {"service": {"port": 1}, "greeting": {"text": "exported"}}}))
        .await
        .unwrap();
    let mut export = hellos.old.get("full").await.unwrap();
    assert!(
        export["metadata"]["annotations"]["v1.hellos.examples.com/spec.service"]
            .as_str()
            .unwrap()
            .contains(r#""port":1"#)
    );
    export["metadata"] = json!({"name": "full", "annotations": export["metadata"]["annotations"]});
    for verb in ["apply", "replace"] {
        hellos.new.force().apply(&hello("full", full_spec())).await.unwrap();
        hellos.kubectl(&[verb], &export);
        hellos.expect("exported", 2).await;
    }

    // As a backup, the same export restores everything.
    export["metadata"]["name"] = "restored".into();
    hellos.old.create(&export).await.unwrap();
    let restored = hellos.new.get("restored").await.unwrap()["spec"].take();
    assert_eq!((&restored["template"], &restored["service"]["port"]), (&full_spec()["template"], &json!(1)));
}

#[tokio::test]
async fn a_removal_through_the_old_version_shows_in_both() {
    let hellos = Fixture::new().await;
    let mut shown = hellos.old.get("full").await.unwrap();
    shown["spec"] = json!({"replicas": 9});
    let written = hellos.old.replace(&shown).await.unwrap();
    assert_eq!(written["spec"], json!({"message": "Hello, world!", "replicas": 9}));
    hellos.expect("Hello, world!", 9).await;
}

#[tokio::test]
async fn writes_that_change_nothing_write_nothing() {
    let hellos = Fixture::new().await;
    let manifest = old_manifest("full", json!({"message": "hi"}));
    let before = hellos.old.apply(&manifest).await.unwrap();
    hellos.old.apply(&manifest).await.unwrap();
    hellos.old.replace(&before).await.unwrap();
    hellos.old.patch("full", &json!({})).await.unwrap();
    hellos.new.apply(&hello("full", full_spec())).await.unwrap();
    assert_eq!(hellos.old.get("full").await.unwrap(), before);
    assert_eq!(before["metadata"]["generation"], 1);
}

#[tokio::test]
async fn replicas_that_the_old_schema_refuses_pass_through_it() {
    let hellos = Fixture::new().await;
    for replicas in [0, 50] {
        hellos.new.patch("full", &json!({"spec": {"replicas": replicas}})).await.unwrap();
        let text = format!("with {replicas}");
        let edited = hellos.old.patch("full", &json!({"spec": {"message": text}})).await.unwrap();
        assert_eq!(edited["spec"]["replicas"], replicas);
        assert_eq!(hellos.old.list().await.unwrap().len(), 1);
        hellos.expect(&text, replicas).await;
    }
}

#[tokio::test]
async fn a_hand_written_annotation_cannot_store_what_v1_refuses() {
    let hellos = Fixture::new().await;
    let forged = |name: &str, value: &str| {
        let mut manifest = old_manifest("forged", json!({}));
        manifest["metadata"]["annotations"] = json!({format!("v1.hellos.examples.com/{name}"): value});
        manifest
    };
    for (name, value, field) in [
        ("spec.service.port", "999999", "spec.service.port"),
        ("spec.template.image", "\"not/allowed\"", "spec.template.image"),
        ("x_1", r#"{"path":["spec","service","port"],"value":"abc","mistyped":true}"#, "spec.service.port"),
    ] {
        let denial = hellos.old.create(&forged(name, value)).await.unwrap_err();
        assert_eq!((denial.code, denial.fields()), (422, vec![field]), "{denial:?}");
    }
    for (name, value) in [("spec.service.port", "\"abc\""), ("spec.service.port", "{"), ("status.url", "\"forged\"")] {
        let created = hellos.old.dry_run().create(&forged(name, value)).await.unwrap();
        assert_eq!((created["metadata"].get("annotations"), created.get("status")), (None, None));
    }

    let patch = json!({"metadata": {"annotations": {PORT_KEY: "999999"}}});
    let reply = hellos.old.send(Method::PATCH, "full", "application/merge-patch+json", Some(&patch)).await;
    assert!(reply.warnings.iter().any(|warning| warning.ends_with("edit spec.service.port in v1")), "{reply:?}");
    hellos.expect("hi", 2).await;
    hellos.new.patch("full", &patch).await.unwrap();
    hellos.expect("hi", 2).await;
}

#[tokio::test]
async fn an_object_is_refused_unless_every_version_can_hold_its_annotations() {
    let hellos = Fixture::new().await;
    let padded = |name: &str, spec: Value| {
        let mut object = hello(name, spec);
        object["metadata"]["annotations"] = json!({"padding": "x".repeat(256 * 1024 - 40)});
        object
    };
    let escaped = json!({"greeting": {"translations": [{"language": "de", "text": "\u{1}".repeat(60_000)}]}});
    for object in [padded("large", json!({"service": {"port": 80}})), hello("large", escaped)] {
        let denial = hellos.new.create(&object).await.unwrap_err();
        assert_eq!((denial.code, denial.fields()), (422, vec!["metadata.annotations"]));
        assert!(
            denial.message().contains("in v1alpha1") && denial.message().contains("262144"),
            "{}",
            denial.message()
        );
    }
    hellos.new.apply(&padded("fits", json!({"greeting": {"text": "a"}}))).await.unwrap();
    hellos.old.patch("fits", &json!({"spec": {"replicas": 2}})).await.unwrap();
    hellos.new.apply(&padded("fits", json!({}))).await.unwrap();
    assert_eq!(hellos.old.list().await.unwrap().len(), 2);
}
