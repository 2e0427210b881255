//! A certificate chain with its key.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use super::{Bundle, TlsError, bundle, provider};

#[derive(Clone, Debug)]
pub(super) struct Identity {
    pub key: Arc<CertifiedKey>,
    /// What a caller must trust to accept the chain; empty where that is not known.
    pub anchors: Bundle,
    pub expiry: DateTime<Utc>,
}

impl Identity {
    pub fn new(
        chain: Vec<CertificateDer<'static>>,
        key: PrivateKeyDer<'static>,
        anchors: Bundle,
    ) -> Result<Self, TlsError> {
        let validity = chain.first().and_then(|leaf| bundle::validity(leaf));
        let expiry = validity.ok_or_else(|| TlsError::certificate("the certificate is not valid X.509"))?.end;
        let key = CertifiedKey::from_der(chain, key, &provider()).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => TlsError::certificate("the key does not belong to the certificate"),
            other => TlsError::certificate(other),
        })?;
        Ok(Self { key: Arc::new(key), anchors, expiry })
    }
}
