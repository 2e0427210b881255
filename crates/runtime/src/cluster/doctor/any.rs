//! Examining CRDs of which nothing is known but what the cluster has.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use chrono::Utc;
use crdhook_core::finding::{Finding, Verdict};
use crdhook_schema::Crd;
use crdhook_schema::write::Write;
use futures::{StreamExt, stream};
use kube::Client;
use serde_json::Value;

use super::{Findings, requests, routes};
use crate::cluster::api::{Pages, collection};
use crate::cluster::definition::{self, CONVERSION_CONFIG};
use crate::cluster::examples::{Examples, some_of};
use crate::cluster::upgrade::mentions::{Mentions, Resource};
use crate::cluster::upgrade::scan::{AT_ONCE, Progress};
use crate::cluster::upgrade::standing::{Standing, Versions};
use crate::cluster::{Api, endpoint, owners};
use crate::panics::lock;

/// Examines the CRDs of these names, whoever installed them. It only reads. A sound CRD gets one finding, which says so.
pub async fn examine_installed(client: &Client, names: &[String], progress: Progress<'_>) -> Vec<Finding> {
    let (api, mentions) = (Api::new(client.clone()), Mutex::new(Mentions::new(names, false)));
    let examinations = Vec::from_iter(names.iter().map(|name| examine(&api, name, &mentions)));
    let (mut examinations, mut examined) = (stream::iter(examinations).buffered(AT_ONCE), Vec::new());
    while let Some(outcome) = examinations.next().await {
        examined.push(outcome);
        progress(examined.len(), names.len());
    }
    let mentions = std::mem::take(&mut *lock(&mentions));
    let more = |done, total| progress(names.len() + done, names.len() + total);
    let mentions = mentions.with_cluster(&api, names, &more).await;
    let mut all = Vec::new();
    for (mut findings, versions) in examined {
        findings.all.retain(|finding| finding.verdict != Verdict::Ok);
        findings.all.extend(versions.iter().flat_map(|versions| versions.findings(&mentions)));
        if findings.all.is_empty() && versions.is_some() {
            findings.ok("crd", "is sound");
        }
        all.append(&mut findings.all);
    }
    all.extend(mentions.not_checked());
    all
}

/// The findings of the scan alone, for CRDs that [`examine`](super::examine) has examined with their rules.
pub async fn examine_mentions(client: &Client, names: &[String], progress: Progress<'_>) -> Vec<Finding> {
    let (api, mut all) = (Api::new(client.clone()), Vec::new());
    let mentions = Mentions::new(names, false).with_cluster(&api, &[], progress).await;
    for name in names {
        if let Ok(Some(crd)) = definition::installed(&api, name).await {
            all.extend(Versions::of(&crd).findings(&mentions));
        }
    }
    all.extend(mentions.not_checked());
    all
}

/// Gives no versions if the CRD cannot be read, or has been deleted meanwhile.
async fn examine(api: &Api, name: &str, mentions: &Mutex<Mentions>) -> (Findings, Option<Versions>) {
    let mut findings = Findings { crd: name.into(), all: Vec::new(), unchecked_is: Verdict::NotChecked };
    let crd = definition::installed(api, name).await.inspect_err(|error| findings.unchecked("crd", error));
    let Ok(Some(crd)) = crd else { return (findings, None) };
    let versions = Versions::of(&crd);
    if definition::is_established(&crd.manifest) {
        let count = check_objects(api, &crd, mentions, &mut findings).await;
        check_conversion(api, &crd, count, &mut findings).await;
    } else {
        findings.not_established();
    }
    for old in definition::stored_versions(&crd.manifest).into_iter().filter(|old| *old != versions.storage) {
        let message = format!("storedVersions still has {old}, so the API server refuses any release that removes it");
        let verdict = if versions.standing(old) == Standing::Current { Verdict::Warning } else { Verdict::Fault };
        findings.add("stored versions", verdict, message, Some(format!("crdhook migrate --only {name}")));
    }
    (findings, Some(versions))
}

