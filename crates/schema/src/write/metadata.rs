//! The API server's rules for `metadata`, which no CRD's schema states.

use std::fmt::Display;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::Decoded;
use crate::names::{InvalidName, require};
use crate::{Fault, FaultKind, FieldPath, Schema, Type, Typed, format, names, shown};

/// The cap on the keys and values of an object's annotations, which the API server checks after conversion too.
pub const ANNOTATION_LIMIT: usize = 256 * 1024;

/// The annotation in which `kubectl apply`, client-side, keeps the manifest that it sent.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The text of an object's [`LAST_APPLIED`].
pub fn last_applied_text(object: &Value) -> Option<&str> {
    object["metadata"]["annotations"][LAST_APPLIED].as_str()
}

/// The shape of `ObjectMeta`.
pub static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let [text, integer, flag] = ["string", "integer", "boolean"].map(|name| json!({"type": name}));
    let time = json!({"type": "string", "format": "date-time"});
    let map = json!({"type": "object", "additionalProperties": text});
    let object = |properties| json!({"type": "object", "properties": properties});
    let list = |items| json!({"type": "array", "items": items});
    let source = object(json!({
        "name": text, "generateName": text, "namespace": text, "selfLink": text, "uid": text, "resourceVersion": text,
        "generation": integer, "creationTimestamp": time, "deletionTimestamp": time,
        "deletionGracePeriodSeconds": integer, "labels": map, "annotations": map, "finalizers": list(text.clone()),
        "ownerReferences": list(object(json!({
            "apiVersion": text, "kind": text, "name": text, "uid": text, "controller": flag, "blockOwnerDeletion": flag,
        }))),
        "managedFields": list(object(json!({
            "manager": text, "operation": text, "apiVersion": text, "time": time, "fieldsType": text, "fieldsV1": {},
            "subresource": text,
        }))),
    }));
    Schema::parse(&source, &FieldPath::root()).expect("a valid schema")
});

/// Reads metadata as Go does: `null` is the zero value, and empty fields vanish.
pub(crate) fn coerce(metadata: &mut Value, at: &FieldPath, decoded: &mut Decoded) {
    fn read(schema: &Schema, value: &mut Value, at: &dyn Fn() -> FieldPath, decoded: &mut Decoded) {
        let time = schema.keywords.contains_key("format");
        let fits = match (schema.kind, &mut *value) {
            (Type::Object, Value::Object(fields)) => {
                fields.retain(|name, field| {
                    let at = || if schema.additional.is_some() { at().key(name) } else { at().field(name) };
                    let Some(child) = schema.child(name) else {
                        decoded.unknown.push(at());
                        return false;
                    };
                    read(child, field, &at, decoded);
                    schema.additional.is_some() || !is_empty(field)
                });
                true
            }
            (Type::Array, Value::Array(items)) => {
                for ((index, item), schema) in items.iter_mut().enumerate().zip(schema.items.iter().cycle()) {
                    read(schema, item, &|| at().index(index), decoded);
                }
                true
            }
            (Type::String, Value::String(text)) => !time || format::is_date_time(text),
            (_, other) => !other.is_null() && schema.accepts_type(other),
        };
        if !fits {
            let expected = if time { "date-time" } else { schema.kind.name() };
            let fault =
                || Fault::new(FaultKind::TypeInvalid, at(), format!("{}: must be of type {expected}", shown(value)));
            decoded.malformed.extend((!value.is_null()).then(fault));
            *value = match schema.kind {
                Type::Object => json!({}),
                Type::String => "".into(),
                _ => Value::Null,
            };
        }
    }
    read(&SCHEMA, metadata, &|| at.clone(), decoded);
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// The places in an object that hold whole Kubernetes objects of their own.
pub(super) fn embedded_resources(root: &Schema, object: &Value) -> Vec<FieldPath> {
    let mut found = Vec::new();
    Typed::new(root, object).walk(&mut |path, Typed { schema, value }| {
        let is_resource = schema.is_some_and(|schema| schema.embedded_resource) && value.is_object();
        found.extend((is_resource && !path.is_empty()).then(|| path.to_static()));
        schema.is_some()
    });
    found
}

/// The faults in the metadata of an object and of the objects embedded in it.
pub(crate) fn faults(root: &Schema, object: &Value, old: Option<&Value>) -> Vec<Fault> {
    let mut rules = Rules { metadata: &object["metadata"], at: "metadata".into(), faults: Vec::new() };
    match old {
        Some(old) => rules.update(&old["metadata"]),
        None if rules.metadata["name"].is_null() => {
            rules.faults.push(Fault::required("metadata.name", "name or generateName is required"));
        }
        None => {
            rules.text("generateName", |prefix| names::dns_subdomain(&names::completed(prefix)));
            rules.text("name", names::dns_subdomain);
        }
    }
    rules.common();
    let mut faults = rules.faults;
    for path in embedded_resources(root, object) {
        faults.extend(path.find(object).map(|resource| embedded(resource, path.clone())).unwrap_or_default());
    }
    faults
}

fn embedded(resource: &Value, at: FieldPath) -> Vec<Fault> {
    let mut rules = Rules { metadata: resource, at, faults: Vec::new() };
    for field in ["apiVersion", "kind"] {
        match resource.get(field) {
            None => rules.faults.push(Fault::required(rules.at.field(field), "")),
            Some(Value::String(text)) if !text.is_empty() => {}
            Some(other) => rules.refuse(rules.at.field(field), other, "must be a string that is not empty"),
        }
    }
    rules.text("apiVersion", |text| require(text.matches('/').count() <= 1, || "unexpected GroupVersion string"));
    rules.text("kind", |kind| {
        let checked = names::dns_1035_label(&kind.to_lowercase());
        checked.map_err(|problem| InvalidName(format!("may have mixed case, but should otherwise match: {problem}")))
    });
    (rules.metadata, rules.at) = (&resource["metadata"], rules.at.field("metadata"));
    rules.text("name", |name| require(name != "." && name != "..", || "may not be '.' or '..'"));
    for field in ["name", "generateName"] {
        rules.text(field, |name| require(!name.contains(['/', '%']), || "may not contain '/' or '%'"));
    }
    let generation = &rules.metadata["generation"];
    if generation.as_i64().is_some_and(i64::is_negative) {
        rules.refuse(rules.at.field("generation"), generation, "must be greater than or equal to 0");
    }
    rules.common();
    rules.faults
}

/// Each finalizer with its index.
pub fn finalizers(metadata: &Value) -> impl Iterator<Item = (usize, &str)> {
    metadata["finalizers"].as_array().into_iter().flatten().map(|name| name.as_str().unwrap_or_default()).enumerate()
}

struct Rules<'a> {
    metadata: &'a Value,
    at: FieldPath,
    faults: Vec<Fault>,
}

