//! Where each key and value of a document stands in the text.

use std::ops::Range;

use crdhook_schema::{FieldPath, Segment};
use serde_json::Value;

/// As in serde_json. The deepest CRDs in use need less than half of it.
pub(super) const MAX_DEPTH: usize = 128;

/// One document, as either parser gives it.
pub(super) struct Parsed {
    /// The offset at which its text begins, with any `---`.
    pub start: usize,
    pub node: YamlNode,
    pub value: Value,
}

/// Why a text cannot be read.
#[derive(Debug)]
pub(super) struct Problem {
    pub range: Range<usize>,
    pub message: String,
    pub help: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub(super) struct YamlNode {
    /// The value's own text, without an anchor or tag before it.
    pub range: Range<usize>,
    pub form: Form,
    /// A number for the name of the anchor set here, or 0.
    pub anchor: usize,
    pub tagged: bool,
    /// Whether an anchor or an alias stands here or below.
    pub linked: bool,
    /// A mapping's entries or a sequence's items, in the order written.
    pub entries: Vec<Entry>,
    /// Indices into a mapping's entries, in the order of their keys.
    by_key: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Scalar(Quoting),
    Alias(usize),
    Mapping { flow: bool },
    Sequence { flow: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Quoting {
    Plain,
    Single,
    Double,
    Block,
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub role: Role,
    /// The key, or an item's dash; empty for an item in brackets.
    pub head: Range<usize>,
    pub node: YamlNode,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Key(String),
    /// `<<`.
    Merge,
    Item,
}

impl Problem {
    pub fn new(range: Range<usize>, message: impl Into<String>) -> Self {
        Self { range, message: message.into(), help: None }
    }

    pub fn with_help(self, help: &'static str) -> Self {
        Self { help: Some(help), ..self }
    }

    pub fn too_deep(range: Range<usize>) -> Self {
        Self::new(range, format!("values are nested deeper than the limit of {MAX_DEPTH} levels"))
    }
}

impl YamlNode {
    pub fn new(range: Range<usize>, form: Form, entries: Vec<Entry>) -> Self {
        let mut by_key: Vec<usize> = (0..entries.len()).filter(|&index| entries[index].key().is_some()).collect();
        by_key.sort_by_key(|&index| entries[index].key());
        let linked = matches!(form, Form::Alias(_)) || entries.iter().any(|entry| entry.node.linked);
        Self { range, form, anchor: 0, tagged: false, linked, entries, by_key }
    }

    /// The first entry with this key.
    pub fn entry(&self, key: &str) -> Option<&Entry> {
        let position = self.by_key.partition_point(|&index| self.entries[index].key() < Some(key));
        self.by_key.get(position).map(|&index| &self.entries[index]).filter(|entry| entry.key() == Some(key))
    }

    /// Whether this is the entry that counts for its key.
    pub fn counts(&self, entry: &Entry) -> bool {
        entry.key().and_then(|key| self.entry(key)).is_some_and(|first| first.head == entry.head)
    }

    /// Refuses a mapping that has a key twice: kubectl would silently drop the first value.
    pub fn refuse_duplicates(&self) -> Result<(), Problem> {
        let repeats = self.by_key.windows(2).filter(|pair| self.entries[pair[0]].role == self.entries[pair[1]].role);
        let Some(entry) = repeats.map(|pair| pair[1]).min().map(|index| &self.entries[index]) else { return Ok(()) };
        let key = entry.key().unwrap_or_default();
        Err(Problem::new(entry.head.clone(), format!("duplicate key {key:?}")).with_help(match key {
            "apiVersion" | "kind" => "put a line of `---` between two objects",
            _ => "remove one of the two",
        }))
    }

    /// The text to point at for a field, or for its nearest ancestor that is written out.
    pub fn locate(&self, path: &FieldPath) -> Range<usize> {
        let mut found = self.entries.first().map_or(self.range.clone(), Entry::span);
        let mut node = self;
        for segment in path.segments() {
            let entry = match (segment, node.form) {
                (Segment::Field(key) | Segment::Key(key), _) => node.entry(key),
                (Segment::Index(index), Form::Sequence { .. }) => node.entries.get(*index),
                (Segment::Index(index), _) => node.entry(&index.to_string()),
                _ => None,
            };
            let Some(entry) = entry else { break };
            (found, node) = (entry.span(), &entry.node);
        }
        found
    }
}

impl Entry {
    pub fn key(&self) -> Option<&str> {
        match &self.role {
            Role::Key(key) => Some(key),
            Role::Merge | Role::Item => None,
        }
    }

    /// This entry's value in that of its collection, where it is at `index`. A `<<` has none.
    pub fn value_in<'a>(&self, collection: &'a Value, index: usize) -> Option<&'a Value> {
        self.key().map_or(collection.get(index), |key| collection.get(key))
    }

    /// From its key or dash to the end of its value.
    pub fn span(&self) -> Range<usize> {
        self.head.start..self.node.range.end
    }
}

pub(super) fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind(['\r', '\n']).map_or(0, |end| end + 1)
}
