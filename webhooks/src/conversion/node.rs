//! The unit that is saved and restored: one field, list item or list order, at a path.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use crate::schema::{ListType, Schema};

/// One step of a path. Unlike an index, it stays true when a list is reordered.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Step<'a> {
    Field(Cow<'a, str>),
    /// The item of a keyed list that has these key fields.
    Item(Map<String, Value>),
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
    Set(Cow<'a, Value>),
    /// As `Set`, for a value whose type the schema refuses.
    Mistyped(Cow<'a, Value>),
    Absent,
    /// The list's items come in this order.
    Order(Vec<Step<'a>>),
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
            Self::Item(keys) => Some(Value::Object(keys.clone())),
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
                names.iter().map(|name| Some((name.clone(), item.get(name)?.clone()))).collect()
            };
            items.iter().map(|item| keys(item).map(Step::Item)).collect::<Option<_>>()?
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

/// `object` with the nodes put into it, and their missing parents made.
pub(super) fn with_nodes(mut object: Value, nodes: &[Node]) -> Value {
    for Node { path, state } in nodes {
        match state {
            State::Absent => remove(&mut object, path),
            State::Order(_) => {}
            State::Present | State::Set(_) | State::Mistyped(_) => {
                let place = path.iter().fold(&mut object, |value, step| step.enter_or_make(value));
                match (state, path.last()) {
                    (State::Set(value) | State::Mistyped(value), _) => *place = value.as_ref().clone(),
                    (_, Some(Step::Field(_))) if !place.is_object() => *place = Value::Object(Map::new()),
                    _ => {}
                }
            }
        }
    }
    for node in nodes {
        if let (State::Order(order), Some(Value::Array(items))) = (&node.state, find_mut(&mut object, &node.path)) {
            sort(items, order);
        }
    }
    object
}

/// Puts the items that `order` names in that order, before any that a client has added.
fn sort(items: &mut [Value], order: &[Step]) {
    if items.len() == order.len() && order.iter().zip(&*items).all(|(step, item)| step.names(item)) {
        return;
    }
    let ranks: HashMap<&Step, usize> = order.iter().zip(0..).collect();
    let rank = |item: &Value| {
        let step = match order.first()? {
            Step::Item(keys) => Step::Item(keys.keys().map(|name| (name.clone(), item[name].clone())).collect()),
            _ => Step::Member(item.clone()),
        };
        ranks.get(&step).copied()
    };
    items.sort_by_cached_key(|item| rank(item).unwrap_or(usize::MAX));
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
