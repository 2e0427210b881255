//! A value with its schema, and what server-side apply does with one. It follows Kubernetes' structured-merge-diff.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use crate::lists::item_segment;
use crate::{FieldSet, ListType, Path, Schema, Segment};

/// A value, and its schema where there is one.
#[derive(Clone, Copy)]
pub struct Typed<'s, 'v> {
    pub schema: Option<&'s Schema>,
    pub value: &'v Value,
}

/// Every path that a manager can own in an object. An atomic value comes with its path; a parent comes with `None`.
pub fn ownable_fields<'v>(schema: &Schema, object: &'v Value) -> HashMap<Path<'v>, Option<&'v Value>> {
    let mut found = HashMap::new();
    Typed::new(schema, object).walk_ownable(&mut Path::root(), &mut |path, _, atomic| {
        found.insert(path.clone(), atomic);
    });
    found
}

impl<'s, 'v> Typed<'s, 'v> {
    pub fn new(schema: &'s Schema, value: &'v Value) -> Self {
        Self { schema: Some(schema), value }
    }

    pub fn untyped(value: &'v Value) -> Self {
        Self { schema: None, value }
    }

    /// Visits this value and all that is in it, parents first, naming items by index and map entries as keys. `visit`
    /// says whether to go into the value that it is given.
    pub fn walk(self, visit: &mut impl FnMut(&Path<'v>, Self) -> bool) {
        self.walk_at(&mut Path::root(), visit);
    }

    fn walk_at(self, path: &mut Path<'v>, visit: &mut impl FnMut(&Path<'v>, Self) -> bool) {
        if !visit(path, self) {
            return;
        }
        let mut enter = |segment: Segment<'v>, value| {
            let child = self.child(&segment, value);
            path.push(segment);
            child.walk_at(path, visit);
            path.pop();
        };
        match self.value {
            Value::Object(fields) => {
                fields.iter().for_each(|(name, field)| enter(segment_of(self.schema, name), field))
            }
            Value::Array(items) => (0..).zip(items).for_each(|(index, item)| enter(Segment::Index(index), item)),
            _ => {}
        }
    }

    /// The parts that can have owners of their own; `None` if the value is atomic.
    pub fn children(self) -> Option<Vec<(Segment<'v>, Self)>> {
        let part = |segment: Segment<'v>, value| {
            let child = self.child(&segment, value);
            (segment, child)
        };
        match (self.value, self.schema) {
            (Value::Object(fields), schema) if !schema.is_some_and(|schema| schema.atomic_map) => {
                Some(fields.iter().map(|(name, field)| part(Segment::Field(name.into()), field)).collect())
            }
            (Value::Array(items), Some(list)) if list.list_type != ListType::Atomic => {
                Some(items.iter().map(|item| part(item_segment(list, item), item)).collect())
            }
            _ => None,
        }
    }

    /// Visits each part that can have an owner, with its parent and, if the part is atomic, its value. `path` leads here.
    /// Returns whether this value has parts.
    pub fn walk_ownable(self, path: &mut Path<'v>, visit: &mut impl FnMut(&Path<'v>, Self, Option<&'v Value>)) -> bool {
        let is_member = matches!(path.last(), Some(Segment::Member(_)));
        let Some(children) = (!is_member).then(|| self.children()).flatten() else { return false };
        for (segment, child) in children {
            path.push(segment);
            let has_parts = child.walk_ownable(path, visit);
            visit(path, self, (!has_parts).then_some(child.value));
            path.pop();
        }
        true
    }

    /// What an applier of this value owns. A property that only holds other fields is not among them.
    pub fn to_field_set(self) -> FieldSet {
        let mut set = FieldSet::default();
        self.walk_ownable(&mut Path::root(), &mut |path, parent, atomic| {
            let last = &path[path.len() - 1];
            let is_empty = || last.name().and_then(|name| parent.value[name].as_object()).is_some_and(Map::is_empty);
            if atomic.is_some() || !parent.schema.is_some_and(|schema| schema.has_property(last)) || is_empty() {
                set.insert(path.to_static());
            }
        });
        set
    }

    /// This live value with an applied configuration merged in.
    pub fn merge(self, applied: &'v Value) -> Value {
        let parts = self.children().zip(Self { value: applied, ..self }.children());
        let Some((old, new)) = parts.filter(|_| self.value.is_array() == applied.is_array()) else {
            return applied.clone();
        };
        let live: HashMap<&Segment, Self> = old.iter().map(|(segment, child)| (segment, *child)).collect();
        let merged = |(segment, child): &(Segment, Self)| {
            live.get(segment).map_or_else(|| child.value.clone(), |live| live.merge(child.value))
        };
        if self.value.is_object() {
            let mut object = self.value.clone();
            new.iter().for_each(|part| object[part.0.name().unwrap_or_default()] = merged(part));
            return object;
        }

        // The applied items come in the applier's order. Another manager's item stays before the one that followed it.
        let is_applied: HashSet<&Segment> = new.iter().map(|(segment, _)| segment).collect();
        let mut shared = new.iter().map(|(segment, _)| segment).filter(|it| live.contains_key(it)).peekable();
        let (mut old, mut new) = (old.iter().peekable(), new.iter());
        let mut items = Vec::new();
        loop {
            match old.peek() {
                Some((kept, _)) if !is_applied.contains(kept) => items.extend(old.next().map(|it| it.1.value.clone())),
                Some((next, _)) if shared.peek() != Some(&next) => _ = old.next(),
                _ => {
                    let Some(part) = new.next() else { return items.into() };
                    if shared.next_if_eq(&&part.0).is_some() {
                        old.next();
                    }
                    items.push(merged(part));
                }
            }
        }
    }

    /// The value without these paths. As in Kubernetes 1.34, an object or a list that this empties becomes `null`.
    pub fn remove(self, gone: &FieldSet) -> Value {
        self.remove_at(&mut Path::root(), gone)
    }

    fn remove_at(self, path: &mut Path<'v>, gone: &FieldSet) -> Value {
        let Some(children) = gone.has_beneath(path).then(|| self.children()).flatten() else {
            return self.value.clone();
        };
        let mut kept = Vec::new();
        for (segment, child) in children {
            path.push(segment);
            let left = (!gone.contains(path)).then(|| child.remove_at(path, gone));
            kept.extend(path.pop().zip(left));
        }
        match self.value {
            _ if kept.is_empty() => Value::Null,
            Value::Array(_) => kept.into_iter().map(|(_, item)| item).collect(),
            _ => kept.into_iter().map(|(step, field)| (step.name().unwrap_or_default().to_owned(), field)).collect(),
        }
    }

    fn child(self, segment: &Segment, value: &'v Value) -> Self {
        Self { schema: self.schema.and_then(|schema| schema.step(segment)), value }
    }
}

/// The step to a field of an object of that schema, as the API server writes it.
pub(crate) fn segment_of<'a>(parent: Option<&Schema>, name: &'a str) -> Segment<'a> {
    if is_entry(parent, name) { Segment::Key(name.into()) } else { Segment::Field(name.into()) }
}

/// Whether a name is a key of a map, and not a property.
pub fn is_entry(parent: Option<&Schema>, name: &str) -> bool {
    parent.is_some_and(|parent| parent.additional.is_some() && !parent.properties.contains_key(name))
}
