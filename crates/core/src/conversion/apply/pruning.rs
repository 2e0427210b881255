//! The way back from a version in which apply has pruned: removing the fields whose annotations it has removed.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::HashSet;

use crdhook_schema::managed_fields::Entry;
use crdhook_schema::path::{find, is_item, root};
use crdhook_schema::typed::{is_entry, ownable_fields};
use crdhook_schema::{FieldPath, FieldSet, ListType, Path, Schema, Segment};
use serde_json::Value;

use crate::conversion::annotations::change::{Change, MissingItems, State, with_changes, without};
use crate::conversion::annotations::diff::{Granularity, diff};
use crate::conversion::annotations::format::MOST_LISTED_PATHS;
use crate::conversion::annotations::saved::Saved;
use crate::conversion::in_bounds;
use crate::conversion::lens::hop::Hop;
use crate::conversion::lens::items::drop_empty_keyed_lists;
use crate::conversion::rebase::budget::Budget;

const FEW_PATHS: usize = 32;

/// The paths that the index or a saved order names, but whose annotations are gone.
pub(crate) fn pruned_paths<'a>(saved: &Saved<'a>) -> Vec<Path<'a>> {
    let mut ordered: Vec<Path> = Vec::new();
    for change in &saved.changes {
        if let State::Order(items) = &change.state {
            ordered.extend(items.iter().map(|item| change.path.join([item.clone()])));
        }
    }
    let (named, annotated) = (saved.index.paths.iter().chain(&ordered), saved.changes.iter().map(|it| &it.path));
    // Mostly nothing is pruned, and comparing a few paths is cheaper than hashing them. They differ towards their ends.
    let is_annotated = |path: &Path| {
        annotated.clone().any(|other| other.len() == path.len() && other.iter().rev().eq(path.iter().rev()))
    };
    if named.clone().next().is_none() || (annotated.len() <= FEW_PATHS && named.clone().all(is_annotated)) {
        return Vec::new();
    }
    let mut known: HashSet<&Path> = annotated.collect();
    named.filter(|path| known.insert(path)).cloned().collect()
}

/// The object in the target version without the `pruned` paths.
///
/// `sent` may still hold values that were derived from them, so it is not checked against the result. But a path that
/// the API server has left in it has an owner, and what that path comes from stays. When an applier is moving to the
/// version of `sent`, the values in it are the ones that it applies, and they stay too.
pub(crate) fn finish(hop: &Hop, sent: &Value, saved: &Saved, mut pruned: Vec<Path>) -> Value {
    let keep_values = saved.index.applier_is_moving && saved.index.owned.is_none();
    let owned = Vec::from_iter(saved.index.owned.iter().flatten());
    let plain = hop.there(sent);
    let mut target = with_changes(plain.clone(), &saved.changes, MissingItems::ComeBack);
    drop_empty_keyed_lists(hop.to.schema(), &mut target);
    let view = hop.back(&target);
    let (schema, mut protected) = (hop.from.schema(), ownable_fields(hop.from.schema(), &view));
    let mut with_paths = sent.clone();
    drop_empty_keyed_lists(schema, &mut with_paths);
    let left = ownable_fields(schema, &with_paths);
    // An item with a hidden key comes back under other keys. Its values are left if they come from `sent` as they are.
    let rekeyed = LazyCell::new(|| {
        let values: HashSet<_> =
            left.iter().filter_map(|(path, value)| Some((path.generalized(), (*value)?))).collect();
        let again = hop.back(&plain);
        let mut fields = ownable_fields(schema, &again);
        fields.retain(|path, value| value.is_some_and(|value| values.contains(&(path.generalized(), value))));
        FieldSet::from_iter(fields.keys().map(Path::to_static))
    });
    let is_in_missing_item = |path: &Path| {
        (1..path.len()).any(|end| match &path[end - 1..=end] {
            [Segment::Item(item), Segment::Field(name)] => {
                !item.keys.contains_key(name.as_ref()) && !left.contains_key(&path[..end])
            }
            _ => false,
        })
    };
    protected.retain(|path, _| left.contains_key(path) || (is_in_missing_item(path) && rekeyed.contains(path)));
    // A path that only saved data filled had no owner there, so it protects nothing. The guard audits its loss.
    for path in &saved.index.hidden {
        if protected.remove(path).is_some() && is_item(path) {
            protected.remove(&path[..path.len() - 1]);
        }
    }

    // A value that is left, though it was on show and nothing yields it now, came from a field whose marker is gone.
    // That does not hold in a list, whose items the other version may show under other keys.
    let has_lost_its_source = |(path, value): (&Path, &Option<&Value>)| {
        value.is_some_and(|value| !value.is_array())
            && path.iter().all(|step| step.name().is_some())
            && hop.rewritten.includes(path)
            && !protected.contains_key(path)
            && !saved.index.hidden.iter().any(|hidden| path.starts_with(hidden))
    };
    let lists_all_hidden = hop.guarded && saved.index.hidden.len() < MOST_LISTED_PATHS;
    let keeps_sources = lists_all_hidden && !keep_values && left.iter().any(has_lost_its_source);

    // Removing a field that the other version never shows seldom harms a protected path, so those are tried as a group.
    let yielded = ownable_fields(hop.to.schema(), &plain);
    pruned.sort_by_key(|path| Reverse(path.len()));
    let (shown, hidden): (Vec<_>, Vec<_>) = pruned.into_iter().partition(|path| yielded.contains_key(path.segments()));
    let budget = Budget::for_object(&target);
    let mut attempt = |paths: &[Path]| {
        let mut smaller = without(target.clone(), paths);
        drop_empty_keyed_lists(hop.to.schema(), &mut smaller);
        let view = hop.back(&smaller);
        let fields = ownable_fields(schema, &view);
        let survives = |(path, value): (&Path, _)| {
            fields
                .get(path)
                .is_some_and(|now| now == value || !(keep_values || owned.iter().any(|it| it[..] == path[..])))
        };
        let harmless = protected.iter().all(survives);
        if harmless {
            target = smaller;
        }
        harmless
    };
    if !attempt(&[&hidden[..], &shown[..]].concat()) {
        budget.bisect(&hidden, &mut attempt);
        if !keep_values {
            budget.bisect(&shown, &mut attempt);
        }
    }
    if keeps_sources { with_paths_of_rewritten_values(hop, target, hidden) } else { target }
}

