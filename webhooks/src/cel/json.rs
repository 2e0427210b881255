//! Between JSON and CEL values.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use serde_json::{Number, Value};

use super::collections::{List, Map};
use super::library::{parse_timestamp, to_text};
use super::meter::Meter;
use super::value::{Text, Val};
use super::{Error, Result, failed};
use crate::schema::{Schema, Type, format, shown};

/// A view of JSON, typed by its schema where it has one.
pub(super) fn read<'a>(value: &'a Value, schema: Option<&'a Schema>) -> Result<Val<'a>> {
    let kind = schema.map_or(Type::Any, |schema| schema.kind);
    Ok(match value {
        Value::Null => Val::Null,
        Value::Bool(flag) => Val::Bool(*flag),
        Value::Number(number) => match (kind, number.as_i64(), number.as_u64()) {
            (Type::Integer | Type::IntOrString, None, _) => return failed("invalid data, expected int, got float64"),
            (Type::Number, ..) | (_, None, None) => Val::Double(number.as_f64().unwrap_or_default()),
            (_, Some(number), _) => Val::Int(number),
            (_, None, Some(number)) => Val::Uint(number),
        },
        Value::String(text) => {
            let format = schema.filter(|_| kind == Type::String).and_then(|schema| schema.keywords.get("format"));
            let format = format.and_then(Value::as_str).unwrap_or_default();
            let typed = match format {
                "duration" => format::duration(text).map(Val::Duration),
                "date" => parse_timestamp(&format!("{text}T00:00:00Z")).map(Val::Timestamp),
                "date-time" => parse_timestamp(text).map(Val::Timestamp),
                // The API server validates the standard alphabet, yet decodes the URL-safe one.
                "byte" => BASE64_URL_SAFE.decode(text).ok().map(|bytes| Val::Bytes(bytes.into())),
                _ => Some(Val::String(Text::Borrowed(text))),
            };
            typed.ok_or_else(|| Error::Failed(format!("Invalid {format} formatted string {}", shown(value))))?
        }
        Value::Array(_) if kind == Type::String => return failed("invalid data, expected string, got a list"),
        Value::Array(items) => Val::List(List::Json(items, schema)),
        Value::Object(fields) => Val::Map(Map::Json(fields, schema)),
    })
}

/// A value as JSON; `None` for an empty optional.
pub(super) fn write(value: &Val, meter: &mut Meter) -> Result<Option<Value>> {
    meter.charge(1)?;
    Ok(Some(match value {
        Val::Optional(None) => return Ok(None),
        Val::Optional(Some(value)) => return write(value, meter),
        Val::Null => Value::Null,
        Val::Bool(flag) => (*flag).into(),
        Val::Int(number) => (*number).into(),
        Val::Uint(number) => (*number).into(),
        Val::Double(number) => {
            Number::from_f64(*number).ok_or_else(|| Error::Failed(format!("JSON cannot hold {number}")))?.into()
        }
        Val::Bytes(bytes) => {
            meter.charge_text(bytes.len())?;
            BASE64_STANDARD.encode(bytes).into()
        }
        Val::List(list) => list
            .iter()
            .filter_map(|item| item.and_then(|item| write(&item, meter)).transpose())
            .collect::<Result<_>>()?,
        Val::Map(map) => {
            let mut fields = serde_json::Map::new();
            for entry in map.entries() {
                let (key, value) = entry?;
                let key = text(&key, meter)?;
                fields.extend(write(&value, meter)?.map(|value| (key, value)));
            }
            fields.into()
        }
        _ => text(value, meter)?.into(),
    }))
}

fn text(value: &Val, meter: &mut Meter) -> Result<String> {
    let text = to_text(value).ok_or_else(|| Error::Failed(format!("JSON cannot hold a {}", value.type_name())))?;
    meter.charge(text.len() / 10)?;
    Ok(text)
}
