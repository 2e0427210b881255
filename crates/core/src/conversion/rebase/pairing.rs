//! Telling which item of a list after an edit is which item before it. Two items are paired only where that is certain:
//! likeness is no evidence.

use std::cell::{LazyCell, RefCell};
use std::collections::{HashMap, HashSet};

use crdhook_schema::json::without_blanks;
use crdhook_schema::{ListType, Schema};
use serde_json::Value;

use super::origins::{invert, origins};
use crate::sabotage::Step;

/// What tells Kubernetes' references and named items apart. The others count where items have them.
const NAME: [&str; 5] = ["name", "kind", "group", "apiGroup", "namespace"];

/// By an item as it was: what it became, or `None` if it was deleted.
pub(crate) type Fates = HashMap<Value, Option<Value>>;

/// What is known of an edit besides the two lists.
pub(crate) struct Evidence<'a> {
    /// What the version in which the edit was made says of its items. Finding that out maps the object several times.
    fates: LazyCell<Fates, Box<dyn FnOnce() -> Fates + 'a>>,
    guesses: bool,
    /// Whether a further version goes by `merged`, which then has to cover the items that hide nothing here too.
    pub is_passed_on: bool,
    /// What became of the items that a merge has changed, for the next version to go by.
    pub merged: RefCell<Fates>,
}

/// How the items of a list before an edit relate to those after it.
pub(crate) struct Pairing {
    /// For each item after, the index of the item before that it is.
    pub origin: Vec<Option<usize>>,
    /// For each item before, whether the edit leaves open what became of it.
    pub doubtful: Vec<bool>,
    taken: Vec<bool>,
}

/// The values of an item's identifying fields.
type Identity<'v> = Vec<Option<&'v Value>>;

impl<'a> Evidence<'a> {
    pub fn none() -> Self {
        Self::of(Fates::new)
    }

    pub fn of(fates: impl FnOnce() -> Fates + 'a) -> Self {
        Self { fates: LazyCell::new(Box::new(fates)), guesses: false, is_passed_on: false, merged: RefCell::default() }
    }

    /// Pairs the items that are in doubt too, for a caller that cannot refuse the edit.
    pub fn guessing(self) -> Self {
        Self { guesses: true, ..self }
    }

    pub fn pair(&self, schema: Option<&Schema>, before: &[Value], after: &[Value]) -> Pairing {
        let unmarked = vec![false; before.len()];
        let mut pairing = Pairing { origin: vec![None; after.len()], taken: unmarked.clone(), doubtful: unmarked };
        let [old, new] = identities(schema, [before, after]);
        pairing.by_identity(&old, &new);
        if before == after {
            return Pairing::in_place(after.len());
        }
        if !pairing.taken.contains(&false) {
            return pairing;
        }
        // A Go client leaves the empty fields out of every item, and that changes none of them.
        let plain = [before, after].map(|items| Vec::from_iter(items.iter().map(without_blanks)));
        let has_twin = pairing.by_equality(&plain[0], &plain[1]);
        if !pairing.taken.contains(&false) {
            return pairing;
        }
        let mut is_deleted = vec![false; before.len()];
        if pairing.origin.contains(&None) && before.iter().all(Value::is_object) {
            pairing.by_fate(&self.fates, [before, after], &mut is_deleted);
        }
        let mut changed = (0..before.len()).filter(|&index| plain[1].get(index) != Some(&plain[0][index]));
        if let (Some(only), None, true) = (changed.next(), changed.next(), before.len() == after.len())
            && !is_deleted[only]
            && !contradict(&old[only], &new[only])
            && keeps_its_text(&before[only], &after[only])
        {
            return Pairing::in_place(after.len());
        }
        pairing.note_doubts([&old, &new], &is_deleted);
        for was in (0..before.len()).filter(|&was| has_twin[was] && !pairing.taken[was] && !is_deleted[was]) {
            pairing.doubtful[was] = true;
        }
        if self.guesses || !Step::PairOnlyWhenCertain.is_on() {
            pairing.by_guess([before, after], [&plain[0], &plain[1]], [&old, &new]);
        }
        pairing
    }
}

