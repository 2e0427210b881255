//! Putting saved data back, except where that would undo what the client wrote.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::Value;

use super::agreement::agrees;
use super::change::{MissingItems, State, with_changes};
use super::hop::Hop;
use super::merge::merge_with;
use super::pairing::{Unsure, pair_with_view};
use super::salvage::Salvage;
use super::saved::Saved;
use crate::schema::Schema;

/// An object that a client sent, and the test of whether an object of the target version may stand for it.
pub(crate) struct Sent<'a> {
    hop: &'a Hop<'a>,
    object: &'a Value,
    /// Defaults are never an edit, so objects are compared as they are with them.
    defaulted: Cow<'a, Value>,
    /// The plain mapping of the object, with its defaults, and the view of that.
    plain: OnceCell<(Value, Value)>,
}

/// An object in the target version, with its saved data.
pub(crate) struct Restored {
    pub target: Value,
    /// The plain mapping of `target` back, if that has been worked out. `target` then lacks no default.
    pub(super) view: Option<Value>,
    /// The source, if saved data now has a place in it.
    pub(super) completed: Option<Value>,
    /// Whether the target version's index says that the applier is moving, if there is an index.
    pub(super) was_moving: Option<bool>,
}

impl From<Value> for Restored {
    fn from(target: Value) -> Self {
        Self { target, view: None, completed: None, was_moving: None }
    }
}

impl<'a> Sent<'a> {
    pub fn new(hop: &'a Hop<'a>, object: &'a Value) -> Self {
        Self { hop, object, defaulted: hop.defaulted(hop.from, object), plain: OnceCell::new() }
    }

    /// The object with the saved changes, if the client's edits leave room for them all. If not, the error holds the
    /// object with them all the same.
    pub(super) fn with_all(&self, saved: &Saved) -> Result<Restored, Value> {
        let hop = self.hop;
        let whole = with_changes(hop.there(self.object), &saved.changes, MissingItems::StayDeleted);
        // Most objects come back unedited, and then one mapping both shows that and tells what is to be saved.
        let view = if hop.lacks_defaults(hop.to, &whole) { None } else { try_map(|| hop.back(&whole)) };
        let is_unedited = view.as_ref().is_some_and(|view| self.is_shown_by(&hop.defaulted(hop.from, view)));
        if is_unedited || self.admits(&whole) { Ok(Restored { view, ..whole.into() }) } else { Err(whole) }
    }

    /// Works out the client's edit from `whole`, which is all that is left of the object as it was, and keeps as much
    /// saved data as the edit allows.
    pub(super) fn edited(&self, whole: Value, saved: &Saved) -> Value {
        let hop = self.hop;
        let is_defaulted = *self.defaulted == *self.object;
        let seen = try_map(|| hop.there(&if is_defaulted { hop.view(&whole) } else { hop.back(&whole) }));
        let plain = hop.there(self.object);
        let wanted = match &seen {
            Some(seen) => self.carry_edit([&whole, seen, &plain], Unsure::Guess),
            None => whole,
        };
        let mut salvage = Salvage::new(plain, |candidate| self.admits(candidate));
        salvage.approach(&hop.to.identities, &wanted);
        // An edit can make a saved field fit the client's version. The client never sent it, so the merge reads it as
        // deleted. Markers leave no such doubt, since they record all that was on show.
        if saved.index.paths.is_empty() {
            salvage
                .readmit(hop.to.schema(), saved.changes.iter().filter(|change| matches!(change.state, State::Set(_))));
        }
        salvage.into_object()
    }

    /// The object in the target version after an edit that is known: `full` is what it was, `seen` the plain mapping of
    /// the client's object before the edit, and `now` the plain mapping after it.
    pub fn rebased(&self, full: &Value, seen: &Value, now: &Value) -> Value {
        let mut salvage = Salvage::new(now.clone(), |candidate| self.admits(candidate));
        salvage.approach(&self.hop.to.identities, &self.carry_edit([full, seen, now], Unsure::LeaveUnpaired));
        salvage.into_object()
    }

