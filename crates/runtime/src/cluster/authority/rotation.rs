//! The stages by which a CA is replaced with no failed call. No I/O and no clock.

use std::collections::BTreeSet;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::server::tls::{Authority, Bundle, TlsError};

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub ca_lifetime: Duration,
    pub certificate_lifetime: Duration,
    /// How long every API server and replica is given to notice one stage before the next begins.
    pub pause: Duration,
}

/// What the replicas share. Stored in a Secret: see [`super::secret`] before changing it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct State {
    pub signer: Authority,
    pub rotation: Option<Stage>,
}

/// Times are seconds since 1970.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "stage", rename_all = "camelCase")]
pub(super) enum Stage {
    /// The next CA is being added to every bundle.
    Publishing { next: Authority },
    /// Every bundle holds it.
    Published { next: Authority, since: i64 },
    /// It has become the signer. The previous certificates stay trusted until every replica has switched.
    Switching { previous: String, since: i64, switched: BTreeSet<String> },
}

/// What one replica knows, having seen [`State::bundle`] in every caBundle and switched to the signer itself.
pub(super) struct Observation<'a> {
    pub now: DateTime<Utc>,
    pub rotation_requested: bool,
    pub replica: Option<&'a str>,
    /// Every replica that may be answering calls, where that can be known.
    pub replicas: Option<&'a [String]>,
}

impl State {
    /// A new CA. Running replicas may still depend on what is `published`, so that is retired as in any rotation.
    pub fn new(published: &Bundle, now: DateTime<Utc>, schedule: Schedule) -> Result<Self, TlsError> {
        let previous = published.unexpired(now);
        let rotation = (!previous.is_empty()).then(|| Stage::switching(&previous, now));
        Ok(Self { signer: Authority::generate(now, schedule.ca_lifetime)?, rotation })
    }

    /// What every caBundle must hold.
    pub fn bundle(&self) -> Bundle {
        let signer = self.signer.anchor();
        match &self.rotation {
            None => signer.clone(),
            Some(Stage::Publishing { next } | Stage::Published { next, .. }) => signer.with(next.anchor()),
            Some(Stage::Switching { previous, .. }) => signer.with(&Bundle::from_pem(previous.as_bytes())),
        }
    }

    /// The next state, if it is time for one.
    pub fn advance(&self, seen: &Observation<'_>, schedule: Schedule) -> Result<Option<Self>, TlsError> {
        let Observation { now, .. } = *seen;
        let elapsed = |since: i64, wait: Duration| {
            u64::try_from(now.timestamp().saturating_sub(since)).is_ok_and(|seconds| seconds > wait.as_secs())
        };
        let at = |rotation| Some(Self { signer: self.signer.clone(), rotation });
        Ok(match &self.rotation {
            // After a long shutdown nothing works, so there is nothing to be careful of.
            _ if self.signer.expiry() <= now => Some(Self::new(&Bundle::default(), now, schedule)?),
            None if seen.rotation_requested || self.signer.renewal() <= now => {
                at(Some(Stage::Publishing { next: Authority::generate(now, schedule.ca_lifetime)? }))
            }
            Some(Stage::Publishing { next }) => {
                at(Some(Stage::Published { next: next.clone(), since: now.timestamp() }))
            }
            Some(Stage::Published { next, since }) if elapsed(*since, schedule.pause) => {
                Some(Self { signer: next.clone(), rotation: Some(Stage::switching(self.signer.anchor(), now)) })
            }
            Some(Stage::Switching { previous, since, switched }) => {
                let none_serves_the_old = match seen.replicas {
                    Some(replicas) => replicas.iter().all(|replica| switched.contains(replica)),
                    None => elapsed(*since, schedule.certificate_lifetime),
                };
                if let Some(replica) = seen.replica.filter(|&replica| !switched.contains(replica)) {
                    let switched = switched.iter().cloned().chain([replica.to_owned()]).collect();
                    at(Some(Stage::Switching { previous: previous.clone(), since: *since, switched }))
                } else if none_serves_the_old && elapsed(*since, schedule.pause) {
                    at(None)
                } else {
                    None
                }
            }
            None | Some(Stage::Published { .. }) => None,
        })
    }

