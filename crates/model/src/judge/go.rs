//! What Go's types do to any object that passes through them, and no client can mind.

use crdhook_schema::json::is_blank;
use crdhook_schema::{ListType, Quantity, Schema, Version, golang};
use serde_json::{Value, json};

use super::{Difference, Judge};

impl Judge<'_> {
    /// Whether somebody else's webhook converts, and the difference is only in zero values or in spelling.
    pub fn is_harmless(&self, version: &Version, Difference { path, expected, actual }: &Difference) -> bool {
        let Some((last, parent)) = path.split_last().filter(|_| self.backend.may_have_go_types()) else { return false };
        let Some((parent, schema)) = version.schema.at(parent).zip(version.schema.at(path)) else { return false };
        let is_required = last.name().is_some_and(|name| parent.required.iter().any(|it| it == name));
        match [expected, actual].map(|side| {
            side.clone().map(|mut value| {
                drop_zeros(schema, &mut value);
                value
            })
        }) {
            [Some(expected), Some(actual)] => expected == actual || is_respelling(&expected, &actual),
            [Some(gone), None] => parent.has_property(last) && !is_required && says_nothing(schema, &gone),
            [None, come] => parent.has_property(last) && come.is_some_and(|come| says_nothing(schema, &come)),
        }
    }
}

/// Removes the zero values and empty structs that Go drops and adds freely. A zero that overrides a default stays, and so
/// does one that is required or is a list's key.
pub(super) fn drop_zeros(schema: &Schema, value: &mut Value) {
    drop_zeros_but(schema, value, &[]);
}

fn drop_zeros_but(schema: &Schema, value: &mut Value, keys: &[String]) {
    match (value, &schema.items) {
        (Value::Object(fields), _) => fields.retain(|name, field| {
            let Some(child) = schema.child(name).filter(|_| name != "metadata") else { return true };
            drop_zeros(child, field);
            let may_go =
                schema.properties.contains_key(name) && !schema.required.contains(name) && !keys.contains(name);
            !(may_go && says_nothing(child, field))
        }),
        (Value::Array(items), Some(item)) => {
            let keys = if let ListType::Map(keys) = &schema.list_type { &keys[..] } else { &[] };
            items.iter_mut().for_each(|each| drop_zeros_but(item, each, keys));
        }
        _ => {}
    }
}

/// Whether it is a zero value with no default to override, or an empty struct as the API server fills it in.
fn says_nothing(schema: &Schema, value: &Value) -> bool {
    let mut defaults = json!({});
    schema.apply_defaults(&mut defaults);
    let is_filler = |(name, field): (&String, &Value)| {
        defaults.get(name) == Some(field) || schema.properties.get(name).is_some_and(|child| says_nothing(child, field))
    };
    schema.default.is_none() && value.as_object().map_or(is_blank(value), |fields| fields.iter().all(is_filler))
}

/// Whether the two are one duration, one quantity, or one time to the second, which is all that `metav1.Time` keeps.
pub(crate) fn is_respelling(one: &Value, other: &Value) -> bool {
    fn are_same<T: PartialEq>(values: [&Value; 2], read: impl Fn(&str) -> Option<T>) -> bool {
        let [one, other] = values.map(|value| read(&value.as_str().map_or(value.to_string(), String::from)));
        one.is_some() && one == other
    }
    let second = |text: &str| chrono::DateTime::parse_from_rfc3339(text).ok().map(|time| time.timestamp());
    let amount = |text: &str| text.parse().ok().map(Quantity::billionths);
    other.is_string()
        && (are_same([one, other], golang::duration)
            || are_same([one, other], amount)
            || are_same([one, other], second))
}
