//! An object's annotations while they are still text. kubectl keeps a copy of the whole manifest in one.

use std::borrow::Cow;

use crdhook_schema::escapes::write_string;
use crdhook_schema::scanner::{Malformed, RawString, Scanner};
use crdhook_schema::write::metadata::LAST_APPLIED;
use serde_json::{Map, Value};

use super::wire::{Fields, write_json};
use crate::conversion::{Annotations, Converter};

#[derive(Clone, Default)]
pub(super) struct RawAnnotations<'a> {
    /// The JSON of all of them, with those that have since been taken out.
    pub json: &'a str,
    unread: Vec<(Cow<'a, str>, RawString<'a>)>,
}

impl<'a> RawAnnotations<'a> {
    /// Also returns what stands in their place or among them, and is not text.
    pub fn read(scanner: &mut Scanner<'a>) -> Result<(Self, Value), Malformed> {
        const USUAL_ANNOTATIONS: usize = 16;
        if scanner.peek() != b'{' {
            return Ok((Self::default(), scanner.value()?));
        }
        let (mut unread, mut others) = (Vec::with_capacity(USUAL_ANNOTATIONS), Map::new());
        let (json, ()) = scanner.spanned(|scanner| {
            scanner.fields(|scanner, key| match scanner.peek() {
                b'"' => scanner.raw_string().map(|text| unread.push((key, text))),
                _ => scanner.value().map(|value| _ = others.insert(key.into_owned(), value)),
            })
        })?;
        Ok((Self { json, unread }, others.into()))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.unread.iter().map(|(key, _)| &**key)
    }

    pub fn is_empty(&self) -> bool {
        self.unread.is_empty()
    }

    /// Their size, as the API server counts it.
    pub fn bytes(&self) -> usize {
        self.unread.iter().map(|(key, raw)| key.len() + raw.bytes()).sum()
    }

    pub fn take_saved(&mut self, converter: &Converter) -> Result<Annotations<'a>, Malformed> {
        let mut saved = Vec::with_capacity(self.unread.len());
        for (key, raw) in self.unread.extract_if(.., |(key, _)| converter.is_saved_key(key)) {
            saved.push((key, raw.text()?));
        }
        Ok(saved.into_iter().collect())
    }

    /// Moves them into the object.
    pub fn parse_into(&mut self, object: &mut Value) -> Result<(), Malformed> {
        let place = object.get_mut("metadata").and_then(|metadata| metadata.get_mut("annotations"));
        if let Some(Value::Object(parsed)) = place.filter(|_| !self.is_empty()) {
            let entry = |(key, raw): (Cow<str>, RawString)| Ok((key.into_owned(), raw.text()?.into()));
            // Their keys are long and alike, which makes inserting them one by one slow.
            parsed.append(&mut self.unread.drain(..).map(entry).collect::<Result<_, _>>()?);
        }
        Ok(())
    }

    /// As [`parse_into`](Self::parse_into), but kubectl's manifest stays unread, and the object gets a placeholder. That has
    /// the manifest's length and its first field, and differs from the one in the `new` object if the manifests do.
    pub fn parse_around_manifest(&mut self, object: &mut Value, new: Option<&Self>) -> Result<(), Malformed> {
        let manifest = self.unread.extract_if(.., |(key, _)| key == LAST_APPLIED).last();
        self.parse_into(object)?;
        if let Some((key, raw)) = manifest {
            let is_earlier = new.is_some_and(|new| new.unread.iter().all(|(_, later)| later.json != raw.json));
            // No escape has a comma in it.
            let start = raw.json.find(',').map(|comma| [&raw.json[..=comma], "\""].concat());
            let start: String = start.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
            let rest = if is_earlier { "-" } else { "+" }.repeat(raw.bytes() - start.len());
            object["metadata"]["annotations"][LAST_APPLIED] = (start + &rest).into();
            self.unread.push((key, raw));
        }
        Ok(())
    }

    /// Appends one JSON object with these and the object's other annotations.
    pub fn write(&self, body: &mut Vec<u8>, parsed: &Map<String, Value>, saved: &Annotations) {
        let mut annotations = Fields::open(body);
        // A mapping may have written one with a saved annotation's key.
        for (key, value) in parsed.iter().filter(|(key, _)| !saved.contains(key)) {
            match value {
                Value::String(text) => write_string(annotations.key(key), text),
                mistyped => write_json(annotations.key(key), mistyped),
            }
        }
        self.unread.iter().for_each(|(key, raw)| annotations.key(key).extend(raw.json.as_bytes()));
        saved.iter().for_each(|(key, text)| write_string(annotations.key(key), text));
    }
}
