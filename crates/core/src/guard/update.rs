//! Guarding an update. Saved annotations are read-only: whatever the client sent, they follow from the stored object.

use crdhook_schema::managed_fields::Entry;
use crdhook_schema::path::display;
use crdhook_schema::write;
use serde_json::{Map, Value};

use super::clients::apply::Apply;
use super::clients::last_applied::MovedManifest;
use super::releases::{unmapped, unseen};
use super::versions::Rebase;
use super::{Guarded, Write, generation, keyless, ownership, same_content};
use crate::conversion::converter::saved::{is_index_key, is_true_of, saved_path};
use crate::conversion::{Converter, Occasion, merge, settle_nulls};
use crate::sabotage::Step;

pub(super) fn guard(converter: &Converter, write: Write, old: &Value) -> Guarded {
    let version = &converter.crd().versions[write.version];
    let (sent, stored) = (converter.saved_annotations(write.object), converter.saved_annotations(old));
    let (apply, moved) = (Apply::across_versions(converter, write), MovedManifest::of(converter, write, old));
    let is_plain = sent.is_empty()
        && stored.is_empty()
        && apply.is_none()
        && moved.is_none()
        && !converter.differs_from_its_files(write.version);
    // The API server keeps the stored spec or status, but first takes what differs from its managers in other versions.
    let brings_what_is_discarded = match write.subresource {
        Some(name) => name == "status" && !same_content(write.object, old),
        None => {
            let is_elsewhere = |entry: &Entry| entry.api_version() != version.api_version;
            version.status_subresource
                && write.object.get("status") != old.get("status")
                && write.managed_fields[1].iter().any(is_elsewhere)
        }
    };
    // With nothing saved, only a label or an annotation that is another version's field has more to it than meets the eye.
    let needs_nothing = || converter.is_spec_only() || write.is_status() || !same_content(write.object, old);
    let mut guarded = Guarded::default();
    if is_plain && !brings_what_is_discarded && needs_nothing() {
        if !write.is_status() {
            guarded.losses = keyless::losses(converter, write.version, Some(old), write.object);
        }
        return Guarded { is_refusable: !is_final(write.object), ..guarded };
    }

    let stored_over = |old| write::Write { is_status: write.is_status(), ..write::Write::new(version, Some(old)) };
    let mut object = stored_over(old).confined(write.object);
    settle_nulls(&version.schema, &mut object, !is_plain);
    converter.replace_saved(&mut object, stored.clone());
    if let Some(moved) = &moved {
        moved.drop_from(&mut object, old, version.status_subresource);
        version.schema.apply_defaults(&mut object);
    }
    let unseen = match apply.as_ref().is_none_or(|apply| !apply.has_left_a_trace) && write.subresource.is_none() {
        true => unseen::put_back(converter, write.version, &sent, old, &mut object),
        false => Vec::new(),
    };
    let stays =
        |path| format!("{path} stays although this write leaves it out: a release of the webhook does not show it");
    guarded.warnings.extend(unseen.first().map(stays));
    let finished = apply.and_then(|apply| apply.finish(old, &object, &mut guarded));
    let mut was_misjudged = sent != stored || finished.is_some() || moved.is_some() || brings_what_is_discarded;
    was_misjudged |= !unseen.is_empty();
    object = finished.unwrap_or(object);
    let is_edit = !same_content(&object, old);
    guarded.losses.extend(unmapped::rival_write(converter, write.version, old, &object));
    guarded.is_refusable = (is_edit || !guarded.losses.is_empty()) && !write.is_status() && !is_final(&object);

    let mut before = without_discarded(converter, write.version, old, &sent);
    if !Step::PutBackAnnotations.is_on() {
        converter.replace_saved(&mut before, sent.clone());
    }
    let finalizers = |object: &Value| object["metadata"]["finalizers"].as_array().map_or(0, Vec::len);
    let is_idle = object["metadata"]["annotations"] == old["metadata"]["annotations"] && !is_edit;
    let only_finalizes = is_idle && finalizers(&object) < finalizers(old);
    if !only_finalizes && move_saved_data_in(converter, write, &mut before, &mut object) {
        was_misjudged |= rebase(converter, write, &before, &mut object, &mut guarded);
        let known = [&stored, &converter.saved_annotations(&object)];
        guarded
            .warnings
            .extend(write.subresource.map_or_else(|| ignored_annotation(converter, write, known), |_| None));
    }

    let stripped = was_misjudged.then(|| [old, &object].map(Value::clone));
    // The patch should hold nothing that the API server would throw away.
    let mut object = stored_over(write.object).confined(&object);
    ownership::correct(converter, write, stripped.as_ref(), &mut object);
    Guarded { object: Some(object), ..guarded }
}

