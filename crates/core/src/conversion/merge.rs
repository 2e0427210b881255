//! The three-way merge that carries an edit over to a fuller object.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::pairing::{Unsure, pair, pair_with_view};
use super::path::item_elements;
use crate::schema::Schema;

/// `full` with the edit that turned `seen` into `now`, where `seen` is what an editor could see of `full`.
pub(crate) fn merge(
    schema: Option<&Schema>,
    full: Option<&Value>,
    seen: Option<&Value>,
    now: Option<&Value>,
) -> Option<Value> {
    merge_with(Unsure::Guess, schema, [full, seen, now])
}

/// [`merge`], with a choice of what to do about list items that cannot be told apart.
pub(super) fn merge_with(
    unsure: Unsure,
    schema: Option<&Schema>,
    [full, seen, now]: [Option<&Value>; 3],
) -> Option<Value> {
    if seen == now {
        return full.cloned();
    }
    if full == seen || full == now {
        return now.cloned();
    }
    let all = |is: fn(&Value) -> bool| [full, seen, now].into_iter().flatten().all(is);
    // Something removed stays only for what it holds that the editor could not see.
    if all(Value::is_object) {
        let objects = [full, seen, now].map(|value| value.and_then(Value::as_object));
        let names: BTreeSet<&String> = objects.into_iter().flatten().flat_map(Map::keys).collect();
        let fields: Map<String, Value> = (names.into_iter())
            .filter_map(|name| {
                let fields @ [_, seen, now] = objects.map(|object| object?.get(name));
                // A map's entry is like a list's item: deleting it deletes what is hidden inside.
                if seen.is_some() && now.is_none() && is_entry(schema, name) {
                    return None;
                }
                Some((name.clone(), merge_with(unsure, schema.and_then(|schema| schema.child(name)), fields)?))
            })
            .collect();
        (now.is_some() || !fields.is_empty()).then_some(Value::Object(fields))
    } else if all(Value::is_array) {
        let [full, seen, edited] = [full, seen, now].map(|list| list.and_then(Value::as_array).map_or(&[][..], |l| l));
        let items = merge_list(unsure, schema, full, seen, edited);
        (now.is_some() || !items.is_empty()).then_some(Value::Array(items))
    } else {
        now.cloned()
    }
}

/// Whether a name is a key of a map, and not a field of a struct.
pub(crate) fn is_entry(parent: Option<&Schema>, name: &str) -> bool {
    parent.is_some_and(|parent| parent.additional.is_some() && !parent.properties.contains_key(name))
}

struct Entry {
    value: Value,
    in_full: Option<usize>,
    in_now: Option<usize>,
}

fn merge_list(unsure: Unsure, schema: Option<&Schema>, full: &[Value], seen: &[Value], now: &[Value]) -> Vec<Value> {
    let item_schema = schema.and_then(|schema| schema.items.as_deref());
    let seen_in_full = pair_with_view(schema, full, seen);
    let now_in_seen = pair(schema, seen, now, unsure).origin;
    // An added item is a hidden one only if their keys say so.
    let keyed = [full, now].iter().all(|list| item_elements(schema, list).is_some());
    let now_in_full = match keyed {
        true => pair(schema, full, now, unsure).origin,
        false => now_in_seen.iter().map(|in_seen| seen_in_full[(*in_seen)?]).collect(),
    };
    let mut entries = Vec::new();
    for (index, (item, in_seen)) in now.iter().zip(&now_in_seen).enumerate() {
        let in_full = now_in_full[index];
        let value = match (in_full, in_seen.map(|in_seen| &seen[in_seen])) {
            (Some(in_full), seen) => merge_with(unsure, item_schema, [Some(&full[in_full]), seen, Some(item)]),
            // The mapping made this item up, and the editor left it alone.
            (None, Some(seen)) if seen == item => None,
            (None, _) => Some(item.clone()),
        };
        // An added item goes where the editor put it.
        entries.extend(value.map(|value| Entry { value, in_full: in_seen.and(in_full), in_now: Some(index) }));
    }
    let mut shown = vec![false; full.len()];
    seen_in_full.iter().chain(&now_in_full).flatten().for_each(|&index| shown[index] = true);
    let hidden = (0..full.len()).filter(|&index| !shown[index]);
    entries.extend(hidden.map(|index| Entry { value: full[index].clone(), in_full: Some(index), in_now: None }));

    if now_in_seen.iter().flatten().is_sorted() {
        weave(entries, |entry| entry.in_full, |entry| entry.in_now)
    } else {
        weave(entries, |entry| entry.in_now, |entry| entry.in_full)
    }
}

/// Orders entries by `leading`. Those with no place in it follow whichever entry precedes them in `other`.
fn weave(
    mut entries: Vec<Entry>,
    leading: fn(&Entry) -> Option<usize>,
    other: fn(&Entry) -> Option<usize>,
) -> Vec<Value> {
    entries.sort_by_key(other);
    let mut anchor = None;
    let mut ranked = Vec::new();
    for entry in entries {
        let own = leading(&entry);
        if other(&entry).is_some() {
            anchor = own.or(anchor);
        }
        ranked.push(((own.or(anchor), own.is_none()), entry.value));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, value)| value).collect()
}
