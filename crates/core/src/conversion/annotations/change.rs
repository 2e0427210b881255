//! The unit that is saved and restored: what one path of an object has to hold.

use std::borrow::Cow;

use ahash::{HashMap, HashMapExt, HashSet};
use crdhook_schema::fields::Name;
use crdhook_schema::{Path, Schema, Segment};
use serde_json::{Map, Value};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Change<'a> {
    pub path: Path<'a>,
    pub state: State<'a>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum State<'a> {
    /// An object or a list item stands here; its fields have changes of their own.
    Present,
    /// The other version shows this, so nothing is saved. It has an annotation only so that apply can remove one.
    Shown,
    Set(Cow<'a, Value>),
    /// As `Set`, for a value whose type the schema refuses.
    Mistyped(Cow<'a, Value>),
    Absent,
    /// The list's items come in this order.
    Order(Vec<Segment<'a>>),
}

/// What becomes of a `Shown` item that the object lacks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MissingItems {
    /// A client has deleted it, along with what was saved inside it.
    StayDeleted,
    /// Apply has only removed the field that showed it.
    ComeBack,
}

/// `object` with the changes made, and their missing parents too. It takes time in proportion to the two together.
pub(crate) fn with_changes<'c>(
    object: Value,
    changes: impl IntoIterator<Item = &'c Change<'c>>,
    missing: MissingItems,
) -> Value {
    let mut tree = Tree::default();
    for Change { path, state } in changes {
        let place = tree.at(path);
        match state {
            State::Absent => place.absent = true,
            State::Order(order) => place.order = Some(order),
            _ => place.state = Some(state),
        }
    }
    tree.make(Some(object), missing).unwrap_or_default()
}

/// `object` without what is at these paths.
pub(crate) fn without<'c>(object: Value, paths: impl IntoIterator<Item = &'c Path<'c>>) -> Value {
    let mut tree = Tree::default();
    paths.into_iter().for_each(|path| tree.at(path).absent = true);
    tree.make(Some(object), MissingItems::StayDeleted).unwrap_or_default()
}

/// Changes grouped by parent, so that each list is searched once for all of its items.
#[derive(Default)]
struct Tree<'c> {
    state: Option<&'c State<'c>>,
    absent: bool,
    order: Option<&'c [Segment<'c>]>,
    children: Vec<(&'c Segment<'c>, Tree<'c>)>,
    /// The children's places, once there are too many to search.
    places: Option<HashMap<&'c Segment<'c>, usize>>,
}

impl<'c> Tree<'c> {
    const FEW: usize = 8;

