//! The objects that the cluster is taken to hold already.

use std::collections::HashMap;
use std::path::Path;

use crdhook_schema::Typed;
use crdhook_schema::write::metadata::last_applied_text;
use serde_json::{Value, json};

/// Old objects by group, kind and name.
#[derive(Default)]
pub struct Previous<'a>(HashMap<[&'a str; 3], Vec<Old<'a>>>);

struct Old<'a> {
    object: &'a Value,
    /// Its file's path in the old tree.
    place: &'a Path,
    /// Whether the new tree has its successor in the same file.
    is_claimed: bool,
}

impl<'a> Previous<'a> {
    /// Adds an object that the cluster holds.
    pub fn add(&mut self, object: &'a Value, place: &'a Path) {
        if let Some(identity) = identity(object) {
            self.0.entry(identity).or_default().push(Old { object, place, is_claimed: false });
        }
    }

    /// Keeps the old object in this one's place from its namesakes elsewhere, which are for other clusters.
    pub fn claim(&mut self, object: &'a Value, place: &Path) {
        for old in identity(object).and_then(|identity| self.0.get_mut(&identity)).into_iter().flatten() {
            old.is_claimed |= old.place == place && may_share_namespace(old.object, object);
        }
    }

    /// The old objects that this one could be an update of: those in its own place, or else any that are not claimed.
    pub fn candidates(&self, object: &'a Value, place: &Path) -> Vec<&'a Value> {
        let namesakes = identity(object).and_then(|identity| self.0.get(&identity)).into_iter().flatten();
        let mut fitting = Vec::from_iter(namesakes.filter(|old| may_share_namespace(old.object, object)));
        let is_in_place = fitting.iter().any(|old| old.place == place);
        fitting.retain(|old| if is_in_place { old.place == place } else { !old.is_claimed });
        let is_exact = |old: &&Old| namespace(old.object) == namespace(object);
        if let Some(last) = fitting.iter().copied().rfind(is_exact) {
            // Of two in one file, applying them in order would leave the later.
            fitting.retain(|old| is_exact(old) && old.place != last.place && old.object != last.object);
            fitting.push(last);
        }
        fitting.into_iter().map(|old| old.object).collect()
    }
}

fn namespace(object: &Value) -> Option<&str> {
    object["metadata"]["namespace"].as_str().filter(|name| !name.is_empty())
}

/// A manifest without a namespace fits any.
fn may_share_namespace(one: &Value, other: &Value) -> bool {
    namespace(one).zip(namespace(other)).is_none_or(|(one, other)| one == other)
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
    let applied = last_applied_text(object).and_then(|text| serde_json::from_str::<Value>(text).ok());
    let written = applied.as_ref().unwrap_or(object);
    let (api_version, fields) = (&written["apiVersion"], Typed::untyped(written).to_field_set().to_fields_v1());
    json!([{"manager": "kubectl", "operation": "Update", "apiVersion": api_version, "fieldsType": "FieldsV1", "fieldsV1": fields}])
}
