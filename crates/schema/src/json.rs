//! Reading users' JSON. serde_json's own `Value` takes a map that begins with the key `$serde_json::private::RawValue`
//! for JSON inside a text, so one such key would change an object, or fail every list that holds it.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

/// A value in which every key is just a key.
pub struct Literal(pub Value);

/// Text that is borrowed from the JSON unless it has escapes.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

pub fn parse(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text).map(|Literal(value)| value)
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

impl<'de> Deserialize<'de> for Literal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue).map(Self)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut list = Vec::new();
        while let Some(Literal(item)) = items.next_element()? {
            list.push(item);
        }
        Ok(list.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some((name, Literal(value))) = entries.next_entry()? {
            fields.insert(name, value);
        }
        Ok(fields.into())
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
