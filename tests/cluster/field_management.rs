//! The schema crate's pruning, field sets, merge, comparison and removal give what the real API server gives. The guard
//! and its judge both stand on them, so a fault there would hide from both.

use crdhook_schema::generate::{Shape, random_object, random_value};
use crdhook_schema::managed_fields::entries_of;
use crdhook_schema::path::root;
use crdhook_schema::write::Write;
use crdhook_schema::{Crd, FieldSet, Kubernetes, Typed};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};

use crate::support::{ControlPlane, Resource};

/// Any mix of the shapes that field management tells apart.
fn random_schema(rng: &mut StdRng, depth: usize) -> Value {
    let text = json!({"type": "string"});
    match rng.random_range(if depth == 0 { 0..6 } else { 3..12 }) {
        0 => text,
        1 => json!({"type": "integer", "default": 7}),
        2 => json!({"type": "string", "nullable": true}),
        3 => json!({"type": "array", "items": text, "x-kubernetes-list-type": "set"}),
        4 => json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
        5 => json!({"x-kubernetes-int-or-string": true}),
        6 => json!({"type": "array", "items": random_struct(rng, depth - 1)}),
        7 => json!({"type": "object", "additionalProperties": random_struct(rng, depth - 1)}),
        8 => {
            let mut atomic = random_struct(rng, depth - 1);
            atomic["x-kubernetes-map-type"] = "atomic".into();
            atomic
        }
        9 | 10 => {
            let mut item = random_struct(rng, depth - 1);
            (item["properties"]["name"], item["required"]) = (text, json!(["name"]));
            item["properties"]["port"] = json!({"type": "integer", "default": 80, "minimum": 80, "maximum": 81});
            let keys = if rng.random() { json!(["name"]) } else { json!(["name", "port"]) };
            json!({"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys})
        }
        _ => random_struct(rng, depth - 1),
    }
}

fn random_struct(rng: &mut StdRng, depth: usize) -> Value {
    let properties = Map::from_iter(["a", "b", "c", "d"].map(|name| (name.to_owned(), random_schema(rng, depth))));
    json!({"type": "object", "properties": properties})
}

async fn install(plane: &ControlPlane, group: &str, properties: Value) -> (Crd, Resource) {
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": properties}});
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
    let manifest = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("things.{group}")},
        "spec": {"group": group, "scope": "Cluster", "names": {"kind": "Thing", "plural": "things"}, "versions": [version]},
    });
    plane.install_crd(&manifest).await;
    (Crd::new(manifest).unwrap(), plane.resource(&format!("{group}/v1"), "things"))
}

fn in_spec(set: FieldSet) -> FieldSet {
    set.into_iter().filter(|path| root(path) == "spec").collect()
}

fn owned_by(manager: &str, object: &Value) -> FieldSet {
    let entries = entries_of(object);
    in_spec(entries.iter().filter(|entry| entry.manager() == manager).flat_map(|entry| entry.field_set()).collect())
}

/// Releases of Kubernetes differ in whether a parent that apply has emptied stays.
fn without_empty_parents(value: &Value) -> Value {
    let is_kept = |value: &Value| ![json!(null), json!({}), json!([])].contains(value);
    match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| (name, without_empty_parents(field)))
            .filter(|(_, it)| is_kept(it))
            .collect(),
        Value::Array(items) => items.iter().map(without_empty_parents).collect(),
        other => other.clone(),
    }
}

fn with_unknown_fields(value: &mut Value, rng: &mut StdRng) {
    match value {
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| with_unknown_fields(field, rng));
            fields.extend(rng.random_bool(0.3).then(|| ("unknown".into(), json!({"inside": {}}))));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| with_unknown_fields(item, rng)),
        _ => {}
    }
}

