//! Finding, taking and putting values by path.
//!
//! An item taken from a list leaves a `null` until [`tidy`] closes the gap, so that other rules' indexes stay true.

use crdhook_schema::Segment;
use crdhook_schema::fields::Name;
use crdhook_schema::path::{Selector, find, find_mut};
use serde_json::{Map, Value};

pub(super) fn take(scope: &mut Value, path: &[Segment]) -> Option<Value> {
    match path.split_last() {
        Some((Segment::Field(name), parent)) => find_mut(scope, parent)?.as_object_mut()?.remove(Name::of(name)),
        _ => find_mut(scope, path).map(Value::take),
    }
}

/// The items that the path's last step selects.
pub(super) fn matches<'a>(
    scope: &'a mut Value,
    path: &'a [Segment<'a>],
) -> Option<impl Iterator<Item = &'a mut Value>> {
    let (Segment::Item(selector), list) = path.split_last()? else { return None };
    Some(find_mut(scope, list)?.as_array_mut()?.iter_mut().filter(|item| selector.matches(item)))
}

/// Closes a list's gaps, and removes the value if it holds nothing. An item's selector fields count as nothing.
pub(super) fn tidy(scope: &mut Value, path: &[Segment], keep: bool) {
    let bare = match path.last() {
        Some(Segment::Item(selector)) => selector.keys.len(),
        _ => 0,
    };
    let empty = match find_mut(scope, path) {
        Some(Value::Object(fields)) => fields.len() <= bare,
        Some(Value::Array(items)) => {
            items.retain(|item| !item.is_null());
            items.is_empty()
        }
        _ => false,
    };
    if empty && !keep {
        take(scope, path);
    }
}

/// Writes a value, making the parents it needs. An object is merged into one that is there; a list's item is added.
pub(crate) fn put(scope: &mut Value, path: &[Segment], value: Value) {
    let Some((step, rest)) = path.split_first() else { return merge(scope, value) };
    match (step, &mut *scope) {
        (Segment::Field(name), Value::Object(fields)) => match fields.get_mut(Name::of(name)) {
            Some(child) => put(child, rest, value),
            None => put(fields.entry(name.as_ref()).or_insert(Value::Null), rest, value),
        },
        (Segment::Index(index), Value::Array(items)) => {
            let index = items.len().min(*index);
            if items.get(index).is_none_or(|item| rest.is_empty() && !item.is_null()) {
                items.insert(index, Value::Null);
            }
            put(&mut items[index], rest, value);
        }
        (Segment::Item(selector), Value::Array(items)) => put_in_item(items, selector, rest, value),
        (Segment::Each | Segment::Key(_) | Segment::Member(_), _) => {}
        _ => {
            *scope = if matches!(step, Segment::Field(_)) { Map::new().into() } else { Value::Array(Vec::new()) };
            put(scope, path, value);
        }
    }
}

fn put_in_item(items: &mut Vec<Value>, selector: &Selector, rest: &[Segment], value: Value) {
    if rest.is_empty() && !value.is_object() && !selector.keys.is_empty() {
        return;
    }
    let last_match = items.iter().rposition(|item| selector.matches(item));
    let with_room = last_match.filter(|&index| selector.unique || find(&items[index], rest).is_none());
    let index = with_room.or_else(|| items.iter().position(Value::is_null)).unwrap_or(items.len());
    if index == items.len() {
        items.push(Value::Null);
    }
    put(&mut items[index], rest, value);
    if let Value::Object(fields) = &mut items[index] {
        fields.extend(selector.keys.clone());
    }
}

fn merge(place: &mut Value, value: Value) {
    match (place, value) {
        (Value::Object(fields), Value::Object(more)) => {
            more.into_iter().for_each(|(name, value)| merge(fields.entry(name).or_insert(Value::Null), value));
        }
        (place, value) => *place = value,
    }
}
