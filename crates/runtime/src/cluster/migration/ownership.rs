//! Moving what a manager owns from an old version to the target.
//!
//! A mapping cannot be looked into. So each owned field is taken out of the object in the old version, and whatever
//! then changes in the target is that field's counterpart.

use std::collections::HashMap;

use crdhook_schema::compare::Comparison;
use crdhook_schema::managed_fields::{Entry, entries_of};
use crdhook_schema::path::{self, root};
use crdhook_schema::typed::ownable_fields;
use crdhook_schema::{FieldPath, FieldSet, Path, Schema, Segment, Typed, Version};
use serde_json::Value;

use super::plan::{Plan, moving};
use super::translator::Translator;
use crate::cluster::ClusterError;
use crate::cluster::api::object_name;

impl Plan<'_> {
    /// The object's entries with the old ones moved, and each move in words.
    pub async fn moved_managers(&self, object: &Value) -> Result<(Vec<Entry<'static>>, Vec<String>), ClusterError> {
        let (old, mut entries): (Vec<_>, Vec<_>) =
            entries_of(object).into_iter().partition(|it| self.is_old(&it.api_version()));
        let mut changes = Vec::new();
        for entry in old {
            let (moved, untranslated) = self.moved_entry(object, &entry).await?;
            let what = format!("the fields of {} in {}", entry.manager(), object_name(&object["metadata"]));
            let untranslated = Vec::from_iter(untranslated.iter().map(FieldPath::generalized));
            if self.may_move(&what, &entry.api_version(), &untranslated, "--disown")? {
                changes.push(moving(&what, &entry.api_version(), &moved.api_version()));
                merge_into(&mut entries, moved);
            } else {
                entries.push(entry);
            }
        }
        Ok((entries, changes))
    }

    /// In the target, unless only another version that stays has a place for all its fields.
    async fn moved_entry(
        &self,
        object: &Value,
        entry: &Entry<'static>,
    ) -> Result<(Entry<'static>, Vec<FieldPath>), ClusterError> {
        let Self { translator, crd, .. } = self;
        let (moved, untranslated) = in_target(translator, object, entry).await?;
        let is_needed = !untranslated.iter().all(|path| self.is_dropped(path));
        for other in crd
            .versions
            .iter()
            .filter(|it| is_needed && it.name != translator.target.name && !self.is_old(&it.api_version))
        {
            let Some(view) = translator.convert(object, other).await? else { continue };
            let (moved, untranslated) = in_target(&translator.towards(other), &view, entry).await?;
            if untranslated.iter().all(|path| self.is_dropped(path)) {
                return Ok((moved, untranslated));
            }
        }
        Ok((moved, untranslated))
    }
}

/// An entry in the target version, and the fields that it had there for which no counterpart was found.
async fn in_target(
    translator: &Translator<'_>,
    object: &Value,
    entry: &Entry<'static>,
) -> Result<(Entry<'static>, Vec<FieldPath>), ClusterError> {
    let (target, owned) = (translator.target, entry.field_set());
    let source = translator.source(&entry.api_version());
    let view = match source {
        Some(source) => translator.convert(object, source).await?.map(|view| (source, defaulted(source, view))),
        None => None,
    };
    let held = view.as_ref().map(|(source, view)| ownable_fields(&source.schema, view)).unwrap_or_default();
    let present = ownable_fields(&target.schema, object);
    let mut probe =
        view.as_ref().map(|(source, view)| Probe { translator, source, view, present: &present, unedited: None });
    let (mut fields, mut untranslated) = (FieldSet::default(), Vec::new());
    for path in owned.iter() {
        let (value, is_parent) = (held.get(path).copied(), owned.has_beneath(path));
        let is_copied = value.is_some()
            && present.get(path).copied() == value
            && !source.is_some_and(|it| translator.may_rewrite(it, path));
        let counterparts = match (&mut probe, value) {
            (Some(probe), Some(value)) if !is_copied && root(path) != "metadata" && !is_key(path) => {
                probe.counterparts(path, value).await?
            }
            _ => FieldSet::default(),
        };
        if !counterparts.is_empty() {
            fields.extend(counterparts);
        } else if root(path) == "metadata" || is_copied {
            fields.insert(path.clone());
        } else if has_a_place(&target.schema, path) {
            fields.extend(at_the_same_place(target, object, &present, path, is_parent));
        } else {
            let is_default = value
                .flatten()
                .is_some_and(|value| source.and_then(|it| it.schema.at(path)?.default.as_ref()) == Some(value));
            let claims_nothing = is_parent
                || is_key(path)
                || value == Some(None)
                || is_default
                || (source.is_some() && translator.moves_nothing());
            untranslated.extend((!claims_nothing).then(|| path.clone()));
        }
    }
    let mut entry = entry.in_version(&target.api_version);
    entry.set_field_set(&fields.reconciled(&target.schema));
    Ok((entry, untranslated))
}

