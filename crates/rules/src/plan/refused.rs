//! Removing values that a version's schema refuses.

use crdhook_schema::write::Write;
use crdhook_schema::{Fault, FaultKind, FieldPath, Segment, Version, path};
use serde_json::Value;

/// Removes each of Go's zero values that the version refuses. Go writes them for fields that nobody has set.
pub(super) fn omit_zero_values(object: &mut Value, version: &Version) {
    version.prune(object);
    // Removing a field may leave its object empty, and so refused in its turn.
    while holds_zero(object) {
        let (_, found) = Write::new(version, None).try_out(object);
        let mut removed = false;
        for path in found.content_faults().map(refused_value).filter(|path| path.len() > 1) {
            let is_zero_field = path.last().and_then(Segment::name).and(path.find(object)).is_some_and(is_zero);
            removed |= is_zero_field && path::remove(object, &path).is_some();
        }
        if !removed {
            return;
        }
    }
}

/// Removes every field whose value the version refuses. Missing fields are no fault here.
pub(super) fn omit_invalid_values(object: &mut Value, version: &Version) {
    for fault in version.validate(object).iter().filter(|fault| fault.kind != FaultKind::Required) {
        // An item cannot go without shifting the others, so its list goes.
        let segments = fault.path.segments();
        let field = segments.iter().rposition(|segment| !matches!(segment, Segment::Index(_))).unwrap_or(0);
        if field > 0 {
            path::remove(object, &segments[..=field]);
        }
    }
}

/// A missing field is a fault of the object that lacks it.
fn refused_value(fault: &Fault) -> FieldPath {
    match fault.path.segments() {
        [parent @ .., _] if fault.kind == FaultKind::Required => parent.into(),
        _ => fault.path.clone(),
    }
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

fn holds_zero(value: &Value) -> bool {
    match value {
        Value::Array(items) if !items.is_empty() => items.iter().any(holds_zero),
        Value::Object(fields) if !fields.is_empty() => fields.values().any(holds_zero),
        _ => is_zero(value),
    }
}
