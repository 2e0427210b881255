//! What a scalar means to kubectl, which reads YAML 1.1 with go-yaml 2 and then passes it through JSON.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

/// A scalar as go-yaml sees it, before JSON blurs the kinds of number.
#[derive(Debug, PartialEq)]
pub(super) enum Scalar {
    Null,
    Bool(bool),
    Int(i64),
    /// A whole number from 2^63 up to 2^64.
    Large(u64),
    Float(f64),
    Text(String),
}

impl Scalar {
    /// Reads a scalar that has neither quotes nor a tag.
    pub fn plain(text: &str) -> Self {
        Self::typed(text).unwrap_or_else(|| Self::Text(text.to_owned()))
    }

    /// What an unquoted scalar means, unless it means its own text.
    pub fn typed(text: &str) -> Option<Self> {
        Some(match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Self::Bool(true),
            "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            _ if text.starts_with('.') => {
                let digit = |character: char| character.is_ascii_digit();
                let between_digits = |(at, _)| text[..at].ends_with(digit) && text[at + 1..].starts_with(digit);
                return text.match_indices('_').all(between_digits).then(|| float(&text.replace('_', "")))?;
            }
            _ if text.starts_with(|first: char| first.is_ascii_digit() || first == '+' || first == '-') => {
                let digits = text.replace('_', "");
                return integer(&digits).or_else(|| float(&digits));
            }
            _ => return None,
        })
    }

    /// Reads a scalar with one of YAML's own tags, such as `str` for `!!str`.
    pub fn tagged(text: &str, tag: &str) -> Result<Self, String> {
        match (tag, Self::plain(text)) {
            ("null", scalar @ Self::Null)
            | ("bool", scalar @ Self::Bool(_))
            | ("int", scalar @ (Self::Int(_) | Self::Large(_)))
            | ("float", scalar @ Self::Float(_)) => Ok(scalar),
            ("float", Self::Int(whole)) => Ok(Self::Float(whole as f64)),
            ("null" | "bool" | "int" | "float", _) => Err(format!("this value is not a !!{tag}")),
            ("binary", _) => {
                let bytes = STANDARD.decode(text.replace(['\r', '\n'], "")).map_err(|_| "!!binary needs base64")?;
                String::from_utf8(bytes).map(Self::Text).map_err(|_| "this !!binary is not UTF-8 text".into())
            }
            _ => Ok(Self::Text(text.to_owned())),
        }
    }

    pub fn into_value(self) -> Result<Value, String> {
        Ok(match self {
            Self::Null => Value::Null,
            Self::Bool(truth) => truth.into(),
            Self::Int(whole) => whole.into(),
            Self::Large(whole) => (whole as f64).into(),
            // Go prints a whole float without a point, so it reaches the API server as an integer.
            Self::Float(number) if number.is_finite() => match number.to_string().parse::<i64>() {
                Ok(whole) => whole.into(),
                Err(_) => number.into(),
            },
            Self::Float(_) => return Err("JSON, and so Kubernetes, has no infinity or NaN".into()),
            Self::Text(text) => text.into(),
        })
    }

    pub fn into_key(self) -> Result<String, String> {
        Ok(match self {
            Self::Null => return Err("a key cannot be null".into()),
            Self::Large(_) => return Err("this number is too large for a key".into()),
            Self::Bool(truth) => truth.to_string(),
            Self::Int(whole) => whole.to_string(),
            Self::Float(number) => float_key(number as f32),
            Self::Text(text) => text,
        })
    }
}

/// Go's `ParseInt` with base 0, then its `ParseUint`.
fn integer(text: &str) -> Option<Scalar> {
    if let Some(whole) = text.strip_prefix("0b").and_then(|digits| i64::from_str_radix(digits, 2).ok()) {
        return Some(Scalar::Int(whole));
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    let signed = if text.starts_with('-') { -i128::from(size) } else { i128::from(size) };
    i64::try_from(signed).ok().map(Scalar::Int).or((unsigned == text).then_some(Scalar::Large(size)))
}

fn float(text: &str) -> Option<Scalar> {
    text.parse::<f64>().ok().filter(|number| number.is_finite()).map(Scalar::Float)
}

/// Go's `%g`, which kubectl applies at single precision.
fn float_key(number: f32) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => number.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => scientific.to_lowercase().replace("inf", ".inf").replace("nan", ".nan"),
    }
}
