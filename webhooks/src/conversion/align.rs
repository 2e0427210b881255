//! Telling which item of one list is which item of another.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

use serde_json::Value;

use super::node::identities;
use crate::schema::Schema;

/// Comparing every item with every other is quadratic, so beyond this many pairs only places are used.
const MAX_COMPARISONS: usize = 4096;

/// For each item of `after`, the index of the item of `before` that it is.
///
/// Items of a keyed list or a set are told by their keys. Those of an atomic list are told by being unchanged, then by
/// `name`, then by what they have in common, and last by their place.
pub(super) fn align(schema: Option<&Schema>, before: &[Value], after: &[Value]) -> Vec<Option<usize>> {
    let mut pairs = Pairs { origin: vec![None; after.len()], taken: vec![false; before.len()] };
    if let (Some(before), Some(after)) = (identities(schema, before), identities(schema, after)) {
        pairs.by_key(&before, &after, Some);
        return pairs.origin;
    }
    if before.len() == after.len() {
        (0..after.len()).filter(|&index| before[index] == after[index]).for_each(|index| pairs.join(index, index));
    }
    pairs.by_key(before, after, Some);
    pairs.by_key(before, after, |item| item.get("name"));
    pairs.by_likeness(before, after);
    pairs.by_place();
    pairs.origin
}

struct Pairs {
    origin: Vec<Option<usize>>,
    taken: Vec<bool>,
}

impl Pairs {
    fn join(&mut self, before: usize, after: usize) {
        if !self.taken[before] && self.origin[after].is_none() {
            self.taken[before] = true;
            self.origin[after] = Some(before);
        }
    }

    fn unpaired(&self) -> (Vec<usize>, Vec<usize>) {
        let before = (0..self.taken.len()).filter(|&index| !self.taken[index]).collect();
        (before, (0..self.origin.len()).filter(|&index| self.origin[index].is_none()).collect())
    }

    fn by_key<'a, T, K: Hash + Eq>(&mut self, before: &'a [T], after: &'a [T], key: impl Fn(&'a T) -> Option<K>) {
        let (free_before, free_after) = self.unpaired();
        let mut waiting: HashMap<K, VecDeque<usize>> = HashMap::new();
        for index in free_before {
            if let Some(key) = key(&before[index]) {
                waiting.entry(key).or_default().push_back(index);
            }
        }
        for index in free_after {
            if let Some(origin) = key(&after[index]).and_then(|key| waiting.get_mut(&key)?.pop_front()) {
                self.join(origin, index);
            }
        }
    }

    fn by_likeness(&mut self, before: &[Value], after: &[Value]) {
        let (free_before, free_after) = self.unpaired();
        // With nothing added, removed or moved, the items were edited where they stand.
        if free_before == free_after || free_before.len() * free_after.len() > MAX_COMPARISONS {
            return;
        }
        let mut candidates: Vec<_> = (free_before.iter())
            .flat_map(|&from| free_after.iter().map(move |&to| (shared_leaves(&before[from], &after[to]), from, to)))
            .filter(|&(shared, ..)| shared > 0)
            .collect();
        candidates.sort_by_key(|&(shared, from, to)| (std::cmp::Reverse(shared), from.abs_diff(to)));
        candidates.into_iter().for_each(|(_, from, to)| self.join(from, to));
    }

    /// An item's place is straight after its paired predecessor, or else the same index.
    fn by_place(&mut self) {
        for index in 0..self.origin.len() {
            let place = if index == 0 { Some(0) } else { self.origin[index - 1].map(|previous| previous + 1) };
            for place in [place, Some(index)].into_iter().flatten() {
                if place < self.taken.len() {
                    self.join(place, index);
                }
            }
        }
    }
}

fn shared_leaves(a: &Value, b: &Value) -> usize {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => {
            a.iter().filter_map(|(name, a)| Some(shared_leaves(a, b.get(name)?))).sum()
        }
        (Value::Array(a), Value::Array(b)) => a.iter().zip(b).map(|(a, b)| shared_leaves(a, b)).sum(),
        _ => usize::from(a == b),
    }
}
