//! Refusing objects that could be written in one version but not read in another.

use crdhook_schema::write::metadata::{ANNOTATION_LIMIT, annotation_bytes};
use crdhook_schema::{Fault, FaultKind};
use serde_json::Value;

use super::{Admission, Request};

pub(super) fn annotation_fault(admission: &Admission, request: &Request) -> Option<Fault> {
    let (crd, converter) = (admission.crd(), &admission.converter);
    if !converter.has_mappings() || converter.is_plainly_small(request.object) {
        return None;
    }
    let size_in = |object: &Value, version| annotation_bytes(&admission.convert(object, request.version, version));
    crd.versions.iter().enumerate().filter(|&(index, _)| !converter.is_retired(index)).find_map(|(index, version)| {
        let size = size_in(request.object, index);
        // An object that is already too large must stay open to repair.
        let refused = size > ANNOTATION_LIMIT && request.old.is_none_or(|old| size > size_in(old, index));
        refused.then(|| {
            let detail = format!(
                "in {} this object's annotations, with those that hold the fields {0} has no place for, would have a \
                 size of {size} bytes, and the limit is {ANNOTATION_LIMIT}: shorten the annotations or those fields",
                version.name
            );
            Fault::new(FaultKind::TooLong, "metadata.annotations", detail)
        })
    })
}