impl Pairing {
    fn in_place(count: usize) -> Self {
        Self { origin: (0..count).map(Some).collect(), doubtful: vec![false; count], taken: vec![true; count] }
    }

    /// For each item before, the index of the item after that it is.
    pub fn successors(&self) -> Vec<Option<usize>> {
        invert(&self.origin, self.taken.len())
    }

    fn join(&mut self, before: usize, after: usize) {
        if !self.taken[before] && self.origin[after].is_none() {
            (self.taken[before], self.origin[after], self.doubtful[before]) = (true, Some(before), false);
        }
    }

    fn by_identity(&mut self, old: &[Identity], new: &[Identity]) {
        for (identity, [was, is]) in groups([old, new]) {
            if let ([was], [is], true) = (&was[..], &is[..], identity.iter().any(Option::is_some)) {
                self.join(*was, *is);
            }
        }
    }

    /// Pairs the unchanged items. Twins are told apart only by their order, so only while there are as many as before
    /// and nothing has moved past them. Returns, for each item before, whether it has a twin that is still there.
    fn by_equality(&mut self, before: &[Value], after: &[Value]) -> Vec<bool> {
        let (twins, single): (Vec<_>, Vec<_>) =
            groups([before, after]).into_iter().partition(|(_, [was, is])| was.len() > 1 || is.len() > 1);
        let pairs = |[was, is]: &[Vec<usize>; 2]| Vec::from_iter(was.iter().copied().zip(is.iter().copied()));
        single.iter().flat_map(|(_, places)| pairs(places)).for_each(|(was, is)| self.join(was, is));
        let as_many = twins.iter().filter(|(_, [was, is])| was.len() == is.len()).flat_map(|(_, places)| pairs(places));
        let (as_many, mut in_order) = (Vec::from_iter(as_many), self.origin.clone());
        as_many.iter().for_each(|&(was, is)| in_order[is] = Some(was));
        if in_order.iter().flatten().is_sorted() {
            as_many.into_iter().for_each(|(was, is)| self.join(was, is));
        }
        let mut has_twin = vec![false; before.len()];
        twins
            .iter()
            .filter(|(_, [_, is])| !is.is_empty())
            .flat_map(|(_, [was, _])| was)
            .for_each(|&was| has_twin[was] = true);
        has_twin
    }

    fn by_fate(&mut self, fates: &Fates, [before, after]: [&[Value]; 2], is_deleted: &mut [bool]) {
        let groups = groups([before, after]);
        let only = |item: &Value, side: usize| {
            groups.get(item).map(|places| &places[side]).filter(|at| at.len() == 1).map(|at| at[0])
        };
        for (was, item) in before.iter().enumerate().filter(|(_, item)| only(item, 0).is_some()) {
            match fates.get(item) {
                Some(Some(edited)) => only(edited, 1).into_iter().for_each(|is| self.join(was, is)),
                Some(None) => is_deleted[was] = true,
                None => {}
            }
        }
    }

    /// An item that is gone may have been edited into a new one, unless their identities differ.
    fn note_doubts(&mut self, [old, new]: [&[Identity]; 2], is_deleted: &[bool]) {
        let mut added: HashMap<Option<&Value>, Vec<usize>> = HashMap::new();
        for is in (0..new.len()).filter(|&is| self.origin[is].is_none()) {
            added.entry(new[is].first().copied().flatten()).or_default().push(is);
        }
        for was in (0..old.len()).filter(|&was| !self.taken[was] && !is_deleted[was]) {
            let first = old[was].first().copied().flatten();
            let may_be_it = |candidates: &Vec<usize>| candidates.iter().any(|&is| !contradict(&old[was], &new[is]));
            self.doubtful[was] = match first {
                None => added.values().any(may_be_it),
                _ => [first, None].iter().filter_map(|key| added.get(key)).any(may_be_it),
            };
        }
    }

