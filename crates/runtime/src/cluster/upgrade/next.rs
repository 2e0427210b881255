//! Whether the next release of some CRDs will work on this cluster.

use crdhook_core::Webhook;
use crdhook_core::finding::{Finding, Verdict};
use crdhook_schema::Crd;
use kube::Client;

use super::mentions::{Mentions, Place};
use super::scan::Progress;
use super::standing::Versions;
use crate::cluster::definition::{self, CONVERSION_CONFIG};
use crate::cluster::{Api, ClusterError};

/// What would be refused, or would break afterwards, if these CRDs were installed. It changes nothing.
pub async fn try_release(
    client: &Client,
    next: &[Webhook],
    progress: Progress<'_>,
) -> Result<Vec<Finding>, ClusterError> {
    let (api, mut findings, mut pairs) = (Api::new(client.clone()), Vec::new(), Vec::new());
    for webhook in next {
        let Some(live) = definition::installed(&api, &webhook.crd().name).await? else { continue };
        findings.extend(refusals(&api, &live, webhook.crd()).await);
        let mut next = webhook.crd().clone();
        // The webhook adds this itself when it installs the CRD.
        if webhook.converts() && next.manifest.pointer(CONVERSION_CONFIG).is_none() {
            next.manifest["spec"]["conversion"] = serde_json::json!({"webhook": {"clientConfig": {}}});
        }
        pairs.push((Versions::of(&live), Versions::of(&next)));
    }
    if pairs.is_empty() {
        return Ok(findings);
    }
    let names = Vec::from_iter(pairs.iter().map(|(live, _)| live.name.clone()));
    let mentions = Mentions::new(&names, false).with_cluster(&api, &[], progress).await;
    for (live, next) in &pairs {
        for (mention, holders) in live.mentions(&mentions) {
            let Some(mut effect) = next.effect(mention) else { continue };
            // A new field makes apply fail for whoever sets it, and moving the managers now prevents that.
            let starts_to_lack =
                next.lacks_a_stored_field(&mention.version) && !live.lacks_a_stored_field(&mention.version);
            if starts_to_lack && matches!(mention.place, Place::Manager(_)) && mention.version != live.storage {
                effect.verdict = Verdict::Fault;
            }
            let mut finding = live.describe(mention, holders, effect);
            finding.message = format!("after this upgrade, {}", finding.message);
            findings.push(finding);
        }
    }
    findings.extend(mentions.not_checked());
    Ok(findings)
}

/// Asks the API server, by a dry run. A CRD that crdhook installs is not sent as its file has it, so that is left out.
async fn refusals(api: &Api, live: &Crd, next: &Crd) -> Vec<Finding> {
    let finding = |verdict, message| {
        let mut finding = Finding::about(&live.name, "the update", verdict, message);
        finding.check = "update";
        finding
    };
    let stranded = definition::stored_versions(&live.manifest).into_iter().filter(|name| next.version(name).is_none());
    let mut findings = Vec::from_iter(stranded.map(|name| {
        let advice = match name == live.storage_version().name {
            true => format!("first install a release that has {name} and stores its successor, and migrate"),
            false => format!("crdhook migrate --only {}", live.name),
        };
        finding(Verdict::Fault, format!("the API server would refuse it, since storedVersions has {name}"))
            .with_advice(advice)
    }));
    if definition::is_managed(&live.manifest) {
        return findings;
    }
    let refused = |why: String| finding(Verdict::Fault, format!("the API server would refuse it: {why}"));
    let mut manifest = next.manifest.clone();
    manifest["metadata"]["resourceVersion"] = live.manifest["metadata"]["resourceVersion"].clone();
    match definition::objections(api, &live.name, &manifest).await {
        Ok(objections) => findings.extend(objections.into_iter().map(refused)),
        Err(error) if error.code() == Some(400) || error.to_string().contains(" denied ") => {
            findings.push(refused(error.to_string()));
        }
        Err(error) => findings.push(finding(Verdict::NotChecked, format!("not checked: {error}"))),
    }
    findings
}
