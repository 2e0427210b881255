//! Rewrites the objects whose saved data this release has a place for in the stored version.
//!
//! Reading in the stored version calls no webhook, so until an object is written that version does not show such data.

use std::collections::HashMap;
use std::sync::Arc;

use backon::{ExponentialBuilder, Retryable};
use crdhook_core::Webhook;
use crdhook_schema::panics;
use serde_json::json;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::SETTLE;
use super::serving::is_same;
use crate::cluster::api::{Pages, object_name, object_path};
use crate::cluster::release::Release;
use crate::cluster::{Api, ClusterError, Endpoint, definition};

/// By CRD, the webhook for which the objects have been gone through, or are being.
#[derive(Default)]
pub(super) struct Refresher(HashMap<String, (Webhook, AbortOnDropHandle<()>)>);

impl Refresher {
    /// Starts on each CRD whose rules or schemas have changed since the last call.
    pub fn follow(&mut self, api: &Api, releases: &[Arc<Release>], ours: &Endpoint) {
        self.0.retain(|_, (webhook, _)| releases.iter().any(|release| is_same(&release.serving, webhook)));
        for release in releases.iter().filter(|it| it.webhook.converts() && it.other_conversion(ours).is_none()) {
            let Some(live) = &release.live else { continue };
            let storage = definition::storage(live);
            if definition::served(live).contains(storage) && !self.0.contains_key(release.name()) {
                let task = tokio::spawn(keep_trying(api.clone(), release.serving.clone(), storage.to_owned()));
                self.0.insert(release.name().into(), (release.serving.clone(), AbortOnDropHandle::new(task)));
            }
        }
    }
}

async fn keep_trying(api: Api, webhook: Webhook, storage: String) {
    sleep(SETTLE / 2).await;
    let pauses = ExponentialBuilder::new().with_min_delay(SETTLE).with_max_times(5);
    let attempt = || refresh(&api, &webhook, &storage);
    if let Err(error) = attempt.retry(pauses).when(ClusterError::is_passing).await {
        let crd = &webhook.crd().name;
        tracing::warn!(crd, %error, "{storage} may not show saved fields until their objects are written");
    }
}

async fn refresh(api: &Api, webhook: &Webhook, storage: &str) -> Result<(), ClusterError> {
    let crd = webhook.crd();
    let mut all = Pages::of_crd(api, crd, storage);
    while let Some(object) = all.next().await? {
        let metadata = &object["metadata"];
        for version in panics::catch(|| webhook.versions_to_update_in(&object)).unwrap_or_default() {
            // The guard and conversion do the moving, so no content is sent and no concurrent edit can be undone.
            match api.merge(&object_path(crd, &version.name, metadata), &json!({}), false).await {
                Err(error) if error.is_passing() => return Err(error),
                Err(error) if error.code() != Some(404) => {
                    tracing::warn!(object = object_name(metadata), %error, "its saved fields do not show in {storage}");
                }
                _ => {}
            }
        }
    }
    Ok(())
}
