//! The changes that a migration makes to the CRD itself, and what must hold before a version leaves it.

use std::time::{Duration, Instant};

use crdhook_schema::Crd;
use serde_json::{Value, json};

use super::checkpoint::{Checkpoint, identity};
use super::{Event, Migration, patiently, wait_out};
use crate::cluster::api::{items, text};
use crate::cluster::{ClusterError, definition, hooks};

/// A running webhook follows within a second or two.
const PATIENCE: Duration = Duration::from_secs(30);

impl Migration<'_> {
    /// Stops serving the versions to retire, so that no client adds managedFields entries behind the migration.
    pub(super) async fn prepare(&self) -> Result<Crd, ClusterError> {
        let crd = self.read().await?;
        self.access_version(&crd)?;
        // One that is gone already is noted too, so that the webhook does not put it back.
        let retire = &self.retiring(&crd) | &(&self.retire & &definition::names(&self.webhook.crd().manifest));
        if retire.is_empty() || self.dry_run || !definition::is_managed(&crd.manifest) {
            return Ok(crd);
        }
        let mut manifest = crd.manifest.clone();
        definition::add_listed(&mut manifest, definition::RETIRED, &retire);
        definition::stop_serving(&mut manifest, &retire);
        self.api.replace(&definition::path(self.name()), &manifest).await?;
        self.read().await
    }

    /// Waits until no defaults or validations hang on the versions alone: a hook whose version is gone is never called.
    pub(super) async fn await_hooks(&self, crd: &Crd) -> Result<(), ClusterError> {
        let is_leaving = |name: &str| self.retire.contains(name) && crd.version(name).is_some_and(|it| !it.served);
        let start = Instant::now();
        for hook in self.webhook.hooks().iter().filter(|hook| !hook.exact && is_leaving(&hook.version)) {
            let is_stranded = |entry: &Value| {
                entry["name"] == *hook.name && items(&entry["rules"][0]["apiVersions"]).all(|it| is_leaving(text(it)))
            };
            let collection = hooks::collection(hook.role);
            let stranded = || async {
                let configurations = patiently(|| self.api.get(&collection)).await?;
                let mut entries = items(&configurations["items"]).flat_map(|each| items(&each["webhooks"]));
                let why = format!(
                    "removing {} would switch {} off; start this release of the webhook, and migrate again",
                    hook.version, hook.name
                );
                Ok(entries.any(is_stranded).then_some(ClusterError::State(why)))
            };
            wait_out(start, PATIENCE, stranded).await?;
        }
        Ok(())
    }

    /// Trims `storedVersions` and removes the retired versions; or says that the CRD is no longer the one migrated.
    pub(super) async fn finish(&self, migrated: &Crd) -> Result<bool, ClusterError> {
        let path = definition::path(self.name());
        let trim = || async {
            let now = self.read().await?.manifest;
            if identity(&now) != identity(&migrated.manifest) {
                return Ok(false);
            }
            let patch = json!({
                "metadata": {"resourceVersion": now["metadata"]["resourceVersion"]},
                "status": {"storedVersions": [migrated.storage_version().name]},
            });
            self.api.merge(&format!("{path}/status"), &patch, self.dry_run).await.map(|_| true)
        };
        let tidy = || async {
            let crd = self.read().await?;
            let manifest = self.tidied(&crd);
            if manifest != crd.manifest && !self.dry_run {
                self.api.replace(&path, &manifest).await?;
            }
            Ok(true)
        };
        let is_finished = patiently(trim).await? && patiently(tidy).await?;
        let (stored, storage) = (definition::stored_versions(&migrated.manifest), &migrated.storage_version().name);
        let trimmed = (stored.len() > 1).then(|| format!("storedVersions from {} to {storage}", stored.join(", ")));
        let removed = self.retiring(migrated).into_iter().filter(|_| definition::is_managed(&migrated.manifest));
        let changes = trimmed.into_iter().chain(removed.map(|version| format!("the CRD to have no {version}")));
        changes.filter(|_| is_finished).for_each(|change| (self.report)(Event::ChangedCrd { change: &change }));
        Ok(is_finished)
    }

    /// The CRD as the migration leaves it. The versions of one that someone else installs stay.
    pub(super) fn tidied(&self, crd: &Crd) -> Value {
        let mut manifest = crd.manifest.clone();
        if !definition::is_managed(&manifest) {
            definition::add_listed(&mut manifest, definition::CLEARED, &self.retiring(crd));
        } else {
            manifest = self.without_retired(crd);
            definition::add_listed(&mut manifest, definition::RETIRED, &self.retiring(crd));
            if definition::versions(&manifest).count() == 1 {
                manifest["spec"]["conversion"] = json!({"strategy": "None"});
            }
        }
        Checkpoint::clear(&mut manifest);
        manifest
    }

    pub(super) fn without_retired(&self, crd: &Crd) -> Value {
        let mut manifest = crd.manifest.clone();
        definition::retain_versions(&mut manifest, |name| !self.retire.contains(name));
        manifest
    }
}
