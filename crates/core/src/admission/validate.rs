//! The validating hook: the schemas again, the author's rules, and the size of what will be saved.

use std::borrow::Cow;
use std::collections::HashSet;

use crdhook_schema::write::Write;
use crdhook_schema::{Fault, FaultKind, Segment};
use serde_json::{Map, Value};

use super::ratchet::{self, FaultAtValue};
use super::{Admission, Report, Request, defaults, same_content, size};

pub(crate) async fn validate(admission: &Admission, request: &Request<'_>) -> Report {
    if request.deleting {
        return run_validators(admission, request).await;
    }
    if request.old.is_some_and(|old| only_removes_finalizers(request.object, old)) {
        return Report::default();
    }
    let is_status = request.subresource == Some("status");
    if is_status && request.old.is_some_and(|old| old.get("status") == request.object.get("status")) {
        return Report::default();
    }
    let [object, old] = with_defaults(admission, request);
    let (object, old) = (object.as_ref().unwrap_or(request.object), old.as_ref().or(request.old));
    let defaulted = Request { object, old, ..*request };
    let (mut all_found, mut warnings) = examine(admission, &defaulted).await;
    // A write to `/status` neither brings nor can mend a fault of the spec.
    let beyond_reach = |fault: &Fault| is_status && is_outside_status(fault);
    all_found.iter_mut().for_each(|found| found.fault.ratchet |= beyond_reach(&found.fault));
    if let Some(old) = old.filter(|_| all_found.iter().any(|found| found.fault.ratchet)) {
        let (earlier, _) = examine(admission, &Request { object: old, ..defaulted }).await;
        let inherited;
        (all_found, inherited) = ratchet::split(all_found, &earlier);
        let inherited = inherited.iter().filter(|found| !beyond_reach(&found.fault));
        warnings.extend(inherited.map(|found| format!("already invalid: {}", found.fault)));
        // Without a verdict on the old object, we cannot tell which faults are new.
        if !all_found.is_empty() && !all_found.iter().any(is_failure) {
            all_found.extend(earlier.into_iter().filter(is_failure));
        }
    }
    let faults = all_found.into_iter().map(|found| found.fault);
    Report { faults: faults.chain(size::annotation_fault(admission, request)).collect(), warnings }
}

/// The object and the old one with our defaults, where those add anything.
///
/// An object that was stored before a default existed gets it with its next edit, which a transition rule must not take
/// for the client's change. A write to a subresource meets no mutating hook, and is judged as if it had.
fn with_defaults(admission: &Admission, request: &Request) -> [Option<Value>; 2] {
    let has_validators = !admission.handlers(request.version).validators.is_empty();
    let Some(old) = request.old.filter(|old| has_validators && !same_content(request.object, old)) else {
        return [None, None];
    };
    let object = request.subresource.and_then(|_| defaults::foresee(admission, request));
    [object, defaults::foresee(admission, &Request { object: old, ..*request })]
}

fn is_failure(found: &FaultAtValue) -> bool {
    found.fault.kind == FaultKind::Internal
}

fn is_outside_status(fault: &Fault) -> bool {
    fault.kind != FaultKind::Internal && matches!(fault.path.segments(), [Segment::Field(name), ..] if name != "status")
}

fn only_removes_finalizers(object: &Value, old: &Value) -> bool {
    let [now, before] = [object, old].map(|object| &object["metadata"]);
    let [left, had] = [now, before].map(|metadata| metadata["finalizers"].as_array().map_or(&[][..], Vec::as_slice));
    left.len() < had.len()
        && left.iter().all(|finalizer| had.contains(finalizer))
        && ["labels", "annotations", "ownerReferences"].iter().all(|field| now[field] == before[field])
        && same_content(object, old)
}

