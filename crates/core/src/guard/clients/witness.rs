//! Proof of an apply, for an object that is too large for conversion to prune.
//!
//! An apply that only drops fields from such an object changes nothing but its entry in `managedFields`, and so looks
//! like a tool's edit of that entry. So each applier is made the owner of an empty annotation. No manifest has that, so
//! the API server prunes it in every apply, and in nothing else.

use std::cell::LazyCell;

use crdhook_schema::FieldPath;
use crdhook_schema::managed_fields::{Entry, entries_of, to_json};
use crdhook_schema::write::metadata::{ANNOTATION_LIMIT, annotation_bytes};
use serde_json::Value;

use crate::conversion::Converter;
use crate::conversion::annotations::keys::is_witness_key;
use crate::guard::{Write, same_content};

/// Whether the API server has pruned this manager's annotation.
pub(in crate::guard) fn was_pruned(converter: &Converter, write: Write, manager: &str) -> bool {
    let key = converter.witness_key(manager);
    let has = |object: &Value| object["metadata"]["annotations"].get(&key).is_some();
    write.old.is_some_and(has) && !has(write.object)
}

/// `object`, with such an annotation for exactly the appliers that need one. `None` if none does or did.
pub(in crate::guard) fn renewed(converter: &Converter, write: Write, object: &Value) -> Option<Value> {
    let [sent, _] = write.managed_fields;
    let had_any = converter.saved_entries(object).any(|(key, _)| is_witness_key(key));
    let spans_versions = || sent.iter().any(|entry| entry.api_version() != sent[0].api_version());
    if write.subresource.is_some() || !(had_any || (spans_versions() && !converter.is_plainly_small(object))) {
        return None;
    }
    let mut entries: Vec<Entry> =
        if object["metadata"]["managedFields"].is_array() { entries_of(object) } else { sent.to_vec() };
    let version = |entry: &Entry| converter.version_index(&entry.api_version()).ok();
    let used = std::collections::BTreeSet::from_iter(entries.iter().filter_map(version));
    let mut saved = converter.saved_annotations(object);
    saved.retain(|key, _| !is_witness_key(key));
    let count = saved.len();
    // The annotation must not be what takes any version over the cap.
    let size_in = |version| annotation_bytes(&converter.convert(object.clone(), write.version, version));
    let size = LazyCell::new(|| (0..converter.crd().versions.len()).map(size_in).max().unwrap_or_default());
    let room = entries.len() * converter.witness_key("").len();
    for applier in entries.iter_mut().filter(|entry| entry.is_apply() && entry.subresource().is_empty()) {
        let Some(own) = version(applier) else { continue };
        let view = converter.convert(object.clone(), write.version, own);
        if used.iter().any(|&other| other != own && !converter.fits_field_by_field(&view, own, other))
            && *size + room <= ANNOTATION_LIMIT
        {
            let (key, mut paths) = (converter.witness_key(&applier.manager()), applier.field_set());
            paths.insert(FieldPath::from("metadata.annotations").field(&key));
            applier.set_field_set(&paths);
            // The API server has taken the pruning of this annotation for a change, and has moved the entry's time.
            let is_its = |earlier: &&Entry| earlier.is_apply() && earlier.manager() == applier.manager();
            let is_idle = |earlier: &&Entry| {
                earlier.api_version() == applier.api_version()
                    && earlier.field_set() == paths
                    && write.old.is_some_and(|old| same_content(old, object))
            };
            if let Some(earlier) = write.managed_fields[1].iter().filter(is_its).find(is_idle) {
                *applier = earlier.clone();
            }
            saved.insert(key, "".into());
        }
    }
    let mut object = (had_any || saved.len() > count).then(|| object.clone())?;
    if saved.len() > count {
        object["metadata"]["managedFields"] = to_json(&entries);
    }
    converter.replace_saved(&mut object, saved);
    Some(object)
}
