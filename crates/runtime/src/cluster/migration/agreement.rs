//! Evidence that every API server has taken up the CRD.
//!
//! Each follows the CRD through a watch of its own, and one that is behind goes on storing the old version, even for a
//! migration's writes. Discovery shows what a server stores, so it is asked over many connections for some seconds.

use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use crdhook_schema::Crd;
use futures::future::try_join_all;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::time::sleep;

use super::Event;
use super::plan::Plan;
use crate::cluster::ClusterError;
use crate::cluster::api::items;

/// The time that an API server itself allows for the others to see a change of a CRD.
const WINDOW: Duration = Duration::from_secs(5);
/// How long an API server that is behind is waited for, unless [`wait`](super::Migration::wait) says otherwise.
const CATCH_UP: Duration = Duration::from_mins(2);
const PAUSE: Duration = Duration::from_millis(500);
/// Each is a new connection. Behind a balancer, a window's worth all miss one server of three once in 100 million.
const SAMPLES: usize = 5;

impl Plan<'_> {
    /// Waits until no server has dissented for a whole window, and reports why if one does.
    pub async fn await_agreement(&self) -> Result<(), ClusterError> {
        let window = if self.dry_run { Duration::ZERO } else { WINDOW };
        let (start, limit) = (Instant::now(), self.migration.wait.unwrap_or(CATCH_UP));
        let (mut since, mut told) = (start, false);
        loop {
            match self.dissent().await {
                Ok(None) if since.elapsed() >= window => return Ok(()),
                Ok(None) => {}
                Ok(Some(dissent)) if start.elapsed() > limit => {
                    return Err(self.migration.refusal(&format!("{dissent}; migrate again once it has caught up")));
                }
                Ok(Some(dissent)) => {
                    since = Instant::now() + PAUSE;
                    if !std::mem::replace(&mut told, true) {
                        (self.report)(Event::Waiting { reason: &dissent });
                    }
                }
                Err(error) if error.is_passing() && start.elapsed() <= limit => since = Instant::now() + PAUSE,
                Err(error) => return Err(error),
            }
            sleep(PAUSE).await;
        }
    }

    /// What some API server does that it should not.
    pub async fn dissent(&self) -> Result<Option<String>, ClusterError> {
        let Crd { group, kind, .. } = self.crd;
        let storage = &self.crd.storage_version().name;
        let hash = STANDARD.encode(&Sha256::digest(format!("{group}/{storage}/{kind}"))[..8]);
        let stores_another =
            |seen: &Option<Value>| seen.as_ref().is_none_or(|resource| resource["storageVersionHash"] != hash);
        if self.sample(&self.target().name).await?.iter().any(stores_another) {
            return Ok(Some(format!("an API server does not store {storage} yet")));
        }
        for version in self.crd.versions.iter().filter(|it| !it.served && self.migration.retire.contains(&it.name)) {
            if self.sample(&version.name).await?.iter().any(Option::is_some) {
                return Ok(Some(format!("an API server still serves {}", version.name)));
            }
        }
        Ok(None)
    }

    /// The resource as discovery lists it in that version, on each of several connections.
    async fn sample(&self, version: &str) -> Result<Vec<Option<Value>>, ClusterError> {
        let path = format!("/apis/{}/{version}", self.crd.group);
        let lists = try_join_all((0..SAMPLES).map(|_| self.api.get_and_close(&path))).await?;
        let find =
            |list: Value| items(&list["resources"]).find(|resource| resource["name"] == *self.crd.plural).cloned();
        Ok(lists.into_iter().map(|list| list.and_then(find)).collect())
    }
}
