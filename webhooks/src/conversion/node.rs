//! The unit that is saved and restored: one field, list item or list order, at a path.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde_json::{Map, Value};

use crate::schema::{ListType, Schema};

/// One step of a path. Unlike an index, it stays true when a list is reordered.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Step<'a> {
    Field(Cow<'a, str>),
    /// The item of a keyed list that has these key fields.
    Item(Rc<Map<String, Value>>),
    /// This member of a set.
    Member(Value),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Node<'a> {
    pub path: Vec<Step<'a>>,
    pub state: State<'a>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum State<'a> {
    /// An object or a list item stands here; its fields are nodes of their own.
    Present,
    /// The other version shows this, so nothing is saved. It has an annotation only so that apply can remove one.
    Shown,
    Set(Cow<'a, Value>),
    /// As `Set`, for a value whose type the schema refuses.
    Mistyped(Cow<'a, Value>),
    Absent,
    /// The list's items come in this order.
    Order(Vec<Step<'a>>),
}

impl Node<'_> {
    pub fn is_in_metadata(&self) -> bool {
        matches!(self.path.first(), Some(Step::Field(name)) if name == "metadata")
    }
}

impl Step<'_> {
    fn names(&self, item: &Value) -> bool {
        match self {
            Self::Field(_) => false,
            Self::Item(keys) => keys.iter().all(|(name, key)| item.get(name) == Some(key)),
            Self::Member(member) => item == member,
        }
    }

    /// The schema beneath `parent` at this step, if the schema says anything about it.
    pub fn schema<'s>(&self, parent: &'s Schema) -> Option<&'s Schema> {
        match self {
            Self::Field(name) => parent.child(name),
            Self::Item(_) | Self::Member(_) => parent.items.as_deref(),
        }
    }

    fn enter<'v>(&self, parent: &'v mut Value) -> Option<&'v mut Value> {
        match self {
            Self::Field(name) => parent.get_mut(name.as_ref()),
            _ => parent.as_array_mut()?.iter_mut().find(|item| self.names(item)),
        }
    }

    fn enter_or_make<'v>(&self, parent: &'v mut Value) -> &'v mut Value {
        let new_item = match self {
            Self::Field(name) => {
                if !parent.is_object() {
                    *parent = Value::Object(Map::new());
                }
                if parent.get(name.as_ref()).is_none() {
                    return &mut parent[name.as_ref()];
                }
                None
            }
            _ if self.find(parent).is_some() => None,
            Self::Item(keys) => Some(Value::Object(Map::clone(keys))),
            Self::Member(member) => Some(member.clone()),
        };
        match (new_item, &mut *parent) {
            (Some(item), Value::Array(items)) => items.push(item),
            (Some(item), other) => *other = Value::Array(vec![item]),
            (None, _) => {}
        }
        self.enter(parent).expect("the step was found or has just been added")
    }

    fn find<'v>(&self, parent: &'v Value) -> Option<&'v Value> {
        match self {
            Self::Field(name) => parent.get(name.as_ref()),
            _ => parent.as_array()?.iter().find(|item| self.names(item)),
        }
    }
}

/// The steps that name each item of a keyed list or a set. `None` for an atomic list, and where keys are missing or
/// repeat, which leaves the list to be handled as one value.
pub(super) fn identities(schema: Option<&Schema>, items: &[Value]) -> Option<Vec<Step<'static>>> {
    let steps: Vec<Step> = match &schema?.list_type {
        ListType::Atomic => return None,
        ListType::Set => items.iter().cloned().map(Step::Member).collect(),
        ListType::Map(names) => {
            let keys = |item: &Value| -> Option<Map<String, Value>> {
                let mut keys = Map::new();
                for name in names {
                    keys.insert(name.clone(), item.get(name)?.clone());
                }
                Some(keys)
            };
            items.iter().map(|item| Some(Step::Item(keys(item)?.into()))).collect::<Option<_>>()?
        }
    };
    // Comparing a few short keys is cheaper than hashing them.
    let unique = match steps.len() {
        0..=8 => steps.iter().enumerate().all(|(index, step)| !steps[..index].contains(step)),
        count => steps.iter().collect::<HashSet<_>>().len() == count,
    };
    unique.then_some(steps)
}

pub(super) fn find<'v>(object: &'v Value, path: &[Step]) -> Option<&'v Value> {
    path.iter().try_fold(object, |value, step| step.find(value))
}

fn find_mut<'v>(object: &'v mut Value, path: &[Step]) -> Option<&'v mut Value> {
    path.iter().try_fold(object, |value, step| step.enter(value))
}

