//! Checking what server-side apply has pruned, and finishing it.
//!
//! Where managers use several versions, the API server prunes by way of conversion, which errs towards keeping a field.
//! The applier's entry in `managedFields`, before and after, says exactly what it has dropped.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crdhook_schema::json::is_scalar;
use crdhook_schema::managed_fields::Entry;
use crdhook_schema::path::{display, is_item, root};
use crdhook_schema::typed::ownable_fields;
use crdhook_schema::{FieldPath, FieldSet, Path, Schema, Segment};
use serde_json::Value;

use super::order::put_back_in_place;
use super::witness;
use crate::conversion::annotations::change::{Change, MissingItems, State, with_changes, without};
use crate::conversion::annotations::diff::{Granularity, diff};
use crate::conversion::annotations::keys::{is_index_key, saved_path};
use crate::conversion::converter::saved::is_saved_annotation;
use crate::conversion::{Budget, Converter, in_bounds};
use crate::guard::loss::{Loss, Reason};
use crate::guard::{Guarded, Write};
use crate::sabotage::Step;

/// A manager's path, with the value there if that is atomic.
type Owned<'a> = (&'a FieldPath, Option<Value>);

/// What [`ownable_fields`] finds in an object.
type Fields<'a> = HashMap<Path<'a>, Option<&'a Value>>;

pub(in crate::guard) struct Apply<'a> {
    converter: &'a Converter,
    version: usize,
    is_status: bool,
    sent: &'a Value,
    /// The version of the applier's last write, and what it owned there.
    last: (usize, FieldSet),
    is_moving: bool,
    /// Whether its entry lists the fields that it did before, in unread subtrees too. The sets here leave those out.
    has_the_same_fields: bool,
    /// Whether the annotations show what only an apply does: conversion has left an index, or a witness has been pruned.
    pub is_shown_by_annotations: bool,
    /// What it applies now.
    applied: FieldSet,
    /// What the other managers own, by version.
    others: BTreeMap<usize, FieldSet>,
    /// What the write has taken from them, in any version.
    taken: FieldSet,
}

impl<'a> Apply<'a> {
    /// `None` unless the write may be an apply that the API server has pruned through another version.
    pub fn across_versions(converter: &'a Converter, write: Write<'a>) -> Option<Self> {
        let (manager, [now, before]) = (write.manager.filter(|_| Step::FinishApply.is_on())?, write.managed_fields);
        let versions = &converter.crd().versions;
        let is_elsewhere = |entry: &Entry| {
            let used = entry.api_version();
            versions.iter().enumerate().any(|(index, version)| index != write.version && version.api_version == used)
        };
        before.iter().find(|entry| is_elsewhere(entry))?;

        let subresource = if write.is_status() { "status" } else { "" };
        let is_applier =
            |entry: &Entry| entry.is_apply() && entry.manager() == manager && entry.subresource() == subresource;
        let last = before.iter().find(|entry| is_applier(entry))?;
        let applied = now.iter().find(|entry| is_applier(entry));
        // Conversion leaves an index only on an object that apply has pruned in another version.
        let has_index = |object: &Value| converter.saved_entries(object).any(|(key, _)| is_index_key(key));
        let was_pruned_elsewhere = has_index(write.object) && !write.old.is_some_and(has_index);
        // With no entry left, a client may have reset them all.
        if (now.is_empty() && !was_pruned_elsewhere)
            || applied.is_some_and(|entry| entry.api_version() != versions[write.version].api_version)
        {
            return None;
        }
        let is_read = |path: &[Segment]| !write.unread.iter().any(|it| it.covers(path) && it.len() < path.len());
        let field_set = |entry: &Entry| entry.field_set_within(&is_read);
        let [mut others, earlier] = [now, before].map(|entries| {
            let mut owned: BTreeMap<usize, FieldSet> = BTreeMap::new();
            for entry in entries.iter().filter(|entry| !is_applier(entry)) {
                let Ok(version) = converter.version_index(&entry.api_version()) else { continue };
                owned.entry(version).or_default().extend(field_set(entry));
            }
            owned
        });
        let mut taken = FieldSet::default();
        for (version, paths) in earlier {
            let owned = others.entry(version).or_default();
            taken.extend(paths.into_iter().filter(|path| owned.insert(path.clone())));
        }
        let has_the_same_fields = applied.is_some_and(|entry| entry.has_the_fields_of(last));
        let last = (converter.version_index(&last.api_version()).ok()?, field_set(last));
        let is_moving = last.0 != write.version && (applied.is_some() || was_pruned_elsewhere);
        let applied = applied.map(field_set).unwrap_or_default();
        Some(Self {
            converter,
            version: write.version,
            is_status: write.is_status(),
            sent: write.object,
            last,
            is_moving,
            has_the_same_fields,
            is_shown_by_annotations: was_pruned_elsewhere || witness::was_pruned(converter, write, manager),
            applied,
            others,
            taken,
        })
    }

