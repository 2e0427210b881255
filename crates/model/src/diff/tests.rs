use crdhook_core::Webhook;
use crdhook_schema::Crd;
use crdhook_schema::generate::matching::{Search, find};
use serde_json::{Value, json};

use super::Severity::{Breaking, Safe, Unknown};
use super::{Change, Release, Severity, compare};

/// The last version is stored.
fn manifest(specs: &[Value]) -> Value {
    let version = |(index, spec): (usize, &Value)| {
        json!({"name": format!("v{}", index + 1), "served": true, "storage": index + 1 == specs.len(),
            "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}})
    };
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "things.example.com"}, "spec": {
        "group": "example.com", "scope": "Namespaced", "names": {"kind": "Thing", "plural": "things"},
        "versions": specs.iter().enumerate().map(version).collect::<Vec<_>>()}})
}

fn changes(old: &Value, new: &Value) -> Vec<Change> {
    changes_to(&[], old, new)
}

fn changes_to(stored: &[Value], old: &Value, new: &Value) -> Vec<Change> {
    let release = |manifest| Release {
        webhook: crdhook_core::build_unassessed(Webhook::builder(Crd::new(manifest).unwrap())).unwrap(),
        rules: None,
    };
    compare(&[release(old)], &[release(new)], stored)
}

fn object(fields: Value) -> Value {
    json!({"type": "object", "properties": fields})
}

fn patched(mut value: Value, patch: &Value) -> Value {
    for (key, field) in patch.as_object().unwrap() {
        value[key] = field.clone();
    }
    value
}

#[test]
fn each_change_of_a_field_gets_its_verdict_and_the_smallest_example() {
    let (text, whole) = (json!({"type": "string"}), json!({"type": "integer"}));
    let (list, pair) = (json!({"type": "array", "items": text}), object(json!({"a": whole, "b": whole})));
    let rule = |rule: &str| json!({"x-kubernetes-validations": [{"rule": rule}]});
    let none = json!({});
    #[rustfmt::skip]
    let cases: Vec<(&Value, Value, Value, Severity, Option<Value>)> = vec![
        (&text, none.clone(), json!({"description": "a"}), Safe, None),
        (&text, none.clone(), json!({"type": "integer"}), Breaking, Some(json!("a"))),
        (&whole, none.clone(), json!({"type": "number"}), Safe, None),
        (&whole, json!({"type": "number"}), none.clone(), Breaking, Some(json!(1.5))),
        (&text, json!({"enum": ["a", "b"]}), json!({"enum": ["a"]}), Breaking, Some(json!("b"))),
        (&text, json!({"enum": ["a"]}), json!({"enum": ["a", "b"], "maxLength": 1}), Safe, None),
        (&whole, json!({"maximum": 9}), json!({"maximum": 5}), Breaking, Some(json!(6))),
        (&whole, json!({"maximum": 9}), json!({"maximum": 10, "exclusiveMaximum": true}), Safe, None),
        (&whole, json!({"minimum": 0}), json!({"minimum": 0, "exclusiveMinimum": true}), Breaking, Some(json!(0))),
        (&whole, json!({"multipleOf": 4}), json!({"multipleOf": 2}), Safe, None),
        (&whole, none.clone(), json!({"format": "int32"}), Unknown, None),
        (&text, json!({"pattern": "^[x-z]+$"}), json!({"pattern": "^[x-z]+$", "maxLength": 2}), Breaking, Some(json!("xxx"))),
        (&text, json!({"pattern": "^[a-z]+$"}), json!({"pattern": "^[a-z0-9]*$", "minLength": 1}), Safe, None),
        (&text, json!({"pattern": "^[a-z]+$"}), json!({"pattern": "^[a-y]+$"}), Breaking, Some(json!("z"))),
        (&text, none.clone(), json!({"format": "ipv4"}), Breaking, Some(json!("a"))),
        (&text, json!({"nullable": true}), none.clone(), Breaking, Some(json!(null))),
        (&text, json!({"default": "a"}), json!({"default": "b"}), Breaking, None),
        (&text, none.clone(), json!({"default": "b"}), Breaking, None),
        (&text, none.clone(), json!({"default": ""}), Unknown, None),
        (&list, none.clone(), json!({"maxItems": 1}), Breaking, Some(json!(["a", "a1"]))),
        (&list, none.clone(), json!({"x-kubernetes-list-type": "set"}), Breaking, Some(json!(["a", "a"]))),
        (&list, json!({"x-kubernetes-list-type": "set"}), none.clone(), Breaking, None),
        (&list, json!({"items": patched(list.clone(), &json!({"x-kubernetes-list-type": "set"}))}), json!({"items": list}), Safe, None),
        (&pair, none.clone(), rule("has(self.a) || !has(self.a)"), Safe, None),
        (&pair, json!({"required": ["a"]}), patched(rule("has(self.a) || !has(self.b)"), &json!({"required": ["a"]})), Safe, None),
        (&text, json!({"pattern": "^[a-z-]*[a-z]$"}), patched(rule("!self.startsWith('x-')"), &json!({"pattern": "^[a-z-]*[a-z]$"})), Breaking, Some(json!("x-a"))),
        (&pair, none.clone(), json!({"required": ["a"]}), Breaking, Some(json!({}))),
        (&pair, none.clone(), json!({"properties": {"a": whole}}), Breaking, Some(json!({"b": 1}))),
        (&pair, json!({"properties": {}}), none.clone(), Safe, None),
        (&pair, json!({"properties": {}, "x-kubernetes-preserve-unknown-fields": true}),
            json!({"x-kubernetes-preserve-unknown-fields": true}), Breaking, Some(json!({"a": {}}))),
        (&pair, none.clone(), json!({"not": {"required": ["a", "b"]}}), Breaking, Some(json!({"a": 1, "b": 1}))),
        (&pair, json!({"required": ["a"]}), patched(rule("self.a != 77"), &json!({"required": ["a"]})), Breaking, Some(json!({"a": 77}))),
        (&pair, json!({"properties": {"a": whole}}), rule("!has(self.b) || self.b > 1"), Safe, None),
        (&whole, rule("self > 1"), rule("self > 1 || self == -1"), Safe, None),
        (&whole, rule("self > 1"), rule("self > 0"), Unknown, None),
    ];
    for (base, old, new, severity, example) in cases {
        let [old, new] = [old, new].map(|patch| object(json!({"field": patched(base.clone(), &patch)})));
        let change = changes(&manifest(std::slice::from_ref(&old)), &manifest(std::slice::from_ref(&new))).remove(0);
        let value = change.example.as_ref().and_then(|example| example["spec"].get("field"));
        assert_eq!((change.severity, value), (severity, example.as_ref()), "{old} to {new}: {change:?}");
        assert_eq!(change.example.is_some() || change.update.is_some(), severity == Breaking, "{change:?}");
    }
}

