//! Putting saved nodes back, except where that would undo what the client wrote.

use std::cell::{Cell, OnceCell};
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::{Map, Value};

use super::align::align;
use super::annotations::Saved;
use super::crossing::Crossing;
use super::diff::agrees;
use super::merge::merge;
use super::node::{self, Node, State, with_nodes};
use super::pruning;
use crate::schema::{Schema, Segment};

/// Each trial maps the whole object, so their number is bounded by its size: about this many JSON values are mapped.
const TRIAL_BUDGET: usize = 1_000_000;
const MIN_TRIALS: usize = 32;

pub(super) struct Restored {
    /// The object in the target version.
    pub target: Value,
    /// `target`, mapped back.
    pub view: Value,
}

pub(super) fn restore(crossing: &Crossing, sent: &Value, saved: &Saved) -> Restored {
    let plain = crossing.there(sent);
    if saved.nodes.is_empty() && saved.index.is_empty() {
        return Restored { view: crossing.back(&plain), target: plain };
    }
    let gone = pruning::pruned_paths(saved);
    let whole = with_nodes(plain, &saved.nodes, !gone.is_empty());
    if !gone.is_empty() {
        return pruning::finish(crossing, sent, whole, gone);
    }
    let view = try_map(|| crossing.back(&whole));
    let view = match view {
        Some(view) if agrees(&crossing.from.schema, &view, &[sent]) => return Restored { target: whole, view },
        other => other,
    };

    let plain = crossing.there(sent);
    let judge = Judge { crossing, sent, plain: &plain, plain_view: OnceCell::new(), trials: Cell::new(trials(&whole)) };
    let seen = view.as_ref().and_then(|view| try_map(|| crossing.there(view)));
    if let Some(view) = view.filter(|view| judge.consistent(&whole, view)) {
        return Restored { target: whole, view };
    }
    // `seen` is what the plain mapping would have given without an edit, so where it differs from `plain` is the edit.
    let schema = Some(&crossing.to.schema);
    let wanted = seen.and_then(|seen| merge(schema, Some(&whole), Some(&seen), Some(&plain))).unwrap_or(whole);
    let mut target = plain.clone();
    judge.salvage(&mut target, &mut Vec::new(), schema, Some(&wanted));
    // An edit can bring hidden values into `seen`, where they look deleted. With marks, `seen` is what was on show.
    if saved.index.is_empty() {
        saved.nodes.iter().for_each(|node| judge.readmit(&mut target, node));
    }
    Restored { view: crossing.back(&target), target }
}

/// How many times an object of this size may be mapped in search of what can be kept.
pub(super) fn trials(object: &Value) -> usize {
    fn count(value: &Value) -> usize {
        1 + match value {
            Value::Object(fields) => fields.values().map(count).sum(),
            Value::Array(items) => items.iter().map(count).sum(),
            Value::String(text) => text.len() / 256,
            _ => 0,
        }
    }
    (TRIAL_BUDGET / count(object)).max(MIN_TRIALS)
}

/// Saved data can make an object that the mapping's author never thought of; a panic only means "do not restore".
fn try_map(map: impl FnOnce() -> Value) -> Option<Value> {
    catch_unwind(AssertUnwindSafe(map)).ok()
}

struct Judge<'a> {
    crossing: &'a Crossing<'a>,
    sent: &'a Value,
    plain: &'a Value,
    plain_view: OnceCell<Value>,
    trials: Cell<usize>,
}

