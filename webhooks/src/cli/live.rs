//! What the commands that work on a live installation share.

use std::path::PathBuf;

use crdhook_runtime::cluster::upgrade::{self, is_named_by};
use crdhook_runtime::cluster::{self, ClusterError};
use crdhook_runtime::server::Webhooks;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, ListParams, ObjectMeta};
use kube::config::Kubeconfig;
use serde_json::Value;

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

/// Every object of the CRD in this version, each after `trim` has dropped what is not needed of it.
pub(super) async fn list(
    client: &kube::Client,
    crd: &Crd,
    version: &str,
    trim: impl Fn(&mut ObjectMeta),
) -> kube::Result<Vec<Value>> {
    let kind = GroupVersionKind::gvk(&crd.group, version, &crd.kind);
    let api = Api::<DynamicObject>::all_with(client.clone(), &ApiResource::from_gvk_with_plural(&kind, &crd.plural));
    let (mut objects, mut next) = (Vec::new(), Some(ListParams::default().limit(500)));
    while let Some(page) = next {
        let list = api.list(&page).await?;
        next = list.metadata.continue_.filter(|token| !token.is_empty()).map(|token| page.continue_token(&token));
        for mut object in list.items {
            trim(&mut object.metadata);
            objects.push(serde_json::to_value(object).map_err(kube::Error::SerdeError)?);
        }
    }
    Ok(objects)
}

pub(super) fn cannot_read(what: &str, error: &kube::Error) -> Failure {
    Failure::faults(format!("cannot read {what} from the cluster: {error}"))
}

/// For where no other webhook converts. With no mappings here, copying the objects would report losses that the CRD's own
/// webhook does not have.
pub(super) fn require_conversion(webhook: &Webhook) -> Result<(), Failure> {
    let crd = webhook.crd();
    if webhook.converts() || crd.manifest["spec"]["conversion"]["strategy"] != "Webhook" || crd.versions.len() == 1 {
        return Ok(());
    }
    let advice = "pass --rules, --webhook URL or --cluster";
    Err(Failure::usage(format!(
        "{} is converted by a webhook, and there is nothing to convert with: {advice}",
        crd.name
    )))
}
