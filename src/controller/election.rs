//! Leader election by a Lease.
//!
//! Every write carries the resourceVersion that it read, and expiry is timed by this replica's own clock from when
//! it saw the Lease change, so neither races nor skewed clocks make two leaders.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use crdhook::server::Metrics;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::PostParams;
use kube::core::ObjectMeta;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{NAME, describe, has_code};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Leader election", about = None)]
pub(super) struct ElectionArgs {
    /// Reconcile only while holding a Lease, so that several replicas can run
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_value_t = false, default_missing_value = "true", action = clap::ArgAction::Set)]
    leader_elect: bool,

    /// The Lease's namespace [default: the pod's, or the kubeconfig's]
    #[arg(long, value_name = "NAMESPACE")]
    leader_election_namespace: Option<String>,

    /// The Lease's name
    #[arg(long, value_name = "NAME", default_value = NAME)]
    leader_election_id: String,

    /// How long others wait for a silent leader
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = whole_seconds)]
    leader_elect_lease_duration: u16,
}

/// This replica's part in the election, which goes on in the background.
pub(super) struct Election {
    candidate: Candidate,
    leading: watch::Receiver<bool>,
    campaign: JoinHandle<()>,
}

#[derive(Clone)]
struct Candidate {
    leases: Api<Lease>,
    lease: String,
    identity: String,
    seconds: u16,
    /// The Lease as last seen, and when it first looked so.
    seen: Option<(LeaseSpec, Instant)>,
}

impl Election {
    /// Stands for election, if the flags ask for one.
    pub fn join(args: &ElectionArgs, client: &kube::Client, registry: &Metrics) -> Option<Self> {
        if !args.leader_elect {
            return None;
        }
        let namespace = args.leader_election_namespace.as_deref().unwrap_or(client.default_namespace());
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| NAME.into());
        let candidate = Candidate {
            leases: Api::namespaced(client.clone(), namespace),
            lease: args.leader_election_id.clone(),
            identity: format!("{host}_{:016x}", RandomState::new().hash_one(&host)),
            seconds: args.leader_elect_lease_duration,
            seen: None,
        };
        let status = Family::<[(&str, String); 1], Gauge>::default();
        let gauge = status.get_or_create_owned(&[("name", candidate.lease.clone())]);
        registry.register("leader_election_master_status", "1 if this replica leads, else 0", status);

        tracing::info!(namespace, lease = candidate.lease, identity = candidate.identity, "standing for election");
        let (announce, leading) = watch::channel(false);
        let campaign = tokio::spawn(candidate.clone().campaign(announce, gauge));
        Some(Self { candidate, leading, campaign })
    }

    /// Runs `work` during each term. A lost Lease stops the work but not the program, which stands again.
    pub async fn while_leading<F: Future<Output = ()>>(&self, work: impl Fn() -> F) {
        let mut leading = self.leading.clone();
        while leading.wait_for(|&leading| leading).await.is_ok() {
            tokio::select! {
                biased;
                _ = leading.wait_for(|&leading| !leading) => {}
                () = work() => return,
            }
        }
    }

    /// Frees the Lease, so that another replica need not wait for it to expire. The work must have stopped.
    pub async fn resign(self) {
        self.campaign.abort();
        self.campaign.await.ok();
        let Candidate { leases, lease: name, identity, .. } = &self.candidate;
        let release = async {
            let mut lease = leases.get(name).await.ok()?;
            lease.spec.as_mut()?.holder_identity.take_if(|holder| holder == identity)?;
            leases.replace(name, &PostParams::default(), &lease).await.ok()
        };
        if let Ok(Some(_)) = timeout(Duration::from_secs(3), release).await {
            tracing::info!("released the Lease");
        }
    }
}

impl Candidate {
    /// The timings are client-go's: renew after 2/15 of the Lease, and give up a third before others may take it.
    async fn campaign(mut self, announce: watch::Sender<bool>, gauge: Gauge) {
        let duration = Duration::from_secs(self.seconds.into());
        let (pause, term) = (duration * 2 / 15, duration * 2 / 3);
        let mut term_ends = None;
        loop {
            let start = Instant::now();
            match timeout_at(term_ends.unwrap_or(start + term), self.claim()).await {
                Ok(Ok(held)) => term_ends = held.then_some(start + term),
                Ok(Err(error)) if has_code(&error, 409) => {}
                Ok(Err(error)) => tracing::warn!(error = describe(&error), "cannot claim the Lease"),
                Err(_) => tracing::warn!("cannot claim the Lease: no answer in time"),
            }
            term_ends.take_if(|end| *end <= Instant::now() + pause);
            let leading = term_ends.is_some();
            if announce.send_if_modified(|was| std::mem::replace(was, leading) != leading) {
                gauge.set(leading.into());
                tracing::info!("{}", if leading { "leading" } else { "no longer leading" });
            }
            sleep(pause).await;
        }
    }

    /// Takes or renews the Lease, unless another replica holds it.
    async fn claim(&mut self) -> kube::Result<bool> {
        let existing = self.leases.get_opt(&self.lease).await?;
        let before = existing.as_ref().and_then(|lease| lease.spec.clone()).unwrap_or_default();
        let holder = before.holder_identity.as_deref().filter(|holder| !holder.is_empty());
        let renewing = holder == Some(&self.identity);
        if holder.is_some() && !renewing && !self.has_expired(&before) {
            return Ok(false);
        }
        let now = Some(MicroTime(Timestamp::now()));
        let changes_hands = existing.is_some() && !renewing;
        let spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(self.seconds.into()),
            acquire_time: if renewing { before.acquire_time.clone() } else { now.clone() },
            renew_time: now,
            lease_transitions: Some(before.lease_transitions.unwrap_or(0).saturating_add(changes_hands.into())),
            ..before
        });
        let params = PostParams { field_manager: Some(NAME.into()), dry_run: false };
        match existing {
            Some(lease) => self.leases.replace(&self.lease, &params, &Lease { spec, ..lease }).await?,
            None => {
                let metadata = ObjectMeta { name: Some(self.lease.clone()), ..ObjectMeta::default() };
                self.leases.create(&params, &Lease { metadata, spec }).await?
            }
        };
        Ok(true)
    }

    fn has_expired(&mut self, spec: &LeaseSpec) -> bool {
        self.seen.take_if(|(seen, _)| seen != spec);
        let (_, since) = self.seen.get_or_insert_with(|| (spec.clone(), Instant::now()));
        since.elapsed().as_secs_f64() > f64::from(spec.lease_duration_seconds.unwrap_or(self.seconds.into()))
    }
}

fn whole_seconds(text: &str) -> Result<u16, String> {
    let duration = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    match u16::try_from(duration.as_secs()) {
        Ok(seconds @ 1..=3600) if duration.subsec_nanos() == 0 => Ok(seconds),
        _ => Err("must be whole seconds, from 1s to 1h".into()),
    }
}
