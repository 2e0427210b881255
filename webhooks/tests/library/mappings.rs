//! Small CRDs, each with one kind of lossy mapping.

use crdhook::conversion::Mapping;
use crdhook::{Builder, Crd, Webhook};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// `things.example.com` with these schemas for `spec`, as v1, v2 and so on. The last is stored.
pub fn crd(specs: &[Value]) -> Crd {
    let status = json!({"type": "object", "properties": {"phase": {"type": "string"}}});
    let version = |(index, spec): (usize, &Value)| {
        let schema = json!({"type": "object", "properties": {"spec": spec, "status": status}});
        let stored = index + 1 == specs.len();
        json!({"name": format!("v{}", index + 1), "served": true, "storage": stored, "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}})
    };
    let versions: Value = specs.iter().enumerate().map(version).collect();
    let names = json!({"kind": "Thing", "plural": "things"});
    let spec = json!({"group": "example.com", "scope": "Namespaced", "names": names, "versions": versions});
    Crd::new(json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec}))
        .unwrap()
}

pub fn thing(version: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("example.com/{version}"), "kind": "Thing", "metadata": {"name": "it"}, "spec": spec})
}

pub fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

pub fn text() -> Value {
    json!({"type": "string"})
}

pub fn integer() -> Value {
    json!({"type": "integer"})
}

pub fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn keyed(keys: &[&str], properties: Value) -> Value {
    let items = json!({"type": "object", "required": keys, "properties": properties});
    json!({"type": "array", "items": items, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys})
}

fn set(items: Value) -> Value {
    json!({"type": "array", "items": items, "x-kubernetes-list-type": "set"})
}

type Edit = fn(&mut Map<String, Value>);

/// Edits a copy of `spec`, and leaves the rest to pruning.
struct OnSpec(Edit, Edit);

impl Mapping for OnSpec {
    fn forward(&self, older: &Value) -> Value {
        on_spec(older, self.0)
    }

    fn backward(&self, newer: &Value) -> Value {
        on_spec(newer, self.1)
    }
}

fn on_spec(object: &Value, edit: Edit) -> Value {
    let mut object = object.clone();
    object.get_mut("spec").and_then(Value::as_object_mut).map(edit);
    object
}

fn pair(older: Value, newer: Value, forward: Edit, backward: Edit) -> Builder {
    Webhook::builder(crd(&[object(older), object(newer)])).mapping("v1", "v2", OnSpec(forward, backward))
}

fn put(spec: &mut Map<String, Value>, name: &str, value: Option<Value>) {
    spec.extend(value.map(|value| (name.to_owned(), value)));
}

fn take_list(spec: &mut Map<String, Value>, name: &str) -> Option<Vec<Value>> {
    spec.remove(name)?.as_array().cloned()
}

/// A moved field, beside fields that only v2 has.
pub fn moved_builder() -> Builder {
    let service = object(json!({"port": {"type": "integer", "maximum": 65535}}));
    let greeting = object(
        json!({"text": text(), "translations": keyed(&["language"], json!({"language": text(), "text": text()}))}),
    );
    let labels = json!({"type": "object", "additionalProperties": text()});
    pair(
        json!({"message": text(), "replicas": integer()}),
        json!({"greeting": greeting, "replicas": integer(), "service": service, "labels": labels}),
        |spec| {
            let greeting = spec.remove("message").map(|message| json!({"text": message}));
            put(spec, "greeting", greeting);
        },
        |spec| {
            let message = spec.remove("greeting").and_then(|greeting| greeting.get("text").cloned());
            put(spec, "message", message);
        },
    )
}

pub fn moved() -> Webhook {
    moved_builder().build().unwrap()
}

/// v1 shows the first item of a keyed list.
pub fn first_of_list() -> Webhook {
    let hosts = keyed(&["name"], json!({"name": text(), "weight": integer()}));
    let forward: Edit = |spec| {
        let hosts = spec.remove("host").map(|host| json!([{"name": host}]));
        put(spec, "hosts", hosts);
    };
    let backward: Edit = |spec| {
        let host = spec.remove("hosts").and_then(|hosts| hosts.pointer("/0/name").cloned());
        put(spec, "host", host);
    };
    pair(json!({"host": text()}), json!({"hosts": hosts}), forward, backward).build().unwrap()
}

