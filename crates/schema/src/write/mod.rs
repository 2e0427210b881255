//! What the API server does with a written object, step by step in its own order: decode, place, mutate, prepare and
//! validate. Mutating is the webhooks' step, and so the caller's.

pub mod metadata;
mod validation;

use std::collections::HashSet;

use serde_json::{Value, json};

pub use self::validation::Validation;
use crate::path::find_mut;
use crate::{Fault, FieldPath, Kubernetes, Segment, Version};

/// One create or update, in one version.
#[derive(Clone, Copy)]
pub struct Write<'a> {
    pub version: &'a Version,
    /// The object that an update replaces, in that version.
    pub old: Option<&'a Value>,
    /// Whether it goes to `/status`.
    pub is_status: bool,
    pub kubernetes: Kubernetes,
}

/// What was wrong with an object before any rule was applied to it.
#[derive(Default)]
pub struct Decoded {
    /// The fields that were pruned.
    pub unknown: Vec<FieldPath>,
    /// Metadata of the wrong type, which has been taken out.
    pub malformed: Vec<Fault>,
}

impl<'a> Write<'a> {
    /// A write to the main resource, on the newest Kubernetes.
    pub fn new(version: &'a Version, old: Option<&'a Value>) -> Self {
        Self { version, old, is_status: false, kubernetes: Kubernetes::NEWEST }
    }

    /// Reads the request: prunes it, reads its metadata as Go does, and applies the schema's defaults.
    pub fn decode(self, object: &mut Value) -> Decoded {
        let mut decoded = Decoded { unknown: self.version.prune(object), malformed: Vec::new() };
        for path in [FieldPath::root()].into_iter().chain(metadata::embedded_resources(&self.version.schema, object)) {
            let path = path.field("metadata");
            find_mut(object, &path).into_iter().for_each(|found| metadata::coerce(found, &path, &mut decoded));
        }
        self.version.schema.apply_defaults(object);
        decoded
    }

    /// Gives the object its namespace, drops repeated owners, and on a create takes out what only the cluster may set.
    pub fn place(self, object: &mut Value) {
        let Some(fields) = object.as_object_mut() else { return };
        let Some(metadata) = fields.entry("metadata").or_insert(json!({})).as_object_mut() else { return };
        if self.version.namespaced {
            let held = self.old.and_then(|old| old["metadata"].get("namespace")).cloned();
            metadata.entry("namespace").or_insert(held.unwrap_or("default".into()));
        } else {
            metadata.remove("namespace");
        }
        if let Some(Value::Array(owners)) = metadata.get_mut("ownerReferences") {
            let mut seen = HashSet::new();
            owners.retain(|owner| seen.insert(owner.clone()));
        }
        if self.old.is_none() {
            const SYSTEM_FIELDS: &str = "uid resourceVersion generation selfLink creationTimestamp deletionTimestamp deletionGracePeriodSeconds";
            SYSTEM_FIELDS.split(' ').for_each(|field| _ = metadata.remove(field));
        }
    }

    /// The part of the object that this write may change, with the rest from the old one. Where status has a
    /// subresource, a write there changes nothing else, and any other write leaves status alone.
    pub fn confined(self, object: Value) -> Value {
        match self.old {
            Some(old) if self.is_status && self.version.status_subresource => {
                with_status_of(old.clone(), Some(&object))
            }
            Some(old) if self.is_status => old.clone(),
            old if self.version.status_subresource => with_status_of(object, old),
            _ => object,
        }
    }

    /// What the API server settles between the mutating webhooks and validation.
    pub fn prepare(self, sent: &Value) -> Value {
        let mut object = self.confined(sent.clone());
        let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return object };
        metadata.remove("managedFields");
        metadata.extend(sent["metadata"].get("managedFields").map(|all| ("managedFields".into(), all.clone())));
        if let Some(prefix) = metadata.get("generateName").and_then(Value::as_str) {
            // Any five letters stand in for the random ones.
            let name = format!("{}xxxxx", &prefix[..prefix.floor_char_boundary(58)]);
            metadata.entry("name").or_insert(name.into());
        }
        for (field, value) in self.old.and_then(|old| old["metadata"].as_object()).into_iter().flatten() {
            match field.as_str() {
                "creationTimestamp" | "deletionTimestamp" | "generation" => {
                    _ = metadata.insert(field.clone(), value.clone())
                }
                "uid" | "deletionGracePeriodSeconds" => _ = metadata.entry(field).or_insert(value.clone()),
                _ => {}
            }
        }
        object
    }

    /// The object as it is [decoded](Self::decode), and [all that is wrong](Self::validate_thoroughly) with it.
    pub fn try_out(self, object: &Value) -> (Value, Validation) {
        let mut object = object.clone();
        self.decode(&mut object);
        let validation = self.validate_thoroughly(&object);
        (object, validation)
    }
}

/// `object`, with the status of `model` in place of its own.
pub fn with_status_of(mut object: Value, model: Option<&Value>) -> Value {
    let status = model.and_then(|model| model.get("status"));
    if object.get("status") != status {
        crate::path::set(&mut object, &[Segment::Field("status".into())], status.cloned());
    }
    object
}