    /// Whether the applier has dropped nothing and the API server has pruned nothing, so that there is nothing to finish.
    pub fn only_changes_values(&self) -> bool {
        self.has_the_same_fields
            && !self.is_moving
            && self.taken.is_empty()
            && self.missing(&ownable_fields(self.schema(self.version), self.sent)).is_empty()
    }

    /// The applied paths that the object lacks.
    fn missing(&self, sent: &Fields) -> Vec<&FieldPath> {
        self.applied.iter().filter(|path| self.concerns(path) && !sent.contains_key(*path)).collect()
    }

    /// The object without what the applier has dropped, and with everything else. `None` if the API server has done
    /// just that, or if nothing proves that the write is an apply.
    pub fn finish(&self, old: &Value, object: &Value, guarded: &mut Guarded) -> Option<Value> {
        let schema = self.schema(self.version);
        let (had, sent) = (ownable_fields(schema, old), ownable_fields(schema, self.sent));
        let missing = self.missing(&sent);
        let is_left_over = |path: &FieldPath| {
            self.concerns(path)
                && !self.applied.contains(path)
                && had.get(path).is_some_and(|was| sent.get(path) == Some(was))
        };
        let swept = self.swept_item(&had, &sent);
        if !self.is_moving && missing.is_empty() && swept.is_none() && !self.last.1.iter().any(is_left_over) {
            return None;
        }
        // A review does not say what kind of write it is, and tools edit `managedFields` too. But an update takes each
        // field that it changes or removes out of an applier's entry, and an edit of the entry changes no field.
        let is_changed = |path: &Path| self.concerns(path) && had.get(path) != sent.get(path);
        let is_no_update = self.is_shown_by_annotations || self.applied.iter().any(is_changed);
        let is_proven = is_no_update || (self.last.0 == self.version && self.last.1.iter().any(is_changed));
        if !is_proven && Step::RequireProofOfApply.is_on() {
            let given_up =
                self.last.1.iter().filter(|path| !self.is_moving && is_left_over(path)).map(|path| display(path));
            guarded.warnings.extend(given_up.min().map(|path| {
                format!("{path} stays, though its manager no longer claims it: nothing shows that this write is an apply")
            }).filter(|_| self.would_remove_a_field(old, object)));
            return None;
        }
        // The API server has pruned paths that were just applied. A parent can be made again, but a value is gone.
        let (parents, values): (Vec<_>, Vec<_>) = missing.into_iter().partition(|path| had.get(*path) == Some(&None));
        let through = self.others.keys().copied().chain([self.last.0]).rfind(|&version| version != self.version);
        let through = &self.converter.crd().versions[through.unwrap_or(self.version)].name;
        let lost: BTreeSet<String> = values.into_iter().map(|path| display(path)).collect();
        guarded.losses.extend(lost.into_iter().map(|path| Loss {
            version: through.clone(),
            path,
            reason: Reason::Pruned,
        }));

        let parents: Vec<_> =
            parents.into_iter().map(|path| Change { path: path.clone(), state: State::Present }).collect();
        let object = with_changes(object.clone(), &parents, MissingItems::StayDeleted);
        let object = self.without_dropped(old, self.with_unapplied_fields_restored(old, object), guarded);
        guarded.warnings.extend(swept.filter(|item| !is_no_update && item.find(&object).is_some()).map(|item| {
            format!("{} stays although this write leaves it out: another manager owns a field in it", display(item))
        }));
        Some(object)
    }

