//! The calls that are measured, shaped as the API server sends them.

use serde_json::{Value, json};

pub const VALIDATE: &str = "/validate-examples-com-v1-hello";
pub const DEFAULT: &str = "/mutate-examples-com-v1-hello";
pub const CONVERT: &str = "/convert";

/// A spec that v1alpha1 can hold only in part.
pub fn rich_spec() -> Value {
    json!({
        "greeting": {"text": "Hello, world!", "translations": [{"language": "ko", "text": "안녕"}]},
        "replicas": 2,
        "selector": {"app": "kubia"},
        "template": {"labels": {"app": "kubia"}},
        "service": {"port": 8080},
    })
}

/// A running Hello with two field managers.
pub fn stored(index: usize) -> Value {
    const TIME: &str = "2026-01-01T12:00:00Z";
    let translations = json!({r#"k:{"language":"ko"}"#: {".": {}, "f:language": {}, "f:text": {}}});
    let spec_fields = json!({"f:spec": {
        "f:greeting": {"f:text": {}, "f:translations": translations},
        "f:replicas": {},
        "f:selector": {},
        "f:service": {"f:port": {}},
        "f:template": {"f:labels": {"f:app": {}}},
    }});
    let condition =
        json!({".": {}, "f:lastTransitionTime": {}, "f:message": {}, "f:reason": {}, "f:status": {}, "f:type": {}});
    let status_fields = json!({"f:status": {
        "f:conditions": {r#"k:{"type":"Ready"}"#: condition},
        "f:observedGeneration": {},
        "f:readyReplicas": {},
        "f:replicas": {},
        "f:url": {},
    }});
    let entry = |manager, fields| json!({"apiVersion": "examples.com/v1", "fieldsType": "FieldsV1", "fieldsV1": fields, "manager": manager, "operation": "Apply", "time": TIME});
    json!({
        "apiVersion": "examples.com/v1",
        "kind": "Hello",
        "metadata": {
            "name": format!("hello-{index}"),
            "namespace": "default",
            "uid": "6f1c1d0e-5a0b-4c55-9d57-0c5d3b6a9e11",
            "resourceVersion": "123456",
            "generation": 3,
            "creationTimestamp": TIME,
            "managedFields": [entry("kubectl", spec_fields), entry("hello-controller", status_fields)],
        },
        "spec": rich_spec(),
        "status": {
            "observedGeneration": 3,
            "replicas": 2,
            "readyReplicas": 2,
            "url": "http://hello.default.svc",
            "conditions": [{"type": "Ready", "status": "True", "reason": "Available", "message": "2 of 2 pods are ready", "lastTransitionTime": TIME}],
        },
    })
}

pub fn admission(object: &Value, old: Option<&Value>) -> String {
    let kind = json!({"group": "examples.com", "version": "v1", "kind": "Hello"});
    let resource = json!({"group": "examples.com", "version": "v1", "resource": "hellos"});
    let request = json!({
        "uid": "0df28fbd-5f5f-11e8-bc74-36e6bb280816",
        "kind": kind,
        "resource": resource,
        "requestKind": kind,
        "requestResource": resource,
        "name": object["metadata"]["name"],
        "namespace": "default",
        "operation": if old.is_some() { "UPDATE" } else { "CREATE" },
        "userInfo": {"username": "kubernetes-admin", "groups": ["system:masters", "system:authenticated"]},
        "object": object,
        "oldObject": old,
        "dryRun": false,
        "options": {"kind": "UpdateOptions", "apiVersion": "meta.k8s.io/v1", "fieldManager": "kubectl"},
    });
    json!({"kind": "AdmissionReview", "apiVersion": "admission.k8s.io/v1", "request": request}).to_string()
}

pub fn conversion(objects: impl IntoIterator<Item = Value>, version: &str) -> String {
    let (desired, objects) = (format!("examples.com/{version}"), Value::from_iter(objects));
    let request =
        json!({"uid": "0df28fbd-5f5f-11e8-bc74-36e6bb280816", "desiredAPIVersion": desired, "objects": objects});
    json!({"kind": "ConversionReview", "apiVersion": "apiextensions.k8s.io/v1", "request": request}).to_string()
}

/// An edit of the greeting.
pub fn update() -> String {
    let mut edited = stored(0);
    edited["spec"]["greeting"]["text"] = "Good morning".into();
    admission(&edited, Some(&stored(0)))
}

/// A new Hello that needs both defaults.
pub fn creation() -> String {
    let mut object = stored(0);
    for (parent, field) in [("", "status"), ("/spec", "selector"), ("/spec/greeting", "text")] {
        object.pointer_mut(parent).unwrap().as_object_mut().unwrap().remove(field);
    }
    object["metadata"]["managedFields"].as_array_mut().unwrap().pop();
    admission(&object, None)
}
