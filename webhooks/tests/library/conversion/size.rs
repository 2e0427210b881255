//! What saving costs, and that long lists stay exact.

use crdhook::Webhook;
use crdhook::apiserver::ApiServer;
use crdhook::replay::replay;
use crdhook::scenario::Scenario;
use crdhook_schema::write::metadata::annotation_bytes;
use serde_json::{Value, json};

use crate::mappings::{self, crd, list, object, text, thing};

#[test]
fn a_hidden_subtree_takes_little_more_than_its_json() {
    let translations: Value = (0..50).map(|n| json!({"language": format!("l{n}"), "text": "hello"})).collect();
    let greeting = json!({"translations": translations});
    let older = mappings::moved().convert(thing("v2", json!({"greeting": greeting})), "v1").unwrap();
    assert_ne!(annotation_bytes(&older), 0);
    assert!(annotation_bytes(&older) * 10 <= greeting.to_string().len() * 13, "{older}");
}

#[test]
fn an_order_costs_only_its_keys() {
    let item = object(json!({"name": text(), "text": text()}));
    let map = json!({"type": "object", "additionalProperties": object(json!({"text": text()}))});
    let rules = r#"conversions: [{from: v1, to: v2, rules: [move: {from: spec.all, to: spec.all, keyBy: name}]}]"#;
    let crd = crd(&[object(json!({"all": list(item)})), object(json!({"all": map}))]);
    let webhook = crdhook::rules::parse("rules", rules, &[crd]).unwrap().remove(0);
    let older =
        thing("v1", json!({"all": (["b", "c", "a"].map(|name| json!({"name": name, "text": "x".repeat(5000)})))}));
    let newer = webhook.convert(older.clone(), "v2").unwrap();
    assert!((1..300).contains(&annotation_bytes(&newer)), "{}", newer["metadata"]);
    assert_eq!(webhook.convert(newer, "v1").unwrap(), older);
}

fn assert_replays(webhook: &Webhook, steps: Value) {
    let scenario = Scenario::parse(&json!({"steps": steps})).unwrap();
    let guarded = webhook.with_safeguards(webhook.safeguards().guarded(true));
    for stored in &webhook.crd().versions {
        let server = &mut ApiServer::serving(&guarded).storing(stored);
        let mismatches = replay(&scenario, webhook.crd(), server, &|key| webhook.is_saved_key(key));
        assert!(mismatches.is_empty(), "with {} stored: {mismatches:?}", stored.name);
    }
}

#[test]
fn apply_prunes_a_list_that_is_too_long_for_an_annotation_on_each_field() {
    let ports = |count: usize| json!({"spec": {"ports": Value::from_iter((0..count).map(|n| json!({"name": format!("p{n}"), "port": n})))}});
    let label = json!({"metadata": {"labels": {"a": "b"}}});
    assert_replays(
        &mappings::regrouped(),
        json!([
            {"version": "v2", "apply": ports(2500)},
            {"version": "v1", "manager": "other", "patch": label},
            {"version": "v2", "apply": ports(2499), "expect": ports(2499)},
            {"version": "v2", "apply": ports(100), "expect": ports(100)},
        ]),
    );
}

#[test]
fn a_function_that_joins_fields_only_for_rare_values_is_not_taken_for_a_move() {
    let forward = |mut older: Value| {
        let address = older["spec"]["host"]
            .as_str()
            .and_then(|host| host.split_once(".internal:"))
            .map(|(a, b)| (a.to_owned(), b.to_owned()));
        if let Some((host, port)) = address {
            older["spec"] = json!({"host": host + ".internal", "port": port});
        }
        older
    };
    let backward = |mut newer: Value| {
        if let (Some(host), Some(port)) =
            (newer["spec"]["host"].as_str().filter(|host| host.ends_with(".internal")), newer["spec"]["port"].as_str())
        {
            newer["spec"] = json!({"host": format!("{host}:{port}")});
        }
        newer
    };
    let spec = object(json!({"host": text(), "port": text()}));
    let webhook = Webhook::builder(crd(&[spec.clone(), spec])).convert("v1", "v2", forward, backward).build().unwrap();
    assert_replays(
        &webhook,
        json!([
            {"version": "v2", "apply": {"spec": {"host": "db.internal", "port": "5432"}}},
            {"version": "v1", "manager": "other", "patch": {"metadata": {"labels": {"a": "b"}}}},
            {"version": "v2", "apply": {"spec": {"host": "db.internal"}}, "expect": {"spec": {"host": "db.internal"}}},
        ]),
    );
}