/// A map in v1 is a keyed list in v2, whose order and `secret` v1 cannot hold.
pub fn map_and_list() -> Webhook {
    let variables = keyed(&["name"], json!({"name": text(), "value": text(), "secret": {"type": "boolean"}}));
    let forward: Edit = |spec| {
        let entries = spec.remove("env").and_then(|env| env.as_object().cloned());
        put(
            spec,
            "env",
            entries.map(|map| map.into_iter().map(|(name, value)| json!({"name": name, "value": value})).collect()),
        );
    };
    let backward: Edit = |spec| {
        let entry = |item: Value| Some((item["name"].as_str()?.to_owned(), item.get("value")?.clone()));
        let map = take_list(spec, "env").map(|items| items.into_iter().filter_map(entry).collect());
        put(spec, "env", map);
    };
    pair(
        json!({"env": {"type": "object", "additionalProperties": text()}}),
        json!({"env": variables}),
        forward,
        backward,
    )
    .build()
    .unwrap()
}

/// Each version has fields of its own inside the items of every kind of list, and in free-form and nullable places.
pub fn inside_items() -> Webhook {
    let spec = |own: &str| {
        let free = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        json!({
            "ports": keyed(&["port", "protocol"], json!({"port": integer(), "protocol": text(), "name": text(), own: text()})),
            "rules": list(object(json!({"host": text(), "path": text(), own: list(text())}))),
            "steps": list(object(json!({"name": text(), "image": text(), own: integer()}))),
            "tags": set(text()),
            own: object(json!({"flags": set(integer()), "free": free, "maybe": {"type": "string", "nullable": true}})),
        })
    };
    pair(spec("old"), spec("new"), |_| {}, |_| {}).build().unwrap()
}

/// Text in v1 is two fields in v2, with `*` for a missing one. Each side has values that the other cannot hold.
pub fn split() -> Webhook {
    let forward: Edit = |spec| {
        let text = spec.remove("window");
        let window = text.as_ref().and_then(|text| text.as_str()?.split_once(' ')).map(|(from, until)| {
            [("from", from), ("until", until)].into_iter().filter(|(_, part)| *part != "*").collect()
        });
        put(spec, "window", window);
    };
    let backward: Edit = |spec| {
        let joined =
            |window: Value| ["from", "until"].map(|part| window[part].as_str().unwrap_or("*")).join(" ").into();
        let window = spec.remove("window").map(joined);
        put(spec, "window", window);
    };
    let parts = object(json!({"from": text(), "until": text()}));
    pair(json!({"window": text()}), json!({"window": parts}), forward, backward).build().unwrap()
}

/// `bucket/prefix` in v1, where a bucket with no prefix looks as if it had only been moved.
pub fn joined() -> Webhook {
    let forward: Edit = |spec| {
        let target = spec.remove("target");
        let parts = target.as_ref().and_then(Value::as_str).into_iter().flat_map(|target| target.splitn(2, '/'));
        spec.extend(["bucket", "prefix"].into_iter().zip(parts).map(|(name, part)| (name.into(), part.into())));
    };
    let backward: Edit = |spec| {
        let parts: Vec<&str> = ["bucket", "prefix"].into_iter().map_while(|name| spec.get(name)?.as_str()).collect();
        let target = (!parts.is_empty()).then(|| parts.join("/").into());
        put(spec, "target", target);
    };
    pair(json!({"target": text()}), json!({"bucket": text(), "prefix": text()}), forward, backward).build().unwrap()
}

/// A tagged union, a table that maps several values to one, and a value for an absent field.
pub fn derived() -> Webhook {
    let forward: Edit = |spec| {
        let source = spec.remove("url").map(|url| json!({"type": "Git", "git": {"url": url}}));
        put(spec, "source", source);
        let mode = spec.remove("mode").map(|mode| json!(if mode == "slow" { "Slow" } else { "Fast" }));
        put(spec, "mode", mode);
        spec.entry("retries").or_insert(json!(3));
    };
    let backward: Edit = |spec| {
        let url =
            spec.remove("source").filter(|source| source["type"] == "Git").and_then(|s| s.pointer("/git/url").cloned());
        put(spec, "url", url);
        let mode = spec.remove("mode").map(|mode| json!(if mode == "Fast" { "fast" } else { "slow" }));
        put(spec, "mode", mode);
    };
    let choice = |choices: &[&str]| json!({"type": "string", "enum": choices});
    let source =
        object(json!({"type": choice(&["Git", "OCI"]), "git": object(json!({"url": text()})), "image": text()}));
    let older = json!({"url": text(), "mode": choice(&["fast", "slow", "legacy"]), "retries": integer()});
    let newer = json!({"source": source, "mode": choice(&["Fast", "Slow", "Adaptive"]), "retries": integer()});
    pair(older, newer, forward, backward).build().unwrap()
}

