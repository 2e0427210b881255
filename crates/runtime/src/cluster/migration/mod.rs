//! Rewrites every object of a CRD in its storage version, and only then lets the old versions go.

mod agreement;
mod checkpoint;
mod conversion;
mod metadata;
mod ownership;
mod plan;
mod preflight;
mod references;
mod report;
mod retirement;
mod rewrite;
mod stored;
mod translator;
mod usage;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};
use crdhook_core::Webhook;
use crdhook_schema::{Crd, Version};
use kube::Client;
use tokio::time::sleep;

use self::checkpoint::Checkpoint;
use self::plan::Plan;
pub use self::report::{Event, Outcome};
use self::translator::Translator;
pub use self::usage::Dependent;
use super::upgrade::mentions::{Mention, Mentions, Place};
use super::upgrade::standing::Versions;
use super::{Api, ClusterError, definition};

/// How often the objects are gone through before a CRD that keeps changing is given up on.
const ROUNDS: usize = 3;

/// The migration of one CRD's objects. Make one with [`new`](Self::new), change its fields, and [`run`](Self::run) it.
pub struct Migration<'a> {
    api: Api,
    webhook: &'a Webhook,
    /// Versions to stop serving, to move everything out of, and to remove from the CRD.
    pub retire: BTreeSet<String>,
    /// The paths of fields that may be lost with those versions, such as `spec.ports[*].legacy`. Retiring is refused
    /// while an object holds any other that no remaining version shows.
    pub drop: BTreeSet<String>,
    /// The paths of fields that may lose their managers, where no counterpart is found in the stored version.
    pub disown: BTreeSet<String>,
    /// Also move what names a version that is still served, if that is deprecated or older than the stored one.
    pub looks_ahead: bool,
    /// A [scan](Mentions::scan) that several migrations share. Without one, this makes its own.
    pub mentions: Option<&'a Mentions>,
    /// Refuse to retire a version that has a [`Dependent`].
    pub if_unused: bool,
    /// How long ago a user's last write in a version must be, for them to count as gone; 24 hours by default.
    pub unused_for: Duration,
    /// Try every write as a dry run, and change nothing.
    pub dry_run: bool,
    /// Go through the objects even if `storedVersions` says that there is no need.
    pub force: bool,
    /// First wait up to this long for the cluster's CRD to catch up with the webhook's, and as long for each API server.
    pub wait: Option<Duration>,
    /// How many objects to list at a time; 500 by default. Progress is saved after each page.
    pub page_size: u32,
    /// How many objects to write at once; 8 by default.
    pub concurrency: usize,
    /// Is told of the progress.
    pub report: &'a (dyn Fn(Event<'_>) + Sync),
}

impl<'a> Migration<'a> {
    /// A migration that retires nothing.
    pub fn new(client: &Client, webhook: &'a Webhook) -> Self {
        Self {
            api: Api::new(client.clone()),
            webhook,
            retire: BTreeSet::new(),
            drop: BTreeSet::new(),
            disown: BTreeSet::new(),
            looks_ahead: false,
            mentions: None,
            if_unused: false,
            unused_for: Duration::from_hours(24),
            dry_run: false,
            force: false,
            wait: None,
            page_size: 500,
            concurrency: 8,
            report: &|_| {},
        }
    }

    /// Whether the webhook or the cluster's CRD has this version, or had it until it was retired.
    pub async fn knows(&self, version: &str) -> Result<bool, ClusterError> {
        if self.webhook.crd().version(version).is_some() {
            return Ok(true);
        }
        let live = patiently(|| definition::installed(&self.api, self.name())).await?;
        Ok(live.is_some_and(|live| live.version(version).is_some() || definition::was_retired(&live.manifest, version)))
    }

    /// Rewrites every object, mends what names an old version, trims `storedVersions` and removes the retired versions.
    pub async fn run(&self) -> Result<Outcome, ClusterError> {
        let start = Instant::now();
        self.await_crd(start).await?;
        self.check_conversion(start).await?;
        self.check_usage().await?;
        let own_scan;
        let mentions = match self.mentions {
            Some(shared) => shared,
            None => {
                own_scan = Mentions::new(&[self.name().into()], true).with_cluster(&self.api, &[], &|_, _| {}).await;
                own_scan.not_checked().iter().for_each(|finding| (self.report)(Event::Left(finding)));
                &own_scan
            }
        };
        if let Some(outcome) = self.rehearse(mentions).await? {
            return Ok(outcome);
        }
        for round in 0..ROUNDS {
            if round > 0 {
                self.check_conversion(start).await?;
            }
            let crd = patiently(|| self.prepare()).await?;
            let plan = self.plan(&crd).await?;
            if self.is_done(&crd) {
                return self.mend_only(&plan, mentions).await;
            }
            let rewrite = async {
                plan.await_agreement().await?;
                self.rewrite_all(&plan, true).await
            };
            let (objects, failed) = tokio::select! {
                error = conversion::changed(&self.api, &crd) => return Err(error),
                outcome = rewrite => outcome?,
            };
            if failed > 0 {
                return Ok(Outcome::Incomplete { failed, objects });
            }
            if let (_, failed @ 1..) = plan.mend_references(mentions).await {
                return Ok(Outcome::ReferencesLeft { failed });
            }
            if !self.dry_run {
                if patiently(|| plan.dissent()).await?.is_some() {
                    // That server may have taken any of the writes, so none counts.
                    let start = Checkpoint::start(&crd, &self.retire);
                    patiently(|| start.save(&self.api, &crd)).await?;
                    continue;
                }
                self.await_hooks(&crd).await?;
            }
            if self.finish(&crd).await? {
                self.name_what_stays(&plan, mentions);
                let (storage, retiring) = (crd.storage_version().name.clone(), Vec::from_iter(self.retiring(&crd)));
                let (removed, left_to_remove) =
                    if definition::is_managed(&crd.manifest) { (retiring, vec![]) } else { (vec![], retiring) };
                return Ok(Outcome::Done { storage, objects, removed, left_to_remove });
            }
        }
        Err(ClusterError::State(format!("{} keeps changing; migrate again once it has settled", self.name())))
    }

