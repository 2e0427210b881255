//! Guarding an update. Saved annotations are read-only: whatever the client sent, they follow from the stored object.

use serde_json::{Map, Value};

use super::apply::Apply;
use super::versions::Rewritten;
use super::{Guarded, Write, copy_field, generation, ownership, same_content};
use crate::conversion::keys::{is_outside_status, saved_path};
use crate::conversion::{Converter, Occasion, merge, path, settle_nulls};
use crate::schema::Version;

pub(super) fn guard(converter: &Converter, write: Write, old: &Value) -> Guarded {
    let version = &converter.crd().versions[write.version];
    let (sent, stored) = (converter.saved_annotations(write.object), converter.saved_annotations(old));
    let apply = Apply::across_versions(converter, write);
    let is_plain = sent.is_empty() && stored.is_empty() && apply.is_none();
    // The API server keeps the stored spec, but first takes what differs from its managers in other versions.
    let brings_another_spec = write.is_status && !same_content(write.object, old);
    // With nothing saved, only a label or an annotation that is another version's field has more to it than meets the eye.
    let needs_nothing = || converter.is_spec_only() || write.is_status || !same_content(write.object, old);
    if is_plain && !brings_another_spec && needs_nothing() {
        return Guarded::default();
    }

    let mut guarded = Guarded::default();
    let mut object = as_it_will_be_stored(version, write, old);
    settle_nulls(&version.schema, &mut object, !is_plain);
    converter.replace_saved(&mut object, stored.clone());
    let finished = apply.and_then(|apply| apply.finish(old, &object, &mut guarded));
    let was_misjudged = sent != stored || finished.is_some() || brings_another_spec;
    object = finished.unwrap_or(object);
    let is_edit = !same_content(&object, old);
    let finalizers = |object: &Value| object["metadata"]["finalizers"].as_array().map_or(0, Vec::len);
    let is_finalizing = finalizers(&object) < finalizers(old);
    guarded.is_refusable = is_edit && !is_finalizing && !write.is_status;

    let mut before = without_discarded(converter, write.version, old, &sent);
    let is_idle = object["metadata"]["annotations"] == old["metadata"]["annotations"] && !is_edit;
    if !(is_finalizing && is_idle) && move_saved_data_in(converter, write, &mut before, &mut object) {
        let occasion = Occasion::of(write.managed_fields[0], false, &version.api_version);
        let rewritten = Rewritten::new(converter, write.version, &before, &object, occasion);
        guarded.losses.extend(rewritten.losses.into_iter().filter(|loss| converter.is_served(&loss.version)));
        guarded.warnings.extend(rewritten.guesses);
        if write.is_status {
            guarded.warnings.extend(stale_status(version, &stored, &rewritten.saved));
        } else {
            guarded.warnings.extend(ignored_annotation(converter, &sent, [&stored, &rewritten.saved]));
            converter.replace_saved(&mut object, rewritten.saved);
        }
        if rewritten.changes_another_spec && !write.is_status {
            generation::raise(converter, write.version, old, &mut object);
        }
    }

    let stripped = was_misjudged.then(|| [old, &object].map(Value::clone));
    let mut object = as_it_was_sent(version, write, object);
    ownership::correct(converter, write, stripped.as_ref(), &mut object);
    Guarded { object: Some(object), ..guarded }
}

/// After admission, the API server takes status from the old object, or on a write to `/status` everything else.
fn as_it_will_be_stored(version: &Version, write: Write, old: &Value) -> Value {
    let (rest, status) = if write.is_status { (old, write.object) } else { (write.object, old) };
    let mut object = rest.clone();
    if version.status_subresource {
        copy_field("status", &mut object, status);
    }
    object
}

/// The reverse, so that the patch holds nothing that would be thrown away.
fn as_it_was_sent(version: &Version, write: Write, guarded: Value) -> Value {
    let (mut object, status) = if write.is_status { (write.object.clone(), &guarded) } else { (guarded, write.object) };
    if version.status_subresource {
        copy_field("status", &mut object, status);
    }
    object
}

