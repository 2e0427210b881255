//! Comparing a version before and after a write, place by place. A list's item must keep its own hidden fields, and get
//! no other's.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use crdhook_core::schema::{ListType, Schema};
use serde_json::Value;

use super::{Difference, beneath, differences};
use crate::apiserver::fields::item_element;

/// One place in the judged version.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub schema: Option<&'a Schema>,
    /// As it was read before the write, and after.
    pub before: Option<&'a Value>,
    pub after: Option<&'a Value>,
    /// As it reads in a new object made of what the client could see before the write, and after.
    pub seen: Option<&'a Value>,
    pub now: Option<&'a Value>,
    /// As `now`, had the client deleted no object or list.
    pub undeleted: Option<&'a Value>,
}

pub(super) struct Found {
    pub difference: Difference,
    /// Where the expected value stood before the write, if it was one that a new object would not have.
    pub hidden_at: Option<String>,
    /// Whether it is about which list item is which.
    pub is_pairing: bool,
}

impl Found {
    pub fn plain(difference: Difference) -> Self {
        Self { difference, hidden_at: None, is_pairing: false }
    }
}

/// `was_at` and `at` point to the place before the write and after it.
pub(super) fn visit(place: Place, [was_at, at]: [&str; 2], found: &mut Vec<Found>) {
    let Place { schema, before, after, seen, now, undeleted } = place;
    let is_deleted = seen.is_some() && now.is_none() && after.is_none() && undeleted.is_some();
    let all = |is: fn(&Value) -> bool| [before, after, seen, now].into_iter().flatten().all(is);
    if is_deleted || (seen == now && before == after) {
        return;
    }
    if before == seen {
        found.extend(differences(now, after, at).into_iter().map(Found::plain));
    } else if seen == now && (before.is_none() || after.is_none() || !all(Value::is_object)) {
        found.extend(differences(before, after, at).into_iter().map(|difference| {
            let hidden_at = Some(format!("{was_at}{}", &difference.pointer[at.len()..]));
            Found { difference, hidden_at, is_pairing: false }
        }));
    } else if all(Value::is_object) {
        let objects = [before, after, seen, now].into_iter().flatten().filter_map(Value::as_object);
        for name in objects.flat_map(|object| object.keys()).collect::<BTreeSet<_>>() {
            let [before, after, seen, now, undeleted] =
                [before, after, seen, now, undeleted].map(|object| object?.get(name));
            // Deleting a map's entry deletes what is hidden inside it.
            let is_entry =
                schema.is_some_and(|schema| !schema.properties.contains_key(name) && schema.additional.is_some());
            let undeleted = if is_entry { seen } else { undeleted };
            let place =
                Place { schema: schema.and_then(|schema| schema.child(name)), before, after, seen, now, undeleted };
            visit(place, [&beneath(was_at, name), &beneath(at, name)], found);
        }
    } else if all(Value::is_array) {
        visit_items(place, [was_at, at], found);
    } else {
        found.extend(differences(now, after, at).into_iter().map(Found::plain));
    }
}