impl Rules<'_> {
    fn refuse(&mut self, path: FieldPath, value: &Value, problem: impl Display) {
        self.faults.push(Fault::invalid(path, format!("{}: {problem}", shown(value))));
    }

    fn text(&mut self, field: &str, check: impl Fn(&str) -> Result<(), InvalidName>) {
        if let Some(Err(problem)) = self.metadata[field].as_str().filter(|text| !text.is_empty()).map(check) {
            self.refuse(self.at.field(field), &self.metadata[field], &problem);
        }
    }

    fn common(&mut self) {
        self.text("namespace", names::dns_label);
        self.labels_and_annotations();
        self.owners();
        for (index, name) in finalizers(self.metadata) {
            if let Err(problem) = names::label_key(name) {
                self.refuse(self.at.field("finalizers").index(index), &name.into(), &problem);
            }
        }
        if ["orphan", "foregroundDeletion"].iter().all(|both| finalizers(self.metadata).any(|(_, name)| name == *both))
        {
            let problem = "finalizer orphan and foregroundDeletion cannot be both set";
            self.refuse(self.at.field("finalizers"), &self.metadata["finalizers"], problem);
        }
    }

    fn labels_and_annotations(&mut self) {
        let [labels, annotations] =
            ["labels", "annotations"].map(|field| self.metadata[field].as_object().into_iter().flatten());
        for (key, value) in labels {
            if let Err(problem) = names::label_key(key) {
                self.refuse(self.at.field("labels").key(key), &key.as_str().into(), &problem);
            }
            if let Err(problem) = names::label_value(value.as_str().unwrap_or_default()) {
                self.refuse(self.at.field("labels").key(key), value, &problem);
            }
        }
        for (key, _) in annotations.clone() {
            if let Err(problem) = names::annotation_key(key) {
                self.refuse(self.at.field("annotations").key(key), &key.as_str().into(), &problem);
            }
        }
        if total_bytes(annotations) > ANNOTATION_LIMIT {
            let detail = format!("may not be more than {ANNOTATION_LIMIT} bytes");
            self.faults.push(Fault::new(FaultKind::TooLong, self.at.field("annotations"), detail));
        }
    }

    fn owners(&mut self) {
        let mut controllers = 0;
        for (index, owner) in self.metadata["ownerReferences"].as_array().into_iter().flatten().enumerate() {
            let at = self.at.field("ownerReferences").index(index);
            for field in ["apiVersion", "kind", "name", "uid"].into_iter().filter(|field| owner[field].is_null()) {
                self.refuse(at.field(field), &"".into(), "must not be empty");
            }
            if owner["apiVersion"].as_str().is_some_and(|text| text.ends_with('/') || text.matches('/').count() > 1) {
                self.refuse(at.field("apiVersion"), &owner["apiVersion"], "version must not be empty");
            }
            if owner["apiVersion"] == "v1" && owner["kind"] == "Event" {
                self.refuse(at.field("kind"), &owner["kind"], "an Event is disallowed from being an owner");
            }
            controllers += usize::from(owner["controller"] == true);
            if controllers > 1 && owner["controller"] == true {
                self.refuse(at.field("controller"), &true.into(), "only one reference can have controller set to true");
            }
        }
    }

    fn update(&mut self, old: &Value) {
        for field in ["uid", "deletionTimestamp", "deletionGracePeriodSeconds"] {
            // Where the old object is a manifest, nobody knows what the cluster put in these fields.
            if self.metadata[field] != old[field] && old["uid"].is_string() {
                self.refuse(self.at.field(field), &self.metadata[field], "field is immutable");
            }
        }
        let is_new = |&(_, name): &(usize, &str)| finalizers(old).all(|(_, old)| old != name);
        for (index, _) in finalizers(self.metadata).filter(|_| old["deletionTimestamp"].is_string()).filter(is_new) {
            let detail = "no new finalizers can be added if the object is being deleted";
            self.faults.push(Fault::forbidden(self.at.field("finalizers").index(index), detail));
        }
    }
}

/// The size of some annotations, as the API server counts it against [`ANNOTATION_LIMIT`].
pub fn total_bytes<'a>(annotations: impl IntoIterator<Item = (&'a String, &'a Value)>) -> usize {
    annotations.into_iter().map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum()
}

/// The size of an object's annotations.
pub fn annotation_bytes(object: &Value) -> usize {
    total_bytes(object["metadata"]["annotations"].as_object().into_iter().flatten())
}
