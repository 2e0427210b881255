//! One step between neighbouring versions: map, restore the target's saved data, save the source's.

use std::sync::OnceLock;

use serde_json::{Map, Value};

use super::annotations::Format;
use super::carrier::{Carrier, METADATA_MAPS, NOT_BARE};
use super::diff::diff;
use super::restore::{Restored, restore};
use super::{Mapping, Purpose, pruning};
use crate::schema::Version;

pub(super) struct Crossing<'a> {
    pub from: &'a Version,
    pub to: &'a Version,
    pub from_format: &'a Format,
    pub to_format: &'a Format,
    pub mapping: &'a dyn Mapping,
    pub forward: bool,
    /// Whether objects travel without their metadata and status.
    pub bare: bool,
    /// Whether the mapping only copies, moves and drops values in this direction, once that is known.
    pub only_moves: &'a OnceLock<bool>,
}

impl Crossing<'_> {
    pub fn carry(&self, carrier: &mut Carrier, purpose: Purpose) {
        let source = &carrier.content;
        let mut saved = self.to_format.read(&self.to.schema, &carrier.saved);
        saved.nodes.retain(|node| !(self.bare && node.is_in_metadata()));
        let Restored { target, view } = restore(self, source, &saved);
        // The source version's own keys on the source object can only be forged.
        let spent = [&self.to_format.prefix, &self.from_format.prefix];
        carrier.saved.retain(|key, _| !spent.iter().any(|prefix| key.starts_with(*prefix)));

        let mut lost = diff(&self.from.schema, source, &view);
        if purpose == Purpose::FieldManagement && pruning::needs_marks(self) {
            lost.extend(pruning::marks(self, source, &target, &lost));
            carrier.saved.extend([self.from_format.write_index(&lost)]);
        }
        carrier.saved.extend(lost.iter().map(|node| self.from_format.write(node)));
        carrier.content = target;
    }

    /// The plain mapping towards the target.
    pub fn there(&self, object: &Value) -> Value {
        self.map(object, self.forward, self.to)
    }

    /// The plain mapping towards the source.
    pub fn back(&self, object: &Value) -> Value {
        self.map(object, !self.forward, self.from)
    }

    fn map(&self, object: &Value, forward: bool, version: &Version) -> Value {
        let mut mapped = if forward { self.mapping.forward(object) } else { self.mapping.backward(object) };
        let is_not_bare = |name: &String| NOT_BARE.contains(&name.as_str());
        match &mut mapped {
            Value::Object(fields) if self.bare && fields.keys().any(is_not_bare) => {
                fields.retain(|name, _| !is_not_bare(name))
            }
            Value::Object(_) => {}
            other => *other = Value::Object(Map::new()),
        }
        if !self.bare {
            set_text(&mut mapped, "apiVersion", &version.api_version);
            set_text(&mut mapped, "kind", &version.kind);
            settle_metadata(&mut mapped, &object["metadata"]);
        }
        version.prune(&mut mapped);
        mapped
    }
}

/// A mapping may change labels and annotations, and only if it has kept the name.
fn settle_metadata(mapped: &mut Value, original: &Value) {
    if mapped["metadata"] == *original {
        return;
    }
    let mut metadata = original.clone();
    if mapped["metadata"].get("name").is_some() {
        for name in METADATA_MAPS {
            let mut entries = mapped["metadata"][name].as_object().cloned().unwrap_or_default();
            entries.retain(|_, value| value.is_string());
            metadata[name] = Value::Object(entries);
        }
    }
    mapped["metadata"] = metadata;
}

fn set_text(object: &mut Value, name: &str, text: &str) {
    if object.get(name).is_none_or(|value| value != text) {
        object[name] = text.into();
    }
}