    /// An item that the applier did not own, and that has gone with its list at the cost of another manager's field.
    ///
    /// In one version such a field keeps the list's path, and so the item. Conversion loses the path of an emptied list.
    fn swept_item<'p>(&self, had: &'p Fields<'p>, sent: &Fields<'p>) -> Option<&'p Path<'p>> {
        let (version, last) = &self.last;
        // Apply gives back each item that has an owner, so a write that takes one is an update.
        if *version != self.version || self.taken.is_empty() || self.taken.iter().any(|path| is_item(path)) {
            return None;
        }
        let went_with_list = |item: &&Path<'p>| {
            let list = &item[..item.len() - 1];
            is_item(item) && !last.contains(item) && last.has_beneath(list) && !sent.contains_key(list)
        };
        had.keys().filter(went_with_list).min()
    }

    /// Whether this write would remove a field, if it were known to be an apply.
    fn would_remove_a_field(&self, old: &Value, object: &Value) -> bool {
        self.without_dropped(old, object.clone(), &mut Guarded::default()) != *object
    }

    fn without_dropped(&self, old: &Value, mut object: Value, guarded: &mut Guarded) -> Value {
        let schema = self.schema(self.version);
        let dropped = self.dropped(old, &object);
        if dropped.is_empty() {
            return object;
        }
        // Keep a dropped field if removing it would change a field that another manager owns in another version.
        let needs = self.owned_elsewhere(&object);
        let budget = Budget::for_object(&object);
        let items = ownable_fields(schema, &object).into_keys().filter(|path| is_item(path));
        let mut foreign: FieldSet = items.map(|path| path.to_static()).collect();
        dropped.iter().for_each(|path| _ = foreign.remove(path));
        let mut staying = budget.bisect(&dropped, &mut |paths| {
            let smaller = without(object.clone(), paths);
            let may_take_items = paths.iter().all(|path| is_item(path) || !foreign.has_beneath(path));
            let harmless =
                needs.iter().all(|(version, paths)| self.still_has(&smaller, *version, paths, may_take_items));
            if harmless {
                object = smaller;
            }
            harmless
        });
        if budget.is_spent() {
            let version = self.converter.crd().versions[needs.first().map_or(self.version, |(it, _)| *it)].name.clone();
            let loss = |path: &&Path| Loss { version, path: display(path), reason: Reason::Undecided };
            guarded.losses.extend(staying.first().map(loss));
        } else {
            // A value that stays only for the sake of a hidden one is removed after all, and the audit refuses the write.
            // A parent stays, as in any CRD where another manager owns a field inside it. So do a list item's values: a
            // hidden key can make it look as if nobody owned them.
            staying.retain(|path| {
                path.iter().all(|step| step.name().is_some()) && path.find(&object).is_some_and(is_scalar)
            });
            if !staying.is_empty() {
                let unowned = self.held_by_hidden_fields(&object, &staying, &budget);
                object = without(object, unowned);
            }
        }
        schema.apply_defaults(&mut object);
        object
    }

    /// Those of the `staying` fields that no other manager needs in itself. They stay only because removing one would
    /// change a field that this version hides, and that another manager owns.
    fn held_by_hidden_fields<'p>(
        &self,
        object: &Value,
        staying: &[&'p FieldPath],
        budget: &Budget,
    ) -> Vec<&'p FieldPath> {
        let mut bare = object.clone();
        self.converter.replace_saved(&mut bare, Default::default());
        let (mut needs, all) = (self.owned_elsewhere(&bare), self.owned_elsewhere(object));
        for (version, shown) in &mut needs {
            let real: HashSet<_> = all.iter().filter(|(it, _)| it == version).flat_map(|(_, owned)| owned).collect();
            shown.retain(|owned| real.contains(owned));
        }
        let is_free = |path: &&&FieldPath| {
            let smaller = without(bare.clone(), [**path]);
            needs.iter().all(|(version, paths)| self.still_has(&smaller, *version, paths, true))
        };
        staying.iter().take_while(|_| budget.spend()).filter(is_free).copied().collect()
    }

    /// Restores from `old` the fields that the applier does not set. Pruning in another version may have changed them.
    fn with_unapplied_fields_restored(&self, old: &Value, object: Value) -> Value {
        let schema = self.schema(self.version);
        let atomic = ownable_fields(schema, &object);
        let is_set = |path: &[Segment]| self.applied.contains(path) || self.applied.has_beneath(path);
        let is_applied = |path: &[Segment]| {
            is_set(path)
                || (1..path.len())
                    .any(|end| is_set(&path[..end]) && atomic.get(&path[..end]).is_some_and(Option::is_some))
        };
        let mut changes = diff(schema, old, &object, |_| Some(Granularity::Fields));
        changes.retain(|change| self.concerns(&change.path) && !is_applied(&change.path));
        // In one version, pruning only removes, and never metadata but the applier's. Other changes are an earlier webhook's.
        let is_removal = |change: &Change| change.state != State::Absent && !atomic.contains_key(&change.path);
        let saved = LazyCell::new(|| {
            self.converter.saved_entries(old).filter_map(|(key, value)| saved_path(key, value)).collect::<HashSet<_>>()
        });
        let is_new_metadata = |change: &Change| {
            change.state == State::Absent && root(&change.path) == "metadata" && !saved.contains(&change.path)
        };
        changes.retain(|change| is_removal(change) || (self.is_moving && !is_new_metadata(change)));
        let mut whole = with_changes(object.clone(), &changes, MissingItems::StayDeleted);
        put_back_in_place(Some(schema), &mut whole, old, &object);
        schema.apply_defaults(&mut whole);
        whole
    }

    /// The paths of `object` that the applier had, and that nobody has now in this version. Children come first.
    fn dropped(&self, old: &Value, object: &Value) -> Vec<FieldPath> {
        let schema = self.schema(self.version);
        let owned = self.others.get(&self.version).unwrap_or(&self.applied) | &self.applied;
        let (owned, had, has) =
            (owned.with_named_parents(schema), ownable_fields(schema, old), ownable_fields(schema, object));
        let mut left = if self.last.0 == self.version { self.last.1.clone() } else { self.last_in_this_version(old) };
        left.retain(|path| {
            self.concerns(path)
                && !owned.contains(path)
                && has.get(path).is_some_and(|value| had.get(path) == Some(value))
        });
        let mut dropped = Vec::from_iter(left.with_named_parents(schema));
        // A key goes with its item or not at all: without it, the item would be another.
        let is_key = |path: &Path| matches!(&path[..], [.., Segment::Item(item), Segment::Field(name)] if item.keys.contains_key(name.as_ref()));
        // An applier that owned a key and not its item does drop it, as in any CRD, and validation has the last word.
        let is_alone = |key: &Path| self.last.0 == self.version && !self.last.1.contains(&key[..key.len() - 1]);
        dropped.retain(|path| self.concerns(path) && !owned.contains(path) && (!is_key(path) || is_alone(path)));
        dropped.sort_by_cached_key(|path| (Reverse(path.len()), display(path)));
        dropped
    }

    /// The paths here that go or change when the applier's own fields are taken out of its last version.
    fn last_in_this_version(&self, old: &Value) -> FieldSet {
        let (version, paths) = &self.last;
        let (there, schema) = (self.view(old.clone(), self.version, *version), self.schema(self.version));
        let shared =
            self.others.get(version).map(|paths| paths.with_named_parents(self.schema(*version))).unwrap_or_default();
        // What that version hides was never the applier's there, and goes only if its parent does.
        let mut bare = there.clone();
        self.converter.replace_saved(&mut bare, Default::default());
        let bare = self.view(bare, *version, self.version);
        let shown = ownable_fields(schema, &bare);
        let rest = without(there, paths.iter().filter(|path| !shared.contains(path)));
        let rest = self.view(rest, *version, self.version);
        let left = ownable_fields(schema, &rest);
        let gone = ownable_fields(schema, old)
            .into_iter()
            .filter(|(path, value)| shown.contains_key(path) && left.get(path) != Some(value));
        gone.map(|(path, _)| path.to_static()).collect()
    }

    /// For each other version, the paths that its managers own and that the object has there.
    fn owned_elsewhere(&self, object: &Value) -> Vec<(usize, Vec<Owned<'_>>)> {
        let foreign = self.others.iter().filter(|(version, _)| **version != self.version);
        let needs = foreign.map(|(&version, paths)| {
            let view = self.view(object.clone(), self.version, version);
            let present = ownable_fields(self.schema(version), &view);
            let paths = paths.iter().filter(|path| self.concerns(path));
            (version, Vec::from_iter(paths.filter_map(|path| Some((path, present.get(path)?.cloned())))))
        });
        needs.filter(|(_, paths)| !paths.is_empty()).collect()
    }

    /// As in a CRD with one version, owning a field inside a list item does not keep an item that the applier drops. It
    /// does keep the list, and so the items that were never the applier's: `may_take_items` is false where those go.
    fn still_has(&self, object: &Value, version: usize, paths: &[Owned], may_take_items: bool) -> bool {
        let view = self.view(object.clone(), self.version, version);
        let present = ownable_fields(self.schema(version), &view);
        let went_with_item = |path: &Path| {
            (1..path.len()).any(|end| path[end - 1].name().is_none() && !present.contains_key(&path[..end]))
        };
        paths.iter().all(|(path, value)| {
            present.get(*path) == Some(&value.as_ref()) || (may_take_items && went_with_item(path))
        })
    }

    /// An object as managers see it in another version: with defaults, which may be among the keys of a list's items.
    fn view(&self, object: Value, from: usize, to: usize) -> Value {
        let mut view = self.converter.convert(object, from, to);
        self.schema(to).apply_defaults(&mut view);
        view
    }

    /// Whether this write can change the path.
    fn concerns(&self, path: &[Segment]) -> bool {
        let is_status = root(path) == "status" && self.converter.crd().versions[self.version].status_subresource;
        in_bounds(path) && is_status == self.is_status && !is_saved_annotation(self.converter, path)
    }

    fn schema(&self, version: usize) -> &'a Schema {
        &self.converter.crd().versions[version].schema
    }
}