/// Adds an entry to the others. The API server keeps only one for each manager, so two of the same one are merged.
fn merge_into(entries: &mut Vec<Entry<'static>>, entry: Entry<'static>) {
    match entries.iter_mut().find(|other| other.is_same_manager(&entry)) {
        Some(other) => other.set_field_set(&(&other.field_set() | &entry.field_set())),
        None => entries.extend(Some(entry).filter(|entry| !entry.field_set().is_empty())),
    }
}

type Fields<'a> = HashMap<Path<'a>, Option<&'a Value>>;

struct Probe<'a> {
    translator: &'a Translator<'a>,
    source: &'a Version,
    /// The object in the old version.
    view: &'a Value,
    /// What it has in the target.
    present: &'a Fields<'a>,
    /// `view`, converted back.
    unedited: Option<Value>,
}

impl Probe<'_> {
    /// `value` is `None` for a parent. Of those only a list's item has a counterpart, and none of the fields in it.
    async fn counterparts(&mut self, path: &FieldPath, value: Option<&Value>) -> Result<FieldSet, ClusterError> {
        let (target, is_item) =
            (self.translator.target, |path: &[Segment]| matches!(path.last(), Some(Segment::Item(_))));
        if value.is_none() && !is_item(path) {
            return Ok(FieldSet::default());
        }
        if self.unedited.is_none() {
            self.unedited = self.translator.convert(self.view, target).await?;
        }
        // To a webhook with Go's types, removing a zero changes nothing, and removing a required field may be an error.
        let other = value.and_then(|value| another_value(self.source.schema.at(path), value));
        for replacement in [None].into_iter().chain(other.map(Some)) {
            let mut edited = self.view.clone();
            path::set(&mut edited, path, replacement);
            let (Some(edited), Some(unedited)) = (self.translator.convert(&edited, target).await?, &self.unedited)
            else {
                continue;
            };
            let Comparison { written, removed } = Typed::new(&target.schema, unedited).compare(&edited);
            let is_outermost_item = |path: &[Segment]| {
                is_item(path)
                    && removed.contains(path)
                    && !(1..path.len()).any(|end| is_item(&path[..end]) && removed.contains(&path[..end]))
            };
            let counts = |other: &FieldPath| match self.present.get(other) {
                _ if root(other) == "metadata" && root(&other[1..]) != "labels" => false,
                Some(Some(_)) => {
                    value.is_some()
                        || written.contains(other)
                        || (is_key(other) && is_outermost_item(&other[..other.len() - 1]))
                }
                Some(None) => is_item(other) && (value.is_some() || is_outermost_item(other)),
                None => false,
            };
            let found = FieldSet::from_iter((&written | &removed).into_iter().filter(counts));
            if !found.is_empty() {
                return Ok(found);
            }
        }
        Ok(FieldSet::default())
    }
}

/// The target may key a list otherwise, or divide one that was owned as a whole.
fn at_the_same_place(
    target: &Version,
    object: &Value,
    present: &Fields,
    path: &FieldPath,
    is_parent: bool,
) -> FieldSet {
    let Some(value) = path.find(object) else { return FieldSet::from_iter([path.clone()]) };
    let is_that_value =
        |other: &&Path| other.len() == path.len() && other.find(object).is_some_and(|it| std::ptr::eq(it, value));
    let own = present.get_key_value(path).map(|(own, _)| own).or_else(|| present.keys().find(is_that_value));
    let own = own.map_or_else(|| path.clone(), Path::to_static);
    let parts = Typed { schema: target.schema.at(path), value }.to_field_set();
    if is_parent || !value.is_array() || parts.is_empty() {
        FieldSet::from_iter([own])
    } else {
        parts.iter().map(|part| own.join(part)).collect()
    }
}

fn has_a_place(root: &Schema, path: &[Segment]) -> bool {
    root.at(path).is_some()
        || (0..path.len()).rev().find_map(|end| root.at(&path[..end])).is_some_and(|it| it.preserve_unknown)
}

/// A key is owned together with its item.
fn is_key(path: &[Segment]) -> bool {
    matches!(path, [.., Segment::Item(item), Segment::Field(name)] if item.keys.contains_key(name.as_ref()))
}

fn defaulted(version: &Version, mut object: Value) -> Value {
    version.schema.apply_defaults(&mut object);
    object
}

/// A value that a mapping is likely to parse as it does this one.
fn another_value(schema: Option<&Schema>, value: &Value) -> Option<Value> {
    Some(match (schema.and_then(Schema::choices), value) {
        (Some(choices), _) => choices.iter().find(|choice| *choice != value)?.clone(),
        (_, Value::Bool(flag)) => (!flag).into(),
        (_, Value::Number(number)) => number.as_i64().map_or(1, |whole| whole ^ 1).into(),
        (_, Value::String(text)) if text.contains(|it: char| it.is_ascii_digit()) => {
            let other = |letter| match letter {
                '1' => '2',
                '0' | '2'..='9' => '1',
                _ => letter,
            };
            String::from_iter(text.chars().map(other)).into()
        }
        (_, Value::String(text)) => format!("{text}x").into(),
        _ => return None,
    })
}
