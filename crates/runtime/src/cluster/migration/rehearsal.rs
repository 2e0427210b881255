//! Trying whatever could stop a retirement halfway, before the versions stop being served.

use super::plan::Plan;
use super::rewrite::Rewriter;
use super::{Event, Migration, Outcome, patiently};
use crate::cluster::api::{Pages, object_name};
use crate::cluster::upgrade::Mentions;
use crate::cluster::{ClusterError, definition};

impl Migration<'_> {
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
        let failures =
            |event: Event<'_>| matches!(event, Event::Failed { .. }).then(|| (self.report)(event)).unwrap_or(());
        let plan = Plan { dry_run: true, report: &failures, ..self.plan(&crd).await? };
        self.rehearse_managers(&plan).await?;
        let (_, failed) = plan.mend_references(mentions, self.concurrency.max(1)).await;
        Ok((failed > 0).then_some(Outcome::ReferencesLeft { failed }))
    }

    async fn rehearse_managers(&self, plan: &Plan<'_>) -> Result<(), ClusterError> {
        let rewriter = Rewriter { plan, writes_all: false, fuller_versions: Vec::new() };
        let (mut all, mut failed) = (Pages::of_crd(&self.api, plan.crd, &plan.target().name), 0);
        while let Some(object) = all.next().await? {
            if let Err(error) = rewriter.moved_managers(&object).await {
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
