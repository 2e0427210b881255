//! Other installations for the same CRD: a live one keeps it, and a dead one's hooks are cleared away.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crdhook_core::{Role, Webhook};
use rustls::pki_types::ServerName;
use rustls::{CertificateError, ClientConfig};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use crate::cluster::api::{items, text};
use crate::cluster::{Api, ClusterError, Endpoint, endpoint, hooks};
use crate::server::tls;

/// How long an installation whose pods all exist but are unready, as after a cluster's restart, still counts as alive.
const GRACE: Duration = Duration::from_secs(30);
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Owners {
    unready_since: HashMap<String, Instant>,
    /// The answers of this pass, since many hooks share an address.
    alive: HashMap<String, bool>,
}

impl Owners {
    pub fn start_pass(&mut self) {
        self.alive.clear();
    }

    /// Whether a webhook answers where this `clientConfig` leads.
    pub async fn is_alive(&mut self, api: &Api, config: &Value) -> Result<bool, ClusterError> {
        let address = endpoint::destination(config);
        if let Some(&known) = self.alive.get(&address) {
            return Ok(known);
        }
        let is_alive = match endpoint::service_of(config) {
            None => timeout(PROBE_TIMEOUT, answers(config)).await.is_ok_and(|answers| answers == Some(true)),
            Some(service) => {
                let replicas = endpoint::replicas(api, &service).await?;
                if replicas.is_empty() || replicas.iter().any(|replica| replica.ready) {
                    self.unready_since.remove(&address);
                    !replicas.is_empty()
                } else {
                    self.unready_since.entry(address.clone()).or_insert_with(Instant::now).elapsed() < GRACE
                }
            }
        };
        self.alive.insert(address, is_alive);
        Ok(is_alive)
    }

    /// Removes these CRDs' hooks that lead to a dead installation, since each fails every write. Says whether none
    /// that leads elsewhere is left.
    pub async fn sweep(&mut self, api: &Api, webhooks: &[Webhook], ours: &Endpoint) -> Result<bool, ClusterError> {
        let mut is_clear = true;
        for collection in [Role::Validate, Role::Mutate].map(hooks::collection) {
            for configuration in items(&api.list(&collection).await?["items"]) {
                let mut kept = Vec::new();
                for entry in items(&configuration["webhooks"]) {
                    let is_for_us = webhooks.iter().any(|webhook| hooks::is_named_for(entry, webhook.crd()));
                    let is_foreign = is_for_us && !ours.is_target_of(&entry["clientConfig"]);
                    if !is_foreign || self.is_alive(api, &entry["clientConfig"]).await? {
                        is_clear &= !is_foreign;
                        kept.push(entry.clone());
                    }
                }
                if kept.len() < items(&configuration["webhooks"]).count() {
                    let path = format!("{collection}/{}", text(&configuration["metadata"]["name"]));
                    let mut swept = configuration.clone();
                    swept["webhooks"] = kept.into();
                    api.replace(&path, &swept).await?;
                    tracing::warn!(object = path, "removed the hooks of an installation that no longer answers");
                }
            }
        }
        Ok(is_clear)
    }
}

/// Whether something listens at the URL, and is not plainly a stranger that the caBundle does not trust.
async fn answers(config: &Value) -> Option<bool> {
    let endpoint = Endpoint::parse_url(text(&config["url"])).ok()?;
    let socket = TcpStream::connect((endpoint.host(), endpoint.url_port().unwrap_or(443))).await.ok()?;
    let bundle = endpoint::bundle_of(config);
    let client = ClientConfig::builder_with_provider(tls::provider()).with_safe_default_protocol_versions().ok()?;
    let connector = TlsConnector::from(Arc::new(client.with_root_certificates(bundle.roots()).with_no_client_auth()));
    let Err(error) = connector.connect(ServerName::try_from(endpoint.host()).ok()?, socket).await else {
        return Some(true);
    };
    Some(match error.get_ref()?.downcast_ref()? {
        rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::BadSignature) => {
            bundle.is_empty()
        }
        other => matches!(other, rustls::Error::InvalidCertificate(_)),
    })
}
