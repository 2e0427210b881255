//! Comparing a list before and after a write. Each item must keep its own hidden fields, and get no other's.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use crdhook_schema::lists::item_segment;
use crdhook_schema::{FieldPath, ListType, Schema};
use serde_json::Value;

use super::identity::Moves;
use super::{Difference, Findings, Found, LetOff, Place, differences};

/// Judges one item, given the paths to it before and after.
type Visit = fn(Place, [&FieldPath; 2], &mut Findings);

struct List<'a> {
    place: Place<'a>,
    paths: [&'a FieldPath; 2],
    /// Before, after, seen and now, as in [`Place`].
    items: [&'a [Value]; 4],
    /// For each item of `seen` and of `now`, the whole item that it shows.
    behind: [Vec<Option<usize>>; 2],
    visit: Visit,
}

/// Holds the list to what the client's patch did. A webhook sees only the result, so a list that fails that is held to
/// what the items' identities say.
pub(super) fn visit(place: Place, paths: [&FieldPath; 2], findings: &mut Findings, visit: Visit) {
    // Where some items are hidden, one on show may come from the one in its place or from the one that equals it.
    let mut best = judged(place, paths, visit, true);
    if !best.found.is_empty() {
        best = std::cmp::min_by_key(best, judged(place, paths, visit, false), |verdict| verdict.found.len());
    }
    findings.found.append(&mut best.found);
    findings.let_off.append(&mut best.let_off);
}

fn judged(place: Place, paths: [&FieldPath; 2], visit: Visit, by_place: bool) -> Findings {
    let items = [place.before, place.after, place.seen, place.now]
        .map(|list| list.and_then(Value::as_array).map_or(&[][..], Vec::as_slice));
    let [before, after, seen, now] = items;
    let behind = [(before, seen), (after, now)].map(|(whole, shown)| match by_place {
        true => behind(whole, &without_default_keys(place.schema, shown), true),
        false => behind(whole, shown, false),
    });
    let list = List { place, paths, items, behind, visit };
    let fits = |moves: &&Moves| moves.fit(paths[1], seen, now);
    let judged = |moves: &Moves| list.judge(&moves.origins, &moves.doubtful);
    let patched = Vec::from_iter(place.evidence.patched.iter().filter(fits).map(judged));
    let mut identified = Vec::from_iter(list.judge_by_keys());
    let is_keyed = !identified.is_empty();
    identified.extend(place.evidence.identified.iter().filter(fits).map(judged));
    let is_reshaped = patched.is_empty() && identified.is_empty();
    // No list of the client's is this one, so its items may be made of fields, as by a rule's `backends[0]`.
    if place.evidence.edits_outside_lists && (is_reshaped || is_keyed) && seen.len() == now.len() {
        identified.push(list.judge(&Vec::from_iter((0..now.len()).map(Some)), &[]));
    }
    let own = Moves::by_identity(place.schema, seen, now, &place.keys.of(paths[1]));
    identified.extend((!is_keyed).then(|| judged(&own)));
    if !patched.is_empty() {
        identified.iter_mut().for_each(|verdict| _ = verdict.let_off.insert(LetOff::PatchLooksLikeAnother));
    }
    let likened = is_reshaped.then(|| {
        let mut verdict = list.judge(&with_likeliest(own.origins, seen, now), &[]);
        verdict.let_off.insert(LetOff::ListIsReshaped);
        verdict
    });
    let verdicts = patched.into_iter().chain(identified).chain(likened);
    verdicts.min_by_key(|verdict| verdict.found.len()).unwrap_or_default()
}

impl List<'_> {
    /// `None` unless every item has all the keys that the schema asks for.
    fn judge_by_keys(&self) -> Option<Findings> {
        let keyed = self.place.schema.filter(|schema| schema.list_type != ListType::Atomic)?;
        if let ListType::Map(keys) = &keyed.list_type {
            self.items
                .iter()
                .copied()
                .flatten()
                .all(|item| keys.iter().all(|key| item.get(key).is_some()))
                .then_some(())?;
        }
        let places = (self.items)
            .map(|items| items.iter().map(|item| item_segment(keyed, item)).zip(0..).collect::<HashMap<_, usize>>());
        let mut findings = Findings::default();
        for key in places.iter().flat_map(HashMap::keys).collect::<BTreeSet<_>>() {
            self.item(places.each_ref().map(|places| places.get(key).copied()), false, &mut findings);
        }
        Some(findings)
    }

    /// `origins` has the index in `seen` of each item of `now`. The `doubtful` ones of `seen` must hide nothing.
    fn judge(&self, origins: &[Option<usize>], doubtful: &[usize]) -> Findings {
        let ([before, after, seen, now], [behind_seen, behind_now]) = (self.items, &self.behind);
        let mut findings = Findings::default();
        for (index, &shown) in origins.iter().enumerate() {
            let is_pairing = shown.is_none_or(|shown| seen[shown] != now[index]);
            let indices = [shown.and_then(|shown| behind_seen[shown]), behind_now[index], shown, Some(index)];
            self.item(indices, is_pairing, &mut findings);
        }
        for (shown, was) in doubtful.iter().filter_map(|&shown| Some((shown, behind_seen[shown]?))) {
            let path = self.paths[0].index(was);
            let lost = differences(before.get(was), seen.get(shown), &path).into_iter();
            let lost = lost.filter(|lost| lost.actual.is_none() && !after.contains(&before[was]));
            findings.found.extend(lost.map(|difference| Found { is_pairing: true, ..Found::plain(difference) }));
        }

        // The items that no client of the other version sees must be the same ones as before.
        let mut surplus: Vec<usize> = (0..after.len()).filter(|is| !behind_now.contains(&Some(*is))).collect();
        for was in (0..before.len()).filter(|was| !behind_seen.contains(&Some(*was))) {
            let is_shown =
                |item: &Value| *item == before[was] || (!before.contains(item) && is_filled_in(&before[was], item));
            match surplus.iter().position(|&is| after[is] == before[was]) {
                Some(place) => _ = surplus.remove(place),
                None if after.iter().any(is_shown) => _ = findings.let_off.insert(LetOff::HiddenItemIsShown),
                None => {
                    let path = self.paths[0].index(was);
                    let difference =
                        Difference { path: path.clone(), expected: Some(before[was].clone()), actual: None };
                    findings.found.push(Found { difference, hidden_at: Some(path), is_pairing: false });
                }
            }
        }
        let invented = |is: usize| differences(None, after.get(is), &self.paths[1].index(is));
        findings.found.extend(surplus.into_iter().flat_map(invented).map(Found::plain));
        findings
    }

    /// `indices` are those of one item in each of the four lists.
    fn item(&self, indices: [Option<usize>; 4], is_pairing: bool, findings: &mut Findings) {
        let [before, after, seen, now] = std::array::from_fn(|list| indices[list].map(|at| &self.items[list][at]));
        // An item without its keys has no place in this version.
        if before.or(after).is_none() && now.is_some_and(|item| is_keyless(self.place.schema, item)) {
            return;
        }
        let schema = self.place.schema.and_then(|schema| schema.items.as_deref());
        let place = Place { schema, before, after, seen, now, undeleted: seen, ..self.place };
        let path = |list: usize, index: Option<usize>| self.paths[list].index(index.unwrap_or_default());
        let first = findings.found.len();
        (self.visit)(place, [&path(0, indices[0]), &path(1, indices[1].or(indices[0]))], findings);
        findings.found[first..].iter_mut().for_each(|found| found.is_pairing |= is_pairing);
    }
}

