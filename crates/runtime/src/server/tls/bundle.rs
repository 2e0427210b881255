//! Sets of trusted certificates, as a `caBundle` holds them.

use std::collections::BTreeSet;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chrono::{DateTime, Utc};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

/// Well-formed certificates in a fixed order, so that equal sets are written as equal bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Bundle(BTreeSet<Vec<u8>>);

impl Bundle {
    /// Skips whatever is not a certificate, as the API server does.
    pub(crate) fn from_pem(pem: &[u8]) -> Self {
        Self::of(CertificateDer::pem_slice_iter(pem).flatten())
    }

    pub(super) fn of<'a>(certificates: impl IntoIterator<Item = CertificateDer<'a>>) -> Self {
        Self(certificates.into_iter().filter(|der| validity(der).is_some()).map(|der| der.to_vec()).collect())
    }

    pub(crate) fn to_pem(&self) -> String {
        let mut pem = String::new();
        for der in &self.0 {
            pem.push_str("-----BEGIN CERTIFICATE-----\n");
            for line in der.chunks(48) {
                STANDARD.encode_string(line, &mut pem);
                pem.push('\n');
            }
            pem.push_str("-----END CERTIFICATE-----\n");
        }
        pem
    }

    pub(crate) fn roots(&self) -> RootCertStore {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.0.iter().map(|der| CertificateDer::from_slice(der)));
        roots
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn includes(&self, other: &Self) -> bool {
        self.0.is_superset(&other.0)
    }

    pub(crate) fn with(&self, other: &Self) -> Self {
        Self(&self.0 | &other.0)
    }

    pub(crate) fn without(&self, other: &Self) -> Self {
        Self(&self.0 - &other.0)
    }

    pub(crate) fn unexpired(&self, now: DateTime<Utc>) -> Self {
        Self(self.0.iter().filter(|der| validity(der).is_some_and(|valid| now < valid.end)).cloned().collect())
    }

    /// When the longest-lived certificate expires.
    pub(crate) fn expiry(&self) -> Option<DateTime<Utc>> {
        self.0.iter().filter_map(|der| validity(der)).map(|valid| valid.end).max()
    }
}

pub(crate) fn validity(der: &[u8]) -> Option<Range<DateTime<Utc>>> {
    let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
    let validity = certificate.validity();
    let [start, end] =
        [validity.not_before, validity.not_after].map(|time| DateTime::from_timestamp(time.timestamp(), 0));
    Some(start?..end?)
}

pub(super) fn is_self_issued(der: &[u8]) -> bool {
    x509_parser::parse_x509_certificate(der).is_ok_and(|(_, parsed)| parsed.subject() == parsed.issuer())
}
