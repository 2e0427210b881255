//! Putting right the `managedFields` that the API server worked out from annotations which the guard has replaced.

use crdhook_schema::managed_fields::{Entry, to_json};
use crdhook_schema::path::root;
use crdhook_schema::typed::ownable_fields;
use crdhook_schema::{FieldPath, Path};
use serde_json::Value;

use super::Write;
use crate::conversion::Converter;
use crate::conversion::converter::saved::is_saved_annotation;
use crate::sabotage::Step;

/// The API server keeps this many entries of updaters, and folds older ones into one for each version, with this name.
const MAX_UPDATERS: usize = 10;
const FOLDED: &str = "ancient-changes";

/// Takes saved annotations away from any manager that claims them: that would make applying the field itself, in its own
/// version, a conflict. Given the object before and after the write, also gives managers back the fields that the API
/// server took for removed or changed, and that are as they were.
pub(super) fn correct(converter: &Converter, write: Write, objects: Option<&[Value; 2]>, object: &mut Value) {
    let [sent, stored] = write.managed_fields;
    let may_own_saved = |entry: &Entry| entry.may_own("annotations") && entry.may_own(&converter.crd().plural);
    if objects.is_none() && !sent.iter().any(may_own_saved) {
        return;
    }
    let mut now = sent.to_vec();
    let mut changed = false;
    // With no entries left, the client has reset them on purpose, unless they went with what it left out and the guard has
    // put back. A write to `/status` cannot reset them.
    let is_reset = |[old, new]: &[Value; 2]| {
        let has_left_out =
            converter.saved_entries(old).any(|(key, _)| write.object["metadata"]["annotations"].get(key).is_none())
                || !super::same_content(new, write.object)
                || new.get("status") != write.object.get("status");
        now.is_empty() && !write.is_status() && !has_left_out
    };
    if let Some(objects) = objects.filter(|objects| !is_reset(objects) && Step::GiveFieldsBack.is_on()) {
        let is_writer = |entry: &Entry| entry.is_apply() && Some(&*entry.manager()) == write.manager;
        for before in stored.iter().filter(|entry| !is_writer(entry)) {
            changed |= give_back(converter, write.version, before, objects, &mut now).is_some();
        }
        for entry in now.iter_mut().filter(|entry| !is_writer(entry)) {
            changed |= take_away(converter, write.version, entry, objects).is_some();
        }
    }
    for entry in now.iter_mut().filter(|entry| may_own_saved(entry)) {
        changed |= disown(converter, entry);
    }
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut).filter(|_| changed) {
        metadata.insert("managedFields".into(), to_json(&now));
    }
}

/// `None` if the manager has lost nothing that it should have.
fn give_back<'a>(
    converter: &Converter,
    from: usize,
    before: &Entry<'a>,
    objects: &[Value; 2],
    now: &mut Vec<Entry<'a>>,
) -> Option<()> {
    let place = now.iter().position(|entry| entry.is_same_manager(before));
    let after = place.map(|place| &now[place]);
    if after.is_some_and(|after| after.has_the_fields_of(before) || after.api_version() != before.api_version()) {
        return None;
    }
    let version = converter.version_index(&before.api_version()).ok()?;
    let views = objects.each_ref().map(|object| converter.convert(object.clone(), from, version));
    let [old, new] = views.each_ref().map(|view| ownable_fields(&converter.crd().versions[version].schema, view));
    let mut paths = after.map(Entry::field_set).unwrap_or_default();
    let count = paths.len();
    let is_unchanged = |path: &Path| {
        !is_saved_annotation(converter, path) && old.get(path).is_some_and(|value| new.get(path) == Some(value))
    };
    paths.extend(before.field_set().into_iter().filter(|path| is_unchanged(path)));
    if paths.len() == count {
        return None;
    }
    let is_full = !before.is_apply() && now.iter().filter(|entry| !entry.is_apply()).count() >= MAX_UPDATERS;
    let entry = if place.is_none() && is_full { before.renamed(FOLDED) } else { before.clone() };
    let place = now.iter().position(|other| other.is_same_manager(&entry));
    paths.extend(place.into_iter().flat_map(|place| now[place].field_set()));
    now.extend(place.is_none().then_some(entry));
    let place = place.unwrap_or(now.len() - 1);
    now[place].set_field_set(&paths);
    Some(())
}

/// A claim on a field that the guard has removed would make applying that field a conflict. `None` if there is none.
fn take_away(converter: &Converter, from: usize, entry: &mut Entry, objects: &[Value; 2]) -> Option<()> {
    let version = converter.version_index(&entry.api_version()).ok()?;
    let views = objects.each_ref().map(|object| converter.convert(object.clone(), from, version));
    let [old, new] = views.each_ref().map(|view| ownable_fields(&converter.crd().versions[version].schema, view));
    let mut paths = entry.field_set();
    let count = paths.len();
    paths.retain(|path| root(path) == "metadata" || !old.contains_key(path) || new.contains_key(path));
    (paths.len() < count).then(|| entry.set_field_set(&paths))
}

fn disown(converter: &Converter, entry: &mut Entry) -> bool {
    let (mut paths, annotations) = (entry.field_set(), FieldPath::from("metadata.annotations"));
    if paths.extract_if(.., |path| is_saved_annotation(converter, path)).count() == 0 {
        return false;
    }
    // Alone, this path would claim the whole map.
    if !paths.has_beneath(&annotations) {
        paths.remove(&annotations);
    }
    entry.set_field_set(&paths);
    true
}
