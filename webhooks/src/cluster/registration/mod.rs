//! Keeps the cluster pointing at the webhook and trusting it: CRDs, webhook configurations and their caBundles.
//!
//! Every replica runs the same loop with no leader. Each write carries the resourceVersion that it was planned from.

mod rollout;
mod target;
mod trust;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;
use serde_json::Value;
use time::OffsetDateTime;
use tokio::sync::Notify;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use self::rollout::{Rollout, RolloutWatch};
use self::target::{Kind, Plan, Target};
pub(crate) use self::trust::Trust;
use super::api::MANAGER;
use super::{Api, ClusterError, Endpoint, HookSettings, ObjectName, definition, endpoint};
use crate::server::tls::{Bundle, Certificates};
use crate::server::{Lifecycle, Metrics, Webhooks};

/// How long the API server and kube-proxy are given to act on a change.
const SETTLE: Duration = Duration::from_secs(1);
/// Watches tell of changes; this is for what only time brings, such as a CA's renewal.
const RESYNC: Duration = Duration::from_secs(30);
/// The least time between passes, which bounds the load if something keeps undoing our writes.
const SPACING: Duration = Duration::from_millis(200);

/// How much of each CRD is ours to write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ownership {
    All,
    Conversion,
    CaBundle,
}

pub(crate) struct Registration {
    pub endpoint: Endpoint,
    pub ownership: Ownership,
    /// The name of two configurations that an installer has made for us to fill. Else each CRD gets its own.
    pub configuration: Option<String>,
    pub settings: HookSettings,
    /// This replica's name among the Service's endpoints.
    pub pod: Option<String>,
}

pub(crate) struct Registrar {
    api: Api,
    registration: Registration,
    certificates: Certificates,
    trust: Trust,
    rollout: RolloutWatch,
    /// The bundle that is everywhere, and since when.
    confirmed: Option<(Bundle, Instant)>,
    /// By path, a fingerprint of what was last written. The API server fills in defaults, so objects cannot be compared.
    written: HashMap<String, u64>,
    warnings: HashMap<String, String>,
    watches: HashMap<String, AbortOnDropHandle<()>>,
    changed: Arc<Notify>,
    is_ready: bool,
}

impl Registrar {
    pub(crate) fn new(api: Api, registration: Registration, certificates: Certificates, trust: Trust) -> Self {
        certificates.wait_for_trust();
        Self {
            api,
            registration,
            certificates,
            trust,
            rollout: RolloutWatch::default(),
            confirmed: None,
            written: HashMap::new(),
            warnings: HashMap::new(),
            watches: HashMap::new(),
            changed: Arc::default(),
            is_ready: false,
        }
    }

