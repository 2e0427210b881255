//! The first half of a hop: mapping the object, and putting back what was saved for the target version.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use crdhook_schema::managed_fields::{Entry, owned_within};
use crdhook_schema::path::{find, root};
use crdhook_schema::{FieldPath, FieldSet, Segment};
use serde_json::Value;

use crate::conversion::annotations::change::{Change, State};
use crate::conversion::annotations::diff::{Granularity, diff, diff_within};
use crate::conversion::annotations::format::MOST_LISTED_PATHS;
use crate::conversion::annotations::keys::version_of_saved;
use crate::conversion::annotations::list::Annotations;
use crate::conversion::annotations::retired;
use crate::conversion::annotations::saved::Saved;
use crate::conversion::apply::pruning;
use crate::conversion::apply::purpose::Purpose;
use crate::conversion::lens::hop::Hop;
use crate::conversion::rebase::earlier;
use crate::conversion::rebase::sent::{Restored, Sent};
use crate::sabotage::Step;

/// Options that apply to every hop of one conversion.
#[derive(Clone, Copy)]
pub(crate) struct Options<'a> {
    pub purpose: Purpose,
    /// How finely to save the fields that apply may prune.
    pub fine: Granularity,
    /// The guard has seen every edit in the object, so saved data that disagrees with it was saved under an earlier
    /// release's rules, and is the true value.
    pub saved_data_wins: bool,
    /// The object's `managedFields`.
    pub managers: &'a [Entry<'a>],
    /// The apiVersion in which the last hop ends.
    pub goal: &'a str,
    /// The size of the annotations that the object has besides those that conversion is given.
    pub unseen_bytes: usize,
}

impl<'a> Options<'a> {
    /// For an object that may have been edited, and that no apply is pruning.
    pub fn plain(managers: &'a [Entry<'a>]) -> Self {
        Self {
            purpose: Purpose::default(),
            fine: Granularity::Subtrees,
            saved_data_wins: false,
            managers,
            goal: "",
            unseen_bytes: 0,
        }
    }
}

