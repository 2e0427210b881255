//! `x-kubernetes-list-type`: telling items apart, and finding those that repeat.

use std::collections::HashMap;

use serde_json::Value;

use crate::borrowed_path::BorrowedPath;
use crate::{Fault, FaultKind, ListType, Schema, shown};

/// The items of a list before an update. Only a list-map's can be paired with new ones.
#[cfg(feature = "cel")]
pub(crate) struct OldItems<'a> {
    keys: &'a [String],
    by_key: HashMap<Vec<Option<&'a Value>>, &'a Value>,
}

#[cfg(feature = "cel")]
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

/// The values of an item's key fields.
pub(crate) fn item_key<'a>(keys: &[String], item: &'a Value) -> Vec<Option<&'a Value>> {
    keys.iter().map(|key| item.get(key)).collect()
}

/// Adds a fault for each set item or list-map key that occurs twice, at any depth.
pub(crate) fn find_duplicates(schema: &Schema, value: &Value, at: &BorrowedPath, faults: &mut Vec<Fault>) {
    match value {
        Value::Object(fields) => {
            for (name, field) in fields.iter().filter(|(_, field)| field.is_object() || field.is_array()) {
                if let Some(child) = schema.child(name) {
                    find_duplicates(child, field, &at.child(schema, name), faults);
                }
            }
        }
        Value::Array(items) => {
            check_items(&schema.list_type, items, at, faults);
            let Some(item_schema) = &schema.items else { return };
            for (index, item) in items.iter().enumerate() {
                find_duplicates(item_schema, item, &BorrowedPath::Index(at, index), faults);
            }
        }
        _ => {}
    }
}

fn check_items(list_type: &ListType, items: &[Value], at: &BorrowedPath, faults: &mut Vec<Fault>) {
    let duplicate = |index, value: &Value| Fault::new(FaultKind::Duplicate, at.path().index(index), shown(value));
    match list_type {
        ListType::Map(keys) => {
            if let Some(index) = items.iter().position(|item| !item.is_object() && !item.is_null()) {
                let detail = format!("{}: must be an object for an array of list-type map", shown(&items[index]));
                return faults.push(Fault::invalid(at.path().index(index), detail));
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
