//! Objects as they arrive in reviews. Most of their bytes are read by nothing here, and stay text.

use std::borrow::Cow;

use crdhook_schema::FieldPath;
use crdhook_schema::managed_fields::Entry;
use crdhook_schema::path::find;
use crdhook_schema::scanner::{Malformed, Scanner};
use serde_json::{Map, Value};

use super::annotations::RawAnnotations;
use super::unread::{self, EARLIER_PLACEHOLDER, PLACEHOLDER, Unread};
use super::wire::{Fields, write_json};
use crate::conversion::{Annotations, Common, Converter};

/// An object whose status and metadata stay raw until they are asked for.
#[derive(Default)]
pub(super) struct Object<'a> {
    pub value: Value,
    /// These never become a part of `value`. `None` unless they are a list of objects.
    pub managed_fields: Option<Vec<Entry<'a>>>,
    /// The subtrees for which `value` has placeholders.
    pub unread: Vec<Unread<'a>>,
    /// The saved annotations, if they have been taken apart from the others.
    pub saved: Annotations<'a>,
    /// The annotations that are neither there nor in `value`.
    pub raw_annotations: RawAnnotations<'a>,
    raw_metadata: Vec<(Cow<'a, str>, &'a str)>,
    raw_status: Option<&'a str>,
}