async fn examine(admission: &Admission, request: &Request<'_>) -> (Vec<FaultAtValue>, Vec<String>) {
    let mut all_found = Vec::new();
    let mut warnings = Vec::new();
    let own = view(admission, request, request.object, request.version);
    check_schema(admission, request, request.version, &own, &mut all_found, &mut warnings);
    for other in versions_to_recheck(admission, request) {
        let converted = view(admission, request, request.object, other);
        check_schema(admission, request, other, &converted, &mut all_found, &mut warnings);
    }

    let old = request.old.map(|old| view(admission, request, old, request.version));
    let mut report = run_validators(admission, &Request { object: &own, old: old.as_deref(), ..*request }).await;
    if !report.faults.is_empty() {
        // Validators see stand-ins where a value is missing or mistyped, and the schema has already named those.
        let unreadable = |kind| matches!(kind, FaultKind::Required | FaultKind::TypeInvalid);
        let named: HashSet<String> = all_found
            .iter()
            .filter(|found| unreadable(found.fault.kind))
            .map(|found| found.fault.path.to_string())
            .collect();
        report.faults.retain(|fault| fault.kind == FaultKind::Internal || !named.contains(&fault.path.to_string()));
    }
    all_found.extend(report.faults.into_iter().map(|fault| FaultAtValue::new(fault, &own)));
    warnings.append(&mut report.warnings);
    (all_found, warnings)
}

async fn run_validators(admission: &Admission, request: &Request<'_>) -> Report {
    let handlers = admission.handlers(request.version);
    let mut report = Report::default();
    let validators = if request.deleting { &handlers.delete_validators } else { &handlers.validators };
    let reads_what_is_written = |reads_status| reads_status || request.subresource != Some("status");
    for validator in validators.iter().filter(|it| !request.guards_only && reads_what_is_written(it.reads.status)) {
        if let Some(pending) = (validator.call)(&admission.crd().versions[request.version], request, &mut report) {
            let mut rest = pending.await;
            report.faults.append(&mut rest.faults);
            report.warnings.append(&mut rest.warnings);
        }
    }
    report
}

/// The API server validates an object only in the version that the client used. The stored version matters too, and on
/// creation so does each version whose saved annotations the client has supplied.
fn versions_to_recheck(admission: &Admission, request: &Request) -> Vec<usize> {
    if !admission.converter.has_mappings() {
        return Vec::new();
    }
    let mut versions =
        if request.old.is_none() { admission.converter.versions_saved_on(request.object) } else { Vec::new() };
    let stored = admission.crd().storage_index();
    if !versions.contains(&stored) {
        versions.push(stored);
    }
    versions.retain(|&version| version != request.version && version != request.requested);
    versions
}

/// An object of the hook's version as it would be read in another.
fn view<'a>(admission: &Admission, request: &Request, object: &'a Value, version: usize) -> Cow<'a, Value> {
    if version == request.version && version == request.requested {
        return Cow::Borrowed(object);
    }
    let mut converted = admission.convert(object, request.version, version).into_owned();
    admission.crd().versions[version].schema.apply_defaults(&mut converted);
    Cow::Owned(converted)
}

/// A fault that the plain mapping makes of a valid object is not the client's, so it is a warning. One that came in
/// through saved annotations or a default is refused, and so is the breach of a transition rule.
fn check_schema(
    admission: &Admission,
    request: &Request,
    index: usize,
    object: &Value,
    all_found: &mut Vec<FaultAtValue>,
    warnings: &mut Vec<String>,
) {
    let (crd, converter) = (admission.crd(), &admission.converter);
    let version = &crd.versions[index];
    let converted = index != request.requested;
    let old_in = |index| request.old.map(|old| view(admission, request, old, index));
    let old = old_in(index);
    let write = Write::new(version, old.as_deref());
    let faults_of = |object: &Value| {
        let mut faults = write.certain_faults(object, request.unread);
        // A converted object's other faults may be tolerated, so the rules run even where the API server would skip them.
        if converted {
            faults.extend(write.run_rules(object).faults);
        }
        faults.retain(|fault| !request.is_unread(&fault.path));
        faults.into_iter().map(|fault| FaultAtValue::new(fault, object)).collect::<Vec<_>>()
    };
    let found = faults_of(object);
    if found.is_empty() || !converted {
        return all_found.extend(found);
    }
    let mut sent = view(admission, request, request.object, request.requested).into_owned();
    let as_sent = Write::new(&crd.versions[request.requested], old_in(request.requested).as_deref())
        .certain_faults(&sent, request.unread);
    if as_sent.iter().any(|fault| !request.is_unread(&fault.path)) {
        return all_found.extend(found);
    }
    converter.replace_saved(&mut sent, Map::new());
    let mut plain = admission.convert(&sent, request.requested, index).into_owned();
    version.schema.apply_defaults(&mut plain);
    let (smuggled, inherent) = ratchet::split(found, &faults_of(&plain));
    all_found.extend(smuggled);
    warnings.extend(inherent.iter().map(|found| format!("not valid in {}: {}", version.name, found.fault)));
}
