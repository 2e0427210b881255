//! What writing blocks and writing flow collections have in common: the order of entries, and anchors.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::iter;

use serde_json::{Map, Value};

use super::moves::{Moves, align};
use super::sheet::{Parts, Sheet};
use crate::emit::ordered;
use crate::node::{Entry, Form, Quoting, Role, YamlNode};
use crate::yaml::merge;

/// Writes the new text from top to bottom, copying whatever still says the right thing.
pub(super) struct Editor<'a> {
    pub sheet: &'a Sheet,
    pub json: bool,
    pub moves: Moves<'a>,
    /// How far new mappings, and new lists, are indented.
    pub indents: (usize, usize),
    /// The marker for notes, and the offsets of the entries to make notes of.
    pub noted: Option<(&'a str, &'a BTreeSet<usize>)>,
    /// The offsets of the entries whose text was not kept.
    pub notable: BTreeSet<usize>,
    pub in_notes: Parts,
    /// Whether to give up `|+`, which takes any blank line that comes to stand below it into its text.
    pub avoid_keep: bool,
    /// The anchors written so far.
    anchors: HashMap<usize, Anchor<'a>>,
}

struct Anchor<'a> {
    value: Option<&'a Value>,
    changed: bool,
}

/// One place in a rewritten mapping or list.
pub(super) enum Slot<'a> {
    /// The blank lines and loose comments above the old entry with this index.
    Gap(usize),
    Kept(usize, &'a Value, &'a Value),
    /// A `<<` that still brings the right fields.
    Merge(usize),
    Gone(usize),
    NewField(&'a str, &'a Value),
    NewItem(&'a Value),
}

impl<'a> Editor<'a> {
    pub fn new(sheet: &'a Sheet, new: &'a Value, noted: Option<(&'a str, &'a BTreeSet<usize>)>) -> Self {
        Self {
            sheet,
            json: sheet.is_json(),
            moves: Moves::find(sheet, new),
            indents: sheet.indents(),
            noted,
            notable: BTreeSet::new(),
            in_notes: Parts::default(),
            avoid_keep: false,
            anchors: HashMap::new(),
        }
    }

    pub fn root(&mut self, new: &'a Value) -> Option<String> {
        let Sheet { text, node, value, .. } = self.sheet;
        let (range, inside) = match node.form {
            Form::Mapping { flow: true } => (node.range.clone(), self.flow(node, value, new)?),
            _ => (self.sheet.region(node)?, self.block(node, value, new)?),
        };
        Some(format!("{}{inside}{}", &text[..range.start], &text[range.end..]))
    }

    /// Whether the node's text already means `new`. If so, the caller must copy it.
    pub fn keep(&mut self, node: &YamlNode, old: &'a Value, new: &'a Value) -> bool {
        if let Form::Alias(anchor) = node.form {
            let fits = |anchor: &Anchor<'_>| anchor.value.map_or(old == new, |value| value == new);
            return self.anchors.get(&anchor).is_some_and(fits);
        }
        let kept = old == new && self.still_holds(node, Some(new), &mut HashSet::new());
        if kept {
            self.keep_anchors(node, Some(old));
        }
        kept
    }

    /// Records that a node's anchor, if it has one, was written with a new value.
    pub fn anchor(&mut self, node: &YamlNode, new: &'a Value) {
        if node.anchor != 0 {
            self.anchors.insert(node.anchor, Anchor { value: Some(new), changed: true });
        }
    }

