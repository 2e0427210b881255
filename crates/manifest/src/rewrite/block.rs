//! Writing mappings and lists in block style. Every function here gives whole lines.

use std::ops::Range;

use serde_json::Value;

use super::editor::{Editor, Slot, key_quoting, quoting};
use super::moves::{Origin, align};
use super::notes;
use super::sheet::{line_end, shift};
use crate::emit::{self, is_block};
use crate::node::{Entry, Form, Quoting, Role, YamlNode};

impl<'a> Editor<'a> {
    /// The lines for a block's region, if the new value can be written in its place.
    pub fn block(&mut self, node: &'a YamlNode, old: &'a Value, new: &'a Value) -> Option<String> {
        if !is_block(new) || !self.sheet.is_plain_block(node) {
            return None;
        }
        let column = self.sheet.column(node.range.start);
        let lines = self.arrange(node, old, new)?.into_iter().map(|slot| self.slot(node, slot, column)).collect();
        self.anchor(node, new);
        Some(lines)
    }

    fn slot(&mut self, node: &'a YamlNode, slot: Slot<'a>, column: usize) -> String {
        let sheet = self.sheet;
        match slot {
            Slot::Gap(index) => self.gap(node, index).to_owned(),
            Slot::Merge(index) => sheet.own(sheet.lines(&node.entries[index]).all(), column),
            Slot::NewField(key, new) => self.new_entry(key, new, column, Quoting::Plain),
            Slot::NewItem(new) => {
                let scalar = node.entries.last().filter(|last| last.node.entries.is_empty());
                self.new_item(new, column, scalar.map_or(Quoting::Plain, |last| quoting(&last.node)))
            }
            Slot::Kept(index, old, new) => {
                let entry = &node.entries[index];
                let lines = sheet.lines(entry);
                let note = self.note(entry, lines.body, column).unwrap_or_default();
                sheet.own(lines.lead, column) + &note + &self.entry(entry, old, new)
            }
            Slot::Gone(index) => {
                let entry = &node.entries[index];
                let lines = sheet.lines(entry);
                self.notable.insert(entry.head.start);
                let moved = self.moves.is_carried(entry);
                let (above, noted) = if moved { (0..0, lines.all()) } else { (lines.lead.clone(), lines.body.clone()) };
                match self.note(entry, noted, column) {
                    Some(note) => sheet.own(above, column) + &note,
                    None => self.orphans(entry.head.start, lines.all(), column),
                }
            }
        }
    }

    /// An entry's body, changed to mean `new`.
    fn entry(&mut self, entry: &'a Entry, old: &'a Value, new: &'a Value) -> String {
        let (sheet, node) = (self.sheet, &entry.node);
        let lines = sheet.lines(entry);
        let around = |inner: Range<usize>, text: &str| {
            let after = sheet.text.get(inner.end..lines.body.end).unwrap_or_default();
            sheet.own(lines.body.start..inner.start, lines.column) + text + after
        };
        if self.keep(node, old, new) {
            return sheet.own(lines.body, lines.column);
        }
        if let Some(inside) = self.block(node, old, new)
            && let Some(region) = sheet.region(node)
        {
            // An item cannot be told from its note, so the note is of the whole list.
            let items = node.entries.iter().filter(|item| item.role == Role::Item);
            if items.filter(|item| self.notable.remove(&item.head.start)).count() > 0 || loses_items(old, new) {
                self.notable.insert(entry.head.start);
            }
            if region.start > lines.body.start {
                return around(region, &inside);
            }
            let dash = sheet.own(lines.body.start..lines.body.start + sheet.column(node.range.start), lines.column);
            return after_dash(&dash, &inside) + sheet.text.get(region.end..lines.body.end).unwrap_or_default();
        }
        if entry.key() != Some("apiVersion") {
            self.notable.insert(entry.head.start);
        }
        let multiline = new.as_str().is_some_and(|text| text.contains('\n')) && quoting(node) != Quoting::Double;
        match self.flow(node, old, new).or_else(|| self.scalar(node, new, false).filter(|_| !multiline)) {
            Some(text) => around(node.range.clone(), &text),
            None => self.replace(entry, new),
        }
    }

    /// An entry with a value of another shape: only its key and its comments stay.
    fn replace(&mut self, entry: &Entry, new: &'a Value) -> String {
        let (sheet, lines) = (self.sheet, self.sheet.lines(entry));
        let second_line = line_end(&sheet.text, entry.head.start);
        let comment = sheet.comments_in(lines.body.start..second_line).first();
        let comment = comment.filter(|comment| !self.moves.is_taken(comment, entry.head.end));
        let comment = comment.map_or("", |comment| {
            &sheet.text[sheet.text[..comment.start].trim_end_matches([' ', '\t']).len()..comment.end]
        });
        let orphans = self.orphans(entry.head.end, second_line..lines.body.end, lines.column);
        let mut written = if entry.role == Role::Item {
            self.new_item(new, lines.column, quoting(&entry.node))
        } else {
            let key = sheet.own(lines.body.start..entry.head.end, lines.column);
            let colon = if sheet.text[entry.head.start..].starts_with('*') { " :" } else { ":" };
            key + colon + &self.new_value(new, lines.column, quoting(&entry.node))
        };
        written.insert_str(written.find('\n').unwrap_or(0), comment);
        orphans + &written
    }

