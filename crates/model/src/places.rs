//! Places in an object, and in its schema.

use std::collections::VecDeque;

use crdhook_schema::{FieldPath, Schema, path};
use serde_json::Value;

/// A copy of `object` with another value at the path, or none. The same object if the path's parent is missing.
pub(crate) fn with(object: &Value, path: &FieldPath, value: Option<Value>) -> Value {
    let mut copy = object.clone();
    path::set(&mut copy, path, value);
    copy
}

/// These places and those beneath them, the shallowest first. One item or key stands for all.
pub(crate) fn places_beneath<'s>(
    tops: impl IntoIterator<Item = (FieldPath, &'s Schema)>,
    is_wanted: impl Fn(&str) -> bool,
) -> impl Iterator<Item = (FieldPath, &'s Schema)> {
    let mut pending = VecDeque::from_iter(tops);
    std::iter::from_fn(move || {
        let (path, schema) = pending.pop_front()?;
        let wanted = schema.properties.iter().filter(|(name, _)| is_wanted(name));
        pending.extend(wanted.map(|(name, field)| (path.field(name), field)));
        pending.extend(schema.items.as_deref().map(|item| (path.index(0), item)));
        pending.extend(schema.additional.as_deref().map(|entry| (path.key("a"), entry)));
        Some((path, schema))
    })
}