    fn by_guess(&mut self, [before, after]: [&[Value]; 2], plain: [&[Value]; 2], [old, new]: [&[Identity]; 2]) {
        // An item is rather one of its twins than another that was edited to look like them.
        for [mut was, mut is] in groups(plain).into_values() {
            was.retain(|&was| self.doubtful[was]);
            is.retain(|&is| self.origin[is].is_none());
            was.into_iter().zip(is).for_each(|(was, is)| self.join(was, is));
        }
        let open = Vec::from_iter((0..before.len()).filter(|&was| self.doubtful[was]));
        let added = Vec::from_iter((0..after.len()).filter(|&is| self.origin[is].is_none()));
        let items = |list: &[Value], places: &[usize]| Vec::from_iter(places.iter().map(|&at| list[at].clone()));
        let guessed = origins(None, &items(before, &open), &items(after, &added));
        for (was, is) in guessed.into_iter().zip(added).filter_map(|(at, is)| Some((open[at?], is))) {
            if !contradict(&old[was], &new[is]) {
                self.join(was, is);
            }
        }
    }
}

/// The fields that identify a list's items: its keys, or else those that Kubernetes' conventions give.
pub(crate) fn identifying_fields(schema: Option<&Schema>, has: impl Fn(&str) -> bool) -> Vec<&str> {
    match schema.map(|schema| &schema.list_type) {
        Some(ListType::Map(keys)) if keys.iter().any(|key| has(key)) => keys.iter().map(String::as_str).collect(),
        _ if has("name") => NAME.into(),
        _ if has("type") && has("status") => vec!["type"],
        _ => Vec::new(),
    }
}

fn identities<'v>(schema: Option<&Schema>, lists: [&'v [Value]; 2]) -> [Vec<Identity<'v>>; 2] {
    let is_set = schema.is_some_and(|schema| schema.list_type == ListType::Set);
    let fields =
        identifying_fields(schema, |name| lists.iter().copied().flatten().any(|item| item.get(name).is_some()));
    let identity = |item: &'v Value| match item {
        Value::Object(_) if !is_set || !fields.is_empty() => fields.iter().map(|name| item.get(name)).collect(),
        _ if is_set => vec![Some(item)],
        _ => Vec::new(),
    };
    lists.map(|items| items.iter().map(identity).collect())
}

fn contradict(a: &Identity, b: &Identity) -> bool {
    a.iter().zip(b).any(|(a, b)| a.is_some() && b.is_some() && a != b)
}

/// For each value, its indices in the two lists.
fn groups<T: std::hash::Hash + Eq>(lists: [&[T]; 2]) -> HashMap<&T, [Vec<usize>; 2]> {
    let mut groups: HashMap<&T, [Vec<usize>; 2]> = HashMap::new();
    for (side, list) in lists.into_iter().enumerate() {
        list.iter().enumerate().for_each(|(index, item)| groups.entry(item).or_default()[side].push(index));
    }
    groups
}

/// Whether every text of `old` stands in `new` too. An item that had none must still have none.
fn keeps_its_text(old: &Value, new: &Value) -> bool {
    fn collect<'v>(value: &'v Value, path: &mut Vec<&'v str>, texts: &mut HashSet<(Vec<&'v str>, &'v str)>) {
        match value {
            Value::Object(fields) => fields.iter().for_each(|(name, field)| {
                path.push(name);
                collect(field, path, texts);
                path.pop();
            }),
            Value::Array(items) => items.iter().for_each(|item| collect(item, path, texts)),
            Value::String(text) if !text.is_empty() => _ = texts.insert((path.clone(), text)),
            _ => {}
        }
    }
    let [mut had, mut has] = [HashSet::new(), HashSet::new()];
    collect(old, &mut Vec::new(), &mut had);
    collect(new, &mut Vec::new(), &mut has);
    had.is_subset(&has) && had.is_empty() == has.is_empty()
}