/// Whether the item lacks every key of its list.
pub(super) fn is_keyless(list: Option<&Schema>, item: &Value) -> bool {
    matches!(list.map(|list| &list.list_type), Some(ListType::Map(keys)) if keys.iter().all(|key| item.get(key).is_none()))
}

/// A new object has the default for a key that the client's version hides, which says nothing of the item on show.
fn without_default_keys(list: Option<&Schema>, items: &[Value]) -> Vec<Value> {
    let mut items = items.to_vec();
    if let Some(Schema { list_type: ListType::Map(keys), items: Some(item), .. }) = list {
        let default = |name: &String| item.child(name).filter(|_| keys.contains(name))?.default.as_ref();
        let objects = items.iter_mut().filter_map(Value::as_object_mut);
        objects.for_each(|fields| fields.retain(|name, value| default(name) != Some(value)));
    }
    items
}

/// Gives each item that has no origin the free one with which it shares the most text.
fn with_likeliest(mut origins: Vec<Option<usize>>, seen: &[Value], now: &[Value]) -> Vec<Option<usize>> {
    for index in 0..now.len() {
        let shared = |shown: &usize| likeness(&seen[*shown], &now[index]);
        let free = (0..seen.len()).filter(|shown| !origins.contains(&Some(*shown)) && shared(shown).0 > 0);
        origins[index] = origins[index].or_else(|| free.max_by_key(shared));
    }
    origins
}

/// For each item on show, the index of the whole item that it shows.
fn behind(whole: &[Value], shown: &[Value], by_place: bool) -> Vec<Option<usize>> {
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
                (
                    likeness(&whole[at], &shown[index]),
                    by_place && at == index,
                    whole[at] == shown[index],
                    Reverse(at.abs_diff(index)),
                )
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
