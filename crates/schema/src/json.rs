//! Reading users' JSON, and what Go's clients leave out of it.

use serde_json::{Map, Value};

use crate::scanner::{Malformed, Scanner};

/// serde_json's own `Value` takes a map that begins with the key `$serde_json::private::RawValue` for JSON inside a text, so
/// one such key would change an object, or fail every list that holds it.
pub fn parse(text: &str) -> Result<Value, Malformed> {
    let mut scanner = Scanner::new(text);
    let value = scanner.value()?;
    scanner.finish().map(|()| value)
}

/// Whether a value is neither an object nor a list.
pub fn is_scalar(value: &Value) -> bool {
    !value.is_object() && !value.is_array()
}

/// As [`Map::retain`], for a walk that seldom removes anything: that one costs twice as much for each field that stays.
pub fn retain(fields: &mut Map<String, Value>, mut keeps: impl FnMut(&String, &mut Value) -> bool) {
    let mut going = Vec::new();
    for (name, field) in fields.iter_mut() {
        if !keeps(name, field) {
            going.push(name.clone());
        }
    }
    for name in going {
        fields.remove(&name);
    }
}

/// Whether Go's `omitempty` or `omitzero` would leave the value out.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(is_blank),
        Value::Array(items) => items.is_empty(),
        _ => value.is_null() || *value == false || *value == 0 || *value == "",
    }
}

/// The value as a client with Go's types may send it back.
pub fn without_blanks(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            fields.iter().filter(|(_, it)| !is_blank(it)).map(|(name, field)| (name, without_blanks(field))).collect()
        }
        Value::Array(items) => items.iter().map(without_blanks).collect(),
        other => other.clone(),
    }
}
