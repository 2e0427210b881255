//! What the API server makes of an object that is written in one version.

use crdhook_schema::{Fault, FieldPath, Version, path};
use serde_json::Value;

pub(super) struct Written {
    /// Pruned and defaulted.
    pub object: Value,
    pub schema_faults: Vec<Fault>,
    pub rule_faults: Vec<Fault>,
    /// A CEL rule could not be evaluated, so the object is not known to be valid.
    unchecked: bool,
}

impl Written {
    /// A creation, or an update of the `previous` object.
    pub fn new(version: &Version, object: &Value, previous: Option<&Value>) -> Self {
        let mut object = object.clone();
        version.prune(&mut object);
        version.schema.apply_defaults(&mut object);
        let mut schema_faults = version.validate(&object);
        if !object["metadata"]["name"].as_str().is_some_and(is_name) {
            schema_faults.push(Fault::invalid("metadata.name", "must be a lower-case subdomain"));
        }
        let rules = version.validate_rules(&object, previous);
        Self { object, schema_faults, rule_faults: rules.faults, unchecked: !rules.unchecked.is_empty() }
    }

    pub fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.schema_faults.iter().chain(&self.rule_faults)
    }

    pub fn is_valid(&self) -> bool {
        !self.unchecked && self.faults().next().is_none()
    }
}

fn is_name(name: &str) -> bool {
    let is_label = |label: &str| {
        let allowed = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '-';
        !label.is_empty() && label.chars().all(allowed) && !label.starts_with('-') && !label.ends_with('-')
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

/// Whether `path` lies at or beneath a schema's path, in which a key or an index stands for any.
pub(super) fn is_within(path: &FieldPath, schema_path: &FieldPath) -> bool {
    schema_path.generalized().covers(path)
}

/// A copy of `object` with another value at the path, or none. The same object if the path's parent is missing.
pub(super) fn with(object: &Value, path: &FieldPath, value: Option<Value>) -> Value {
    let mut copy = object.clone();
    path::set(&mut copy, path, value);
    copy
}
