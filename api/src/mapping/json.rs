//! The mappings on JSON, for programs that were written against them.

use serde_json::{Map, Value};

/// Maps a v1alpha1 object to v1.
#[deprecated(note = "use `upgrade`")]
pub fn to_v1(older: &Value) -> Value {
    with_spec(older, |from, to| {
        if let Some(message) = from.get("message") {
            to.insert("greeting".into(), Map::from_iter([("text".into(), message.clone())]).into());
        }
    })
}

/// Maps a v1 object to v1alpha1.
#[deprecated(note = "use `downgrade`")]
pub fn to_v1alpha1(newer: &Value) -> Value {
    with_spec(newer, |from, to| {
        if let Some(text) = from.get("greeting").and_then(|greeting| greeting.get("text")) {
            to.insert("message".into(), text.clone());
        }
    })
}

/// Copies what the versions share. Replicas are never clamped, which would hide edits.
fn with_spec(object: &Value, move_greeting: impl FnOnce(&Map<String, Value>, &mut Map<String, Value>)) -> Value {
    let mut mapped = pick(object, &["metadata", "status"]);
    if let Some(spec) = object.get("spec") {
        let spec = spec.as_object().map_or_else(
            || spec.clone(),
            |from| {
                let mut to = pick(spec, &["replicas"]);
                move_greeting(from, &mut to);
                to.into()
            },
        );
        mapped.insert("spec".into(), spec);
    }
    mapped.into()
}

fn pick(object: &Value, fields: &[&str]) -> Map<String, Value> {
    let mut picked = Map::new();
    picked.extend(fields.iter().filter_map(|&field| Some((field.to_owned(), object.get(field)?.clone()))));
    picked
}
