//! Taking an unpacked object over one hop.

use crdhook_schema::managed_fields::{Entry, owned_in};
use crdhook_schema::path::{display, root};
use serde_json::{Map, Value};

use crate::conversion::annotations::change::{Change, State};
use crate::conversion::annotations::diff::{Grain, diff};
use crate::conversion::annotations::format::Index;
use crate::conversion::annotations::retired;
use crate::conversion::annotations::saved::Saved;
use crate::conversion::annotations::unpacked::Unpacked;
use crate::conversion::apply::pruning;
use crate::conversion::apply::purpose::Occasion;
use crate::conversion::lens::hop::Hop;
use crate::conversion::rebase::earlier;
use crate::conversion::rebase::sent::{Restored, Sent};
use crate::sabotage::Step;

/// The index counts towards the cap on annotations. Past this many, a dropped field may stay for the guard to remove.
const MOST_LISTED_PATHS: usize = 32;

/// How one conversion goes about its hops.
#[derive(Clone, Copy)]
pub(crate) struct Manner<'a> {
    pub occasion: Occasion,
    /// The grain for what apply may prune.
    pub fine: Grain,
    /// The guard has seen every edit in the object. Saved data that disagrees with it was saved under other rules.
    pub is_settled: bool,
    /// The object's `managedFields`.
    pub managers: &'a [Entry<'a>],
}

impl Manner<'_> {
    /// For an object that may have been edited, and that no apply is pruning.
    pub fn plain() -> Self {
        Self { occasion: Occasion::default(), fine: Grain::Subtrees, is_settled: false, managers: &[] }
    }
}

impl Hop<'_> {
    /// Converts the object, and on the `last` hop of a conversion gives it the defaults that clients expect to see.
    /// Returns the content that it had.
    pub(crate) fn carry(&self, object: &mut Unpacked, manner: Manner, last: bool) -> Value {
        let Manner { mut occasion, fine, .. } = manner;
        let Restored { mut target, view, completed, was_moving, hidden } =
            self.restore(&object.content, &mut object.saved, manner);
        let is_entangled = !self.entangled.is_empty();
        // An applier that has moved to another version is pruned in its last one. Its object's first conversion is to
        // that version, and has no index from there. It leaves word for the conversions that follow.
        let is_moving = is_entangled && was_moving.unwrap_or(occasion.applier_may_be_moving);
        if is_moving && was_moving.is_none() {
            (occasion.prunes_content, occasion.prunes_status) = (true, true);
        }

        let is_pruned = occasion.is_pruning()
            && (object.has_emptied_parents
                || (is_entangled && pruning::has_pathless_parent(self.to.schema(), &target)));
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
        if is_entangled && occasion.is_pruning() && fine != Grain::Subtrees && Step::WriteMarkers.is_on() {
            self.entangled.add_markers(&mut lost, self.from.schema(), [source, &target], self.grains(occasion, fine));
            let value_count = if is_moving { self.entangled.value_count(&target) } else { 0 };
            let owned = (is_moving && was_moving.is_none()).then(|| {
                let owned = owned_in(manner.managers, &self.to.version.api_version).into_iter();
                let mut owned = Vec::from_iter(owned.filter(|path| self.entangled.includes(path)));
                owned.sort_by_cached_key(|path| display(path));
                owned
            });
            let owned = owned.filter(|owned| owned.len() <= MOST_LISTED_PATHS);
            let index = Index { applier_is_moving: is_moving, value_count, owned, hidden, paths: Vec::new() };
            object.saved.extend([self.from.format.write_index(&lost, &index)]);
        } else if occasion.is_pruning() && fine != Grain::Subtrees && !self.from.defaults.is_empty() {
            object.saved.extend([self.from.format.write_index(&[], &Index::default())]);
        }
        object.saved.extend(lost.iter().map(|change| self.from.format.write(change)));
        std::mem::replace(&mut object.content, target)
    }

    /// Both versions' annotations are taken out of `annotations`, but for those that this release cannot place.
    pub fn restore(&self, source: &Value, annotations: &mut Map<String, Value>, manner: Manner) -> Restored {
        if annotations.is_empty() {
            return self.there(source).into();
        }
        let (saved, inherited) = self.read(annotations);
        let was_moving = saved.has_index.then_some(saved.index.applier_is_moving);
        let mut restored = Restored { was_moving, ..self.put_back(source, &saved, manner) };
        self.to.coerce_embedded(&mut restored.target);
        if self.guarded && manner.occasion.mid_write {
            let is_hidden = |change: &&Change| matches!(change.state, State::Present | State::Set(_));
            let hidden = saved.changes.iter().filter(is_hidden).filter(|change| self.entangled.includes(&change.path));
            let to_static = |change: &Change| change.path.to_static();
            restored.hidden = hidden.take(MOST_LISTED_PATHS).map(to_static).collect();
        }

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

    /// The changes that turn `plain` into `target`, both in the target version.
    pub fn changes<'a>(&self, target: &'a Value, plain: &Value) -> Vec<Change<'a>> {
        diff(self.to.schema(), target, plain, |field| self.saves(field).then_some(Grain::Subtrees))
    }

    /// `source`, if `whole` can stand for it in the target version.
    pub fn unedited(&self, source: &Value, whole: &Value) -> Option<Value> {
        Sent::new(self, source).admits(whole).then(|| source.clone())
    }

    /// What the annotations hold for the target version.
    pub fn saved_changes<'a>(&self, annotations: &'a Map<String, Value>) -> Vec<Change<'a>> {
        self.read(annotations).0.changes
    }

    /// The target version's saved data, and the keys of those annotations that it has inherited.
    fn read<'a>(&self, annotations: &'a Map<String, Value>) -> (Saved<'a>, Vec<String>) {
        let mut saved = Saved::read(&self.to.format, self.to.schema(), annotations);
        let inherited = self.inherit(&mut saved, annotations);
        saved.changes.retain(|change| self.saves(root(&change.path)));
        (saved, inherited)
    }

    fn put_back(&self, source: &Value, saved: &Saved, manner: Manner) -> Restored {
        if (saved.changes.is_empty() && saved.index.paths.is_empty()) || !Step::RestoreSavedData.is_on() {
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
        // Apply has pruned a copy that had lost its saved annotations, and so has taken more from this version than it meant to.
        if self.guarded && saved.has_index && manner.occasion == Occasion::STRIPPED {
            return whole.into();
        }
        if self.guarded && saved.index.applier_is_moving {
            // Pruning in the applier's last version must not reach the values that it applies in its new one.
            if self.entangled.value_count(source) < saved.index.value_count {
                return whole.into();
            }
            return pruning::leave_to_guard(self, sent.edited(whole.clone(), saved), &whole).into();
        }
        match manner.is_settled.then(|| earlier::stored(self, source, &saved.changes, manner.managers)).flatten() {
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
