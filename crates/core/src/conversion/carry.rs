//! Taking an unpacked object over one hop.

use serde_json::{Map, Value};

use super::diff::{Grain, diff};
use super::hop::Hop;
use super::occasion::Occasion;
use super::path::root;
use super::restore::{Restored, Sent};
use super::saved::Saved;
use super::unpacked::Unpacked;
use super::{pruning, retired};

/// How one conversion goes about its hops.
#[derive(Clone, Copy)]
pub(crate) struct Manner {
    pub occasion: Occasion,
    /// The grain for what apply may prune.
    pub fine: Grain,
    /// The guard has seen every edit in the object. Saved data that disagrees with it was saved under other rules.
    pub is_settled: bool,
}

impl Hop<'_> {
    /// Converts the object, and on the `last` hop of a conversion gives it the defaults that clients expect to see.
    /// Returns the content that it had.
    pub(super) fn carry(&self, object: &mut Unpacked, manner: Manner, last: bool) -> Value {
        let Manner { mut occasion, fine, .. } = manner;
        let Restored { mut target, view, completed, was_moving } =
            self.restore(&object.content, &mut object.saved, manner);
        let is_entangled = !self.entangled.is_empty();
        // An applier that has moved to another version is pruned in its last one. Its object's first conversion is to
        // that version, and has no index from there. It leaves word for the conversions that follow.
        let is_moving = is_entangled && was_moving.unwrap_or(occasion.applier_may_be_moving);
        if is_moving && was_moving.is_none() {
            (occasion.prunes_content, occasion.prunes_status) = (true, true);
        }

        let is_pruned = occasion.is_pruning() && object.has_emptied_parents;
        // A default would give a path back to a field that apply has dropped. An index marks the way back from pruning.
        if last && occasion.in_cluster && !occasion.is_pruning() && was_moving.is_none() {
            self.fill_defaults(self.to, &mut target);
        }
        if is_pruned {
            pruning::drop_empty_keyed_lists(self.to.schema(), &mut target);
        }
        let source = completed.as_ref().unwrap_or(&object.content);
        // This view has no defaults, so that a value which equals today's default is saved all the same.
        let view = view.filter(|_| !is_pruned).unwrap_or_else(|| self.back(&target));
        let worth_saving = self.mapping.without_unsaved(source, &view, self.forward);
        let source = worth_saving.as_ref().unwrap_or(source);
        let mut lost = diff(self.from.schema(), source, &view, self.grains(occasion, fine));
        if is_entangled && occasion.is_pruning() && fine != Grain::Subtrees {
            self.entangled.add_markers(&mut lost, self.from.schema(), [source, &target], self.grains(occasion, fine));
            let moving = is_moving.then(|| self.entangled.value_count(&target));
            object.saved.extend([self.from.format.write_index(&lost, moving)]);
        }
        object.saved.extend(lost.iter().map(|change| self.from.format.write(change)));
        std::mem::replace(&mut object.content, target)
    }

    /// Both versions' annotations are taken out of `annotations`, but for those that this release cannot place.
    pub fn restore(&self, source: &Value, annotations: &mut Map<String, Value>, manner: Manner) -> Restored {
        if annotations.is_empty() {
            return self.there(source).into();
        }
        let mut saved = Saved::read(&self.to.format, self.to.schema(), annotations);
        let inherited = self.inherit(&mut saved, annotations);
        saved.changes.retain(|change| self.saves(root(&change.path)));
        let was_moving = saved.has_index.then_some(saved.index.applier_is_moving);
        let restored = Restored { was_moving, ..self.put_back(source, &saved, manner) };

        let mut carried = saved.carried;
        // What the source version could place would be in the source itself, so such an annotation is forged.
        carried.extend(Saved::read(&self.from.format, self.from.schema(), annotations).carried);
        let spent = [&self.to.format.prefix, &self.from.format.prefix];
        let is_spent = |key: &String| spent.iter().any(|prefix| key.starts_with(*prefix));
        if annotations.keys().all(is_spent) {
            annotations.clear()
        } else {
            annotations.retain(|key, _| !is_spent(key))
        }
        inherited.iter().for_each(|key| _ = annotations.remove(key));
        annotations.extend(carried);
        restored
    }

    fn put_back(&self, source: &Value, saved: &Saved, manner: Manner) -> Restored {
        if saved.changes.is_empty() && saved.index.paths.is_empty() {
            return self.there(source).into();
        }
        let pruned = pruning::pruned_paths(saved);
        if !pruned.is_empty() {
            return pruning::finish(self, source, saved, pruned).into();
        }
        let sent = Sent::new(self, source);
        let whole = match sent.with_all(saved) {
            Ok(restored) => return restored,
            Err(whole) => whole,
        };
        if self.guarded && saved.index.applier_is_moving {
            // Pruning in the applier's last version must not reach the values that it applies in its new one.
            if self.entangled.value_count(source) < saved.index.value_count {
                return whole.into();
            }
            return pruning::leave_to_guard(self, sent.edited(whole.clone(), saved), &whole).into();
        }
        match manner.is_settled.then(|| sent.completed_from(&whole)).flatten() {
            Some(completed) => {
                let restored = self.put_back(&completed, saved, Manner { is_settled: false, ..manner });
                Restored { completed: Some(completed), ..restored }
            }
            None => sent.edited(whole, saved).into(),
        }
    }

    /// Adds the data of versions that once stood between the two, and returns its keys.
    fn inherit<'a>(&self, saved: &mut Saved<'a>, annotations: &'a Map<String, Value>) -> Vec<String> {
        let ends = [self.from, self.to].map(|side| side.version.name.as_str());
        let inherits = |(key, value): &(&'a String, &'a Value)| {
            let (Some((version, _)), Some((_, name))) = (key.split_once('.'), key.split_once('/')) else {
                return false;
            };
            !self.versions.iter().any(|side| side.version.name == version)
                && retired::lies_between(version, ends)
                && value.as_str().is_some_and(|text| saved.inherit(self.to.schema(), name, text))
        };
        let others = annotations.iter().filter(|(key, _)| !key.starts_with(&self.to.format.prefix));
        others.filter(inherits).map(|(key, _)| key.clone()).collect()
    }
}
