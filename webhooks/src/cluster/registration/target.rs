//! The objects that point the API server at the webhook, and what each should hold. No I/O.

use serde_json::{Value, json};

use super::{Ownership, Registration};
use crate::cluster::api::{MANAGER, items};
use crate::cluster::definition::{self, CONVERSION_CONFIG};
use crate::cluster::{Endpoint, endpoint, hooks};
use crate::server::tls::Bundle;
use crate::{Role, Webhook};

pub(super) struct Target {
    pub path: String,
    pub kind: Kind,
    /// As last read or written.
    pub live: Option<Value>,
}

pub(super) enum Kind {
    Definition(Webhook),
    Configuration { role: Role, name: String, webhooks: Vec<Webhook> },
}

pub(super) struct Plan {
    /// The whole object to write, if any.
    pub object: Option<Value>,
    /// Why it is not all that was asked for.
    pub warning: Option<String>,
}

impl Target {
    /// In the order of writing. Validation comes first, so that whoever sees a default knows that admission is on,
    /// and CRDs last, so that a new version is guarded from its first request.
    pub fn all(webhooks: &[Webhook], registration: &Registration) -> Vec<Self> {
        let groups = match &registration.configuration {
            Some(name) => vec![(name.clone(), webhooks.to_vec())],
            None => webhooks.iter().map(|webhook| (webhook.crd().name.clone(), vec![webhook.clone()])).collect(),
        };
        let configurations = [Role::Validate, Role::Mutate].into_iter().flat_map(|role| {
            groups.iter().cloned().map(move |(name, webhooks)| {
                (format!("{}/{name}", hooks::collection(role)), Kind::Configuration { role, name, webhooks })
            })
        });
        let definitions =
            webhooks.iter().map(|webhook| (definition::path(&webhook.crd().name), Kind::Definition(webhook.clone())));
        configurations.chain(definitions).map(|(path, kind)| Self { path, kind, live: None }).collect()
    }

    pub fn client_configs(&self) -> impl Iterator<Item = &Value> {
        self.live.iter().flat_map(|live| {
            items(&live["webhooks"]).map(|hook| &hook["clientConfig"]).chain(live.pointer(CONVERSION_CONFIG))
        })
    }

    /// The live object with the bundle in each `clientConfig` that leads to us, unless it is there already.
    pub fn with_bundle(&self, endpoint: &Endpoint, bundle: &Bundle) -> Option<Value> {
        let is_stale = |config: &Value| endpoint.is_target_of(config) && endpoint::bundle_of(config) != *bundle;
        if bundle.is_empty() || !self.client_configs().any(is_stale) {
            return None;
        }
        let mut object = self.live.clone()?;
        let configs: Vec<&mut Value> = match self.kind {
            Kind::Definition(_) => object.pointer_mut(CONVERSION_CONFIG).into_iter().collect(),
            Kind::Configuration { .. } => {
                object["webhooks"].as_array_mut()?.iter_mut().map(|hook| &mut hook["clientConfig"]).collect()
            }
        };
        configs.into_iter().filter(|config| is_stale(config)).for_each(|config| endpoint::set_bundle(config, bundle));
        Some(object)
    }

    pub fn leads_elsewhere(&self, endpoint: &Endpoint) -> bool {
        self.client_configs().next().is_some() && !self.client_configs().any(|config| endpoint.is_target_of(config))
    }

    pub fn plan(&self, registration: &Registration, bundle: &Bundle) -> Plan {
        match &self.kind {
            Kind::Definition(webhook) => self.plan_definition(webhook, registration, bundle),
            Kind::Configuration { role, name, webhooks } => {
                let Registration { endpoint, settings, .. } = registration;
                let entries = webhooks.iter().flat_map(|each| hooks::entries(each, *role, endpoint, bundle, settings));
                let entries: Vec<Value> = entries.collect();
                let mut object = match &self.live {
                    Some(live) => live.clone(),
                    None if entries.is_empty() => return Plan { object: None, warning: None },
                    // Making it here would undo an uninstall, and leave a dead webhook behind.
                    None if registration.configuration.is_some() => {
                        return Plan::refusal("it does not exist, so admission is off until it is installed");
                    }
                    None => json!({
                        "apiVersion": "admissionregistration.k8s.io/v1",
                        "kind": hooks::kind(*role),
                        "metadata": {"name": name, "labels": {"app.kubernetes.io/managed-by": MANAGER}},
                    }),
                };
                object["webhooks"] = entries.into();
                Plan { object: Some(object), warning: None }
            }
        }
    }

    fn plan_definition(&self, webhook: &Webhook, registration: &Registration, bundle: &Bundle) -> Plan {
        let endpoint = &registration.endpoint;
        let managed = |mut crd: Value| {
            crd["metadata"]["annotations"][definition::MANAGED] = "true".into();
            crd
        };
        let (mut crd, warning) = match (registration.ownership, &self.live) {
            (Ownership::All, None) => {
                (managed(definition::manifest(webhook, None, &definition::retired(&webhook.crd().manifest))), None)
            }
            (_, None) => return Plan::refusal("it is not installed, and --manage-crd leaves that to someone else"),
            (Ownership::All, Some(live)) => match definition::upgraded(live, webhook) {
                Ok(upgraded) => (managed(upgraded), None),
                Err(reason) => (live.clone(), Some(format!("its schemas stay as they are: {reason}"))),
            },
            (Ownership::Conversion, Some(live)) => (live.clone(), None),
            (Ownership::CaBundle, Some(live)) => {
                let needs_us = webhook.converts() && definition::versions(live).count() > 1;
                if needs_us && !self.client_configs().any(|config| endpoint.is_target_of(config)) {
                    return Plan::refusal(format!("its conversion does not point at {}", endpoint.host()));
                }
                return Plan { object: None, warning: None };
            }
        };
        definition::set_conversion(&mut crd, webhook, endpoint, bundle);
        Plan { object: Some(crd), warning }
    }
}

impl Plan {
    pub fn refusal(warning: impl Into<String>) -> Self {
        Self { object: None, warning: Some(warning.into()) }
    }
}
