//! A version's schema defaults, kept apart so that the parts of an object that have none are not walked.

use serde_json::Value;

use crate::Schema;
use crate::fields::{self, Name};

/// The branches of an object's schema that lead to a default.
pub struct Defaults(Schema);

impl Defaults {
    pub fn of(object: &Schema) -> Self {
        Self(object.branches_to(&|schema| schema.default.is_some()).unwrap_or_default())
    }

    pub fn is_empty(&self) -> bool {
        self.0.properties.is_empty()
    }

    /// Gives an object the defaults, as the API server does to whatever a client writes in this version.
    pub fn fill(&self, object: &mut Value, with_status: bool) {
        let Some(fields) = object.as_object_mut() else { return };
        for (name, schema) in self.roots(with_status) {
            if let Some(default) = schema.default.as_ref().filter(|_| !fields.contains_key(name)) {
                fields.insert(name.clone(), default.clone());
            }
            fields.get_mut(name).into_iter().for_each(|field| schema.apply_defaults(field));
        }
    }

    /// Whether [`fill`](Self::fill) has anything to do.
    pub fn are_missing(&self, object: &Value, with_status: bool) -> bool {
        self.roots(with_status).any(|(name, schema)| lacks_default(schema, fields::get(object, name)))
    }

    fn roots(&self, with_status: bool) -> impl Iterator<Item = (&String, &Schema)> {
        self.0.properties.iter().filter(move |(name, _)| with_status || *name != "status")
    }
}

fn lacks_default(schema: &Schema, value: Option<&Value>) -> bool {
    match (value, &schema.additional, &schema.items) {
        (None, ..) => schema.default.is_some(),
        (Some(Value::Null), ..) => schema.default.is_some() && !schema.nullable,
        (Some(Value::Object(entries)), Some(entry), _) => entries.values().any(|it| lacks_default(entry, Some(it))),
        (Some(Value::Object(fields)), None, _) => {
            schema.properties.iter().any(|(name, child)| lacks_default(child, fields.get(Name::of(name))))
        }
        (Some(Value::Array(items)), _, Some(item)) => items.iter().any(|it| lacks_default(item, Some(it))),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::version;

    #[test]
    fn the_branches_default_as_the_whole_schema_does() {
        let port = json!({"type": "object", "properties": {"number": {"default": 80}, "name": {"type": "string"}}});
        let version = version(json!({"type": "object", "properties": {
            "list": {"type": "array", "items": port},
            "map": {"type": "object", "additionalProperties": port},
            "optional": {"type": "object", "nullable": true, "default": {}},
            "plain": {"type": "string"},
        }}));
        let defaults = Defaults::of(&version.schema);
        for port in [json!({}), json!({"number": null}), json!({"number": 1}), json!(null)] {
            for (field, value) in [("list", json!([port])), ("map", json!({"a": port})), ("plain", port)] {
                for object in [json!({"spec": {field: value}}), json!({"spec": {field: value, "optional": null}})] {
                    let [mut filled, mut expected] = [object.clone(), object.clone()];
                    defaults.fill(&mut filled, true);
                    version.schema.apply_defaults(&mut expected);
                    assert_eq!((&filled, defaults.are_missing(&object, true)), (&expected, expected != object));
                }
            }
        }
    }
}
