//! The API server reads an embedded resource's `metadata` into Go's `ObjectMeta` after each conversion. It drops what
//! that has no place for, and fails the whole list on a value of the wrong type.

use crdhook_schema::Schema;
use serde_json::{Map, Value};

pub(crate) fn occurs_in(schema: &Schema) -> bool {
    let mut children = schema.properties.values().chain(schema.items.as_deref()).chain(schema.additional.as_deref());
    children.any(|child| child.embedded_resource || occurs_in(child))
}

/// Leaves in each embedded resource only the `apiVersion`, `kind` and `metadata` that come through unchanged.
pub(crate) fn coerce_beneath(schema: &Schema, value: &mut Value) {
    let coerce = |schema: Option<&Schema>, child: &mut Value| {
        let Some(schema) = schema else { return };
        child.as_object_mut().filter(|_| schema.embedded_resource).into_iter().for_each(coerce_resource);
        coerce_beneath(schema, child);
    };
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| coerce(schema.child(name), field)),
        Value::Array(items) => items.iter_mut().for_each(|item| coerce(schema.items.as_deref(), item)),
        _ => {}
    }
}

fn coerce_resource(resource: &mut Map<String, Value>) {
    resource.retain(|name, field| match (name.as_str(), field) {
        ("apiVersion" | "kind", field) => field.is_string(),
        ("metadata", Value::Object(metadata)) => {
            metadata.retain(|name, field| survives(name, field));
            true
        }
        (name, _) => name != "metadata",
    });
}

/// Go leaves out what is empty, and writes times in UTC to the second.
fn survives(name: &str, field: &mut Value) -> bool {
    match (name, field) {
        ("name" | "generateName" | "namespace" | "selfLink" | "uid" | "resourceVersion", Value::String(text)) => {
            !text.is_empty()
        }
        ("labels" | "annotations", Value::Object(entries)) => {
            entries.retain(|_, value| value.is_string());
            !entries.is_empty()
        }
        ("generation", number) => number.as_i64().is_some_and(|number| number != 0),
        ("deletionGracePeriodSeconds", number) => number.is_i64(),
        // Go's own templates come with this, and it says nothing.
        ("creationTimestamp", Value::Null) => true,
        ("creationTimestamp" | "deletionTimestamp", Value::String(time)) => {
            time.len() == "2006-01-02T15:04:05Z".len()
                && time.ends_with('Z')
                && time.contains('T')
                && crdhook_schema::format::is_date_time(time)
        }
        ("finalizers", Value::Array(items)) => !items.is_empty() && items.iter().all(Value::is_string),
        ("ownerReferences", Value::Array(items)) => !items.is_empty() && items.iter().all(is_owner_reference),
        _ => false,
    }
}

fn is_owner_reference(owner: &Value) -> bool {
    const REQUIRED: [&str; 4] = ["apiVersion", "kind", "name", "uid"];
    let is_known = |(name, field): (&String, &Value)| {
        REQUIRED.contains(&name.as_str())
            || (matches!(&**name, "controller" | "blockOwnerDeletion") && field.is_boolean())
    };
    REQUIRED.iter().all(|name| owner[name].is_string()) && owner.as_object().into_iter().flatten().all(is_known)
}
