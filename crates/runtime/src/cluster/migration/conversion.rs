//! Evidence that the cluster converts as the migration's webhook does. Otherwise each rewrite stores a wrong object.

use std::time::Duration;

use crdhook_core::Webhook;
use crdhook_schema::Crd;
use serde_json::Value;
use tokio::time::sleep;

use super::patiently;
use crate::cluster::api::{collection, items, object_name, object_path, text};
use crate::cluster::definition::{self, CONVERSION_CONFIG};
use crate::cluster::{Api, ClusterError, endpoint};
use crate::panics::try_convert;

/// How many objects are read in two versions, and compared with the webhook's own conversion.
const SAMPLE: u32 = 20;
/// How often the CRD's generation is read while objects are being rewritten.
const POLL: Duration = Duration::from_millis(50);

/// Why the cluster's conversion is not this webhook's, if it is not.
pub(super) async fn mismatch(api: &Api, webhook: &Webhook, live: &Crd) -> Result<Option<String>, ClusterError> {
    if !webhook.converts() || live.versions.len() < 2 {
        return Ok(None);
    }
    let Some(address) = address(&live.manifest) else {
        return Ok(Some("its conversion calls no webhook, so the rules would not be applied; run doctor".into()));
    };
    let webhook = webhook.for_live_crd(live);
    let readable = live.versions.iter().filter(|it| it.served && webhook.crd().version(&it.name).is_some());
    let Some(first) = readable.clone().max_by_key(|version| version.storage) else { return Ok(None) };
    let page = api.page(&collection(live, &first.name, None), SAMPLE, "").await?;
    for metadata in items(&page["items"]).map(|item| &item["metadata"]) {
        let read = async |version: &str| api.get_opt(&object_path(live, version, metadata)).await;
        let Some(object) = read(&first.name).await? else { continue };
        for version in readable.clone().filter(|version| version.name != first.name) {
            // An object that cannot be converted at all is named when its turn comes.
            let other = read(&version.name).await.ok().flatten();
            let is_current =
                |other: &Value| other["metadata"]["resourceVersion"] == object["metadata"]["resourceVersion"];
            // Either may be the one that etcd holds.
            if let Some(other) = other.filter(is_current)
                && !converts_to(&webhook, &object, &other)
                && !converts_to(&webhook, &other, &object)
            {
                return Ok(Some(format!(
                    "its conversion calls {address}, which converts {} between {} and {} otherwise than these rules \
                     do; migrate with the release that is running",
                    object_name(metadata),
                    first.name,
                    version.name
                )));
            }
        }
    }
    Ok(None)
}

/// Resolves once the CRD's conversion no longer goes where it went in `migrated`, or that cannot be told any more.
pub(super) async fn changed(api: &Api, migrated: &Crd) -> ClusterError {
    let (path, mut generation) =
        (definition::path(&migrated.name), migrated.manifest["metadata"]["generation"].clone());
    loop {
        let read = || async {
            let is_same = api.get_metadata(&path).await?["metadata"]["generation"] == generation;
            if is_same { Ok(None) } else { api.get(&path).await.map(Some) }
        };
        match patiently(read).await {
            Ok(Some(now)) if address(&now) != address(&migrated.manifest) => {
                let why = "its conversion has changed, so the migration has stopped; run doctor, and migrate again";
                return ClusterError::State(format!("{}: {why}", migrated.name));
            }
            Ok(Some(mut now)) => generation = now["metadata"]["generation"].take(),
            Ok(None) => sleep(POLL).await,
            Err(error) => return error,
        }
    }
}

fn address(crd: &Value) -> Option<String> {
    crd.pointer(CONVERSION_CONFIG).map(endpoint::destination)
}

/// Status is left out: whether it is saved depends on how the running webhook is registered.
fn converts_to(webhook: &Webhook, object: &Value, expected: &Value) -> bool {
    let Some(version) = webhook.crd().version(text(&expected["apiVersion"])) else { return false };
    let content = |mut object: Value| {
        version.schema.apply_defaults(&mut object);
        object.as_object_mut()?.retain(|name, _| !matches!(name.as_str(), "metadata" | "status"));
        Some(object)
    };
    try_convert(webhook, object, &version.name).and_then(content) == content(expected.clone())
}