/// `old` without the annotations that the client has removed, if they are of versions that nobody can read any more, and
/// no version that is served takes a field from them.
fn without_discarded(converter: &Converter, version: usize, old: &Value, sent: &Map<String, Value>) -> Value {
    let stays = |key: &String| {
        sent.contains_key(key) || converter.version_in_key(key).is_some_and(|name| converter.is_served(name))
    };
    let mut rest = old.clone();
    if converter.saved_entries(old).all(|(key, _)| stays(key)) {
        return rest;
    }
    let mut kept = converter.saved_annotations(old);
    kept.retain(|key, _| stays(key));
    converter.replace_saved(&mut rest, kept);
    let is_needed = |other: usize| {
        let [with, without] = [old, &rest].map(|object| converter.convert(object.clone(), version, other));
        !same_content(&with, &without) || with.get("status") != without.get("status")
    };
    let versions = &converter.crd().versions;
    let mut served = (0..versions.len()).filter(|&other| converter.is_served(&versions[other].name));
    if served.any(is_needed) { old.clone() } else { rest }
}

/// Adds to both objects the saved fields that this release has a place for in their version.
///
/// Returns `false` if the schema would then refuse a write that edits nothing. The data stays saved as it is.
fn move_saved_data_in(converter: &Converter, write: Write, before: &mut Value, object: &mut Value) -> bool {
    if !converter.has_saved(before) {
        return true;
    }
    let version = &converter.crd().versions[write.version];
    let settled = converter.settle(before.clone(), write.version, converter.safeguards.guarded && !write.is_status);
    if settled == *before {
        return true;
    }
    let own_part = |object: &Value| {
        let mut object = object.clone();
        converter.replace_saved(&mut object, Map::new());
        version.schema.apply_defaults(&mut object);
        object
    };
    let [full, seen, now] = [&settled, &*before, &*object].map(own_part);
    if full != seen {
        let moved_in = merge(Some(&version.schema), Some(&full), Some(&seen), Some(&now)).unwrap_or_default();
        if same_content(&now, &seen) && fault_count(version, &moved_in, &seen) > fault_count(version, &now, &seen) {
            return false;
        }
        *object = moved_in;
    }
    *before = settled;
    true
}

#[cfg_attr(not(feature = "cel"), allow(unused_variables))]
fn fault_count(version: &Version, object: &Value, old: &Value) -> usize {
    let count = version.validate(object).len();
    #[cfg(feature = "cel")]
    let count = count + version.validate_rules(object, Some(old)).faults.len();
    count
}

fn ignored_annotation(
    converter: &Converter,
    sent: &Map<String, Value>,
    known: [&Map<String, Value>; 2],
) -> Option<String> {
    let mut changed = sent.iter().filter(|(key, value)| known.iter().all(|known| known.get(*key) != Some(value)));
    changed.find_map(|(key, value)| {
        let (path, version) = (path::display(&saved_path(key, value)?), converter.version_in_key(key)?);
        Some(format!("saved annotations are read-only, and changes to them were ignored: edit {path} in {version}"))
    })
}

/// A write to `/status` cannot change annotations. In any version but the stored one, conversion then renews them.
fn stale_status(version: &Version, stored: &Map<String, Value>, fresh: &Map<String, Value>) -> Option<String> {
    let is_stale = |(key, value): &(&String, &Value)| !is_outside_status(key, value) && fresh.get(*key) != Some(value);
    let path =
        stored.iter().filter(|_| version.storage).filter(is_stale).find_map(|(key, value)| saved_path(key, value))?;
    Some(format!(
        "{} stays saved for another version until the object is written other than through {}'s /status, and shows \
         again if status returns to what it was",
        path::display(&path),
        version.name
    ))
}
