use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// An amount of a resource, as the user spelt it: `2`, `"500m"`, `"1.5Gi"`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Quantity {
    /// Written as a whole number.
    Number(i64),
    /// Written as text.
    Text(String),
}

impl Quantity {
    /// The amount in billionths, rounded up as Kubernetes does. `None` if it is malformed, negative or huge.
    pub fn billionths(&self) -> Option<u128> {
        let text = match self {
            Self::Number(number) => return Some(u128::try_from(*number).ok()? * 1_000_000_000),
            Self::Text(text) => text.strip_prefix('+').unwrap_or(text),
        };
        let (number, suffix) =
            text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let digits = whole
            .chars()
            .chain(fraction.chars())
            .try_fold(0_u128, |sum, digit| sum.checked_mul(10)?.checked_add(digit.to_digit(10)?.into()))?;
        let (twos, tens) = scale(suffix)?;
        let scaled = digits.checked_mul(1 << twos)?;
        let tens = i32::from(tens) + 9 - i32::try_from(fraction.len()).ok()?;
        let power = 10_u128.checked_pow(tens.unsigned_abs());
        if tens < 0 { Some(scaled.div_ceil(power.unwrap_or(u128::MAX))) } else { scaled.checked_mul(power?) }
    }
}

/// The powers of two and of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(u32, i16)> {
    const BINARY: [(&str, u32); 6] = [("Ki", 10), ("Mi", 20), ("Gi", 30), ("Ti", 40), ("Pi", 50), ("Ei", 60)];
    const DECIMAL: [(&str, i16); 10] =
        [("", 0), ("m", -3), ("u", -6), ("n", -9), ("k", 3), ("M", 6), ("G", 9), ("T", 12), ("P", 15), ("E", 18)];
    (BINARY.iter().find_map(|&(name, twos)| (name == suffix).then_some((twos, 0))))
        .or_else(|| DECIMAL.iter().find_map(|&(name, tens)| (name == suffix).then_some((0, tens))))
        .or_else(|| Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)))
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true, "maxLength": 32})
    }
}

#[cfg(test)]
mod tests {
    use super::Quantity;

    fn amount(text: &str) -> Option<u128> {
        Quantity::Text(text.into()).billionths()
    }

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for (left, right) in
            [("500m", ".5"), ("1.5Gi", "1610612736"), ("1e3", "1k"), ("1E", "1E18"), ("+1.", "1000m"), ("1e-99", "1n")]
        {
            assert!(amount(left).is_some(), "{left}");
            assert_eq!(amount(left), amount(right), "{left} and {right}");
        }
        assert_eq!(Quantity::Number(2).billionths(), amount("2000m"));
        assert!(amount("9007199254740993") > amount("9007199254740992"));
    }

    #[test]
    fn anything_else_is_no_amount() {
        for text in ["", ".", "Mi", "1mi", "1K", "1 Gi", "1.2.3", "-1", "1e", "1e99", "1e99999", "١"] {
            assert_eq!(amount(text), None, "{text}");
        }
        assert_eq!(Quantity::Number(-1).billionths(), None);
    }
}
