//! The objects that point the API server at the webhook, and what each should hold. No I/O.

use std::collections::BTreeSet;
use std::sync::Arc;

use crdhook_core::{Role, Webhook};
use serde_json::{Value, json};

use super::neighbours;
use crate::cluster::api::{MANAGER, items};
use crate::cluster::definition::{self, CONVERSION_CONFIG};
use crate::cluster::release::Release;
use crate::cluster::{Endpoint, Ownership, Registration, endpoint, hooks};
use crate::server::tls::Bundle;

const ROLES: [Role; 2] = [Role::Validate, Role::Mutate];

pub(super) struct Target {
    pub path: String,
    pub kind: Kind,
    /// As last read or written.
    pub live: Option<Value>,
}

pub(super) enum Kind {
    Definition(Arc<Release>),
    Configuration { role: Role, name: String, releases: Vec<Arc<Release>> },
}

/// How far the CA has got.
pub(super) struct Published {
    /// What a new `clientConfig` must hold.
    pub bundle: Bundle,
    /// Whether we write it, and do not merely keep what something else has injected.
    pub is_ours: bool,
    /// Whether the bundle has been everywhere long enough to rely on.
    pub is_trusted: bool,
    /// Whether, besides, no CA is on its way in or out.
    pub is_settled: bool,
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
    pub fn all(releases: &[Arc<Release>], registration: &Registration) -> Vec<Self> {
        let groups = match &registration.configuration {
            Some(name) => vec![(name.clone(), releases.to_vec())],
            None => releases.iter().map(|release| (release.name().to_owned(), vec![release.clone()])).collect(),
        };
        let configurations = ROLES.into_iter().flat_map(|role| {
            groups.iter().cloned().map(move |(name, releases)| {
                (format!("{}/{name}", hooks::collection(role)), Kind::Configuration { role, name, releases })
            })
        });
        let definitions = releases
            .iter()
            .filter(|release| !release.webhook.crd().is_foreign())
            .map(|release| (definition::path(release.name()), Kind::Definition(release.clone())));
        configurations.chain(definitions).map(|(path, kind)| Self { path, kind, live: None }).collect()
    }

    /// The paths of [`all`](Self::all), which are known before anything has been read.
    pub fn paths(webhooks: &[Webhook], registration: &Registration) -> Vec<String> {
        let mut paths = BTreeSet::new();
        for crd in webhooks.iter().map(Webhook::crd) {
            let name = registration.configuration.as_ref().unwrap_or(&crd.name);
            paths.extend(ROLES.map(|role| format!("{}/{name}", hooks::collection(role))));
            paths.extend((!crd.is_foreign()).then(|| definition::path(&crd.name)));
        }
        paths.into_iter().collect()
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
        definition::remove_injectors(&mut object);
        Some(object)
    }

    /// Another installation's `clientConfig` that writing this object would overwrite.
    pub fn would_displace(&self, registration: &Registration) -> Option<&Value> {
        let is_written = match (&self.kind, registration.ownership) {
            (Kind::Configuration { .. }, _) => true,
            (Kind::Definition(_), Ownership::CaBundle) => false,
            (Kind::Definition(release), _) => release.webhook.converts() || release.upgraded.is_some(),
        };
        let is_ours = self.client_configs().any(|config| registration.endpoint.is_target_of(config));
        let theirs = self.client_configs().next().filter(|_| is_written && !is_ours)?;
        // Files that only add rules to a CRD may name its conversion webhook themselves.
        let Kind::Definition(release) = &self.kind else { return Some(theirs) };
        let kept = release.upgraded.as_ref().and_then(|next| next.pointer(CONVERSION_CONFIG));
        let is_kept = kept.is_some_and(|kept| endpoint::destination(kept) == endpoint::destination(theirs));
        (release.webhook.converts() || !is_kept).then_some(theirs)
    }

    pub fn plan(&self, registration: &Registration, published: &Published) -> Plan {
        match &self.kind {
            Kind::Definition(release) => {
                self.plan_definition(release, release.upgraded.as_ref(), registration, published)
            }
            Kind::Configuration { role, name, releases } => {
                let entries =
                    releases.iter().flat_map(|release| hooks::entries(release, *role, registration, &published.bundle));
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
                neighbours::set_hooks(&mut object, entries);
                Plan { object: Some(object), warning: None }
            }
        }
    }

    /// The CRD with these versions, or with its live ones, and with our conversion.
    pub fn plan_definition(
        &self,
        release: &Release,
        upgraded: Option<&Value>,
        registration: &Registration,
        published: &Published,
    ) -> Plan {
        let (webhook, endpoint) = (&release.webhook, &registration.endpoint);
        let managed = |mut crd: Value| {
            crd["metadata"]["annotations"][definition::MANAGED] = "true".into();
            crd
        };
        let (mut crd, warning) = match (registration.ownership, &self.live, upgraded) {
            (_, live, Some(upgraded)) => {
                let mut crd = managed(upgraded.clone());
                // Publishing the CA may have written the CRD since the upgrade was planned.
                if let Some(live) = live {
                    crd["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
                    crd["metadata"]["managedFields"] = live["metadata"]["managedFields"].clone();
                }
                (crd, None)
            }
            (_, None, _) => return Plan::refusal("it is not installed, and --manage-crd leaves that to someone else"),
            (Ownership::All | Ownership::Conversion, Some(live), _) => (
                live.clone(),
                release.declined.as_ref().map(|reason| format!("its schemas stay as they are: {reason}")),
            ),
            (Ownership::CaBundle, Some(live), _) => {
                let needs_us = webhook.converts() && definition::versions(live).count() > 1;
                if needs_us && !self.client_configs().any(|config| endpoint.is_target_of(config)) {
                    return Plan::refusal(format!(
                        "its conversion does not point at {}, so writes that could lose a field are refused",
                        endpoint.host()
                    ));
                }
                return Plan { object: None, warning: None };
            }
        };
        definition::set_conversion(&mut crd, webhook, endpoint, &published.bundle);
        let is_stale = |live: &Value| live.pointer(CONVERSION_CONFIG) != crd.pointer(CONVERSION_CONFIG);
        // Where someone else installs the CRD, an injector that writes our very bundle may stay.
        let must_go = upgraded.is_some() || self.live.as_ref().is_none_or(is_stale);
        if webhook.converts() && published.is_ours && must_go {
            definition::remove_injectors(&mut crd);
        }
        Plan { object: Some(crd), warning }
    }
}

impl Plan {
    pub fn refusal(warning: impl Into<String>) -> Self {
        Self { object: None, warning: Some(warning.into()) }
    }
}
