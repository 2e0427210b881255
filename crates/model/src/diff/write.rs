//! What the API server makes of an object that is written in one version.

use crdhook_schema::{Fault, FieldPath, Schema, Segment, Version};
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
    let (path, schema_path) = (path.segments(), schema_path.segments());
    let agree = |(step, wanted): (&Segment, &Segment)| match (step, wanted) {
        (Segment::Field(name) | Segment::Key(name), Segment::Field(wanted)) => name == wanted,
        (_, wanted) => !matches!(wanted, Segment::Field(_)),
    };
    path.len() >= schema_path.len() && path.iter().zip(schema_path).all(agree)
}

/// The path of each value of `before` that `after` lacks or has otherwise.
pub(super) fn losses(before: &Value, after: &Value) -> Vec<FieldPath> {
    fn walk(before: &Value, after: Option<&Value>, path: &FieldPath, found: &mut Vec<FieldPath>) {
        match (before, after) {
            _ if Some(before) == after => {}
            (Value::Object(fields), Some(Value::Object(others))) => {
                fields.iter().for_each(|(name, field)| walk(field, others.get(name), &path.field(name), found));
            }
            (Value::Array(items), Some(Value::Array(others))) => {
                (0..).zip(items).for_each(|(index, item)| walk(item, others.get(index), &path.index(index), found));
            }
            _ => found.push(path.clone()),
        }
    }
    let mut found = Vec::new();
    walk(before, Some(after), &FieldPath::root(), &mut found);
    found
}

pub(super) fn schema_at<'a>(root: &'a Schema, path: &[Segment]) -> Option<&'a Schema> {
    path.iter().try_fold(root, |schema, segment| match segment {
        Segment::Field(name) | Segment::Key(name) => schema.child(name),
        Segment::Index(_) => schema.items.as_deref(),
    })
}

/// A copy of `object` with another value at the path, or none. The same object if the path's parent is missing.
pub(super) fn with(object: &Value, path: &FieldPath, value: Option<Value>) -> Value {
    let mut copy = object.clone();
    let Some((last, parents)) = path.segments().split_last() else { return value.unwrap_or(copy) };
    let parent = parents.iter().try_fold(&mut copy, |value, segment| match segment {
        Segment::Field(name) | Segment::Key(name) => value.get_mut(name),
        Segment::Index(index) => value.get_mut(index),
    });
    match (parent, last, value) {
        (Some(Value::Object(fields)), Segment::Field(name) | Segment::Key(name), value) => match value {
            Some(value) => _ = fields.insert(name.clone(), value),
            None => _ = fields.remove(name),
        },
        (Some(Value::Array(items)), &Segment::Index(index), Some(value)) if index < items.len() => items[index] = value,
        (Some(Value::Array(items)), &Segment::Index(index), None) if index < items.len() => _ = items.remove(index),
        (Some(Value::Array(items)), Segment::Index(_), Some(value)) => items.push(value),
        _ => {}
    }
    copy
}
