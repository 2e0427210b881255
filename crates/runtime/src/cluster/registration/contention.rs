//! Backing off from something that keeps undoing our writes. No I/O and no clock.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::cluster::api::{MANAGER, items, text};

/// One undoing is an accident, such as `kubectl replace`, and is repaired at once. So is a second.
const FREE_REPAIRS: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_mins(5);
/// A write that has stood this long ends the contention.
const PEACE: Duration = Duration::from_mins(1);

/// By path, the writes that changed each object.
#[derive(Default)]
pub(super) struct Contention(HashMap<String, History>);

struct History {
    digests: HashSet<u64>,
    repairs: u32,
    last: Instant,
}

impl Contention {
    /// Whether writing these contents now would only be undone again.
    pub fn must_wait(&self, path: &str, digest: u64, now: Instant) -> bool {
        self.0.get(path).is_some_and(|past| past.digests.contains(&digest) && now < past.last + past.pause())
    }

    pub fn record(&mut self, path: &str, digest: u64, now: Instant) {
        self.0.retain(|_, past| now < past.last + past.pause() + PEACE);
        let past = self.0.entry(path.to_owned()).or_insert(History { digests: HashSet::new(), repairs: 0, last: now });
        past.repairs += u32::from(!past.digests.insert(digest));
        past.last = now;
    }
}

impl History {
    fn pause(&self) -> Duration {
        let doubled = |times| FIRST_PAUSE.saturating_mul(2u32.saturating_pow(times)).min(LONGEST_PAUSE);
        self.repairs.checked_sub(FREE_REPAIRS).map_or(Duration::ZERO, doubled)
    }
}

/// The field manager, other than us, that wrote the object last.
pub(super) fn rival(live: &Value) -> &str {
    let entries = items(&live["metadata"]["managedFields"]);
    let others = entries.filter(|entry| entry["manager"] != MANAGER && entry["subresource"].is_null());
    others.max_by_key(|entry| text(&entry["time"])).map_or("something", |entry| text(&entry["manager"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_that_is_always_undone_is_repeated_ever_more_slowly_until_there_is_peace() {
        let (mut contention, start) = (Contention::default(), Instant::now());
        let at = |second| start + Duration::from_secs(second);
        let writes = Vec::from_iter((0..1000).filter(|&second| {
            let is_due = !contention.must_wait("hooks", 1, at(second));
            if is_due {
                contention.record("hooks", 1, at(second));
            }
            is_due
        }));
        assert_eq!(writes, [0, 1, 2, 7, 17, 37, 77, 157, 317, 617, 917]);
        assert!(!contention.must_wait("hooks", 2, at(918)), "a change of our own does not wait");
        contention.record("hooks", 1, at(2000));
        assert!(!contention.must_wait("hooks", 1, at(2000)));
    }
}
