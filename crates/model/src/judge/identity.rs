//! Which item of a list after a write is which item before it. This is written apart from the guard's pairing, from
//! what `docs/conversion.md` promises, so that a fault there cannot hide itself.

use std::collections::BTreeSet;

use crdhook_schema::json::{is_scalar, without_blanks};
use crdhook_schema::{FieldPath, ListType, Schema, Segment, Version};
use serde_json::Value;

use crate::scenario::json_patched;

/// A field that no schema has, in which an item carries its index through a patch.
const TAG: &str = "\0index";

/// What became of the items of one list.
#[derive(Clone)]
pub(super) struct Moves {
    /// For each item after, the index that it had.
    pub origins: Vec<Option<usize>>,
    /// The items that are gone, unless one of the new ones is what they became.
    pub doubtful: Vec<usize>,
    /// Where the list is, with `[*]` for each list around it.
    path: FieldPath,
    /// Whether the judged version has a list there too. These are then no other list's moves.
    stays: bool,
    length_before: usize,
    is_untouched: Vec<bool>,
}

/// The sets of fields that some version, or the author, tells some list's items by.
#[derive(Clone, Copy, Default)]
pub(super) struct Keys<'a> {
    pub versions: &'a [Version],
    pub declared: &'a [Vec<String>],
}

impl Keys<'_> {
    /// Those that may be this list's. A version that has it at the same path says so; in another it may be any list.
    pub fn of(self, list: &FieldPath) -> Vec<Vec<String>> {
        let in_version = |version: &Version| match version.schema.at(list).filter(|list| list.items.is_some()) {
            Some(list) => Vec::from_iter(own_keys(list)),
            None => all_keys(&version.schema),
        };
        self.versions.iter().flat_map(in_version).chain(self.declared.iter().cloned()).collect()
    }
}

fn own_keys(schema: &Schema) -> Option<Vec<String>> {
    if let ListType::Map(keys) = &schema.list_type { Some(keys.clone()) } else { None }
}

fn all_keys(schema: &Schema) -> Vec<Vec<String>> {
    let children = schema.properties.values().chain(schema.items.as_deref()).chain(schema.additional.as_deref());
    children.flat_map(all_keys).chain(own_keys(schema)).collect()
}

/// What is known of the lists that a write changed, in the client's version.
#[derive(Default)]
pub(super) struct Evidence {
    /// From the client's own JSON patch.
    pub patched: Vec<Moves>,
    /// From the items' identities.
    pub identified: Vec<Moves>,
    pub edits_outside_lists: bool,
}

impl Evidence {
    /// The lists are those of `schema`, the client's, and are to be found again in `judged`.
    pub fn of([schema, judged]: [&Schema; 2], [was, is]: [&Value; 2], patch: Option<&Value>, keys: Keys) -> Self {
        let mut evidence = Self { edits_outside_lists: differs_outside_lists(was, is), ..Self::default() };
        let identify = |schema: Option<&Schema>, at: &FieldPath, before: &[Value], after: &[Value]| {
            Moves::by_identity(schema, before, after, &keys.of(at))
        };
        changed_lists(Some(schema), [was, is], &FieldPath::root(), &identify, &mut evidence.identified);
        let was = tagged(was.clone());
        if let Some(is) = patch.and_then(|patch| json_patched(&was, patch).ok()) {
            let follow = |_: Option<&Schema>, _: &FieldPath, before: &[Value], after: &[Value]| {
                Moves::new(before, after, after.iter().map(|item| Some(item.get(TAG)?.as_u64()? as usize)).collect())
            };
            changed_lists(Some(schema), [&was, &is], &FieldPath::root(), &follow, &mut evidence.patched);
        }
        for moves in evidence.patched.iter_mut().chain(&mut evidence.identified) {
            moves.stays = judged.at(&moves.path).is_some_and(|list| list.items.is_some());
        }
        evidence
    }
}

impl Moves {
    fn new(before: &[Value], after: &[Value], mut origins: Vec<Option<usize>>) -> Self {
        origins.iter_mut().for_each(|origin| *origin = origin.filter(|&origin| origin < before.len()));
        let is_untouched = origins.iter().zip(after).map(|(origin, item)| origin.is_some_and(|at| before[at] == *item));
        Self {
            is_untouched: is_untouched.collect(),
            origins,
            doubtful: Vec::new(),
            path: FieldPath::root(),
            stays: false,
            length_before: before.len(),
        }
    }

