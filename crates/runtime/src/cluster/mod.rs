//! Work in a live cluster: [`Serve`] answers it, with certificates and registration; [`migration`] rewrites its objects;
//! [`doctor`] diagnoses it.

mod api;
mod authority;
mod certificates;
mod connect;
mod conversion_webhook;
mod definition;
mod difference;
pub mod doctor;
mod endpoint;
mod examples;
mod hooks;
pub mod migration;
mod owners;
mod reader;
mod registration;
mod release;
mod secure_metrics;
mod serve;
mod settings;
mod traffic;
mod trial;
pub mod upgrade;
mod versions;
pub mod webhook_client;

use std::error::Error;

use crdhook_schema::message::with_sources;

use self::api::Api;
pub use self::certificates::{CertificateFiles, CertificateSource, SelfManaged};
pub use self::connect::{Connection, connect, connect_with_context};
pub use self::definition::manifest as crd_manifest;
pub use self::endpoint::{Endpoint, ObjectName, ParseError};
pub use self::registration::crd_policy;
pub use self::secure_metrics::SecureMetrics;
pub use self::serve::{Serve, ServeError};
pub use self::settings::{FailurePolicy, Ownership, Registration};
use crate::server::tls::TlsError;

/// Something could not be done in the cluster.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClusterError {
    /// Neither a kubeconfig nor a pod's credentials could be used.
    #[error("no cluster to talk to: {}; pass --kubeconfig or set KUBECONFIG", with_sources(&**.0))]
    Config(#[source] Box<dyn Error + Send + Sync>),
    /// The API server answered with an error.
    #[error("cannot {action}: {message}")]
    #[non_exhaustive]
    Refused {
        /// What was asked, such as `read /api/v1/namespaces/default`.
        action: String,
        /// The HTTP status.
        code: u16,
        /// The API server's words.
        message: String,
        /// Its whole answer, usually a `Status`.
        status: Box<serde_json::Value>,
    },
    /// The API server gave no answer.
    #[error("cannot {action}: no answer from the API server: {}", with_sources(&**source))]
    #[non_exhaustive]
    Unreachable {
        /// What was asked.
        action: String,
        /// Why there was no answer.
        source: Box<dyn Error + Send + Sync>,
    },
    /// What the cluster holds does not allow the work to go on.
    #[error("{0}")]
    State(String),
    /// A certificate could not be made.
    #[error(transparent)]
    Tls(#[from] TlsError),
}

impl ClusterError {
    fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// Whether the same request may well succeed a moment later.
    fn is_passing(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Refused { code: 409 | 429 | 500.., .. })
    }
}
