//! The entries of a CRD's `spec.versions`, in raw JSON.

use serde_json::Value;

use super::api::items;

pub(super) fn versions(crd: &Value) -> impl Iterator<Item = &Value> {
    items(&crd["spec"]["versions"])
}

pub(super) fn version<'a>(crd: &'a Value, name: &str) -> Option<&'a Value> {
    versions(crd).find(|version| version["name"] == name)
}
