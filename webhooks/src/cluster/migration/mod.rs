//! Rewrites every object of a CRD in its storage version, and only then lets the old versions go.

mod checkpoint;
mod rewrite;

use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::time::sleep;

use self::checkpoint::Checkpoint;
use self::rewrite::Rewriter;
use super::api::{collection, items, text};
use super::{Api, ClusterError, definition};
use crate::Crd;

/// Time for every API server to take up a CRD that has just changed. One that has not still writes the old version.
const SETTLE: Duration = Duration::from_secs(2);
/// How often the objects are gone through before a CRD that keeps changing is given up on.
const ROUNDS: usize = 3;
/// With [`patiently`]'s pauses, about half a minute: enough for an API server or a webhook to restart.
const TRIES: u32 = 8;

pub(crate) struct Migration<'a> {
    pub api: &'a Api,
    /// The CRD's name.
    pub name: &'a str,
    pub retire: BTreeSet<String>,
    pub dry_run: bool,
    /// Go through the objects even if `storedVersions` says that there is no need.
    pub force: bool,
    pub page_size: u32,
    pub concurrency: usize,
    pub report: &'a (dyn Fn(Event<'_>) + Sync),
}

pub(crate) enum Event<'a> {
    Resumed { done: u64 },
    Page { rewritten: u64, done: u64, remaining: Option<u64> },
    Failed { object: &'a str, error: &'a ClusterError },
}

pub(crate) enum Outcome {
    AlreadyDone {
        storage: String,
    },
    /// `left_to_remove` are retired versions of a CRD that someone else installs.
    Done {
        storage: String,
        objects: u64,
        removed: Vec<String>,
        left_to_remove: Vec<String>,
    },
    Incomplete {
        failed: u64,
        objects: u64,
    },
}

/// Whether the cluster's CRD has caught up with a program's, as it does once an upgrade has rolled out.
pub(crate) async fn is_installed(api: &Api, ours: &Crd) -> Result<bool, ClusterError> {
    let Some(live) = patiently(|| definition::installed(api, &ours.name)).await? else { return Ok(false) };
    let same_storage = live.storage_version().name == ours.storage_version().name;
    let (live_revision, our_revision) = (definition::revision(&live.manifest), definition::revision(&ours.manifest));
    let is_current = live_revision > our_revision || (live_revision == our_revision && same_storage);
    Ok(is_current && definition::is_established(&live.manifest))
}