fn visit_items(list: Place, [was_at, at]: [&str; 2], found: &mut Vec<Found>) {
    let lists = [list.before, list.after, list.seen, list.now]
        .map(|list| list.and_then(Value::as_array).map_or(&[][..], Vec::as_slice));
    let [before, after, seen, now] = lists;
    let schema = list.schema.and_then(|schema| schema.items.as_deref());
    let mut item = |[was, is, shown, written]: [Option<usize>; 4], is_pairing: bool| {
        let (seen, first) = (shown.map(|index| &seen[index]), found.len());
        let (before, after, now) =
            (was.map(|index| &before[index]), is.map(|index| &after[index]), written.map(|index| &now[index]));
        let [was_at, at] =
            [(was_at, was), (at, is.or(was))].map(|(list, index)| format!("{list}/{}", index.unwrap_or_default()));
        visit(Place { schema, before, after, seen, now, undeleted: seen }, [&was_at, &at], found);
        found[first..].iter_mut().for_each(|found| found.is_pairing |= is_pairing);
    };

    if let Some(keyed) = list.schema.filter(|schema| schema.list_type != ListType::Atomic) {
        let places = lists
            .map(|items| items.iter().map(|item| item_element(keyed, item)).zip(0..).collect::<HashMap<_, usize>>());
        let is_whole = |item: &Value| match &keyed.list_type {
            ListType::Map(keys) => keys.iter().all(|key| item.get(key).is_some()),
            _ => true,
        };
        if lists.iter().all(|items| items.iter().all(is_whole)) {
            let keys: BTreeSet<&String> = places.iter().flat_map(HashMap::keys).collect();
            return keys
                .into_iter()
                .for_each(|key| item(places.each_ref().map(|places| places.get(key).copied()), false));
        }
    }

    let (behind_seen, behind_now) = (behind(before, seen), behind(after, now));
    let mut unclaimed: Vec<usize> = (0..seen.len()).collect();
    let mut edited = Vec::new();
    let keeps_all = |shown: usize, index: usize| {
        seen[shown] == now[index]
            && behind_seen[shown].map(|was| &before[was]) == behind_now[index].map(|is| &after[is])
    };
    // Of items that look the same, the one that has kept the hidden fields is the original.
    let mut order = Vec::from_iter(0..now.len());
    order.sort_by_cached_key(|&index| !(0..seen.len()).any(|shown| keeps_all(shown, index)));
    for index in order {
        let is_same = |&shown: &usize| seen[shown] == now[index];
        let keeps_all = |&shown: &usize| keeps_all(shown, index);
        match unclaimed.iter().position(keeps_all).or_else(|| unclaimed.iter().position(is_same)) {
            Some(place) => {
                let shown = unclaimed.remove(place);
                item([behind_seen[shown], behind_now[index], Some(shown), Some(index)], false);
            }
            None => edited.push(index),
        }
    }
    for index in edited {
        // An edited item is the one that it is most like. If it is as like another, or like none, it may be either, or new.
        let likeness = |shown: &usize| likeness(&seen[*shown], &now[index]);
        let best = unclaimed.iter().map(likeness).max().unwrap_or_default();
        let mut origins: Vec<Option<usize>> =
            unclaimed.iter().filter(|shown| best > (0, 0) && likeness(shown).0 == best.0).copied().map(Some).collect();
        let is_plain = matches!(origins[..], [Some(shown)] if best.0 > 0 && is_recognisable(&seen[shown], &now[index])
            && now.iter().filter(|item| self::likeness(&seen[shown], item).0 >= best.0).count() == 1);
        origins.extend((!is_plain).then_some(None));
        let place =
            |shown: Option<usize>| [shown.and_then(|shown| behind_seen[shown]), behind_now[index], shown, Some(index)];
        let passes = |origin: &&Option<usize>| {
            let [before, after, seen, now] =
                std::array::from_fn(|which| place(**origin)[which].map(|at| &lists[which][at]));
            let mut found = Vec::new();
            visit(Place { schema, before, after, seen, now, undeleted: seen }, ["", ""], &mut found);
            found.is_empty()
        };
        if origins.iter().find(passes).is_none() {
            item(place(origins[0]), true);
        }
    }

    // The items that no client of the other version sees must be the same ones as before.
    let mut surplus: Vec<usize> = (0..after.len()).filter(|is| !behind_now.contains(&Some(*is))).collect();
    for was in (0..before.len()).filter(|was| !behind_seen.contains(&Some(*was))) {
        match surplus.iter().position(|&is| after[is] == before[was]) {
            Some(place) => _ = surplus.remove(place),
            None if after.contains(&before[was]) => {}
            // The write has filled in an item that had nothing to show.
            None if after.iter().any(|item| !before.contains(item) && is_filled_in(&before[was], item)) => {}
            None => {
                let pointer = format!("{was_at}/{was}");
                let difference =
                    Difference { pointer: pointer.clone(), expected: Some(before[was].clone()), actual: None };
                found.push(Found { difference, hidden_at: Some(pointer), is_pairing: false });
            }
        }
    }
    found.extend(
        surplus.into_iter().flat_map(|is| differences(None, after.get(is), &format!("{at}/{is}"))).map(Found::plain),
    );
}

/// An item whose text has changed may be a new one in the old one's place, unless it has kept its name.
fn is_recognisable(old: &Value, new: &Value) -> bool {
    let is_new_text =
        |it: &Difference| [&it.expected, &it.actual].iter().all(|value| value.as_ref().is_some_and(Value::is_string));
    old.get("name") == new.get("name")
        && (old.get("name").is_some() || !differences(Some(old), Some(new), "").iter().any(is_new_text))
}

/// For each item on show, the index of the whole item that it shows.
fn behind(whole: &[Value], shown: &[Value]) -> Vec<Option<usize>> {
    let holds_all =
        |at: usize, index: usize| likeness(&whole[at], &shown[index]) == likeness(&shown[index], &shown[index]);
    if whole.len() == shown.len() && (0..shown.len()).all(|index| holds_all(index, index)) {
        return (0..shown.len()).map(Some).collect();
    }
    let (mut free, mut found): (Vec<usize>, _) = ((0..whole.len()).collect(), vec![None; shown.len()]);
    // The items that show the most choose first, so that an empty one takes nothing from them.
    let mut order: Vec<usize> = (0..shown.len()).collect();
    order.sort_by_cached_key(|&index| Reverse(likeness(&shown[index], &shown[index])));
    for exactly in [true, false] {
        for &index in &order {
            let score = |place: &usize| {
                let at = free[*place];
                (likeness(&whole[at], &shown[index]), whole[at] == shown[index], Reverse(at.abs_diff(index)))
            };
            let best = (0..free.len())
                .filter(|&place| found[index].is_none() && (!exactly || holds_all(free[place], index)))
                .max_by_key(score);
            found[index] = found[index].or(best.map(|place| free.remove(place)));
        }
    }
    found
}

/// How many texts two values share, and how many other values.
fn likeness(a: &Value, b: &Value) -> (usize, usize) {
    let sum = |total: (usize, usize), part: (usize, usize)| (total.0 + part.0, total.1 + part.1);
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => {
            a.iter().filter_map(|(name, a)| Some(likeness(a, b.get(name)?))).fold((0, 0), sum)
        }
        (Value::Array(a), Value::Array(b)) => {
            a.iter().filter_map(|a| b.iter().map(|b| likeness(a, b)).max()).fold((0, 0), sum)
        }
        _ if a != b => (0, 0),
        _ => (usize::from(a.is_string()), usize::from(!a.is_string())),
    }
}

fn is_filled_in(bare: &Value, item: &Value) -> bool {
    let fields = bare.as_object().filter(|fields| !fields.is_empty());
    fields.is_some_and(|fields| fields.iter().all(|(name, value)| item.get(name) == Some(value)))
}
