//! Objects as they arrive in reviews. Most of their bytes are metadata that nothing here reads, which stays raw.

use std::borrow::Cow;
use std::fmt;

use crdhook_schema::json::{self, Literal, Text};
use crdhook_schema::managed_fields::Entry;
use crdhook_schema::message::clip;
use serde::de::{MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// A request's body is not the review that its route takes.
#[derive(Debug, thiserror::Error)]
#[error("the body is not {expected}: {problem}")]
pub struct NotAReview {
    pub(crate) expected: &'static str,
    #[source]
    pub(crate) problem: Unreadable,
}

/// An object whose status, and all metadata but the annotations, stay raw until they are asked for.
#[derive(Default)]
pub(crate) struct Object<'a> {
    pub value: Value,
    /// These never become a part of `value`.
    pub managed_fields: Option<Vec<Entry<'a>>>,
    raw_metadata: Vec<(Cow<'a, str>, &'a RawValue)>,
    raw_status: Option<&'a RawValue>,
}

impl<'a> Object<'a> {
    /// Anything that is JSON, even with metadata that is no object.
    pub fn parse(raw: &'a RawValue) -> serde_json::Result<Self> {
        serde_json::from_str(raw.get()).or_else(|_| Ok(Self { value: json::parse(raw.get())?, ..Self::default() }))
    }

    /// A field of the metadata that has not been parsed.
    pub fn raw(&self, field: &str) -> Option<&'a RawValue> {
        self.raw_metadata.iter().find(|(name, _)| name == field).map(|(_, raw)| *raw)
    }

    pub fn entries(&self) -> &[Entry<'a>] {
        self.managed_fields.as_deref().unwrap_or_default()
    }

    pub fn raw_status(&self) -> Option<&'a str> {
        self.raw_status.map(RawValue::get)
    }

    pub fn parse_metadata(&mut self, wanted: impl Fn(&str) -> bool) -> serde_json::Result<()> {
        let Some(Value::Object(metadata)) = self.value.get_mut("metadata") else { return Ok(()) };
        for (name, raw) in self.raw_metadata.extract_if(.., |(name, _)| wanted(name)) {
            metadata.insert(name.into_owned(), json::parse(raw.get())?);
        }
        Ok(())
    }

    pub fn parse_status(&mut self) -> serde_json::Result<()> {
        if let Some(raw) = self.raw_status.take() {
            self.value["status"] = json::parse(raw.get())?;
        }
        Ok(())
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Object<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields { of_metadata: false })
    }
}

struct Metadata<'a>(Object<'a>);

impl<'de> Deserialize<'de> for Metadata<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields { of_metadata: true }).map(Self)
    }
}

struct Fields {
    of_metadata: bool,
}

impl<'de> Visitor<'de> for Fields {
    type Value = Object<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        const USUAL_METADATA: usize = 10;
        let mut fields = Map::new();
        let mut raw_metadata = Vec::with_capacity(if self.of_metadata { USUAL_METADATA } else { 0 });
        let (mut managed_fields, mut raw_status) = (None, None);
        while let Some(Text(name)) = entries.next_key()? {
            match (self.of_metadata, name.as_ref()) {
                (false, "metadata") => {
                    let Metadata(metadata) = entries.next_value()?;
                    (managed_fields, raw_metadata) = (metadata.managed_fields, metadata.raw_metadata);
                    fields.insert(name.into_owned(), metadata.value);
                }
                (false, "status") => raw_status = Some(entries.next_value()?),
                (false, _) | (true, "annotations") => {
                    fields.insert(name.into_owned(), entries.next_value::<Literal>()?.0);
                }
                (true, "managedFields") => match entries.next_value()? {
                    None => raw_metadata.push((name, RawValue::NULL)),
                    listed => managed_fields = listed,
                },
                (true, _) => raw_metadata.push((name, entries.next_value()?)),
            }
        }
        Ok(Object { value: Value::Object(fields), managed_fields, raw_metadata, raw_status })
    }
}

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some(fields) = self.value.as_object() else { return self.value.serialize(serializer) };
        let mut map = serializer.serialize_map(None)?;
        for (name, value) in fields {
            match value {
                Value::Object(parsed) if name == "metadata" => {
                    map.serialize_entry(name, &Spliced(parsed, self))?;
                }
                _ => map.serialize_entry(name, value)?,
            }
        }
        self.raw_status.iter().try_for_each(|raw| map.serialize_entry("status", raw))?;
        map.end()
    }
}

struct Spliced<'a>(&'a Map<String, Value>, &'a Object<'a>);

impl Serialize for Spliced<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.0.iter().try_for_each(|(name, value)| map.serialize_entry(name, value))?;
        self.1.raw_metadata.iter().try_for_each(|(name, raw)| map.serialize_entry(name, raw))?;
        self.1.managed_fields.iter().try_for_each(|entries| map.serialize_entry("managedFields", entries))?;
        map.end()
    }
}

/// Why a body cannot be read as a review.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unreadable {
    /// serde quotes the offending value, however long it is.
    #[error("{}", clip(&.0.to_string(), 300))]
    Json(#[from] serde_json::Error),
    #[error("its apiVersion is {:?} and its kind {:?}", clip(api_version, 100), clip(kind, 100))]
    OtherKind { api_version: String, kind: String },
    #[error(transparent)]
    Text(#[from] std::str::Utf8Error),
    #[error("it has no request")]
    NoRequest,
}

/// Checks a review's own `apiVersion` and `kind`. `v1beta1` has the same fields as `v1`, and is accepted too.
pub(crate) fn expect_envelope(api_version: &Text, kind: &Text, expected: [&str; 2]) -> Result<(), Unreadable> {
    if [api_version.0.strip_suffix("beta1").unwrap_or(&api_version.0), kind.0.as_ref()] == expected {
        return Ok(());
    }
    Err(Unreadable::OtherKind { api_version: api_version.0.to_string(), kind: kind.0.to_string() })
}

/// Appends a value's JSON.
pub(crate) fn write_json(body: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(body, value).expect("JSON values always serialise, and memory cannot fail to be written");
}
