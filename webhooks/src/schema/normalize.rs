//! What the API server does to an object before it validates it: pruning and defaulting.

use serde_json::Value;

use super::{FieldPath, Schema, Segment, Version};

impl Version {
    /// Removes unknown fields and forbidden nulls from a whole object, and returns the unknown fields' paths.
    pub fn prune(&self, object: &mut Value) -> Vec<FieldPath> {
        let mut unknown = Vec::new();
        prune(&self.schema, object, true, false, &mut Vec::new(), &mut unknown);
        unknown
    }
}

impl Schema {
    /// Gives absent fields, and those that are `null` but may not be, their schema defaults.
    pub fn apply_defaults(&self, value: &mut Value) {
        if let Some(default) = self.default.as_ref().filter(|_| value.is_null() && !self.nullable) {
            *value = default.clone();
        }
        match value {
            Value::Object(fields) => {
                for (name, property) in &self.properties {
                    if let Some(default) = property.default.as_ref().filter(|_| !fields.contains_key(name)) {
                        fields.insert(name.clone(), default.clone());
                    }
                }
                for (name, field) in fields {
                    if let Some(child) = self.child(name) {
                        child.apply_defaults(field);
                    }
                }
            }
            Value::Array(items) => {
                if let Some(schema) = &self.items {
                    items.iter_mut().for_each(|item| schema.apply_defaults(item));
                }
            }
            _ => {}
        }
    }
}

fn prune(
    schema: &Schema,
    value: &mut Value,
    resource: bool,
    preserved: bool,
    path: &mut Vec<Segment>,
    unknown: &mut Vec<FieldPath>,
) {
    let preserved = preserved || schema.preserve_unknown;
    match value {
        Value::Object(fields) => fields.retain(|name, field| {
            if (resource || schema.embedded_resource) && matches!(name.as_str(), "apiVersion" | "kind" | "metadata") {
                return true;
            }
            path.push(Segment::Field(name.clone()));
            let keep = match schema.child(name) {
                Some(child) => {
                    prune(child, field, false, false, path, unknown);
                    !field.is_null() || child.nullable || child.default.is_some()
                }
                None if preserved => true,
                None => {
                    unknown.push(path.iter().cloned().collect());
                    false
                }
            };
            path.pop();
            keep
        }),
        Value::Array(items) => {
            let Some(item_schema) = &schema.items else { return };
            for (index, item) in items.iter_mut().enumerate() {
                path.push(Segment::Index(index));
                prune(item_schema, item, false, preserved, path, unknown);
                path.pop();
            }
        }
        _ => {}
    }
}
