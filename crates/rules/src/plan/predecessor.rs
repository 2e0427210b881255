//! Reading the annotation in which an earlier webhook kept the other version's fields.

use crdhook_schema::path::is_envelope;
use crdhook_schema::{ListType, Schema, Version};
use serde_json::{Map, Value};

use super::{fit, refused};

/// The object that the annotation holds, as far as `version` accepts it. Anyone may have written it.
pub(super) fn kept_object(source: &Value, key: &str, version: &Version) -> Option<Value> {
    let mut kept = crdhook_schema::json::parse(source["metadata"]["annotations"][key].as_str()?).ok()?;
    // A client must not set status through an annotation where it cannot set it directly.
    let is_off_limits = |name: &str| is_envelope(name) || (name == "status" && version.status_subresource);
    kept.as_object_mut()?.retain(|name, _| !is_off_limits(name));
    version.prune(&mut kept);
    fit(&mut kept, &version.schema);
    refused::omit_invalid_values(&mut kept, version);
    Some(kept)
}

/// Gives `current` what only `kept` could hold. `shown` is what is left of `kept` after a round trip, so wherever
/// `current` differs from that, it has been edited since, and stands.
pub(super) fn restore(current: &mut Value, shown: &Value, kept: &Value, schema: Option<&Schema>) {
    match (current, kept) {
        (current, _) if current == shown => *current = kept.clone(),
        (Value::Object(fields), Value::Object(kept)) => {
            for (name, kept) in kept {
                match (fields.get_mut(name), &shown[name]) {
                    (Some(field), shown) => restore(field, shown, kept, schema.and_then(|schema| schema.child(name))),
                    (None, shown) if is_hollow(shown) => _ = fields.insert(name.clone(), kept.clone()),
                    (None, _) => {}
                }
            }
        }
        (Value::Array(items), Value::Array(kept)) => {
            let keys = match schema.map(|schema| &schema.list_type) {
                Some(ListType::Map(keys)) => &keys[..],
                _ => &[],
            };
            let shown = shown.as_array().filter(|shown| shown.len() == kept.len());
            let mut free: Vec<(&Value, &Value)> = shown.into_iter().flatten().zip(kept).collect();
            for item in items {
                let is_same = |&(shown, kept): &(&Value, &Value)| match keys {
                    [] => is_within(shown, item),
                    keys => keys.iter().all(|key| kept[key] == item[key]),
                };
                let equal = free.iter().position(|(shown, _)| *shown == item);
                let only_match = || free.iter().position(is_same).filter(|&at| !free[at + 1..].iter().any(is_same));
                if let Some(position) = equal.or_else(only_match) {
                    let (shown, kept) = free.remove(position);
                    restore(item, shown, kept, schema.and_then(|schema| schema.items.as_deref()));
                }
            }
        }
        _ => {}
    }
}

/// Whether there is no value in it that a client could have deleted.
fn is_hollow(value: &Value) -> bool {
    value.is_null() || value.as_object().is_some_and(|fields| fields.values().all(is_hollow))
}

/// An annotation may hold only some fields of an item.
fn is_within(part: &Value, whole: &Value) -> bool {
    let all_within = |fields: &Map<String, Value>| fields.iter().all(|(name, field)| is_within(field, &whole[name]));
    part == whole || part.as_object().is_some_and(|fields| !fields.is_empty() && all_within(fields))
}
