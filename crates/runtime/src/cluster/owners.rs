//! Other installations for the same CRD: whether each is alive. A live one keeps the CRD.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use rustls::{CertificateError, ClientConfig};
use serde_json::Value;
use tokio::time::timeout;

use super::api::text;
use super::{Api, ClusterError, endpoint, webhook_client};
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
            None => answers(config).await == Some(true),
            Some((service, _)) => {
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
}

/// Whether something listens at the URL, and is not plainly a stranger that the caBundle does not trust.
async fn answers(config: &Value) -> Option<bool> {
    let Err(error) = certificate_expiry(config).await else { return Some(true) };
    Some(match error.get_ref()?.downcast_ref()? {
        rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::BadSignature) => {
            endpoint::bundle_of(config).is_empty()
        }
        other => matches!(other, rustls::Error::InvalidCertificate(_)),
    })
}

/// When the certificate of the webhook at this URL expires. Fails unless it answers, and the caBundle trusts it.
pub(super) async fn certificate_expiry(config: &Value) -> io::Result<DateTime<Utc>> {
    let url: http::Uri = text(&config["url"]).parse().map_err(io::Error::other)?;
    let client = ClientConfig::builder_with_provider(tls::provider())
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?;
    let client = client.with_root_certificates(endpoint::bundle_of(config).roots()).with_no_client_auth();
    let stream = timeout(PROBE_TIMEOUT, webhook_client::handshake(&url, &Arc::new(client).into())).await??;
    let leaf = stream.get_ref().1.peer_certificates().and_then(|chain| tls::validity(chain.first()?));
    leaf.map(|validity| validity.end).ok_or_else(|| io::Error::other("its certificate cannot be read"))
}