impl Judge<'_> {
    /// Restoring may change what the client sees only towards what it sent. The same has to hold on the way back, or
    /// what is saved now would be refused then; judging both ways makes every round trip exact.
    fn consistent(&self, candidate: &Value, view: &Value) -> bool {
        let Crossing { from, to, .. } = self.crossing;
        if agrees(&from.schema, view, &[self.sent]) {
            return true;
        }
        let plain_view = self.plain_view.get_or_init(|| self.crossing.back(self.plain));
        agrees(&from.schema, view, &[self.sent, plain_view])
            && try_map(|| self.crossing.there(view))
                .is_some_and(|again| agrees(&to.schema, self.plain, &[candidate, &again]))
    }

    /// Spends one trial on a candidate.
    fn accepts(&self, candidate: &Value) -> bool {
        let Some(left) = self.trials.get().checked_sub(1) else { return false };
        self.trials.set(left);
        try_map(|| self.crossing.back(candidate)).is_some_and(|view| self.consistent(candidate, &view))
    }

    /// Puts `value` at `path` if the result is consistent.
    fn attempt(&self, target: &mut Value, path: &[Segment], value: Option<Value>) -> bool {
        let previous = replace(target, path, value);
        let kept = self.accepts(target);
        if !kept {
            replace(target, path, previous);
        }
        kept
    }

    /// Puts back a saved value that is missing from a parent that is not, if the result is consistent.
    fn readmit(&self, target: &mut Value, saved: &Node) {
        let (State::Set(_), Some((_, parent))) = (&saved.state, saved.path.split_last()) else { return };
        if self.trials.get() == 0 || node::find(target, parent).is_none() || node::find(target, &saved.path).is_some() {
            return;
        }
        let fuller = with_nodes(target.clone(), std::slice::from_ref(saved), false);
        if self.accepts(&fuller) {
            *target = fuller;
        }
    }

    /// Brings `target` as near to `wanted` at `path` as it can go: all at once, or else part by part.
    fn salvage(&self, target: &mut Value, path: &mut Vec<Segment>, schema: Option<&Schema>, wanted: Option<&Value>) {
        if self.trials.get() == 0 || find(target, path) == wanted || self.attempt(target, path, wanted.cloned()) {
            return;
        }
        match (wanted, find(target, path).cloned()) {
            (Some(Value::Object(fields)), current) => {
                let present = current.as_ref().and_then(Value::as_object);
                if present.is_none() && !self.attempt(target, path, Some(Value::Object(Map::new()))) {
                    return;
                }
                let extra = present.into_iter().flat_map(Map::keys).filter(|name| !fields.contains_key(*name));
                for name in fields.keys().chain(extra) {
                    path.push(Segment::Field(name.clone()));
                    self.salvage(target, path, schema.and_then(|schema| schema.child(name)), fields.get(name));
                    path.pop();
                }
                // A parent made for children that were all refused is no saved data.
                if present.is_none() && !fields.is_empty() && find(target, path) == Some(&Value::Object(Map::new())) {
                    replace(target, path, current);
                }
            }
            (Some(Value::Array(items)), Some(Value::Array(current))) => {
                self.salvage_list(target, path, schema, items, &current);
            }
            (Some(Value::Array(items)), None) => self.salvage_list(target, path, schema, items, &[]),
            _ => {}
        }
    }

    fn salvage_list(
        &self,
        target: &mut Value,
        path: &mut Vec<Segment>,
        schema: Option<&Schema>,
        wanted: &[Value],
        current: &[Value],
    ) {
        let origins = align(schema, current, wanted);
        for (item, &origin) in wanted.iter().zip(&origins) {
            if let Some(index) = origin {
                path.push(Segment::Index(index));
                self.salvage(target, path, schema.and_then(|schema| schema.items.as_deref()), Some(item));
                path.pop();
            }
        }
        for (place, item) in wanted.iter().enumerate().filter(|(place, _)| origins[*place].is_none()) {
            if self.trials.get() == 0 {
                return;
            }
            let list = find(target, path).and_then(Value::as_array).cloned().unwrap_or_default();
            let mut places = vec![place.min(list.len()), list.len()];
            places.dedup();
            places.into_iter().any(|place| {
                let mut longer = list.clone();
                longer.insert(place, item.clone());
                self.attempt(target, path, Some(Value::Array(longer)))
            });
        }
    }
}

fn find<'v>(object: &'v Value, path: &[Segment]) -> Option<&'v Value> {
    path.iter().try_fold(object, |value, segment| match segment {
        Segment::Field(name) | Segment::Key(name) => value.get(name),
        Segment::Index(index) => value.get(index),
    })
}

/// Sets or removes the value at a path whose parent exists, and returns what was there.
fn replace(object: &mut Value, path: &[Segment], value: Option<Value>) -> Option<Value> {
    match (path, object) {
        ([], object) => Some(std::mem::replace(object, value?)),
        ([Segment::Field(name)], Value::Object(fields)) => match value {
            Some(value) => fields.insert(name.clone(), value),
            None => fields.remove(name),
        },
        ([Segment::Field(name) | Segment::Key(name), rest @ ..], object) => replace(object.get_mut(name)?, rest, value),
        ([Segment::Index(index), rest @ ..], object) => replace(object.get_mut(index)?, rest, value),
    }
}
