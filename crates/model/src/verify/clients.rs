//! What particular clients do to an object: JSON patches of lists, and Go's `omitempty`.

use crdhook_schema::generate::random_value;
use crdhook_schema::json::{is_blank, is_scalar};
use crdhook_schema::path::{find, find_mut};
use crdhook_schema::{FieldPath, Schema};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

use super::edit::places;

/// A JSON patch that inserts, removes, moves, replaces or edits items of one list. `None` if no list has an object in it.
pub(super) fn list_patch(schema: &Schema, object: &Value, roots: fn(&str) -> bool, rng: &mut StdRng) -> Option<Value> {
    let places = places(schema, object, roots);
    let has_items = |(at, _): &&(FieldPath, _)| find(object, at).is_some_and(|list| list[0].is_object());
    let (list, schema) = *Vec::from_iter(places.iter().filter(has_items)).choose(rng)?;
    let items = find(object, list)?.as_array()?;
    let [index, other] = [(); 2].map(|()| rng.random_range(0..items.len()));
    let (item, elsewhere) = (list.index(index), list.index(other));
    let is_value = |at: &FieldPath| find(object, at).is_some_and(is_scalar);
    let fields =
        Vec::from_iter(places.iter().filter(|(at, _)| at.len() > item.len() && at.starts_with(&item) && is_value(at)));
    let edit = fields.choose(rng).and_then(|(at, schema)| Some((at, random_value((*schema)?, rng, 1))));
    let mut lookalike = items[index].clone();
    if let Some((at, value)) = &edit {
        *find_mut(&mut lookalike, &at[item.len()..])? = value.clone();
    }
    let new = random_value((*schema)?.items.as_ref()?, rng, 12);
    let put = |op: &str, path: &FieldPath, value: &Value| json!({"op": op, "path": path.pointer(), "value": value});
    let remove = json!({"op": "remove", "path": item.pointer()});
    Some(match (rng.random_range(0..10), edit) {
        (0..=2, Some((at, value))) => json!([put("replace", at, &value)]),
        (3, _) => json!([put("add", &elsewhere, &items[index])]),
        (4, _) => json!([put("add", &elsewhere, &lookalike)]),
        (5, _) => json!([remove, put("add", &list.field("-"), &lookalike)]),
        (6, _) => json!([{"op": "move", "from": item.pointer(), "path": elsewhere.pointer()}]),
        (7, _) => json!([put("replace", &item, &new)]),
        (8, _) => json!([remove]),
        _ => json!([put("add", &elsewhere, &new)]),
    })
}

/// Leaves out the optional fields that are empty or zero, as a client with Go's types does.
pub(super) fn omit_empty(schema: &Schema, value: &mut Value) {
    match (value, &schema.items) {
        (Value::Object(fields), _) => fields.retain(|name, field| {
            schema.child(name).into_iter().for_each(|child| omit_empty(child, field));
            !(is_blank(field) && schema.properties.contains_key(name) && !schema.required.contains(name))
        }),
        (Value::Array(items), Some(item)) => items.iter_mut().for_each(|each| omit_empty(item, each)),
        _ => {}
    }
}
