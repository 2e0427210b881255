//! The right value in cases that the laws leave open, or that once went wrong.

use crdhook::apiserver::ApiServer;
use crdhook::replay::replay;
use crdhook::scenario::Scenario;
use crdhook::{BuildError, Webhook};
use serde_json::{Value, json};

use crate::mappings::{self, thing};

/// The v2 spec after a v1 client has edited the object.
fn edited_in_v1(webhook: &Webhook, spec: Value, edit: impl FnOnce(&mut Value)) -> Value {
    let mut shown = webhook.convert(thing("v2", spec), "v1").unwrap();
    edit(&mut shown);
    webhook.convert(shown, "v2").unwrap()["spec"].take()
}

fn annotations(object: &mut Value) -> &mut serde_json::Map<String, Value> {
    object["metadata"]["annotations"].as_object_mut().unwrap()
}

#[test]
fn an_object_that_fits_both_versions_has_no_annotations() {
    let converted = mappings::moved().convert(thing("v1", json!({"message": "hi", "replicas": 2})), "v2").unwrap();
    assert_eq!(converted, thing("v2", json!({"greeting": {"text": "hi"}, "replicas": 2})));
}

#[test]
fn removing_a_field_keeps_its_hidden_siblings() {
    let translations = json!([{"language": "ko", "text": "안녕"}]);
    let spec = json!({"greeting": {"text": "hi", "translations": translations}});
    let spec = edited_in_v1(&mappings::moved(), spec, |shown| shown["spec"] = json!({}));
    assert_eq!(spec, json!({"greeting": {"translations": translations}}));
}

#[test]
fn a_null_spec_with_saved_nodes_beneath_is_read_as_empty() {
    let hidden = json!({"service": {"port": 80}});
    assert_eq!(edited_in_v1(&mappings::moved(), hidden.clone(), |shown| shown["spec"] = Value::Null), hidden);
    let bare = mappings::moved().convert(thing("v1", Value::Null), "v2").unwrap();
    assert_eq!(bare.get("spec"), None);
}

#[test]
fn an_item_whose_key_is_gone_has_been_pruned() {
    let hosts = json!({"hosts": [{"name": "a"}, {"name": "b", "weight": 2}]});
    let spec = edited_in_v1(&mappings::first_of_list(), hosts, |shown| {
        annotations(shown).remove("v2.things.example.com/spec.hosts_name-a").unwrap();
    });
    assert_eq!(spec, json!({"hosts": [{"name": "b", "weight": 2}]}));
}

#[test]
fn replacing_the_item_on_show_keeps_the_rest_of_the_list() {
    let hosts = json!({"hosts": [{"name": "a"}, {"name": "b", "weight": 2}, {"name": "c"}]});
    let spec = edited_in_v1(&mappings::first_of_list(), hosts, |shown| shown["spec"]["host"] = "z".into());
    assert_eq!(spec, json!({"hosts": [{"name": "z"}, {"name": "b", "weight": 2}, {"name": "c"}]}));
}

#[test]
fn a_deleted_entry_leaves_no_hidden_item_behind() {
    let variable = |name: &str| json!({"name": name, "value": "x", "secret": true});
    // The second order is not the map's, so it is saved too.
    for names in [["a", "b"], ["b", "a"]] {
        let spec = edited_in_v1(&mappings::map_and_list(), json!({"env": names.map(variable)}), |shown| {
            shown["spec"]["env"] = json!({"b": "x"});
        });
        assert_eq!(spec, json!({"env": [variable("b")]}));
    }
}

#[test]
fn an_edit_overrides_a_saved_value_even_if_it_needs_saving_itself() {
    let spec = edited_in_v1(&mappings::derived(), json!({"mode": "Adaptive", "retries": 1}), |shown| {
        shown["spec"]["mode"] = "legacy".into();
    });
    assert_eq!(spec, json!({"mode": "Fast", "retries": 1}));
}

