//! Values for the fields that an object lacks and an author's type cannot do without.

use crdhook_schema::{Schema, Type};
use serde_json::{Map, Value, json};

/// A set of stand-ins. The sets differ wherever the schema lets them.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Filler {
    /// Empty text, zero, `false`, the first choice.
    Low,
    /// One, `true`, the last choice.
    High,
    /// This number, or as near to it as the schema allows; the middle choice.
    Far(i64),
}

/// Fills in what the schema requires, and says whether anything was missing.
pub(super) fn fill_required(schema: &Schema, value: &mut Value, filler: Filler) -> bool {
    let mut filled = false;
    match (value, &schema.items) {
        (Value::Object(fields), _) => {
            for (name, field) in fields.iter_mut() {
                filled |= schema.child(name).is_some_and(|child| fill_required(child, field, filler));
            }
            for (name, child) in schema.required.iter().filter_map(|name| Some((name, schema.child(name)?))) {
                filled |= !fields.contains_key(name);
                fields.entry(name).or_insert_with(|| stand_in(child, filler));
            }
        }
        (Value::Array(items), Some(schema)) => {
            items.iter_mut().for_each(|item| filled |= fill_required(schema, item, filler));
        }
        _ => {}
    }
    filled
}

pub(super) fn stand_in(schema: &Schema, filler: Filler) -> Value {
    let high = filler != Filler::Low;
    if let Some(choices) = schema.choices() {
        let index = match filler {
            Filler::Low => 0,
            Filler::High => choices.len() - 1,
            Filler::Far(_) => choices.len() / 2,
        };
        return choices[index].clone();
    }
    let digit = i64::from(high);

    match (schema.kind, schema.text("format"), filler) {
        (Type::Object, ..) => {
            let entry =
                schema.additional.as_deref().filter(|_| high).map(|entry| ("1".into(), stand_in(entry, filler)));
            let mut object = Value::Object(Map::from_iter(entry));
            fill_required(schema, &mut object, filler);
            object
        }
        (Type::Array, ..) => schema.items.iter().filter(|_| high).map(|item| stand_in(item, filler)).collect(),
        (Type::String, Some("date-time"), _) => json!(format!("197{digit}-01-01T00:00:00Z")),
        (Type::String, Some("date"), _) => json!(format!("197{digit}-01-01")),
        (Type::String, Some("byte"), _) => json!(if high { "AQ==" } else { "" }),
        (Type::String, _, Filler::Far(ceiling)) => json!(ceiling.to_string()),
        (Type::String, ..) => json!(if high { "1" } else { "" }),
        (Type::Boolean, ..) => json!(high),
        (.., Filler::Far(ceiling)) => {
            json!(schema.bound("maximum").map_or(ceiling, |maximum| ceiling.min(maximum as i64)))
        }
        _ => json!((schema.bound("minimum").unwrap_or(0.0).max(0.0).ceil() as i64).saturating_add(digit)),
    }
}
