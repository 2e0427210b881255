//! Telling which item of a list each item of its view comes from. No client has touched either: the view is what a
//! mapping makes of the list, and may lack fields and items.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use crdhook_schema::compare::leaves;
use crdhook_schema::lists::distinct_segments;
use crdhook_schema::{FieldPath, ListType, Schema, Segment};
use serde_json::Value;

/// For each item of `view`, its index in `full`. `None` for one that the mapping has made up.
pub(crate) fn origins(schema: Option<&Schema>, full: &[Value], view: &[Value]) -> Vec<Option<usize>> {
    if full.len() == view.len() && full.iter().zip(view).all(|(item, shown)| covers(item, shown)) {
        return (0..view.len()).map(Some).collect();
    }
    let mut found = vec![None; view.len()];
    let keys = |items: &[Value]| -> Vec<Option<Segment>> {
        items.iter().map(|item| distinct_segments(schema, std::slice::from_ref(item))?.pop()).collect()
    };
    let (held, shown) = (keys(full), keys(view));
    match_equal(&held, &shown, &mut found, |at| shown[at].is_some());
    if schema.is_some_and(|schema| schema.list_type == ListType::Set) || !found.contains(&None) {
        return found;
    }
    // An item that repeats the keys of another has no place in `full`.
    let known: HashSet<&Segment> = held.iter().flatten().collect();
    let is_open = |at: usize| shown[at].as_ref().is_none_or(|keys| !known.contains(keys));
    let fields = intact_fields(full, view);
    if !fields.is_empty() {
        let [full, view] = [full, view].map(|items| {
            Vec::from_iter(items.iter().map(|item| Vec::from_iter(fields.iter().map(|at| at.find(item)))))
        });
        match_equal(&full, &view, &mut found, is_open);
    }
    // Mappings keep the order of the items that they show. Where they show keys, an item that is left over is hidden.
    if held.contains(&None) || shown.iter().all(Option::is_none) {
        match_equal(&vec![(); full.len()], &vec![(); view.len()], &mut found, is_open);
    }
    found
}

/// For each of `count` indices, where it stands in `origin`.
pub(crate) fn invert(origin: &[Option<usize>], count: usize) -> Vec<Option<usize>> {
    let mut places = vec![None; count];
    origin.iter().enumerate().for_each(|(place, index)| index.iter().for_each(|&index| places[index] = Some(place)));
    places
}

/// Gives each open entry of `view` that has no origin yet the first free entry of `full` that equals it.
fn match_equal<T: std::hash::Hash + Eq>(
    full: &[T],
    view: &[T],
    found: &mut [Option<usize>],
    is_open: impl Fn(usize) -> bool,
) {
    let mut free: HashMap<&T, VecDeque<usize>> = HashMap::new();
    for (index, _) in invert(found, full.len()).iter().enumerate().filter(|(_, place)| place.is_none()) {
        free.entry(&full[index]).or_default().push_back(index);
    }
    for (at, origin) in found.iter_mut().enumerate().filter(|(at, origin)| origin.is_none() && is_open(*at)) {
        *origin = free.get_mut(&view[at]).and_then(VecDeque::pop_front);
    }
}

/// The fields that come through the mapping as they are: each value in the view is a different item's.
fn intact_fields(full: &[Value], view: &[Value]) -> Vec<FieldPath> {
    /// An item with a map in it has any number of fields, and a few tell items apart as well as all do.
    const MOST_FIELDS: usize = 32;
    let mut paths = Vec::from_iter(BTreeSet::from_iter(view.iter().flat_map(leaves)));
    paths.sort_by_key(|path| path.len());
    // The view has more items where the list's own version cannot name them all.
    let (longer, shorter) = if view.len() > full.len() { (view, full) } else { (full, view) };
    let is_intact = |path: &FieldPath| {
        let mut left: HashMap<Option<&Value>, isize> = HashMap::new();
        longer.iter().for_each(|item| *left.entry(path.find(item)).or_default() += 1);
        shorter.iter().for_each(|item| *left.entry(path.find(item)).or_default() -= 1);
        left.values().all(|&count| count >= 0)
    };
    paths.into_iter().take(MOST_FIELDS).filter(is_intact).collect()
}

/// Whether `view` is `full` with some fields and last items left out.
pub(crate) fn covers(full: &Value, view: &Value) -> bool {
    match (full, view) {
        (Value::Object(full), Value::Object(view)) => {
            view.iter().all(|(name, shown)| full.get(name).is_some_and(|field| covers(field, shown)))
        }
        (Value::Array(full), Value::Array(view)) => {
            full.len() >= view.len() && full.iter().zip(view).all(|(item, shown)| covers(item, shown))
        }
        _ => full == view,
    }
}
