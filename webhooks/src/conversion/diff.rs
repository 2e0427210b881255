//! Comparing objects node by node, as field management does.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::node::{Node, State, Step, identities, well_typed};
use crate::schema::Schema;

/// Anything deeper is saved as one value.
pub(super) const MAX_STEPS: usize = 32;

/// Status is never saved: an annotation would let anyone who may write the object forge it.
pub(super) fn is_saved_root(field: &str) -> bool {
    !matches!(field, "apiVersion" | "kind" | "status")
}

/// The nodes that turn `have` into `want`.
pub(super) fn diff<'a>(schema: &Schema, want: &'a Value, have: &Value) -> Vec<Node<'a>> {
    let mut differ = Differ { path: Vec::new(), nodes: Vec::new() };
    if let Some(want) = want.as_object() {
        differ.fields(Some(schema), want, have.as_object());
    }
    differ.nodes
}

struct Differ<'a> {
    path: Vec<Step<'a>>,
    nodes: Vec<Node<'a>>,
}

impl<'a> Differ<'a> {
    fn fields(&mut self, schema: Option<&Schema>, want: &'a Map<String, Value>, have: Option<&Map<String, Value>>) {
        let at_root = self.path.is_empty();
        for (name, value) in want {
            let other = have.and_then(|have| have.get(name));
            let is_key = matches!(self.path.last(), Some(Step::Item(keys)) if keys.contains_key(name));
            if is_key || (at_root && !is_saved_root(name)) || other == Some(value) {
                continue;
            }
            self.path.push(Step::Field(Cow::Borrowed(name)));
            self.value(schema.and_then(|schema| schema.child(name)), value, other);
            self.path.pop();
        }
        for name in have.into_iter().flat_map(Map::keys) {
            if !want.contains_key(name) && (!at_root || is_saved_root(name)) {
                self.emit_at(Step::Field(Cow::Owned(name.clone())), State::Absent);
            }
        }
    }

    fn value(&mut self, schema: Option<&Schema>, want: &'a Value, have: Option<&Value>) {
        if self.path.len() < MAX_STEPS - 1 && schema.is_none_or(|schema| schema.accepts_type(want)) {
            match want {
                Value::Object(fields) => {
                    let have = have.and_then(Value::as_object);
                    if have.is_none() {
                        self.emit(State::Present);
                    }
                    return self.fields(schema, fields, have);
                }
                Value::Array(items) if self.keyed_list(schema, items, have).is_some() => return,
                _ => {}
            }
        }
        let state = if well_typed(schema, want) { State::Set } else { State::Mistyped };
        self.emit(state(Cow::Borrowed(want)));
    }

    /// `None` where the list has to be treated as one value.
    fn keyed_list(&mut self, schema: Option<&Schema>, want: &'a [Value], have: Option<&Value>) -> Option<()> {
        let item_schema = schema?.items.as_deref();
        let have = have.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let (wanted, had) = (identities(schema, want)?, identities(schema, have)?);
        if want.is_empty() || !want.iter().all(|item| well_typed(item_schema, item)) {
            return None;
        }
        let reordered = wanted != had;
        let others: HashMap<&Step, &Value> = had.iter().zip(have).collect();
        for (step, item) in wanted.iter().zip(want) {
            self.path.push(step.clone());
            let other = others.get(step);
            if reordered {
                self.emit(if other.is_some() { State::Shown } else { State::Present });
            }
            if let (Step::Item(_), Value::Object(fields)) = (step, item) {
                self.fields(item_schema, fields, other.and_then(|other| other.as_object()));
            }
            self.path.pop();
        }
        if reordered {
            if !had.is_empty() {
                let kept: HashSet<&Step> = wanted.iter().collect();
                had.iter()
                    .filter(|step| !kept.contains(step))
                    .for_each(|step| self.emit_at(step.clone(), State::Absent));
            }
            self.emit(State::Order(wanted));
        }
        Some(())
    }

    fn emit(&mut self, state: State<'a>) {
        self.nodes.push(Node { path: self.path.clone(), state });
    }

    fn emit_at(&mut self, step: Step<'a>, state: State<'a>) {
        self.nodes.push(Node { path: self.path.iter().cloned().chain([step]).collect(), state });
    }
}

/// Whether every node of the object `view` is as it is in one of the `models`.
pub(super) fn agrees(schema: &Schema, view: &Value, models: &[&Value]) -> bool {
    let names = models.iter().chain([&view]).filter_map(|object| object.as_object()).flat_map(Map::keys);
    names.filter(|name| is_saved_root(name)).all(|name| {
        models.iter().any(|model| model.get(name) == view.get(name)) || {
            let models: Vec<_> = models.iter().map(|model| model.get(name)).collect();
            node_agrees(schema.child(name), view.get(name), &models)
        }
    })
}

fn node_agrees(schema: Option<&Schema>, view: Option<&Value>, models: &[Option<&Value>]) -> bool {
    if models.contains(&view) {
        return true;
    }
    match view {
        Some(Value::Object(fields)) => {
            let objects: Vec<_> = models.iter().flatten().filter_map(|model| model.as_object()).collect();
            let names: HashSet<&String> = objects.iter().chain([&fields]).flat_map(|object| object.keys()).collect();
            !objects.is_empty()
                && names.into_iter().all(|name| {
                    let models: Vec<_> = models.iter().map(|model| model.and_then(|model| model.get(name))).collect();
                    node_agrees(schema.and_then(|schema| schema.child(name)), fields.get(name), &models)
                })
        }
        Some(Value::Array(items)) => list_agrees(schema, items, models),
        _ => false,
    }
}

fn list_agrees(schema: Option<&Schema>, view: &[Value], models: &[Option<&Value>]) -> bool {
    let item_schema = schema.and_then(|schema| schema.items.as_deref());
    let lists: Vec<Option<&Vec<Value>>> = models.iter().map(|model| model.and_then(Value::as_array)).collect();
    let Some(steps) = identities(schema, view) else {
        let alike: Vec<_> = lists.iter().flatten().filter(|list| list.len() == view.len()).collect();
        return !alike.is_empty()
            && view.iter().enumerate().all(|(index, item)| {
                node_agrees(item_schema, Some(item), &alike.iter().map(|list| list.get(index)).collect::<Vec<_>>())
            });
    };
    let by_step = |items: &[Value]| -> HashMap<Step, usize> {
        identities(schema, items).unwrap_or_default().into_iter().zip(0..).collect()
    };
    let places: Vec<_> = lists.iter().map(|list| list.map(|list| by_step(list)).unwrap_or_default()).collect();
    let own = by_step(view);
    let same_order = |model: usize| steps.iter().filter_map(|step| places[model].get(step)).is_sorted();
    (0..lists.len()).any(|model| lists[model].is_some() && same_order(model))
        && places.iter().chain([&own]).flat_map(HashMap::keys).all(|step| {
            let models: Vec<_> = (0..lists.len()).map(|model| lists[model]?.get(*places[model].get(step)?)).collect();
            node_agrees(item_schema, own.get(step).map(|&place| &view[place]), &models)
        })
}