    pub fn stage_name(&self) -> &'static str {
        match self.rotation {
            None => "steady",
            Some(Stage::Publishing { .. }) => "publishing",
            Some(Stage::Published { .. }) => "published",
            Some(Stage::Switching { .. }) => "switching",
        }
    }
}

impl Stage {
    fn switching(previous: &Bundle, now: DateTime<Utc>) -> Self {
        Self::Switching { previous: previous.to_pem(), since: now.timestamp(), switched: BTreeSet::new() }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const DAY: Duration = Duration::from_hours(24);
    const SCHEDULE: Schedule = Schedule {
        ca_lifetime: Duration::from_hours(24 * 365),
        certificate_lifetime: DAY,
        pause: Duration::from_secs(30),
    };

    fn day(number: u32) -> DateTime<Utc> {
        DateTime::UNIX_EPOCH + DAY * (20_000 + number)
    }

    fn alone(now: DateTime<Utc>, rotation_requested: bool) -> Observation<'static> {
        Observation { now, rotation_requested, replica: None, replicas: None }
    }

    #[test]
    fn over_ten_years_no_replica_serves_a_ca_that_is_untrusted_or_expired() {
        let names = ["a", "b", "c"].map(String::from);
        let mut random = StdRng::seed_from_u64(4);
        let mut state = State::new(&Bundle::default(), day(0), SCHEDULE).unwrap();
        let mut serving = names.clone().map(|_| state.signer.clone());
        let mut signers = BTreeSet::new();
        for now in (0..3650).map(day) {
            // One replica wakes each day, so the others lag by days.
            let awake = random.random_range(0..names.len());
            let published = state.bundle();
            for authority in &serving {
                assert!(published.includes(authority.anchor()) && now < authority.expiry(), "on {now}");
            }
            serving[awake] = state.signer.clone();
            signers.insert(state.signer.expiry());
            let seen = Observation { replica: Some(&names[awake]), replicas: Some(&names), ..alone(now, false) };
            if let Some(next) = state.advance(&seen, SCHEDULE).unwrap() {
                assert!(published.includes(next.signer.anchor()), "a CA signs only once it is published");
                state = next;
            }
        }
        assert_eq!(signers.len(), 15, "a new CA every two thirds of a year");
    }

    #[test]
    fn a_requested_rotation_pauses_between_stages_and_outwaits_unknown_replicas() {
        let first = State::new(&Bundle::default(), day(0), SCHEDULE).unwrap();
        assert_eq!(first.advance(&alone(day(0), false), SCHEDULE).unwrap(), None);
        let mut state = first.clone();
        for (seconds, stage) in [
            (0, "publishing"),
            (1, "published"),
            (31, "published"),
            (32, "switching"),
            (32 + 86_400, "switching"),
            (33 + 86_400, "steady"),
        ] {
            let seen = alone(day(0) + Duration::from_secs(seconds), seconds == 0);
            state = state.advance(&seen, SCHEDULE).unwrap().unwrap_or(state);
            assert_eq!(state.stage_name(), stage, "after {seconds} s");
            assert_eq!(state.bundle().includes(first.signer.anchor()), stage != "steady");
        }
    }

    #[test]
    fn a_ca_made_after_the_secret_was_lost_keeps_the_published_one_trusted() {
        let lost = State::new(&Bundle::default(), day(0), SCHEDULE).unwrap().bundle();
        assert!(State::new(&lost, day(1), SCHEDULE).unwrap().bundle().includes(&lost));
        assert!(!State::new(&lost, day(366), SCHEDULE).unwrap().bundle().includes(&lost));
    }

    #[test]
    fn an_expired_ca_is_replaced_at_once() {
        let state = State::new(&Bundle::default(), day(0), SCHEDULE).unwrap();
        let next = state.advance(&alone(day(400), false), SCHEDULE).unwrap().unwrap();
        assert_eq!((next.stage_name(), next.signer.expiry()), ("steady", day(765)));
    }
}