/// A field of v2 is an annotation in v1.
pub fn annotated() -> Webhook {
    const KEY: &str = "example.com/team";
    struct Annotated;
    impl Mapping for Annotated {
        fn forward(&self, older: &Value) -> Value {
            let mut newer = older.clone();
            let team = newer["metadata"]["annotations"].as_object_mut().and_then(|annotations| annotations.remove(KEY));
            if let (Some(team), Some(Value::Object(spec))) = (team, newer.get_mut("spec")) {
                spec.insert("team".into(), team);
            }
            newer
        }

        fn backward(&self, newer: &Value) -> Value {
            let mut older = newer.clone();
            if let Some(team) = newer["spec"].get("team") {
                older["metadata"]["annotations"][KEY] = team.clone();
            }
            older
        }
    }
    let specs = [object(json!({"size": integer()})), object(json!({"size": integer(), "team": text()}))];
    Webhook::builder(crd(&specs)).mapping("v1", "v2", Annotated).build().unwrap()
}

/// Three versions, each with fields that one or both of the others lack.
pub fn chain() -> Webhook {
    let items = |own: &str| keyed(&["name"], json!({"name": text(), own: text()}));
    let specs = [
        object(json!({"size": integer(), "first": text(), "ends": text(), "items": items("first")})),
        object(json!({"count": integer(), "second": text(), "items": items("second")})),
        object(json!({"count": integer(), "second": text(), "ends": text(), "items": items("third")})),
    ];
    fn rename(spec: &mut Map<String, Value>, from: &str, to: &str) {
        let value = spec.remove(from);
        put(spec, to, value);
    }
    Webhook::builder(crd(&specs))
        .mapping("v1", "v2", OnSpec(|spec| rename(spec, "size", "count"), |spec| rename(spec, "count", "size")))
        .mapping("v2", "v3", OnSpec(|_| {}, |_| {}))
        .build()
        .unwrap()
}

#[derive(Serialize, Deserialize)]
pub struct Typed<Spec> {
    pub spec: Spec,
}

#[derive(Serialize, Deserialize)]
pub struct OldSpec {
    pub image: String,
    pub replicas: u8,
    pub ratio: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct NewSpec {
    pub container: Container,
    pub replicas: u8,
    pub ratio: Option<f64>,
    pub paused: Option<bool>,
}

#[derive(Serialize, Deserialize)]
pub struct Container {
    pub image: String,
}

/// Rust types with required fields, narrower integers than the schema's, and no metadata.
pub fn typed_builder() -> Builder {
    let required = |names: &[&str], properties| json!({"type": "object", "required": names, "properties": properties});
    let ratio = json!({"type": "number"});
    let container = required(&["image"], json!({"image": text()}));
    let newer = json!({"container": container, "replicas": integer(), "ratio": ratio, "paused": {"type": "boolean"}});
    let older = json!({"image": text(), "replicas": integer(), "ratio": ratio});
    Webhook::builder(crd(&[required(&["image", "replicas"], older), required(&["container", "replicas"], newer)]))
        .convert(
            "v1",
            "v2",
            |Typed { spec: OldSpec { image, replicas, ratio } }| {
                assert_ne!(image, "boom", "told to");
                Typed { spec: NewSpec { container: Container { image }, replicas, ratio, paused: None } }
            },
            |Typed { spec: NewSpec { container, replicas, ratio, .. } }| Typed {
                spec: OldSpec { image: container.image, replicas, ratio },
            },
        )
}

pub fn typed() -> Webhook {
    typed_builder().build().unwrap()
}

/// The same fields, which each version divides among managers in its own way, and one that moves into an atomic object.
pub fn regrouped() -> Webhook {
    let reference = || object(json!({"kind": text(), "name": text(), "path": text()}));
    let mut atomic = reference();
    atomic["x-kubernetes-map-type"] = "atomic".into();
    let port = || json!({"name": text(), "port": integer()});
    let forward: Edit = |spec| {
        if let Some(path) = spec.remove("path")
            && let Value::Object(target) = spec.entry("target").or_insert_with(|| json!({}))
        {
            target.insert("path".into(), path);
        }
    };
    let backward: Edit = |spec| {
        let path = spec.remove("target").and_then(|target| target.get("path").cloned());
        put(spec, "path", path);
    };
    pair(
        json!({"a": reference(), "b": atomic, "tags": set(text()), "ports": list(object(port())), "path": text()}),
        json!({"a": atomic, "b": reference(), "tags": list(text()), "ports": keyed(&["name"], port()), "target": atomic}),
        forward,
        backward,
    )
    .build()
    .unwrap()
}