impl Hop<'_> {
    /// Both versions' annotations are taken out of `annotations`, but for those that this release cannot place.
    pub fn restore(&self, sent: &Sent, annotations: &mut Annotations, options: Options) -> Restored {
        if annotations.is_empty() {
            return Restored { is_unedited: true, ..sent.there().into() };
        }
        let (saved, inherited) = self.read(annotations);
        let restored = self.restore_saved(sent, &saved, options);
        let mut carried = saved.carried;
        // An annotation for a field that the source version has a place for can only be forged. The others travel on.
        carried.extend(Saved::read(&self.from.format, self.from.schema(), annotations).carried);
        let is_own = |key: &str| self.to.format.owns(key) || self.from.format.owns(key);
        annotations.retain(|key| !is_own(key) && inherited.binary_search_by(|it| it.as_str().cmp(key)).is_err());
        annotations.extend(carried);
        restored
    }

    /// As [`restore`](Self::restore), for an object that no apply is pruning, and with the annotations left as they are.
    pub fn read_with(&self, sent: &Sent, annotations: &Annotations, managers: &[Entry]) -> Restored {
        self.restore_saved(sent, &self.read(annotations).0, Options::plain(managers))
    }

    fn restore_saved(&self, sent: &Sent, saved: &Saved, options: Options) -> Restored {
        let was_moving = saved.has_index.then_some(saved.index.applier_is_moving);
        let mut restored = Restored { was_moving, ..self.put_back(sent, saved, options) };
        self.to.coerce_embedded(&mut restored.target);
        if !self.guarded
            && options.purpose.mid_write
            && let Some(target) = pruning::with_spared_paths(self, &restored.target, &saved.index.spared)
        {
            (restored.target, restored.view) = (target, None);
        }
        let may_be_pruned = options.purpose.is_pruning() || (options.purpose.applier_may_be_moving && !saved.has_index);
        if self.guarded && may_be_pruned {
            restored.hidden = self.hidden_paths(sent, &restored.target, saved, options);
        }
        restored
    }

    /// The rewritten paths of `target` that only saved data has filled.
    fn hidden_paths(&self, sent: &Sent, target: &Value, saved: &Saved, options: Options) -> Vec<FieldPath> {
        // With an index come markers, which hold what is on show. They are here if the API server is converting between
        // two managers' versions, which it does by way of the request's.
        let fields = |field: &str| self.saves(field).then_some(Granularity::Fields);
        let plain = LazyCell::new(|| sent.there());
        let is_rewritten = |path: &[Segment]| self.rewritten.includes(path);
        let unmarked = saved.has_index.then(|| diff_within(&is_rewritten, self.to.schema(), target, &plain, fields));
        // A value is saved whole even if a part of it, or a stand-in, is on show. Its owner must not lose it with that.
        // The owner may be a version further on.
        let owned = LazyCell::new(|| {
            let versions = BTreeSet::from([&*self.to.version.api_version, options.goal]);
            FieldSet::from_iter(
                versions.into_iter().flat_map(|version| owned_within(options.managers, version, &is_rewritten)),
            )
        });
        let is_hidden = |change: &&Change| match &change.state {
            _ if !self.rewritten.includes(&change.path) => false,
            State::Set(value) => {
                !(owned.contains(&change.path[..]) && (value.is_array() || find(&plain, &change.path).is_some()))
            }
            state => *state == State::Present,
        };
        let hidden = unmarked.as_ref().unwrap_or(&saved.changes).iter().filter(is_hidden);
        hidden.take(MOST_LISTED_PATHS).map(|change| change.path.to_static()).collect()
    }

    /// The changes that turn `plain` into `target`, both in the target version.
    pub fn changes<'a>(&self, target: &'a Value, plain: &Value) -> Vec<Change<'a>> {
        diff(self.to.schema(), target, plain, |field| self.saves(field).then_some(Granularity::Subtrees))
    }

    /// `source`, if `whole` can stand for it in the target version.
    pub fn unedited(&self, source: &Value, whole: &Value) -> Option<Value> {
        Sent::new(self, source).admits(whole).then(|| source.clone())
    }

    /// What the annotations hold for the target version.
    pub fn saved_changes<'a>(&self, annotations: &'a Annotations) -> Vec<Change<'a>> {
        self.read(annotations).0.changes
    }

    /// The target version's saved data, and the keys of those annotations that it has inherited.
    fn read<'a>(&self, annotations: &'a Annotations) -> (Saved<'a>, Vec<String>) {
        let mut saved = Saved::read(&self.to.format, self.to.schema(), annotations);
        let inherited = self.inherit(&mut saved, annotations);
        saved.changes.retain(|change| self.saves(root(&change.path)));
        (saved, inherited)
    }

    fn put_back(&self, sent: &Sent, saved: &Saved, options: Options) -> Restored {
        let source = sent.object;
        if (saved.changes.is_empty() && saved.index.paths.is_empty()) || !Step::RestoreSavedData.is_on() {
            return Restored { is_unedited: true, ..sent.there().into() };
        }
        let pruned = pruning::pruned_paths(saved);
        if !pruned.is_empty() {
            return pruning::finish(self, source, saved, pruned).into();
        }
        let whole = match sent.with_all(saved) {
            Ok(restored) => return restored,
            Err(whole) => whole,
        };
        // With an index come markers, whose values have a place and may well have been removed from it.
        // Field management compares two objects of which only one has `managedFields`, so in a write those must not count.
        let managers = if options.purpose.mid_write { &[] } else { options.managers };
        let placed = (!saved.has_index).then(|| earlier::with_placed_status(self, source, &saved.changes, managers));
        let Some(completed) = placed.flatten() else { return self.reconcile(sent, whole, saved, options) };
        let sent = Sent::new(self, &completed);
        let restored = sent.with_all(saved).unwrap_or_else(|whole| self.reconcile(&sent, whole, saved, options));
        Restored { completed: restored.completed.or(Some(completed)), ..restored }
    }

    /// Decides between an object and saved data that disagree. `whole` is the object with all that data.
    fn reconcile(&self, sent: &Sent, whole: Value, saved: &Saved, options: Options) -> Restored {
        let source = sent.object;
        // Apply stripped the object's annotations before it pruned, so what is missing here was not dropped by anybody.
        if self.guarded && saved.has_index && options.purpose == Purpose::STRIPPED {
            return whole.into();
        }
        if self.guarded && saved.index.applier_is_moving {
            // Pruning in the applier's last version must not reach the values that it applies in its new one.
            if self.rewritten.value_count(source) < saved.index.value_count {
                return whole.into();
            }
            return pruning::leave_to_guard(self, sent.edited(whole.clone(), saved), &whole).into();
        }
        match options.saved_data_wins.then(|| earlier::stored(self, source, &saved.changes, options.managers)).flatten()
        {
            Some(completed) => {
                let restored =
                    self.put_back(&Sent::new(self, &completed), saved, Options { saved_data_wins: false, ..options });
                Restored { completed: Some(completed), ..restored }
            }
            None => sent.edited(whole, saved).into(),
        }
    }

    /// Adds the data of versions that once stood between the two, and returns its keys in order.
    fn inherit<'a>(&self, saved: &mut Saved<'a>, annotations: &'a Annotations) -> Vec<String> {
        let ends = [self.from, self.to].map(|side| side.version.name.as_str());
        let inherits = |&(key, value): &(&'a str, &'a str)| {
            let version = version_of_saved(key);
            !self.versions.iter().any(|side| side.version.name == version)
                && retired::lies_between(version, ends)
                && saved.inherit(self.to.schema(), key, value)
        };
        let others = annotations.iter().filter(|(key, _)| !self.to.format.owns(key));
        others.filter(inherits).map(|(key, _)| key.into()).collect()
    }
}
