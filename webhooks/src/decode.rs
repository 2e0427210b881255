//! Between JSON and an author's Rust types, for objects that are partial or mistyped too.

use std::any::Any;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use serde_path_to_error::Segment as SerdeSegment;

use crate::schema::{Fault, FaultKind, FieldPath, Schema, Segment, Type};
use crate::wire::clip;

/// Each repair decodes the object again.
const MAX_REPAIRS: usize = 64;

/// One of two sets of stand-ins for missing fields, which differ wherever the schema lets them.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Filler {
    /// Empty text, zero, `false`, the first choice.
    Low,
    High,
}

pub(crate) struct Decoded<T> {
    /// `None` if no repair helped.
    pub typed: Option<T>,
    /// The values that had to be left out.
    pub faults: Vec<Fault>,
}

/// Decodes an object that fits `T` as it is.
pub(crate) fn exact<T: DeserializeOwned + 'static>(object: &Value) -> Option<T> {
    let mut typed: Option<T> = None;
    match (&mut typed as &mut dyn Any).downcast_mut::<Option<Value>>() {
        // Quicker than decoding, and safe from what `crate::json` guards against.
        Some(json) => *json = Some(object.clone()),
        None => typed = T::deserialize(object).ok(),
    }
    typed
}

/// Decodes an object, leaving out the values that `T` cannot hold and standing in for those that it cannot do without.
pub(crate) fn lenient<T: DeserializeOwned + 'static>(schema: &Schema, object: &Value, filler: Filler) -> Decoded<T> {
    let mut faults = Vec::new();
    if let Some(typed) = exact(object) {
        return Decoded { typed: Some(typed), faults };
    }
    let mut object = object.clone();
    drop_mistyped(schema, &mut object, &FieldPath::root(), &mut faults);
    fill_required(schema, &mut object, filler);
    let mut dropped: Vec<Vec<Segment>> = Vec::new();
    for _ in 0..MAX_REPAIRS {
        let error = match serde_path_to_error::deserialize(&object) {
            Ok(typed) => return Decoded { typed: Some(typed), faults },
            Err(error) => error,
        };
        let mut path: Vec<Segment> = error.path().iter().map_while(segment).collect();
        let problem = error.into_inner().to_string();
        let missing = problem.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`'));
        if let Some(name) = missing
            && let Some((Some(parent), Value::Object(fields))) = locate(schema, &mut object, &path)
            && let Some(child) = parent.child(name).filter(|_| !fields.contains_key(name))
        {
            fields.insert(name.to_owned(), stand_in(child, filler));
            continue;
        }
        // serde quotes the offending value, however long it is.
        faults.push(Fault::invalid(FieldPath::from_iter(path.clone()), clip(&problem, 300)));
        // If the stand-in for a dropped value is refused too, its parent has to go.
        while dropped.contains(&path) && path.pop().is_some() {}
        let Some((last, parents)) = path.split_last() else { break };
        match (locate(schema, &mut object, parents), last) {
            (Some((_, Value::Object(fields))), Segment::Field(name)) => _ = fields.remove(name),
            (Some((_, Value::Array(items))), &Segment::Index(index)) if index < items.len() => {
                items.remove(index);
                continue;
            }
            _ => {}
        }
        dropped.push(path);
    }
    Decoded { typed: None, faults }
}

/// A typed object as the API server would hold it: no `null` for `None`, and no `.0` on whole numbers.
pub(crate) fn encode<T: Serialize>(schema: &Schema, typed: &T) -> Value {
    let mut object = serde_json::to_value(typed).unwrap_or_default();
    tidy(schema, &mut object);
    object
}

fn tidy(schema: &Schema, value: &mut Value) {
    // Beyond 2^53 a float no longer says which integer it stands for.
    const EXACT: f64 = (1u64 << 53) as f64;
    match value {
        Value::Object(fields) => fields.retain(|name, field| match field {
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

fn fill_required(schema: &Schema, value: &mut Value, filler: Filler) {
    match value {
        Value::Object(fields) => {
            for (name, field) in fields.iter_mut() {
                schema.child(name).inspect(|child| fill_required(child, field, filler));
            }
            for (name, child) in schema.required.iter().filter_map(|name| Some((name, schema.child(name)?))) {
                fields.entry(name).or_insert_with(|| stand_in(child, filler));
            }
        }
        Value::Array(items) => {
            schema
                .items
                .as_deref()
                .inspect(|schema| items.iter_mut().for_each(|item| fill_required(schema, item, filler)));
        }
        _ => {}
    }
}

fn stand_in(schema: &Schema, filler: Filler) -> Value {
    let high = filler == Filler::High;
    let choices = schema.keywords.get("enum").and_then(Value::as_array);
    if let Some(choice) = choices.and_then(|choices| if high { choices.last() } else { choices.first() }) {
        return choice.clone();
    }
    let digit = i64::from(high);
    match (schema.kind, schema.keywords.get("format").and_then(Value::as_str)) {
        (Type::Object, _) => {
            let entry =
                schema.additional.as_deref().filter(|_| high).map(|entry| ("1".into(), stand_in(entry, filler)));
            let mut object = Value::Object(Map::from_iter(entry));
            fill_required(schema, &mut object, filler);
            object
        }
        (Type::Array, _) => schema.items.iter().filter(|_| high).map(|item| stand_in(item, filler)).collect(),
        (Type::String, Some("date-time")) => json!(format!("197{digit}-01-01T00:00:00Z")),
        (Type::String, Some("date")) => json!(format!("197{digit}-01-01")),
        (Type::String, Some("byte")) => json!(if high { "AQ==" } else { "" }),
        (Type::String, _) => json!(if high { "1" } else { "" }),
        (Type::Boolean, _) => json!(high),
        _ => {
            let minimum = schema.keywords.get("minimum").and_then(Value::as_f64).unwrap_or(0.0).max(0.0);
            json!((minimum.ceil() as i64).saturating_add(digit))
        }
    }
}

fn segment(segment: &SerdeSegment) -> Option<Segment> {
    match segment {
        SerdeSegment::Map { key } | SerdeSegment::Enum { variant: key } => Some(Segment::Field(key.clone())),
        SerdeSegment::Seq { index } => Some(Segment::Index(*index)),
        SerdeSegment::Unknown => None,
    }
}

fn locate<'s, 'v>(
    schema: &'s Schema,
    object: &'v mut Value,
    path: &[Segment],
) -> Option<(Option<&'s Schema>, &'v mut Value)> {
    path.iter().try_fold((Some(schema), object), |(schema, value), segment| match segment {
        Segment::Field(name) | Segment::Key(name) => Some((schema.and_then(|s| s.child(name)), value.get_mut(name)?)),
        Segment::Index(index) => Some((schema.and_then(|s| s.items.as_deref()), value.get_mut(index)?)),
    })
}
