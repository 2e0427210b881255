//! The `crdhook` program behind the API server, with the tutorial's rules.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Value, json};

use crate::apply::wrong_pairs;
use crate::support::{ControlPlane, Serving, eventually, program, repository, uninstall, yaml};

const ADMISSION: &str = "
defaults:
  v1: [{field: spec.disk.size, value: 1Gi}]
validations:
  v1:
    - {field: spec.engine, rule: self == oldSelf, message: cannot be changed}
    - {field: spec.listen.port, rule: self > 1024, warn: true, message: needs privileges}
    - {rule: '!has(self.spec.backupBuckets)', onDelete: true, message: it still has backups}
";

/// The tutorial's file, in an API group of the test's own.
pub fn tutorial(name: &str, group: &str) -> String {
    let text = fs::read_to_string(repository("examples/tutorial").join(name)).unwrap();
    text.replace("tutorial.example.com", group)
}

/// Writes the files as the kubelet writes a ConfigMap's: into a new folder, to which one link is then turned.
fn mount(folder: &Path, revision: &str, rules: &str, crd: &str) {
    fs::create_dir(folder.join(revision)).unwrap();
    for (name, text) in [("rules.yaml", rules), ("crd.yaml", crd)] {
        fs::write(folder.join(revision).join(name), text).unwrap();
        if !folder.join(name).is_symlink() {
            symlink(Path::new("..data").join(name), folder.join(name)).unwrap();
        }
    }
    symlink(revision, folder.join("..next")).unwrap();
    fs::rename(folder.join("..next"), folder.join("..data")).unwrap();
}

