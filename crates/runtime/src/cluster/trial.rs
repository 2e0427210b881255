//! Tries a cluster's objects against versions, before the API server has to.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crdhook_core::Webhook;
use crdhook_core::conversion::{ANNOTATION_LIMIT, annotation_bytes};
use serde_json::Value;

use super::api::{Pages, collection, object_name};
use super::{Api, ClusterError, definition};

/// How many objects a message names.
const NAMED: usize = 5;

/// Names the objects that could not be read in one of these versions, if there are any.
pub(super) async fn misfits(
    api: &Api,
    webhook: &Webhook,
    live: &Value,
    versions: &BTreeSet<String>,
) -> Result<Option<String>, ClusterError> {
    let crd = webhook.crd();
    let readable = definition::served(live).into_iter().filter(|name| crd.version(name).is_some());
    // Reading in the stored version needs the least conversion, and the new versions cannot be read yet.
    let Some(access) = readable.max_by_key(|name| name == definition::storage(live)) else { return Ok(None) };
    if !webhook.converts() || versions.iter().all(|name| *name == access) {
        return Ok(None);
    }
    let (mut named, mut count) = (Vec::new(), 0);
    let mut pages = Pages::of_objects(api, collection(crd, &access, None));
    while let Some(objects) = pages.next().await? {
        for object in &objects {
            let Some(problem) = versions.iter().find_map(|version| problem(webhook, object, version)) else { continue };
            count += 1;
            named.extend((count <= NAMED).then(|| format!("{} {problem}", object_name(&object["metadata"]))));
        }
    }
    named.extend((count > NAMED).then(|| format!("and {} more", count - NAMED)));
    Ok((count > 0).then(|| named.join("; ")))
}

fn problem(webhook: &Webhook, object: &Value, version: &str) -> Option<String> {
    let Ok(converted) = catch_unwind(AssertUnwindSafe(|| webhook.convert(object.clone(), version))) else {
        return Some(format!("makes the mapping to {version} panic"));
    };
    let size = annotation_bytes(&converted.ok()?);
    (size > ANNOTATION_LIMIT).then(|| {
        format!(
            "does not fit {version}, where it needs {size} bytes of annotations and the limit is {ANNOTATION_LIMIT}"
        )
    })
}
