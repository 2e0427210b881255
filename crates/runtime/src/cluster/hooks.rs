//! The entries of the admission webhook configurations.

use std::collections::BTreeSet;

use crdhook_core::{Hook, Role};
use crdhook_schema::Crd;
use serde_json::{Value, json};

use super::Registration;
use super::api::{items, text};
use super::release::Release;
use crate::server::selection::GUARD_ONLY_REVIEW;
use crate::server::tls::Bundle;

/// The name of the one entry of `matchConditions` that is ours.
pub(super) const OWN_CONDITION: &str = "crdhook.dev/more-than-status";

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

/// The entries for that role, in order: the API server calls mutating hooks as they are listed.
pub(super) fn entries(release: &Release, role: Role, settings: &Registration, bundle: &Bundle) -> Vec<Value> {
    let hooks = release.hooks().into_iter().filter(|hook| hook.role == role);
    let entry = |hook: &Hook| entry(release, hook, settings, bundle);
    if settings.selection().is_none() {
        return hooks.map(|hook| entry(&hook)).collect();
    }
    // Conversion knows no selectors, so an object that they leave out needs the guard and the size limit all the same.
    let (mut guards, mut selective) = (Vec::new(), Vec::<Value>::new());
    for hook in hooks {
        let own = entry(&hook);
        let name = format!("guard-{}.{}", hook.version, release.name());
        let is_needed = release.webhook.converts() && hook.operations.contains(&"CREATE");
        if is_needed && !guards.iter().any(|guard: &Value| guard["name"] == name) {
            let mut guard = hook.clone();
            (guard.name, guard.reinvoke, guard.exact) = (name, false, role == Role::Mutate);
            guard.operations.retain(|operation| *operation != "DELETE");
            guard.subresources.retain(|subresource| role == Role::Mutate || subresource.name == "status");
            let mut guard = entry(&guard);
            guard["admissionReviewVersions"] = json!([GUARD_ONLY_REVIEW]);
            guards.push(guard);
        }
        if !hook.exact {
            selective.extend(with_selectors(own, role, settings));
        }
    }
    guards.into_iter().chain(selective).collect()
}

/// The entry with the selectors. A Scale has no labels, so its rule gets an entry with no object selector, and the
/// server applies that one itself.
fn with_selectors(mut entry: Value, role: Role, settings: &Registration) -> Vec<Value> {
    if entry["namespaceSelector"].is_null() {
        entry["namespaceSelector"] = json!(settings.namespace_selector);
    }
    let is_scale = |rule: &&Value| text(&rule["resources"][0]).ends_with("/scale");
    let (scale, rest): (Vec<&Value>, Vec<&Value>) = items(&entry["rules"]).partition(is_scale);
    let [mut scale, mut rest] = [scale, rest].map(|rules| {
        let mut part = entry.clone();
        part["rules"] = json!(rules);
        part
    });
    rest["objectSelector"] = json!(settings.object_selector);
    scale["name"] = text(&entry["name"]).replacen('-', "-scale-", 1).into();
    // The guard's own entry sees every write to `/scale`, and defaulters none.
    if role == Role::Mutate || scale["rules"][0].is_null() { vec![rest] } else { vec![rest, scale] }
}

fn entry(release: &Release, hook: &Hook, settings: &Registration, bundle: &Bundle) -> Value {
    let (crd, is_mutating) = (release.webhook.crd(), hook.role == Role::Mutate);
    let is_converted_elsewhere = release.other_conversion(&settings.endpoint).is_some();
    let rule = |versions: &[String], resource: &str, operations: &[&str]| {
        json!({
            "apiGroups": [crd.group],
            "apiVersions": versions,
            "resources": [resource],
            "operations": operations,
            "scope": if crd.namespaced { "Namespaced" } else { "Cluster" },
        })
    };
    let versions = Vec::from_iter(release.versions_for(hook, release.distrusts_conversion(&settings.endpoint)));
    let mut rules = vec![rule(&versions, &crd.plural, &hook.operations)];
    // A write to `/status` stores the whole object again, so it too can lose a field.
    if is_converted_elsewhere && is_mutating {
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
        // The guard of a subresource may have the object's saved annotations rewritten.
        "sideEffects": if is_mutating && !hook.subresources.is_empty() { "NoneOnDryRun" } else { "None" },
        "failurePolicy": settings.failure_policy,
        "timeoutSeconds": settings.timeout_seconds,
    });
    if is_mutating {
        entry["reinvocationPolicy"] = if hook.reinvoke { "IfNeeded" } else { "Never" }.into();
    }
    if !is_converted_elsewhere && hook.subresources.iter().any(|subresource| subresource.only_if_the_rest_differs) {
        entry["matchConditions"] = json!([{"name": OWN_CONDITION, "expression": involves_more_than_status(crd)}]);
    }
    let has_selector = settings.namespace_selector.as_ref().is_some_and(|it| *it != Default::default());
    if crd.is_foreign() && !has_selector {
        entry["namespaceSelector"] = sparing_our_own_pods(settings);
    }
    entry
}

/// An ordinary write to `/status` fails this, and so goes through while the webhook is down. An earlier release may have
/// saved some status, which would show again once such a write removes the field.
fn involves_more_than_status(crd: &Crd) -> String {
    let is_saved_status = format!("key.matches('[.]{}([.]{})?/status')", crd.plural, crd.group);
    format!(
        "!has(request.subResource) || request.subResource != 'status' || object.?spec != oldObject.?spec \
         || object.metadata.?annotations != oldObject.metadata.?annotations \
         || oldObject.metadata.?annotations.orValue({{}}).exists(key, {is_saved_status})"
    )
}

/// A hook on Pods that is down would refuse the pods that could bring it back: its own, and the cluster network's.
fn sparing_our_own_pods(settings: &Registration) -> Value {
    let own = settings.endpoint.service().map(|service| service.namespace.as_str());
    let spared: BTreeSet<&str> = own.into_iter().chain(["kube-system"]).collect();
    json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": spared}]})
}
