//! One value in two spellings. A cast is exact or gives nothing, unless it is told to round.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use crdhook_schema::{Type, golang};
use serde_json::{Number, Value};

use super::parts::text;

const SECOND: i64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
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
pub(crate) struct Cast {
    pub(crate) from: Form,
    pub(crate) to: Form,
    pub(crate) rounding: Option<Rounding>,
}

/// What becomes of a value between two whole numbers. The sign plays no part.
#[derive(Clone, Copy)]
pub(crate) enum Rounding {
    /// Towards zero, as Go's conversions do.
    Down,
    Up,
    /// A half goes up.
    Nearest,
}

impl Rounding {
    pub(crate) const NAMES: &[(&str, Self)] = &[("down", Self::Down), ("up", Self::Up), ("nearest", Self::Nearest)];

    fn divide(self, amount: i128, unit: i128) -> i128 {
        let extra = match self {
            Self::Down => 0,
            Self::Up => unit - 1,
            Self::Nearest => unit / 2,
        };
        (amount + amount.signum() * extra) / unit
    }

    fn whole(self, number: f64) -> f64 {
        match self {
            Self::Down => number.trunc(),
            Self::Up => number.abs().ceil().copysign(number),
            Self::Nearest => number.round(),
        }
    }
}

impl Form {
    pub(crate) const NAMES: &[(&str, Self)] = &[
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
    pub(crate) fn stored_as(self) -> Type {
        match self {
            Self::Plain(kind) => kind,
            Self::Json | Self::Base64 | Self::Duration => Type::String,
            Self::Count(_) => Type::Integer,
        }
    }
}

impl Cast {
    /// From a part of a text to a field of that type.
    pub(crate) fn text_to(kind: Type) -> Self {
        let kind = if kind == Type::Any { Type::String } else { kind };
        Self { from: Form::Plain(Type::String), to: Form::Plain(kind), rounding: None }
    }

    pub(crate) fn is_possible(self) -> bool {
        let scalar = |kind| !matches!(kind, Type::Object | Type::Array | Type::Any);
        match (self.from, self.to) {
            (Form::Plain(from), Form::Plain(to)) => scalar(from) && scalar(to),
            (Form::Json, Form::Plain(_)) | (Form::Plain(_), Form::Json) => true,
            (Form::Base64, Form::Plain(kind)) | (Form::Plain(kind), Form::Base64) => kind == Type::String,
            (Form::Duration | Form::Count(_), Form::Duration | Form::Count(_)) => true,
            _ => false,
        }
    }

    pub(crate) fn apply(self, value: &Value) -> Option<Value> {
        match (self.from, self.to) {
            (_, Form::Json) => Some(value.to_string().into()),
            (Form::Json, _) => crdhook_schema::json::parse(value.as_str()?).ok(),
            (_, Form::Base64) => Some(STANDARD.encode(value.as_str()?).into()),
            (Form::Base64, _) => String::from_utf8(STANDARD.decode(value.as_str()?).ok()?).ok().map(Value::from),
            (_, Form::Plain(kind)) => scalar(value, kind).or_else(|| {
                let rounding = self.rounding.filter(|_| matches!(kind, Type::Integer | Type::IntOrString))?;
                scalar(&rounding.whole(scalar(value, Type::Number)?.as_f64()?).into(), kind)
            }),
            (from, to) => {
                let nanoseconds = match from {
                    Form::Count(unit) => i128::from(integer(value.as_number()?)?) * i128::from(unit),
                    _ => golang::duration(value.as_str()?)?.into(),
                };
                match to {
                    Form::Count(unit) => {
                        let exact = (nanoseconds % i128::from(unit) == 0).then_some(Rounding::Down);
                        let count = exact.or(self.rounding)?.divide(nanoseconds, unit.into());
                        i64::try_from(count).ok().map(Value::from)
                    }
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
