//! The choice of where the server's certificate comes from.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::authority::{Schedule, SharedAuthority};
use super::registration::Trust;
use super::{Endpoint, ObjectName};
use crate::server::tls::{Certificates, TlsError};

/// Where [`Serve`](super::Serve) gets its certificate.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum CertificateSource {
    /// It issues and renews its own.
    SelfManaged(SelfManaged),
    /// Something else, such as cert-manager, keeps one in files.
    Files(CertificateFiles),
}

/// Certificates that the server issues itself.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SelfManaged {
    /// The Secret through which replicas share the CA. By default it has the Service's name and `-ca`; with no
    /// Service, the CA stays in memory.
    pub secret: Option<ObjectName>,
    /// How long each certificate holds; 24 hours by default. It is renewed after two thirds of that.
    pub certificate_lifetime: Duration,
    /// How long a shared CA holds; 10 years by default. It is rotated after two thirds of that.
    pub ca_lifetime: Duration,
    /// The pause between the stages of a CA's rotation; 30 seconds by default.
    pub rotation_pause: Duration,
}

/// A folder with a certificate, its key and perhaps `ca.crt`, which are reloaded when they change.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CertificateFiles {
    /// Such as a mounted TLS Secret.
    pub folder: PathBuf,
    /// The certificate's name in the folder; `tls.crt` by default.
    pub certificate: PathBuf,
    /// The key's name in the folder; `tls.key` by default.
    pub key: PathBuf,
}

impl CertificateFiles {
    /// `tls.crt` and `tls.key` in this folder.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), certificate: "tls.crt".into(), key: "tls.key".into() }
    }
}

impl CertificateSource {
    pub(super) fn load(
        &self,
        endpoint: Option<&Endpoint>,
        listening: IpAddr,
    ) -> Result<(Certificates, Trust), TlsError> {
        let &SelfManaged { ref secret, certificate_lifetime, ca_lifetime, rotation_pause: pause } = match self {
            Self::SelfManaged(settings) => settings,
            Self::Files(CertificateFiles { folder, certificate, key }) => {
                return Ok((Certificates::from_files(folder, certificate, key)?, Trust::Files(None)));
            }
        };
        let mut names = Vec::from_iter(endpoint.map(Endpoint::host));
        names.extend(["localhost", "127.0.0.1", "::1"].map(String::from));
        names.extend((!listening.is_unspecified()).then(|| listening.to_string()));
        names.sort();
        names.dedup();
        let secret = endpoint.and_then(|endpoint| {
            let beside = |service: &ObjectName| ObjectName { name: format!("{}-ca", service.name), ..service.clone() };
            secret.clone().or_else(|| endpoint.service().map(beside))
        });
        let Some(secret) = secret else {
            return Ok((Certificates::in_memory(names, certificate_lifetime)?, Trust::InMemory));
        };
        let authority = SharedAuthority::new(secret, Schedule { ca_lifetime, certificate_lifetime, pause });
        Ok((Certificates::unsigned(names, certificate_lifetime), Trust::Shared(authority.into())))
    }
}

impl Default for CertificateSource {
    fn default() -> Self {
        SelfManaged::default().into()
    }
}

impl Default for SelfManaged {
    fn default() -> Self {
        const YEAR: Duration = Duration::from_hours(8766);
        Self {
            secret: None,
            certificate_lifetime: Duration::from_hours(24),
            ca_lifetime: 10 * YEAR,
            rotation_pause: Duration::from_secs(30),
        }
    }
}

impl From<SelfManaged> for CertificateSource {
    fn from(settings: SelfManaged) -> Self {
        Self::SelfManaged(settings)
    }
}

impl From<CertificateFiles> for CertificateSource {
    fn from(files: CertificateFiles) -> Self {
        Self::Files(files)
    }
}
