//! Asking a manager's set of fields about one field, without building the set.

use std::fmt;

use crdhook_schema::json::Text;
use serde::Deserializer;
use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

pub(super) fn owns(fields: &RawValue, path: &[&str]) -> bool {
    HasPath(path).deserialize(fields).unwrap_or(false)
}

/// Reads a set of fields once, and tells whether this path is in it.
struct HasPath<'p>(&'p [&'p str]);

impl<'de> DeserializeSeed<'de> for HasPath<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<bool, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for HasPath<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a set of fields")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<bool, A::Error> {
        let mut is_found = self.0.is_empty();
        while let Some(Text(key)) = fields.next_key()? {
            match self.0 {
                [name, rest @ ..] if key.strip_prefix("f:") == Some(name) => {
                    is_found = fields.next_value_seed(HasPath(rest))?;
                }
                _ => _ = fields.next_value::<IgnoredAny>()?,
            }
        }
        Ok(is_found)
    }
}
