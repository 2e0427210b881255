//! One hop between neighbouring versions: map, restore the target's saved data, save the source's.

use std::borrow::Cow;
use std::cell::LazyCell;

use crdhook_schema::fields::side_by_side;
use crdhook_schema::lists::keyed_lists;
use crdhook_schema::{Segment, json};
use serde_json::{Map, Value};

use super::items::drop_unnameable_items;
use super::rewritten::RewrittenFields;
use super::side::Side;
use crate::conversion::Mapping;
use crate::conversion::annotations::unpacked::{METADATA_MAPS, Mapped};

pub(crate) struct Hop<'a> {
    pub from: &'a Side,
    pub to: &'a Side,
    /// The index of the target version.
    pub destination: usize,
    /// Whether the target is the stored version, or on the way there.
    pub(crate) leads_to_storage: bool,
    /// All of the CRD's versions.
    pub(crate) versions: &'a [Side],
    pub(crate) mapping: &'a dyn Mapping,
    pub(crate) forward: bool,
    pub(crate) rewritten: &'a RewrittenFields,
    /// Whether both versions have one schema, and the mapping does nothing.
    pub(crate) only_copies: bool,
    /// Whether the target version keys a list, outside status, whose items may come without those keys.
    pub(crate) may_lack_keys: bool,
    pub(crate) mapped: Mapped,
    pub(crate) saves_status: bool,
    pub(crate) guarded: bool,
}

impl Hop<'_> {
    /// The plain mapping towards the target.
    pub fn there(&self, object: &Value) -> Value {
        self.nameable(self.there_with_every_item(object), object, [self.from, self.to])
    }

    /// The same, with the items too whose keys the source version cannot supply. Saved data may.
    pub fn there_with_every_item(&self, object: &Value) -> Value {
        self.map(object, self.forward, self.to)
    }

    /// `mapped` without the items that field management could not name. Where `source` has duplicate keys itself, the
    /// API server puts up with them, and they stay.
    pub(crate) fn nameable(&self, mut mapped: Value, source: &Value, [from, to]: [&Side; 2]) -> Value {
        let had_duplicates = LazyCell::new(|| from.has_duplicates(source, to));
        drop_unnameable_items(keyed_lists(&to.version), &mut mapped, &|| *had_duplicates);
        mapped
    }

    /// The plain mapping towards the source.
    pub fn back(&self, object: &Value) -> Value {
        self.nameable(self.map(object, !self.forward, self.from), object, [self.to, self.from])
    }

    /// Whether `target` is certain to come [back](Self::back) as `source`.
    pub fn has_copied(&self, source: &Value, target: &Value) -> bool {
        self.only_copies
            && side_by_side([source, target].map(Some)).all(|(name, [was, is])| was == is || !self.saves(name))
    }

    /// What a client of the source version sees of an object of the target version, with both versions' defaults.
    pub fn view(&self, object: &Value) -> Value {
        let mut view = self.back(&self.defaulted(self.to, object));
        self.fill_defaults(self.from, &mut view);
        view
    }

    pub fn defaulted<'v>(&self, side: &Side, object: &'v Value) -> Cow<'v, Value> {
        let mut object = Cow::Borrowed(object);
        if self.lacks_defaults(side, &object) {
            self.fill_defaults(side, object.to_mut());
        }
        object
    }

    /// Status gets its defaults only where it is saved: otherwise they would leak into the other version.
    pub fn fill_defaults(&self, side: &Side, object: &mut Value) {
        side.defaults.fill(object, self.saves("status"));
    }

    pub(crate) fn lacks_defaults(&self, side: &Side, object: &Value) -> bool {
        side.defaults.are_missing(object, self.saves("status"))
    }

    /// Whether a top-level field is saved where the mapping loses it.
    pub fn saves(&self, field: &str) -> bool {
        match field {
            "apiVersion" | "kind" => false,
            "status" if !self.saves_status => false,
            _ => self.mapped.includes(field),
        }
    }

    fn map(&self, object: &Value, forward: bool, side: &Side) -> Value {
        let mut mapped = if forward { self.mapping.forward(object) } else { self.mapping.backward(object) };
        match &mut mapped {
            Value::Object(fields) if self.mapped < Mapped::Everything => {
                json::retain(fields, |name, _| self.mapped.includes(name))
            }
            Value::Object(_) => {}
            other => *other = Value::Object(Map::new()),
        }
        if self.mapped == Mapped::Everything {
            set_text(&mut mapped, "apiVersion", &side.version.api_version);
            set_text(&mut mapped, "kind", &side.version.kind);
            settle_metadata(&mut mapped, &object["metadata"]);
        }
        if let Some(own) = side.mapped_for.as_ref().and_then(|own| own.schema.child("spec")) {
            // A mapping may spare itself copying a field that it knows the target to lack. The live CRD may have it.
            let is_copied = |name: &str| !self.rewritten.includes(&["spec", name].map(|it| Segment::Field(it.into())));
            let spared = object["spec"].as_object().into_iter().flatten();
            for (name, value) in spared.filter(|(name, _)| own.child(name).is_none() && is_copied(name)) {
                mapped
                    .get_mut("spec")
                    .and_then(Value::as_object_mut)
                    .map(|spec| spec.entry(name).or_insert(value.clone()));
            }
        }
        side.version.prune(&mut mapped);
        side.drop_unplaced(&mut mapped);
        side.coerce_embedded(&mut mapped);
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