pub(super) fn remove(object: &mut Value, path: &[Step]) {
    let Some((last, parents)) = path.split_last() else { return };
    match (find_mut(object, parents), last) {
        (Some(Value::Object(fields)), Step::Field(name)) => _ = fields.remove(name.as_ref()),
        (Some(Value::Array(items)), _) => items.retain(|item| !last.names(item)),
        _ => {}
    }
}

/// `object` with the nodes put into it, and their missing parents made. An item that was on show and is missing has been
/// deleted, along with what was saved inside it, unless `revive` says otherwise.
pub(super) fn with_nodes(mut object: Value, nodes: &[Node], revive: bool) -> Value {
    let is_item = |step: &Step| !matches!(step, Step::Field(_));
    let makes_item = |node: &&Node| {
        node.path.last().is_some_and(is_item)
            && (node.state == State::Present || (revive && node.state == State::Shown))
    };
    let mut items: Vec<&Node> = nodes.iter().filter(makes_item).collect();
    items.sort_by_key(|node| node.path.len());
    let surfaced = |node: &&&Node| node.state == State::Present && find(&object, &node.path).is_some();
    let surfaced: Vec<&[Step]> = items.iter().filter(surfaced).map(|node| node.path.as_slice()).collect();
    for Node { path, .. } in items {
        make(&mut object, path, path[..path.len() - 1].iter().rposition(is_item));
    }
    for Node { path, state } in nodes {
        let last_item = path.iter().rposition(is_item);
        match state {
            State::Absent => remove(&mut object, path),
            State::Set(value) | State::Mistyped(value) => {
                make(&mut object, path, last_item).into_iter().for_each(|place| *place = value.as_ref().clone());
            }
            State::Present if last_item != Some(path.len() - 1) => {
                let place = make(&mut object, path, last_item).filter(|place| !place.is_object());
                place.into_iter().for_each(|place| *place = Value::Object(Map::new()));
            }
            State::Present | State::Shown | State::Order(_) => {}
        }
    }
    for node in nodes {
        if let State::Order(order) = &node.state
            && let Some(Value::Array(items)) = find_mut(&mut object, &node.path)
        {
            sort(
                items,
                order,
                surfaced
                    .iter()
                    .filter_map(|path| path.split_last())
                    .filter(|(_, list)| *list == node.path)
                    .map(|(item, _)| item),
            );
        }
    }
    object
}

/// The place at `path`, made if need be. The steps up to and including `existing` must be there already.
fn make<'v>(object: &'v mut Value, path: &[Step], existing: Option<usize>) -> Option<&'v mut Value> {
    let (found, made) = path.split_at(existing.map_or(0, |index| index + 1));
    Some(made.iter().fold(find_mut(object, found)?, |value, step| step.enter_or_make(value)))
}

/// Puts the items in `order`. Those that a client has added take the places of those that it has removed, or go last.
/// The `surfaced` ones were hidden until the client wrote their keys, and take such a place if one is left.
fn sort<'a>(items: &mut [Value], order: &[Step<'a>], surfaced: impl Iterator<Item = &'a Step<'a>>) {
    if items.len() == order.len() && order.iter().zip(&*items).all(|(step, item)| step.names(item)) {
        return;
    }
    let ranks: HashMap<&Step, usize> = order.iter().zip(0..).collect();
    let rank = |item: &Value| {
        let step = match order.first()? {
            Step::Item(keys) => {
                Step::Item(Rc::new(keys.keys().map(|name| (name.clone(), item[name].clone())).collect()))
            }
            _ => Step::Member(item.clone()),
        };
        ranks.get(&step).copied()
    };
    let mut known: Vec<Option<usize>> = items.iter().map(rank).collect();
    let taken: HashSet<usize> = known.iter().flatten().copied().collect();
    let vacancies = order.len().saturating_sub(items.len());
    let moving: HashSet<usize> = surfaced.filter_map(|step| ranks.get(step).copied()).take(vacancies).collect();
    known.iter_mut().for_each(|rank| *rank = rank.filter(|rank| !moving.contains(rank)));
    let mut free = (0..).filter(|rank| !taken.contains(rank));
    let mut ranked: Vec<_> =
        known.iter().zip(&mut *items).map(|(rank, item)| (rank.or_else(|| free.next()), item.take())).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    items.iter_mut().zip(ranked).for_each(|(place, (_, item))| *place = item);
}

/// Whether a value and everything in it have the JSON types that the schema asks for.
pub(super) fn well_typed(schema: Option<&Schema>, value: &Value) -> bool {
    let Some(schema) = schema else { return true };
    schema.accepts_type(value)
        && match value {
            Value::Object(fields) => fields.iter().all(|(name, field)| well_typed(schema.child(name), field)),
            Value::Array(items) => items.iter().all(|item| well_typed(schema.items.as_deref(), item)),
            _ => true,
        }
}
