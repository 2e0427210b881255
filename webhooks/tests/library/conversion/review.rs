use crdhook::Webhook;
use crdhook::conversion::{Mapping, review};
use crdhook_schema::write::metadata::{ANNOTATION_LIMIT, annotation_bytes};
use serde_json::{Value, json};

use crate::mappings::{self, thing};

pub fn managers(entries: &[(&str, &str)]) -> Value {
    let entry = |(operation, version): &(&str, &str)| json!({"operation": operation, "apiVersion": format!("example.com/{version}")});
    entries.iter().map(entry).collect()
}

pub fn request(desired: &str, objects: &[Value]) -> String {
    let request = json!({"uid": "u\"1", "desiredAPIVersion": format!("example.com/{desired}"), "objects": objects});
    let stub = json!({"uid": "", "convertedObjects": null, "result": {}});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "request": request, "response": stub})
        .to_string()
}

pub fn respond(webhook: Webhook, body: &str) -> Value {
    let reviewed = review(&[webhook], body.as_bytes(), |_| {}).unwrap();
    let mut reply = crdhook_schema::json::parse(str::from_utf8(&reviewed.body).unwrap()).unwrap();
    assert_eq!((&reply["kind"], &reply["response"]["uid"]), (&json!("ConversionReview"), &json!("u\"1")));
    assert_eq!(reviewed.failure.is_some(), reply["response"]["result"]["status"] != "Success");
    reply["response"].take()
}

#[test]
fn lists_keep_their_order_and_their_metadata() {
    let metadata =
        |index| json!({"name": format!("n{index}"), "uid": "1", "managedFields": [{"a": {}}], "novel": [index]});
    let with_metadata = |(index, mut object): (usize, Value)| {
        object["metadata"] = metadata(index);
        object
    };
    for count in [0, 1, 3, 400] {
        let objects = |version, spec: Value| {
            Vec::from_iter(vec![thing(version, spec); count].into_iter().enumerate().map(with_metadata))
        };
        let response = respond(mappings::moved(), &request("v2", &objects("v1", json!({"message": "<hi>"}))));
        assert_eq!(response["convertedObjects"], json!(objects("v2", json!({"greeting": {"text": "<hi>"}}))));
    }
}

