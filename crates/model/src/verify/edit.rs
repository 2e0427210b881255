//! Random changes to an object: a client's edits, and damage.

use crdhook_schema::generate::{Shape, random_object, random_value};
use crdhook_schema::path::{self, find, find_mut, is_envelope, root};
use crdhook_schema::{FieldPath, ListType, Schema, Typed, Version};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use serde_json::{Value, json};

/// The path of each value in the top-level fields that `roots` picks, with its schema. Parents come first.
pub(super) fn places<'s>(
    schema: &'s Schema,
    object: &Value,
    roots: fn(&str) -> bool,
) -> Vec<(FieldPath, Option<&'s Schema>)> {
    let mut found = Vec::new();
    Typed::new(schema, object).walk(&mut |path, Typed { schema, .. }| {
        let is_picked = !path.is_empty() && roots(root(path));
        found.extend(is_picked.then(|| (path.to_static(), schema)));
        is_picked || path.is_empty()
    });
    found
}

pub(super) fn is_content(field: &str) -> bool {
    !is_envelope(field) && !is_status(field)
}

pub(super) fn is_status(field: &str) -> bool {
    field == "status"
}

/// Changes, adds, removes or reorders one thing, as a client might.
pub(super) fn edit(
    schema: &Schema,
    object: &mut Value,
    roots: fn(&str) -> bool,
    constants: &[Value],
    rng: &mut StdRng,
) {
    let places = places(schema, object, roots);
    let Some((path, Some(place))) = places.choose(rng) else { return };
    let Some(value) = find_mut(object, path) else { return };
    let mut fresh = random_value(place, rng, 8);
    plant(Some(place), &mut fresh, constants, rng);
    match (value, fresh, rng.random_range(0..5)) {
        (_, _, 0) => _ = path::remove(object, path),
        (Value::Array(items), _, 1) => items.shuffle(rng),
        (Value::Array(items), _, 2) => items.truncate(items.len().div_ceil(3)),
        (Value::Array(items), Value::Array(mut fresh), _) => {
            let index = rng.random_range(0..=items.len());
            fresh.pop().into_iter().for_each(|item| items.insert(index, item));
        }
        (Value::Object(fields), Value::Object(fresh), _) => {
            fields.extend(fresh.into_iter().find(|(name, _)| !fields.contains_key(name)));
        }
        (value, fresh, _) => *value = fresh,
    }
}

/// Removes some of the fields and items, as a manifest that names only a part of an object does.
pub(super) fn thin(schema: &Schema, object: &mut Value, roots: fn(&str) -> bool, rng: &mut StdRng) {
    let chance = rng.random_range(0.05..0.4);
    let places = places(schema, object, roots);
    let is_required = |path: &FieldPath| {
        let (parents, last) = path.split_at(path.len() - 1);
        let parent = schema.at(parents).filter(|_| !parents.is_empty());
        parent.is_none_or(|parent| parent.requires(root(last)))
    };
    for (path, _) in places.iter().rev() {
        if rng.random_bool(chance) && !is_required(path) {
            path::remove(object, path);
        }
    }
}

/// A random object, with some of the constants in it.
pub(super) fn planted_object(version: &Version, constants: &[Value], rng: &mut StdRng) -> Value {
    let mut object = random_object(version, rng, Shape::Whole);
    for (name, field) in object.as_object_mut().into_iter().flatten().filter(|(name, _)| is_content(name)) {
        plant(version.schema.child(name), field, constants, rng);
    }
    object
}

/// Puts in values that the mappings treat specially, which chance alone would never hit on.
fn plant(schema: Option<&Schema>, value: &mut Value, constants: &[Value], rng: &mut StdRng) {
    let Some(schema) = schema.filter(|_| !constants.is_empty()) else { return };
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(name, it)| plant(schema.child(name), it, constants, rng)),
        Value::Array(items) => items.iter_mut().for_each(|it| plant(schema.items.as_deref(), it, constants, rng)),
        _ if schema.keywords.contains_key("enum") || schema.keywords.contains_key("pattern") => {}
        _ if rng.random_bool(0.35) => {
            let fitting: Vec<&Value> = constants.iter().filter(|constant| schema.accepts_type(constant)).collect();
            fitting.choose(rng).into_iter().for_each(|constant| *value = (*constant).clone());
        }
        _ => {}
    }
}

/// Makes one of the object's lists long, with numbered copies of its smallest item.
pub(super) fn lengthen(schema: &Schema, object: &mut Value, rng: &mut StdRng) {
    const SMALL: usize = 200;
    let mut lists = places(schema, object, is_content);
    lists.retain(|(path, _)| find(object, path).and_then(Value::as_array).is_some_and(|items| !items.is_empty()));
    let Some((path, Some(list))) = lists.choose(rng) else { return };
    let Some(Value::Array(items)) = find_mut(object, path) else { return };
    let size = |item: &&Value| item.to_string().len();
    let Some(model) = items.iter().min_by_key(size).filter(|item| size(item) < SMALL).cloned() else { return };
    let numbered = |schema: Option<&Schema>, value: &mut Value, number: usize| match value {
        _ if schema.is_some_and(|schema| schema.keywords.contains_key("enum")) => {}
        Value::String(text) => *text = format!("item{number}"),
        Value::Number(_) => *value = (100 + number).into(),
        _ => {}
    };
    let most = list.count("maxItems").unwrap_or(usize::MAX);
    let item_schema = list.items.as_deref();
    for number in items.len()..most.min(*[30, 80, 80, 300].choose(rng).unwrap_or(&30)) {
        let mut item = model.clone();
        match &mut item {
            Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| {
                if field.is_string() || matches!(&list.list_type, ListType::Map(keys) if keys.contains(name)) {
                    numbered(item_schema.and_then(|item| item.child(name)), field, number);
                }
            }),
            scalar => numbered(item_schema, scalar, number),
        }
        items.push(item);
    }
}

/// Gives a value the wrong type, or adds an unknown field.
pub(super) fn garble(schema: &Schema, object: &Value, rng: &mut StdRng) -> Value {
    let mut garbled = object.clone();
    match places(schema, object, is_content).choose(rng).and_then(|(path, _)| find_mut(&mut garbled, path)) {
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
