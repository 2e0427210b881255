//! Running the author's defaulters: for the mutating hook, and for validation to see what they would do.

use crdhook_schema::write::{Write, with_status_of};
use serde_json::Value;

use super::{Admission, Request, same_content};
use crate::guard::spare_saved_data;

/// The request's object with the defaults of the hook's version, or `None` if they change nothing.
pub(crate) fn apply(admission: &Admission, request: &Request) -> Option<Value> {
    if request.old.is_some_and(|old| same_content(request.object, old)) {
        return None;
    }
    // Conversion hides a mistyped value, and a default in its place would make the mistake vanish.
    let defaulted = run(admission, request).filter(|_| !was_sent_mistyped(admission, request))?;
    Some(spare_saved_data(&admission.converter, request.version, request.object, defaulted))
}

/// The request's object as the mutating hooks of all versions would leave it, or `None` if they change nothing.
pub(super) fn foresee(admission: &Admission, request: &Request) -> Option<Value> {
    let mut defaulted = run_every_version(admission, request)?;
    // A default that differs each time, such as a random one, says nothing about what a write was given.
    if run_every_version(admission, request).as_ref() != Some(&defaulted) {
        return None;
    }
    let version = &admission.crd().versions[request.version];
    version.schema.apply_defaults(&mut defaulted);
    // The API server discards what a mutating hook does to such a status.
    Some(if version.status_subresource { with_status_of(defaulted, Some(request.object)) } else { defaulted })
}

fn run_every_version(admission: &Admission, request: &Request) -> Option<Value> {
    let mut result: Option<Value> = None;
    for version in (0..admission.handlers.len()).filter(|&it| !admission.handlers(it).defaulters.is_empty()) {
        let object = admission.convert(result.as_ref().unwrap_or(request.object), request.version, version);
        let old = request.old.map(|old| admission.convert(old, request.version, version));
        if let Some(defaulted) = run(admission, &Request { object: &object, old: old.as_deref(), version, ..*request })
        {
            result = Some(admission.convert(&defaulted, version, request.version).into_owned());
        }
    }
    result
}

fn run(admission: &Admission, request: &Request) -> Option<Value> {
    let version = &admission.crd().versions[request.version];
    admission.handlers(request.version).defaulters.iter().fold(None, |defaulted, defaulter| {
        let object = defaulted.as_ref().unwrap_or(request.object);
        (defaulter.call)(version, &Request { object, ..*request }).or(defaulted)
    })
}

fn was_sent_mistyped(admission: &Admission, request: &Request) -> bool {
    request.version != request.requested
        && admission.converter.versions_saved_on(request.object).contains(&request.requested)
        && {
            let version = &admission.crd().versions[request.requested];
            let sent = admission.convert(request.object, request.version, request.requested);
            request.mistyped_count(version, &Write::new(version, None).confined(sent.into_owned())) > 0
        }
}
