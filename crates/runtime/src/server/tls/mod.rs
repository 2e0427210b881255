//! The certificate that the server shows: issued in memory or read from files, and replaced without a restart.

mod bundle;
mod files;
mod identity;
mod issue;
mod serving;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};

pub(crate) use bundle::Bundle;
#[cfg(feature = "cluster")]
pub(crate) use bundle::validity;
pub(crate) use issue::Authority;
pub use serving::Certificates;

/// A certificate could not be made or loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TlsError {
    /// A file is missing or does not hold what it should.
    #[error("{}: {problem}", path.display())]
    File {
        /// The file at fault.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// A key or certificate could not be made or used.
    #[error("{0}")]
    Certificate(String),
}

impl TlsError {
    fn file(path: &Path, problem: impl ToString) -> Self {
        Self::File { path: path.to_owned(), problem: problem.to_string() }
    }

    fn certificate(problem: impl ToString) -> Self {
        Self::Certificate(problem.to_string())
    }
}

impl Certificates {
    /// A TLS configuration that always shows the current certificate.
    ///
    /// With `client_ca`, a PEM file, a caller that shows a certificate must have it from one of those CAs. A caller
    /// may still show none, since the API server never does when it converts; the handler decides route by route.
    pub fn server_config(&self, client_ca: Option<&Path>) -> Result<Arc<ServerConfig>, TlsError> {
        let verifier = match client_ca {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(path) => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(files::certificates(path, &files::read(path)?)?);
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider())
                    .allow_unauthenticated()
                    .build()
                    .map_err(|error| TlsError::file(path, error))?
            }
        };
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(TlsError::certificate)?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(self.resolver());
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Arc::new(config))
    }
}

/// Named outright, so that it does not matter which providers the rest of a program links.
pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}

#[cfg(test)]
mod tests;
