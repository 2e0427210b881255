//! Keeps the cluster pointing at the webhook and trusting it: CRDs, webhook configurations and their caBundles.
//!
//! Every replica runs the same loop with no leader. Each write carries the resourceVersion that it was planned from.

mod contention;
mod gate;
mod mirror;
mod neighbours;
mod policy;
mod publication;
mod refresh;
mod rollout;
mod serving;
mod target;
mod trust;
mod writer;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use crdhook_core::Webhook;
use prometheus_client::metrics::counter::Counter;
use serde_json::Value;
use tokio::time::sleep;

use self::gate::{Gate, Hold};
use self::policy::Policies;
pub use self::policy::crd_policy;
use self::publication::Publication;
use self::refresh::Refresher;
use self::rollout::{Rollout, RolloutWatch};
pub(super) use self::serving::Serving;
use self::serving::is_same;
use self::target::{Kind, Published, Target};
pub(super) use self::trust::Trust;
use self::writer::Writer;
use super::{Api, ClusterError, ObjectName, Registration, definition, endpoint, traffic};
use crate::server::tls::Certificates;
use crate::server::{Lifecycle, Metrics};

/// How long the API server and kube-proxy are given to act on a change.
const SETTLE: Duration = Duration::from_secs(1);
/// Watches tell of changes; this is for what only time brings, such as a CA's renewal.
const RESYNC: Duration = Duration::from_secs(30);
/// The least time between passes.
const SPACING: Duration = Duration::from_millis(200);

pub(super) struct Registrar {
    api: Api,
    registration: Registration,
    serving: Serving,
    publication: Publication,
    writer: Writer,
    gate: Gate,
    rollout: RolloutWatch,
    /// By path, a fingerprint of what was last written. The API server fills in defaults, so objects cannot be compared.
    written: HashMap<String, u64>,
    policies: Policies,
    refresher: Refresher,
    is_ready: bool,
}

impl Registrar {
    pub fn new(
        api: Api,
        registration: Registration,
        serving: Serving,
        certificates: Certificates,
        trust: Trust,
    ) -> Self {
        Self {
            writer: Writer::new(api.clone()),
            publication: Publication::new(api.clone(), registration.clone(), certificates, trust),
            api,
            registration,
            serving,
            gate: Gate::default(),
            rollout: RolloutWatch::default(),
            written: HashMap::new(),
            policies: Policies::default(),
            refresher: Refresher::default(),
            is_ready: false,
        }
    }

    /// Turns the program ready once the cluster trusts it and the release is safe, and from then on only repairs.
    ///
    /// Returns only if the first registration of a URL is refused, when a person is there to read why. A pod keeps
    /// trying: its rights may be moments away, and it may be needed for conversion meanwhile.
    pub async fn run(mut self, lifecycle: &Lifecycle, metrics: &Metrics) -> ClusterError {
        let errors: Counter =
            metrics.new_metric("crdhook_registration_errors", "Failed tries to register or to publish the CA");
        self.serving.live.register_metrics(metrics);
        let mut reloads = self.serving.offered.changed();
        let mut last_error = None;
        loop {
            let outcome = self.pass(&self.serving.offered.current()).await;
            lifecycle.set_ready(self.is_ready);
            let wait = match outcome {
                Ok(is_settled) => {
                    last_error = None;
                    if is_settled { RESYNC } else { SETTLE }
                }
                // Another replica was first.
                Err(error) if error.code() == Some(409) => Duration::ZERO,
                Err(error) if !self.is_ready && self.service().is_none() && !error.is_passing() => return error,
                Err(error) => {
                    errors.inc();
                    if last_error.replace(error.to_string()) != last_error {
                        tracing::warn!(%error, "registration failed, and will be tried until it works");
                    }
                    2 * SETTLE
                }
            };
            sleep(SPACING).await;
            tokio::select! {
                () = sleep(wait.saturating_sub(SPACING)) => {}
                () = self.writer.mirror.changed() => {}
                () = self.publication.needs_trust() => {}
                () = self.serving.live.news() => {}
                Ok(()) = reloads.changed() => self.gate.reloaded(),
            }
        }
    }

