//! `check` against the real API server.

mod cel_table;
mod comparison;
mod damage;
mod differential;
mod formats;
mod gateway_api;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{ControlPlane, Resource, program, run};

/// Runs `check -o json` on objects, and returns the result for each.
fn check(mut command: Command, objects: &[Value], old: &[Value]) -> Vec<Value> {
    let list = |items| json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
    let folder = tempfile::tempdir().unwrap();
    command.args(["check", "-o", "json", "-"]);
    if !old.is_empty() {
        std::fs::write(folder.path().join("old.json"), list(old)).unwrap();
        command.arg("--old").arg(folder.path().join("old.json"));
    }
    let output = run(&mut command, list(objects));
    let mut report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let results: Vec<Value> = serde_json::from_value(report["results"].take()).unwrap();
    assert_eq!(results.len(), objects.len(), "{:?}", results.last());
    results
}

/// [`check`] by `crdhook --crd`.
fn check_with_crd(crd: &Value, objects: &[Value], old: &[Value]) -> Vec<Value> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, crd.to_string()).unwrap();
    let mut command = Command::new(program("crdhook"));
    command.arg("--crd").arg(file.path());
    check(command, objects, old)
}

/// The objects in files and folders.
fn read(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<Value> {
    let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().into()).collect();
    let files: Vec<_> = crdhook::manifest::load(&paths).into_iter().map(Result::unwrap).collect();
    files.iter().flat_map(|file| file.objects()).map(|object| object.value().clone()).collect()
}

/// A cluster-wide CRD for the kind `Probe`, with that schema for `spec`.
fn probe_crd(group: &str, spec: Value) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("probes.{group}")},
        "spec": {
            "group": group,
            "scope": "Cluster",
            "names": {"kind": "Probe", "plural": "probes"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

/// Where an object of that CRD is sent. Unknown fields are refused, as kubectl asks.
fn resource_for(base: &Resource, crd: &Value, object: &Value) -> Resource {
    let (_, version) = object["apiVersion"].as_str().unwrap().split_once('/').unwrap();
    let resource = base.version(version).param("fieldValidation", "Strict");
    match object["metadata"]["namespace"].as_str().unwrap_or("default") {
        namespace if crd["spec"]["scope"] == "Namespaced" => resource.namespace(namespace),
        _ => resource,
    }
}

fn resource(plane: &ControlPlane, crd: &Value) -> Resource {
    let text = |pointer| crd.pointer(pointer).and_then(Value::as_str).unwrap();
    plane.resource(&format!("{}/{}", text("/spec/group"), text("/spec/versions/0/name")), text("/spec/names/plural"))
}

#[tokio::test]
async fn a_fault_inside_a_combinator_is_ratcheted_only_with_the_whole_value() {
    let (plane, whole) = (ControlPlane::shared(), json!({"type": "integer"}));
    let limits = json!({"type": "object", "properties": {"a": whole, "b": whole}});
    let with = |limits: &Value| {
        probe_crd("combinators.example.com", json!({"type": "object", "properties": {"limits": limits, "c": whole}}))
    };
    let (mut tight, bound) = (limits.clone(), json!([{"properties": {"a": {"maximum": 5}}}]));
    (tight["allOf"], tight["anyOf"]) = (bound.clone(), bound);
    let (loose, tight) = (with(&limits), with(&tight));
    plane.install_crd(&loose).await;
    let probes = resource(plane, &loose);
    let spec = json!({"limits": {"a": 9, "b": 1}, "c": 1});
    let mut new = json!({"apiVersion": probes.api_version(), "kind": loose["spec"]["names"]["kind"], "metadata": {"name": "a"}, "spec": spec});
    let old = probes.create(&new).await.unwrap();
    plane.crds().force().apply(&tight).await.unwrap();
    new["metadata"]["name"] = "b".into();
    crate::support::eventually("the tighter schema", async || {
        probes.dry_run().create(&new).await.err().ok_or("it is loose")
    })
    .await;
    for (pointer, is_accepted) in [("/spec/c", true), ("/spec/limits/b", false)] {
        let mut edited = old.clone();
        *edited.pointer_mut(pointer).unwrap() = 2.into();
        let ours = check_with_crd(&tight, std::slice::from_ref(&edited), std::slice::from_ref(&old)).remove(0);
        assert_eq!(
            [probes.dry_run().replace(&edited).await.is_ok(), ours["verdict"] == "valid"],
            [is_accepted; 2],
            "{ours}"
        );
    }
}
