//! Putting saved data back, except where that would undo what the client wrote.

use std::borrow::Cow;
use std::cell::OnceCell;

use crdhook_schema::{FieldPath, panics};
use serde_json::Value;

use super::agreement::agrees;
use super::fates;
use super::merge::merge_with;
use super::pairing::Evidence;
use super::partial::Approximation;
use crate::conversion::annotations::change::{MissingItems, State, with_changes};
use crate::conversion::annotations::saved::Saved;
use crate::conversion::lens::hop::Hop;
use crate::conversion::lens::items::drop_empty_keyed_lists;
use crate::sabotage::Step;

/// An object that a client sent, and the test of whether an object of the target version may stand for it.
pub(crate) struct Sent<'a> {
    hop: &'a Hop<'a>,
    pub object: &'a Value,
    /// Its plain mapping with every item, if the caller has that.
    mapped: Option<&'a Value>,
    defaulted: OnceCell<Cow<'a, Value>>,
    /// The plain mapping of the object, with its defaults, and the view of that.
    plain: OnceCell<(Value, Value)>,
}

/// An object in the target version, with its saved data.
pub(crate) struct Restored {
    pub target: Value,
    /// The plain mapping of `target` back, if that has been worked out. `target` then lacks no default.
    pub(crate) view: Option<Value>,
    /// Whether all the saved data is back, and the source is just what that shows.
    pub(crate) is_unedited: bool,
    /// The source, if saved data now has a place in it.
    pub(crate) completed: Option<Value>,
    /// Whether the target version's index says that the applier is moving, if there is an index.
    pub(crate) was_moving: Option<bool>,
    /// The rewritten paths that came from saved data, if apply may be pruning.
    pub(crate) hidden: Vec<FieldPath>,
}

impl From<Value> for Restored {
    fn from(target: Value) -> Self {
        Self { target, view: None, is_unedited: false, completed: None, was_moving: None, hidden: Vec::new() }
    }
}

impl<'a> Sent<'a> {
    pub fn new(hop: &'a Hop<'a>, object: &'a Value) -> Self {
        Self { hop, object, mapped: None, defaulted: OnceCell::new(), plain: OnceCell::new() }
    }

    /// As [`new`](Self::new), for an object that has been `mapped` already, with every item.
    pub fn mapped(hop: &'a Hop<'a>, object: &'a Value, mapped: &'a Value) -> Self {
        Self { mapped: Some(mapped), ..Self::new(hop, object) }
    }

    /// Its plain mapping.
    pub fn there(&self) -> Value {
        self.nameable(self.mapped.cloned().unwrap_or_else(|| self.hop.there_with_every_item(self.object)))
    }

    fn nameable(&self, mapped: Value) -> Value {
        self.hop.nameable(mapped, self.object, [self.hop.from, self.hop.to])
    }

    /// Defaults are never an edit, so objects are compared as they are with them.
    fn defaulted(&self) -> &Value {
        self.defaulted.get_or_init(|| self.hop.defaulted(self.hop.from, self.object))
    }

    /// The object with the saved changes, if the client's edits leave room for them all. If not, the error holds the
    /// object with them all the same.
    pub(crate) fn with_all(&self, saved: &Saved) -> Result<Restored, Value> {
        let hop = self.hop;
        let whole = with_changes(self.there(), &saved.changes, MissingItems::StayDeleted);
        // Most objects come back unedited, and then one mapping both shows that and tells what is to be saved.
        let view = if hop.lacks_defaults(hop.to, &whole) { None } else { try_map(|| hop.back(&whole)) };
        let is_unedited = view.as_ref().is_some_and(|view| self.is_shown_by(&hop.defaulted(hop.from, view)));
        // A conversion for pruning drops empty keyed lists, so their absence is no edit.
        let lacks_empty_lists = || {
            let mut view = hop.view(&whole);
            drop_empty_keyed_lists(hop.from.schema(), &mut view);
            self.is_shown_by(&view)
        };
        let is_unedited = is_unedited || (saved.has_index && lacks_empty_lists());
        if is_unedited || !Step::CheckSavedDataAgainstEdits.is_on() || self.admits(&whole) {
            Ok(Restored { view, is_unedited, ..whole.into() })
        } else {
            Err(whole)
        }
    }

