//! Who and what still depends on a version.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use chrono::{DateTime, SecondsFormat, Utc};
use crdhook_core::Webhook;
use crdhook_schema::Crd;

use crate::cluster::api::{Pages, items, object_name, text};
use crate::cluster::trial::any_item;
use crate::cluster::{Api, ClusterError, traffic};

/// Something that depends on a version that is to be retired. Times are in RFC 3339.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dependent {
    /// A field manager that has entries in the version.
    #[non_exhaustive]
    Manager {
        /// Such as `kubectl`.
        name: String,
        /// On how many objects.
        objects: u64,
        /// The time of its latest entry; empty if none has a time.
        last_write: String,
    },
    /// A user whose writes in the version admission has seen.
    #[non_exhaustive]
    Writer {
        /// As the API server authenticated them.
        user: String,
        /// The time of a write no more than ten minutes before their last.
        last_write: String,
    },
    /// A field that only the version has, which objects carry in an annotation.
    #[non_exhaustive]
    SavedField {
        /// Its path, with `[*]` for any item.
        path: String,
        /// On how many objects.
        objects: u64,
        /// The first of them.
        example: String,
    },
}

/// Each version's dependents. Objects are read in `access`, and writers count if they were seen within `recently`.
pub(super) async fn survey(
    api: &Api,
    webhook: &Webhook,
    (live, access): (&Crd, &str),
    versions: &BTreeSet<String>,
    recently: Duration,
) -> Result<Vec<(String, Dependent)>, ClusterError> {
    let mut managers: BTreeMap<(String, String), (u64, String)> = BTreeMap::new();
    let mut fields: BTreeMap<(String, String), (u64, String)> = BTreeMap::new();
    let mut all = Pages::of_crd(api, live, access);
    while let Some(object) = all.next().await? {
        let mut counted = BTreeSet::new();
        for entry in items(&object["metadata"]["managedFields"]) {
            let version = text(&entry["apiVersion"]).rsplit('/').next().unwrap_or_default();
            let key = (version.to_owned(), text(&entry["manager"]).to_owned());
            let (count, last) = managers.entry(key.clone()).or_default();
            *count += u64::from(counted.insert(key));
            *last = text(&entry["time"]).max(last).to_owned();
        }
        let saved = webhook.saved_fields(&object).into_iter().map(|field| (field.version, any_item(&field.path)));
        for key in BTreeSet::from_iter(saved) {
            fields.entry(key).or_insert_with(|| (0, object_name(&object["metadata"]))).0 += 1;
        }
    }
    let managers = managers
        .into_iter()
        .map(|((version, name), (objects, last_write))| (version, Dependent::Manager { name, objects, last_write }));
    let fields = fields
        .into_iter()
        .map(|((version, path), (objects, example))| (version, Dependent::SavedField { path, objects, example }));
    let all = managers.chain(writers(live, recently)).chain(fields);
    Ok(all.filter(|(version, _)| versions.contains(version)).collect())
}

fn writers(live: &Crd, recently: Duration) -> Vec<(String, Dependent)> {
    // The record may be behind the last write by its resolution.
    let longest = match i64::try_from(recently.as_secs()).unwrap_or(i64::MAX) {
        0 => return Vec::new(),
        seconds => seconds.saturating_add(traffic::RESOLUTION),
    };
    let oldest = Utc::now().timestamp().saturating_sub(longest);
    let mut recent = Vec::new();
    for (version, users) in traffic::writers(&live.manifest) {
        for (user, time) in users.into_iter().filter(|&(_, time)| time >= oldest) {
            let last_write =
                DateTime::from_timestamp(time, 0).map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true));
            recent.push((version.clone(), Dependent::Writer { user, last_write: last_write.unwrap_or_default() }));
        }
    }
    recent
}

impl fmt::Display for Dependent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |objects: &u64| format!("{objects} object{}", if *objects == 1 { "" } else { "s" });
        match self {
            Self::Manager { name, objects, last_write } => {
                write!(formatter, "the manager {name} has fields in {}, last written {last_write}", count(objects))
            }
            Self::Writer { user, last_write } => {
                write!(formatter, "admission saw {user} write it, around {last_write}")
            }
            Self::SavedField { path, objects, example } => {
                write!(
                    formatter,
                    "{path} would have no version left; it is saved on {}, such as {example}",
                    count(objects)
                )
            }
        }
    }
}
