//! A quick bound on the size of an object's saved annotations.

use crdhook_schema::Crd;
use crdhook_schema::write::metadata::ANNOTATION_LIMIT;
use serde_json::Value;

/// Whether the object would fit even if every value in it were saved at every step, twice over.
pub(crate) fn is_plainly_small(crd: &Crd, object: &Value) -> bool {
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