    /// Turns the program ready once the cluster trusts it, and from then on only repairs.
    ///
    /// Returns only if the first registration of a URL is refused, when a person is there to read why. A pod keeps
    /// trying: its rights may be moments away, and it may be needed for conversion meanwhile.
    pub(crate) async fn run(mut self, webhooks: Webhooks, lifecycle: &Lifecycle, metrics: &Metrics) -> ClusterError {
        let errors = Counter::<u64>::default();
        metrics.register(
            "crdhook_registration_errors",
            "Failed tries to register or to publish the CA",
            errors.clone(),
        );
        let mut reloads = webhooks.changed();
        let mut last_error = None;
        loop {
            let outcome = self.pass(Target::all(&webhooks.current(), &self.registration)).await;
            lifecycle.set_ready(self.is_ready);
            let wait = match outcome {
                Ok(wait) => {
                    last_error = None;
                    wait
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
                () = self.changed.notified() => {}
                () = self.certificates.needs_trust() => {}
                Ok(()) = reloads.changed() => {}
            }
        }
    }

    /// Gives the time until the next pass is due.
    async fn pass(&mut self, mut targets: Vec<Target>) -> Result<Duration, ClusterError> {
        self.follow(&targets).await?;
        // Targets are read before the CA, so no bundle is overwritten on the strength of an older Secret.
        for target in &mut targets {
            target.live = self.api.get(&target.path).await?;
        }
        let ours = targets.iter().flat_map(Target::client_configs);
        let ours = ours.filter(|config| self.registration.endpoint.is_target_of(config));
        let published = ours.fold(Bundle::default(), |all, config| all.with(&endpoint::bundle_of(config)));
        let bundle = self.trust.bundle(&self.api, &self.certificates, &published).await?;
        let others = self.still_needed(&published, &bundle).await?;
        let bundle = bundle.with(&others);
        let is_trusted = self.publish(&mut targets, &bundle).await?;
        if is_trusted {
            // A Service has no endpoint until a pod is ready, so a pod cannot wait for the rest.
            self.is_ready |= self.service().is_some();
            self.use_trust(&bundle).await?;
        }
        let is_registered = self.register(&mut targets, if bundle.is_empty() { &published } else { &bundle }).await?;
        self.is_ready |= is_trusted && is_registered;
        let is_rotating = matches!(&self.trust, Trust::Shared(authority) if authority.is_rotating());
        Ok(if is_trusted && is_registered && !is_rotating && others.is_empty() { RESYNC } else { SETTLE })
    }

    /// Watches these targets and the Secret, and removes the configurations of CRDs that are no longer served.
    async fn follow(&mut self, targets: &[Target]) -> Result<(), ClusterError> {
        let mut paths: Vec<String> = targets.iter().map(|target| target.path.clone()).collect();
        if let Trust::Shared(authority) = &self.trust {
            paths.push(authority.path());
        }
        for path in Vec::from_iter(self.written.keys().filter(|path| !paths.contains(path)).cloned()) {
            if !path.starts_with(&definition::path("")) {
                self.api.delete(&path).await?;
            }
            self.written.remove(&path);
        }
        self.watches.retain(|path, _| paths.contains(path));
        for path in paths {
            let (api, changed) = (self.api.clone(), self.changed.clone());
            self.watches.entry(path.clone()).or_insert_with(|| {
                AbortOnDropHandle::new(tokio::spawn(async move { api.watch(&path, || changed.notify_one()).await }))
            });
        }
        Ok(())
    }

    /// The published CAs that we have no use for, for as long as a pod of another rollout may depend on them.
    /// That pod may get its certificate in another way, and may not be ready yet.
    async fn still_needed(&self, published: &Bundle, ours: &Bundle) -> Result<Bundle, ClusterError> {
        let others = published.without(ours).unexpired(OffsetDateTime::now_utc());
        let Some(service) = self.service().filter(|_| !ours.is_empty() && !others.is_empty()) else {
            return Ok(Bundle::default());
        };
        let replicas = endpoint::replicas(&self.api, service).await?;
        let only_ours = replicas.iter().all(|replica| rollout::is_sibling(replica, self.registration.pod.as_deref()));
        Ok(if only_ours { Bundle::default() } else { others })
    }

    /// Puts the bundle wherever we are called from, and says whether it has been there long enough to rely on.
    async fn publish(&mut self, targets: &mut [Target], bundle: &Bundle) -> Result<bool, ClusterError> {
        self.confirmed.take_if(|(confirmed, _)| confirmed != bundle);
        for target in targets {
            if let Some(object) = target.with_bundle(&self.registration.endpoint, bundle) {
                self.confirmed = None;
                target.live = Some(self.api.replace(&target.path, &object).await?);
                tracing::info!(object = target.path, "published the CA");
            }
        }
        let (_, since) = self.confirmed.get_or_insert_with(|| (bundle.clone(), Instant::now()));
        Ok(since.elapsed() >= SETTLE)
    }

    async fn use_trust(&mut self, bundle: &Bundle) -> Result<(), ClusterError> {
        self.certificates.trusted(bundle);
        let service = self.service().cloned();
        if let Trust::Shared(authority) = &mut self.trust {
            if let Some(signer) = authority.signer() {
                self.certificates.sign_with(signer, OffsetDateTime::now_utc())?;
            }
            authority.advance(&self.api, service.as_ref(), self.registration.pod.as_deref()).await?;
        }
        Ok(())
    }

    /// Writes hooks, versions and conversion, and says whether all is in place. One refusal holds up no other CRD.
    async fn register(&mut self, targets: &mut [Target], bundle: &Bundle) -> Result<bool, ClusterError> {
        let mut rollout = None;
        let mut outcome = Ok(true);
        for target in targets {
            let done = self.register_one(target, bundle, &mut rollout).await;
            outcome = outcome.and_then(|so_far| Ok(done? && so_far));
        }
        outcome
    }

    async fn register_one(
        &mut self,
        target: &mut Target,
        bundle: &Bundle,
        rollout: &mut Option<Rollout>,
    ) -> Result<bool, ClusterError> {
        let plan = if self.written.contains_key(&target.path) && target.leads_elsewhere(&self.registration.endpoint) {
            Plan::refusal("another installation has taken it over; restart this one to take it back")
        } else {
            target.plan(&self.registration, bundle)
        };
        self.warn_once(&target.path, plan.warning);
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
            let stored = match &target.live {
                None => self.api.create(&target.path, MANAGER, &object).await?,
                Some(_) => self.api.replace(&target.path, &object).await?,
            };
            if stored["metadata"]["resourceVersion"] != object["metadata"]["resourceVersion"] {
                tracing::info!(object = target.path, "registered");
            }
            self.written.insert(target.path.clone(), fingerprint(&object, &stored));
            target.live = Some(stored);
        }
        Ok(!is_definition || target.live.as_ref().is_some_and(definition::is_established))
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

    fn warn_once(&mut self, path: &str, warning: Option<String>) {
        match warning {
            Some(warning) if self.warnings.get(path) != Some(&warning) => {
                tracing::warn!(object = path, "{warning}");
                self.warnings.insert(path.to_owned(), warning);
            }
            Some(_) => {}
            None => drop(self.warnings.remove(path)),
        }
    }

    fn service(&self) -> Option<&ObjectName> {
        match &self.registration.endpoint {
            Endpoint::Service { service, .. } => Some(service),
            Endpoint::Url(_) => None,
        }
    }
}

/// Changes when what we want changes, or when anybody edits the live object's contents.
///
/// The generation will not do: a write raises it if it holds a field that the API server has turned off, as 1.30 has
/// `selectableFields`, so replicas would answer each other's writes for ever.
fn fingerprint(wanted: &Value, live: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    [&wanted["spec"], &wanted["webhooks"], &live["spec"], &live["webhooks"]].hash(&mut hasher);
    (definition::revision(wanted), definition::annotation(wanted, definition::MANAGED)).hash(&mut hasher);
    hasher.finish()
}
