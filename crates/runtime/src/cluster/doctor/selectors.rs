//! Whether the hooks' selectors let the dry runs through to the webhook.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;

use super::Findings;
use crate::cluster::Api;

const CHECK: &str = "selectors";

/// Warns if a dry run in `namespace` passes one of the registered `hooks` by, since it then shows less than it seems to.
pub(super) async fn check(api: &Api, hooks: &[Value], namespace: Option<&str>, findings: &mut Findings) {
    let leaves_out = |field: &str, labels: &BTreeMap<String, String>| {
        let selectors = hooks.iter().filter_map(|hook| LabelSelector::deserialize(&hook[field]).ok());
        selectors.flat_map(Selector::try_from).any(|selector| !selector.matches(labels))
    };
    if leaves_out("objectSelector", &BTreeMap::new()) {
        let message =
            "the objectSelector leaves out objects with no labels, so the dry runs are not defaulted or validated";
        findings.warn(CHECK, message, "try an object that it selects: kubectl create --dry-run=server -f FILE");
    }
    let has_selector = |hook: &Value| hook["namespaceSelector"].as_object().is_some_and(|fields| !fields.is_empty());
    let Some(namespace) = namespace.filter(|_| hooks.iter().any(has_selector)) else { return };
    match api.get_opt(&format!("/api/v1/namespaces/{namespace}")).await {
        Ok(Some(live)) => {
            if leaves_out("namespaceSelector", &BTreeMap::deserialize(&live["metadata"]["labels"]).unwrap_or_default())
            {
                let message = format!(
                    "the namespaceSelector leaves out {namespace}, so objects there, and the dry runs, are not defaulted \
                     or validated"
                );
                findings.warn(CHECK, message, "name a namespace that it selects with --namespace");
            } else {
                findings.ok(CHECK, format!("the namespaceSelector covers {namespace}"));
            }
        }
        // The dry runs report a namespace that does not exist.
        Ok(None) => {}
        Err(error) => findings.unchecked(CHECK, &error),
    }
}
