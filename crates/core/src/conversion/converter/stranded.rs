//! Saved values that only versions which are leaving the CRD can show.

use crdhook_schema::path::display;
use crdhook_schema::{Crd, Schema};
use serde_json::Value;

use crate::conversion::annotations::change::State;
use crate::conversion::annotations::format::{Decoded, decode_entry};
use crate::conversion::{Converter, SavedField};

impl Converter {
    /// The values saved on an object for the versions that are leaving, which none of the others shows. Those
    /// versions need not be known here. A field's default in `live` does not count.
    pub fn stranded_fields(&self, object: &Value, live: &Crd, is_leaving: impl Fn(&str) -> bool) -> Vec<SavedField> {
        let (Some(annotations), Ok(from)) = (object["metadata"]["annotations"].as_object(), self.version_of(object))
        else {
            return Vec::new();
        };
        let versions = self.crd().versions.iter().enumerate();
        let staying = versions.filter(|(index, version)| !is_leaving(&version.name) && !self.is_retired(*index));
        let views = |object: &Value| {
            Vec::from_iter(staying.clone().map(|(to, _)| {
                let mut view = self.convert(object.clone(), from, to);
                view["metadata"].take();
                view
            }))
        };
        let shown = std::cell::LazyCell::new(|| views(object));
        let stranded =
            |(key, text): (&String, &Value)| {
                let version = self.version_in_key(key).filter(|name| is_leaving(name))?;
                let Decoded::Change(change) = decode_entry(key, text) else { return None };
                let (State::Set(value) | State::Mistyped(value)) = &change.state else { return None };
                let schema = live.version(version).and_then(|version| version.schema.at(&change.path));
                let mut without = object.clone();
                without["metadata"]["annotations"].as_object_mut()?.remove(key);
                (!schema.is_some_and(|schema| is_default(schema, value)) && views(&without) == *shown)
                    .then(|| SavedField { key: key.clone(), version: version.into(), path: display(&change.path) })
            };
        annotations.iter().filter_map(stranded).collect()
    }
}

fn is_default(schema: &Schema, value: &Value) -> bool {
    let mut default = schema.default.clone().unwrap_or_else(|| Value::Object(Default::default()));
    schema.apply_defaults(&mut default);
    default == *value
}