#[test]
fn items_of_an_atomic_list_keep_their_hidden_fields() {
    let webhook = mappings::inside_items();
    let rule = |host: &str, path: &str| json!({"host": host, "path": path, "new": [host]});
    let rules_after = |edit: fn(&mut Vec<Value>)| {
        let spec = json!({"rules": [rule("a", "/1"), {"host": "b"}, rule("c", "/3")]});
        edited_in_v1(&webhook, spec, |shown| edit(shown["spec"]["rules"].as_array_mut().unwrap()))["rules"].take()
    };
    assert_eq!(rules_after(|rules| rules.reverse()), json!([rule("c", "/3"), {"host": "b"}, rule("a", "/1")]));
    assert_eq!(rules_after(|rules| _ = rules.remove(0)), json!([{"host": "b"}, rule("c", "/3")]));
    assert_eq!(
        rules_after(|rules| rules[2]["path"] = "/9".into()),
        json!([rule("a", "/1"), {"host": "b"}, rule("c", "/9")])
    );
    assert_eq!(
        rules_after(|rules| rules.insert(0, json!({"host": "z"}))),
        json!([{"host": "z"}, rule("a", "/1"), {"host": "b"}, rule("c", "/3")])
    );
    // Moved and edited at once, it is still told by what it has in common with its old self.
    assert_eq!(rules_after(|rules| *rules = vec![json!({"host": "c", "path": "/9"})]), json!([rule("c", "/9")]));

    let steps = json!({"steps": [{"name": "a", "image": "x", "new": 1}, {"name": "b", "image": "y", "new": 2}]});
    let swapped = json!([{"name": "b", "image": "x"}, {"name": "a", "image": "y"}]);
    let spec = edited_in_v1(&webhook, steps, |shown| shown["spec"]["steps"] = swapped);
    assert_eq!(spec["steps"], json!([{"name": "b", "image": "x", "new": 2}, {"name": "a", "image": "y", "new": 1}]));
}

#[test]
fn deleting_many_items_loses_nothing_of_the_others() {
    let port = |port: usize| json!({"port": port, "protocol": "TCP", "new": format!("hidden {port}")});
    let spec = edited_in_v1(&mappings::inside_items(), json!({"ports": Vec::from_iter((0..600).map(port))}), |shown| {
        shown["spec"]["ports"].as_array_mut().unwrap().retain(|item| item["port"].as_u64().unwrap() % 2 == 1);
    });
    assert_eq!(spec["ports"], json!(Vec::from_iter((1..600).step_by(2).map(port))));
}

#[test]
fn null_empty_and_absent_stay_apart_and_integers_stay_exact() {
    let webhook = mappings::inside_items();
    let free =
        json!({"null": null, "map": {}, "list": [], "text": "", "zero": 0, "no": false, "odd": 9007199254740993_i64});
    let own = json!({"free": free, "maybe": null, "flags": [i64::MIN, i64::MAX]});
    for spec in [json!({"new": own, "tags": [], "rules": [{}, {"new": []}]}), json!({"new": {}}), json!({})] {
        assert_eq!(edited_in_v1(&webhook, spec.clone(), |_| {}), spec);
    }
}

#[test]
fn typed_mappings_invent_nothing_for_partial_objects() {
    let webhook = mappings::typed();
    assert_eq!(
        webhook.convert(thing("v1", json!({"replicas": 2})), "v2").unwrap(),
        thing("v2", json!({"replicas": 2}))
    );
    assert_eq!(webhook.convert(thing("v1", json!({})), "v2").unwrap(), thing("v2", json!({})));
    let bare = |version| json!({"apiVersion": version, "kind": "Thing", "metadata": {"labels": {"a": "b"}}});
    assert_eq!(webhook.convert(bare("example.com/v1"), "v2").unwrap(), bare("example.com/v2"));
}

#[test]
fn typed_mappings_convert_the_rest_of_an_object_that_does_not_fit_their_types() {
    let webhook = mappings::typed();
    for misfit in [json!(300), json!("three")] {
        let original = thing("v1", json!({"image": "app", "replicas": misfit, "ratio": 2, "unknown": [1]}));
        let converted = webhook.convert(original.clone(), "v2").unwrap();
        assert_eq!(converted["spec"], json!({"container": {"image": "app"}, "ratio": 2}));
        assert_eq!(webhook.convert(converted, "v1").unwrap(), original);
    }
}

