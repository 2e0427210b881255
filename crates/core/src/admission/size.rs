//! Refusing objects that could be written in one version but not read in another.

use serde_json::Value;

use super::{Admission, Request};
use crate::conversion::{ANNOTATION_LIMIT, annotation_bytes};
use crate::schema::{Fault, FaultKind};

pub(super) fn annotation_fault(admission: &Admission, request: &Request) -> Option<Fault> {
    let (crd, converter) = (admission.crd(), &admission.converter);
    if !converter.has_mappings() || is_plainly_small(admission, request.object) {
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

/// Whether the object would fit even if every value in it were saved at every step, twice over.
fn is_plainly_small(admission: &Admission, object: &Value) -> bool {
    let crd = admission.crd();
    // A key's prefix and name, and the wrapping around a value.
    let overhead = crd.name.len() + 128;
    let fields = object.as_object().into_iter().flatten().filter(|(name, _)| *name != "metadata");
    let content: usize = fields.map(|(name, value)| saved_size(value, overhead + name.len())).sum();
    let labels = saved_size(&object["metadata"]["labels"], overhead);
    let annotations = saved_size(&object["metadata"]["annotations"], overhead);
    (content + labels + annotations).saturating_mul(2 * (crd.versions.len() - 1)) <= ANNOTATION_LIMIT
}

fn saved_size(value: &Value, overhead: usize) -> usize {
    const WIDEST_ESCAPE: usize = r"\u0000".len();
    // An item's keys are repeated in the path of each of its fields.
    const ITEM_KEYS: usize = 128;
    overhead
        + match value {
            Value::Object(fields) => fields.iter().map(|(name, field)| saved_size(field, overhead + name.len())).sum(),
            Value::Array(items) => items.iter().map(|item| saved_size(item, overhead + ITEM_KEYS)).sum(),
            Value::String(text) => text.len() * WIDEST_ESCAPE,
            _ => 0,
        }
}
