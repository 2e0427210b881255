//! The entries of the admission webhook configurations.

use std::collections::BTreeSet;

use crdhook_core::{Crd, Role};
use serde_json::{Value, json};

use super::Registration;
use super::api::text;
use super::release::Release;
use crate::server::tls::Bundle;

/// The name of the one entry of `matchConditions` that is ours.
pub(super) const OWN_CONDITION: &str = "crdhook.dev/more-than-status";
/// An ordinary write to `/status` fails this, and so goes through while the webhook is down.
const BRINGS_MORE_THAN_STATUS: &str = "!has(request.subResource) || request.subResource != 'status' \
    || object.?spec != oldObject.?spec || object.metadata.?annotations != oldObject.metadata.?annotations";

pub(super) fn kind(role: Role) -> &'static str {
    match role {
        Role::Mutate => "MutatingWebhookConfiguration",
        Role::Validate => "ValidatingWebhookConfiguration",
    }
}

pub(super) fn collection(role: Role) -> String {
    format!("/apis/admissionregistration.k8s.io/v1/{}s", kind(role).to_lowercase())
}

/// Whether some release of crdhook named this entry, for this CRD.
pub(super) fn is_named_for(entry: &Value, crd: &Crd) -> bool {
    let job = text(&entry["name"]).split_once('.').filter(|(_, rest)| *rest == crd.name).map_or("", |(job, _)| job);
    ["guard-", "default-", "validate-"].iter().any(|prefix| job.starts_with(prefix))
}

/// One entry for each hook of that role, in order: the API server calls mutating hooks as they are listed.
pub(super) fn entries(release: &Release, role: Role, settings: &Registration, bundle: &Bundle) -> Vec<Value> {
    let (crd, distrusts_conversion) = (release.webhook.crd(), release.distrusts_conversion(&settings.endpoint));
    let is_unwired = release.unwired(&settings.endpoint).is_some();
    let hooks = release.hooks().into_iter().filter(|hook| hook.role == role);
    hooks
        .map(|hook| {
            let rule = |versions: &[String], resource: &str, operations: &[&str]| {
                json!({
                    "apiGroups": [crd.group],
                    "apiVersions": versions,
                    "resources": [resource],
                    "operations": operations,
                    "scope": if crd.namespaced { "Namespaced" } else { "Cluster" },
                })
            };
            let versions = Vec::from_iter(release.versions_for(&hook, distrusts_conversion));
            let mut rules = vec![rule(&versions, &crd.plural, &hook.operations)];
            // A write to `/status` stores the whole object again, so it too can lose a field.
            if is_unwired && role == Role::Mutate {
                rules.push(rule(&versions, &format!("{}/status", crd.plural), &["UPDATE"]));
            }
            for subresource in &hook.subresources {
                rules.push(rule(&subresource.versions, &format!("{}/{}", crd.plural, subresource.name), &["UPDATE"]));
            }
            let mut entry = json!({
                "name": hook.name,
                "clientConfig": settings.endpoint.client_config(&hook.path, bundle),
                "rules": rules,
                "matchPolicy": if hook.exact { "Exact" } else { "Equivalent" },
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "failurePolicy": settings.failure_policy,
                "timeoutSeconds": settings.timeout_seconds,
            });
            // An exact hook guards saved fields. Conversion knows no selectors, so an object left out would lose them.
            if !hook.exact {
                entry["namespaceSelector"] = json!(settings.namespace_selector);
                entry["objectSelector"] = json!(settings.object_selector);
            }
            if role == Role::Mutate {
                entry["reinvocationPolicy"] = if hook.reinvoke { "IfNeeded" } else { "Never" }.into();
            }
            if !is_unwired && hook.subresources.iter().any(|subresource| subresource.only_if_the_rest_differs) {
                entry["matchConditions"] = json!([{"name": OWN_CONDITION, "expression": BRINGS_MORE_THAN_STATUS}]);
            }
            let has_selector = settings.namespace_selector.as_ref().is_some_and(|it| *it != Default::default());
            if crd.is_foreign() && !has_selector {
                entry["namespaceSelector"] = sparing_our_own_pods(settings);
            }
            entry
        })
        .collect()
}

/// A hook on Pods that is down would refuse the pods that could bring it back: its own, and the cluster network's.
fn sparing_our_own_pods(settings: &Registration) -> Value {
    let own = settings.endpoint.service().map(|service| service.namespace.as_str());
    let spared: BTreeSet<&str> = own.into_iter().chain(["kube-system"]).collect();
    json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": spared}]})
}