#[tokio::test]
async fn changed_rules_are_served_and_broken_ones_are_not() {
    let (plane, folder, group) = (ControlPlane::shared(), tempfile::tempdir().unwrap(), "reload.example.com");
    let (rules, crd) = (tutorial("rules.yaml", group), tutorial("crd.yaml", group));
    mount(folder.path(), "..1", &rules, &crd);
    let file = folder.path().join("rules.yaml");
    let serving = Serving::start(plane, program("crdhook"), &["--rules", file.to_str().unwrap()]).await;
    let namespace = plane.namespace("reload").await;
    let [old, new] =
        ["v1alpha1", "v1"].map(|name| plane.resource(&format!("{group}/{name}"), "databases").namespace(&namespace));
    old.create(&yaml(&tutorial("orders.yaml", group))).await.unwrap();
    let listens_at = async |expected: &str| {
        eventually(expected, async || match old.get("orders").await {
            Ok(orders) if orders["spec"]["listen"] == expected => Ok(()),
            other => Err(other),
        })
        .await;
    };

    let slashed = rules.replace(r#"separator: ":""#, "separator: /");
    mount(folder.path(), "..2", &slashed, &crd);
    listens_at("orders.internal/5432").await;

    mount(folder.path(), "..3", &rules.replace("spec.diskSize", "spec.discSize"), &crd);
    eventually("the mistake in the log", async || {
        let log = serving.process.log();
        if log.contains("did you mean `diskSize`?") { Ok(()) } else { Err(log) }
    })
    .await;
    assert_eq!(old.get("orders").await.unwrap()["spec"]["listen"], "orders.internal/5432");

    fs::write(&file, &rules).unwrap();
    listens_at("orders.internal:5432").await;

    // The CRD file that the rules name is followed too, and the cluster's CRD with it.
    let wider = crd
        .replace("encrypted: {type: boolean}", "encrypted: {type: boolean}\n                    class: {type: string}");
    fs::write(folder.path().join("crd.yaml"), wider).unwrap();
    eventually("the new field", async || {
        match new.patch("orders", &json!({"spec": {"disk": {"class": "ssd"}}})).await {
            Ok(orders) if orders["spec"]["disk"]["class"] == "ssd" => Ok(()),
            other => Err(other),
        }
    })
    .await;
    new.delete("orders").await.unwrap();
    uninstall(plane, serving, &format!("databases.{group}")).await;
}

#[tokio::test]
async fn defaults_and_validations_apply_in_every_version() {
    let (plane, folder, group) = (ControlPlane::shared(), tempfile::tempdir().unwrap(), "admission.example.com");
    mount(folder.path(), "..1", &(tutorial("rules.yaml", group) + ADMISSION), &tutorial("crd.yaml", group));
    let serving = Serving::start(plane, program("crdhook"), &["--rules", folder.path().to_str().unwrap()]).await;
    let old = plane.resource(&format!("{group}/v1alpha1"), "databases").namespace(&plane.namespace("admission").await);

    let spec = json!({"engine": "mysql", "listen": "db:80", "backupBucket": "nightly"});
    let object = json!({"apiVersion": old.api_version(), "kind": "Database", "metadata": {"name": "a"}, "spec": spec});
    let created = old.send(http::Method::POST, "", "application/json", Some(&object)).await;
    assert_eq!(created.body["spec"]["diskSize"], "1Gi", "{created:?}");
    assert_eq!(created.warnings, ["spec.listen.port: needs privileges"]);

    let denied = old.patch("a", &json!({"spec": {"engine": "postgres"}})).await.unwrap_err();
    assert_eq!((denied.code, denied.fields()), (422, vec!["spec.engine"]));
    assert!(old.delete("a").await.unwrap_err().message().contains("it still has backups"));
    old.patch("a", &json!({"spec": {"backupBucket": null}})).await.unwrap();
    old.delete("a").await.unwrap();
    uninstall(plane, serving, &format!("databases.{group}")).await;
}

#[tokio::test]
async fn apply_prunes_inside_a_value_that_only_the_other_version_has_as_atomic() {
    let (plane, folder, group) = (ControlPlane::shared(), tempfile::tempdir().unwrap(), "atomic.example.com");
    let version = |name: &str, map: &str, list: &str| {
        let text = json!({"type": "string"});
        let spec = json!({"type": "object", "properties": {
            "size": {"type": "integer"},
            "ref": {"type": "object", "x-kubernetes-map-type": map, "properties": {"kind": text, "name": text}},
            "tags": {"type": "array", "x-kubernetes-list-type": list, "items": text},
        }});
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
        json!({"name": name, "served": true, "storage": name == "v2", "schema": schema})
    };
    let mut crd = yaml(&tutorial("crd.yaml", group));
    crd["spec"]["versions"] = json!([version("v1", "atomic", "atomic"), version("v2", "granular", "set")]);
    mount(folder.path(), "..1", "{crd: crd.yaml, conversions: [{from: v1, to: v2}]}", &crd.to_string());
    let rules = folder.path().join("rules.yaml");
    let serving = Serving::start(plane, program("crdhook"), &["--rules", rules.to_str().unwrap()]).await;

    let namespace = plane.namespace("atomic").await;
    let [old, new] =
        ["v1", "v2"].map(|name| plane.resource(&format!("{group}/{name}"), "databases").namespace(&namespace));
    let whole = json!({"size": 1, "ref": {"kind": "Secret", "name": "a"}, "tags": ["x", "y"]});
    let parts = [
        json!({"size": 1, "ref": {"kind": "Secret"}, "tags": ["x", "y"]}),
        json!({"size": 1, "ref": {"name": "b"}, "tags": ["y"]}),
        json!({"size": 1, "tags": ["z"]}),
        json!({"size": 1}),
    ];
    let pairs = parts.iter().map(|part| [whole.clone(), part.clone()]).collect();
    assert_eq!(wrong_pairs(&new, "Database", "v1", pairs).await, [""; 0]);

    // Where the other manager owns the whole value, none of it is pruned behind its back.
    let manifest = |version: &str, spec: &Value| json!({"apiVersion": format!("{group}/{version}"), "kind": "Database", "metadata": {"name": "shared"}, "spec": spec});
    new.apply(&manifest("v2", &whole)).await.unwrap();
    old.manager("other").apply(&manifest("v1", &json!({"ref": whole["ref"]}))).await.unwrap();
    assert_eq!(new.apply(&manifest("v2", &parts[0])).await.unwrap()["spec"], whole);
    uninstall(plane, serving, &format!("databases.{group}")).await;
}

#[tokio::test]
async fn objects_from_an_earlier_webhook_keep_their_fields_and_its_annotation_goes() {
    let (plane, folder, group) = (ControlPlane::shared(), tempfile::tempdir().unwrap(), "predecessor.example.com");
    plane.install_crd(&yaml(&tutorial("crd-before.yaml", group))).await;
    let old = plane.resource(&format!("{group}/v1alpha1"), "databases").namespace(&plane.namespace("earlier").await);
    let mut orders = yaml(&tutorial("orders.yaml", group));
    orders["metadata"]["annotations"] = json!({"example.com/data": r#"{"spec": {"disk": {"encrypted": true}}}"#});
    old.create(&orders).await.unwrap();

    let rules = tutorial("rules.yaml", group) + "    predecessor: {older: example.com/data}\n";
    mount(folder.path(), "..1", &rules, &tutorial("crd.yaml", group));
    let file = folder.path().join("rules.yaml");
    let serving = Serving::start(plane, program("crdhook"), &["--rules", file.to_str().unwrap()]).await;
    let (new, expected) = (old.version("v1"), json!({"size": "10Gi", "encrypted": true}));
    assert_eq!(new.get("orders").await.unwrap()["spec"]["disk"], expected);

    // An export that still has the annotation is as good as the stored object.
    orders["metadata"]["name"] = "restored".into();
    old.create(&orders).await.unwrap();
    for name in ["orders", "restored"] {
        old.patch(name, &json!({"metadata": {"labels": {"seen": "yes"}}})).await.unwrap();
        assert_eq!(new.get(name).await.unwrap()["spec"]["disk"], expected, "{name}");
        new.patch(name, &json!({"spec": {"disk": {"encrypted": null}}})).await.unwrap();
        let relabelled = old.patch(name, &json!({"metadata": {"labels": {"seen": "twice"}}})).await.unwrap();
        assert_eq!(relabelled["metadata"]["annotations"].get("example.com/data"), None, "{name}");
        assert_eq!(new.get(name).await.unwrap()["spec"]["disk"], json!({"size": "10Gi"}), "{name}");
    }
    uninstall(plane, serving, &format!("databases.{group}")).await;
}