    /// Works out the client's edit from `whole`, which is all that is left of the object as it was, and keeps as much
    /// saved data as the edit allows.
    pub(crate) fn edited(&self, whole: Value, saved: &Saved) -> Value {
        let hop = self.hop;
        let is_defaulted = self.defaulted() == self.object;
        let view = || if is_defaulted { hop.view(&whole) } else { hop.back(&whole) };
        let wanted = try_map(|| self.with_guessed_edit(&whole, &view())).unwrap_or(whole);
        let mut closest = self.approximation(&wanted);
        // An edit can make a saved field fit the client's version. The client never sent it, so the merge reads it as
        // deleted. Markers leave no such doubt, since they record all that was on show.
        if saved.index.paths.is_empty() {
            closest
                .readmit(hop.to.schema(), saved.changes.iter().filter(|change| matches!(change.state, State::Set(_))));
        }
        closest.into_object()
    }

    /// The object in the target version after an edit that is known: `full` is what it was, `seen` the plain mapping of
    /// the client's object before the edit, and `now` the plain mapping after it. Both have every item.
    pub fn rebased(&self, [full, seen, now]: [&Value; 3], evidence: &Evidence) -> Value {
        let merged = merge_with(evidence, Some(&self.hop.to.identities), [full, seen, now].map(Some));
        self.nameable(merged.unwrap_or_default())
    }

    /// As much of `wanted` as [may stand](Self::admits) for the object.
    pub fn approximation(&self, wanted: &Value) -> Approximation<impl Fn(&Value) -> bool + use<'_, 'a>> {
        let mut closest = Approximation::new(self.there(), |candidate: &Value| self.admits(candidate));
        closest.approach(&self.hop.to.identities, wanted);
        closest
    }

    /// `whole` with the edit that turned `view`, which is how it reads in the client's version, into the client's object.
    fn with_guessed_edit(&self, whole: &Value, view: &Value) -> Value {
        let (hop, schema) = (self.hop, &self.hop.to.identities);
        let [seen, now] = [view, self.object].map(|object| hop.there_with_every_item(object));
        let evidence = || Evidence::of(|| fates::across(hop, [view, self.object], &Evidence::none()));
        let objects = [whole, &seen, &now];
        let mut merged = merge_with(&evidence().guessing(), Some(schema), objects.map(Some)).unwrap_or_default();
        // The guard cannot rewrite annotations on a write to /status, so a guess there could not be made good.
        if let Some(status) =
            merge_with(&evidence(), schema.child("status"), objects.map(|object| object.get("status")))
        {
            merged["status"] = status;
        }
        self.nameable(merged)
    }

    fn plain(&self) -> &(Value, Value) {
        self.plain.get_or_init(|| {
            let mut plain = self.there();
            self.hop.fill_defaults(self.hop.to, &mut plain);
            let view = self.hop.view(&plain);
            (plain, view)
        })
    }

    fn is_shown_by(&self, view: &Value) -> bool {
        agrees(self.hop.from.schema(), view, [self.defaulted(); 2], |field| self.hop.saves(field))
    }

    /// Whether `candidate`, in the target version, may stand for the object. Mapped back, each of its fields must be as
    /// the client sent it, or as it would come back with no saved data. The same is tested in the other direction, since
    /// what is saved now must be admitted on the return journey.
    pub(crate) fn admits(&self, candidate: &Value) -> bool {
        let hop = self.hop;
        let saved = |field: &str| hop.saves(field);
        let Some(view) = try_map(|| hop.view(candidate)) else { return false };
        if self.is_shown_by(&view) {
            return true;
        }
        // A manifest, or an object in the middle of an apply, has not been given its defaults yet.
        if !hop.to.defaults.is_empty() && agrees(hop.from.schema(), &hop.back(candidate), [self.object; 2], saved) {
            return true;
        }
        let (plain, plain_view) = self.plain();
        agrees(hop.from.schema(), &view, [self.defaulted(), plain_view], saved)
            && try_map(|| hop.there(&view)).is_some_and(|again| {
                let models = [candidate, &again].map(|model| hop.defaulted(hop.to, model));
                agrees(hop.to.schema(), plain, [&models[0], &models[1]], saved)
            })
    }
}

/// Saved data can make an object that the mapping's author never thought of; a panic only means "do not restore".
pub(crate) fn try_map(map: impl FnOnce() -> Value) -> Option<Value> {
    panics::catch(map).ok()
}
