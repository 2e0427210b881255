//! The stored object's saved annotations: which of them still count, and whether they are up to date.

use std::borrow::Cow;

use crdhook_schema::path::display;
use crdhook_schema::write;
use serde_json::{Map, Value};

use super::{Write, same_content};
use crate::conversion::annotations::keys::{is_index_key, is_true_of, saved_path};
use crate::conversion::{Converter, merge};

/// `old` without the annotations that the client has removed, if they are of versions that are gone for good, and no
/// other version takes a field from them.
pub(super) fn without_discarded<'a>(converter: &Converter, write: Write, old: &'a Value) -> Cow<'a, Value> {
    let (version, sent) = (write.version, &write.object["metadata"]["annotations"]);
    let stays = |key: &String| {
        converter.version_in_key(key).is_some_and(|name| !converter.is_gone(name)) || sent.get(key).is_some()
    };
    if converter.saved_entries(old).all(|(key, _)| stays(key)) {
        return Cow::Borrowed(old);
    }
    let (mut rest, mut kept) = (old.clone(), converter.saved_annotations(old));
    kept.retain(|key, _| stays(key));
    converter.replace_saved(&mut rest, kept);
    let is_needed = |other: usize| {
        let [with, without] = [old, &rest].map(|object| converter.convert(object.clone(), version, other));
        !same_content(&with, &without) || with.get("status") != without.get("status")
    };
    let versions = &converter.crd().versions;
    let mut others = (0..versions.len()).filter(|&other| !converter.is_retired(other));
    if others.any(is_needed) { Cow::Borrowed(old) } else { Cow::Owned(rest) }
}

/// Adds to both objects the saved fields that this release has a place for in their version.
///
/// Returns `false` if the schema would then refuse a write that edits nothing. The data stays saved as it is.
pub(super) fn move_saved_data_in(converter: &Converter, write: Write, before: &mut Value, object: &mut Value) -> bool {
    let version = &converter.crd().versions[write.version];
    let managers = (converter.safeguards.guarded && write.subresource.is_none()).then_some(write.managed_fields[1]);
    let settled = converter.settle(before, write.version, managers);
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

/// A warning of the first saved annotation that the client has sent with other contents than the `known` objects have.
/// Apply's markers are not the client's, and the same data may be divided among annotations in another way.
pub(super) fn ignored_annotation(converter: &Converter, write: Write, known: [&Value; 2]) -> Option<String> {
    if converter.saved_entries(write.object).any(|(key, _)| is_index_key(key)) {
        return None;
    }
    let is_new =
        |(key, value): &(&String, &Value)| known.iter().all(|known| known["metadata"]["annotations"][key] != **value);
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
pub(super) fn reads_otherwise(converter: &Converter, write: Write, object: &Value, fresh: Map<String, Value>) -> bool {
    let (mut stale, mut refreshed) = (object.clone(), object.clone());
    converter.replace_saved(&mut stale, write.old.map(|old| converter.saved_annotations(old)).unwrap_or_default());
    converter.replace_saved(&mut refreshed, fresh);
    stale != refreshed
        && (0..converter.crd().versions.len()).any(|other| {
            let [stale, refreshed] = [&stale, &refreshed].map(|it| converter.convert(it.clone(), write.version, other));
            !same_content(&stale, &refreshed) || stale.get("status") != refreshed.get("status")
        })
}
