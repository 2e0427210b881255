//! Guarding a creation. It keeps the saved annotations that it brings, which lets an export be restored.

use serde_json::{Map, Value};

use super::{Guarded, Write, copy_field, ownership};
use crate::conversion::Converter;
use crate::conversion::keys::is_outside_status;

pub(super) fn guard(converter: &Converter, write: Write) -> Guarded {
    let mut saved = converter.saved_annotations(write.object);
    if saved.is_empty() {
        return Guarded::default();
    }
    let versions = &converter.crd().versions;
    let mut object = write.object.clone();
    // Nobody may set status by creating an object. What this release cannot read may be status to the next.
    if versions.iter().any(|version| version.status_subresource) {
        saved.retain(|key, value| is_outside_status(key, value));
    }
    if versions[write.version].status_subresource {
        copy_field("status", &mut object, &Value::Null);
    }
    converter.replace_saved(&mut object, saved);
    let settled = converter.settle(object, write.version, false);

    let mut object = write.object.clone();
    crate::conversion::settle_nulls(&versions[write.version].schema, &mut object, true);
    let (kept, foreign): (_, Map<_, _>) =
        converter.saved_annotations(&settled).into_iter().partition(|(key, value)| converter.can_place(key, value));
    let warning = |key| format!("the annotation {key} was dropped, since it does not fit the schema");
    converter.replace_saved(&mut object, kept);
    ownership::correct(converter, write, None, &mut object);
    Guarded { object: Some(object), warnings: foreign.keys().map(warning).collect(), ..Guarded::default() }
}
