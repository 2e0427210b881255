//! What the API server does to an object before it validates it: pruning and defaulting.

use serde_json::Value;

use crate::path::is_envelope;
use crate::{FieldPath, Schema, Segment, Version, json};

impl Version {
    /// Removes unknown fields and forbidden nulls from a whole object, and returns the unknown fields' paths.
    pub fn prune(&self, object: &mut Value) -> Vec<FieldPath> {
        let mut unknown = Vec::new();
        prune(Some(&self.schema), object, Parent::None, &mut unknown);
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

#[derive(Clone, Copy, PartialEq)]
enum Parent {
    None,
    /// A list that keeps unknown fields. Its items do so too.
    PreservingList,
    Other,
}

/// The paths in `unknown` grow at their front on the way back up, so a walk that finds nothing builds none.
fn prune(schema: Option<&Schema>, value: &mut Value, parent: Parent, unknown: &mut Vec<FieldPath>) {
    let preserves = parent == Parent::PreservingList || schema.is_some_and(|schema| schema.preserve_unknown);
    let prefix = |paths: &mut [FieldPath], step: Segment| {
        paths.iter_mut().for_each(|path| *path = FieldPath::from_iter([step.to_static()]).join(&*path));
    };
    match value {
        Value::Object(fields) => {
            let is_resource = parent == Parent::None || schema.is_some_and(|schema| schema.embedded_resource);
            json::retain(fields, |name, field| {
                if is_resource && is_envelope(name) {
                    return true;
                }
                let Some(child) = schema.and_then(|schema| schema.child(name)) else {
                    unknown.extend((!preserves).then(|| FieldPath::root().field(name)));
                    return preserves;
                };
                if !json::is_scalar(field) {
                    let first = unknown.len();
                    prune(Some(child), field, Parent::Other, unknown);
                    prefix(&mut unknown[first..], Segment::Field(name.into()));
                }
                !field.is_null() || child.nullable || child.default.is_some()
            });
        }
        Value::Array(items) => {
            let list = if preserves { Parent::PreservingList } else { Parent::Other };
            for (index, item) in items.iter_mut().enumerate() {
                let first = unknown.len();
                prune(schema.and_then(|schema| schema.items.as_deref()), item, list, unknown);
                prefix(&mut unknown[first..], Segment::Index(index));
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::version;

    #[test]
    fn pruning_keeps_only_what_the_schema_names_or_preserves() {
        let version = version(json!({"type": "object", "properties": {
            "open": {"x-kubernetes-preserve-unknown-fields": true, "properties": {"shut": {"type": "object"}}},
            "any": {"type": "object", "additionalProperties": true},
            "nullable": {"type": "string", "nullable": true},
            "text": {"type": "string"},
            "embedded": {"type": "object", "x-kubernetes-embedded-resource": true},
        }}));
        let mut object = json!({"kind": "Thing", "spec": {
            "open": {"kept": {"a": null}, "shut": {"b": 1}},
            "any": {"null": null, "list": [{"c": 1}]},
            "nullable": null,
            "text": null,
            "embedded": {"kind": "Pod", "d": 1},
        }});
        let unknown: Vec<String> = version.prune(&mut object).iter().map(ToString::to_string).collect();
        assert_eq!(unknown, ["spec.any.list[0].c", "spec.embedded.d", "spec.open.shut.b"]);
        let spec = json!({
            "open": {"kept": {"a": null}, "shut": {}},
            "any": {"null": null, "list": [{}]},
            "nullable": null,
            "embedded": {"kind": "Pod"},
        });
        assert_eq!(object, json!({"kind": "Thing", "spec": spec}));
    }

    #[test]
    fn defaults_fill_absent_fields_and_forbidden_nulls() {
        let version = version(json!({"type": "object", "default": {}, "properties": {
            "kept": {"type": "integer", "default": 1, "nullable": true},
            "list": {"type": "array", "default": [null], "items": {"type": "integer", "default": 2}},
        }}));
        for (mut object, kept) in [(json!({}), json!(1)), (json!({"spec": {"kept": null, "list": null}}), json!(null))]
        {
            version.schema.apply_defaults(&mut object);
            assert_eq!(object, json!({"spec": {"kept": kept, "list": [2]}}));
        }
    }
}
