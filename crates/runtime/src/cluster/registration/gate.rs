//! Whether a release is safe to turn Ready, and whether its CRD is safe to apply.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crdhook_core::Role;

use super::target::{Kind, Target};
use crate::cluster::api::items;
use crate::cluster::owners::Owners;
use crate::cluster::release::{Release, Unconvertible};
use crate::cluster::trial::Change;
use crate::cluster::{Api, ClusterError, Registration, endpoint, trial};

/// The least time before objects are tried again. A long trial waits longer, so that it never loads the API server.
const RETRIAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Gate {
    pub owners: Owners,
    /// By CRD, what holds its upgrade back, and until when that stands.
    holds: HashMap<String, (Hold, Instant)>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Hold {
    #[error("the change is held back: {0}")]
    Harmful(String),
    #[error("the change is held back until its objects can be tried under the new CRD: {0}")]
    Untried(String),
    #[error("the change harms no object any more, and goes ahead after one more trial")]
    Cleared,
}

impl Gate {
    /// Why this object is not ours to write, if another installation that still answers has it.
    pub async fn owner(
        &mut self,
        api: &Api,
        target: &Target,
        registration: &Registration,
    ) -> Result<Option<String>, ClusterError> {
        let Some(theirs) = target.would_displace(registration) else { return Ok(None) };
        let address = endpoint::destination(theirs);
        let advice = "uninstall that one first, or pass --take-over";
        match self.owners.is_alive(api, theirs).await {
            Ok(is_alive) => {
                Ok(is_alive.then(|| format!("it belongs to the webhook that answers at {address}; {advice}")))
            }
            Err(error) if error.is_passing() => Err(error),
            Err(error) => Ok(Some(format!("it belongs to {address}, which may be running ({error}); {advice}"))),
        }
    }

    /// Why the upgrade must wait, if it would harm some object.
    pub async fn hold(&mut self, api: &Api, release: &Release) -> Option<Hold> {
        let Some(change) = release.risky_change() else {
            self.holds.remove(release.name());
            return None;
        };
        if let Some((hold, _)) = self.holds.get(release.name()).filter(|(_, until)| Instant::now() < *until) {
            return Some(hold.clone());
        }
        let start = Instant::now();
        // A pass is never kept: an object may be written at any time.
        let (hold, pause) = match trial::run(api, change).await.map(|harmed| (harmed.describe(), harmed.advice())) {
            // Harmful writes were admitted while the change was held, so the trial that counts is the next.
            Ok((None, _)) => return self.holds.remove(release.name()).map(|_| Hold::Cleared),
            Ok((Some(harmed), advice)) => (Hold::Harmful(format!("{harmed}; {advice}")), RETRIAL),
            Err(error) => (Hold::Untried(error.to_string()), Duration::ZERO),
        };
        self.holds.insert(release.name().to_owned(), (hold.clone(), Instant::now() + pause.max(4 * start.elapsed())));
        Some(hold)
    }

    /// The change of the CRD that this release is about to make, if writes must be kept from undoing its trial.
    pub fn imminent_change(&self, release: &Release) -> Option<Arc<Change>> {
        release.risky_change().filter(|_| !self.holds.contains_key(release.name())).cloned()
    }

    /// Forgets the trials, which were of other rules.
    pub fn reloaded(&mut self) {
        self.holds.clear();
    }
}

/// Why this release must not answer for its CRD, with what to do.
pub(super) fn unconvertible(release: &Release, registration: &Registration) -> Option<Unconvertible> {
    let ours = &registration.endpoint;
    release.unconvertible(ours.service().is_some()).or_else(|| release.lacks_conversions(ours))
}

/// Why the guard will not be registered in this configuration, if it is needed there and no rollout is the cause.
pub(super) async fn unguarded(
    api: &Api,
    target: &Target,
    registration: &Registration,
) -> Result<Option<String>, ClusterError> {
    let Kind::Configuration { role: Role::Mutate, name, releases } = &target.kind else { return Ok(None) };
    if !releases.iter().any(|release| release.webhook.converts()) {
        return Ok(None);
    }
    let cause = match &target.live {
        None if registration.configuration.is_some() => "does not exist; `helm upgrade` makes it again".into(),
        // A pod turns ready before it fills the configuration, so it finds out first whether it may.
        Some(live) if items(&live["webhooks"]).next().is_none() => {
            match api.replace_dry_run(&target.path, live).await {
                Err(error) if !error.is_passing() => format!("is empty, and this program {error}"),
                other => return other.map(|_| None),
            }
        }
        _ => return Ok(None),
    };
    Ok(Some(format!("writes could lose fields with no guard, and the MutatingWebhookConfiguration {name} {cause}")))
}
