//! What the commands that work on a live installation share.

use std::path::PathBuf;

use crdhook_runtime::cluster::upgrade::{self, is_named_by};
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
    pub(super) kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use [default: its current one]
    #[arg(long, value_name = "NAME")]
    pub(super) context: Option<String>,
}

#[derive(clap::Args)]
pub(super) struct ClusterArgs {
    #[command(flatten)]
    pub kubeconfig: KubeconfigArgs,
    /// Work on this CRD alone, given by its full name, or on the CRDs of this group; may be repeated
    #[arg(long, value_name = "CRD")]
    pub only: Vec<String>,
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

    /// The names of the cluster's own CRDs that are asked for.
    pub async fn installed(&self, client: &kube::Client) -> Result<Vec<String>, Failure> {
        let (names, unknown) = upgrade::select(client, &self.only).await.map_err(Failure::faults)?;
        unknown
            .first()
            .map_or(Ok(names), |name| Err(Failure::usage(format!("--only: the cluster has no CRD or group {name:?}"))))
    }

    pub fn select(&self, webhooks: &Webhooks) -> Result<Vec<Webhook>, Failure> {
        let all = webhooks.current();
        let names = Vec::from_iter(all.iter().map(|webhook| &*webhook.crd().name));
        if let Some(unknown) = self.only.iter().find(|name| !names.iter().any(|crd| is_named_by(crd, name))) {
            return Err(Failure::usage(format!("--only: {unknown:?} is not among {}", names.join(", "))));
        }
        Ok(all
            .iter()
            .filter(|each| !each.crd().is_foreign())
            .filter(|each| self.only.is_empty() || self.only.iter().any(|name| is_named_by(&each.crd().name, name)))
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
