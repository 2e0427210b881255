//! Where one object names another by its version, as an autoscaler's target or a policy's rules do.

use crdhook_schema::path::root;
use crdhook_schema::{Crd, FieldPath, Typed, Version};
use serde_json::Value;

/// The fields of `object` that name this version. Its own type, and what the cluster writes in its metadata, do not count.
pub(super) fn to(crd: &Crd, version: &Version, object: &Value) -> Vec<FieldPath> {
    let mut found = Vec::new();
    Typed::untyped(object).walk(&mut |path, Typed { value, .. }| {
        let name = path.last().and_then(|last| last.name()).unwrap_or_default();
        if root(path) == "metadata" && (name == "managedFields" || name.ends_with("/last-applied-configuration")) {
            return false;
        }
        let has = |keys: &[&str], word: &str| {
            let values = keys.iter().map(|key| &value[key]);
            values.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice)).any(|it| it == word)
        };
        let names_version = has(&["apiVersion"], &version.api_version)
            || (has(&["group", "apiGroup", "apiGroups"], &crd.group)
                && has(&["version", "versions", "apiVersion", "apiVersions"], &version.name));
        let is_reference = match value {
            Value::String(text) => mentions(text, &version.api_version) && mentions(text, &crd.kind),
            _ => !path.is_empty() && names_version && value["kind"].as_str().is_none_or(|kind| kind == crd.kind),
        };
        found.extend(is_reference.then(|| path.to_static()));
        !is_reference
    });
    found
}

fn mentions(text: &str, word: &str) -> bool {
    let is_part = |letter: char| letter.is_alphanumeric() || letter == '.';
    text.match_indices(word)
        .any(|(at, _)| !text[..at].ends_with(is_part) && !text[at + word.len()..].starts_with(char::is_alphanumeric))
}