    /// Moves only the managers and last applied manifests. Before several CRDs are migrated, this makes each one's objects
    /// safe to write to as dependents of the others. Whatever fails here fails again in [`run`](Self::run).
    pub async fn mend_managers(&self) -> Result<(), ClusterError> {
        let crd = patiently(|| self.read()).await?;
        let plan = self.plan(&crd).await?;
        let is_harmful =
            |(it, _): (&Mention, _)| matches!(it.place, Place::Manager(_)) && crd.version(&it.version).is_none();
        if self.mentions.is_some_and(|all| plan.versions.mentions(all).any(is_harmful)) {
            self.rewrite_all(&plan, false).await?;
        }
        Ok(())
    }

    async fn plan<'p>(&'p self, crd: &'p Crd) -> Result<Plan<'p>, ClusterError> {
        let paths = |all: &BTreeSet<String>| all.iter().map(|path| path.as_str().into()).collect();
        Ok(Plan {
            migration: self,
            api: &self.api,
            crd,
            versions: Versions::of(crd),
            translator: Translator::new(&self.api, self.webhook, crd, self.access_version(crd)?).await,
            dropped: paths(&self.drop),
            disowned: paths(&self.disown),
            dry_run: self.dry_run,
            report: self.report,
        })
    }

    /// For a CRD whose objects are all stored as they should be.
    async fn mend_only(&self, plan: &Plan<'_>, mentions: &Mentions) -> Result<Outcome, ClusterError> {
        let (objects, failed) = self.rewrite_all(plan, false).await?;
        let (references, references_left) = plan.mend_references(mentions).await;
        self.name_what_stays(plan, mentions);
        Ok(match (objects + references, failed, references_left) {
            (_, 1.., _) => Outcome::Incomplete { failed, objects },
            (_, _, 1..) => Outcome::ReferencesLeft { failed: references_left },
            (0, ..) => Outcome::AlreadyDone { storage: plan.versions.storage.clone() },
            (mended, ..) => Outcome::Mended { mended },
        })
    }

    /// Rules and targets come from someone's files, which would undo a change here.
    fn name_what_stays(&self, plan: &Plan<'_>, mentions: &Mentions) {
        let next = Crd::new(self.without_retired(plan.crd)).map(|crd| Versions::of(&crd));
        for (mention, holders) in plan.versions.mentions(mentions) {
            let effect = next.as_ref().ok().and_then(|next| next.effect(mention));
            if let (Place::Rule { .. } | Place::Target(_), Some(effect)) = (&mention.place, effect) {
                (self.report)(Event::Left(&plan.versions.describe(mention, holders, effect)));
            }
        }
    }

    fn name(&self) -> &str {
        &self.webhook.crd().name
    }

    async fn read(&self) -> Result<Crd, ClusterError> {
        definition::required(&self.api, self.name()).await
    }

    /// The versions to retire that the CRD still has.
    fn retiring(&self, crd: &Crd) -> BTreeSet<String> {
        &self.retire & &definition::names(&crd.manifest)
    }

    fn is_done(&self, crd: &Crd) -> bool {
        let is_migrated = definition::stored_versions(&crd.manifest) == [&crd.storage_version().name];
        is_migrated && self.retiring(crd).is_empty() && !self.force
    }

    /// The storage version if it can be, since that needs no conversion on the way in.
    fn access_version<'c>(&self, crd: &'c Crd) -> Result<&'c Version, ClusterError> {
        let storage = crd.storage_version();
        if self.retire.contains(&storage.name) {
            let why = format!("{} is the storage version; make another version that before retiring it", storage.name);
            return Err(self.refusal(&why));
        }
        let mut candidates = std::iter::once(storage).chain(&crd.versions);
        let found = candidates.find(|version| version.served && !self.retire.contains(&version.name));
        found.ok_or_else(|| self.refusal("no served version would be left to reach its objects through"))
    }

    fn refusal(&self, why: &str) -> ClusterError {
        ClusterError::State(format!("{}: {why}", self.name()))
    }
}

/// Tries again after conflicts and outages, for about half a minute: enough for an API server or a webhook to restart.
async fn patiently<T, F: Future<Output = Result<T, ClusterError>>>(
    attempt: impl FnMut() -> F,
) -> Result<T, ClusterError> {
    let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(200)).with_max_times(7);
    attempt.retry(pauses).when(ClusterError::is_passing).await
}

/// Looks every second until there is no obstacle. One that is left when `limit` has passed since `start` is the error.
async fn wait_out<F: Future<Output = Result<Option<ClusterError>, ClusterError>>>(
    start: Instant,
    limit: Duration,
    mut obstacle: impl FnMut() -> F,
) -> Result<(), ClusterError> {
    while let Some(error) = obstacle().await? {
        if start.elapsed() >= limit {
            return Err(error);
        }
        sleep(Duration::from_secs(1)).await;
    }
    Ok(())
}
