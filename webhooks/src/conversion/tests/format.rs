//! The annotations are stored data. These literals may be added to, never changed.

use serde_json::{Value, json};

use super::mappings::{self, thing};
use crate::Webhook;
use crate::schema::names;

fn carrying(spec: Value, saved: &Value) -> Value {
    let mut object = thing("v1", spec);
    let keyed = |(name, value): (&String, &Value)| (format!("v2.things.example.com/{name}"), value.clone());
    object["metadata"]["annotations"] = saved.as_object().unwrap().iter().map(keyed).collect();
    object
}

fn assert_stored_as(webhook: &Webhook, newer: Value, older: Value, saved: &Value) {
    let (newer, older) = (thing("v2", newer), carrying(older, saved));
    assert_eq!(webhook.convert(newer.clone(), "v1").unwrap(), older);
    assert_eq!(webhook.convert(older, "v2").unwrap(), newer);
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
    let older = mappings::moved().convert(newer.clone(), "v1").unwrap();
    let keys = older["metadata"]["annotations"].as_object().unwrap().keys();
    assert_eq!(keys.inspect(|key| names::annotation_key(key).unwrap()).count(), names.len() + 1);
    assert_eq!(mappings::moved().convert(older, "v2").unwrap(), newer);
}

#[test]
fn forged_annotations_are_passed_over() {
    let forged = json!({
        "spec.service.port": "\"abc\"",
        "spec.replicas.inner": "1",
        "spec.labels_name-a": "{}",
        "spec.greeting": "{not json",
        "status.phase": "\"Ready\"",
        "kind": "\"Pod\"",
        "metadata.name": "\"other\"",
        "metadata.labels.app": "\"not a label value\"",
        "x_1": r#"{"path":["metadata","annotations","not a key"],"value":"x"}"#,
        "x_2": r#"{"path":[],"value":{"a":1}}"#,
        "saved_index": r#"[["kind"],["metadata"],[]]"#,
    });
    assert_eq!(mappings::moved().convert(carrying(json!({}), &forged), "v2").unwrap(), thing("v2", json!({})));

    let mut newer = carrying(json!({}), &json!({"spec.service.port": "81"}));
    newer["apiVersion"] = "example.com/v2".into();
    assert_eq!(mappings::moved().convert(newer, "v1").unwrap(), thing("v1", json!({})));
}