#[test]
fn a_rule_about_updates_is_shown_by_an_update() {
    let spec =
        |rules: Value| manifest(&[object(json!({"size": {"type": "integer", "x-kubernetes-validations": rules}}))]);
    let change = changes(&spec(json!([])), &spec(json!([{"rule": "self >= oldSelf"}]))).remove(0);
    let update = change.update.unwrap();
    assert!(update.to["spec"]["size"].as_i64() < update.from["spec"]["size"].as_i64() && change.severity == Breaking);
}

#[test]
fn an_example_keeps_the_old_rules_around_its_field() {
    let spec = |most: u32| {
        let fields =
            json!({"mode": {"type": "string", "enum": ["Now", "Later"]}, "wait": {"type": "integer", "maximum": most}});
        let rules = json!([{"rule": "has(self.wait) == (self.mode == 'Later')"}]);
        manifest(&[patched(object(fields), &json!({"required": ["mode"], "x-kubernetes-validations": rules}))])
    };
    assert_eq!(changes(&spec(9), &spec(5))[0].example.as_ref().unwrap()["spec"], json!({"mode": "Later", "wait": 6}));
}

#[test]
fn a_default_for_a_required_field_is_safe() {
    let spec = |size: Value| manifest(&[patched(object(json!({"size": size})), &json!({"required": ["size"]}))]);
    assert_eq!(
        changes(&spec(json!({"type": "integer"})), &spec(json!({"type": "integer", "default": 1})))[0].severity,
        Safe
    );
}

#[test]
fn a_moved_field_is_named_and_breaks_unless_something_converts_it() {
    let size = json!({"type": "integer"});
    let (old, new) = (object(json!({"size": size})), object(json!({"disk": object(json!({"size": size}))})));
    let before = manifest(std::slice::from_ref(&old));
    assert!(changes(&before, &manifest(std::slice::from_ref(&new)))[0].message.contains("moved to spec.disk.size"));

    let mut both = manifest(&[old, new]);
    let lost = changes(&before, &both).remove(0);
    assert_eq!(
        (lost.severity, lost.version.as_deref(), lost.field.as_deref()),
        (Breaking, Some("v1"), Some("spec.size"))
    );
    both["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": {"url": "https://example.com"}}});
    assert_eq!(changes(&before, &both)[0].severity, Unknown);
}

