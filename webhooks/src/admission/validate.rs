//! The validating hook: the schemas again, the author's rules, and the size of what will be saved.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::{Map, Value};

use super::ratchet::{self, Finding};
use super::{Report, Request, same_content, size};
use crate::Webhook;
use crate::conversion::Purpose;
use crate::schema::{Fault, FaultKind, Version};

pub(crate) async fn validate(webhook: &Webhook, request: &Request<'_>) -> Report {
    if request.deleting {
        return run_validators(webhook, request).await;
    }
    if request.old.is_some_and(|old| only_removes_finalizers(request.object, old)) {
        return Report::default();
    }
    let (mut findings, mut warnings) = examine(webhook, request).await;
    if let Some(old) = request.old.filter(|_| !findings.is_empty()) {
        let (earlier, _) = examine(webhook, &Request { object: old, ..*request }).await;
        let inherited;
        (findings, inherited) = ratchet::split(findings, &earlier);
        warnings.extend(inherited.iter().map(|finding| format!("already invalid: {}", finding.fault)));
    }
    let faults = findings.into_iter().map(|finding| finding.fault).chain(size::annotation_fault(webhook, request));
    Report { faults: faults.collect(), warnings }
}

fn only_removes_finalizers(object: &Value, old: &Value) -> bool {
    let [now, before] = [object, old].map(|object| &object["metadata"]);
    let [left, had] = [now, before].map(|metadata| metadata["finalizers"].as_array().map_or(&[][..], Vec::as_slice));
    left.len() < had.len()
        && left.iter().all(|finalizer| had.contains(finalizer))
        && ["labels", "annotations", "ownerReferences"].iter().all(|field| now[field] == before[field])
        && same_content(object, old)
}

async fn examine(webhook: &Webhook, request: &Request<'_>) -> (Vec<Finding>, Vec<String>) {
    let mut findings = Vec::new();
    let mut warnings = Vec::new();
    let own = view(webhook, request, request.object, request.version);
    check_schema(webhook, request, request.version, &own, &mut findings, &mut warnings);
    for other in versions_to_recheck(webhook, request) {
        let converted = view(webhook, request, request.object, other);
        check_schema(webhook, request, other, &converted, &mut findings, &mut warnings);
    }

    let mut report = run_validators(webhook, &Request { object: &own, ..*request }).await;
    if !report.faults.is_empty() {
        // Validators see stand-ins where a value is missing or mistyped, and the schema has already named those.
        let unreadable = |kind| matches!(kind, FaultKind::Required | FaultKind::TypeInvalid);
        let named: HashSet<String> = findings
            .iter()
            .filter(|found| unreadable(found.fault.kind))
            .map(|found| found.fault.path.to_string())
            .collect();
        report.faults.retain(|fault| !named.contains(&fault.path.to_string()));
    }
    findings.extend(report.faults.into_iter().map(|fault| Finding::new(fault, &own)));
    warnings.append(&mut report.warnings);
    (findings, warnings)
}

async fn run_validators(webhook: &Webhook, request: &Request<'_>) -> Report {
    let handlers = webhook.handlers(request.version);
    let mut report = Report::default();
    for validator in if request.deleting { &handlers.delete_validators } else { &handlers.validators } {
        if let Some(pending) = validator(&webhook.crd().versions[request.version], request, &mut report) {
            let mut rest = pending.await;
            report.faults.append(&mut rest.faults);
            report.warnings.append(&mut rest.warnings);
        }
    }
    report
}

/// The API server validates an object only in the version that the client used. The stored version matters too, and on
/// creation so does each version whose saved annotations the client has supplied.
fn versions_to_recheck(webhook: &Webhook, request: &Request) -> Vec<usize> {
    if !webhook.converts() {
        return Vec::new();
    }
    let mut versions =
        if request.old.is_none() { webhook.converter().versions_saved_on(request.object) } else { Vec::new() };
    let stored = webhook.crd().versions.iter().position(|version| version.storage);
    versions.extend(stored.filter(|stored| !versions.contains(stored)));
    versions.retain(|&version| version != request.version && version != request.requested);
    versions
}

/// An object of the hook's version as it would be read in another.
fn view<'a>(webhook: &Webhook, request: &Request, object: &'a Value, version: usize) -> Cow<'a, Value> {
    if version == request.version && version == request.requested {
        return Cow::Borrowed(object);
    }
    let mut converted = webhook.converter().convert(object.clone(), request.version, version, Purpose::Reading);
    webhook.crd().versions[version].schema.apply_defaults(&mut converted);
    Cow::Owned(converted)
}

/// A fault that the plain mapping makes of a valid object is not the client's, so it is a warning. One that came in
/// through saved annotations or a default is refused.
fn check_schema(
    webhook: &Webhook,
    request: &Request,
    index: usize,
    object: &Value,
    findings: &mut Vec<Finding>,
    warnings: &mut Vec<String>,
) {
    let (crd, converter) = (webhook.crd(), webhook.converter());
    let version = &crd.versions[index];
    let converted = index != request.requested;
    let faults_of = |object: &Value| {
        let old = request.old.filter(|_| converted).map(|old| view(webhook, request, old, index));
        let faults = schema_faults(version, object, old.as_deref(), converted);
        faults.into_iter().map(|fault| Finding::new(fault, object)).collect::<Vec<_>>()
    };
    let found = faults_of(object);
    if found.is_empty() || !converted {
        return findings.extend(found);
    }
    let mut sent = view(webhook, request, request.object, request.requested).into_owned();
    if !crd.versions[request.requested].validate(&sent).is_empty() {
        return findings.extend(found);
    }
    converter.replace_saved(&mut sent, Map::new());
    let mut plain = converter.convert(sent, request.requested, index, Purpose::Reading);
    version.schema.apply_defaults(&mut plain);
    let (smuggled, inherent) = ratchet::split(found, &faults_of(&plain));
    findings.extend(smuggled);
    warnings.extend(inherent.iter().map(|finding| format!("not valid in {}: {}", version.name, finding.fault)));
}

#[cfg_attr(not(feature = "cel"), allow(unused_variables))]
fn schema_faults(version: &Version, object: &Value, old: Option<&Value>, with_rules: bool) -> Vec<Fault> {
    let faults = version.validate(object);
    #[cfg(feature = "cel")]
    if with_rules && faults.is_empty() {
        return version.validate_rules(object, old).faults;
    }
    faults
}
