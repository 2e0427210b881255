//! What is checked and tried before a migration changes anything, so that it does not stop halfway.

use std::time::Instant;

use crdhook_schema::Crd;

use super::plan::Plan;
use super::{Event, Migration, Outcome, conversion, patiently, usage, wait_out};
use crate::cluster::api::{Pages, object_name};
use crate::cluster::trial::{self, Change};
use crate::cluster::upgrade::Mentions;
use crate::cluster::{ClusterError, definition};

impl Migration<'_> {
    /// With [`wait`](Self::wait), a rollout is given that long since `start` to bring this program's CRD.
    pub(super) async fn await_crd(&self, start: Instant) -> Result<(), ClusterError> {
        let Some(limit) = self.wait else { return Ok(()) };
        let lag = || async {
            let live = patiently(|| definition::installed(&self.api, self.name())).await?;
            let is_behind = live.is_none_or(|live| !has_caught_up(&live, self.webhook.crd()));
            let why = format!("{} is still older than this program's; run doctor", self.name());
            Ok(is_behind.then_some(ClusterError::State(why)))
        };
        wait_out(start, limit, lag).await
    }

    /// With [`wait`](Self::wait), a rollout is given that long since `start` to bring the right conversion.
    pub(super) async fn check_conversion(&self, start: Instant) -> Result<(), ClusterError> {
        let mismatch = || async {
            let crd = patiently(|| self.read()).await?;
            if self.is_done(&crd) {
                return Ok(None);
            }
            let why = patiently(|| conversion::mismatch(&self.api, self.webhook, &crd)).await?;
            Ok(why.map(|why| self.refusal(&why)))
        };
        wait_out(start, self.wait.unwrap_or_default(), mismatch).await
    }

    pub(super) async fn check_usage(&self) -> Result<(), ClusterError> {
        let crd = patiently(|| self.read()).await?;
        let (access, retiring) = (&*self.access_version(&crd)?.name, self.retiring(&crd));
        if retiring.is_empty() {
            return Ok(());
        }
        let survey = || usage::survey(&self.api, self.webhook, (&crd, access), &retiring, self.unused_for);
        let dependents = patiently(survey).await?;
        dependents.iter().for_each(|(version, by)| (self.report)(Event::InUse { version, by }));
        if let Some((version, _)) = dependents.first().filter(|_| self.if_unused) {
            return Err(self.refusal(&format!("{version} is still in use, so nothing was changed")));
        }
        if !self.webhook.converts() && crd.manifest.pointer(definition::CONVERSION_CONFIG).is_some() {
            // Another webhook's CRD is not changed here. Ours would be, with the fields that it has saved for that version.
            let why = "crdhook installs this CRD, so retiring a version needs its rules";
            return if definition::is_managed(&crd.manifest) { Err(self.refusal(why)) } else { Ok(()) };
        }
        patiently(|| self.check_stranded_fields(&crd)).await
    }

    /// Fails if objects hold a field that only the versions to retire show, and that is not to be dropped.
    async fn check_stranded_fields(&self, crd: &Crd) -> Result<(), ClusterError> {
        let Some(mut change) = Change::new(self.webhook, &crd.manifest, &self.without_retired(crd)) else {
            return Ok(());
        };
        change.dropped.extend(self.drop.iter().map(|path| path.as_str().into()));
        let mut harmed = trial::run(&self.api, &change).await?;
        // The migration itself clears the managers away.
        harmed.retain(|harm| harm.lost_path().is_some());
        let Some(lost) = harmed.describe() else { return Ok(()) };
        let flags = Vec::from_iter(harmed.lost_paths().into_iter().map(|path| format!("--drop '{path}'"))).join(" ");
        Err(self.refusal(&format!(
            "nothing was changed, because {lost}; give each field a place in a version that stays, or pass {flags}"
        )))
    }

    /// Gives an outcome if the migration must not begin.
    pub(super) async fn rehearse(&self, mentions: &Mentions) -> Result<Option<Outcome>, ClusterError> {
        let crd = patiently(|| self.read()).await?;
        if self.retiring(&crd).is_empty() || !definition::is_managed(&crd.manifest) {
            return Ok(None);
        }
        let objections = patiently(|| async {
            let crd = self.read().await?;
            definition::objections(&self.api, self.name(), &self.tidied(&crd)).await
        });
        if let Some(objection) = objections.await?.first() {
            return Err(self.refusal(&format!(
                "nothing was changed, because the API server would refuse the CRD without the retired versions: \
                 {objection}"
            )));
        }
        let failures = |event: Event<'_>| {
            if let Event::Failed { .. } = event {
                (self.report)(event);
            }
        };
        let plan = Plan { dry_run: true, report: &failures, ..self.plan(&crd).await? };
        self.rehearse_managers(&plan).await?;
        let (_, failed) = plan.mend_references(mentions).await;
        Ok((failed > 0).then_some(Outcome::ReferencesLeft { failed }))
    }

    async fn rehearse_managers(&self, plan: &Plan<'_>) -> Result<(), ClusterError> {
        let (mut all, mut failed) = (Pages::of_crd(&self.api, plan.crd, &plan.target().name), 0);
        while let Some(object) = all.next().await? {
            if let Err(error) = plan.moved_managers(&object).await {
                failed += 1;
                (self.report)(Event::Failed { object: &object_name(&object["metadata"]), error: &error });
            }
        }
        if failed == 0 {
            Ok(())
        } else {
            Err(self.refusal(&format!("nothing was changed, because the managers of {failed} objects cannot be moved")))
        }
    }
}

/// Whether the cluster's CRD has caught up with a program's, as it does once an upgrade has rolled out.
fn has_caught_up(live: &Crd, ours: &Crd) -> bool {
    let same_storage = live.storage_version().name == ours.storage_version().name;
    let (live_revision, our_revision) = (definition::revision(&live.manifest), definition::revision(&ours.manifest));
    let is_current = live_revision > our_revision || (live_revision == our_revision && same_storage);
    is_current && definition::is_established(&live.manifest)
}