#[test]
fn mappings_must_join_all_versions_once() {
    let crd = || mappings::crd(&[(); 3].map(|()| json!({"type": "object"})));
    let join = |pairs: &[(&str, &str)]| {
        let same = |object: Value| object;
        pairs.iter().fold(Webhook::builder(crd()), |builder, (a, b)| builder.convert(a, b, same, same)).build().err()
    };
    assert_eq!(join(&[("v1", "v3"), ("v2", "v3")]), None);
    assert!(matches!(join(&[("v2", "v3")]), Some(BuildError::Unreachable { version, .. }) if version == "v1"));
    assert!(matches!(join(&[("v1", "v2"), ("v2", "v3"), ("v1", "v3")]), Some(BuildError::Circular { .. })));
    assert_eq!(
        join(&[("v1", "v9")]).unwrap().to_string(),
        "things.example.com has no version \"v9\"; it has v1, v2, v3"
    );
}

#[test]
fn writing_a_hidden_item_s_key_brings_it_forward_and_keeps_the_others() {
    let hosts = json!({"hosts": [{"name": "a"}, {"name": "b", "weight": 2}, {"name": "c", "weight": 3}]});
    let spec = edited_in_v1(&mappings::first_of_list(), hosts, |shown| shown["spec"]["host"] = "c".into());
    assert_eq!(spec, json!({"hosts": [{"name": "c", "weight": 3}, {"name": "b", "weight": 2}]}));
}

#[test]
fn a_keyed_list_whose_items_lack_keys_is_not_taken_for_an_empty_one() {
    let webhook = mappings::regrouped();
    let mut newer = webhook.convert(thing("v1", json!({"ports": [{"port": 1}]})), "v2").unwrap();
    assert_eq!(newer["spec"]["ports"], json!([]));
    newer["spec"]["ports"] = json!([{"port": 2}]);
    let older = webhook.convert(newer, "v1").unwrap();
    assert_eq!(webhook.convert(older, "v2").unwrap()["spec"]["ports"], json!([{"port": 2}]));
}

#[test]
fn an_item_is_rather_one_of_its_twins_than_an_edit_of_another() {
    let spec =
        json!({"rules": [{"path": "/", "new": ["a"]}, {"host": "b", "new": ["b"]}, {"host": "b", "new": ["b"]}]});
    let spec = edited_in_v1(&mappings::inside_items(), spec, |shown| shown["spec"]["rules"] = json!([{"host": "b"}]));
    assert_eq!(spec, json!({"rules": [{"host": "b", "new": ["b"]}]}));
    let spec = json!({"rules": [{"path": "/"}, {"new": []}, {}]});
    let spec = edited_in_v1(&mappings::inside_items(), spec, |shown| shown["spec"]["rules"] = json!([{}]));
    assert_eq!(spec, json!({"rules": [{"new": []}]}));
}

/// Holds the steps to the laws, with each version stored in turn.
fn assert_replays(webhook: &Webhook, is_guarded: bool, steps: Value) {
    let scenario = Scenario::parse(&json!({"laws": true, "steps": steps})).unwrap();
    let webhook = &webhook.with_safeguards(webhook.safeguards().guarded(is_guarded));
    for stored in &webhook.crd().versions {
        let server =
            if is_guarded { ApiServer::serving(webhook) } else { ApiServer::new(webhook.crd(), Some(webhook)) };
        let mismatches =
            replay(&scenario, webhook.crd(), &mut server.storing(stored), &|key| webhook.is_saved_key(key));
        assert!(mismatches.is_empty(), "with {} stored, guarded {is_guarded}: {mismatches:?}", stored.name);
    }
}

