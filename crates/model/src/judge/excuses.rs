//! Differences that are somebody's intent, and no fault of conversion.

use crdhook_schema::json::is_blank;
use crdhook_schema::path::{self, find, root};
use crdhook_schema::{FieldPath, Segment, Version};
use serde_json::Value;

use super::{Difference, Judge, LetOff, Mistake, Views, Wrong, differences, twin};
use crate::apiserver::managers::Manager;
use crate::scenario::{Step, Verb};

impl Judge<'_> {
    /// Whether the field is a default, and was one before if it was there: a new object without it gets the same value.
    pub(super) fn is_default(
        &mut self,
        version: &Version,
        difference: &Difference,
        [before, after]: [Option<&Value>; 2],
    ) -> bool {
        let path = &difference.path;
        let mut comes_by_itself = |object: Option<&Value>, value: &Option<Value>| {
            let Some(mut object) = object.cloned() else { return false };
            path::remove(&mut object, path);
            let defaulted = self.backend.defaulted(&object).map(|defaulted| self.content(version, &defaulted));
            defaulted.is_some_and(|defaulted| find(&defaulted, path) == value.as_ref())
        };
        let is_default = (difference.expected.as_ref().is_none_or(Value::is_null)
            || comes_by_itself(before, &difference.expected))
            && comes_by_itself(after, &difference.actual);
        self.let_off.extend(is_default.then_some(LetOff::Default));
        is_default
    }

    /// Whether a lost field was inside an object that the client deleted, and that a defaulter has made again.
    pub(super) fn went_with_its_parent(
        &mut self,
        step: &Step,
        version: &Version,
        before: &Views,
        lost: &Mistake,
    ) -> bool {
        let (Some(was), Some(other)) = (before.get(&version.name), self.crd.version(&lost.version)) else {
            return false;
        };
        let is_candidate = !step.status && lost.wrong == Wrong::Lost;
        let Some(written) = is_candidate.then(|| twin::outcome(self, step, version, before)).flatten() else {
            return false;
        };
        let [was, is] = [was, &self.views[&version.name]].map(|object| self.content(version, object));
        let [Some(was), Some(written), Some(is)] = [was, written, is].map(|object| self.fresh(&object, other)) else {
            return false;
        };
        let mut parents = (0..lost.path.len()).map(|end| &lost.path[..end]);
        let went = parents.any(|at| {
            root(at) != "status" && find(&written, at).is_none() && find(&was, at).and(find(&is, at)).is_some()
        });
        self.let_off.extend(went.then_some(LetOff::WentWithItsParent));
        went
    }

    /// Marks the mistakes that come of conversion seeing one object, and not the write.
    pub(super) fn excuse_conversion_alone(&self, step: &Step, version: &Version, mistakes: &mut [Mistake]) {
        let before = self.history.last().and_then(|views| views.get(&version.name));
        let mut appliers = before.map(Manager::all_of).unwrap_or_default();
        appliers.retain(|it| step.verb == Verb::Apply && it.applies && it.api_version != version.api_version);
        let [was, is] =
            [before, self.views.get(&version.name)].map(|view| view.map(|view| self.content(version, view)));
        let omits = differences(was.as_ref(), is.as_ref(), &FieldPath::root())
            .iter()
            .any(|it| it.actual.is_none() && it.expected.as_ref().is_some_and(is_blank));
        for mistake in mistakes {
            let (path, name) = (&mistake.path, &mistake.version);
            let found = self.views.get(name).filter(|_| !path.is_empty()).and_then(|view| find(view, path));
            let is_old = found.is_some()
                && self.history.iter().filter_map(|views| views.get(name)).any(|view| had(view, path, found));
            mistake.needs_guard |= match mistake.wrong {
                Wrong::Failed => false,
                // Conversion never sees what kubectl applied last, or that a client left a value out.
                _ if step.client.is_some() || (omits && mistake.wrong == Wrong::Lost) => true,
                // The API server prunes in the applier's last version, and does not say that it has moved on.
                _ if appliers.iter().any(|applier| applier.name == step.manager) => true,
                // Nor does it say which of two versions' appliers is at work.
                Wrong::Pruning => is_old && !appliers.is_empty(),
                // A write that needs no conversion leaves the annotations as they were, and so stale.
                Wrong::Invented | Wrong::Misplaced => is_old,
                _ => false,
            };
        }
    }

    /// Whether a client of `viewer` would see any change if the field at `path` were not in the object.
    pub(super) fn shows_in(&mut self, viewer: &Version, object: &Value, path: &FieldPath) -> bool {
        let mut without = object.clone();
        path::remove(&mut without, path);
        self.fresh(&without, viewer) != self.fresh(object, viewer)
    }
}

/// Whether the object has the value at this path, whichever index an item on the way has.
fn had(object: &Value, path: &[Segment], value: Option<&Value>) -> bool {
    match (object, path) {
        (_, []) => Some(object) == value,
        (Value::Array(items), [_, rest @ ..]) => items.iter().any(|item| had(item, rest, value)),
        _ => find(object, &path[..1]).is_some_and(|inner| had(inner, &path[1..], value)),
    }
}