    /// Says whether all is in place, with nothing to wait for.
    async fn pass(&mut self, offered: &[Webhook]) -> Result<bool, ClusterError> {
        self.follow(offered).await?;
        self.gate.owners.start_pass();
        // Targets are read before the CA, so no bundle is overwritten on the strength of an older Secret.
        let releases = self.serving.releases(offered, &mut self.writer, &self.registration).await?;
        let mut targets = Target::all(&releases, &self.registration);
        for target in &mut targets {
            target.live = match &target.kind {
                Kind::Definition(release) => release.live.clone(),
                Kind::Configuration { .. } => self.writer.mirror.get(&target.path).await?,
            };
        }
        self.serving.follow(&targets, &self.gate, &self.registration);
        let published = self.publication.publish(&mut targets, &mut self.writer).await?;
        self.writer.confirm(&mut targets).await?;
        if !self.is_ready && !self.is_safe(&targets).await? {
            return Ok(false);
        }
        // A Service has no endpoint until a pod is ready, so a pod cannot wait for the rest.
        self.is_ready |= published.is_trusted && self.service().is_some();
        // An installer that makes the webhook configurations makes the policy too, and removes it when it uninstalls.
        if self.registration.configuration.is_none() {
            self.policies.apply(&self.api, &releases).await?;
        }
        let is_registered = self.register(&mut targets, &published).await?;
        if is_registered && published.is_trusted {
            self.refresher.follow(&self.api, &releases, &self.registration.endpoint);
        }
        self.is_ready |= published.is_trusted && is_registered;
        self.record_traffic(&targets).await?;
        Ok(is_registered && published.is_settled && self.writer.is_confirmed())
    }

    /// Watches these webhooks' objects and the Secret, and removes the configurations of CRDs that are no longer served.
    async fn follow(&mut self, webhooks: &[Webhook]) -> Result<(), ClusterError> {
        let mut paths = Target::paths(webhooks, &self.registration);
        paths.extend(self.publication.secret());
        for path in Vec::from_iter(self.written.keys().filter(|path| !paths.contains(path)).cloned()) {
            if !path.starts_with(&definition::path("")) {
                self.api.delete(&path).await?;
            }
            self.written.remove(&path);
        }
        self.writer.mirror.follow(&paths);
        // A stage of a rotation ends on the evidence that a bundle is everywhere, which a lagging watch cannot give.
        if self.publication.is_rotating() {
            paths.iter().for_each(|path| self.writer.mirror.forget(path));
        }
        Ok(())
    }

    /// Whether this release may take calls. If not it registers nothing, and whatever serves now goes on serving.
    async fn is_safe(&mut self, targets: &[Target]) -> Result<bool, ClusterError> {
        let mut is_safe = true;
        for target in targets {
            let mut obstacle = self.obstacle(target).await?;
            // Objects that a dead installation converted cannot be read, and so not tried, until we take its place.
            if let (None, Kind::Definition(release)) = (&obstacle, &target.kind)
                && release.risky_change().is_some()
                && target.would_displace(&self.registration).is_none()
                && !self.is_needed(targets).await?
            {
                obstacle = self.gate.hold(&self.api, release).await.as_ref().map(Hold::to_string);
            }
            if obstacle.is_none() {
                obstacle = gate::unguarded(&self.api, target, &self.registration).await?;
            }
            is_safe &= obstacle.is_none();
            self.writer.warn_once(&target.path, "ready", obstacle.map(|reason| format!("staying unready: {reason}")));
        }
        Ok(is_safe)
    }

    /// Why this object must be left alone.
    async fn obstacle(&mut self, target: &Target) -> Result<Option<String>, ClusterError> {
        if let Kind::Definition(release) = &target.kind
            && let Some(reason) = gate::unconvertible(release, &self.registration)
        {
            return Ok(Some(reason.to_string()));
        }
        if !self.written.contains_key(&target.path) && self.registration.take_over {
            return Ok(None);
        }
        // A pod may be unable to reach a URL that the API server can, and the two would take turns for ever.
        let by_url = target.would_displace(&self.registration).is_some_and(|theirs| theirs["url"].is_string());
        if by_url && self.service().is_some() && self.written.contains_key(&target.path) {
            return Ok(Some("another installation has taken it over; restart this one to take it back".into()));
        }
        self.gate.owner(&self.api, target, &self.registration).await
    }

    /// Whether the cluster calls us and nobody else answers. Then objects cannot be read or mended until we do.
    async fn is_needed(&self, targets: &[Target]) -> Result<bool, ClusterError> {
        let mut configs = targets.iter().flat_map(Target::client_configs);
        let is_called = configs.any(|config| self.registration.endpoint.is_target_of(config));
        let Some(service) = self.service().filter(|_| is_called) else { return Ok(is_called) };
        Ok(!endpoint::replicas(&self.api, service).await?.iter().any(|replica| replica.ready))
    }

    /// Writes hooks, versions and conversion, and says whether all is in place. One refusal holds up no other CRD.
    async fn register(&mut self, targets: &mut [Target], published: &Published) -> Result<bool, ClusterError> {
        let mut rollout = None;
        let mut outcome = Ok(true);
        for target in targets {
            let done = self.register_one(target, published, &mut rollout).await;
            outcome = outcome.and_then(|so_far| Ok(done? && so_far));
        }
        outcome
    }

