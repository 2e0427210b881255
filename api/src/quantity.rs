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
        let text = self.to_string();
        // The API server takes `Mi` alone for zero, which is more likely a slip.
        let has_number = text.trim_start_matches(['+', '.']).starts_with(|first: char| first.is_ascii_digit());
        text.parse::<crdhook::schema::Quantity>().ok().filter(|_| has_number)?.billionths().try_into().ok()
    }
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
