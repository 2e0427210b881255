//! Letting go of the saved annotations of a version that the live CRD has retired.

use std::collections::BTreeSet;

use crdhook_core::Webhook;
use serde_json::Value;

use crate::panics::try_convert;

/// Whether a review may hold such an annotation. Its key starts with the version's name and a dot.
pub(super) fn may_be_in(body: &[u8], retired: &BTreeSet<String>) -> bool {
    let mentions = |version| str::from_utf8(body).is_ok_and(|text| text.contains(&format!("\"{version}.")));
    retired.iter().any(mentions)
}

/// The old object without those that this update removes, so that the guard does not put them back.
///
/// `None` if it removes none, or if a version that lives on still needs them: conversion may pass through a retired one.
pub(super) fn released(webhook: &Webhook, retired: &BTreeSet<String>, object: &Value, old: &Value) -> Option<Value> {
    let is_released = |key: &String| {
        webhook.is_saved_key(key)
            && key.split_once('.').is_some_and(|(version, _)| retired.contains(version))
            && object["metadata"]["annotations"].get(key).is_none()
    };
    let mut released = old.clone();
    released.pointer_mut("/metadata/annotations")?.as_object_mut()?.retain(|key, _| !is_released(key));
    let content = |object: &Value, version: &str| {
        let mut converted = try_convert(webhook, object, version)?;
        converted.as_object_mut()?.remove("metadata");
        Some(converted)
    };
    let mut living = webhook.crd().versions.iter().filter(|version| !retired.contains(&version.name));
    let is_harmless =
        released != *old && living.all(|version| content(old, &version.name) == content(&released, &version.name));
    is_harmless.then_some(released)
}