    fn new_entry(&mut self, key: &str, new: &'a Value, column: usize, style: Quoting) -> String {
        let name = |style: Quoting| format!("{:column$}{}", "", emit::key(key, style, Some(column)));
        let Some(Origin { entry, value, .. }) = self.moves.origin(new) else {
            return name(Quoting::Plain) + ":" + &self.new_value(new, column, style);
        };
        let sheet = self.sheet;
        let old_key = &sheet.text[entry.head.clone()];
        if !self.moves.is_carried(entry) {
            let written = &sheet.text[entry.node.range.clone()];
            let copies = value == new && !(written.is_empty() || written.contains('\n') || entry.node.tagged);
            let copies = copies && !entry.node.linked && !is_block_style(&entry.node);
            let value =
                if copies { format!(" {written}\n") } else { self.new_value(new, column, quoting(&entry.node)) };
            return name(key_quoting(old_key)) + ":" + &value;
        }
        let lines = sheet.lines(entry);
        let lead = sheet.own(lines.lead, lines.column);
        // Any note is left where the entry stood, and covers all of it.
        let noted = self.noted.take();
        let mut body = self.entry(entry, value, new);
        self.noted = noted;
        let old_name = format!("{:1$}{old_key}", "", lines.column);
        let mut starts = [0].into_iter().chain(body.match_indices('\n').map(|(at, _)| at + 1));
        if let Some(at) = starts.find(|&at| body[at..].starts_with(&old_name)).filter(|_| entry.key() != Some(key)) {
            let new_key = emit::key(key, key_quoting(old_key), Some(lines.column));
            body.replace_range(at + lines.column..at + old_name.len(), &new_key);
        }
        shift(&(lead + &body), lines.column, column)
    }

    /// What follows the colon of a key at `column`.
    fn new_value(&mut self, new: &'a Value, column: usize, style: Quoting) -> String {
        if !is_block(new) {
            return emit::leaf(new, style, column + self.indents.0);
        }
        let inner = column + if new.is_array() { self.indents.1 } else { self.indents.0 };
        format!("\n{}", self.new_block(new, inner, style))
    }

    fn new_item(&mut self, new: &'a Value, column: usize, style: Quoting) -> String {
        if is_block(new) {
            return after_dash(&format!("{:column$}- ", ""), &self.new_block(new, column + 2, style));
        }
        format!("{:column$}-{}", "", emit::leaf(new, style, column + 2))
    }

    fn new_block(&mut self, new: &'a Value, column: usize, style: Quoting) -> String {
        let fields = new.as_object().map(|fields| self.arrange_new(fields)).unwrap_or_default();
        let mut out: String =
            fields.into_iter().map(|(key, value)| self.new_entry(key, value, column, style)).collect();
        out.extend(new.as_array().into_iter().flatten().map(|item| self.new_item(item, column, style)));
        out
    }

    fn gap(&self, node: &YamlNode, index: usize) -> &'a str {
        let Some(above) = index.checked_sub(1) else { return "" };
        let range = self.sheet.lines(&node.entries[above]).body.end..self.sheet.lines(&node.entries[index]).lead.start;
        self.sheet.text.get(range).unwrap_or_default()
    }

    /// The comments in a part that is dropped, but for those that entries from `offset` on take elsewhere.
    fn orphans(&self, offset: usize, part: Range<usize>, column: usize) -> String {
        let comments = self.sheet.comments_in(part).iter();
        let left =
            comments.filter(|comment| !self.moves.is_taken(comment, offset) && !self.in_notes.covers(comment.start));
        let left = left.map(|comment| self.sheet.text[comment.clone()].trim_end());
        left.filter(|comment| !self.sheet.repeated.contains(*comment))
            .map(|text| format!("{:column$}{text}\n", ""))
            .collect()
    }

    fn note(&mut self, entry: &Entry, lines: Range<usize>, column: usize) -> Option<String> {
        let offset = entry.head.start;
        let (marker, _) =
            self.noted.filter(|(_, offsets)| offsets.contains(&offset) && !self.in_notes.covers(offset))?;
        self.in_notes.add(lines.clone());
        Some(notes::write(&self.sheet.own(lines, column), column, marker))
    }
}

fn is_block_style(node: &YamlNode) -> bool {
    matches!(node.form, Form::Mapping { flow: false } | Form::Sequence { flow: false } | Form::Scalar(Quoting::Block))
}

/// Whether a list loses items, or their order.
fn loses_items(old: &Value, new: &Value) -> bool {
    let (Value::Array(old), Value::Array(new)) = (old, new) else { return false };
    !align(old, new).into_iter().flatten().eq(0..old.len())
}

/// Starts an item's lines on the line of its dash.
fn after_dash(dash: &str, lines: &str) -> String {
    match lines.strip_prefix(&" ".repeat(dash.len())) {
        Some(rest) => format!("{dash}{rest}"),
        None => format!("{}\n{lines}", dash.trim_end()),
    }
}
