//! A small CRD whose conversion is typed functions that decide by value.

use crdhook::{Crd, Webhook};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Deserialize, Serialize)]
struct Object<Spec> {
    spec: Option<Spec>,
}

#[derive(Deserialize, Serialize)]
struct Older {
    host: Option<String>,
    port: Option<u16>,
    routes: Option<Vec<Route>>,
}

/// An internal host and its port are one `address`. The schema also has fields that these types lack.
#[derive(Deserialize, Serialize)]
struct Newer {
    address: Option<String>,
    host: Option<String>,
    port: Option<u16>,
    routes: Option<Vec<Route>>,
}

#[derive(Deserialize, Serialize)]
struct Route {
    name: String,
}

pub fn crd() -> Value {
    let (host, port) = (
        json!({"type": "string", "enum": ["db.internal", "example.com"]}),
        json!({"type": "integer", "enum": [80, 443]}),
    );
    let routes = |fields: Value| {
        let item = json!({"type": "object", "required": ["name"], "properties": fields});
        json!({"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"], "items": item})
    };
    let version = |name: &str, fields: Value| {
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
        json!({"name": name, "served": true, "storage": name == "v2", "schema": {"openAPIV3Schema": schema}})
    };
    let older = json!({"host": host, "port": port, "routes": routes(json!({"name": {"type": "string"}}))});
    let newer = json!({
        "address": {"type": "string", "enum": ["db.internal:80", "db.internal:443"]},
        "host": host,
        "port": port,
        "retries": {"type": "integer", "default": 3},
        "routes": routes(json!({"name": {"type": "string"}, "auth": {"type": "string"}})),
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "upstreams.typed.example.com"},
        "spec": {
            "group": "typed.example.com",
            "scope": "Namespaced",
            "names": {"kind": "Upstream", "plural": "upstreams"},
            "versions": [version("v1", older), version("v2", newer)],
        },
    })
}

pub fn webhook(crd: Crd) -> Webhook {
    let upgrade = |Older { host, port, routes }| match (host, port) {
        (Some(host), Some(port)) if host.ends_with(".internal") => {
            Newer { address: Some(format!("{host}:{port}")), host: None, port: None, routes }
        }
        (host, port) => Newer { address: None, host, port, routes },
    };
    let downgrade = |Newer { address, host, port, routes }| match address.as_deref().and_then(|it| it.split_once(':')) {
        Some((host, port)) => Older { host: Some(host.into()), port: port.parse().ok(), routes },
        None => Older { host, port, routes },
    };
    let forward = move |older: Object<Older>| Object { spec: older.spec.map(upgrade) };
    let backward = move |newer: Object<Newer>| Object { spec: newer.spec.map(downgrade) };
    Webhook::builder(crd).convert("v1", "v2", forward, backward).build().unwrap()
}
