//! Saved data outlives the release that wrote it.

use crdhook::conversion::Safeguards;
use crdhook::{Crd, Webhook};
use serde_json::{Value, json};

use crate::mappings::{self, crd, integer, object, text, thing};

fn release(crd: Crd, conversions: Value) -> Webhook {
    let rules = json!({"conversions": conversions}).to_string();
    crdhook::rules::parse("rules", rules, &[crd]).unwrap()[0].with_safeguards(Safeguards::default().guarded(true))
}

/// As etcd holds it: with a uid, and no resourceVersion.
fn stored(webhook: &Webhook, mut object: Value, version: &str) -> Value {
    object["metadata"]["uid"] = "1".into();
    read(webhook, &object, version)
}

fn read(webhook: &Webhook, stored: &Value, version: &str) -> Value {
    use super::review::{request, respond};
    respond(webhook.clone(), &request(version, std::slice::from_ref(stored)))["convertedObjects"][0].take()
}

fn labelled(webhook: &Webhook, old: &Value) -> Value {
    let mut object = old.clone();
    object["metadata"]["labels"] = json!({"a": "b"});
    webhook.mutate(object, Some(old)).unwrap()
}

#[test]
fn data_moves_into_the_place_that_a_later_rule_or_field_gives_it() {
    let (old, sent) = (object(json!({"secret": text(), "legacy": text()})), json!({"secret": "db", "legacy": "keep"}));
    let reference = object(json!({"name": text()}));
    let first = release(crd(&[old.clone(), object(json!({"ref": reference}))]), json!([{"from": "v1", "to": "v2"}]));
    let kept = stored(&first, thing("v1", sent.clone()), "v2");
    assert_eq!(kept["spec"], json!({}));

    let rules = json!([{"from": "v1", "to": "v2", "rules": [{"rename": {"spec.secret": "spec.ref.name"}}]}]);
    let mut newer = object(json!({"ref": reference, "legacy": text()}));
    let second = release(crd(&[old.clone(), newer.clone()]), rules.clone());
    let moved = json!({"ref": {"name": "db"}, "legacy": "keep"});
    assert_eq!(read(&second, &kept, "v1")["spec"], sent);
    assert_eq!(read(&second, &read(&second, &kept, "v1"), "v2")["spec"], moved);
    let written = labelled(&second, &kept);
    assert_eq!((&written["spec"], second.saved_fields(&written)), (&moved, vec![]));

    // Moving it would break the rule, and so refuse the label.
    newer["x-kubernetes-validations"] = json!([{"rule": "self == oldSelf"}]);
    let frozen = release(crd(&[old, newer]), rules);
    assert_eq!(labelled(&frozen, &kept)["spec"], json!({}));
    assert_eq!(read(&frozen, &labelled(&frozen, &kept), "v1")["spec"], sent);
}

#[test]
fn a_removed_middle_version_leaves_its_data_to_the_one_before() {
    let (old, new) = (object(json!({"a": text(), "legacy": text()})), object(json!({"a": text()})));
    let chain = json!([{"from": "v1", "to": "v2"}, {"from": "v2", "to": "v3"}]);
    let whole = crd(&[old.clone(), old, new]);
    let sent = json!({"a": "1", "legacy": "keep"});
    let kept = stored(&release(whole.clone(), chain), thing("v1", sent.clone()), "v3");

    let mut manifest = whole.manifest;
    manifest["spec"]["versions"].as_array_mut().unwrap().remove(1);
    let later = release(Crd::new(manifest).unwrap(), json!([{"from": "v1", "to": "v3"}]));
    assert_eq!(read(&later, &kept, "v1")["spec"], sent);
    let replaced = later.mutate(thing("v3", json!({"a": "1"})), Some(&kept)).unwrap();
    assert_eq!(later.saved_fields(&replaced)[0].key, "v1.things.example.com/spec.legacy");
}

