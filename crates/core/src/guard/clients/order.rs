//! The order of a list into which the guard has put items back.

use std::collections::HashMap;

use crdhook_schema::Schema;
use crdhook_schema::lists::distinct_segments;
use serde_json::Value;

/// Moves each list item that `pruned` lacks to where apply would have left it: behind the one that it followed in `old`.
pub(in crate::guard) fn put_back_in_place(schema: Option<&Schema>, whole: &mut Value, old: &Value, pruned: &Value) {
    match (whole, old, pruned) {
        (Value::Object(fields), ..) => {
            for (name, field) in fields.iter_mut().filter(|(name, field)| pruned[name] != **field) {
                put_back_in_place(schema.and_then(|schema| schema.child(name)), field, &old[name], &pruned[name]);
            }
        }
        (Value::Array(items), Value::Array(old), Value::Array(pruned)) => {
            let [Some(names), Some(had), Some(left)] =
                [&*items, old, pruned].map(|list| distinct_segments(schema, list))
            else {
                return;
            };
            let [left, had_at] = [&left, &had].map(|names| names.iter().zip(0..).collect::<HashMap<_, usize>>());
            // By the place in `pruned` of the nearest earlier item that is there, and then by the place in `old`.
            let (mut ranks, mut anchor) = (HashMap::new(), None);
            for (place, name) in had.iter().enumerate() {
                anchor = left.get(name).or(anchor);
                ranks.insert(name, (anchor, Some(place)));
            }
            ranks.extend(left.iter().map(|(name, place)| (*name, (Some(place), None))));
            for (item, name) in items.iter_mut().zip(&names) {
                if let Some((was, is)) = had_at.get(name).zip(left.get(name)) {
                    put_back_in_place(
                        schema.and_then(|schema| schema.items.as_deref()),
                        item,
                        &old[*was],
                        &pruned[*is],
                    );
                }
            }
            let mut ranked = Vec::from_iter(names.iter().map(|name| ranks.get(name)).zip(items.drain(..)));
            ranked.sort_by_key(|(rank, _)| *rank);
            items.extend(ranked.into_iter().map(|(_, item)| item));
        }
        _ => {}
    }
}
