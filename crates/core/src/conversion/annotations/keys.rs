//! What one annotation's key and value say, without reading the others.

use crdhook_schema::path::root;
use crdhook_schema::{Crd, Path};
use serde_json::Value;

use super::change::{MissingItems, State, with_changes};
use super::format::{Decoded, Format, INDEX, WITNESS, decode_entry};
use super::unpacked::Mapped;

/// The version whose data an annotation holds, if it is one of this CRD's saved annotations. The CRD need not have that
/// version any more, or yet.
pub(crate) fn version_in_key<'k>(crd: &Crd, key: &'k str) -> Option<&'k str> {
    // A version's name is too short for the search that `split_once` would bring.
    let dot = key.bytes().position(|byte| byte == b'.')?;
    let (version, rest) = (&key[..dot], &key[dot + 1..]);
    let is_ours = match rest.strip_prefix(&crd.name) {
        Some(name) => name.starts_with('/'),
        // Only a very long name is hashed.
        None => crd.name.len() > 128 && Format::new(crd, version).owns(key),
    };
    // Other annotations may be in the CRD's domain too, but they do not start with a version.
    let is_version = || version.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    (is_ours && (is_version() || crd.version(version).is_some())).then_some(version)
}

/// The version of a key that is known to be a saved annotation's.
pub(crate) fn version_of_saved(key: &str) -> &str {
    key.split_once('.').map_or("", |(version, _)| version)
}

/// How much of an object must be mapped to restore a saved annotation. Even a hashed key spells the start of its path.
pub(crate) fn needs(key: &str) -> Mapped {
    let name = key.split_once('/').map_or("", |(_, name)| name);
    ["metadata", "status"].into_iter().find(|field| name.starts_with(field)).map_or(Mapped::Spec, Mapped::least_with)
}

/// The path whose data a saved annotation holds, if it holds any that this release can read.
pub(crate) fn saved_path<'a>(key: &'a str, value: &'a Value) -> Option<Path<'a>> {
    match decode_entry(key, value) {
        Decoded::Change(change) if change.state != State::Shown => Some(change.path),
        _ => None,
    }
}

/// Whether `object`, in the version that a saved annotation belongs to, already holds what that says.
pub(crate) fn is_true_of(key: &str, value: &Value, object: &Value) -> bool {
    match decode_entry(key, value) {
        Decoded::Change(change) => with_changes(object.clone(), [&change], MissingItems::StayDeleted) == *object,
        _ => false,
    }
}

pub(crate) fn is_witness_key(key: &str) -> bool {
    key.split_once('/').and_then(|(_, name)| name.strip_prefix(WITNESS)).is_some_and(|hash| !hash.contains(['-', '_']))
}

pub(crate) fn is_index_key(key: &str) -> bool {
    key.split_once('/').is_some_and(|(_, name)| name == INDEX)
}

/// Whether a saved annotation can be read, and has nothing to do with status.
pub(crate) fn is_outside_status(key: &str, value: &Value) -> bool {
    match decode_entry(key, value) {
        Decoded::Change(change) => root(&change.path) != "status",
        Decoded::Index(_) => true,
        Decoded::Unknown => false,
    }
}
