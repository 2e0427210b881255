//! What the API server makes of an object that is written in one version.

use crdhook_schema::write::{Validation, Write};
use crdhook_schema::{FieldPath, ListType, Version};
use serde_json::Value;

pub(super) struct Written {
    /// Pruned and defaulted.
    pub object: Value,
    pub found: Validation,
}

impl Written {
    /// A creation, or an update of the `previous` object.
    pub fn new(version: &Version, object: &Value, previous: Option<&Value>) -> Self {
        let (object, found) = Write::new(version, previous).try_out(object);
        Self { object, found }
    }
}

/// Whether the version lets the object be created.
pub(super) fn is_valid(version: &Version, object: &Value) -> bool {
    Written::new(version, object, None).found.is_valid()
}

/// Whether `path` lies at or beneath a schema's path, in which a key or an index stands for any.
pub(super) fn is_within(path: &FieldPath, schema_path: &FieldPath) -> bool {
    schema_path.generalized().covers(path)
}

/// Whether server-side apply takes some value around this path as a whole.
pub(super) fn is_inside_atomic(version: &Version, path: &FieldPath) -> bool {
    let mut around = (0..path.len()).filter_map(|length| version.schema.at(&path[..length]));
    around.any(|schema| schema.atomic_map || (schema.items.is_some() && !matches!(schema.list_type, ListType::Map(_))))
}