    /// The client's object with the fields added that `whole` has a place for there. Without an edit, it lacks some only
    /// because they were saved under rules or schemas that gave them none.
    pub(super) fn completed_from(&self, whole: &Value) -> Option<Value> {
        let view = try_map(|| self.hop.back(whole))?;
        let (_, plain_view) = self.plain();
        let mut completed = self.object.clone();
        add_missing(Some(&self.hop.from.identities), &mut completed, &view, Some(plain_view));
        // A write to /status passes the guard by, so there a missing field may be one that was removed.
        if let Some(fields) = completed.as_object_mut().filter(|_| self.hop.from.version.status_subresource) {
            fields.remove("status");
            fields.extend(self.object.get("status").map(|status| ("status".into(), status.clone())));
        }
        (completed != *self.object).then_some(completed)
    }

    fn carry_edit(&self, objects: [&Value; 3], unsure: Unsure) -> Value {
        let schema = &self.hop.to.identities;
        let mut merged = merge_with(unsure, Some(schema), objects.map(Some)).unwrap_or_default();
        // A write to /status is never refused, so a guess there could not be made good.
        if unsure == Unsure::Guess
            && let Some(status) =
                merge_with(Unsure::LeaveUnpaired, schema.child("status"), objects.map(|object| object.get("status")))
        {
            merged["status"] = status;
        }
        merged
    }

    fn plain(&self) -> &(Value, Value) {
        self.plain.get_or_init(|| {
            let mut plain = self.hop.there(self.object);
            self.hop.fill_defaults(self.hop.to, &mut plain);
            let view = self.hop.view(&plain);
            (plain, view)
        })
    }

    fn is_shown_by(&self, view: &Value) -> bool {
        agrees(self.hop.from.schema(), view, &[&self.defaulted], |field| self.hop.saves(field))
    }

    /// Restoring may change what the client sees only towards what it sent. The same has to hold on the way back, or
    /// what is saved now would be refused then; testing both ways makes every round trip exact.
    fn admits(&self, candidate: &Value) -> bool {
        let hop = self.hop;
        let saved = |field: &str| hop.saves(field);
        let Some(view) = try_map(|| hop.view(candidate)) else { return false };
        if self.is_shown_by(&view) {
            return true;
        }
        // A manifest, or an object in the middle of an apply, has not been given its defaults yet.
        if !hop.to.defaults.is_empty() && agrees(hop.from.schema(), &hop.back(candidate), &[self.object], saved) {
            return true;
        }
        let (plain, plain_view) = self.plain();
        agrees(hop.from.schema(), &view, &[&self.defaulted, plain_view], saved)
            && try_map(|| hop.there(&view)).is_some_and(|again| {
                let models = [candidate, &again].map(|model| hop.defaulted(hop.to, model));
                agrees(hop.to.schema(), plain, &[&models[0], &models[1]], saved)
            })
    }
}

/// Saved data can make an object that the mapping's author never thought of; a panic only means "do not restore".
fn try_map(map: impl FnOnce() -> Value) -> Option<Value> {
    catch_unwind(AssertUnwindSafe(map)).ok()
}

/// Adds what `view` has and `object` lacks, unless the mapping makes it up: `invented` has it too.
fn add_missing(schema: Option<&Schema>, object: &mut Value, view: &Value, invented: Option<&Value>) {
    match (object, view) {
        (Value::Object(fields), Value::Object(shown)) => {
            for (name, value) in shown {
                let (child, invented) =
                    (schema.and_then(|schema| schema.child(name)), invented.and_then(|it| it.get(name)));
                match fields.get_mut(name) {
                    Some(field) => add_missing(child, field, value, invented),
                    None if invented != Some(value) => _ = fields.insert(name.clone(), value.clone()),
                    None => {}
                }
            }
        }
        (Value::Array(items), Value::Array(shown)) => {
            let origins = pair_with_view(schema, shown, items);
            let item_schema = schema.and_then(|schema| schema.items.as_deref());
            let mut new = vec![true; shown.len()];
            for (index, origin) in origins.into_iter().enumerate() {
                let Some(origin) = origin else { continue };
                new[origin] = false;
                add_missing(item_schema, &mut items[index], &shown[origin], invented.and_then(|list| list.get(index)));
            }
            let invented = invented.and_then(Value::as_array);
            for (place, item) in shown.iter().enumerate().filter(|(place, _)| new[*place]) {
                if !invented.is_some_and(|list| list.contains(item)) {
                    items.insert(place.min(items.len()), item.clone());
                }
            }
        }
        _ => {}
    }
}
