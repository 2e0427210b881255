//! What the replicas have seen of a CRD's traffic, kept in its annotations for each other and for `migrate`. No I/O.

use serde_json::{Value, json};

use super::definition;
use crate::server::live::{Traffic, Writers, counted_as};

const WRITERS: &str = "crdhook.dev/writers";
/// When an object was last too large for one of the versions, in seconds since 1970.
const OVERSIZED: &str = "crdhook.dev/oversized-at";
/// A time is written again only once it is this many seconds old, so steady traffic costs few writes.
pub(super) const RESOLUTION: i64 = 600;

pub(super) fn writers(crd: &Value) -> Writers {
    serde_json::from_str(definition::annotation(crd, WRITERS)).unwrap_or_default()
}

/// Whether some object may still be too large for one of the versions.
pub(super) fn has_oversized(crd: &Value, now: i64) -> bool {
    oversized_at(crd).is_some_and(|then| now.saturating_sub(then) < 2 * RESOLUTION)
}

/// The CRD with what this replica has seen, unless it says so already.
pub(super) fn recorded(crd: &Value, seen: &Traffic) -> Option<Value> {
    let is_news = |time: i64, known: Option<i64>| known.is_none_or(|known| time.saturating_sub(known) >= RESOLUTION);
    let (mut all, before) = (writers(crd), writers(crd));
    for (version, users) in &seen.writers {
        let known = all.entry(version.clone()).or_default();
        for (user, &time) in users {
            let user = counted_as(user, known);
            if is_news(time, known.get(user).copied()) {
                known.insert(user.to_owned(), time);
            }
        }
    }
    all.retain(|version, _| definition::version(crd, version).is_some());
    let oversized = seen.oversized.filter(|&time| is_news(time, oversized_at(crd)));
    let mut changed = (all != before || oversized.is_some()).then(|| crd.clone())?;
    if all != before {
        changed["metadata"]["annotations"][WRITERS] = json!(all).to_string().into();
    }
    if let Some(time) = oversized {
        changed["metadata"]["annotations"][OVERSIZED] = time.to_string().into();
    }
    Some(changed)
}

fn oversized_at(crd: &Value) -> Option<i64> {
    definition::annotation(crd, OVERSIZED).parse().ok()
}