    /// What to write in a collection's place, in order, unless the new value is of another shape.
    pub fn arrange(&self, node: &YamlNode, old: &'a Value, new: &'a Value) -> Option<Vec<Slot<'a>>> {
        match (node.form, old, new) {
            (Form::Mapping { .. }, Value::Object(old), Value::Object(new)) => Some(self.arrange_fields(node, old, new)),
            (Form::Sequence { .. }, Value::Array(old), Value::Array(new)) if old.len() == node.entries.len() => {
                Some(self.arrange_items(node, old, new))
            }
            _ => None,
        }
    }

    /// The comments of an item that is gone stay above the next one that is kept.
    fn arrange_items(&self, node: &YamlNode, old: &'a [Value], new: &'a [Value]) -> Vec<Slot<'a>> {
        let (origins, mut slots) = (align(old, new), Vec::new());
        let kept: HashSet<usize> = origins.iter().flatten().copied().collect();
        let mut gone = (0..old.len()).filter(|index| !kept.contains(index)).peekable();
        let remains = |index: usize| {
            let gap = (!self.in_notes.covers(node.entries[index].head.start)).then_some(Slot::Gap(index));
            gap.into_iter().chain([Slot::Gone(index)])
        };
        for (item, origin) in new.iter().zip(origins) {
            let Some(index) = origin else {
                slots.push(Slot::NewItem(item));
                continue;
            };
            slots.extend(iter::from_fn(|| gone.next_if(|&earlier| earlier < index)).flat_map(remains));
            slots.extend([Slot::Gap(index), Slot::Kept(index, &old[index], item)]);
        }
        slots.extend(gone.flat_map(remains));
        slots
    }

    /// Puts each new entry where the text that went into it stood, or as near as it can.
    fn arrange_fields(
        &self,
        node: &YamlNode,
        old: &'a Map<String, Value>,
        new: &'a Map<String, Value>,
    ) -> Vec<Slot<'a>> {
        let entries = &node.entries;
        let (mut slots, mut merged, mut floor, mut vacancy) = (Vec::new(), Map::new(), (0, 0, 0), None);
        for (index, entry) in entries.iter().enumerate() {
            let values = entry.key().filter(|_| node.counts(entry)).and_then(|key| old.get(key).zip(new.get(key)));
            let slot = if let Some((old, new)) = values {
                Slot::Kept(index, old, new)
            } else if let Some(fields) = self.merged_by(node, index, new) {
                merged.extend(fields);
                floor = (index, 3, 0);
                Slot::Merge(index)
            } else {
                vacancy = vacancy.or(Some(index));
                Slot::Gone(index)
            };
            slots.extend([((index, 0, 0), Slot::Gap(index)), ((index, 2, 0), slot)]);
        }
        for (key, value) in ordered(new) {
            if node.entry(key).is_some() || merged.get(key) == Some(value) {
                continue;
            }
            let place = match self.moves.first_offset(value) {
                None => (vacancy.unwrap_or(entries.len()), 3, usize::MAX),
                Some(offset) if offset < node.range.start => (0, 1, offset),
                Some(offset) if offset >= node.range.end => (entries.len(), 3, offset),
                Some(offset) => {
                    // What stood first in an entry that stays comes out above it, and the rest below.
                    let index = entries.partition_point(|entry| entry.head.start <= offset).saturating_sub(1);
                    let stays = entries[index].key().and_then(|key| new.get(key));
                    let mut inner = entries[index].node.entries.iter();
                    let first = inner.find(|entry| entry.key().and_then(|key| stays?.get(key)).is_some());
                    (index, if first.is_some_and(|first| offset < first.head.start) { 1 } else { 3 }, offset)
                }
            };
            // Only a key below a `<<` overrides it.
            slots.push((if merged.contains_key(key) { place.max(floor) } else { place }, Slot::NewField(key, value)));
        }
        slots.sort_by_key(|&(place, _)| place);
        slots.into_iter().map(|(_, slot)| slot).collect()
    }

    /// The fields of a new mapping, in the order of the text that they came from.
    pub fn arrange_new(&self, new: &'a Map<String, Value>) -> Vec<(&'a String, &'a Value)> {
        let mut fields = ordered(new);
        let unmoved = |key: &str| if key == "name" { 0 } else { usize::MAX };
        fields.sort_by_cached_key(|&(key, value)| self.moves.first_offset(value).unwrap_or(unmoved(key)));
        fields
    }

    /// The fields that an entry brings, if it is a `<<` that can stay.
    fn merged_by(&self, node: &YamlNode, index: usize, new: &Map<String, Value>) -> Option<Map<String, Value>> {
        let entry = node.entries.get(index).filter(|entry| entry.role == Role::Merge)?;
        let value = |node: &YamlNode| match node.form {
            Form::Alias(anchor) => self.anchors.get(&anchor)?.value.cloned(),
            _ => None,
        };
        let sources = match entry.node.form {
            Form::Sequence { .. } => entry.node.entries.iter().map(|item| value(&item.node)).collect::<Option<_>>()?,
            _ => value(&entry.node)?,
        };
        let mut fields = Map::new();
        merge(&mut fields, sources)?;
        let written_above = |key: &str| node.entry(key).is_some_and(|own| own.head.start < entry.head.start);
        let fits =
            |(key, value): (&String, &Value)| new.get(key).is_some_and(|new| new == value || !written_above(key));
        fields.iter().all(fits).then_some(fields)
    }

    /// Whether every alias in a node still means what it did, and no key is left there twice.
    fn still_holds(&self, node: &YamlNode, value: Option<&Value>, inner: &mut HashSet<usize>) -> bool {
        if let Form::Alias(anchor) = node.form {
            let fits = |anchor: &Anchor<'_>| anchor.value.zip(value).map_or(!anchor.changed, |(its, own)| its == own);
            return inner.contains(&anchor) || self.anchors.get(&anchor).is_some_and(fits);
        }
        if self.avoid_keep && node.form == Form::Scalar(Quoting::Block) {
            let mut header = self.sheet.text[node.range.clone()].chars().take_while(|next| !next.is_whitespace());
            if header.any(|indicator| indicator == '+') {
                return false;
            }
        }
        if node.anchor != 0 {
            inner.insert(node.anchor);
        }
        let holds = |(index, entry): (usize, &Entry)| {
            self.still_holds(&entry.node, value.and_then(|value| entry.value_in(value, index)), inner)
        };
        node.refuse_duplicates().is_ok() && node.entries.iter().enumerate().all(holds)
    }

    fn keep_anchors(&mut self, node: &YamlNode, value: Option<&'a Value>) {
        if node.anchor != 0 {
            self.anchors.insert(node.anchor, Anchor { value, changed: false });
        }
        for (index, entry) in node.entries.iter().enumerate().filter(|(_, entry)| entry.node.linked) {
            self.keep_anchors(&entry.node, value.and_then(|value| entry.value_in(value, index)));
        }
    }
}

/// The quoting of a node's first scalar, for whatever takes its place.
pub(super) fn quoting(node: &YamlNode) -> Quoting {
    match node.form {
        Form::Scalar(quoting) => quoting,
        _ => node.entries.first().map_or(Quoting::Plain, |entry| quoting(&entry.node)),
    }
}

/// The quoting of a key as it is written.
pub(super) fn key_quoting(key: &str) -> Quoting {
    match key.bytes().next() {
        Some(b'"') => Quoting::Double,
        Some(b'\'') => Quoting::Single,
        _ => Quoting::Plain,
    }
}
