//! One value in two spellings. A cast is exact or gives nothing: it never rounds.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Number, Value};

use super::parts::text;
use crate::schema::{Type, golang};

const SECOND: i64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::rules) enum Form {
    /// A value of that type, standing for itself.
    Plain(Type),
    /// Text that holds JSON.
    Json,
    /// Text that holds other text in base64.
    Base64,
    /// Text such as `1h30m`.
    Duration,
    /// A whole number of units, each this many nanoseconds long.
    Count(i64),
}

#[derive(Clone, Copy)]
pub(in crate::rules) struct Cast {
    pub(in crate::rules) from: Form,
    pub(in crate::rules) to: Form,
}

impl Form {
    pub(in crate::rules) const NAMES: &[(&str, Self)] = &[
        ("string", Self::Plain(Type::String)),
        ("integer", Self::Plain(Type::Integer)),
        ("number", Self::Plain(Type::Number)),
        ("boolean", Self::Plain(Type::Boolean)),
        ("intOrString", Self::Plain(Type::IntOrString)),
        ("json", Self::Json),
        ("base64", Self::Base64),
        ("duration", Self::Duration),
        ("milliseconds", Self::Count(SECOND / 1000)),
        ("seconds", Self::Count(SECOND)),
        ("minutes", Self::Count(60 * SECOND)),
        ("hours", Self::Count(3600 * SECOND)),
        ("days", Self::Count(86_400 * SECOND)),
    ];

    /// The type of a field that holds this form.
    pub(in crate::rules) fn stored_as(self) -> Type {
        match self {
            Self::Plain(kind) => kind,
            Self::Json | Self::Base64 | Self::Duration => Type::String,
            Self::Count(_) => Type::Integer,
        }
    }
}

impl Cast {
    /// From a part of a text to a field of that type.
    pub(in crate::rules) fn text_to(kind: Type) -> Self {
        let kind = if kind == Type::Any { Type::String } else { kind };
        Self { from: Form::Plain(Type::String), to: Form::Plain(kind) }
    }

    pub(in crate::rules) fn is_possible(self) -> bool {
        let scalar = |kind| !matches!(kind, Type::Object | Type::Array | Type::Any);
        match (self.from, self.to) {
            (Form::Plain(from), Form::Plain(to)) => scalar(from) && scalar(to),
            (Form::Json, Form::Plain(_)) | (Form::Plain(_), Form::Json) => true,
            (Form::Base64, Form::Plain(kind)) | (Form::Plain(kind), Form::Base64) => kind == Type::String,
            (Form::Duration | Form::Count(_), Form::Duration | Form::Count(_)) => true,
            _ => false,
        }
    }

    pub(in crate::rules) fn apply(self, value: &Value) -> Option<Value> {
        match (self.from, self.to) {
            (_, Form::Json) => Some(value.to_string().into()),
            (Form::Json, _) => crate::json::parse(value.as_str()?).ok(),
            (_, Form::Base64) => Some(STANDARD.encode(value.as_str()?).into()),
            (Form::Base64, _) => String::from_utf8(STANDARD.decode(value.as_str()?).ok()?).ok().map(Value::from),
            (_, Form::Plain(kind)) => scalar(value, kind),
            (from, to) => {
                let nanoseconds = match from {
                    Form::Count(unit) => i128::from(integer(value.as_number()?)?) * i128::from(unit),
                    _ => golang::duration(value.as_str()?)?.into(),
                };
                match to {
                    Form::Count(unit) if nanoseconds % i128::from(unit) != 0 => None,
                    Form::Count(unit) => i64::try_from(nanoseconds / i128::from(unit)).ok().map(Value::from),
                    _ => Some(duration(nanoseconds.try_into().ok()?).into()),
                }
            }
        }
    }
}

fn scalar(value: &Value, kind: Type) -> Option<Value> {
    match (value, kind) {
        (_, Type::String) => text(value).map(Value::from),
        (Value::String(text), Type::Integer) => text.parse::<i64>().ok().map(Value::from),
        (Value::String(text), Type::IntOrString) => match text.parse::<i64>() {
            Ok(number) if number.to_string() == *text => Some(number.into()),
            _ => Some(value.clone()),
        },
        (Value::String(text), Type::Number) => match text.parse::<i64>() {
            Ok(number) => Some(number.into()),
            Err(_) => Number::from_f64(text.parse().ok()?).map(Value::Number),
        },
        (Value::String(text), Type::Boolean) => text.parse::<bool>().ok().map(Value::from),
        (Value::Number(number), Type::Integer | Type::IntOrString) => integer(number).map(Value::from),
        (Value::Number(number), Type::Boolean) => {
            integer(number).filter(|&n| n == 0 || n == 1).map(|n| (n == 1).into())
        }
        (Value::Number(_), Type::Number) | (Value::Bool(_), Type::Boolean) => Some(value.clone()),
        (Value::Bool(flag), _) => Some(i64::from(*flag).into()),
        _ => None,
    }
}

fn integer(number: &Number) -> Option<i64> {
    // Past 2^53 a float no longer says which integer was meant.
    let exact = |float: &f64| float.fract() == 0.0 && float.abs() <= (1_u64 << 53) as f64;
    number.as_i64().or_else(|| number.as_f64().filter(exact).map(|float| float as i64))
}

/// As Go writes a duration, so that a controller which rewrites the field changes nothing.
fn duration(nanoseconds: i64) -> String {
    let mut text = String::from(if nanoseconds < 0 { "-" } else { "" });
    let (seconds, fraction) = (nanoseconds.unsigned_abs() / SECOND as u64, nanoseconds.unsigned_abs() % SECOND as u64);
    if seconds == 0 && fraction != 0 && fraction.is_multiple_of(1_000_000) {
        return format!("{text}{}ms", fraction / 1_000_000);
    }
    if seconds >= 3600 {
        _ = write!(text, "{}h", seconds / 3600);
    }
    if seconds >= 60 {
        _ = write!(text, "{}m", seconds / 60 % 60);
    }
    let fraction = format!(".{fraction:09}");
    format!("{text}{}{}s", seconds % 60, fraction.trim_end_matches('0').trim_end_matches('.'))
}
