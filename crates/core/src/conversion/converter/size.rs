//! A quick bound on the size of an object's saved annotations.

use crdhook_schema::write::metadata::{ANNOTATION_LIMIT, annotation_bytes};
use serde_json::Value;

use super::Converter;
use crate::conversion::annotations::unpacked::METADATA_MAPS;

impl Converter {
    /// Whether the object would fit twice over, even if every value that mappings see were saved at every step.
    pub(crate) fn is_plainly_small(&self, object: &Value) -> bool {
        // A key's prefix and name, and the wrapping around a value.
        let overhead = self.crd.name.len() + 128;
        let fields = object.as_object().into_iter().flatten().filter(|(name, _)| *name != "metadata");
        let content: usize = fields.map(|(name, value)| saved_size(value, overhead + name.len())).sum();
        let metadata: usize = match self.widened_for(object).mapped.includes("metadata") {
            true => METADATA_MAPS.iter().map(|map| saved_size(&object["metadata"][map], overhead)).sum(),
            false => self.saved_entries(object).map(|(key, value)| saved_size(value, overhead + key.len())).sum(),
        };
        let saved = (content + metadata).saturating_mul(self.crd.versions.len() - 1);
        saved.saturating_add(annotation_bytes(object)) <= ANNOTATION_LIMIT / 2
    }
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
