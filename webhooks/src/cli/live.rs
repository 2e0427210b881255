//! What the commands that work on a live installation share.

use std::path::PathBuf;

use crdhook_runtime::cluster::{self, ClusterError};
use crdhook_runtime::server::Webhooks;
use kube::config::Kubeconfig;

use super::Failure;
use crate::{Crd, Webhook};

/// The flags that pick a cluster, as kubectl's do.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct KubeconfigArgs {
    /// The cluster to use [default: KUBECONFIG, ~/.kube/config, or the pod's own]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

#[derive(clap::Args)]
pub(super) struct ClusterArgs {
    #[command(flatten)]
    kubeconfig: KubeconfigArgs,
    /// Work on this CRD alone, given by its full name; may be repeated
    #[arg(long, value_name = "CRD")]
    only: Vec<String>,
}

impl KubeconfigArgs {
    /// A client for that cluster.
    pub async fn connect(&self) -> Result<kube::Client, ClusterError> {
        cluster::connect_with_context(self.kubeconfig.as_deref(), self.context.as_deref()).await
    }
}

impl ClusterArgs {
    pub async fn client(&self) -> Result<kube::Client, Failure> {
        self.kubeconfig.connect().await.map_err(Failure::faults)
    }

    /// The cluster, in words.
    pub fn context(&self) -> String {
        let file = self.kubeconfig.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        let name = self.kubeconfig.context.clone().or_else(|| file.ok()?.current_context);
        name.map_or("this pod's cluster".into(), |name| format!("the context {name:?}"))
    }

    pub fn select(&self, webhooks: &Webhooks) -> Result<Vec<Webhook>, Failure> {
        let all = webhooks.current();
        let names = Vec::from_iter(all.iter().map(|webhook| &*webhook.crd().name));
        if let Some(unknown) = self.only.iter().find(|name| !names.contains(&name.as_str())) {
            return Err(Failure::usage(format!("--only: {unknown:?} is not among {}", names.join(", "))));
        }
        Ok(all
            .iter()
            .filter(|each| !each.crd().is_foreign())
            .filter(|each| self.only.is_empty() || self.only.contains(&each.crd().name))
            .cloned()
            .collect())
    }
}

/// For a CRD that has no mappings here. Copying its objects would report losses that its own webhook does not have.
pub(super) fn require_conversion(crd: &Crd, remedies: &str) -> Result<(), Failure> {
    if crd.manifest["spec"]["conversion"]["strategy"] != "Webhook" || crd.versions.len() == 1 {
        return Ok(());
    }
    Err(Failure::usage(format!(
        "{} is converted by a webhook, and there is nothing to convert with: pass {remedies}",
        crd.name
    )))
}
