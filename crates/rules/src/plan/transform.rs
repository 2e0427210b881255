//! What happens to a value on its way from one field to another.

use crdhook_schema::{Schema, names};
use serde_json::{Map, Value};

use super::parts::text;
use super::{Block, Cast, Formula};

pub(crate) enum Transform {
    /// Server-side apply sends `null` for an object that it has emptied; most fields cannot hold that.
    OmitNull,
    OmitEmpty,
    /// A `null` on the right stands for no value.
    Table(Vec<(Value, Value)>, Fallback),
    Cast(Cast),
    Split(String, Cast),
    Join(String),
    ToMap {
        key: String,
        value: Option<String>,
    },
    ToList {
        key: String,
        value: Option<String>,
        cast: Cast,
    },
    Cel(Formula),
    Within(Block),
    Each(Block),
    Fit(Schema),
    /// The API server fails a conversion whose result has a label that it would refuse.
    LabelValue,
}

pub(crate) enum Fallback {
    Keep,
    Become(Value),
}

impl Transform {
    pub(super) fn apply(&self, mut value: Value, root: &Value) -> Option<Value> {
        match self {
            Self::OmitNull => Some(value).filter(|value| !value.is_null()),
            Self::OmitEmpty => Some(value).filter(|value| !is_empty(value)),
            Self::Table(rows, fallback) => match (rows.iter().find(|(from, _)| *from == value), fallback) {
                (Some((_, result)), _) | (None, Fallback::Become(result)) => {
                    (!result.is_null()).then(|| result.clone())
                }
                (None, Fallback::Keep) => Some(value),
            },
            Self::Cast(cast) => cast.apply(&value),
            Self::Split(separator, cast) => match value.as_str()? {
                "" => Some(Value::Array(Vec::new())),
                text => text.split(separator).map(|part| cast.apply(&part.into())).collect(),
            },
            Self::Join(separator) => {
                let parts: Option<Vec<_>> = value.as_array()?.iter().map(text).collect();
                Some(parts?.join(separator).into())
            }
            Self::ToMap { key, value: field } => Some(to_map(std::mem::take(value.as_array_mut()?), key, field).into()),
            Self::ToList { key, value: field, cast } => {
                let entries = std::mem::take(value.as_object_mut()?).into_iter();
                Some(
                    entries.filter_map(|(name, value)| to_item(cast.apply(&name.into())?, value, key, field)).collect(),
                )
            }
            Self::Cel(formula) => formula.evaluate(&value, root),
            Self::Within(block) => run(block, &mut value, root).then_some(value),
            Self::Each(block) => {
                match &mut value {
                    Value::Array(items) => items.retain_mut(|item| run(block, item, root)),
                    Value::Object(entries) => entries.retain(|_, entry| run(block, entry, root)),
                    _ => {}
                }
                Some(value)
            }
            Self::Fit(schema) => fit(&mut value, schema).then_some(value),
            Self::LabelValue => names::label_value(value.as_str()?).is_ok().then_some(value),
        }
    }
}

/// Removes whatever has the wrong JSON type, and says whether the value itself may stay. The API server stores a
/// converted object unchecked, and server-side apply then fails on it for good.
pub(crate) fn fit(value: &mut Value, schema: &Schema) -> bool {
    if !schema.accepts_type(value) {
        return false;
    }
    match (value, &schema.items) {
        (Value::Object(fields), _) => {
            fields.retain(|name, field| field.is_null() || schema.child(name).is_none_or(|child| fit(field, child)));
        }
        (Value::Array(items), Some(schema)) => items.retain_mut(|item| fit(item, schema)),
        _ => {}
    }
    true
}

/// Says whether anything is left: a rule may take the scope itself and have nothing to put back.
fn run(block: &Block, scope: &mut Value, root: &Value) -> bool {
    if scope.is_null() {
        return true;
    }
    block.run(scope, None, root);
    !scope.is_null()
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    }
}

/// Of two items with one key, the first stays.
fn to_map(items: Vec<Value>, key: &str, field: &Option<String>) -> Map<String, Value> {
    let mut map = Map::new();
    for item in items {
        let Value::Object(mut fields) = item else { continue };
        let name = fields.remove(key);
        let value = match field {
            Some(field) => fields.remove(field),
            None => Some(fields.into()),
        };
        if let Some((name, value)) = name.as_ref().and_then(text).zip(value) {
            map.entry(name).or_insert(value);
        }
    }
    map
}

fn to_item(name: Value, value: Value, key: &str, field: &Option<String>) -> Option<Value> {
    let mut fields = match (field, value) {
        (Some(field), value) => Map::from_iter([(field.clone(), value)]),
        (None, Value::Object(fields)) => fields,
        (None, _) => return None,
    };
    fields.insert(key.into(), name);
    Some(fields.into())
}