#[test]
fn an_item_that_stays_for_another_version_keeps_a_third_manager_s_fields() {
    let bare = json!({"spec": {"ports": [{"port": 8, "protocol": "TCP"}]}});
    let whole = json!({"spec": {"ports": [{"port": 8, "protocol": "TCP", "name": "shown", "new": "hidden"}]}});
    // Apply strips the object of its `managedFields` if the applier has had a label.
    let labelled = json!({"metadata": {"labels": {"a": "b"}}, "spec": whole["spec"]});
    for (is_guarded, applied) in [(true, &whole), (true, &labelled), (false, &whole), (false, &labelled)] {
        let steps = json!([
            {"version": "v1", "manager": "git", "apply": bare},
            {"version": "v2", "manager": "edit", "patch": whole},
            {"version": "v2", "manager": "helm", "apply": applied},
            {"version": "v2", "manager": "helm", "apply": {}, "expect": whole},
        ]);
        assert_replays(&mappings::inside_items(), is_guarded, steps);
    }
}

#[test]
fn a_hidden_item_takes_the_place_of_the_one_on_show_unless_that_loses_a_field() {
    let steps = |shown: Value, outcome: (&str, Value)| {
        json!([
            {"version": "v2", "create": {"spec": {"hosts": [shown, {"name": "b", "weight": 3}]}}},
            {"version": "v1", "patch": {"spec": {"host": "b"}}, outcome.0: outcome.1},
        ])
    };
    let (admitted, refused) = (json!({"spec": {"host": "b"}}), json!("would lose spec.hosts[0].weight"));
    assert_replays(&mappings::first_of_list(), true, steps(json!({"name": "a"}), ("expect", admitted)));
    assert_replays(&mappings::first_of_list(), true, steps(json!({"name": "a", "weight": 2}), ("error", refused)));
}

#[test]
fn an_applier_that_has_given_up_an_item_cannot_take_it_with_its_key() {
    let steps = json!([
        {"version": "v2", "manager": "label", "create": {"metadata": {"labels": {"a": "b"}}}},
        {"version": "v1", "manager": "git", "apply": {"spec": {"items": [{"name": "a"}]}}},
        {"version": "v1", "manager": "edit", "patch": {"spec": {"items": [{"name": "a", "first": "x"}]}}},
        {"version": "v1", "manager": "git", "editManagers": "giveUp"},
        {"version": "v1", "manager": "git", "apply": {"spec": {"size": 1}}, "error": "name"},
    ]);
    [true, false].into_iter().for_each(|is_guarded| assert_replays(&mappings::chain(), is_guarded, steps.clone()));
}

#[test]
fn with_no_guard_and_no_rule_apply_spares_what_others_own_in_items() {
    let item = mappings::object(json!({"name": mappings::text(), "note": mappings::text()}));
    let mut items = mappings::list(item);
    items["items"]["required"] = json!(["name"]);
    (items["x-kubernetes-list-type"], items["x-kubernetes-list-map-keys"]) = ("map".into(), json!(["name"]));
    let specs = [json!({"items": items}), json!({"items": items, "new": mappings::text()})].map(mappings::object);
    let rules = "conversions: [{from: v1, to: v2, rules: []}]";
    let webhook = crdhook::rules::parse("rules", rules, &[mappings::crd(&specs)]).unwrap().remove(0);
    let (bare, noted) =
        (json!({"spec": {"items": [{"name": "a"}]}}), json!({"spec": {"items": [{"name": "a", "note": "b"}]}}));
    let shared = json!([
        {"version": "v1", "manager": "git", "apply": bare},
        {"version": "v2", "manager": "edit", "patch": noted},
        {"version": "v2", "manager": "helm", "apply": noted},
        {"version": "v2", "manager": "helm", "apply": {}, "expect": noted},
    ]);
    let unowned = json!([
        {"version": "v1", "manager": "label", "create": {"metadata": {"labels": {"a": "b"}}}},
        {"version": "v2", "manager": "git", "apply": bare},
        {"version": "v2", "manager": "edit", "patch": noted},
        {"version": "v2", "manager": "git", "editManagers": "remove"},
        {"version": "v2", "manager": "helm", "apply": {"spec": {"items": [{"name": "c"}]}}},
        {"version": "v2", "manager": "helm", "apply": {}, "expect": noted},
    ]);
    [shared, unowned].into_iter().for_each(|steps| assert_replays(&webhook, false, steps));
}
