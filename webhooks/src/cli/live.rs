//! What the commands that work on a live installation share.

use std::path::PathBuf;

use super::Failure;
use crate::Webhook;
use crate::cluster::{self, Api};
use crate::server::Webhooks;

#[derive(clap::Args)]
pub(super) struct ClusterArgs {
    /// The cluster to use [default: KUBECONFIG, ~/.kube/config, or the pod's own]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Work on this CRD alone, given by its full name; may be repeated
    #[arg(long, value_name = "CRD")]
    only: Vec<String>,
}

impl ClusterArgs {
    pub async fn connect(&self) -> Result<Api, Failure> {
        self.client().await.map(Api::new)
    }

    pub async fn client(&self) -> Result<kube::Client, Failure> {
        cluster::connect(self.kubeconfig.as_deref()).await.map_err(Failure::faults)
    }

    pub fn select(&self, webhooks: &Webhooks) -> Result<Vec<Webhook>, Failure> {
        let all = webhooks.current();
        let names = Vec::from_iter(all.iter().map(|webhook| &*webhook.crd().name));
        if let Some(unknown) = self.only.iter().find(|name| !names.contains(&name.as_str())) {
            return Err(Failure::usage(format!("--only: {unknown:?} is not among {}", names.join(", "))));
        }
        Ok(all.iter().filter(|each| self.only.is_empty() || self.only.contains(&each.crd().name)).cloned().collect())
    }
}
