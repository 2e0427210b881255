//! JSON to and from text. The API server has no such functions; conversion rules need them for annotations.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Number, Value};

use super::conversions::to_text;
use super::{Called, charge_arguments, not_a};
use crate::cel::meter::Meter;
use crate::cel::value::Val;
use crate::cel::{Error, Result};

pub(super) fn call<'a>(name: &str, arguments: &[Val<'a>], meter: &mut Meter) -> Called<'a> {
    charge_arguments(arguments, meter)?;
    match (name, arguments) {
        ("json.decode", [Val::String(text)]) => {
            owned(crate::json::parse(text).map_err(|_| not_a("JSON", text))?, meter).map(Some)
        }
        ("json.encode", [value]) => {
            let text = write_json(value, meter)?.unwrap_or_default().to_string();
            meter.charge_text(text.len())?;
            Ok(Some(Val::text(text)))
        }
        _ => Ok(None),
    }
}

/// Unlike [`read`](crate::cel::value::read), makes a value that outlives the JSON.
fn owned<'a>(value: Value, meter: &mut Meter) -> Result<Val<'a>> {
    meter.charge(1)?;
    match value {
        Value::Null => Ok(Val::Null),
        Value::Bool(flag) => Ok(Val::Bool(flag)),
        Value::Number(number) => Ok(Val::number(&number)),
        Value::String(text) => Ok(Val::text(text)),
        Value::Array(items) => Val::list(items.into_iter().map(|item| owned(item, meter)).collect::<Result<_>>()?),
        Value::Object(fields) => {
            let entries = fields.into_iter().map(|(key, field)| Ok((Val::text(key), owned(field, meter)?)));
            Val::map(entries.collect::<Result<Vec<_>>>()?)
        }
    }
}

/// A value as JSON; `None` for an empty optional.
pub(in crate::cel) fn write_json(value: &Val, meter: &mut Meter) -> Result<Option<Value>> {
    meter.charge(1)?;
    Ok(Some(match value {
        Val::Optional(None) => return Ok(None),
        Val::Optional(Some(value)) => return write_json(value, meter),
        Val::Null => Value::Null,
        Val::Bool(flag) => (*flag).into(),
        Val::Int(number) => (*number).into(),
        Val::Uint(number) => (*number).into(),
        // As Go writes it.
        Val::Double(number) if number.fract() == 0.0 && number.abs() < 1e15 => (*number as i64).into(),
        Val::Double(number) => {
            Number::from_f64(*number).ok_or_else(|| Error::Failed(format!("JSON cannot hold {number}")))?.into()
        }
        Val::Bytes(bytes) => {
            meter.charge_text(bytes.len())?;
            BASE64_STANDARD.encode(bytes).into()
        }
        Val::List(list) => list
            .iter()
            .filter_map(|item| item.and_then(|item| write_json(&item, meter)).transpose())
            .collect::<Result<_>>()?,
        Val::Map(map) => {
            let mut fields = serde_json::Map::new();
            for entry in map.entries() {
                let (key, value) = entry?;
                let key = text(&key, meter)?;
                fields.extend(write_json(&value, meter)?.map(|value| (key, value)));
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
