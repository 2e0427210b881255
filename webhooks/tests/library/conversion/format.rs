//! The annotations are stored data. These literals may be added to, never changed.

use crdhook::Webhook;
use crdhook::schema::names;
use serde_json::{Value, json};

use super::review::{managers, request, respond};
use crate::mappings::{self, thing};

fn carrying(spec: Value, saved: &Value) -> Value {
    let mut object = thing("v1", spec);
    let keyed = |(name, value): (&String, &Value)| (format!("v2.things.example.com/{name}"), value.clone());
    object["metadata"]["annotations"] = saved.as_object().unwrap().iter().map(keyed).collect();
    object
}

fn assert_stored_as(webhook: &Webhook, newer: Value, older: Value, saved: &Value) {
    let (newer, older) = (thing("v2", newer), carrying(older, saved));
    let mut written = for_apply(webhook, &newer);
    // A keyed list has a key of its own too, which holds nothing.
    let is_of_list = |key: &String| older["metadata"]["annotations"].get(format!("{key}_order")).is_some();
    written["metadata"]["annotations"].as_object_mut().unwrap().retain(|key, value| !(is_of_list(key) && value == ""));
    assert_eq!(written, older);
    assert_eq!(webhook.convert(older, "v2").unwrap(), newer);
}

/// The object as it reads in v1 while an applier uses v2 and another manager v1, which takes an annotation for each field.
fn for_apply(webhook: &Webhook, newer: &Value) -> Value {
    let mut managed = newer.clone();
    managed["metadata"]["managedFields"] = managers(&[("Apply", "v2"), ("Update", "v1")]);
    let mut older = respond(webhook.clone(), &request("v1", &[managed]))["convertedObjects"][0].take();
    older["metadata"].as_object_mut().unwrap().remove("managedFields");
    older
}

#[test]
fn a_hidden_subtree_is_one_annotation() {
    let greeting = json!({"text": "hi", "translations": [{"language": "pt-BR", "text": "oi"}]});
    let newer = thing("v2", json!({"greeting": greeting, "service": {"port": 80}}));
    let saved = json!({
        "spec.greeting.translations": r#"[{"language":"pt-BR","text":"oi"}]"#,
        "spec.service": r#"{"port":80}"#,
    });
    let older = carrying(json!({"message": "hi"}), &saved);
    assert_eq!(mappings::moved().convert(newer.clone(), "v1").unwrap(), older);
    assert_eq!(mappings::moved().convert(older, "v2").unwrap(), newer);
}

#[test]
fn readable_keys() {
    let greeting = json!({"text": "hi", "translations": [{"language": "pt-BR", "text": "oi"}]});
    let saved = json!({
        "spec.greeting.translations_language-pt-BR": "{}",
        "spec.greeting.translations_language-pt-BR.text": "\"oi\"",
        "spec.greeting.translations_order": r#"[{"language":"pt-BR"}]"#,
        "spec.service": "{}",
        "spec.service.port": "80",
    });
    assert_stored_as(
        &mappings::moved(),
        json!({"greeting": greeting, "service": {"port": 80}}),
        json!({"message": "hi"}),
        &saved,
    );
    let saved = json!({"spec.hosts_name-a": "", "spec.hosts_name-b": "{}", "spec.hosts_order": r#"[{"name":"a"},{"name":"b"}]"#});
    assert_stored_as(
        &mappings::first_of_list(),
        json!({"hosts": [{"name": "a"}, {"name": "b"}]}),
        json!({"host": "a"}),
        &saved,
    );
    assert_stored_as(&mappings::derived(), json!({}), json!({}), &json!({"spec.retries_absent": ""}));
}

#[test]
fn hashed_keys() {
    let saved = json!({
        "spec.labels": "{}",
        "spec.labels_887da69011da7953a10c": r#"{"path":["spec","labels","example.com/tier"],"value":"web"}"#,
        "spec.service_f330c2f0fc05ad6585c5": r#"{"path":["spec","service"],"value":"mistyped","mistyped":true}"#,
    });
    assert_stored_as(
        &mappings::moved(),
        json!({"labels": {"example.com/tier": "web"}, "service": "mistyped"}),
        json!({}),
        &saved,
    );
    let saved = json!({
        "spec.new": "{}",
        "spec.new.flags_e38a03dad90c1ed22c62": r#"{"path":["spec","new","flags",[7]],"value":{}}"#,
        "spec.new.flags_order": "[[7]]",
        "spec.rules": r#"[{"host":"a","new":["b"]}]"#,
    });
    let newer = json!({"new": {"flags": [7]}, "rules": [{"host": "a", "new": ["b"]}]});
    assert_stored_as(&mappings::inside_items(), newer, json!({"rules": [{"host": "a"}]}), &saved);
}

#[test]
fn every_key_is_one_that_kubernetes_takes() {
    let names =
        ["", "-", "a_b", "a.b", "한글", "a_order", "x-absent", &"n".repeat(51), &"n".repeat(52), &"n".repeat(300)];
    let newer = thing("v2", json!({"labels": names.into_iter().map(|name| (name, "x")).collect::<Value>()}));
    let older = for_apply(&mappings::moved(), &newer);
    let keys = older["metadata"]["annotations"].as_object().unwrap().keys();
    assert_eq!(keys.inspect(|key| names::annotation_key(key).unwrap()).count(), names.len() + 1);
    assert_eq!(mappings::moved().convert(older, "v2").unwrap(), newer);
}

/// With a status subresource, and nothing to keep status from being forged.
fn unguarded() -> Webhook {
    let webhook = mappings::moved();
    assert!(webhook.crd().versions.iter().all(|version| version.status_subresource) && !webhook.safeguards().guarded);
    webhook
}

#[test]
fn forged_annotations_are_passed_over() {
    // These may be another release's, and so are carried along.
    let unplaceable = json!({
        "spec.service.port": "\"abc\"",
        "spec.replicas.inner": "1",
        "spec.labels_name-a": "{}",
        "spec.greeting": "{not json",
    });
    let mut forged = json!({
        "status.phase": "\"Ready\"",
        "kind": "\"Pod\"",
        "metadata.name": "\"other\"",
        "metadata.labels.app": "\"not a label value\"",
        "x_1": r#"{"path":["metadata","annotations","not a key"],"value":"x"}"#,
        "x_2": r#"{"path":[],"value":{"a":1}}"#,
        "saved_index": r#"[["kind"],["metadata"],[]]"#,
    });
    assert_eq!(unguarded().convert(carrying(json!({}), &forged), "v2").unwrap(), thing("v2", json!({})));
    json_patch::merge(&mut forged, &unplaceable);
    let newer = unguarded().convert(carrying(json!({}), &forged), "v2").unwrap();
    assert_eq!((&newer["spec"], newer.get("status")), (&json!({}), None));
    assert_eq!(mappings::moved().convert(newer, "v1").unwrap(), carrying(json!({}), &unplaceable));

    let mut newer = carrying(json!({}), &json!({"spec.service.port": "81"}));
    newer["apiVersion"] = "example.com/v2".into();
    assert_eq!(mappings::moved().convert(newer, "v1").unwrap(), thing("v1", json!({})));
}