/// `target` with a `null` at those of the paths where the mapping rewrites a single value. The API server reads only
/// the paths of what comes back from pruning, and takes the values from the object that it has merged.
fn with_paths_of_rewritten_values(hop: &Hop, target: Value, mut paths: Vec<Path>) -> Value {
    let is_scalar =
        |schema: &Schema| schema.properties.is_empty() && schema.items.is_none() && schema.additional.is_none();
    paths.retain(|path| hop.rewritten.includes(path) && hop.to.schema().at(path).is_some_and(is_scalar));
    let nulls =
        Vec::from_iter(paths.into_iter().map(|path| Change { path, state: State::Set(Cow::Owned(Value::Null)) }));
    with_changes(target, &nulls, MissingItems::StayDeleted)
}

/// The paths of the source version that apply keeps in a CRD with one version, and may take by way of another. A guard
/// puts them back, so only without one does the index list them.
///
/// The API server first removes each item that nobody else owns in the applier's version, with all that is in it. A
/// manager in another version gets the item back, but not the fields that the applier shared with a third. And a list that
/// was left empty loses its path in conversion, and so goes with the items that were never the applier's.
pub(crate) fn paths_to_spare(hop: &Hop, managers: &[Entry]) -> Vec<FieldPath> {
    let is_here = |entry: &&Entry| !hop.guarded && entry.api_version() == hop.from.version.api_version;
    let here = Vec::from_iter(managers.iter().filter(is_here));
    // Both take two managers in one top-level field. Searching for its name is much quicker than parsing their sets.
    let may_be_shared = |name: &String| here.iter().filter(|entry| entry.may_own(name)).count() > 1;
    if !hop.from.schema().properties.keys().filter(|name| *name != "metadata").any(may_be_shared) {
        return Vec::new();
    }
    let (mut owned, mut applied, mut spared) = (FieldSet::default(), FieldSet::default(), FieldSet::default());
    for entry in here {
        let paths = entry.field_set();
        spared.extend(paths.intersection(&owned).filter(|path| element_around(hop.from.schema(), path) > 0).cloned());
        applied.extend(paths.iter().filter(|_| entry.is_apply()).cloned());
        owned.extend(paths);
    }
    for path in owned.iter() {
        let is_unowned_item = |end: &usize| path[*end].name().is_none() && !owned.contains(&path[..=*end]);
        let lists = (0..path.len()).filter(is_unowned_item).map(|end| &path[..end]);
        spared.extend(lists.filter(|list| applied.has_beneath(list)).map(FieldPath::from));
    }
    spared.into_iter().take(MOST_LISTED_PATHS).collect()
}

/// `target` with a `null`, or an empty item, at each of [those paths](paths_to_spare) that it lacks. A path whose item or
/// entry has gone stays gone. `None` if there is nothing to add.
pub(crate) fn with_spared_paths(hop: &Hop, target: &Value, spared: &[Path]) -> Option<Value> {
    let is_taken = |path: &&Path| {
        let is_keyed = || hop.to.schema().at(path).is_some_and(|list| list.list_type != ListType::Atomic);
        in_bounds(path)
            && root(path) != "metadata"
            && path.find(target).is_none_or(|value| value.as_array().is_some_and(Vec::is_empty) && is_keyed())
            && find(target, &path[..element_around(hop.to.schema(), path)]).is_some()
    };
    let blank = |path: &Path| {
        let state = if is_item(path) { State::Present } else { State::Set(Cow::Owned(Value::Null)) };
        Change { path: path.to_static(), state }
    };
    let changes = Vec::from_iter(spared.iter().filter(is_taken).map(blank));
    (!changes.is_empty()).then(|| with_changes(target.clone(), &changes, MissingItems::StayDeleted))
}

/// The length of the path to the nearest list item or map entry that this one is in, or 0.
fn element_around(schema: &Schema, path: &[Segment]) -> usize {
    let is_element = |end: &usize| path[end - 1].name().is_none_or(|name| is_entry(schema.at(&path[..end - 1]), name));
    (1..path.len()).rfind(is_element).unwrap_or(0)
}

/// `edited` with all that it lacks of `whole`, which is the object as an applier that has changed version sent it.
///
/// Pruning in the applier's last version cannot tell which fields it applies in its new one. The guard can.
pub(crate) fn leave_to_guard(hop: &Hop, edited: Value, whole: &Value) -> Value {
    let mut lacking = diff(hop.to.schema(), whole, &edited, |field| hop.saves(field).then_some(Granularity::Fields));
    let present = ownable_fields(hop.to.schema(), &edited);
    lacking.retain(|change| change.state != State::Absent && !present.contains_key(&change.path));
    with_changes(edited.clone(), &lacking, MissingItems::StayDeleted)
}
