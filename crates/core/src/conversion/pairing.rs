//! Telling which item of one list is which item of another.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;

use serde_json::Value;

use super::path::item_elements;
use crate::schema::Schema;

/// What to do with an item that nothing identifies.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unsure {
    /// Pair it by likeness or by its place. That is the best that conversion can do when it cannot refuse a write.
    Guess,
    LeaveUnpaired,
}

/// How the items of a list before an edit relate to those after it.
pub(crate) struct Pairing {
    /// For each item after, the index of the item before that it is.
    pub origin: Vec<Option<usize>>,
    /// For each item before, whether the edit leaves open what became of it.
    pub doubtful: Vec<bool>,
    /// For each item after, whether it was paired although some of its text had changed and it has no name.
    pub is_guess: Vec<bool>,
    taken: Vec<bool>,
}

/// Items of a keyed list or a set are told by their keys. Those of an atomic list are told by being unchanged, then by
/// `name`, and then by values that no other item has.
pub(crate) fn pair(schema: Option<&Schema>, before: &[Value], after: &[Value], unsure: Unsure) -> Pairing {
    let unmarked = vec![false; before.len()];
    let (origin, is_guess) = (vec![None; after.len()], vec![false; after.len()]);
    let mut pairing = Pairing { origin, is_guess, taken: unmarked.clone(), doubtful: unmarked };
    if let (Some(before), Some(after)) = (item_elements(schema, before), item_elements(schema, after)) {
        pairing.by_key(&before, &after, Some);
        return pairing;
    }
    if before.len() == after.len() {
        (0..after.len()).filter(|&index| before[index] == after[index]).for_each(|index| pairing.join(index, index));
    }
    pairing.by_key(before, after, Some);
    if !pairing.taken.contains(&false) {
        return pairing;
    }
    let clues = clues(schema.and_then(|schema| schema.items.as_deref()), before, after);
    pairing.by_clues(&clues, before, after);
    pairing.note_doubts(&clues, before, after);
    if unsure == Unsure::Guess {
        pairing.by_key(before, after, |item| item.get("name"));
        pairing.by_likeness(&clues);
        pairing.by_place();
    }
    pairing
}

/// Pairs the items of a list with those of the view that a mapping gives of it, which may lack fields and items.
pub(crate) fn pair_with_view(schema: Option<&Schema>, full: &[Value], view: &[Value]) -> Vec<Option<usize>> {
    if full.len() == view.len() && full.iter().zip(view).all(|(item, shown)| covers(item, shown)) {
        return (0..view.len()).map(Some).collect();
    }
    pair(schema, full, view, Unsure::Guess).origin
}

