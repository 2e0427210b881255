//! The three-way merge that carries an edit over to a fuller object.

use std::collections::HashSet;

use crdhook_schema::Schema;
use crdhook_schema::fields::side_by_side;
use crdhook_schema::lists::distinct_segments;
use crdhook_schema::typed::is_entry;
use serde_json::{Map, Value};

use super::origins::{invert, origins};
use super::pairing::{Evidence, Pairing};

/// `full` with the edit that turned `seen` into `now`, where `seen` is what an editor could see of `full`.
pub(crate) fn merge(
    schema: Option<&Schema>,
    full: Option<&Value>,
    seen: Option<&Value>,
    now: Option<&Value>,
) -> Option<Value> {
    merge_with(&Evidence::none().guessing(), schema, [full, seen, now])
}

/// [`merge`], with what is known of the list items that were edited.
pub(crate) fn merge_with(
    evidence: &Evidence,
    schema: Option<&Schema>,
    [full, seen, now]: [Option<&Value>; 3],
) -> Option<Value> {
    if seen == now {
        return full.cloned();
    }
    if (full == seen && !evidence.is_passed_on) || full == now {
        return now.cloned();
    }
    let all = |is: fn(&Value) -> bool| [full, seen, now].into_iter().flatten().all(is);
    // Something removed stays only for what it holds that the editor could not see.
    if all(Value::is_object) {
        let fields: Map<String, Value> = side_by_side([full, seen, now])
            .filter_map(|(name, fields @ [_, seen, now])| {
                // A map's entry is like a list's item: deleting it deletes what is hidden inside.
                if seen.is_some() && now.is_none() && is_entry(schema, name) {
                    return None;
                }
                Some((name.clone(), merge_with(evidence, schema.and_then(|schema| schema.child(name)), fields)?))
            })
            .collect();
        (now.is_some() || !fields.is_empty()).then_some(Value::Object(fields))
    } else if all(Value::is_array) {
        let [full, seen, edited] = [full, seen, now].map(|list| list.and_then(Value::as_array).map_or(&[][..], |l| l));
        let items = merge_list(evidence, schema, full, seen, edited);
        (now.is_some() || !items.is_empty()).then_some(Value::Array(items))
    } else {
        now.cloned()
    }
}

struct Entry {
    value: Value,
    in_full: Option<usize>,
    in_now: Option<usize>,
}

fn merge_list(
    evidence: &Evidence,
    schema: Option<&Schema>,
    full: &[Value],
    seen: &[Value],
    now: &[Value],
) -> Vec<Value> {
    let item_schema = schema.and_then(|schema| schema.items.as_deref());
    let seen_in_full = origins(schema, full, seen);
    let Pairing { origin: mut now_in_seen, doubtful, .. } = evidence.pair(schema, seen, now);
    // An item that is given the keys of a hidden one is that one, whatever stood in its place.
    let keys = [full, seen, now].map(|list| distinct_segments(schema, list));
    let keyed = matches!(keys, [Some(_), _, Some(_)]);
    if let [Some(held), Some(was), Some(is)] = keys {
        let hidden = &HashSet::<_>::from_iter(held) - &HashSet::from_iter(was);
        now_in_seen.iter_mut().zip(is).filter(|(_, keys)| hidden.contains(keys)).for_each(|(origin, _)| *origin = None);
    }
    // An added item is a hidden one only if their keys say so.
    let mut now_in_full = Vec::from_iter(now_in_seen.iter().map(|in_seen| seen_in_full[(*in_seen)?]));
    if keyed {
        let (by_key, taken) = (Evidence::none().pair(schema, full, now).origin, invert(&now_in_full, full.len()));
        let is_hidden = |in_full: &usize| taken[*in_full].is_none();
        now_in_full
            .iter_mut()
            .zip(by_key)
            .for_each(|(in_full, by_key)| *in_full = in_full.or(by_key.filter(is_hidden)));
    }
    let mut entries = Vec::new();
    for (index, (item, in_seen)) in now.iter().zip(&now_in_seen).enumerate() {
        let in_full = now_in_full[index];
        let value = match (in_full, in_seen.map(|in_seen| &seen[in_seen])) {
            (Some(in_full), seen) => merge_with(evidence, item_schema, [Some(&full[in_full]), seen, Some(item)]),
            // The mapping made this item up, and the editor left it alone.
            (None, Some(seen)) if seen == item => None,
            (None, _) => Some(item.clone()),
        };
        if let Some((old, new)) = in_full.map(|at| &full[at]).zip(value.as_ref()).filter(|(old, new)| old != new) {
            evidence.merged.borrow_mut().insert(old.clone(), Some(new.clone()));
        }
        // An added item goes where the editor put it.
        entries.extend(value.map(|value| Entry { value, in_full: in_seen.and(in_full), in_now: Some(index) }));
    }
    let stays = invert(&now_in_full, full.len());
    let certain = seen_in_full.iter().zip(doubtful).filter(|(_, is_doubtful)| !is_doubtful);
    let deleted = certain.flat_map(|(at, _)| at).filter(|&&at| stays[at].is_none());
    evidence.merged.borrow_mut().extend(deleted.map(|&at| (full[at].clone(), None)));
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
