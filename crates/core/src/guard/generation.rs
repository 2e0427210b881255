//! Raising the generation for an edit that only another version shows. The API server looks at the client's alone.

use serde_json::Value;

use super::{content, copy_field, same_content};
use crate::conversion::{Converter, GENERATION_FIELD};

/// Marks `object`, whose edit has changed another version's spec, if it may end up the same as `old` in this one.
pub(super) fn raise(converter: &Converter, version: usize, old: &Value, object: &mut Value) {
    // A schema that keeps unknown fields would store the mark.
    let prunes = converter.crd().versions.iter().all(|version| !version.schema.preserve_unknown);
    if prunes && (same_content(object, old) || outlasts_defaulters(converter, version, old, object)) {
        object[GENERATION_FIELD] = true.into();
    }
}

/// Whether the edit only removes, and another version would differ even if a defaulter put all of that back.
fn outlasts_defaulters(converter: &Converter, version: usize, old: &Value, object: &Value) -> bool {
    if !content(object).all(|(name, value)| is_part_of(value, old.get(name))) {
        return false;
    }
    let mut restored = object.clone();
    content(old).for_each(|(name, _)| copy_field(name, &mut restored, old));
    converter.crd().versions.iter().enumerate().filter(|(other, _)| *other != version).any(|(other, there)| {
        let mut views = [old, &restored].map(|object| converter.convert(object.clone(), version, other));
        views.iter_mut().for_each(|view| there.schema.apply_defaults(view));
        !same_content(&views[0], &views[1])
    })
}

/// Whether removing fields and items from `whole` can give `part`.
fn is_part_of(part: &Value, whole: Option<&Value>) -> bool {
    match (part, whole) {
        (Value::Object(fields), Some(Value::Object(all))) => {
            fields.iter().all(|(name, field)| is_part_of(field, all.get(name)))
        }
        (Value::Array(items), Some(Value::Array(all))) => {
            let mut rest = all.iter();
            items.iter().all(|item| rest.any(|candidate| is_part_of(item, Some(candidate))))
        }
        _ => Some(part) == whole,
    }
}
