use super::operators::overflow;
use super::time::{duration_text, timestamp_text};
use super::{Called, charge_arguments, not_a};
use crate::cel::Error;
use crate::cel::meter::Meter;
use crate::cel::value::Val::{self, Bool, Bytes, Double, Duration, Int, Timestamp, Uint};
use crate::golang;

pub(super) fn call<'a>(name: &str, arguments: &[Val<'a>], meter: &mut Meter) -> Called<'a> {
    let [value] = arguments else { return Ok(None) };
    match name {
        "type" => return Ok(Some(Val::Type(value.type_name()))),
        _ if name == "dyn" || name == value.type_name() => return Ok(Some(value.clone())),
        _ => charge_arguments(arguments, meter)?,
    }
    Ok(Some(match (name, value) {
        ("bool", Val::String(text)) => match &**text {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => Bool(true),
            "0" | "f" | "F" | "false" | "False" | "FALSE" => Bool(false),
            _ => return Err(not_a("a bool", text)),
        },
        ("bytes", Val::String(text)) => Bytes(text.as_bytes().into()),
        ("double", &Int(number)) => Double(number as f64),
        ("double", &Uint(number)) => Double(number as f64),
        ("double", Val::String(text)) => {
            let in_range = |number: &f64| !number.is_infinite() || !text.contains(|next: char| next.is_ascii_digit());
            Double(text.parse().ok().filter(in_range).ok_or_else(|| not_a("a double", text))?)
        }
        ("int", &Uint(number)) => Int(number.try_into().map_err(|_| overflow())?),
        ("int", &Double(number)) if number.abs() < i64::MAX as f64 => Int(number as i64),
        ("int", Val::String(text)) => Int(text.parse().map_err(|_| not_a("an int", text))?),
        ("int", Timestamp(time)) => Int(time.timestamp()),
        ("int", &Duration(nanos)) => Int(nanos),
        ("uint", &Int(number)) => Uint(number.try_into().map_err(|_| overflow())?),
        ("uint", &Double(number)) if (0.0..u64::MAX as f64).contains(&number) => Uint(number as u64),
        ("uint", Val::String(text)) => {
            Uint(text.parse().ok().filter(|_| !text.starts_with('+')).ok_or_else(|| not_a("a uint", text))?)
        }
        ("int" | "uint", Double(_)) => return Err(overflow()),
        ("string", Bytes(bytes)) => {
            Val::text(str::from_utf8(bytes).map_err(|_| Error::Failed("invalid UTF-8 in bytes".into()))?)
        }
        ("string", _) => return Ok(to_text(value).map(Val::text)),
        _ => return Ok(None),
    }))
}

/// A scalar as `string()` spells it.
pub(in crate::cel) fn to_text(value: &Val) -> Option<String> {
    Some(match value {
        Val::String(text) => String::from(&**text),
        Bool(flag) => flag.to_string(),
        Int(number) => number.to_string(),
        Uint(number) => number.to_string(),
        Double(number) => golang::float(*number),
        Duration(nanos) => duration_text(*nanos),
        Timestamp(time) => timestamp_text(time),
        Val::Ip(address) => address.to_string(),
        Val::Cidr(network) => format!("{}/{}", network.address, network.length),
        Val::Semver(version) => version.to_string(),
        _ => return None,
    })
}
