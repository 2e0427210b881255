//! `x-kubernetes-list-type`: telling items apart, and finding those that repeat.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::{Fault, FaultKind, ListType, Path, Schema, Segment, Version, shown};

/// The items of a list before an update. Only a list-map's can be paired with new ones.
pub(crate) struct OldItems<'a> {
    keys: &'a [String],
    by_key: HashMap<Vec<Option<&'a Value>>, &'a Value>,
}

impl<'a> OldItems<'a> {
    pub(crate) fn new(list: &'a Schema, old: Option<&'a Value>) -> Self {
        let (ListType::Map(keys), Some(Value::Array(items))) = (&list.list_type, old) else {
            return Self { keys: &[], by_key: HashMap::new() };
        };
        // In reverse, so that the first of two items with one key wins.
        let keyed = items.iter().rev().map(|item| (item_key(keys, item), item));
        Self { keys, by_key: keyed.filter(|(key, _)| !key.contains(&None)).collect() }
    }

    pub(crate) fn partner(&self, item: &'a Value) -> Option<&'a Value> {
        self.by_key.get(&item_key(self.keys, item)).copied()
    }
}

/// As much of a version's schema as it takes to find its list-maps and sets, and to name their items. Keys may have defaults.
pub fn keyed_lists(version: &Version) -> &Schema {
    let is_needed = |schema: &Schema| schema.list_type != ListType::Atomic || schema.default.is_some();
    version.compiled.keyed_lists.get_or_init(|| version.schema.branches_to(&is_needed).unwrap_or_default())
}

/// The values of an item's key fields.
pub(crate) fn item_key<'a>(keys: &[String], item: &'a Value) -> Vec<Option<&'a Value>> {
    keys.iter().map(|key| item.get(key)).collect()
}

/// The step by which field management names an item of a list-map or a set. A key that the item lacks has its default,
/// or is left out.
pub fn item_segment(list: &Schema, item: &Value) -> Segment<'static> {
    let ListType::Map(names) = &list.list_type else { return Segment::Member(item.clone()) };
    let default = |name: &str| list.items.as_ref()?.child(name)?.default.as_ref();
    let key = |name: &String| Some((name.clone(), item.get(name).or_else(|| default(name))?.clone()));
    Segment::item(names.iter().filter_map(key).collect())
}

/// The step to each item of a list-map or a set. `None` for an atomic list, and where keys are missing or repeat.
pub fn distinct_segments(list: Option<&Schema>, items: &[Value]) -> Option<Vec<Segment<'static>>> {
    match &list?.list_type {
        ListType::Atomic => None,
        ListType::Set => distinct(items.iter().cloned().map(Segment::Member).collect()),
        ListType::Map(names) => segments_by(names, items),
    }
}

/// The step to each item by these fields, if they tell all the items apart.
pub fn segments_by(names: &[String], items: &[Value]) -> Option<Vec<Segment<'static>>> {
    let keys =
        |item: &Value| names.iter().map(|name| Some((name.clone(), item.get(name)?.clone()))).collect::<Option<_>>();
    distinct(items.iter().map(|item| keys(item).map(Segment::item)).collect::<Option<_>>()?)
}

fn distinct(segments: Vec<Segment>) -> Option<Vec<Segment>> {
    // Comparing a few short keys is cheaper than hashing them.
    let are_distinct = match segments.len() {
        0..=8 => segments.iter().enumerate().all(|(index, segment)| !segments[..index].contains(segment)),
        count => segments.iter().collect::<HashSet<_>>().len() == count,
    };
    are_distinct.then_some(segments)
}

/// Adds a fault for each member of a set, or key of a list-map, that occurs twice.
pub(crate) fn find_duplicates(list_type: &ListType, items: &[Value], at: &Path, faults: &mut Vec<Fault>) {
    let duplicate = |index, value: &Value| Fault::new(FaultKind::Duplicate, at.to_static().index(index), shown(value));
    match list_type {
        ListType::Map(keys) => {
            if let Some(index) = items.iter().position(|item| !item.is_object() && !item.is_null()) {
                let detail = format!("{}: must be an object for an array of list-type map", shown(&items[index]));
                return faults.push(Fault::invalid(at.to_static().index(index), detail));
            }
            for index in second_occurrences(items, |item| item_key(keys, item)) {
                let key = keys.iter().filter_map(|key| Some((key.clone(), items[index].get(key)?.clone())));
                faults.push(duplicate(index, &key.collect()));
            }
        }
        ListType::Set => {
            faults.extend(
                second_occurrences(items, |item| item).into_iter().map(|index| duplicate(index, &items[index])),
            );
        }
        ListType::Atomic => {}
    }
}

fn second_occurrences<'a, K: Eq + std::hash::Hash>(items: &'a [Value], key: impl Fn(&'a Value) -> K) -> Vec<usize> {
    if items.len() < 2 {
        return Vec::new();
    }
    let mut counts = HashMap::with_capacity(items.len());
    let second = |&index: &usize| *counts.entry(key(&items[index])).and_modify(|count| *count += 1).or_insert(1) == 2;
    (0..items.len()).filter(second).collect()
}
