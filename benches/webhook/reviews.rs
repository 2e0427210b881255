//! The calls that are measured, shaped as the API server sends them.

use crdhook_schema::write::metadata::LAST_APPLIED;
use serde_json::{Map, Value, json};

pub const VALIDATE: &str = "/validate-examples-com-v1-hello";
pub const DEFAULT: &str = "/mutate-examples-com-v1-hello";
pub const GUARD: &str = "/mutate-examples-com-v1alpha1-hello";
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

/// A Hello that a client of v1alpha1 has scaled.
pub fn managed_in_two_versions() -> Value {
    let mut object = stored(0);
    let entries = object["metadata"]["managedFields"].as_array_mut().unwrap();
    entries[0]["fieldsV1"]["f:spec"].as_object_mut().unwrap().remove("f:replicas");
    let mut scaler = entries[0].clone();
    (scaler["manager"], scaler["apiVersion"]) = ("scaler".into(), "examples.com/v1alpha1".into());
    scaler["fieldsV1"] = json!({"f:spec": {"f:replicas": {}}});
    entries.push(scaler);
    object
}

/// A Hello of about 20 kB, most of it a pod template.
pub fn with_pod() -> Value {
    let variable =
        |index| json!({"name": format!("SETTING_{index}"), "value": format!("https://service-{index}.example.com")});
    let container = |index| {
        json!({
            "name": format!("worker-{index}"),
            "image": "registry.example.com/team/worker:1.24.3",
            "args": ["--listen=:8080", "--log-format=json"],
            "env": Value::from_iter((0..49).map(variable)),
            "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
            "readinessProbe": {"httpGet": {"path": "/readyz", "port": "http"}, "periodSeconds": 5},
            "volumeMounts": [{"name": "config", "mountPath": "/etc/worker", "readOnly": true}],
        })
    };
    let volume = json!({"name": "config", "configMap": {"name": "worker"}});
    let mut object = stored(0);
    object["spec"]["pod"] =
        json!({"spec": {"containers": Value::from_iter((0..5).map(container)), "volumes": [volume]}});
    object
}

/// The object as `kubectl apply` leaves it: with a copy of its manifest, and with a manager for each field of its pod.
pub fn applied_by_kubectl(mut object: Value) -> Value {
    let metadata = json!({"name": object["metadata"]["name"]});
    let manifest =
        json!({"apiVersion": object["apiVersion"], "kind": "Hello", "metadata": metadata, "spec": object["spec"]});
    object["metadata"]["annotations"][LAST_APPLIED] = format!("{manifest}\n").into();
    let pod = field_set(&object["spec"]["pod"]);
    let entry = &mut object["metadata"]["managedFields"][0];
    (entry["operation"], entry["fieldsV1"]["f:spec"]["f:pod"]) = ("Update".into(), pod);
    object
}

/// As `managedFields` names all that is in the value, if its lists are keyed by `name`.
fn field_set(value: &Value) -> Value {
    let fields = value.as_object().into_iter().flatten().map(|(name, field)| (format!("f:{name}"), field));
    let items = value.as_array().into_iter().flatten();
    let items = items.filter_map(|item| Some((format!("k:{}", json!({"name": item.get("name")?})), item)));
    let mut set = Map::from_iter(fields.chain(items).map(|(key, member)| (key, field_set(member))));
    if !set.is_empty() {
        set.insert(".".into(), json!({}));
    }
    set.into()
}

pub fn admission(object: &Value, old: Option<&Value>) -> String {
    let (group, version) = object["apiVersion"].as_str().unwrap().split_once('/').unwrap();
    let kind = json!({"group": group, "version": version, "kind": "Hello"});
    let resource = json!({"group": group, "version": version, "resource": "hellos"});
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
    let objects = Value::from_iter(objects);
    let (group, _) = objects[0]["apiVersion"].as_str().unwrap().split_once('/').unwrap();
    let desired = format!("{group}/{version}");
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

pub fn with_labels(count: usize) -> Value {
    let mut object = stored(0);
    object["spec"]["template"]["labels"] = (0..count).map(|index| (format!("label-{index}"), "value")).collect();
    object
}

/// An update of an object with one long text, escaped as Go escapes it.
pub fn escaped_update(characters: usize) -> String {
    let mut object = stored(0);
    object["unknown"] = "<".repeat(characters).into();
    admission(&object, Some(&object)).replace('<', r"\u003c")
}
