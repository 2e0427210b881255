//! Saved data that disagrees with its object although nobody has edited that: it was saved under an earlier release's
//! rules or defaults. The saved value is the true one, and the object is brought into line with it.

use std::cell::LazyCell;

use crdhook_schema::json::is_scalar;
use crdhook_schema::lists::distinct_segments;
use crdhook_schema::managed_fields::{Entry, owned_in};
use crdhook_schema::path::{self, find};
use crdhook_schema::{FieldPath, FieldSet, Schema};
use serde_json::Value;

use super::origins::origins;
use super::sent::try_map;
use crate::conversion::annotations::change::{Change, MissingItems, State, with_changes};
use crate::conversion::annotations::diff::{Granularity, diff};
use crate::conversion::lens::hop::Hop;

/// A stored object as today's rules would have stored it; `None` if that is as it is.
///
/// The guard rewrites saved data on each write. But a later mutating webhook, or a write while the guard was not
/// registered, may have edited the object all the same, so a value is replaced only where `managers` show no such edit.
pub(crate) fn stored(hop: &Hop, object: &Value, saved: &[Change], managers: &[Entry]) -> Option<Value> {
    let plain = hop.there(object);
    let with = |changes: &[&Change]| with_changes(plain.clone(), changes.iter().copied(), MissingItems::StayDeleted);
    let (all, plain_view) = (Vec::from_iter(saved), hop.view(&plain));
    let whole = with(&all);
    let view = try_map(|| hop.back(&whole))?;
    let mut completed = object.clone();
    add_missing(Some(&hop.from.identities), &mut completed, &view, Some(&plain_view));

    let constants = hop.mapping.constants();
    let replaced = |changes: &[&Change]| {
        let (mut replaced, single) = (completed.clone(), changes.iter().filter(|change| is_one_value(change)));
        let views = [changes, &Vec::from_iter(single.copied())].map(|changes| try_map(|| hop.view(&with(changes))));
        if let [Some(view), Some(masked)] = &views {
            replace_values(Some(&hop.from.identities), &mut replaced, [view, &plain_view], Some(masked), &constants);
        }
        replaced
    };
    let by_all = replaced(&all);
    if by_all != completed {
        let [here, there] = [hop.from, hop.to].map(|side| owned_in(managers, &side.version.api_version));
        let mut differences = diff(hop.from.schema(), &by_all, &completed, |_| Some(Granularity::Fields)).into_iter();
        let was_written_here = differences.any(|change| here.contains(&change.path));
        let may_be_edited = managers.is_empty() || was_written_here;
        // Rules that did not map two fields let each hold a value. In etcd this version's is the saved one, and wins. So it
        // must in this view too, which the API server may have cached from those rules.
        let own_value_wins = hop.leads_to_storage && was_written_here;
        // The API server takes a field from its manager when a write changes it.
        let is_owned = |change: &Change| there.iter().any(|path| path.starts_with(&change.path));
        let again = hop.there(&view);
        let is_true = |change: &&Change| {
            (has_a_place(hop, change, &again) && !own_value_wins)
                || (hop.from.version.storage && (!may_be_edited || is_owned(change)))
        };
        completed = replaced(&Vec::from_iter(saved.iter().filter(is_true)));
    }
    // Writes to these cannot change annotations, so there a difference is an edit. But `/scale` removes nothing.
    let status = hop.from.version.status_subresource.then(|| FieldPath::from("status"));
    let replicas = hop.from.version.replicas_path.iter().filter(|path| path.find(object).is_some());
    for path in status.iter().chain(replicas) {
        if path.find(&completed).is_some() {
            path::set(&mut completed, path, path.find(object).cloned());
        }
    }
    (completed != *object).then_some(completed)
}

/// An export with the saved values that today's rules have a place for, where it has nothing there or only the default.
pub(crate) fn with_placed_values(hop: &Hop, object: &Value, saved: &[Change]) -> Option<Value> {
    with_placed(hop, object, saved, |change, again| has_a_place(hop, change, again))
}

/// The same for a status that has a subresource; `None` if it gains nothing. Only a write to that can move such values in,
/// so they stay saved meanwhile, and their absence is no edit.
pub(crate) fn with_placed_status(hop: &Hop, object: &Value, saved: &[Change], managers: &[Entry]) -> Option<Value> {
    if !hop.from.version.status_subresource || !hop.saves("status") {
        return None;
    }
    let owned = LazyCell::new(|| owned_in(managers, &hop.to.version.api_version));
    let plain = LazyCell::new(|| hop.there(object));
    let is_placed = |change: &Change, again: &Value| match &change.state {
        _ if find(again, &change.path).is_none() => false,
        // An object is saved whole only if nothing of it comes through.
        State::Set(value) if value.is_object() => true,
        State::Present => true,
        // What comes through in part is saved by today's rules too, and may have been removed since. The API server would
        // then have taken it from its manager.
        _ => {
            has_a_place(hop, change, again)
                || (is_owned_whole(hop, change, &owned) && find(&plain, &change.path).is_none())
        }
    };
    let status = with_placed(hop, object, saved, is_placed)?.get_mut("status")?.take();
    let mut completed = object.clone();
    completed["status"] = status;
    (completed != *object).then_some(completed)
}

/// Whether the value, or each of its items, has a manager. A default keeps its manager when it is removed, and so is left out.
fn is_owned_whole(hop: &Hop, change: &Change, owned: &FieldSet) -> bool {
    let (State::Set(value), schema) = (&change.state, hop.to.schema().at(&change.path)) else { return false };
    match value.as_array().and_then(|items| distinct_segments(schema, items)) {
        _ if schema.and_then(|it| it.default.as_ref()) == Some(value) => false,
        Some(items) if !items.is_empty() => items.into_iter().all(|item| owned.contains(&change.path.join([item])[..])),
        _ => owned.contains(&change.path[..]),
    }
}

