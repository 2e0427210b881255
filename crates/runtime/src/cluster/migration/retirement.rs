//! What must hold before a version leaves the CRD, and how it is remembered afterwards.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crdhook_core::Webhook;
use crdhook_schema::Crd;
use serde_json::Value;
use tokio::time::sleep;

use super::patiently;
use crate::cluster::api::{items, text};
use crate::cluster::trial::{self, Change};
use crate::cluster::{Api, ClusterError, definition, hooks};

/// A running webhook follows within a second or two.
const PATIENCE: Duration = Duration::from_secs(30);

/// Why the versions must stay, if objects hold a field that only they show and that is not to be dropped.
pub(super) async fn stranded(
    api: &Api,
    webhook: &Webhook,
    crd: &Crd,
    retiring: &BTreeSet<String>,
    drop: &BTreeSet<String>,
) -> Result<Option<String>, ClusterError> {
    let mut next = crd.manifest.clone();
    definition::retain_versions(&mut next, |name| !retiring.contains(name));
    let Some(mut change) = Change::new(webhook, &crd.manifest, &next) else { return Ok(None) };
    change.dropped.extend(drop.iter().map(|path| path.as_str().into()));
    let mut harmed = trial::run(api, &change).await?;
    // The migration itself clears the managers away.
    harmed.retain(|harm| harm.lost_path().is_some());
    let flags = Vec::from_iter(harmed.lost_paths().into_iter().map(|path| format!("--drop '{path}'"))).join(" ");
    Ok(harmed.describe().map(|lost| {
        format!("nothing was changed, because {lost}; give each field a place in a version that stays, or pass {flags}")
    }))
}

/// Waits until no defaults or validations hang on the versions alone: a hook whose version is gone is never called.
pub(super) async fn await_hooks(
    api: &Api,
    webhook: &Webhook,
    crd: &Crd,
    retiring: &BTreeSet<String>,
) -> Result<(), ClusterError> {
    let is_leaving = |name: &str| retiring.contains(name) && crd.version(name).is_some_and(|version| !version.served);
    let start = Instant::now();
    for hook in webhook.hooks().iter().filter(|hook| !hook.exact && is_leaving(&hook.version)) {
        let is_stranded = |entry: &Value| {
            entry["name"] == *hook.name && items(&entry["rules"][0]["apiVersions"]).all(|name| is_leaving(text(name)))
        };
        let collection = hooks::collection(hook.role);
        loop {
            let configurations = patiently(|| api.get(&collection)).await?;
            if !items(&configurations["items"]).flat_map(|each| items(&each["webhooks"])).any(is_stranded) {
                break;
            }
            if start.elapsed() > PATIENCE {
                return Err(ClusterError::State(format!(
                    "removing {} would switch {} off; start this release of the webhook, and migrate again",
                    hook.version, hook.name
                )));
            }
            sleep(Duration::from_secs(1)).await;
        }
    }
    Ok(())
}
