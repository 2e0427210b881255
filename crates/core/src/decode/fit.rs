//! Whether an author's type is one for a version's objects.

use crdhook_schema::path::is_envelope;
use crdhook_schema::{FieldPath, Schema, Segment, Type, Version};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::probe::{Expected, expected_at};
use super::stand_in::{Filler, stand_in};
use super::{missing_field, path_of};

/// Where a type and a schema disagree.
#[derive(Default)]
pub(crate) struct Fit {
    /// What keeps the type from holding the version's objects.
    pub conflicts: Vec<String>,
    /// How many fields it has that the version lacks. That can be right: one type may serve several versions.
    pub extra_fields: usize,
}

impl Fit {
    pub fn of<T: DeserializeOwned>(version: &Version) -> Self {
        let mut fit = Self::default();
        fit.compare::<T>(&version.schema, &FieldPath::root());
        fit.conflicts.extend(needed_in_vain::<T>(version).map(|path| format!("it needs {path}, which is not there")));
        fit
    }

    pub fn disagreements(&self) -> usize {
        self.conflicts.len() + self.extra_fields
    }

    fn compare<T: DeserializeOwned>(&mut self, schema: &Schema, path: &FieldPath) {
        let Some(expected) = expected_at::<T>(path.segments()) else { return };
        let (kinds, name): (&[Type], _) = match expected {
            Expected::Struct(_) | Expected::Map => (&[Type::Object], "an object"),
            Expected::List => (&[Type::Array], "a list"),
            Expected::Text => (&[Type::String, Type::IntOrString], "text"),
            Expected::Number => (&[Type::Integer, Type::Number, Type::IntOrString], "a number"),
            Expected::Boolean => (&[Type::Boolean], "a boolean"),
        };
        if schema.kind != Type::Any && !kinds.contains(&schema.kind) {
            return self
                .conflicts
                .push(format!("it takes {path} for {name}, and the schema says {}", schema.kind.name()));
        }
        if let Expected::Struct(fields) = expected {
            self.extra_fields += fields.iter().filter(|name| is_pruned(schema, path, name)).count();
        }
        for (name, property) in schema.properties.iter().filter(|(name, _)| !is_implicit(schema, path, name)) {
            self.compare::<T>(property, &path.field(name));
        }
        schema.additional.iter().for_each(|values| self.compare::<T>(values, &path.join([Segment::Each])));
        schema.items.iter().for_each(|items| self.compare::<T>(items, &path.index(0)));
    }
}

/// A field that the type still misses in an object that has every field of the version.
fn needed_in_vain<T: DeserializeOwned>(version: &Version) -> Option<FieldPath> {
    let mut object = with_every_field(&version.schema);
    let implicit = json!({"apiVersion": version.api_version, "kind": version.kind, "metadata": {}});
    object.as_object_mut()?.extend(implicit.as_object()?.clone());
    let error = serde_path_to_error::deserialize::<_, T>(&object).err()?;
    let (path, problem) = (path_of(&error), error.inner().to_string());
    let (name, parent) = (missing_field(&problem)?, version.schema.at(&path)?);
    let in_metadata = path.to_string().split('.').any(|name| name == "metadata");
    (is_pruned(parent, &path, name) && !in_metadata).then(|| path.field(name))
}

fn with_every_field(schema: &Schema) -> Value {
    match (schema.kind, &schema.items) {
        (Type::Object, _) => {
            let properties = schema.properties.iter().map(|(name, property)| (name.as_str(), property));
            let fields = properties.chain(schema.additional.as_deref().map(|values| ("1", values)));
            fields.map(|(name, field)| (name, with_every_field(field))).collect()
        }
        (Type::Array, Some(items)) => json!([with_every_field(items)]),
        _ => stand_in(schema, Filler::High),
    }
}

fn is_pruned(parent: &Schema, path: &FieldPath, name: &str) -> bool {
    parent.kind == Type::Object
        && !parent.preserve_unknown
        && parent.child(name).is_none()
        && !is_implicit(parent, path, name)
}

/// Every Kubernetes object has these fields, whatever its schema says.
fn is_implicit(parent: &Schema, path: &FieldPath, name: &str) -> bool {
    (parent.embedded_resource || path.is_empty()) && is_envelope(name)
}
