//! The way from a validator to the cluster that its program serves.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crdhook_runtime::cluster::ClusterError;
use tokio::sync::OnceCell;

use super::KubeconfigArgs;

/// The client of the cluster that a [`Program`](super::Program) serves, for validators that look something up.
///
/// Webhooks are built before the flags are known, so a validator keeps a clone of this and asks when it is called.
#[derive(Clone, Default)]
pub struct ClusterClient(Arc<(OnceLock<KubeconfigArgs>, OnceCell<kube::Client>)>);

impl ClusterClient {
    /// The client that `serve` uses. Under any other subcommand this fails, so that `check` never touches a cluster.
    pub async fn get(&self) -> Result<kube::Client, ClusterError> {
        let (kubeconfig, client) = &*self.0;
        let offline = || ClusterError::State("only `serve` looks anything up in the cluster".into());
        let kubeconfig = kubeconfig.get().ok_or_else(offline)?;
        client.get_or_try_init(|| kubeconfig.connect()).await.cloned()
    }

    pub(super) fn use_cluster(&self, kubeconfig: KubeconfigArgs) {
        self.0.0.get_or_init(|| kubeconfig);
    }
}

impl fmt::Debug for ClusterClient {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ClusterClient").finish_non_exhaustive()
    }
}
