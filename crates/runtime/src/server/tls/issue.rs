//! A certificate authority of our own, and the server certificates that it signs.

use std::fmt;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, Utc};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde::{Deserialize, Serialize};

use super::identity::Identity;
use super::{Bundle, TlsError, bundle};

/// Certificates start this long ago, for an API server whose clock is behind ours.
const CLOCK_SKEW: Duration = Duration::from_secs(3600);

/// A CA whose key is known to belong to its certificate.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Pem", into = "Pem")]
pub(crate) struct Authority {
    pem: Pem,
    anchor: Bundle,
    issued: DateTime<Utc>,
    expiry: DateTime<Utc>,
}

/// Stored in Secrets: see `cluster::authority::secret` before changing it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Pem {
    certificate: String,
    key: String,
}

impl Authority {
    pub(crate) fn generate(now: DateTime<Utc>, lifetime: Duration) -> Result<Self, TlsError> {
        let key = KeyPair::generate().map_err(TlsError::certificate)?;
        let mut params = CertificateParams::default();
        // Two CAs share a bundle during a rotation, and some verifiers try only the first with a matching subject.
        let id: String = params.key_identifier(&key).iter().take(4).map(|byte| format!("{byte:02x}")).collect();
        params.distinguished_name = subject(&format!("crdhook CA {id}"));
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        set_validity(&mut params, now, end(now, lifetime));
        let certificate = params.self_signed(&key).map_err(TlsError::certificate)?;
        Pem { certificate: certificate.pem(), key: key.serialize_pem() }.try_into()
    }

    /// The CA's certificate alone.
    pub(crate) fn anchor(&self) -> &Bundle {
        &self.anchor
    }

    pub(crate) fn expiry(&self) -> DateTime<Utc> {
        self.expiry
    }

    pub(crate) fn renewal(&self) -> DateTime<Utc> {
        renewal(self.issued, self.expiry)
    }

    /// A server certificate for host names and IP addresses, which does not outlive the CA.
    pub(super) fn issue(&self, names: &[String], now: DateTime<Utc>, lifetime: Duration) -> Result<Identity, TlsError> {
        let sign = || {
            let issuer = Issuer::from_ca_cert_pem(&self.pem.certificate, KeyPair::from_pem(&self.pem.key)?)?;
            let key = KeyPair::generate()?;
            let mut params = CertificateParams::new(names)?;
            params.distinguished_name = subject("crdhook");
            params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            params.use_authority_key_identifier_extension = true;
            set_validity(&mut params, now, end(now, lifetime).min(self.expiry));
            Ok::<_, rcgen::Error>((params.signed_by(&key, &issuer)?, key))
        };
        let (leaf, key) = sign().map_err(TlsError::certificate)?;
        Identity::new(vec![leaf.der().clone()], PrivateKeyDer::Pkcs8(key.serialize_der().into()), self.anchor.clone())
    }
}

/// Two thirds into a lifetime, which leaves a third for retries.
pub(super) fn renewal(issued: DateTime<Utc>, expiry: DateTime<Utc>) -> DateTime<Utc> {
    expiry - (expiry - issued) / 3
}

fn end(now: DateTime<Utc>, lifetime: Duration) -> DateTime<Utc> {
    /// The end of the year 9999, past which X.509 cannot count.
    const LAST_SECOND: i64 = 253_402_300_799;
    let seconds = now.timestamp().saturating_add_unsigned(lifetime.as_secs()).min(LAST_SECOND);
    DateTime::from_timestamp(seconds, 0).unwrap_or(now)
}

fn set_validity(params: &mut CertificateParams, now: DateTime<Utc>, end: DateTime<Utc>) {
    [params.not_before, params.not_after] = [now - CLOCK_SKEW, end].map(|time| SystemTime::from(time).into());
}

fn subject(common_name: &str) -> DistinguishedName {
    let mut name = DistinguishedName::new();
    name.push(DnType::CommonName, common_name);
    name
}

impl TryFrom<Pem> for Authority {
    type Error = TlsError;

    fn try_from(pem: Pem) -> Result<Self, TlsError> {
        let der = CertificateDer::from_pem_slice(pem.certificate.as_bytes()).map_err(TlsError::certificate)?;
        let key = PrivateKeyDer::from_pem_slice(pem.key.as_bytes()).map_err(TlsError::certificate)?;
        let valid = bundle::validity(&der).ok_or_else(|| TlsError::certificate("the CA is not valid X.509"))?;
        let Identity { anchors, .. } = Identity::new(vec![der.clone()], key, Bundle::of([der]))?;
        Ok(Self { pem, anchor: anchors, issued: end(valid.start, CLOCK_SKEW), expiry: valid.end })
    }
}

impl From<Authority> for Pem {
    fn from(authority: Authority) -> Self {
        authority.pem
    }
}

/// Leaves the key out.
impl fmt::Debug for Authority {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Authority").field("expiry", &self.expiry).finish_non_exhaustive()
    }
}
