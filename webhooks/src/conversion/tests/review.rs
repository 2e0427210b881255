use serde_json::{Value, json};

use super::mappings::{self, thing};
use crate::Webhook;
use crate::conversion::review;

fn request(desired: &str, objects: &[Value]) -> String {
    let request = json!({"uid": "u\"1", "desiredAPIVersion": format!("example.com/{desired}"), "objects": objects});
    let stub = json!({"uid": "", "convertedObjects": null, "result": {}});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "request": request, "response": stub})
        .to_string()
}

fn respond(webhook: Webhook, body: &str) -> Value {
    let reviewed = review(&[webhook], body.as_bytes(), |_| {}).unwrap();
    let mut reply: Value = serde_json::from_slice(&reviewed.body).unwrap();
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
    // Short and long lists are read in different ways.
    for count in [0, 1, 3, 400] {
        let objects = |version, spec: Value| {
            Vec::from_iter(vec![thing(version, spec); count].into_iter().enumerate().map(with_metadata))
        };
        let response = respond(mappings::moved(), &request("v2", &objects("v1", json!({"message": "<hi>"}))));
        assert_eq!(response["convertedObjects"], json!(objects("v2", json!({"greeting": {"text": "<hi>"}}))));
    }
}

#[test]
fn marks_appear_only_where_apply_would_need_them() {
    let annotations = |webhook, spec, managers: &[(&str, &str)]| {
        let entry = |(operation, version): &(&str, &str)| json!({"operation": operation, "apiVersion": format!("example.com/{version}")});
        let mut object = thing("v2", spec);
        object["metadata"]["managedFields"] = managers.iter().map(entry).collect();
        respond(webhook, &request("v1", &[object]))["convertedObjects"][0]["metadata"]["annotations"].take()
    };
    let window = || json!({"window": {"from": "9"}});
    let mixed = [("Apply", "v2"), ("Update", "v1")];
    let marks = json!({
        "v2.things.example.com/saved_index": r#"[["spec","window"],["spec","window","from"]]"#,
        "v2.things.example.com/spec.window": "{}",
        "v2.things.example.com/spec.window.from": "\"9\"",
    });
    assert_eq!(annotations(mappings::split(), window(), &mixed), marks);
    assert_eq!(annotations(mappings::moved(), json!({"greeting": {"text": "hi"}, "replicas": 1}), &mixed), Value::Null);
    for managers in [&[("Apply", "v2")][..], &[("Update", "v2"), ("Apply", "v1")], &[]] {
        assert_eq!(annotations(mappings::split(), window(), managers), Value::Null);
    }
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
