//! The second half of a hop: saving what the target version has no place for.

use crdhook_schema::managed_fields::owned_within;
use crdhook_schema::{FieldPath, Segment};
use serde_json::Value;

use super::restore::Options;
use crate::conversion::annotations::change::Change;
use crate::conversion::annotations::diff::{Granularity, diff};
use crate::conversion::annotations::format::{Index, MOST_LISTED_PATHS};
use crate::conversion::annotations::list::Annotation;
use crate::conversion::annotations::unpacked::Unpacked;
use crate::conversion::apply::pruning::paths_to_spare;
use crate::conversion::apply::purpose::Purpose;
use crate::conversion::lens::hop::Hop;
use crate::conversion::lens::items::{drop_empty_keyed_lists, has_pathless_parent};
use crate::conversion::rebase::sent::{Restored, Sent};
use crate::sabotage::Step;

/// What the result of a hop is used for.
#[derive(Clone, Copy, PartialEq)]
enum Job {
    /// Clients read it or etcd stores it, so it gets its version's defaults.
    Show,
    /// It must stay as it is: a manifest, a step on the way to a further version, or the way back from pruning. There a
    /// default would give a path back to a field that apply has dropped.
    Pass,
    /// Apply will remove paths from it, and have the rest converted back.
    Prune(Applier),
}

/// Whether the applier has changed to another version since its last apply. If so, the API server prunes in the version
/// that it used last.
#[derive(Clone, Copy, PartialEq)]
enum Applier {
    Stays,
    /// This is the request's first conversion, to the applier's last version.
    StartsToMove,
    /// An earlier conversion of this request has found that it moves, and has recorded that in the index.
    Moves,
}

impl Hop<'_> {
    /// Converts the object, and returns the content that it had. `is_last` says that no further hop follows.
    pub(super) fn carry(&self, object: &mut Unpacked, mut options: Options, is_last: bool) -> Value {
        let mut restored = self.restore(&Sent::new(self, &object.content), &mut object.saved, options);
        let job = self.job(options.purpose, restored.was_moving, is_last);
        match job {
            Job::Show => self.fill_defaults(self.to, &mut restored.target),
            Job::Pass => {}
            Job::Prune(_) => self.give_parents_a_path(&mut restored, object.has_emptied_parents),
        }
        if job == Job::Prune(Applier::StartsToMove) {
            (options.purpose.prunes_content, options.purpose.prunes_status) = (true, true);
        }

        let Restored { target, view, completed, hidden, .. } = restored;
        let source = completed.as_ref().unwrap_or(&object.content);
        // This view has no defaults, so that a value which equals today's default is saved all the same.
        // Where the hop has only copied, the source is that view.
        let view = view.or_else(|| (!self.has_copied(source, &target)).then(|| self.back(&target)));
        let view = view.as_ref().unwrap_or(source);
        let worth_saving = self.mapping.without_unsaved(source, view, self.forward);
        let source = worth_saving.as_ref().unwrap_or(source);
        let mut lost = diff(self.from.schema(), source, view, self.granularities(options.purpose, options.fine));
        let mut index = None;
        if let Job::Prune(applier) = job
            && options.fine != Granularity::Subtrees
        {
            if options.purpose == Purpose::STRIPPED {
                object.saved.extend(self.markers_of_defaults(source));
            }
            index = self.mark_for_pruning(&mut lost, [source, &target, view], hidden, applier, options);
        }
        object.saved.extend(index.into_iter().chain(lost.iter().map(|change| self.from.format.write(change))));
        std::mem::replace(&mut object.content, target)
    }

    /// `was_moving` is what the target version's index says. Only the way back from pruning has one.
    fn job(&self, purpose: Purpose, was_moving: Option<bool>, is_last: bool) -> Job {
        let rewrites = !self.rewritten.is_empty();
        match was_moving {
            None if rewrites && purpose.applier_may_be_moving => Job::Prune(Applier::StartsToMove),
            Some(true) if rewrites && purpose.is_pruning() => Job::Prune(Applier::Moves),
            _ if purpose.is_pruning() => Job::Prune(Applier::Stays),
            None if is_last && purpose.in_cluster => Job::Show,
            _ => Job::Pass,
        }
    }

    fn give_parents_a_path(&self, restored: &mut Restored, has_emptied_parents: bool) {
        let schema = self.to.schema();
        if has_emptied_parents || (!self.rewritten.is_empty() && has_pathless_parent(schema, &restored.target)) {
            drop_empty_keyed_lists(schema, &mut restored.target);
            restored.view = None;
        }
    }

    /// Adds markers to what is `lost`, and returns the index from which the way back will learn what apply has removed.
    fn mark_for_pruning<'a>(
        &self,
        lost: &mut Vec<Change<'a>>,
        objects @ [_, target, _]: [&'a Value; 3],
        hidden: Vec<FieldPath>,
        applier: Applier,
        options: Options,
    ) -> Option<Annotation<'static>> {
        let spared = paths_to_spare(self, options.managers);
        if self.rewritten.is_empty() || !Step::WriteMarkers.is_on() {
            // An empty index still tells the way back to add no defaults. It also keeps `metadata` from being pruned to
            // `null`, which the API server cannot convert on to a third version.
            let is_needed = !self.from.defaults.is_empty() || self.versions.len() > 2 || !self.guarded;
            return is_needed.then(|| self.from.format.write_index(&[], &Index { spared, ..Index::default() }));
        }
        let granularities = self.granularities(options.purpose, options.fine);
        self.rewritten.add_markers(lost, self.from.schema(), objects, granularities);
        let applier_is_moving = applier != Applier::Stays;
        let value_count = if applier_is_moving { self.rewritten.value_count(target) } else { 0 };
        let owned = (applier == Applier::StartsToMove).then(|| {
            let is_rewritten = |path: &[Segment]| self.rewritten.includes(path);
            Vec::from_iter(owned_within(options.managers, &self.to.version.api_version, &is_rewritten))
        });
        let owned = owned.filter(|owned| owned.len() <= MOST_LISTED_PATHS);
        let index = Index { applier_is_moving, value_count, owned, hidden, spared, paths: Vec::new() };
        Some(self.from.format.write_index(lost, &index))
    }
}
