//! Whether a release is safe to turn Ready, and whether its CRD is safe to apply.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::owners::Owners;
use super::target::Target;
use crate::cluster::release::{ROLL_FORWARD, Release};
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
    #[error("the change is held back: {0}; shrink or delete each, and it goes ahead")]
    Misfits(String),
    #[error("the change is held back until its objects can be tried against the new version: {0}")]
    Untried(String),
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

    /// Why the upgrade must wait, if some object would not fit a version that it brings.
    pub async fn hold(&mut self, api: &Api, release: &Release) -> Option<Hold> {
        let arriving = release.arriving();
        let live = release.live.as_ref().filter(|_| !arriving.is_empty())?;
        if let Some((hold, _)) = self.holds.get(release.name()).filter(|(_, until)| Instant::now() < *until) {
            return Some(hold.clone());
        }
        let start = Instant::now();
        // A pass is never kept: an object may be written at any time.
        let (hold, pause) = match trial::misfits(api, &release.webhook, live, &arriving).await.transpose()? {
            Ok(misfits) => (Hold::Misfits(misfits), RETRIAL),
            Err(error) => (Hold::Untried(error.to_string()), Duration::ZERO),
        };
        self.holds.insert(release.name().to_owned(), (hold.clone(), Instant::now() + pause.max(4 * start.elapsed())));
        Some(hold)
    }

    /// Forgets the trials, which were of other rules.
    pub fn reloaded(&mut self) {
        self.holds.clear();
    }
}

/// Why this release must not answer for its CRD, with what to do.
pub(super) fn unconvertible(release: &Release, registration: &Registration) -> Option<String> {
    let reason = release.unconvertible(registration.endpoint.service().is_some())?;
    Some(format!("{reason}; {ROLL_FORWARD}"))
}
