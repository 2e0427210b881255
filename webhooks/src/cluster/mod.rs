//! Work in a live cluster: publishing certificates, registering webhooks, migrating objects and diagnosing faults.

mod api;
mod authority;
pub(crate) mod definition;
pub(crate) mod doctor;
mod endpoint;
mod hooks;
pub(crate) mod migration;
mod registration;

use std::path::Path;

use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

pub(crate) use api::Api;
pub(crate) use authority::{Schedule, SharedAuthority};
pub(crate) use endpoint::{Endpoint, ObjectName};
pub(crate) use hooks::HookSettings;
pub(crate) use registration::{Ownership, Registrar, Registration, Trust};

use crate::server::tls::TlsError;

/// Something could not be done in the cluster.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClusterError {
    /// Neither a kubeconfig nor a pod's credentials could be used.
    #[error("no cluster to talk to: {0}; pass --kubeconfig or set KUBECONFIG")]
    Config(String),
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
    },
    /// The API server gave no answer.
    #[error("cannot {action}: no answer from the API server: {cause}")]
    #[non_exhaustive]
    Unreachable {
        /// What was asked.
        action: String,
        /// Why there was no answer.
        cause: String,
    },
    /// What the cluster holds does not allow the work to go on.
    #[error("{0}")]
    State(String),
    /// A certificate could not be made.
    #[error(transparent)]
    Tls(#[from] TlsError),
}

/// Makes a client from the given kubeconfig, else from `KUBECONFIG`, `~/.kube/config` or the pod's service account.
pub async fn connect(kubeconfig: Option<&Path>) -> Result<Client, ClusterError> {
    let unusable = |error: &dyn std::error::Error| ClusterError::Config(api::describe(error));
    let config = match kubeconfig {
        None => Config::infer().await.map_err(|error| unusable(&error))?,
        Some(path) => {
            let file = Kubeconfig::read_from(path).map_err(|error| unusable(&error))?;
            Config::from_custom_kubeconfig(file, &KubeConfigOptions::default())
                .await
                .map_err(|error| unusable(&error))?
        }
    };
    Client::try_from(config).map_err(|error| unusable(&error))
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
