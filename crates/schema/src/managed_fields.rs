//! The entries of `managedFields`. Their sets of fields are often the largest part of an object, and stay unparsed.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::FieldSet;
use crate::json::{self, Text};

const FIELDS: &str = "fieldsV1";

/// What one manager owns. Each of its keys has its value as JSON, so that it is written back as it came.
#[derive(Clone)]
pub struct Entry<'a>(Vec<(Cow<'a, str>, Cow<'a, RawValue>)>);

/// The entries of an object that has been parsed whole.
pub fn entries_of(object: &Value) -> Vec<Entry<'static>> {
    let pair = |(key, value): (&String, &Value)| Some((key.clone().into(), Cow::Owned(to_raw_value(value).ok()?)));
    let entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    entries.filter_map(|entry| Some(Entry(entry.as_object()?.iter().filter_map(pair).collect()))).collect()
}

/// What the managers that last wrote in this version own.
pub fn owned_in(entries: &[Entry], api_version: &str) -> FieldSet {
    entries.iter().filter(|entry| entry.api_version() == api_version).flat_map(Entry::field_set).collect()
}

impl Entry<'_> {
    pub fn manager(&self) -> Cow<'_, str> {
        self.text("manager")
    }

    pub fn api_version(&self) -> Cow<'_, str> {
        self.text("apiVersion")
    }

    /// Empty for the main resource.
    pub fn subresource(&self) -> Cow<'_, str> {
        self.text("subresource")
    }

    /// Whether its operation is `Apply`, and not `Update`.
    pub fn is_apply(&self) -> bool {
        self.text("operation") == "Apply"
    }

    pub fn raw_fields(&self) -> Option<&RawValue> {
        self.get(FIELDS)
    }

    /// An applier has one entry whichever version it uses. Any other manager has one for each version.
    pub fn is_same_manager(&self, other: &Self) -> bool {
        (self.manager(), self.is_apply(), self.subresource())
            == (other.manager(), other.is_apply(), other.subresource())
            && (self.is_apply() || self.api_version() == other.api_version())
    }

    pub fn has_the_fields_of(&self, other: &Self) -> bool {
        self.raw_fields().map(RawValue::get) == other.raw_fields().map(RawValue::get)
    }

    /// `false` only if the manager owns no annotation. Searching is much quicker than parsing.
    pub fn may_own_annotations(&self) -> bool {
        self.raw_fields().is_some_and(|raw| raw.get().contains("f:annotations"))
    }

    pub fn field_set(&self) -> FieldSet {
        FieldSet::from_fields_v1(&self.raw_fields().and_then(|raw| json::parse(raw.get()).ok()).unwrap_or_default())
    }

    pub fn set_field_set(&mut self, fields: &FieldSet) {
        self.0.retain(|(key, _)| key != FIELDS);
        self.0.extend(to_raw_value(&fields.to_fields_v1()).map(|raw| (FIELDS.into(), Cow::Owned(raw))));
    }

    /// The same fields as another manager's, on the main resource.
    pub fn renamed(&self, manager: &str) -> Self {
        let kept = self.0.iter().filter(|(key, _)| key != "manager" && key != "subresource").cloned();
        Self(kept.chain(to_raw_value(manager).map(|raw| ("manager".into(), Cow::Owned(raw)))).collect())
    }

    /// The same entry in another version. Its fields are left as they are.
    pub fn in_version(&self, api_version: &str) -> Self {
        let kept = self.0.iter().filter(|(key, _)| key != "apiVersion").cloned();
        Self(kept.chain(to_raw_value(api_version).map(|raw| ("apiVersion".into(), Cow::Owned(raw)))).collect())
    }

    fn get(&self, wanted: &str) -> Option<&RawValue> {
        self.0.iter().find(|(key, _)| key == wanted).map(|(_, raw)| raw.as_ref())
    }

    fn text(&self, key: &str) -> Cow<'_, str> {
        self.get(key).and_then(|raw| Text::deserialize(raw).ok()).unwrap_or_default().0
    }
}

impl Serialize for Entry<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, raw)| (key, raw)))
    }
}

impl<'de> Deserialize<'de> for Entry<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Pairs)
    }
}

struct Pairs;

impl<'de> Visitor<'de> for Pairs {
    type Value = Entry<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an entry of managedFields")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entry: A) -> Result<Entry<'de>, A::Error> {
        const KEYS_OF_AN_ENTRY: usize = 7;
        let mut pairs = Vec::with_capacity(KEYS_OF_AN_ENTRY);
        while let Some((Text(key), raw)) = entry.next_entry()? {
            pairs.push((key, Cow::Borrowed(raw)));
        }
        Ok(Entry(pairs))
    }
}