    async fn register_one(
        &mut self,
        target: &mut Target,
        published: &Published,
        rollout: &mut Option<Rollout>,
    ) -> Result<bool, ClusterError> {
        let obstacle = self.obstacle(target).await?;
        if obstacle.is_some() {
            self.writer.warn_once(&target.path, "plan", obstacle);
            return Ok(false);
        }
        let plan = target.plan(&self.registration, published);
        self.writer.warn_once(&target.path, "plan", plan.warning);
        let Some(object) = plan.object else { return Ok(true) };
        let is_definition = matches!(target.kind, Kind::Definition(_));

        if target.live.as_ref().is_none_or(|live| self.written.get(&target.path) != Some(&fingerprint(&object, live))) {
            let needed = match &target.live {
                // A new CRD has no objects and no callers to fail.
                None if is_definition => Rollout::NoneReady,
                _ if !is_definition && target.client_configs().next().is_none() => Rollout::Mixed,
                _ => Rollout::Complete,
            };
            if needed > Rollout::NoneReady && self.rollout(rollout).await? < needed {
                return Ok(false);
            }
            if self.holds_back(target, published).await? {
                return Ok(false);
            }
            if !self.writer.write(target, &object, "registered").await? {
                return Ok(false);
            }
            self.written.extend(target.live.iter().map(|stored| (target.path.clone(), fingerprint(&object, stored))));
            // The next pass has the server convert for the new schemas.
            if matches!(&target.kind, Kind::Definition(release) if !is_same(&release.serving, &release.webhook) && release.upgraded.is_some())
            {
                return Ok(false);
            }
        }
        Ok(!is_definition || target.live.as_ref().is_some_and(definition::is_established))
    }

    /// Whether the CRD's upgrade must wait for its objects. The live versions are served meanwhile, since objects can
    /// be neither tried nor mended otherwise.
    async fn holds_back(&mut self, target: &mut Target, published: &Published) -> Result<bool, ClusterError> {
        let Kind::Definition(release) = &target.kind else { return Ok(false) };
        let conversion = |crd: &Value| crd.pointer(definition::CONVERSION_CONFIG).cloned();
        let live_conversion = target.live.as_ref().and_then(conversion);
        if live_conversion.is_some() && !published.is_trusted && release.risky_change().is_some() {
            return Ok(true);
        }
        let hold = self.gate.hold(&self.api, release).await;
        self.writer.warn_once(&target.path, "trial", hold.as_ref().map(Hold::to_string));
        let Some(hold) = hold else { return Ok(false) };
        self.is_ready |= published.is_trusted && matches!(hold, Hold::Harmful(_)) && release.can_serve_live_crd();
        let as_it_is = target.plan_definition(release, None, &self.registration, published).object;
        if let Some(crd) = as_it_is.filter(|crd| conversion(crd) != live_conversion) {
            self.writer.write(target, &crd, "registered").await?;
        }
        Ok(true)
    }

    async fn record_traffic(&mut self, targets: &[Target]) -> Result<(), ClusterError> {
        for target in targets {
            if let (Kind::Definition(release), Some(live)) = (&target.kind, &target.live)
                && let Some(crd) = traffic::recorded(live, &self.serving.live.traffic(release.name()))
            {
                self.writer.mirror.forget(&target.path);
                self.api.replace(&target.path, &crd).await?;
            }
        }
        Ok(())
    }

    /// Asks at most once in a pass.
    async fn rollout(&mut self, known: &mut Option<Rollout>) -> Result<Rollout, ClusterError> {
        let Some(service) = self.service() else { return Ok(Rollout::Complete) };
        if let Some(known) = known {
            return Ok(*known);
        }
        let replicas = endpoint::replicas(&self.api, service).await?;
        Ok(*known.insert(self.rollout.observe(&replicas, self.registration.pod.as_deref(), Instant::now())))
    }

    fn service(&self) -> Option<&ObjectName> {
        self.registration.endpoint.service()
    }
}

/// Changes when what we want changes, or when anybody edits the live object's contents.
///
/// The generation will not do: a write raises it if it holds a field that the API server has turned off, as 1.30 has
/// `selectableFields`, so replicas would answer each other's writes for ever.
fn fingerprint(wanted: &Value, live: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    [&wanted["spec"], &wanted["webhooks"], &live["spec"], &live["webhooks"]].hash(&mut hasher);
    let annotations = [definition::MANAGED, definition::BYPASSED].map(|key| definition::annotation(wanted, key));
    (definition::revision(wanted), annotations).hash(&mut hasher);
    hasher.finish()
}
