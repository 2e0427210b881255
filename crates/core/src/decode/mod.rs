//! Between JSON and an author's Rust types, for objects that are partial or mistyped too.

mod fit;
mod ignored;
mod probe;
mod stand_in;

use std::any::Any;
use std::borrow::Cow;

use crdhook_schema::message::clip;
use crdhook_schema::{Fault, FaultKind, FieldPath, Schema, Segment, json, path};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;
use serde_json::{Map, Value};
use serde_path_to_error::Segment as SerdeSegment;

pub(crate) use self::fit::Fit;
pub(crate) use self::ignored::Ignored;
pub(crate) use self::probe::{Expected, expected_at};
pub(crate) use self::stand_in::Filler;
use self::stand_in::{fill_required, stand_in};

/// Each repair decodes the object again.
const MAX_REPAIRS: usize = 64;

/// The metadata that clients write. The API server fills in the rest.
pub(crate) const WRITTEN_METADATA: [&str; 7] =
    ["name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences"];

/// How much of an object a function is given.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    Whole,
    /// No status, and of the metadata only [what clients write](WRITTEN_METADATA).
    Written,
    /// Empty metadata and no status, which spares parsing and copying them.
    Content,
}

pub(crate) struct Decoded<T> {
    /// `None` if no repair helped.
    pub typed: Option<T>,
    /// The values that had to be left out.
    pub faults: Vec<Fault>,
    pub has_stand_ins: bool,
}

/// Decodes an object that fits `T` as it is.
pub(crate) fn exact<T: DeserializeOwned + 'static>(object: &Value, extent: Extent) -> Option<T> {
    let mut typed: Option<T> = None;
    match ((&mut typed as &mut dyn Any).downcast_mut::<Option<Value>>(), extent) {
        // Quicker than decoding, and safe from what `crdhook_schema::json` guards against.
        (Some(json), _) => *json = Some(owned(object, extent)),
        (None, Extent::Whole) => typed = T::deserialize(object).ok(),
        (None, _) => {
            typed = T::deserialize(MapDeserializer::new(content(object, &metadata(object, extent)))).ok();
        }
    }
    typed
}

fn content<'a>(object: &'a Value, metadata: &'a Value) -> impl Iterator<Item = (&'a str, &'a Value)> {
    let fields = object.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value));
    fields.filter(|(name, _)| !matches!(*name, "metadata" | "status")).chain([("metadata", metadata)])
}

fn metadata(object: &Value, extent: Extent) -> Cow<'_, Value> {
    let is_given = |name: &String| WRITTEN_METADATA.contains(&name.as_str());
    match (extent, &object["metadata"]) {
        (Extent::Content, _) | (_, Value::Null) => Cow::Owned(Map::new().into()),
        (Extent::Written, Value::Object(fields)) if !fields.keys().all(is_given) => {
            let given = fields.iter().filter(|(name, _)| is_given(name));
            Cow::Owned(given.map(|(name, value)| (name, value.clone())).collect())
        }
        (_, metadata) => Cow::Borrowed(metadata),
    }
}

fn owned(object: &Value, extent: Extent) -> Value {
    match extent {
        Extent::Whole => object.clone(),
        _ => content(object, &metadata(object, extent)).map(|(name, value)| (name, value.clone())).collect(),
    }
}