#[test]
fn the_api_server_gets_back_only_the_metadata_that_it_reads() {
    let read = json!({"name": "n", "namespace": "s", "uid": "1", "labels": {"a": "b"}, "annotations": {"c": "d"}});
    let mut object = thing("v1", json!({"message": "hi"}));
    object["metadata"] = json!({"generation": 2, "finalizers": ["f"], "managedFields": managers(&[("Update", "v1")])});
    json_patch::merge(&mut object["metadata"], &read);
    let body = request("v2", &[object]).replace(r#""result":{},"uid":"""#, r#""result":{"metadata":{}}"#);
    assert_eq!(respond(mappings::moved(), &body)["convertedObjects"][0]["metadata"], read);
}

#[test]
fn managed_fields_of_any_shape_come_back_as_they_were_sent() {
    let entry = json!({"manager": "a\"<b", "operation": 1, "subresource": "", "fieldsV1": null, "nov\nel": [{}]});
    for entries in [json!([entry, {}]), json!([]), json!(null), json!([null]), json!("text")] {
        let object = |version, spec| {
            let mut object = thing(version, spec);
            object["metadata"] = json!({"name": "n", "uid": "1", "resourceVersion": "1", "managedFields": entries});
            object
        };
        let response = respond(mappings::moved(), &request("v2", &[object("v1", json!({"message": "hi"}))]));
        assert_eq!(response["convertedObjects"], json!([object("v2", json!({"greeting": {"text": "hi"}}))]));
    }
}

#[test]
fn markers_appear_only_while_apply_may_be_pruning() {
    let annotations = |webhook, spec, mid_write: bool, entries: &[(&str, &str)]| {
        let mut object = thing("v2", spec);
        object["metadata"]["managedFields"] = managers(entries);
        if mid_write {
            object["metadata"]["resourceVersion"] = "1".into();
        }
        respond(webhook, &request("v1", &[object]))["convertedObjects"][0]["metadata"]["annotations"].take()
    };
    let window = || json!({"window": {"from": "9"}});
    let mixed = [("Apply", "v2"), ("Update", "v1")];
    let markers = json!({
        "v2.things.example.com/saved_index": r#"[["spec"],["spec","window"],["spec","window","from"]]"#,
        "v2.things.example.com/spec": "{}",
        "v2.things.example.com/spec.window": "{}",
        "v2.things.example.com/spec.window.from": "\"9\"",
    });
    assert_eq!(annotations(mappings::split(), window(), true, &mixed), markers);
    assert_eq!(annotations(mappings::split(), window(), false, &mixed), Value::Null);
    assert_eq!(annotations(mappings::split(), window(), true, &[("Update", "v2"), ("Update", "v1")]), Value::Null);

    let spec = || json!({"replicas": 1});
    assert!(annotations(mappings::moved(), spec(), true, &mixed).get("v2.things.example.com/spec.replicas").is_some());
    let declared = mappings::moved_builder().rewriting_only(&["spec.message", "spec.greeting.text"]).build().unwrap();
    assert!(annotations(declared, spec(), true, &mixed).get("v2.things.example.com/spec.replicas").is_none());
}

#[test]
fn a_failure_names_the_object() {
    let message =
        |desired, object| respond(mappings::typed(), &request(desired, &[object]))["result"]["message"].take();
    assert_eq!(
        message("v9", thing("v1", json!({}))),
        "cannot convert it: things.example.com has no version \"example.com/v9\"; it has v1, v2"
    );
    assert_eq!(
        message("v2", json!(7)),
        "cannot convert an object with no name: this webhook does not serve kind null of null"
    );
    let panicked = message("v2", thing("v1", json!({"image": "boom", "replicas": 1})));
    assert!(panicked.as_str().unwrap().starts_with("cannot convert it: the mapping panicked: assertion"), "{panicked}");

    let deep =
        request("v2", &[thing("v1", json!("DEEP"))]).replace("\"DEEP\"", &("[".repeat(100_000) + &"]".repeat(100_000)));
    let message = respond(mappings::typed(), &deep)["result"]["message"].take();
    assert!(message.as_str().unwrap().starts_with("object 0 cannot be read: recursion limit"), "{message}");
}

#[test]
fn what_is_no_review_is_refused_with_the_reason() {
    let cases: [(&[u8], &str); 4] = [
        (b"", "EOF while parsing"),
        (b"\xff", "invalid utf-8"),
        (br#"{"kind":"Pod"}"#, "its kind \"Pod\""),
        (br#"{"apiVersion":"apiextensions.k8s.io/v1","kind":"ConversionReview"}"#, "it has no request"),
    ];
    for (body, reason) in cases {
        let error = review(&[], body, |_| {}).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

/// Copies everything, and notes the name and the phase that it is shown.
struct Witness {
    bare: bool,
}

impl Mapping for Witness {
    fn forward(&self, older: &Value) -> Value {
        let mut newer = older.clone();
        let seen = [&older["metadata"]["name"], &older["metadata"]["labels"]["a"], &older["status"]["phase"]];
        newer["spec"]["seen"] = seen.map(|value| value.as_str().unwrap_or("-")).join(" ").into();
        newer
    }

    fn backward(&self, newer: &Value) -> Value {
        newer.clone()
    }

    fn ignores_metadata_and_status(&self) -> bool {
        self.bare
    }
}

#[test]
fn a_mapping_that_ignores_metadata_and_status_gets_only_what_differs_or_is_saved() {
    let spec = mappings::object(json!({"seen": mappings::text()}));
    let same = mappings::crd(&[spec.clone(), spec]);
    let mut wider = same.clone();
    wider.versions[0].schema.properties.get_mut("status").unwrap().preserve_unknown = true;
    let mut object = thing("v1", json!({}));
    object["metadata"]["labels"] = json!({"a": "b"});
    object["metadata"]["annotations"] = json!({"own": "kept"});
    object["status"] = json!({"phase": "Ready"});

    for (crd, bare, seen) in [(&same, true, "- - -"), (&same, false, "it b Ready"), (&wider, true, "- - Ready")] {
        let webhook = Webhook::builder(crd.clone()).mapping("v1", "v2", Witness { bare }).build().unwrap();
        let converted = respond(webhook.clone(), &request("v2", &[object.clone()]))["convertedObjects"][0].take();
        assert_eq!(converted, webhook.convert(object.clone(), "v2").unwrap());
        assert_eq!(converted["spec"]["seen"], seen);
        assert_eq!(webhook.convert(converted.clone(), "v1").unwrap(), object);

        let mut forged = object.clone();
        forged["metadata"]["annotations"]["v2.things.example.com/metadata.labels.a"] = r#""forged""#.into();
        // An earlier release may have saved it, so the mapping is given everything. The object's own label prevails.
        let mut with_metadata = converted;
        with_metadata["spec"]["seen"] = "it b Ready".into();
        assert_eq!(webhook.convert(forged, "v2").unwrap(), with_metadata);
    }
}

#[test]
fn the_key_that_serde_json_reserves_is_a_key_like_any_other() {
    for text in ["1", "not JSON"] {
        let labels = json!({"$serde_json::private::RawValue": text});
        let newer = thing("v2", json!({"labels": labels, "unknown": [labels]}));
        let older = respond(mappings::moved(), &request("v1", std::slice::from_ref(&newer)))["convertedObjects"].take();
        let back = respond(mappings::moved(), &request("v2", older.as_array().unwrap()));
        assert_eq!(back["convertedObjects"][0], newer);
    }
}

#[test]
fn any_order_of_a_review_s_fields_gives_the_same_and_counts_each_object_once() {
    let usual = thing("v1", json!({"message": "hi"}));
    let mut odd = usual.clone();
    odd["metadata"] = "no object".into();
    let objects = json!([usual, odd, usual]);
    let (envelope, desired) = (
        r#""kind":"ConversionReview","apiVersion":"apiextensions.k8s.io/v1""#,
        r#""desiredAPIVersion":"example.com/v2""#,
    );
    let replies = [
        format!(r#"{{{envelope},"request":{{"uid":"u",{desired},"objects":{objects}}}}}"#),
        format!(r#"{{{envelope},"request":{{"objects":{objects},{desired},"uid":"u"}}}}"#),
        format!(r#"{{"request":{{"uid":"u",{desired},"objects":{objects}}},{envelope}}}"#),
    ]
    .map(|body| {
        let mut counted = 0;
        let reviewed = review(&[mappings::moved()], body.as_bytes(), |_| counted += 1).unwrap();
        let reply: Value = serde_json::from_slice(&reviewed.body).unwrap();
        assert_eq!((counted, reply["response"]["convertedObjects"].as_array().unwrap().len()), (3, 3));
        reply
    });
    assert_eq!(replies[0]["response"]["convertedObjects"][2], thing("v2", json!({"greeting": {"text": "hi"}})));
    assert!(replies.iter().all(|reply| *reply == replies[0]));
}

/// Only v2 has `spec.labels`, and no rule reads the metadata.
fn with_labels_in_v2() -> Webhook {
    let labels = json!({"type": "object", "additionalProperties": mappings::text()});
    let crd = mappings::crd(&[json!({}), json!({"labels": labels})].map(mappings::object));
    crdhook::rules::parse("rules", "conversions: [{from: v1, to: v2}]", &[crd]).unwrap().remove(0)
}

#[test]
fn an_annotation_that_no_mapping_reads_is_copied_as_it_was_sent() {
    let mut object = thing("v2", json!({"labels": {"a": "b"}}));
    object["metadata"]["annotations"] = json!({"own": "{\"<\"}\n"});
    let body = request("v1", &[object.clone()]).replace('<', r"\u003c");
    let reply = review(&[with_labels_in_v2()], body.as_bytes(), |_| {}).unwrap().body;
    assert!(String::from_utf8(reply).unwrap().contains(r#""own":"{\"\u003c\"}\n""#));
    let expected = with_labels_in_v2().convert(object, "v1").unwrap();
    assert_eq!(respond(with_labels_in_v2(), &body)["convertedObjects"], json!([expected]));
}

#[test]
fn such_an_annotation_counts_towards_the_limit() {
    let labels = Value::from_iter((0..100).map(|index| (format!("l{index}"), "v")));
    let mut object = thing("v2", json!({"labels": labels}));
    object["metadata"] = json!({"uid": "1", "resourceVersion": "1", "managedFields": managers(&[("Apply", "v2")])});
    for (room, has_one_for_each_field) in [(20_000, true), (3_000, false)] {
        object["metadata"]["annotations"] = json!({"own": "\"".repeat(ANNOTATION_LIMIT - room)});
        let (body, mut reported) = (request("v1", &[object.clone()]), Vec::new());
        review(&[with_labels_in_v2()], body.as_bytes(), |it| reported.push(it.annotation_bytes)).unwrap();
        let converted = &respond(with_labels_in_v2(), &body)["convertedObjects"][0];
        assert_eq!(reported, [annotation_bytes(converted)]);
        assert!(annotation_bytes(converted) <= ANNOTATION_LIMIT);
        assert_eq!(converted["metadata"]["annotations"].as_object().unwrap().len() > 100, has_one_for_each_field);
    }
}

#[test]
fn a_mapping_cannot_write_a_second_annotation_with_a_saved_one_s_key() {
    const KEY: &str = "v2.things.example.com/spec.size";
    let crd = mappings::crd(&[json!({}), json!({"size": mappings::integer()})].map(mappings::object));
    let backward = |mut newer: Value| {
        newer["metadata"]["annotations"][KEY] = "1".into();
        newer
    };
    let webhook = Webhook::builder(crd).convert("v1", "v2", |older: Value| older, backward).build().unwrap();
    let body = request("v1", &[thing("v2", json!({"size": 2}))]);
    let reply = String::from_utf8(review(&[webhook], body.as_bytes(), |_| {}).unwrap().body).unwrap();
    assert_eq!(reply.matches(&format!(r#""{KEY}":"#)).count(), 1, "{reply}");
    assert!(reply.contains(&format!(r#""{KEY}":"2""#)), "{reply}");
}
