//! Ownership: a write takes from other managers only what it changes, and an apply prunes nothing of theirs.

use crdhook_schema::path::display;
use crdhook_schema::typed::{is_entry, ownable_fields};
use crdhook_schema::{FieldPath, FieldSet, Path, Segment, Typed, Version};
use serde_json::Value;

use super::twin::default_at;
use super::{Difference, Judge, LetOff, Mistake, Views, Wrong};
use crate::apiserver::managers::{Manager, managed_schema};
use crate::scenario::{Step, Verb};

pub(super) fn judge(judge: &mut Judge, step: &Step, before: &Views) -> Option<Mistake> {
    let now = Manager::all_of(&judge.views[&step.version]);
    let is_writer = |manager: &Manager| manager.name == step.manager && (manager.applies == (step.verb == Verb::Apply));
    let earlier = Manager::all_of(&before[&step.version]);
    // In any CRD, a write to `/scale` can give an updater a second entry, and the next write keeps either one.
    let crd = judge.crd;
    let is_split = |manager: &Manager| {
        let is_scaled = step.verb == Verb::Scale && !manager.applies && manager.owns_replicas(crd);
        is_scaled || earlier.iter().filter(|it| it.is(manager)).count() > 1
    };
    earlier.iter().filter(|manager| !is_writer(manager)).find_map(|manager| {
        let kept = FieldSet::from_iter(now.iter().filter(|later| later.is(manager)).flat_map(|it| it.owns.clone()));
        if kept == manager.owns {
            return None;
        }
        if is_split(manager) {
            judge.let_off.insert(LetOff::SplitByScale);
            return None;
        }
        let version = judge.crd.version(&manager.api_version)?;
        let schema = managed_schema(version);
        let (was, is) =
            (judge.content(version, before.get(&version.name)?), judge.content(version, &judge.views[&version.name]));
        let (old, new) = (ownable_fields(&schema, &was), ownable_fields(&schema, &is));
        // A field that is pruned or overwritten, and then defaulted to the same value, loses its owner in any CRD.
        let spared = without_overwritten(judge, step, version, before);
        let spared = spared.as_ref().map(|object| ownable_fields(&schema, object));
        let is_unchanged = |path: &FieldPath| {
            old.get(path).is_some_and(|value| {
                value.is_some()
                    && new.get(path) == Some(value)
                    && spared.as_ref().is_none_or(|spared| spared.get(path) == Some(value))
                    && *value != default_at(&schema, path)
            })
        };
        let mut lost = manager.owns.iter().filter(|path| !kept.contains(path));
        // As in a CRD with one version, owning a field inside a list item or a map's entry does not keep that.
        let is_pruned = |path: &&FieldPath| {
            let is_element = |end: usize| path[end].name().is_none_or(|name| is_entry(schema.at(&path[..end]), name));
            let went_with = |end: usize| is_element(end) && !new.contains_key(&path[..=end]);
            let is_gone = old.get(*path).is_some_and(Option::is_some) && !new.contains_key(*path);
            is_gone && !(0..path.len() - 1).any(went_with)
        };
        if let Some(path) = lost.clone().find(is_pruned)
            && changes_no_value(judge, step, before)
        {
            let problem =
                format!("in {}, apply has pruned {}, which {} owns", version.name, display(path), manager.name);
            return Some(Mistake { needs_guard: true, ..Mistake::of_object(Wrong::Disowned, version, problem) });
        }
        let mut is_from_a_defaulter = |path: &FieldPath| {
            let difference = Difference { path: path.clone(), expected: None, actual: path.find(&is).cloned() };
            !matches!(path.last(), Some(Segment::Member(_)))
                && judge.is_default(version, &difference, [None, Some(&is)])
        };
        let path = lost.find(|path| is_unchanged(path) && !is_from_a_defaulter(path))?;
        let problem =
            format!("in {}, {} no longer owns {}, which is as it was", version.name, manager.name, display(path));
        Some(Mistake { needs_guard: true, ..Mistake::of_object(Wrong::Disowned, version, problem) })
    })
}

/// Whether the step is an apply of values that the object has already.
fn changes_no_value(judge: &mut Judge, step: &Step, before: &Views) -> bool {
    let Some(version) = judge.crd.version(&step.version).filter(|_| step.verb == Verb::Apply) else { return false };
    let live = judge.content(version, &before[&version.name]);
    let merged = Typed::new(&managed_schema(version), &live).merge(&step.whole_body(version, &judge.name));
    judge.content(version, &merged) == live
}

/// The old object in `version`, less the values that an apply replaces and that defaults then make as they were, such as
/// an atomic list whose items have defaults. `None` if there are none.
fn without_overwritten(judge: &mut Judge, step: &Step, version: &Version, before: &Views) -> Option<Value> {
    let written = judge.crd.version(&step.version).filter(|_| step.verb == Verb::Apply)?;
    let schema = managed_schema(written);
    let [was, is] = [before, &judge.views].map(|views| judge.content(written, &views[&written.name]));
    let [old, new, applied] = [&was, &is, &step.body].map(|object| ownable_fields(&schema, object));
    let is_overwritten =
        |path: &&Path| old.get(*path).is_some_and(|value| *value != applied[*path] && new.get(*path) == Some(value));
    let overwritten: FieldSet = applied.keys().filter(is_overwritten).map(Path::to_static).collect();
    let rest = (!overwritten.is_empty()).then(|| Typed::new(&schema, &was).remove(&overwritten))?;
    if version.name == written.name { Some(rest) } else { judge.fresh(&rest, version) }
}
