//! Random changes to an object: a client's edits, and damage.

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

use crate::schema::{ListType, Schema};

/// A JSON pointer to each value in the object's content, with its schema.
pub(super) fn places<'s>(schema: &'s Schema, object: &Value) -> Vec<(String, Option<&'s Schema>)> {
    fn visit<'s>(schema: Option<&'s Schema>, value: &Value, at: String, found: &mut Vec<(String, Option<&'s Schema>)>) {
        found.push((at.clone(), schema));
        match value {
            Value::Object(fields) => fields.iter().for_each(|(name, field)| {
                visit(schema.and_then(|schema| schema.child(name)), field, beneath(&at, name), found);
            }),
            Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| {
                visit(schema.and_then(|schema| schema.items.as_deref()), item, format!("{at}/{index}"), found);
            }),
            _ => {}
        }
    }
    let mut found = Vec::new();
    for (name, value) in object.as_object().into_iter().flatten() {
        if !matches!(name.as_str(), "apiVersion" | "kind" | "metadata" | "status") {
            visit(schema.child(name), value, beneath("", name), &mut found);
        }
    }
    found
}

pub(super) fn beneath(pointer: &str, name: &str) -> String {
    format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"))
}

pub(super) fn remove_at(object: &mut Value, pointer: &str) {
    let Some((parent, last)) = pointer.rsplit_once('/') else { return };
    match (object.pointer_mut(parent), last.parse::<usize>()) {
        (Some(Value::Object(fields)), _) => _ = fields.remove(&last.replace("~1", "/").replace("~0", "~")),
        (Some(Value::Array(items)), Ok(index)) if index < items.len() => _ = items.remove(index),
        _ => {}
    }
}

/// Changes, adds, removes or reorders one thing, as a client might, leaving the annotations alone.
pub(super) fn edit(schema: &Schema, object: &Value, rng: &mut StdRng) -> Value {
    let mut edited = object.clone();
    let places = places(schema, object);
    let Some((pointer, Some(place))) = places.choose(rng) else { return edited };
    let Some(value) = edited.pointer_mut(pointer) else { return edited };
    match (value, place.generate(rng, 8), rng.random_range(0..4)) {
        (_, _, 0) => remove_at(&mut edited, pointer),
        (Value::Array(items), _, 1) => items.reverse(),
        (Value::Array(items), Value::Array(mut fresh), _) => {
            let index = rng.random_range(0..=items.len());
            fresh.pop().into_iter().for_each(|item| items.insert(index, item));
        }
        (Value::Object(fields), Value::Object(fresh), _) => {
            fields.extend(fresh.into_iter().find(|(name, _)| !fields.contains_key(name)));
        }
        (value, fresh, _) => *value = fresh,
    }
    if keys_are_sound(schema, &edited) { edited } else { object.clone() }
}

/// The API server refuses a keyed list whose keys repeat or are missing.
pub(super) fn keys_are_sound(schema: &Schema, object: &Value) -> bool {
    places(schema, object).into_iter().all(|(pointer, place)| {
        let (Some(place), Some(Value::Array(items))) = (place, object.pointer(&pointer)) else { return true };
        let keys: Option<Vec<Vec<&Value>>> = match &place.list_type {
            ListType::Atomic => return true,
            ListType::Set => Some(items.iter().map(|item| vec![item]).collect()),
            ListType::Map(names) => {
                items.iter().map(|item| names.iter().map(|name| item.get(name)).collect()).collect()
            }
        };
        keys.is_some_and(|keys| keys.iter().enumerate().all(|(index, key)| !keys[..index].contains(key)))
    })
}

/// Gives a value the wrong type, or adds an unknown field.
pub(super) fn garble(schema: &Schema, object: &Value, rng: &mut StdRng) -> Value {
    let mut garbled = object.clone();
    match places(schema, object).choose(rng).and_then(|(pointer, _)| garbled.pointer_mut(pointer)) {
        Some(Value::Object(fields)) if rng.random() => _ = fields.insert("unknown field".into(), junk(rng)),
        Some(value) => *value = junk(rng),
        None => {}
    }
    garbled
}

/// Cuts, replaces or removes some of the annotations.
pub(super) fn damage_annotations(object: &mut Value, rng: &mut StdRng) {
    let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") else { return };
    annotations.retain(|_, value| {
        let text = value.as_str().unwrap_or_default();
        match rng.random_range(0..6) {
            0 => return false,
            1 => *value = text[..text.floor_char_boundary(text.len() / 2)].into(),
            2 => *value = junk(rng).to_string().into(),
            _ => {}
        }
        true
    });
}

fn junk(rng: &mut StdRng) -> Value {
    let choices =
        [json!("text"), json!(-1), json!(0.5), json!(u64::MAX), json!(true), json!([1, {}]), json!({"a": []})];
    choices.choose(rng).cloned().unwrap_or_default()
}
