//! Schemas in shorthand, and a CRD with its rules made of them.

use crdhook::{Crd, Webhook};
use serde_json::{Value, json};

/// The schema that a shorthand stands for.
///
/// - `"text"`, `"int"`, `"bool"` and `"any"` are those types, and `"text=x"` or `"int=3"` has a default.
/// - `"count"` is a small number. The API server takes no other for replicas, and mangles a large one as a list's key.
/// - `"a|b"` is an enum, and `"set"` a set of texts.
/// - `[item]` is an atomic list, and `[item, "key", …]` a list with those keys.
/// - `{"*": value}` is a map, and `{"=": schema}` a schema as it is. Any other object is a struct.
pub fn schema(short: &Value) -> Value {
    match short {
        Value::String(text) => match text.split_once('=').unwrap_or((text, "")) {
            ("text", "") => json!({"type": "string"}),
            ("int", "") => json!({"type": "integer"}),
            ("count", "") => json!({"type": "integer", "minimum": 0, "maximum": 1000}),
            ("count", default) => {
                json!({"type": "integer", "minimum": 0, "maximum": 1000, "default": default.parse::<i64>().unwrap()})
            }
            ("bool", "") => json!({"type": "boolean"}),
            ("any", "") => json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
            ("set", "") => json!({"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"}),
            ("text", default) => json!({"type": "string", "default": default}),
            ("int", default) => json!({"type": "integer", "default": default.parse::<i64>().unwrap()}),
            (choices, _) => json!({"type": "string", "enum": Vec::from_iter(choices.split('|'))}),
        },
        Value::Array(parts) => {
            let (mut list, keys) = (json!({"type": "array", "items": schema(&parts[0])}), &parts[1..]);
            if !keys.is_empty() {
                (list["x-kubernetes-list-type"], list["x-kubernetes-list-map-keys"]) = ("map".into(), keys.into());
                list["items"]["required"] = keys.into();
            }
            list
        }
        _ if let Some(exact) = short.get("=") => exact.clone(),
        _ if let Some(value) = short.get("*") => json!({"type": "object", "additionalProperties": schema(value)}),
        _ => {
            let fields = short.as_object().unwrap().iter().map(|(name, field)| (name.clone(), schema(field)));
            json!({"type": "object", "properties": Value::from_iter(fields)})
        }
    }
}

/// `things.<group>`, and its rules file.
#[derive(Clone, Debug)]
pub struct Definition {
    pub crd: Value,
    pub rules: Value,
}

impl Definition {
    /// `versions` has each version's whole object in shorthand, and `rules` what joins the first two. The last version is
    /// stored. One with a status has that subresource, and one with `status.replicas` has `/scale` too.
    pub fn new(group: &str, versions: Value, rules: Value) -> Self {
        let names = Vec::from_iter(versions.as_object().unwrap().keys());
        let version = |name: &&String| {
            let (object, mut subresources) = (&versions[*name], json!({}));
            if object.get("status").is_some() {
                subresources["status"] = json!({});
            }
            if object["status"].get("replicas").is_some() {
                subresources["scale"] =
                    json!({"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"});
            }
            let (storage, schema) = (Some(name) == names.last(), json!({"openAPIV3Schema": schema(object)}));
            json!({"name": name, "served": true, "storage": storage, "subresources": subresources, "schema": schema})
        };
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("things.{group}")},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": "Thing", "plural": "things"},
                "versions": Vec::from_iter(names.iter().map(version)),
            },
        });
        let step = |(index, pair): (usize, &[&String])| json!({"from": pair[0], "to": pair[1], "rules": if index == 0 { rules.clone() } else { json!([]) }});
        Self { crd, rules: json!({"conversions": Vec::from_iter(names.windows(2).enumerate().map(step))}) }
    }

    #[must_use]
    pub fn storing(mut self, name: &str) -> Self {
        for version in self.crd["spec"]["versions"].as_array_mut().unwrap() {
            version["storage"] = (version["name"] == name).into();
        }
        self
    }

    /// Adds a top-level key of the rules file, such as `validations`.
    #[must_use]
    pub fn with(mut self, key: &str, value: Value) -> Self {
        self.rules[key] = value;
        self
    }

    pub fn webhook(&self) -> Webhook {
        let crds = [Crd::new(&self.crd).unwrap()];
        let webhooks = crdhook::rules::parse("rules.json", self.rules.to_string().into_bytes(), &crds);
        webhooks.unwrap_or_else(|error| panic!("{error}\n{}", self.rules)).remove(0)
    }
}

/// The rule that moves one field of `spec` to another.
pub fn moving(from: &str, to: &str) -> Value {
    json!({"move": {"from": format!("spec.{from}"), "to": format!("spec.{to}")}})
}