/// Makes the edit in every other version, and gives `object` the annotations for that. Returns whether it has put back
/// a value that the client left out.
fn rebase(converter: &Converter, write: Write, old: &Value, object: &mut Value, guarded: &mut Guarded) -> bool {
    let version = &converter.crd().versions[write.version];
    let occasion = Occasion::of(write.managed_fields[0], false, &version.api_version);
    let keeps_annotations = write.subresource.is_some();
    let rebase = Rebase { converter, version: write.version, old, occasion, keeps_annotations };
    let mut rewritten = rebase.sparing_omitted(object);
    let stays = |path| format!("{path} stays although this write leaves it out: another version has more there");
    guarded.warnings.extend(rewritten.kept.first().map(stays));
    if keeps_annotations {
        // An earlier write to a subresource has left the stored annotations behind, and they now matter again.
        guarded.has_stale_annotations = Step::RefreshStaleAnnotations.is_on()
            && reads_otherwise(converter, write, object, converter.saved_annotations(old));
    } else {
        converter.replace_saved(object, rewritten.saved);
        rewritten.losses.extend(keyless::losses(converter, write.version, Some(old), object));
        if rewritten.changes_another_spec && Step::RaiseGeneration.is_on() {
            generation::raise(converter, write.version, write.old.unwrap_or(old), object);
        }
    }
    guarded.losses.append(&mut rewritten.losses);
    !rewritten.kept.is_empty()
}

/// Whether the write removes the last finalizer of an object that is being deleted, so that there is nothing left to keep.
fn is_final(object: &Value) -> bool {
    let metadata = &object["metadata"];
    !metadata["deletionTimestamp"].is_null() && metadata["finalizers"].as_array().is_none_or(Vec::is_empty)
}

/// `old` without the annotations that the client has removed, if they are of versions that are gone for good, and no
/// other version takes a field from them.
fn without_discarded(converter: &Converter, version: usize, old: &Value, sent: &Map<String, Value>) -> Value {
    let stays = |key: &String| {
        sent.contains_key(key) || converter.version_in_key(key).is_some_and(|name| !converter.is_gone(name))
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
    let mut others = (0..versions.len()).filter(|&other| !converter.is_retired(other));
    if others.any(is_needed) { old.clone() } else { rest }
}

/// Adds to both objects the saved fields that this release has a place for in their version.
///
/// Returns `false` if the schema would then refuse a write that edits nothing. The data stays saved as it is.
fn move_saved_data_in(converter: &Converter, write: Write, before: &mut Value, object: &mut Value) -> bool {
    if !converter.has_saved(before) {
        return true;
    }
    let version = &converter.crd().versions[write.version];
    let managers = (converter.safeguards.guarded && write.subresource.is_none()).then_some(write.managed_fields[1]);
    let settled = converter.settle(before.clone(), write.version, managers);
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
    if full != seen && write.subresource.is_none() {
        let moved_in = merge(Some(&version.schema), Some(&full), Some(&seen), Some(&now)).unwrap_or_default();
        let fault_count = |object| write::Write::new(version, Some(&seen)).validate_thoroughly(object).faults().count();
        if same_content(&now, &seen) && fault_count(&moved_in) > fault_count(&now) {
            return false;
        }
        *object = moved_in;
    }
    *before = settled;
    true
}

/// A warning of the first saved annotation that the client has sent with other contents than the object has. Apply's
/// markers are not the client's, and the same data may be divided among annotations in another way.
fn ignored_annotation(converter: &Converter, write: Write, known: [&Map<String, Value>; 2]) -> Option<String> {
    if converter.saved_entries(write.object).any(|(key, _)| is_index_key(key)) {
        return None;
    }
    let is_new = |(key, value): &(&String, &Value)| known.iter().all(|known| known.get(*key) != Some(value));
    converter.saved_entries(write.object).filter(is_new).find_map(|(key, value)| {
        let (path, version) = (saved_path(key, value)?, converter.version_in_key(key)?);
        let held = converter.version_index(version).ok().zip(write.old);
        let held = held.map(|(other, old)| converter.convert(old.clone(), write.version, other));
        let message = "saved annotations are read-only, and changes to them were ignored";
        (!held.is_some_and(|held| is_true_of(key, value, &held)))
            .then(|| format!("{message}: edit {} in {version}", display(&path)))
    })
}

/// Whether some version of the written object would read otherwise with the `fresh` annotations than with the stored ones.
fn reads_otherwise(converter: &Converter, write: Write, object: &Value, fresh: Map<String, Value>) -> bool {
    let (mut stale, mut refreshed) = (object.clone(), object.clone());
    converter.replace_saved(&mut stale, write.old.map(|old| converter.saved_annotations(old)).unwrap_or_default());
    converter.replace_saved(&mut refreshed, fresh);
    stale != refreshed
        && (0..converter.crd().versions.len()).any(|other| {
            let [stale, refreshed] = [&stale, &refreshed].map(|it| converter.convert(it.clone(), write.version, other));
            !same_content(&stale, &refreshed) || stale.get("status") != refreshed.get("status")
        })
}