impl<'a> Object<'a> {
    /// Reads anything that is JSON. `parse` reads each field of an object's content, and is given what has been read so far.
    /// The old object of an update comes with the `new` one, which is mostly the same text.
    pub fn read(
        scanner: &mut Scanner<'a>,
        mut new: Option<&mut Self>,
        mut parse: impl FnMut(&mut Scanner<'a>, &str, &mut Self, Option<&mut Self>) -> Result<Value, Malformed>,
    ) -> Result<Self, Malformed> {
        if scanner.peek() != b'{' {
            return Ok(Self { value: scanner.value()?, ..Self::default() });
        }
        let mut object = Self { value: Map::new().into(), ..Self::default() };
        scanner.fields(|scanner, name| {
            let value = match &*name {
                "status" => {
                    let likely = new.as_ref().and_then(|new| new.raw_status);
                    return scanner.skip_like(likely).map(|raw| object.raw_status = Some(raw));
                }
                "metadata" if scanner.peek() == b'{' => object.read_metadata(scanner, new.as_deref())?,
                "metadata" => scanner.value().inspect(|_| object.raw_annotations = RawAnnotations::default())?,
                "apiVersion" | "kind" => scanner.value()?,
                name => parse(scanner, name, &mut object, new.as_deref_mut())?,
            };
            object.value.as_object_mut().map(|fields| fields.insert(name.into_owned(), value));
            Ok(())
        })?;
        object.forget_replaced();
        Ok(object)
    }

    fn read_metadata(&mut self, scanner: &mut Scanner<'a>, new: Option<&Self>) -> Result<Value, Malformed> {
        const USUAL_METADATA: usize = 10;
        let mut parsed = Map::new();
        (self.raw_metadata, self.raw_annotations) = (Vec::with_capacity(USUAL_METADATA), RawAnnotations::default());
        scanner.fields(|scanner, name| {
            let raw = match &*name {
                "annotations" => {
                    let is_the_same = |new: &&Self| {
                        !new.raw_annotations.json.is_empty() && scanner.skip_exactly(new.raw_annotations.json)
                    };
                    let value;
                    (self.raw_annotations, value) = match new.filter(is_the_same) {
                        Some(new) => (new.raw_annotations.clone(), new.value["metadata"]["annotations"].clone()),
                        None => RawAnnotations::read(scanner)?,
                    };
                    return Ok(_ = parsed.insert(name.into_owned(), value));
                }
                "managedFields" => self.read_entries(scanner, new.map_or(&[], Self::entries))?,
                _ => scanner.skip()?,
            };
            self.raw_metadata.push((name, raw));
            Ok(())
        })?;
        Ok(parsed.into())
    }

    /// Moves the raw annotations into `value`.
    pub fn parse_annotations(&mut self) -> Result<(), Malformed> {
        self.raw_annotations.parse_into(&mut self.value)
    }

    /// In admission, kubectl's manifest is the one annotation that may stay raw.
    pub fn has_unread_manifest(&self) -> bool {
        !self.raw_annotations.is_empty()
    }

    fn read_entries(&mut self, scanner: &mut Scanner<'a>, likely: &[Entry<'a>]) -> Result<&'a str, Malformed> {
        let (mut entries, mut trial) = (Vec::new(), *scanner);
        let each = |item: &mut Scanner<'a>| Entry::read(item, likely.get(entries.len())).map(|it| entries.push(it));
        let listed = trial.spanned(|list| list.items(each));
        let Ok((raw, ())) = listed else { return scanner.skip() };
        (*scanner, self.managed_fields) = (trial, Some(entries));
        Ok(raw)
    }

    /// Parses a field of the content, but for the plain subtrees that `may_stay` unread.
    pub fn parse_around(
        &mut self,
        scanner: &mut Scanner<'a>,
        place: Option<&'a Common>,
        may_stay: impl Fn(&Common) -> bool,
    ) -> Result<Value, Malformed> {
        unread::parse(scanner, place, &mut |scanner, place| note(&mut self.unread, scanner, place, &may_stay))
    }

    /// As [`parse_around`](Self::parse_around), in the old object of an update, for the subtrees that are unread in
    /// `new`. One that differs stays unread only if all versions validate it alike. If not, it is divided further, in both.
    pub fn parse_beside(
        &mut self,
        scanner: &mut Scanner<'a>,
        place: Option<&'a Common>,
        new: &mut Self,
        may_stay: impl Fn(&Common) -> bool,
    ) -> Result<Value, Malformed> {
        unread::parse(scanner, place, &mut |scanner, place| {
            let index = new.unread.iter().position(|it| std::ptr::eq(it.place, place))?;
            if scanner.skip_exactly(new.unread[index].json) {
                record(&mut self.unread, new.unread[index]);
                return Some(PLACEHOLDER);
            }
            let earlier = note(&mut self.unread, scanner, place, |it| it.is_identical).map(|_| EARLIER_PLACEHOLDER);
            if earlier.is_none() {
                new.divide(index, &may_stay);
            }
            earlier
        })
    }

    /// Parses as much of the subtrees that are unread here and not in the `old` object as admission may need. One that is
    /// new stays unread if all versions validate it alike.
    pub fn parse_additions(&mut self, old: Option<&Self>, may_stay: impl Fn(&Common) -> bool) {
        let needs_parsing = |subtree: &Unread| match old.and_then(|old| find(&old.value, subtree.path)) {
            Some(_) => old.is_none_or(|old| old.unread.iter().all(|it| it.path != subtree.path)),
            None => !subtree.place.is_identical,
        };
        while let Some(index) = self.unread.iter().position(needs_parsing) {
            self.divide(index, |place| place.is_identical && may_stay(place));
        }
    }

    /// Parses an unread subtree, but for those inside it that `may_stay`.
    fn divide(&mut self, index: usize, may_stay: impl Fn(&Common) -> bool) {
        let Self { unread, value, .. } = self;
        unread.swap_remove(index).parse_into(value, &mut |scanner, place| note(unread, scanner, place, &may_stay));
        self.forget_replaced();
    }

    /// JSON may repeat a key. The last value counts, so the subtrees of an earlier one are no part of the object.
    fn forget_replaced(&mut self) {
        let is_placeholder = |value: &Value| *value == PLACEHOLDER || *value == EARLIER_PLACEHOLDER;
        self.unread.retain(|subtree| find(&self.value, subtree.path).is_some_and(is_placeholder));
    }

    /// Parses the subtrees that are unread so far, and are `wanted` after all.
    pub fn parse_unread(&mut self, wanted: impl Fn(&Unread) -> bool) {
        for subtree in self.unread.extract_if(.., |subtree| wanted(subtree)) {
            subtree.parse_into(&mut self.value, &mut |_, _| None);
        }
    }

    /// Parses the subtrees that saved annotations may belong to.
    pub fn parse_where_saved(&mut self, converter: &Converter) {
        let paths = self.unread.iter().map(|subtree| subtree.path);
        let saved = Vec::from_iter(paths.filter(|path| self.may_have_saved(converter, path)));
        self.parse_unread(|subtree| saved.contains(&subtree.path));
    }

    /// Whether its saved annotations may hold something of this subtree. An earlier release, or one that has seen other
    /// content, may have written them.
    pub fn may_have_saved(&self, converter: &Converter, subtree: &FieldPath) -> bool {
        if self.saved.is_empty() && !converter.has_saved(&self.value) {
            return false;
        }
        let (json, name) = (self.raw_annotations.json, subtree.last().and_then(|last| last.name()).unwrap_or_default());
        // JSON may spell any other name with escapes.
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        let may_name_it = |(key, value): (&str, &str)| {
            !is_plain || key.rsplit('/').next().is_some_and(|spelt| spelt.contains(name)) || value.contains(name)
        };
        let parsed = || Annotations::borrowed(converter.saved_entries(&self.value));
        // One search of the whole text rules out most subtrees.
        (!is_plain || json.contains(name) || json.contains(r"\u"))
            && self.saved.iter().chain(parsed().iter()).any(may_name_it)
    }

    pub fn unread_paths(&self) -> Vec<&'a FieldPath> {
        self.unread.iter().map(|subtree| subtree.path).collect()
    }

    /// A field of the metadata that has not been parsed.
    pub fn raw(&self, field: &str) -> Option<&'a str> {
        self.raw_metadata.iter().find(|(name, _)| name == field).map(|(_, raw)| *raw)
    }

    pub fn entries(&self) -> &[Entry<'a>] {
        self.managed_fields.as_deref().unwrap_or_default()
    }

    pub fn raw_status(&self) -> Option<&'a str> {
        self.raw_status
    }

    pub fn parse_metadata(&mut self, wanted: impl Fn(&str) -> bool) -> Result<(), Malformed> {
        let Some(Value::Object(metadata)) = self.value.get_mut("metadata") else { return Ok(()) };
        for (name, raw) in self.raw_metadata.extract_if(.., |(name, _)| name != "managedFields" && wanted(name)) {
            metadata.insert(name.into_owned(), Scanner::new(raw).value()?);
        }
        Ok(())
    }

    /// Metadata that has been parsed stays too.
    pub fn drop_metadata_but(&mut self, kept: &[&str]) {
        self.raw_metadata.retain(|(name, _)| kept.contains(&&**name));
    }

    /// With a `place`, its plain subtrees stay unread.
    pub fn parse_status(&mut self, place: Option<&'a Common>) -> Result<(), Malformed> {
        if let Some(raw) = self.raw_status.take() {
            self.value["status"] = self.parse_around(&mut Scanner::new(raw), place, |_| true)?;
        }
        Ok(())
    }

    /// Whether it has the form of a Kubernetes object. Conversion takes others too, since one must not fail a whole list.
    pub fn is_well_formed(&self) -> bool {
        self.value.is_object()
            && self.value.get("metadata").is_none_or(Value::is_object)
            && (self.managed_fields.is_some() || self.raw("managedFields").is_none_or(|raw| raw == "null"))
    }

    /// Whether `object` has the placeholder of each subtree that is unread in this one.
    pub fn has_placeholders_in(&self, object: &Value) -> bool {
        self.unread.iter().all(|subtree| find(object, subtree.path).is_some_and(|value| *value == PLACEHOLDER))
    }

    /// Appends its JSON, with what was not parsed as it came.
    pub fn write(&self, body: &mut Vec<u8>) {
        let Value::Object(fields) = &self.value else { return write_json(body, &self.value) };
        let mut object = Fields::open(body);
        for (name, value) in fields {
            match (object.key(name), value) {
                (body, Value::Object(parsed)) if name == "metadata" => self.write_metadata(body, parsed),
                (body, _) => write_field(body, &self.unread, 0, name, value),
            }
        }
        self.raw_status.inspect(|raw| object.key("status").extend(raw.as_bytes()));
    }

    fn write_metadata(&self, body: &mut Vec<u8>, parsed: &Map<String, Value>) {
        let mut metadata = Fields::open(body);
        for (name, value) in parsed.iter().filter(|(name, _)| *name != "annotations") {
            write_json(metadata.key(name), value);
        }
        self.raw_metadata.iter().for_each(|(name, raw)| metadata.key(name).extend(raw.as_bytes()));
        match parsed.get("annotations") {
            Some(Value::Object(parsed)) => self.raw_annotations.write(metadata.key("annotations"), parsed, &self.saved),
            _ if !self.saved.is_empty() || !self.raw_annotations.is_empty() => {
                self.raw_annotations.write(metadata.key("annotations"), &Map::new(), &self.saved)
            }
            other => other.into_iter().for_each(|mistyped| write_json(metadata.key("annotations"), mistyped)),
        }
    }
}