/// Decodes an object, leaving out the values that `T` cannot hold and standing in for those that it cannot do without.
pub(crate) fn lenient<T: DeserializeOwned + 'static>(
    schema: &Schema,
    object: &Value,
    extent: Extent,
    filler: Filler,
) -> Decoded<T> {
    let mut faults = Vec::new();
    if let Some(typed) = exact(object, extent) {
        return Decoded { typed: Some(typed), faults, has_stand_ins: false };
    }
    let mut object = owned(object, extent);
    drop_mistyped(schema, &mut object, &FieldPath::root(), &mut faults);
    let mut has_stand_ins = fill_required(schema, &mut object, filler);
    let mut dropped: Vec<FieldPath> = Vec::new();
    for _ in 0..MAX_REPAIRS {
        let error = match serde_path_to_error::deserialize(&object) {
            Ok(typed) => return Decoded { typed: Some(typed), faults, has_stand_ins },
            Err(error) => error,
        };
        let mut path = path_of(&error);
        let problem = error.into_inner().to_string();
        if let Some(name) = missing_field(&problem)
            && let (Some(parent), Some(Value::Object(fields))) = (schema.at(&path), path::find_mut(&mut object, &path))
            && let Some(child) = parent.child(name).filter(|_| !fields.contains_key(name))
        {
            fields.insert(name.to_owned(), stand_in(child, filler));
            has_stand_ins = true;
            continue;
        }
        // serde quotes the offending value, however long it is.
        faults.push(Fault::invalid(path.clone(), clip(&problem, 300)));
        // If the stand-in for a dropped value is refused too, its parent has to go.
        while dropped.contains(&path) && path.pop().is_some() {}
        let Some(last) = path.last() else { break };
        // The next item takes a removed one's index, and has not been tried yet.
        if path::remove(&mut object, &path).is_none() || last.name().is_some() {
            dropped.push(path);
        }
    }
    Decoded { typed: None, faults, has_stand_ins }
}

/// A typed object as the API server would hold it: no `null` for `None`, and no `.0` on whole numbers.
pub(crate) fn encode<T: Serialize>(schema: &Schema, typed: &T) -> Value {
    let mut object = serde_json::to_value(typed).unwrap_or_default();
    // A `Value` widens an `f32`, which turns 0.1 into 0.10000000149011612. Text has the digits that were meant.
    if has_float(&object) {
        return from_encoded(schema, &serde_json::to_string(typed).unwrap_or_default());
    }
    tidy(schema, &mut object);
    object
}

/// As [`encode`], for a typed object that has been written as text.
pub(crate) fn from_encoded(schema: &Schema, text: &str) -> Value {
    let mut object = json::parse(text).unwrap_or_default();
    tidy(schema, &mut object);
    object
}

fn has_float(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(has_float),
        Value::Array(items) => items.iter().any(has_float),
        other => other.is_f64(),
    }
}

fn tidy(schema: &Schema, value: &mut Value) {
    // Beyond 2^53 a float no longer says which integer it stands for.
    const EXACT: f64 = (1u64 << 53) as f64;
    match value {
        Value::Object(fields) => json::retain(fields, |name, field| match field {
            // A nullable field's `None` is taken as absent; a `null` that the object really had is saved and restored.
            Value::Null => !schema.properties.contains_key(name),
            Value::String(_) | Value::Bool(_) => true,
            _ => {
                schema.child(name).inspect(|child| tidy(child, field));
                true
            }
        }),
        Value::Array(items) => {
            schema.items.as_deref().inspect(|schema| items.iter_mut().for_each(|item| tidy(schema, item)));
        }
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < EXACT) {
                *value = Value::from(whole as i64);
            }
        }
        _ => {}
    }
}

fn drop_mistyped(schema: &Schema, value: &mut Value, path: &FieldPath, faults: &mut Vec<Fault>) {
    let mut keep = |schema: &Schema, value: &mut Value, path: FieldPath| {
        let fits = schema.accepts_type(value);
        if fits {
            drop_mistyped(schema, value, &path, faults);
        } else if !value.is_null() {
            faults.push(Fault::new(FaultKind::TypeInvalid, path, "has the wrong type"));
        }
        fits
    };
    match value {
        Value::Object(fields) => {
            fields.retain(|name, field| schema.child(name).is_none_or(|child| keep(child, field, path.field(name))));
        }
        Value::Array(items) => {
            let Some(item_schema) = &schema.items else { return };
            let mut indices = 0..;
            items.retain_mut(|item| keep(item_schema, item, path.index(indices.next().unwrap_or_default())));
        }
        _ => {}
    }
}

fn path_of(error: &serde_path_to_error::Error<serde_json::Error>) -> FieldPath {
    let segments = error.path().iter().map_while(|segment| match segment {
        SerdeSegment::Map { key } | SerdeSegment::Enum { variant: key } => Some(Segment::Field(key.clone().into())),
        SerdeSegment::Seq { index } => Some(Segment::Index(*index)),
        SerdeSegment::Unknown => None,
    });
    segments.collect()
}

fn missing_field(problem: &str) -> Option<&str> {
    problem.strip_prefix("missing field `")?.strip_suffix('`')
}