impl Migration<'_> {
    pub(crate) async fn run(&self) -> Result<Outcome, ClusterError> {
        for _ in 0..ROUNDS {
            let crd = patiently(|| self.prepare()).await?;
            let storage = crd.storage_version().name.clone();
            let retiring = Vec::from_iter(self.retire.iter().filter(|name| crd.version(name).is_some()).cloned());
            if definition::stored_versions(&crd.manifest) == [&storage] && retiring.is_empty() && !self.force {
                return Ok(Outcome::AlreadyDone { storage });
            }
            sleep(SETTLE).await;
            let (objects, failed) = self.rewrite_all(&crd).await?;
            if failed > 0 {
                return Ok(Outcome::Incomplete { failed, objects });
            }
            if self.dry_run || self.finish(&crd).await? {
                let (removed, left_to_remove) = if is_managed(&crd) { (retiring, vec![]) } else { (vec![], retiring) };
                return Ok(Outcome::Done { storage, objects, removed, left_to_remove });
            }
        }
        Err(ClusterError::State(format!("{} keeps changing; migrate again once it has settled", self.name)))
    }

    async fn read(&self) -> Result<Crd, ClusterError> {
        let crd = definition::installed(self.api, self.name).await?;
        crd.ok_or_else(|| ClusterError::State(format!("{} is not installed in this cluster", self.name)))
    }

    /// Stops serving the versions to retire, so that no client adds managedFields entries behind the migration.
    async fn prepare(&self) -> Result<Crd, ClusterError> {
        let crd = self.read().await?;
        let refuse = |why: String| Err(ClusterError::State(format!("{}: {why}", self.name)));
        if self.retire.contains(&crd.storage_version().name) {
            let storage = &crd.storage_version().name;
            return refuse(format!("{storage} is the storage version; make another version that before retiring it"));
        }
        if self.access_version(&crd).is_none() {
            return refuse("no served version would be left to reach its objects through".into());
        }
        if self.retire.is_empty() || self.dry_run || !is_managed(&crd) {
            return Ok(crd);
        }
        let mut manifest = crd.manifest.clone();
        definition::set_retired(&mut manifest, &(&definition::retired(&crd.manifest) | &self.retire));
        definition::stop_serving(&mut manifest, &self.retire);
        self.api.replace(&definition::path(self.name), &manifest).await?;
        self.read().await
    }

    /// The storage version if it can be, since that needs no conversion on the way in.
    fn access_version<'c>(&self, crd: &'c Crd) -> Option<&'c crate::schema::Version> {
        let candidates = std::iter::once(crd.storage_version()).chain(&crd.versions);
        candidates.into_iter().find(|version| version.served && !self.retire.contains(&version.name))
    }

    /// Gives how many objects were rewritten, and how many could not be.
    async fn rewrite_all(&self, crd: &Crd) -> Result<(u64, u64), ClusterError> {
        let version = self.access_version(crd).unwrap_or(crd.storage_version());
        let rewriter = Rewriter { api: self.api, crd, version, retire: &self.retire, dry_run: self.dry_run };
        // While a version to retire is still served, an object that was clean an hour ago may not be now.
        let can_resume =
            !self.dry_run && !crd.versions.iter().any(|each| each.served && self.retire.contains(&each.name));
        let mut at = Checkpoint::start(crd, &self.retire);
        if can_resume && at.resume(crd) {
            (self.report)(Event::Resumed { done: at.done });
        }
        let (all, mut failed) = (collection(crd, &version.name, None), 0);
        loop {
            let page = patiently(|| self.api.page(&all, self.page_size, &at.token)).await?;
            let rewrites = Vec::from_iter(items(&page["items"]).map(|item| rewriter.rewrite(&item["metadata"])));
            let mut results = stream::iter(rewrites).buffer_unordered(self.concurrency);
            let mut rewritten = 0;
            while let Some(result) = results.next().await {
                match result {
                    Ok(()) => rewritten += 1,
                    Err((object, error)) => {
                        failed += 1;
                        (self.report)(Event::Failed { object: &object, error: &error });
                    }
                }
            }
            at.done += rewritten;
            at.token = text(&page["metadata"]["continue"]).to_owned();
            // Never past a failure, so that the next run meets that object again.
            if can_resume && failed == 0 && !at.token.is_empty() {
                patiently(|| at.save(self.api, crd)).await?;
            }
            let remaining = if at.token.is_empty() { Some(0) } else { page["metadata"]["remainingItemCount"].as_u64() };
            (self.report)(Event::Page { rewritten, done: at.done, remaining });
            if at.token.is_empty() {
                return Ok((at.done, failed));
            }
        }
    }

    /// Trims `storedVersions` and removes the retired versions; or says that the CRD is no longer the one migrated.
    async fn finish(&self, migrated: &Crd) -> Result<bool, ClusterError> {
        let path = definition::path(self.name);
        let trim = || async {
            let now = self.read().await?.manifest;
            if identity(&now) != identity(&migrated.manifest) {
                return Ok(false);
            }
            let patch = json!({
                "metadata": {"resourceVersion": now["metadata"]["resourceVersion"]},
                "status": {"storedVersions": [migrated.storage_version().name]},
            });
            self.api.merge(&format!("{path}/status"), &patch, false).await.map(|_| true)
        };
        let tidy = || async {
            let crd = self.read().await?;
            let mut manifest = crd.manifest.clone();
            Checkpoint::clear(&mut manifest);
            if is_managed(&crd) {
                definition::retain_versions(&mut manifest, |name| !self.retire.contains(name));
                if definition::versions(&manifest).count() == 1 {
                    manifest["spec"]["conversion"] = json!({"strategy": "None"});
                }
            }
            if manifest != crd.manifest {
                self.api.replace(&path, &manifest).await?;
            }
            Ok(true)
        };
        Ok(patiently(trim).await? && patiently(tidy).await?)
    }
}

fn is_managed(crd: &Crd) -> bool {
    definition::annotation(&crd.manifest, definition::MANAGED) == "true"
}

/// The same for as long as the CRD's spec, and so its storage version, has not changed.
fn identity(crd: &Value) -> String {
    format!("{}/{}", text(&crd["metadata"]["uid"]), crd["metadata"]["generation"])
}

/// Tries again after conflicts and outages.
async fn patiently<T, F>(mut attempt: impl FnMut() -> F) -> Result<T, ClusterError>
where
    F: Future<Output = Result<T, ClusterError>>,
{
    for tried in 1..TRIES {
        match attempt().await {
            Err(error) if error.is_passing() => sleep(Duration::from_millis(100 << tried)).await,
            outcome => return outcome,
        }
    }
    attempt().await
}