/// Reads every object once, in the stored version if that is served. Returns how many there are.
async fn check_objects(api: &Api, crd: &Crd, mentions: &Mutex<Mentions>, findings: &mut Findings) -> usize {
    let Some(version) = crd.versions.iter().filter(|it| it.served).max_by_key(|it| it.storage) else { return 0 };
    let (resource, write) = (Resource::of(crd, version), Write::new(version, None));
    let (mut count, mut misfits) = (0, BTreeMap::<_, Examples>::new());
    let read = Pages::of_objects(api, resource.collection(None)).for_each(|object| {
        count += 1;
        lock(mentions).add_object(&resource, &object["metadata"]);
        let faults = write.certain_faults(&object, &[]).into_iter().chain(write.run_rules(&object).faults);
        for path in BTreeSet::from_iter(faults.map(|fault| fault.path.generalized().to_string())) {
            misfits.entry(path).or_default().add(&object["metadata"]);
        }
    });
    if let Err(error) = read.await {
        requests::report("read", &version.name, &error, findings);
    }
    for (path, Examples { count, names }) in misfits {
        let place = if path.is_empty() { "as a whole".into() } else { format!("at {path}") };
        let message = format!("{} would be refused by {} today, {place}", some_of(&names, count), version.name);
        findings.fault("objects", message, format!("correct each: kubectl get {} -o yaml | crdhook check -", crd.name));
    }
    count
}

async fn check_conversion(api: &Api, crd: &Crd, objects: usize, findings: &mut Findings) {
    let Some(config) = crd.manifest.pointer(CONVERSION_CONFIG) else { return };
    // A read in another version is the one proof that the API server reaches the webhook.
    let mut has_converted = false;
    for version in crd.versions.iter().filter(|version| version.served && !version.storage && objects > 0) {
        match Pages::of_metadata(api, collection(crd, &version.name, None)).for_each(drop).await {
            Ok(()) => has_converted |= definition::stored_versions(&crd.manifest).len() == 1,
            Err(error) => requests::report("read", &version.name, &error, findings),
        }
    }
    let first = findings.all.len();
    if !endpoint::bundle_of(config).is_empty() {
        routes::check_bundles(&[("the CRD".into(), config.clone())], Utc::now(), findings);
    }
    match endpoint::service_of(config) {
        Some(_) if has_converted => {}
        Some((service, port)) => {
            if let Err(error) = routes::check_service(api, &service, port, findings).await {
                findings.unchecked("service", &error);
            }
        }
        None => check_url(config, has_converted, findings).await,
    }
    // How many replicas it runs is its owner's affair.
    findings.all.retain(|finding| finding.check != "endpoints" || finding.verdict != Verdict::Warning);
    let remove = format!(
        r#"kubectl patch crd {} --type=merge -p '{{"spec":{{"conversion":{{"strategy":"None","webhook":null}}}}}}'"#,
        crd.name
    );
    for finding in findings.all[first..]
        .iter_mut()
        .filter(|finding| finding.verdict >= Verdict::Warning && finding.advice.is_some())
    {
        finding.advice = Some(match (finding.check, crd.versions.len()) {
            (_, 1) => format!("with one version, no webhook is needed: {remove}"),
            ("caBundle" | "certificate", _) => {
                "renew it where it is issued, and see that the CRD's caBundle follows".into()
            }
            _ if finding.verdict == Verdict::NotChecked => continue,
            _ => "install or restart the operator that this CRD comes with".into(),
        });
    }
}

async fn check_url(config: &Value, has_converted: bool, findings: &mut Findings) {
    let url = endpoint::destination(config);
    match owners::certificate_expiry(config).await {
        Ok(expiry) if expiry <= Utc::now() + routes::EXPIRY_WARNING => {
            findings.warn("certificate", format!("the certificate of {url} expires on {}", expiry.date_naive()), "");
        }
        Err(error) if !has_converted => {
            findings.fault("conversion", format!("{url} does not answer from here: {error}"), "")
        }
        _ => {}
    }
}
