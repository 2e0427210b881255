//! The certificate on show, and when it is replaced.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::Duration;

use chrono::{DateTime, Utc};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio::sync::Notify;

use super::files::Files;
use super::identity::Identity;
use super::{Authority, Bundle, TlsError, issue};
use crate::panics::lock;
use crate::server::Metrics;

const REFRESH_INTERVAL: Duration = Duration::from_secs(1);
/// A CA made in memory ends with its process, so it only has to outlast any process.
const UNSHARED_CA_LIFETIME: Duration = Duration::from_hours(10 * 365 * 24);

/// The server's certificate, which [`keep_fresh`](Self::keep_fresh) renews or reloads. Clones share it.
#[derive(Clone)]
pub struct Certificates(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    /// Apart from the state, so that a handshake never waits for a file or a signature.
    resolver: Arc<Resolver>,
    new_anchors: Notify,
    expiry: Family<[(&'static str, &'static str); 1], Gauge>,
}

struct State {
    source: Source,
    served: Option<Identity>,
    /// Loaded, but from a CA that callers do not trust yet.
    waiting: Option<Identity>,
    waits_for_trust: bool,
}

enum Source {
    Issued { authority: Option<Authority>, names: Vec<String>, lifetime: Duration, renewal: DateTime<Utc> },
    Files(Files),
}

#[derive(Debug, Default)]
struct Resolver(RwLock<Option<Arc<CertifiedKey>>>);

impl Certificates {
    /// Issues certificates of the given lifetime, for host names and IP addresses, from a new CA kept in memory.
    pub fn in_memory(names: Vec<String>, lifetime: Duration) -> Result<Self, TlsError> {
        let (certificates, now) = (Self::unsigned(names, lifetime), Utc::now());
        certificates.sign_with(&Authority::generate(now, UNSHARED_CA_LIFETIME)?, now)?;
        Ok(certificates)
    }

    /// Reads `tls.crt` and `tls.key` from a folder, and `ca.crt` if it is there.
    pub fn from_folder(folder: &Path) -> Result<Self, TlsError> {
        Self::from_files(folder, Path::new("tls.crt"), Path::new("tls.key"))
    }

    /// As [`from_folder`](Self::from_folder), with other names for the certificate and the key.
    pub fn from_files(folder: &Path, certificate: &Path, key: &Path) -> Result<Self, TlsError> {
        let certificates = Self::new(Source::Files(Files::new(folder, certificate, key)));
        certificates.refresh(Utc::now())?;
        Ok(certificates)
    }

    /// The CA certificates that a caller must trust, as PEM. Empty for files that do not name their CA.
    pub fn ca_pem(&self) -> String {
        self.anchors().to_pem()
    }

    /// Exports when the certificate and its CA expire.
    pub fn register_metrics(&self, metrics: &Metrics) {
        let help = "When the serving certificate and its CA expire, in seconds since 1970";
        metrics.register("crdhook_certificate_expiry_timestamp_seconds", help, self.0.expiry.clone());
    }

    /// Renews or reloads the certificate for as long as it is polled. After a fault the last good one stays on show.
    pub async fn keep_fresh(self) {
        loop {
            tokio::time::sleep(REFRESH_INTERVAL).await;
            if let Err(error) = self.refresh(Utc::now()) {
                tracing::warn!(%error, "keeping the last good certificate");
            }
        }
    }

    /// Shows nothing until [`sign_with`](Self::sign_with) gives it a CA.
    pub(crate) fn unsigned(names: Vec<String>, lifetime: Duration) -> Self {
        Self::new(Source::Issued { authority: None, names, lifetime, renewal: DateTime::UNIX_EPOCH })
    }

    /// Switches to a certificate from this CA, unless it already signs.
    pub(crate) fn sign_with(&self, signer: &Authority, now: DateTime<Utc>) -> Result<(), TlsError> {
        if let Source::Issued { authority, renewal, .. } = &mut lock(&self.0.state).source
            && authority.as_ref() != Some(signer)
        {
            (*authority, *renewal) = (Some(signer.clone()), now);
        }
        self.refresh(now)
    }

    /// From now on, files from a new CA are held back until [`trusted`](Self::trusted) names that CA.
    pub(crate) fn wait_for_trust(&self) {
        lock(&self.0.state).waits_for_trust = true;
    }

    /// Says what every caller now trusts.
    pub(crate) fn trusted(&self, bundle: &Bundle) {
        let mut state = lock(&self.0.state);
        if let Some(identity) = state.waiting.take_if(|waiting| bundle.includes(&waiting.anchors)) {
            self.show(&mut state, identity);
        }
    }

    /// The CAs of the newest certificate, be it on show or held back.
    pub(crate) fn anchors(&self) -> Bundle {
        let state = lock(&self.0.state);
        state.waiting.as_ref().or(state.served.as_ref()).map(|newest| newest.anchors.clone()).unwrap_or_default()
    }

    /// The CAs of the certificate on show.
    pub(crate) fn served_anchors(&self) -> Option<Bundle> {
        lock(&self.0.state).served.as_ref().map(|served| served.anchors.clone())
    }

    /// Resolves once a certificate is being held back.
    pub(crate) async fn needs_trust(&self) {
        self.0.new_anchors.notified().await;
    }

    pub(super) fn resolver(&self) -> Arc<dyn ResolvesServerCert> {
        self.0.resolver.clone()
    }

    pub(super) fn refresh(&self, now: DateTime<Utc>) -> Result<(), TlsError> {
        let state = &mut *lock(&self.0.state);
        match &mut state.source {
            Source::Issued { authority: Some(authority), names, lifetime, renewal } if *renewal <= now => {
                let identity = authority.issue(names, now, *lifetime)?;
                *renewal = issue::renewal(now, identity.expiry);
                self.show(state, identity);
            }
            Source::Issued { .. } => {}
            Source::Files(files) => {
                let loaded = files.load_if_changed()?;
                let is_new = loaded.is_some();
                let Some(identity) = loaded.or_else(|| state.waiting.take()) else { return Ok(()) };
                let old_is_safer = |old: &Identity| now < old.expiry && !old.anchors.includes(&identity.anchors);
                if state.waits_for_trust && state.served.as_ref().is_some_and(old_is_safer) {
                    state.waiting = Some(identity);
                    if is_new {
                        self.0.new_anchors.notify_one();
                    }
                } else {
                    self.show(state, identity);
                }
            }
        }
        Ok(())
    }

    fn show(&self, state: &mut State, identity: Identity) {
        tracing::info!(expires = %identity.expiry, "serving a new certificate");
        for (label, expiry) in [("serving", Some(identity.expiry)), ("ca", identity.anchors.expiry())] {
            if let Some(expiry) = expiry {
                self.0.expiry.get_or_create(&[("certificate", label)]).set(expiry.timestamp());
            }
        }
        *self.0.resolver.0.write().unwrap_or_else(PoisonError::into_inner) = Some(identity.key.clone());
        (state.served, state.waiting) = (Some(identity), None);
    }

    fn new(source: Source) -> Self {
        Self(Arc::new(Shared {
            state: Mutex::new(State { source, served: None, waiting: None, waits_for_trust: false }),
            resolver: Arc::default(),
            new_anchors: Notify::new(),
            expiry: Family::default(),
        }))
    }
}

impl ResolvesServerCert for Resolver {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