/// `is_placed` is given a change, and what comes through the other version if all of them are made.
fn with_placed(
    hop: &Hop,
    object: &Value,
    saved: &[Change],
    is_placed: impl Fn(&Change, &Value) -> bool,
) -> Option<Value> {
    let plain = hop.there(object);
    let with = |changes: &[&Change]| with_changes(plain.clone(), changes.iter().copied(), MissingItems::StayDeleted);
    let again = try_map(|| hop.there(&hop.back(&with(&Vec::from_iter(saved)))))?;
    let placed = Vec::from_iter(saved.iter().filter(|change| is_placed(change, &again)));
    let view = try_map(|| hop.back(&with(&placed))).filter(|_| !placed.is_empty())?;
    let (mut completed, plain_view) = (object.clone(), hop.back(&plain));
    drop_defaults(hop.from.schema(), &mut completed, [&view, &plain_view]);
    add_missing(Some(&hop.from.identities), &mut completed, &view, Some(&plain_view));
    Some(completed)
}

/// Whether the value comes through the other version by itself. Today's rules would then not have saved it, unless
/// it is a default that the other version left out.
fn has_a_place(hop: &Hop, change: &Change, there_and_back: &Value) -> bool {
    let State::Set(value) = &change.state else { return false };
    let schema = hop.to.schema().at(&change.path);
    find(there_and_back, &change.path) == Some(value) && schema.and_then(|it| it.default.as_ref()) != Some(value)
}

fn is_one_value(change: &Change) -> bool {
    matches!(&change.state, State::Set(value) if is_scalar(value))
}

/// Adds what `view` has and `object` lacks, unless the mapping makes it up: `invented` has it too.
fn add_missing(schema: Option<&Schema>, object: &mut Value, view: &Value, invented: Option<&Value>) {
    match (object, view) {
        (Value::Object(fields), Value::Object(shown)) => {
            for (name, value) in shown {
                let (child, invented) =
                    (schema.and_then(|schema| schema.child(name)), invented.and_then(|it| it.get(name)));
                match fields.get_mut(name) {
                    Some(field) => add_missing(child, field, value, invented),
                    None if invented != Some(value) => _ = fields.insert(name.clone(), value.clone()),
                    None => {}
                }
            }
        }
        (Value::Array(items), Value::Array(shown)) => {
            let item_schema = schema.and_then(|schema| schema.items.as_deref());
            let mut new = vec![true; shown.len()];
            for (index, origin) in origins(schema, shown, items).into_iter().enumerate() {
                let Some(origin) = origin else { continue };
                new[origin] = false;
                add_missing(item_schema, &mut items[index], &shown[origin], invented.and_then(|list| list.get(index)));
            }
            let invented = invented.and_then(Value::as_array);
            for (place, item) in shown.iter().enumerate().filter(|(place, _)| new[*place]) {
                if !invented.is_some_and(|list| list.contains(item)) {
                    items.insert(place.min(items.len()), item.clone());
                }
            }
        }
        _ => {}
    }
}

/// Gives `object` each value that saved data changes in its view. `masked` is the view with the saved single values
/// alone: a value that it lacks stood in for one of them. Inside lists there is no such view, and since a list is saved
/// with the values that it shows, only one that can be a stand-in or a default is replaced there.
fn replace_values(
    schema: Option<&Schema>,
    object: &mut Value,
    [view, plain_view]: [&Value; 2],
    masked: Option<&Value>,
    constants: &[Value],
) {
    match (&mut *object, view) {
        _ if view == plain_view => {}
        (Value::Object(fields), Value::Object(_)) => fields.retain(|name, field| {
            let (child, masked) = (schema.and_then(|schema| schema.child(name)), masked.map(|masked| &masked[name]));
            replace_values(child, field, [&view[name], &plain_view[name]], masked, constants);
            let is_one_value = is_scalar(field);
            !(is_one_value
                && plain_view.get(name).is_some()
                && view.get(name).is_none()
                && masked == Some(&Value::Null))
        }),
        (Value::Array(items), Value::Array(shown)) => {
            let item_schema = schema.and_then(|schema| schema.items.as_deref());
            for (index, origin) in origins(schema, shown, items).into_iter().enumerate() {
                let Some(origin) = origin else { continue };
                replace_values(item_schema, &mut items[index], [&shown[origin], &plain_view[index]], None, constants);
            }
        }
        (Value::Object(_) | Value::Array(_), _) | (_, Value::Null | Value::Object(_) | Value::Array(_)) => {}
        (value, _) => {
            let is_choice = schema.is_some_and(|it| it.default.is_some() || it.keywords.contains_key("enum"));
            if masked.is_some() || is_choice || constants.contains(value) {
                *value = view.clone();
            }
        }
    }
}

/// Removes the defaults that stand where saved data changes the view.
fn drop_defaults(schema: &Schema, object: &mut Value, [view, plain_view]: [&Value; 2]) {
    match (object, &schema.items) {
        _ if view == plain_view => {}
        (Value::Object(fields), _) => fields.retain(|name, field| {
            let Some(child) = schema.child(name) else { return true };
            let is_replaced = child.default.as_ref() == Some(field) && view[name] != plain_view[name];
            drop_defaults(child, field, [&view[name], &plain_view[name]]);
            !is_replaced
        }),
        (Value::Array(items), Some(item_schema)) => {
            (0..)
                .zip(items)
                .for_each(|(at, item): (usize, _)| drop_defaults(item_schema, item, [&view[at], &plain_view[at]]));
        }
        _ => {}
    }
}