fn covers(full: &Value, view: &Value) -> bool {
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

/// A value that one item has before the edit, one item has after it, and no other has in the same field.
struct Clue {
    before: usize,
    after: usize,
    weight: Weight,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    /// A number, a flag or one of a few choices, which unrelated items often share.
    Setting,
    Text,
    Name,
}

impl Pairing {
    /// For each item before, the index of the item after that it is.
    pub fn successors(&self) -> Vec<Option<usize>> {
        invert(&self.origin, self.taken.len())
    }

    fn join(&mut self, before: usize, after: usize) {
        if self.is_open(before, after) {
            self.taken[before] = true;
            self.origin[after] = Some(before);
        }
    }

    fn is_open(&self, before: usize, after: usize) -> bool {
        !self.taken[before] && self.origin[after].is_none()
    }

    fn by_key<'a, T, K: Hash + Eq>(&mut self, before: &'a [T], after: &'a [T], key: impl Fn(&'a T) -> Option<K>) {
        let mut waiting: HashMap<K, VecDeque<usize>> = HashMap::new();
        for (index, item) in before.iter().enumerate().filter(|(index, _)| !self.taken[*index]) {
            key(item).into_iter().for_each(|key| waiting.entry(key).or_default().push_back(index));
        }
        for (index, item) in after.iter().enumerate() {
            if self.origin[index].is_none()
                && let Some(origin) = key(item).and_then(|key| waiting.get_mut(&key)?.pop_front())
            {
                self.join(origin, index);
            }
        }
    }

    /// Pairs two items if no clue points elsewhere. A setting that does is overruled by text in an item that has not
    /// moved, as when two routes swap their weights.
    fn by_clues(&mut self, clues: &[Clue], before: &[Value], after: &[Value]) {
        clues.iter().filter(|clue| clue.weight == Weight::Name).for_each(|clue| self.join(clue.before, clue.after));
        let open: Vec<&Clue> = clues.iter().filter(|clue| self.is_open(clue.before, clue.after)).collect();
        let mut about: HashMap<(bool, usize), Vec<&Clue>> = HashMap::new();
        for clue in &open {
            about.entry((false, clue.before)).or_default().push(clue);
            about.entry((true, clue.after)).or_default().push(clue);
        }
        for clue in open {
            let (old, new) = (&before[clue.before], &after[clue.after]);
            let unmoved = before.len() == after.len() && clue.before == clue.after;
            let mut others = about[&(false, clue.before)].iter().chain(&about[&(true, clue.after)]);
            let unopposed = others.all(|other| {
                (other.before, other.after) == (clue.before, clue.after) || (unmoved && other.weight < clue.weight)
            });
            let telling = clue.weight > Weight::Setting || !text_differs(old, new);
            if unopposed && telling && !differently_named(old, new) {
                self.is_guess[clue.after] = text_differs(old, new);
                self.join(clue.before, clue.after);
            }
        }
    }

    /// An item that is gone may have been edited into one that is new. If it had an equal, either may have gone.
    fn note_doubts(&mut self, clues: &[Clue], before: &[Value], after: &[Value]) {
        let added: Vec<&Value> =
            after.iter().zip(&self.origin).filter(|(_, of)| of.is_none()).map(|(item, _)| item).collect();
        let added_names: HashSet<Option<&Value>> = added.iter().map(|item| item.get("name")).collect();
        let left: HashSet<&Value> = after.iter().collect();
        for (index, item) in before.iter().enumerate().filter(|(index, _)| !self.taken[*index]) {
            let may_be_edited = match item.get("name") {
                None => !added.is_empty(),
                name => added_names.contains(&name) || added_names.contains(&None),
            };
            self.doubtful[index] = may_be_edited || left.contains(item);
        }
        for clue in clues {
            self.doubtful[clue.before] |= self.is_open(clue.before, clue.after) && clue.weight > Weight::Setting;
        }
    }

    fn by_likeness(&mut self, clues: &[Clue]) {
        let mut likeness: HashMap<(usize, usize), (Weight, usize)> = HashMap::new();
        for clue in clues {
            let (weight, count) = likeness.entry((clue.before, clue.after)).or_insert((clue.weight, 0));
            (*weight, *count) = (clue.weight.max(*weight), *count + 1);
        }
        let mut candidates = Vec::from_iter(likeness);
        candidates.sort_by_key(|&((from, to), likeness)| (std::cmp::Reverse(likeness), from.abs_diff(to), from, to));
        candidates.into_iter().for_each(|((from, to), _)| self.join(from, to));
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

/// For each of `count` indices, where it stands in `origin`.
pub(crate) fn invert(origin: &[Option<usize>], count: usize) -> Vec<Option<usize>> {
    let mut places = vec![None; count];
    origin.iter().enumerate().for_each(|(place, index)| index.iter().for_each(|&index| places[index] = Some(place)));
    places
}

fn clues(schema: Option<&Schema>, before: &[Value], after: &[Value]) -> Vec<Clue> {
    // For each field and value: its weight, and the items that have it before the edit and after.
    let mut holders: HashMap<_, (Weight, [Vec<usize>; 2])> = HashMap::new();
    for (side, items) in [before, after].into_iter().enumerate() {
        for (index, item) in items.iter().enumerate() {
            scalars(schema, item, &mut Vec::new(), &mut |path, value, weight| {
                let (_, sides) = holders.entry((path.to_vec(), value)).or_insert((weight, Default::default()));
                if sides[side].last() != Some(&index) {
                    sides[side].push(index);
                }
            });
        }
    }
    let clue = |(weight, [before, after]): (Weight, [Vec<usize>; 2])| match (&before[..], &after[..]) {
        (&[before], &[after]) => Some(Clue { before, after, weight }),
        _ => None,
    };
    let mut clues: Vec<Clue> = holders.into_values().filter_map(clue).collect();
    // Every replica has to pair alike, and a hash map's order differs between them.
    clues.sort_by_key(|clue| (clue.before, clue.after, clue.weight));
    clues
}

fn scalars<'v>(
    schema: Option<&Schema>,
    value: &'v Value,
    path: &mut Vec<&'v str>,
    found: &mut impl FnMut(&[&'v str], &'v Value, Weight),
) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, field)| {
            path.push(name);
            scalars(schema.and_then(|schema| schema.child(name)), field, path, found);
            path.pop();
        }),
        Value::Array(items) => {
            items.iter().for_each(|item| scalars(schema.and_then(|schema| schema.items.as_deref()), item, path, found));
        }
        _ if path[..] == ["name"] => found(path, value, Weight::Name),
        Value::String(_) if !schema.is_some_and(|schema| schema.keywords.contains_key("enum")) => {
            found(path, value, Weight::Text);
        }
        _ => found(path, value, Weight::Setting),
    }
}

fn differently_named(a: &Value, b: &Value) -> bool {
    a.get("name").zip(b.get("name")).is_some_and(|(a, b)| a != b)
}

fn text_differs(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => {
            a.iter().any(|(name, a)| b.get(name).is_some_and(|b| text_differs(a, b)))
        }
        (Value::String(a), Value::String(b)) => a != b,
        _ => false,
    }
}
