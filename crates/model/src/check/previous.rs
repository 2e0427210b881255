//! The objects that the cluster is taken to hold already.

use std::collections::HashMap;

use crdhook_schema::Typed;
use serde_json::{Value, json};

use crate::scenario::LAST_APPLIED;

/// Old objects by group, kind and name.
#[derive(Default)]
pub struct Previous<'a>(HashMap<[&'a str; 3], Vec<&'a Value>>);

impl<'a> Previous<'a> {
    /// Adds an object that the cluster holds.
    pub fn add(&mut self, object: &'a Value) {
        if let Some(identity) = identity(object) {
            self.0.entry(identity).or_default().push(object);
        }
    }

    /// The old objects that this one could be an update of. A manifest without a namespace fits any.
    pub fn candidates(&self, object: &'a Value) -> Vec<&'a Value> {
        let namespace = |object: &'a Value| object["metadata"]["namespace"].as_str().filter(|name| !name.is_empty());
        let namesakes = identity(object).and_then(|identity| self.0.get(&identity)).into_iter().flatten().copied();
        // Of two with one namespace, applying them in order would leave the later.
        match namesakes.clone().rfind(|old| namespace(old) == namespace(object)) {
            Some(exact) => vec![exact],
            None => namesakes.filter(|old| namespace(old).is_none() || namespace(object).is_none()).collect(),
        }
    }
}

fn identity(object: &Value) -> Option<[&str; 3]> {
    let (group, _) = object["apiVersion"].as_str()?.split_once('/')?;
    Some([group, object["kind"].as_str()?, object["metadata"]["name"].as_str()?])
}

/// Whether the object was read from a cluster, and so has been through admission.
pub(super) fn is_export(object: &Value) -> bool {
    ["uid", "resourceVersion"].iter().any(|field| object["metadata"][field].is_string())
}

/// The `managedFields` that the cluster would have, for an object that comes without them. Webhooks read them to tell
/// a value that someone wrote from a default.
pub(super) fn presumed_managed_fields(object: &Value) -> Value {
    let applied = object["metadata"]["annotations"][LAST_APPLIED].as_str();
    let applied = applied.and_then(|text| serde_json::from_str::<Value>(text).ok());
    let written = applied.as_ref().unwrap_or(object);
    let (api_version, fields) = (&written["apiVersion"], Typed::untyped(written).to_field_set().to_fields_v1());
    json!([{"manager": "kubectl", "operation": "Update", "apiVersion": api_version, "fieldsType": "FieldsV1", "fieldsV1": fields}])
}