    fn at(&mut self, path: &'c [Segment<'c>]) -> &mut Self {
        let Some((first, rest)) = path.split_first() else { return self };
        let count = self.children.len();
        let among_few = self.children.iter().take(Self::FEW).position(|(element, _)| *element == first);
        let place = match among_few {
            None if count >= Self::FEW => *self.places.get_or_insert_default().entry(first).or_insert(count),
            _ => among_few.unwrap_or(count),
        };
        if place == count {
            self.children.push((first, Self::default()));
        }
        self.children[place].1.at(rest)
    }

    fn make(&self, current: Option<Value>, missing: MissingItems) -> Option<Value> {
        let mut value = match self.state {
            _ if self.absent => return None,
            Some(State::Set(value) | State::Mistyped(value)) => Some(value.as_ref().clone()),
            Some(State::Present) => current.filter(Value::is_object).or_else(|| Some(Map::new().into())),
            _ => current,
        };
        for (element, child) in &self.children {
            let Some(name) = element.name() else { continue };
            let Some(Value::Object(fields)) = &mut value else {
                value = child.make(None, missing).map(|new| Value::from_iter([(name, new)])).or(value);
                continue;
            };
            let mut place = fields.get_mut(Name::of(name));
            match (child.make(place.as_deref_mut().map(Value::take), missing), place) {
                (Some(new), Some(place)) => *place = new,
                (Some(new), None) => _ = fields.insert(name.into(), new),
                (None, _) => _ = fields.remove(name),
            }
        }
        if self.order.is_none() && self.children.iter().all(|(element, _)| element.name().is_some()) {
            return value;
        }
        match value {
            Some(Value::Array(items)) => Some(self.make_items(items, missing).into()),
            other => {
                Some(self.make_items(Vec::new(), missing)).filter(|made| !made.is_empty()).map(Value::from).or(other)
            }
        }
    }

    fn make_items(&self, items: Vec<Value>, missing: MissingItems) -> Vec<Value> {
        let mut children = self.children.iter().filter(|(element, _)| element.name().is_none()).peekable();
        let mut places = HashMap::new();
        if let Some((model, _)) = children.peek() {
            places.extend(items.iter().enumerate().rev().map(|(place, item)| (model.sibling(item), place)));
        }
        let mut items: Vec<Option<Value>> = items.into_iter().map(Some).collect();
        let mut surfaced = Vec::new();
        for (element, child) in children {
            let is_saved = child.state == Some(&State::Present);
            let comes_back = child.state == Some(&State::Shown) && missing == MissingItems::ComeBack;
            let place = match (places.get(*element), element) {
                (Some(&place), _) => {
                    surfaced.extend(is_saved.then_some(*element));
                    place
                }
                (None, Segment::Item(item)) if is_saved || comes_back => push(&mut items, item.keys.clone().into()),
                (None, Segment::Member(member)) if is_saved || comes_back => push(&mut items, member.clone()),
                (None, _) => continue,
            };
            items[place] = match element {
                Segment::Member(_) => items[place].take().filter(|_| !child.absent),
                _ => child.make(items[place].take(), missing),
            };
        }
        let mut items: Vec<Value> = items.into_iter().flatten().collect();
        if let Some(order) = self.order {
            sort(&mut items, order, &surfaced);
        }
        items
    }
}

fn push(items: &mut Vec<Option<Value>>, item: Value) -> usize {
    items.push(Some(item));
    items.len() - 1
}

/// Puts the items in `order`. Those that a client has added take the places of those that it has removed, or go last.
/// The `surfaced` ones were hidden until the client wrote their keys, and take such a place if one is left.
fn sort(items: &mut [Value], order: &[Segment], surfaced: &[&Segment]) {
    let is_at = |(step, item): (&Segment, &Value)| step.position(std::slice::from_ref(item)).is_some();
    let is_in_order = order.len() == items.len() && order.iter().zip(&*items).all(is_at);
    let Some(model) = order.first().filter(|_| !is_in_order) else { return };
    let ranks: HashMap<&Segment, usize> = order.iter().zip(0..).collect();
    let mut known: Vec<Option<usize>> = items.iter().map(|item| ranks.get(&model.sibling(item)).copied()).collect();
    let taken: HashSet<usize> = known.iter().flatten().copied().collect();
    let vacancies = order.len().saturating_sub(items.len());
    let moving: HashSet<usize> = surfaced.iter().filter_map(|item| ranks.get(item).copied()).take(vacancies).collect();
    known.iter_mut().for_each(|rank| *rank = rank.filter(|rank| !moving.contains(rank)));
    let mut free = (0..).filter(|rank| !taken.contains(rank));
    let mut ranked: Vec<_> =
        known.iter().zip(&mut *items).map(|(rank, item)| (rank.or_else(|| free.next()), item.take())).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    items.iter_mut().zip(ranked).for_each(|(place, (_, item))| *place = item);
}

/// Whether a value and everything in it have the JSON types that the schema asks for.
pub(crate) fn well_typed(schema: Option<&Schema>, value: &Value) -> bool {
    let Some(schema) = schema else { return true };
    schema.accepts_type(value)
        && match value {
            Value::Object(fields) => fields.iter().all(|(name, field)| well_typed(schema.child(name), field)),
            Value::Array(items) => items.iter().all(|item| well_typed(schema.items.as_deref(), item)),
            _ => true,
        }
}
