//! Evidence that every API server has taken up the CRD.
//!
//! Each follows the CRD through a watch of its own, and one that is behind goes on storing the old version, even for a
//! migration's writes. Discovery shows what a server stores, so it is asked over many connections for some seconds.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use crdhook_schema::Crd;
use futures::future::try_join_all;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::time::sleep;

use crate::cluster::api::items;
use crate::cluster::{Api, ClusterError};

/// The time that an API server itself allows for the others to see a change of a CRD.
pub(super) const WINDOW: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(500);
/// Each is a new connection. Behind a balancer, a window's worth all miss one server of three once in 100 million.
const SAMPLES: usize = 5;

pub(super) struct Agreement<'a> {
    pub api: &'a Api,
    pub crd: &'a Crd,
    /// A version that is served.
    pub access: &'a str,
    pub retire: &'a BTreeSet<String>,
}

impl Agreement<'_> {
    /// Waits until no server has dissented for `window`, and tells `waiting` why if one does.
    pub async fn reach(&self, window: Duration, limit: Duration, waiting: impl Fn(&str)) -> Result<(), ClusterError> {
        let start = Instant::now();
        let (mut since, mut told) = (start, false);
        loop {
            match self.dissent().await {
                Ok(None) if since.elapsed() >= window => return Ok(()),
                Ok(None) => {}
                Ok(Some(dissent)) if start.elapsed() > limit => {
                    let name = &self.crd.name;
                    return Err(ClusterError::State(format!("{name}: {dissent}; migrate again once it has caught up")));
                }
                Ok(Some(dissent)) => {
                    since = Instant::now() + PAUSE;
                    if !std::mem::replace(&mut told, true) {
                        waiting(&dissent);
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
        if self.sample(self.access).await?.iter().any(stores_another) {
            return Ok(Some(format!("an API server does not store {storage} yet")));
        }
        for version in self.crd.versions.iter().filter(|version| !version.served && self.retire.contains(&version.name))
        {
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