#[test]
fn each_change_of_the_definition_gets_its_verdict() {
    let mut old = manifest(&[object(json!({})), object(json!({}))]);
    old["spec"]["names"]["shortNames"] = json!(["th"]);
    old["spec"]["versions"][1]["subresources"] =
        json!({"status": {}, "scale": {"specReplicasPath": ".spec.a", "statusReplicasPath": ".status.a"}});
    let [first, second] = [0, 1].map(|index| old["spec"]["versions"][index].clone());
    let stored = |version: &Value, storage: bool| patched(version.clone(), &json!({"storage": storage}));
    for (pointer, value, severity, words) in [
        ("/spec/scope", json!("Cluster"), Breaking, "spec.scope"),
        ("/spec/names/kind", json!("Other"), Breaking, "spec.names.kind"),
        ("/spec/names/plural", json!("others"), Breaking, "the CRD is removed"),
        ("/spec/names/shortNames", json!([]), Breaking, "no longer has \"th\""),
        ("/spec/names/shortNames", json!(["th", "t"]), Safe, "now has \"t\""),
        ("/spec/versions/0/served", json!(false), Breaking, "no longer served"),
        ("/spec/versions", json!([second]), Breaking, "while it is served"),
        ("/spec/versions", json!([stored(&first, true)]), Breaking, "objects are stored in it"),
        ("/spec/versions", json!([stored(&first, true), stored(&second, false)]), Safe, "now stored"),
        ("/spec/versions/1/subresources/status", json!(null), Breaking, "status subresource"),
        ("/spec/versions/1/subresources/scale", json!(null), Breaking, "scale subresource"),
        ("/spec/versions/1/subresources/scale/specReplicasPath", json!(".spec.b"), Unknown, "scale subresource"),
    ] {
        let mut new = old.clone();
        *new.pointer_mut(pointer).unwrap() = value;
        let change = changes(&old, &new).remove(0);
        assert!(change.severity == severity && change.message.contains(words), "{pointer}: {change:?}");
    }
    assert!(changes(&old, &old).is_empty());
}

#[test]
fn patterns_are_compared_by_what_they_match() {
    let found = |text: &str| Search::Found(text.into());
    for (wanted, avoided, expected) in [
        (r"^\d+$", "^[0-9]*$", Search::Impossible),
        ("^(ab)+$", "ab", Search::Impossible),
        ("^a+$", "^a{1,3}$", found("aaaa")),
        ("^.+$", "^[ -~]+$", found("é")),
        ("a", "^a|a$", found("bab")),
        ("^a$", "(", Search::GaveUp),
    ] {
        assert_eq!(find(Some(wanted), Some(avoided), 0..=usize::MAX), expected, "{wanted} and {avoided}");
    }
}

#[test]
fn a_break_is_found_inside_each_kind_of_union() {
    let member =
        |mode: Value| patched(object(json!({"url": {"type": "string"}, "mode": mode})), &json!({"required": ["url"]}));
    for union in [
        json!({"minProperties": 1, "maxProperties": 1}),
        json!({"oneOf": [{"required": ["aws"]}, {"required": ["vault"]}]}),
        json!({"x-kubernetes-validations": [{"rule": "has(self.aws) != has(self.vault)"}]}),
    ] {
        let spec = |mode| {
            let provider =
                patched(object(json!({"aws": member(json!({"type": "string"})), "vault": member(mode)})), &union);
            let stores = json!({"type": "object", "minProperties": 1, "maxProperties": 1, "additionalProperties": {"type": "array", "maxItems": 2, "items": provider}});
            manifest(&[object(json!({"stores": stores}))])
        };
        let found = changes(&spec(json!({"type": "string"})), &spec(json!({"type": "string", "enum": ["a"]})));
        let example = found[0].example.as_ref().unwrap_or_else(|| panic!("{union}: {found:?}"));
        assert!(example["spec"]["stores"]["a"][0]["vault"]["mode"].is_string(), "{example}");
    }
}

#[test]
fn with_no_conversion_a_served_version_must_fit_the_stored_one() {
    let [number, text] = ["integer", "string"].map(|kind| object(json!({"size": {"type": kind}})));
    let more = object(json!({"size": {"type": "integer"}, "tier": {"type": "string"}}));
    let old = manifest(&[number.clone(), number.clone()]);
    for (served, field, words) in [(more, "spec.tier", "it is lost"), (text, "spec.size", "nothing converts it")] {
        let new = manifest(&[served, number.clone()]);
        let found = changes(&old, &new).into_iter().find(|change| change.message.contains(words)).unwrap();
        assert_eq!((found.severity, found.field.as_deref(), found.example.is_some()), (Breaking, Some(field), true));
        assert!(changes(&new, &new).is_empty(), "it is no news in the next release");
    }
}

#[test]
fn a_new_scale_subresource_refuses_what_is_no_count() {
    for (replicas, severity) in [
        (json!({"type": "integer", "format": "int32"}), Breaking),
        (json!({"type": "integer", "minimum": 0}), Breaking),
        (json!({"type": "integer", "format": "int32", "minimum": 0}), Safe),
    ] {
        let old = manifest(&[object(json!({"replicas": replicas}))]);
        let mut new = old.clone();
        new["spec"]["versions"][0]["subresources"] =
            json!({"scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}});
        assert_eq!(changes(&old, &new)[0].severity, severity, "{replicas}");
    }
}

#[test]
fn a_change_hits_no_object_of_another_kind_in_the_group() {
    let old = manifest(&[object(json!({"replicas": {"type": "integer", "format": "int32"}}))]);
    let mut new = old.clone();
    new["spec"]["versions"][0]["subresources"] =
        json!({"scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}});
    let stored = [("Thing", "thing"), ("Other", "other")].map(|(kind, name)| {
        json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": name}, "spec": {"replicas": -1}})
    });
    assert_eq!(changes_to(&stored, &old, &new)[0].objects, ["thing"]);
}
