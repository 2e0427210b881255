//! The entries of the admission webhook configurations.

use serde_json::{Value, json};

use super::Endpoint;
use crate::server::tls::Bundle;
use crate::{Role, Webhook};

/// What an administrator may choose about every admission hook.
#[derive(Clone, Debug)]
pub(crate) struct HookSettings {
    pub failure_policy: String,
    pub timeout_seconds: u8,
    pub namespace_selector: Option<Value>,
    pub object_selector: Option<Value>,
}

pub(super) fn kind(role: Role) -> &'static str {
    match role {
        Role::Mutate => "MutatingWebhookConfiguration",
        Role::Validate => "ValidatingWebhookConfiguration",
    }
}

pub(super) fn collection(role: Role) -> String {
    format!("/apis/admissionregistration.k8s.io/v1/{}s", kind(role).to_lowercase())
}

/// One entry for each hook of that role, in order: the API server calls mutating hooks as they are listed.
pub(super) fn entries(
    webhook: &Webhook,
    role: Role,
    endpoint: &Endpoint,
    bundle: &Bundle,
    settings: &HookSettings,
) -> Vec<Value> {
    let crd = webhook.crd();
    let hooks = webhook.hooks().iter().filter(|hook| hook.role == role);
    hooks
        .map(|hook| {
            let mut entry = json!({
                "name": hook.name,
                "clientConfig": endpoint.client_config(&hook.path, bundle),
                "rules": [{
                    "apiGroups": [crd.group],
                    "apiVersions": [hook.version],
                    "resources": [crd.plural],
                    "operations": hook.operations,
                    "scope": if crd.namespaced { "Namespaced" } else { "Cluster" },
                }],
                "matchPolicy": if hook.exact { "Exact" } else { "Equivalent" },
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "failurePolicy": settings.failure_policy,
                "timeoutSeconds": settings.timeout_seconds,
            });
            // An exact hook guards saved fields. Conversion knows no selectors, so an object left out would lose them.
            if !hook.exact {
                entry["namespaceSelector"] = settings.namespace_selector.clone().into();
                entry["objectSelector"] = settings.object_selector.clone().into();
            }
            entry
        })
        .collect()
}