#[tokio::test]
async fn field_management_agrees_with_the_api_server() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (plane, mut merges, mut removals, mut prunings) = (ControlPlane::shared(), 0, 0, 0);
    for seed in 0..setting("SCHEMAS", 4) {
        let (rng, group) = (&mut StdRng::seed_from_u64(seed), format!("fields-{seed}.example.com"));
        let (crd, things) = install(plane, &group, json!({"spec": random_struct(rng, 2)})).await;
        let version = &crd.versions[0];
        let (schema, spec) = (&version.schema, version.schema.child("spec").unwrap());
        let decoded = |object: &Value| Write::new(version, None).try_out(object).0["spec"].take();
        for number in 0..25 {
            let name = format!("thing-{number}");
            let [first, second, third, replacement] = [(); 4].map(|()| {
                let mut object = random_object(version, rng, Shape::Whole);
                object["metadata"] = json!({"name": name});
                object["spec"] = object.get("spec").cloned().unwrap_or_else(|| random_value(spec, rng, 0));
                object
            });
            let case = format!("seed {seed}, {name}: {first} then {second}, {third} and {replacement}");
            let applied_set = |object| in_spec(Typed::new(schema, object).to_field_set());

            let mut stuffed = first.clone();
            with_unknown_fields(&mut stuffed["spec"], rng);
            let created = things.dry_run().create(&stuffed).await.unwrap();
            assert_eq!(created["spec"], decoded(&stuffed), "pruning and defaults of {stuffed}");
            prunings += usize::from(!version.prune(&mut stuffed).is_empty());

            let live = things.manager("one").apply(&first).await.unwrap();
            assert_eq!(owned_by("one", &live), applied_set(&first), "the field set, {case}");

            let kept = applied_set(&second).with_named_parents(schema);
            let dropped = &applied_set(&first).with_named_parents(schema) - &kept;
            let merged = Typed::new(schema, &live).merge(&second);
            let mut rest = Typed::new(schema, &merged).remove(&dropped);
            schema.apply_defaults(&mut rest);
            let expected = decoded(&rest);
            let Ok(live) = things.manager("one").apply(&second).await else {
                // The API server leaves `null` for a parent that it has emptied, and then refuses that.
                assert!(!Write::new(version, Some(&live)).validate(&rest).is_valid(), "a refusal, {case}");
                continue;
            };
            let [real, expected] = [&live["spec"], &expected].map(|spec| without_empty_parents(&json!({"spec": spec})));
            assert_eq!(real, expected, "removal, {case}");
            removals += usize::from(!dropped.is_empty());

            let expected = decoded(&Typed::new(schema, &live).merge(&third));
            let live = things.manager("two").force().apply(&third).await.unwrap();
            assert_eq!(live["spec"], expected, "the merge, {case}");
            merges += usize::from(expected != decoded(&third));

            let mut sent = live.clone();
            sent["spec"] = decoded(&replacement);
            let replaced = things.manager("three").replace(&sent).await.unwrap();
            let changes = Typed::new(schema, &live).compare(&sent);
            let left = &(&owned_by("two", &live) - &changes.written) - &changes.removed;
            assert_eq!(owned_by("two", &replaced), left, "what a manager keeps, {case}");
            assert_eq!(owned_by("three", &replaced), in_spec(changes.written), "the comparison, {case}");
        }
        plane.delete_crd(&crd.name).await;
    }
    assert!(merges.min(removals).min(prunings) >= 30, "too few cases did anything: {merges}, {removals}, {prunings}");
}

#[tokio::test]
async fn status_is_ratcheted_by_the_releases_that_the_pipeline_says() {
    let plane = ControlPlane::shared();
    let status = |phase: Value| json!({"status": {"type": "object", "properties": {"phase": phase, "note": {"type": "string"}}}});
    let (crd, things) = install(plane, "ratchet.fields.example.com", status(json!({"type": "string"}))).await;
    things
        .create(&json!({"apiVersion": crd.versions[0].api_version, "kind": "Thing", "metadata": {"name": "a"}}))
        .await
        .unwrap();
    let old = things.subresource("status").patch("a", &json!({"status": {"phase": "long"}})).await.unwrap();

    let (crd, _) =
        install(plane, "ratchet.fields.example.com", status(json!({"type": "string", "maxLength": 1}))).await;
    let (status, too_long) = (things.subresource("status").dry_run(), json!({"status": {"phase": "longer"}}));
    crate::support::eventually("the new schema", async || status.patch("a", &too_long).await.err().ok_or(())).await;
    let mut new = old.clone();
    new["status"]["note"] = "edited".into();
    let kubernetes =
        Kubernetes(plane.client().apiserver_version().await.unwrap().minor.trim_end_matches('+').parse().unwrap());
    let write = Write { is_status: true, kubernetes, ..Write::new(&crd.versions[0], Some(&old)) };
    assert_eq!(write.validate(&new).is_valid(), status.replace(&new).await.is_ok(), "{kubernetes:?}");
    plane.delete_crd(&crd.name).await;
}