    /// `keys` are the sets of fields that some version, or the author, may tell this list's items by.
    pub fn by_identity(list: Option<&Schema>, before: &[Value], after: &[Value], keys: &[Vec<String>]) -> Self {
        let names = identifying_fields(list, before, after, keys);
        let identity = |item: &Value| Vec::from_iter(names.iter().map(|name| item.get(name).cloned()));
        let [old, new] = [before, after].map(|items| Vec::from_iter(items.iter().map(identity)));
        let is_distinct =
            |was: usize, is: usize| old[was].iter().zip(&new[is]).any(|(a, b)| a.is_some() && b.is_some() && a != b);
        let mut origins: Vec<Option<usize>> = vec![None; after.len()];
        for (is, identity) in new.iter().enumerate().filter(|(_, identity)| identity.iter().any(Option::is_some)) {
            let count = |all: &[Vec<_>]| all.iter().filter(|other| *other == identity).count();
            origins[is] =
                old.iter().position(|other| other == identity).filter(|_| count(&old) == 1 && count(&new) == 1);
        }
        let open = |origins: &[Option<usize>]| {
            let was = Vec::from_iter((0..before.len()).filter(|&was| !origins.contains(&Some(was))));
            (was, Vec::from_iter((0..after.len()).filter(|&is| origins[is].is_none())))
        };
        let [was_plain, is_plain] = [before, after].map(|items| Vec::from_iter(items.iter().map(without_blanks)));
        let changed = Vec::from_iter((0..after.len()).filter(|&at| was_plain.get(at) != Some(&is_plain[at])));
        if let [only] = changed[..]
            && before.len() == after.len()
            && !is_distinct(only, only)
            && texts(&before[only]).is_subset(&texts(&after[only]))
            && texts(&before[only]).is_empty() == texts(&after[only]).is_empty()
        {
            origins = (0..after.len()).map(Some).collect();
        }
        for is in open(&origins).1 {
            origins[is] =
                (0..before.len()).find(|&was| was_plain[was] == is_plain[is] && !origins.contains(&Some(was)));
        }
        let (gone, added) = open(&origins);
        let is_doubtful =
            |was: &usize| is_plain.contains(&was_plain[*was]) || added.iter().any(|&is| !is_distinct(*was, is));
        Self { doubtful: gone.into_iter().filter(is_doubtful).collect(), ..Self::new(before, after, origins) }
    }

    /// Whether these can be the moves of the judged version's list at `path`, which reads so before and after.
    pub fn fit(&self, path: &FieldPath, before: &[Value], after: &[Value]) -> bool {
        let path = path.generalized();
        let depth = |path: &FieldPath| path.iter().filter(|step| **step == Segment::Each).count();
        let is_as_known =
            |at: usize| !self.is_untouched[at] || self.origins[at].is_some_and(|was| before[was] == after[at]);
        (depth(&self.path), self.length_before, self.origins.len()) == (depth(&path), before.len(), after.len())
            && (!self.stays || self.path == path)
            && (0..after.len()).all(is_as_known)
    }

    /// Whether every item was followed, deleted or added for certain.
    pub fn is_certain(&self) -> bool {
        self.doubtful.is_empty()
    }
}

fn identifying_fields(list: Option<&Schema>, before: &[Value], after: &[Value], keys: &[Vec<String>]) -> Vec<String> {
    let item = list.and_then(|list| list.items.as_deref());
    let has = |name: &str| before.iter().chain(after).any(|item| item.get(name).is_some());
    let is_declared = |keys: &&Vec<String>| keys.iter().all(|key| item.is_some_and(|item| item.child(key).is_some()));
    match list.map(|list| &list.list_type) {
        Some(ListType::Map(keys)) => keys.clone(),
        _ if let Some(keys) = keys.iter().filter(is_declared).max_by_key(|keys| keys.len()) => keys.clone(),
        _ if has("name") => ["name", "kind", "group", "apiGroup", "namespace"].map(String::from).into(),
        _ if has("type") && has("status") => vec!["type".into()],
        _ => Vec::new(),
    }
}

/// Each text in a value, with its place.
fn texts(value: &Value) -> BTreeSet<String> {
    let beneath =
        |step: String, inner: &Value| Vec::from_iter(texts(inner).iter().map(|text| format!("{step}/{text}")));
    match value {
        Value::String(text) if !text.is_empty() => [text.clone()].into(),
        Value::Object(fields) => fields.iter().flat_map(|(name, field)| beneath(name.clone(), field)).collect(),
        Value::Array(items) => items.iter().flat_map(|item| beneath(String::new(), item)).collect(),
        _ => BTreeSet::new(),
    }
}

type Pair<'a> = &'a dyn Fn(Option<&Schema>, &FieldPath, &[Value], &[Value]) -> Moves;

fn changed_lists(schema: Option<&Schema>, [was, is]: [&Value; 2], at: &FieldPath, pair: Pair, found: &mut Vec<Moves>) {
    match (was, is) {
        _ if was == is => {}
        (Value::Object(old), Value::Object(_)) => old.iter().for_each(|(name, field)| {
            changed_lists(
                schema.and_then(|schema| schema.child(name)),
                [field, &is[name]],
                &at.field(name),
                pair,
                found,
            );
        }),
        (Value::Array(old), Value::Array(new)) if old.iter().chain(new).all(Value::is_object) => {
            let (moves, item) = (pair(schema, at, old, new), schema.and_then(|list| list.items.as_deref()));
            for (origin, after) in moves.origins.iter().zip(new) {
                origin.iter().for_each(|&origin| {
                    changed_lists(item, [&old[origin], after], &at.join([Segment::Each]), pair, found)
                });
            }
            found.push(Moves { path: at.clone(), ..moves });
        }
        _ => {}
    }
}

fn differs_outside_lists(was: &Value, is: &Value) -> bool {
    match (was, is) {
        (Value::Object(old), Value::Object(new)) => {
            old.keys().chain(new.keys()).any(|name| differs_outside_lists(&was[name], &is[name]))
        }
        _ => was != is && is_scalar(was) && is_scalar(is),
    }
}

fn tagged(value: Value) -> Value {
    let tag = |(index, item): (usize, Value)| {
        let mut item = tagged(item);
        item.as_object_mut().map(|fields| fields.insert(TAG.into(), index.into()));
        item
    };
    match value {
        Value::Object(fields) => fields.into_iter().map(|(name, field)| (name, tagged(field))).collect(),
        Value::Array(items) => items.into_iter().enumerate().map(tag).collect(),
        other => other,
    }
}
