//! An object as the set of fields that field management sees. Written apart from the lossless layer's own comparison,
//! so that a fault in that one cannot hide itself.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::schema::{ListType, Schema};

/// Field names, and `[key=value]` for the items of keyed lists and sets.
pub(super) type Path = Vec<String>;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Field {
    /// An object or a keyed list.
    Parent,
    /// An item, with its keys.
    Item(Value),
    Leaf(Value),
}

pub(super) type Fields = BTreeMap<Path, Field>;

/// Every field but `apiVersion`, `kind`, `status`, and metadata other than labels and annotations.
pub(super) fn flatten(schema: &Schema, object: &Value) -> Fields {
    let mut fields = Fields::new();
    for (name, value) in object.as_object().into_iter().flatten() {
        match name.as_str() {
            "apiVersion" | "kind" | "status" => {}
            "metadata" => {
                for map in ["labels", "annotations"] {
                    for (key, text) in value[map].as_object().into_iter().flatten() {
                        fields.insert(vec![name.clone(), map.into(), key.clone()], Field::Leaf(text.clone()));
                    }
                }
            }
            _ => visit(schema.child(name), value, &mut vec![name.clone()], &mut fields),
        }
    }
    fields
}

fn visit(schema: Option<&Schema>, value: &Value, path: &mut Path, fields: &mut Fields) {
    match value {
        Value::Object(children) if !schema.is_some_and(|schema| schema.atomic_map) => {
            fields.entry(path.clone()).or_insert(Field::Parent);
            let keys = match &fields[&*path] {
                Field::Item(keys) => keys.clone(),
                _ => Value::Null,
            };
            for (name, child) in children.iter().filter(|(name, _)| keys.get(name).is_none()) {
                path.push(name.clone());
                visit(schema.and_then(|schema| schema.child(name)), child, path, fields);
                path.pop();
            }
        }
        Value::Array(items) if is_keyed(schema) => {
            fields.insert(path.clone(), Field::Parent);
            for item in items {
                let (label, keys) = identify(schema, item);
                path.push(label);
                let whole = keys == *item;
                fields.insert(path.clone(), Field::Item(keys));
                if !whole {
                    visit(schema.and_then(|schema| schema.items.as_deref()), item, path, fields);
                }
                path.pop();
            }
        }
        _ => _ = fields.entry(path.clone()).or_insert_with(|| Field::Leaf(value.clone())),
    }
}

fn is_keyed(schema: Option<&Schema>) -> bool {
    schema.is_some_and(|schema| schema.list_type != ListType::Atomic)
}

fn identify(list: Option<&Schema>, item: &Value) -> (String, Value) {
    let Some(ListType::Map(names)) = list.map(|schema| &schema.list_type) else {
        return (format!("[{item}]"), item.clone());
    };
    let keys: Map<String, Value> =
        names.iter().filter_map(|name| Some((name.clone(), item.get(name)?.clone()))).collect();
    let label: Vec<String> = keys.iter().map(|(name, key)| format!("{name}={key}")).collect();
    (format!("[{}]", label.join(",")), keys.into())
}

/// Removes the fields that `gone` picks. As in the API server, an object or a list that this empties becomes `null`.
pub(super) fn remove(schema: &Schema, object: &Value, gone: &impl Fn(&Path) -> bool) -> Value {
    fn walk(schema: Option<&Schema>, value: &mut Value, path: &mut Path, gone: &impl Fn(&Path) -> bool) {
        let mut keep = |label: String, schema: Option<&Schema>, child: &mut Value| {
            path.push(label);
            let kept = !gone(path);
            if kept {
                walk(schema, child, path, gone);
            }
            path.pop();
            kept
        };
        let emptied = match value {
            Value::Object(fields) if !fields.is_empty() => {
                fields.retain(|name, child| keep(name.clone(), schema.and_then(|schema| schema.child(name)), child));
                fields.is_empty()
            }
            Value::Array(items) if !items.is_empty() && is_keyed(schema) => {
                items.retain_mut(|item| keep(identify(schema, item).0, schema.and_then(|s| s.items.as_deref()), item));
                items.is_empty()
            }
            _ => false,
        };
        if emptied {
            *value = Value::Null;
        }
    }
    let mut object = object.clone();
    walk(Some(schema), &mut object, &mut Path::new(), gone);
    object
}

/// Puts a field of `origin` into an object, making the parents and items on the way.
pub(super) fn insert(schema: &Schema, object: &mut Value, path: &Path, origin: &Fields) -> Option<()> {
    let (mut schema, mut place) = (Some(schema), object);
    for (depth, label) in path.iter().enumerate() {
        if let Some(Field::Item(keys)) = origin.get(&path[..=depth]) {
            if place.is_null() {
                *place = Value::Array(Vec::new());
            }
            let items = place.as_array_mut()?;
            let index = items.iter().position(|item| identify(schema, item).0 == *label).unwrap_or_else(|| {
                items.push(keys.clone());
                items.len() - 1
            });
            (schema, place) = (schema.and_then(|schema| schema.items.as_deref()), &mut items[index]);
        } else {
            (place.is_null() || place.is_object()).then_some(())?;
            (schema, place) = (schema.and_then(|schema| schema.child(label)), &mut place[label]);
        }
    }
    if let Some(Field::Leaf(value)) = origin.get(path) {
        *place = value.clone();
    }
    Some(())
}

pub(super) fn show(path: &[String]) -> String {
    path.iter().flat_map(|label| [if label.starts_with('[') { "" } else { "." }, label]).skip(1).collect()
}
