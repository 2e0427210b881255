//! Keeping as much saved data as an edit allows, when some of it conflicts with the edit.

use crdhook_schema::path::find_mut;
use crdhook_schema::typed::ownable_fields;
use crdhook_schema::{Schema, Segment};
use serde_json::{Map, Value};

use super::budget::Budget;
use super::origins::origins;
use crate::conversion::annotations::change::{Change, MissingItems, with_changes};

/// An object that is brought closer to a wanted one step by step, by those steps that keep it passing a test.
///
/// What the budget does not reach is left out. The guard compares the outcome with the old object, and so refuses that.
pub(crate) struct Approximation<Test> {
    object: Value,
    passes: Test,
}

impl<Test: Fn(&Value) -> bool> Approximation<Test> {
    pub fn new(object: Value, passes: Test) -> Self {
        Self { object, passes }
    }

    pub fn into_object(self) -> Value {
        self.object
    }

    /// Brings the object as near to `wanted` as it can go: all at once, or else part by part.
    pub fn approach(&mut self, schema: &Schema, wanted: &Value) {
        if self.object != *wanted && !self.attempt(wanted.clone()) {
            self.divide(&Budget::for_object(wanted), &mut Vec::new(), Some(schema), wanted);
        }
    }

    /// Puts back the saved values that are missing from parents that are not.
    pub fn readmit<'c>(&mut self, schema: &Schema, changes: impl Iterator<Item = &'c Change<'c>>) {
        let present = ownable_fields(schema, &self.object);
        let has = |path| present.contains_key::<[_]>(path);
        let missing: Vec<&Change> =
            changes.filter(|change| !has(&change.path) && has(&change.path[..change.path.len() - 1])).collect();
        Budget::for_object(&self.object).bisect(&missing, &mut |some| {
            self.attempt(with_changes(self.object.clone(), some.iter().copied(), MissingItems::StayDeleted))
        });
    }

    fn attempt(&mut self, candidate: Value) -> bool {
        let passes = (self.passes)(&candidate);
        if passes {
            self.object = candidate;
        }
        passes
    }

    fn attempt_at(&mut self, path: &[Segment], edit: impl FnOnce(&mut Value)) -> bool {
        let mut candidate = self.object.clone();
        find_mut(&mut candidate, path).map(edit).is_some() && self.attempt(candidate)
    }

    /// Tries the parts of `wanted`, which as a whole cannot stand at `path`.
    fn divide(&mut self, budget: &Budget, path: &mut Vec<Segment>, schema: Option<&Schema>, wanted: &Value) {
        match (wanted, find_mut(&mut self.object, path).map(|current| current.clone())) {
            (Value::Object(wanted), Some(Value::Object(current))) => {
                self.fields(budget, path, schema, wanted, &current)
            }
            (Value::Array(wanted), Some(Value::Array(current))) => self.items(budget, path, schema, wanted, &current),
            _ => {}
        }
    }

    fn fields(
        &mut self,
        budget: &Budget,
        path: &mut Vec<Segment>,
        schema: Option<&Schema>,
        wanted: &Map<String, Value>,
        current: &Map<String, Value>,
    ) {
        let extra = current.keys().filter(|name| !wanted.contains_key(*name));
        let names: Vec<&String> =
            wanted.keys().filter(|name| current.get(*name) != wanted.get(*name)).chain(extra).collect();
        let set = |object: &mut Value, name: &String, value: Option<Value>| match (object.as_object_mut(), value) {
            (Some(fields), Some(value)) => _ = fields.insert(name.clone(), value),
            (fields, _) => _ = fields.map(|fields| fields.remove(name)),
        };
        let refused = budget.bisect(&names, &mut |some| {
            self.attempt_at(path, |object| some.iter().for_each(|name| set(object, name, wanted.get(*name).cloned())))
        });
        for &name in refused {
            let empty: Value = match wanted.get(name) {
                Some(Value::Object(fields)) if !fields.is_empty() => Map::new().into(),
                Some(Value::Array(items)) if !items.is_empty() => Value::Array(Vec::new()),
                _ => continue,
            };
            let before = self.object.clone();
            let is_new = !current.contains_key(name);
            if is_new {
                find_mut(&mut self.object, path).into_iter().for_each(|object| set(object, name, Some(empty.clone())));
            }
            path.push(Segment::Field(name.clone().into()));
            self.divide(budget, path, schema.and_then(|schema| schema.child(name)), &wanted[name]);
            // A parent that was made for children that were all refused is no saved data.
            if is_new && find_mut(&mut self.object, path).is_some_and(|made| *made == empty) {
                self.object = before;
            }
            path.pop();
            if budget.is_spent() {
                return;
            }
        }
    }

    fn items(
        &mut self,
        budget: &Budget,
        path: &mut Vec<Segment>,
        schema: Option<&Schema>,
        wanted: &[Value],
        current: &[Value],
    ) {
        let origins = origins(schema, wanted, current);
        let paired = origins.iter().enumerate().filter_map(|(index, origin)| Some((index, &wanted[(*origin)?])));
        let differing: Vec<(usize, &Value)> = paired.filter(|(index, item)| current[*index] != **item).collect();
        let refused = budget.bisect(&differing, &mut |some| {
            self.attempt_at(path, |list| some.iter().for_each(|&(index, item)| list[index] = item.clone()))
        });
        for &(index, item) in refused.into_iter().take_while(|_| !budget.is_spent()) {
            path.push(Segment::Index(index));
            self.divide(budget, path, schema.and_then(|schema| schema.items.as_deref()), item);
            path.pop();
        }

        let mut hidden: Vec<Option<(usize, &Value)>> = wanted.iter().enumerate().map(Some).collect();
        origins.iter().flatten().for_each(|&origin| hidden[origin] = None);
        let hidden: Vec<(usize, &Value)> = hidden.into_iter().flatten().collect();
        let mut insert = |some: &[(usize, &Value)], last: bool| {
            self.attempt_at(path, |list| {
                let Some(list) = list.as_array_mut() else { return };
                for &(place, item) in some {
                    list.insert(if last { list.len() } else { place.min(list.len()) }, item.clone());
                }
            })
        };
        budget.bisect(&hidden, &mut |some| insert(some, false) || insert(some, true));
    }
}