#[test]
fn an_earlier_release_carries_what_it_cannot_place() {
    let plain = json!([{"from": "v1", "to": "v2"}]);
    let with = |port: Value| {
        crd(&[
            object(json!({"a": text()})),
            object(json!({"a": text(), "service": object(json!({"port": port, "kind": text()}))})),
        ])
    };
    let (earlier, later) = (release(with(integer()), plain.clone()), release(with(text()), plain));
    let spec = json!({"a": "1", "service": {"port": "http", "kind": "ClusterIP"}});
    let mut kept = stored(&later, thing("v2", spec.clone()), "v1");
    kept["metadata"]["annotations"]["v2.things.example.com/spec_of_a_kind_to_come"] = "?".into();
    kept["metadata"]["annotations"]["v3.things.example.com/spec.a"] = r#""of a version to come""#.into();

    let rolled_back = read(&earlier, &labelled(&earlier, &kept), "v2");
    assert_eq!(rolled_back["spec"], json!({"a": "1", "service": {"kind": "ClusterIP"}}));
    let again = read(&later, &read(&earlier, &rolled_back, "v1"), "v2");
    assert_eq!((&again["spec"], again["metadata"]["annotations"].as_object().unwrap().len()), (&spec, 2));
}

#[test]
fn a_field_that_only_the_live_crd_has_survives_an_edit() {
    let webhook = mappings::moved();
    let old = stored(&webhook, thing("v2", json!({"replicas": 1, "added": {"later": true}})), "v1");
    let mut edited = old.clone();
    edited["spec"]["replicas"] = 2.into();
    let written = webhook.mutate(edited, Some(&old)).unwrap();
    assert_eq!(read(&webhook, &written, "v2")["spec"], json!({"replicas": 2, "added": {"later": true}}));
}

#[test]
fn a_default_that_is_newer_than_the_object_shows_before_any_write() {
    let newer = object(json!({"mode": {"type": "string", "default": "fast"}}));
    let webhook = release(crd(&[object(json!({})), newer]), json!([{"from": "v1", "to": "v2"}]));
    assert_eq!(stored(&webhook, thing("v1", json!({})), "v2")["spec"], json!({"mode": "fast"}));
    assert_eq!(webhook.convert(thing("v1", json!({})), "v2").unwrap()["spec"], json!({}));
}

#[test]
fn a_defaulting_webhook_does_not_overwrite_a_saved_value() {
    let rules = json!({
        "conversions": [{"from": "v1", "to": "v2", "rules": [
            {"move": {"from": "spec.seconds", "to": "spec.timeout", "cast": {"from": "seconds", "to": "duration"}}},
        ]}],
        "defaults": {"v1": [{"field": "spec.seconds", "value": 30}, {"field": "spec.a", "value": "x"}]},
    });
    let specs = [object(json!({"seconds": integer(), "a": text()})), object(json!({"timeout": text(), "a": text()}))];
    let webhook = crdhook::rules::parse("rules", rules.to_string(), &[crd(&specs)]).unwrap().remove(0);
    let defaulted = |spec| webhook.mutate(thing("v2", spec), None).unwrap()["spec"].take();
    assert_eq!(defaulted(json!({"timeout": "1500ms"})), json!({"timeout": "1500ms", "a": "x"}));
    assert_eq!(defaulted(json!({})), json!({"timeout": "30s", "a": "x"}));
}

/// After a rollback, two fields that are one can each hold a value. The API server caches the rolled-back release's view.
#[test]
fn a_value_written_during_a_rollback_prevails_whichever_release_made_the_view() {
    let specs = [object(json!({"shown": integer()})), object(json!({"kept": integer()}))];
    let rolled_back = release(crd(&specs), json!([{"from": "v1", "to": "v2"}]));
    let rules = json!([{"from": "v1", "to": "v2", "rules": [{"rename": {"spec.shown": "spec.kept"}}]}]);
    let current = release(crd(&specs), rules);
    let manager = |version: &str, field: &str| {
        let fields = json!({"f:spec": {format!("f:{field}"): {}}});
        json!({"manager": "edit", "operation": "Update", "apiVersion": format!("example.com/{version}"), "fieldsV1": fields})
    };
    let mut cached = stored(&rolled_back, thing("v2", json!({"kept": 1})), "v1");
    cached["spec"]["shown"] = 2.into();
    cached["metadata"]["managedFields"] = json!([manager("v2", "kept"), manager("v1", "shown")]);

    let in_etcd = read(&rolled_back, &cached, "v2");
    assert_eq!(read(&current, &in_etcd, "v1")["spec"], json!({"shown": 2}));
    assert_eq!(read(&current, &labelled(&current, &cached), "v2")["spec"], json!({"kept": 2}));
}