/// Steps over a plain subtree that `may_stay` unread, and returns its placeholder.
fn note<'a>(
    unread: &mut Vec<Unread<'a>>,
    scanner: &mut Scanner<'a>,
    place: &'a Common,
    may_stay: impl Fn(&Common) -> bool,
) -> Option<u64> {
    record(unread, may_stay(place).then(|| Unread::skip(scanner, place))??);
    Some(PLACEHOLDER)
}

fn record<'a>(unread: &mut Vec<Unread<'a>>, subtree: Unread<'a>) {
    unread.retain(|earlier| !std::ptr::eq(earlier.place, subtree.place));
    unread.push(subtree);
}

/// Writes the value of a field that is `depth` steps from the root. `unread` has the subtrees in its parent.
fn write_field(body: &mut Vec<u8>, unread: &[Unread], depth: usize, name: &str, value: &Value) {
    let inside = Vec::from_iter(unread.iter().filter(|it| it.path[depth].name() == Some(name)).copied());
    match (inside.iter().find(|it| it.path.len() == depth + 1), value) {
        (Some(subtree), _) => body.extend(subtree.json.as_bytes()),
        (None, Value::Object(fields)) if !inside.is_empty() => {
            let mut object = Fields::open(body);
            fields.iter().for_each(|(name, value)| write_field(object.key(name), &inside, depth + 1, name, value));
        }
        _ => write_json(body, value),
    }
}
