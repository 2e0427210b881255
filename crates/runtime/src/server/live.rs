//! What registration knows of the live cluster, and what the server sees of its traffic. Each tells the other here.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use chrono::Utc;
use crdhook_core::review::admission::{Reviewed, Verdict};
use crdhook_core::{Hook, Role};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use serde_json::Value;
use tokio::sync::Notify;

use super::Metrics;
use super::other_conversion::OtherConversion;
use super::selection::Selection;
use crate::panics::lock;

/// How many users are told apart in each version. This bounds a metric's labels and an annotation's size.
const MAX_WRITERS: usize = 20;
/// Stands for every user past that number.
const OTHER_WRITERS: &str = "(others)";

/// By version and user, the time of the last write, in seconds since 1970.
pub(crate) type Writers = BTreeMap<String, BTreeMap<String, i64>>;

/// Clones share one state. It stays empty in a server that registers nothing.
#[derive(Clone, Default)]
pub(crate) struct Live(Arc<Shared>);

#[derive(Default)]
struct Shared {
    installations: Mutex<HashMap<String, Arc<Installation>>>,
    traffic: Mutex<HashMap<String, Traffic>>,
    last_writes: Family<[(&'static str, String); 2], Gauge>,
    last_writes_by_user: Family<[(&'static str, String); 3], Gauge>,
    losses: Family<[(&'static str, String); 3], Counter>,
    news: Notify,
    selection: OnceLock<Selection>,
}

/// How one CRD stands in the cluster.
pub(crate) struct Installation {
    pub storage: String,
    pub retired: BTreeSet<String>,
    /// The names of the hooks that the API server does not call yet, as while an earlier release's are registered.
    pub unregistered: BTreeSet<String>,
    pub other_conversion: Option<OtherConversion>,
    /// Set while the CRD is about to change.
    pub objection: Option<Objection>,
}

/// Given an object and the old one, says why the next CRD would harm what this write brings, if it would.
pub(crate) type Objection = Box<dyn Fn(&Value, &Value) -> Option<String> + Send + Sync>;

/// What this replica has seen of one CRD's traffic.
#[derive(Clone, Default)]
pub(crate) struct Traffic {
    pub writers: Writers,
    /// When a conversion last gave more annotations than the API server takes, in seconds since 1970.
    pub oversized: Option<i64>,
}

impl Live {
    pub fn register_metrics(&self, metrics: &Metrics) {
        let help = "The last write in each version that is not the stored one, in seconds since 1970";
        let (all, by_user) = (self.0.last_writes.clone(), self.0.last_writes_by_user.clone());
        metrics.register_with_users("crdhook_last_write_timestamp_seconds", help, all, by_user);
    }

    pub fn installation(&self, crd: &str) -> Option<Arc<Installation>> {
        lock(&self.0.installations).get(crd).cloned()
    }

    pub fn set_installations(&self, installations: HashMap<String, Arc<Installation>>) {
        *lock(&self.0.installations) = installations;
    }

    /// `None` if the hooks are registered for all objects.
    pub fn selection(&self) -> Option<&Selection> {
        self.0.selection.get()
    }

    pub fn set_selection(&self, selection: Selection) {
        self.0.selection.get_or_init(|| selection);
    }

    pub fn traffic(&self, crd: &str) -> Traffic {
        lock(&self.0.traffic).get(crd).cloned().unwrap_or_default()
    }

    /// Resolves when there is a kind of traffic that there was not before.
    pub async fn news(&self) {
        self.0.news.notified().await;
    }

    pub(super) fn saw_writer(&self, crd: &str, hook: &Hook, reviewed: &Reviewed) {
        // Every write in a version reaches that version's mutating route, which has its guard.
        let (Some(user), Role::Mutate, version) = (&reviewed.writer, hook.role, hook.version.as_str()) else { return };
        if self.installation(crd).is_none_or(|installation| installation.storage == version) {
            return;
        }
        let mut traffic = lock(&self.0.traffic);
        let users = traffic.entry(crd.into()).or_default().writers.entry(version.into()).or_default();
        let user = counted_as(user, users);
        let now = Utc::now().timestamp();
        if users.insert(user.into(), now).is_none() {
            self.0.news.notify_one();
        }
        let [crd, version, user] =
            [("crd", crd), ("version", version), ("user", user)].map(|(name, value)| (name, label_value(value)));
        self.0.last_writes.get_or_create(&[crd.clone(), version.clone()]).set(now);
        self.0.last_writes_by_user.get_or_create(&[crd, version, user]).set(now);
    }

    pub(super) fn register_losses(&self, metrics: &Metrics) {
        let help =
            "Writes that could not keep a field of another version, by whether they were refused or warned of it";
        metrics.register("crdhook_lossy_writes", help, self.0.losses.clone());
    }

    pub(super) fn saw_review(&self, crd: &str, hook: &Hook, reviewed: &Reviewed) {
        self.saw_writer(crd, hook, reviewed);
        let Some(reason) = reviewed.loss else { return };
        let action = if reviewed.verdict == Verdict::Allowed { "warned" } else { "refused" };
        let labels = [("crd", crd), ("reason", reason), ("action", action)];
        self.0.losses.get_or_create(&labels.map(|(name, value)| (name, value.to_owned()))).inc();
    }

    pub(super) fn saw_oversized(&self, crd: &str) {
        let now = Utc::now().timestamp();
        if lock(&self.0.traffic).entry(crd.into()).or_default().oversized.replace(now) != Some(now) {
            self.0.news.notify_one();
        }
    }
}

/// The name under which a user's write is recorded beside those that are `known`.
pub(crate) fn counted_as<'a>(user: &'a str, known: &BTreeMap<String, i64>) -> &'a str {
    if known.len() < MAX_WRITERS || known.contains_key(user) { user } else { OTHER_WRITERS }
}

/// The encoder escapes nothing, and a user's name may hold anything.
fn label_value(text: &str) -> String {
    text.replace(|letter: char| matches!(letter, '"' | '\\') || letter.is_control(), "_")
}
