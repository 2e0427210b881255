//! The changes that turn one object into another: what has to be saved.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use crdhook_schema::fields::{self, Name};
use crdhook_schema::lists::{distinct_segments, segments_by};
use crdhook_schema::{Path, Schema, Segment};
use serde_json::{Map, Value};

use super::change::{Change, State, well_typed};

/// Anything deeper is saved as one value.
pub(crate) const MAX_DEPTH: usize = 32;
/// About the size of an annotation's key.
const KEY_BYTES: usize = 72;

/// Whether to write one annotation for each subtree or for each field. Apply can prune only the second.
///
/// Apply compares the keys of two converted objects, and the larger may have needed a coarser granularity to fit. So every
/// key that `Structs` writes is one that `Fields` writes too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Granularity {
    /// As few as will do: one for each subtree that is missing.
    Subtrees,
    /// One for each field of a struct. A list or a map that is missing is one value.
    Structs,
    /// One for each path that a manager can own.
    Fields,
}

impl Granularity {
    pub fn coarser(self) -> Option<Self> {
        match self {
            Self::Fields => Some(Self::Structs),
            Self::Structs => Some(Self::Subtrees),
            Self::Subtrees => None,
        }
    }
}

/// The changes that turn `have` into `want`. `granularity` gives that of each top-level field, or `None` to pass over it.
pub(crate) fn diff<'a>(
    schema: &Schema,
    want: &'a Value,
    have: &Value,
    granularity: impl Fn(&str) -> Option<Granularity>,
) -> Vec<Change<'a>> {
    diff_within(&|_| true, schema, want, have, granularity)
}

/// As [`diff`], passing over the fields of `want` whose paths are out of `scope`.
pub(crate) fn diff_within<'a>(
    scope: &dyn Fn(&[Segment]) -> bool,
    schema: &Schema,
    want: &'a Value,
    have: &Value,
    granularity: impl Fn(&str) -> Option<Granularity>,
) -> Vec<Change<'a>> {
    let mut differ = Differ { scope, path: Path::root(), changes: Vec::new(), granularity: Granularity::Subtrees };
    for (name, value) in want.as_object().into_iter().flatten() {
        if let Some(granularity) = granularity(name) {
            differ.granularity = granularity;
            differ.field(Some(schema), name, value, fields::get(have, name));
        }
    }
    let extra = have.as_object().into_iter().flat_map(Map::keys).filter(|name| fields::get(want, name).is_none());
    extra.filter(|name| granularity(name).is_some()).for_each(|name| differ.absent_field(name));
    differ.changes
}

struct Differ<'a, 's> {
    scope: &'s dyn Fn(&[Segment]) -> bool,
    path: Path<'a>,
    changes: Vec<Change<'a>>,
    granularity: Granularity,
}

impl<'a> Differ<'a, '_> {
    fn fields(&mut self, schema: Option<&Schema>, want: &'a Map<String, Value>, have: Option<&Map<String, Value>>) {
        for (name, value) in want {
            if !matches!(self.path.last(), Some(Segment::Item(item)) if item.keys.contains_key(name)) {
                self.field(schema, name, value, have.and_then(|have| have.get(Name::of(name))));
            }
        }
        let extra = have.into_iter().flat_map(Map::keys).filter(|name| !want.contains_key(Name::of(name)));
        extra.for_each(|name| self.absent_field(name));
    }

    fn field(&mut self, parent: Option<&Schema>, name: &'a str, want: &'a Value, have: Option<&Value>) {
        if have.is_some_and(|have| std::ptr::eq(have, want) || have == want) {
            return;
        }
        self.path.push(Segment::Field(Cow::Borrowed(name)));
        if !(self.scope)(&self.path) {
            return drop(self.path.pop());
        }
        let schema = parent.and_then(|parent| parent.child(name));
        let divisible = self.path.len() < MAX_DEPTH - 1 && schema.is_none_or(|schema| schema.accepts_type(want));
        let divided = match want {
            Value::Object(fields) if divisible => self.object(schema, want, fields, have.and_then(Value::as_object)),
            Value::Array(items) if divisible => self.list(schema, items, have.and_then(Value::as_array)),
            _ => None,
        };
        if divided.is_none() {
            let state = if well_typed(schema, want) { State::Set } else { State::Mistyped };
            self.emit(state(Cow::Borrowed(want)));
        }
        self.path.pop();
    }

    /// `None` where the object is to be saved as one value.
    fn object(
        &mut self,
        schema: Option<&Schema>,
        want: &Value,
        fields: &'a Map<String, Value>,
        have: Option<&Map<String, Value>>,
    ) -> Option<()> {
        if have.is_none() {
            let whole = match self.granularity {
                Granularity::Subtrees => true,
                Granularity::Structs => schema.is_none_or(|schema| schema.properties.is_empty()),
                Granularity::Fields => false,
            };
            // One mistyped field would make a reader pass over the whole value.
            if whole && !fields.is_empty() && well_typed(schema, want) {
                return None;
            }
            self.emit(State::Present);
        }
        self.fields(schema, fields, have);
        Some(())
    }

    /// `None` where the list is to be saved as one value.
    fn list(&mut self, schema: Option<&Schema>, want: &'a [Value], have: Option<&Vec<Value>>) -> Option<()> {
        let have = have.map_or(&[][..], Vec::as_slice);
        let item_schema = schema?.items.as_deref();
        let divisible =
            self.granularity == Granularity::Fields || (self.granularity == Granularity::Subtrees && !have.is_empty());
        if !divisible || want.is_empty() || !want.iter().all(|item| well_typed(item_schema, item)) {
            return None;
        }
        let keyed = distinct_segments(schema, want).zip(distinct_segments(schema, have));
        let is_keyed = keyed.is_some();
        let (wanted, had) =
            keyed.or_else(|| reordering(want, have).filter(|_| self.granularity == Granularity::Subtrees))?;
        let first = self.changes.len();
        self.items(item_schema, (want, wanted), (have, had));
        if self.granularity == Granularity::Fields {
            self.emit(State::Shown);
        } else if (!is_keyed || self.changes.len() - first > 8) && cost(&self.changes[first..]) > json_bytes(want) {
            self.changes.truncate(first);
            return None;
        }
        Some(())
    }

    fn items(
        &mut self,
        schema: Option<&Schema>,
        (want, wanted): (&'a [Value], Vec<Segment<'static>>),
        (have, had): (&[Value], Vec<Segment<'static>>),
    ) {
        let reordered = wanted != had;
        let others: HashMap<&Segment, &Value> = had.iter().zip(have).collect();
        for (element, item) in wanted.iter().zip(want) {
            self.path.push(element.clone());
            let other = others.get(element);
            // A reader takes an item that the order names, and that has no annotation, for one that apply has pruned.
            if reordered {
                self.emit(if other.is_some() { State::Shown } else { State::Present });
            }
            if let (Segment::Item(_), Value::Object(fields)) = (element, item) {
                self.fields(schema, fields, other.and_then(|other| other.as_object()));
            }
            self.path.pop();
        }
        if reordered {
            let kept: HashSet<&Segment> = wanted.iter().filter(|element| others.contains_key(element)).collect();
            had.iter().filter(|element| !kept.contains(element)).for_each(|element| self.absent(element.clone()));
            self.emit(State::Order(wanted));
        }
    }

    fn emit(&mut self, state: State<'a>) {
        self.changes.push(Change { path: self.path.clone(), state });
    }

    fn absent_field(&mut self, name: &str) {
        self.absent(Segment::Field(Cow::Owned(name.into())));
    }

    fn absent(&mut self, element: Segment<'a>) {
        self.changes.push(Change { path: self.path.join([element]), state: State::Absent });
    }
}

/// If two atomic lists differ only in order: their items, named by the shortest field that tells them apart.
fn reordering(want: &[Value], have: &[Value]) -> Option<(Vec<Segment<'static>>, Vec<Segment<'static>>)> {
    if want.len() != have.len() || want.iter().collect::<HashSet<_>>() != have.iter().collect() {
        return None;
    }
    let scalars = want.first()?.as_object()?.iter().filter(|(_, value)| value.is_string() || value.is_i64());
    let mut names: Vec<&String> = scalars.map(|(name, _)| name).collect();
    names.sort_by_cached_key(|name| want.iter().map(|item| json_bytes(&item[name])).sum::<usize>());
    let by = |name| segments_by(std::slice::from_ref(name), want).zip(segments_by(std::slice::from_ref(name), have));
    names.into_iter().find_map(by)
}

fn cost(changes: &[Change]) -> usize {
    let value_bytes = |change: &Change| match &change.state {
        State::Set(value) | State::Mistyped(value) => json_bytes(value.as_ref()),
        _ => 0,
    };
    changes.iter().map(|change| KEY_BYTES + value_bytes(change)).sum()
}

fn json_bytes(value: &(impl serde::Serialize + ?Sized)) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}
