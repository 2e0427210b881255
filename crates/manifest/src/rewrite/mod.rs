//! Changing what a file says while keeping how it says it.
//!
//! The file is cut into units, one for each object. [`unit`] edits one, by way of [`moves`], which finds where values
//! went, and of [`block`] and [`flow`], which write the two styles of YAML. [`notes`] keeps the way back open.

mod block;
mod editor;
mod flow;
mod moves;
mod notes;
mod sheet;
#[cfg(test)]
mod tests;
mod unit;

use std::ops::Range;
use std::sync::Arc;

use crdhook_schema::FieldPath;
use serde_json::Value;

use super::node::{Form, YamlNode, line_start};
use super::scalar::Scalar;
use super::source::Source;
use super::{Diagnostic, Document, File};
use sheet::{Sheet, line_end};

/// Whether a rewritten object may carry notes: comments that start with `# [was VERSION]` and hold its former lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notes {
    /// Only where converting back could not otherwise give the same text.
    WhereNeeded,
    /// Never.
    Omit,
}

/// The outcome of [`File::rewrite`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rewritten {
    /// The new text, without a byte order mark.
    pub text: String,
    /// One for each document whose layout could not be kept.
    pub warnings: Vec<Diagnostic>,
    original: Arc<Source>,
}

impl Rewritten {
    /// The new text in the file's own encoding.
    pub fn bytes(&self) -> Vec<u8> {
        self.original.encode(&self.text)
    }
}

impl File {
    /// The text with each of [`File::objects`] replaced by what `change` gives for it, or left alone for `None`.
    ///
    /// Comments, key order, quoting and line ends stay wherever they can, and follow values that move. The result is
    /// read again, and is returned only if it means exactly the changed objects.
    ///
    /// ```
    /// # mod crdhook { pub use crdhook_manifest as manifest; }
    /// use crdhook::manifest::{File, Notes};
    ///
    /// let file = File::parse("hello.yaml", "message: 'hi' # to all\n")?;
    /// let new = file.rewrite(Notes::Omit, |_| Some(serde_json::json!({"greeting": {"text": "hi"}})))?;
    /// assert_eq!(new.text, "greeting:\n  text: 'hi' # to all\n");
    /// # Ok::<(), crdhook::manifest::Diagnostic>(())
    /// ```
    pub fn rewrite(
        &self,
        notes: Notes,
        mut change: impl FnMut(&Document) -> Option<Value>,
    ) -> Result<Rewritten, Diagnostic> {
        let (text, documents) = (self.text(), self.documents());
        let wanted: Vec<Value> = documents.iter().map(|document| changed(document, &mut change)).collect();
        let mut rewritten = Rewritten { text: String::new(), warnings: Vec::new(), original: self.source.clone() };
        let mut copied = 0;
        for (index, (document, new)) in documents.iter().zip(&wanted).enumerate() {
            if new == document.value() {
                continue;
            }
            let range = self.extent(index);
            let new_text = rewrite_items(text, range.clone(), document, new, notes)
                .or_else(|| unit::rewrite(&text[range.clone()], new, notes))
                .unwrap_or_else(|| {
                    let message = "the layout of this document could not be kept; its comments now stand above it";
                    rewritten.warnings.push(document.diagnostic(&FieldPath::root(), message).warning());
                    unit::write_anew(&text[range.clone()], new)
                });
            rewritten.text += &text[copied..range.start];
            rewritten.text += &new_text;
            copied = range.end;
        }
        rewritten.text += &text[copied..];
        if copied > 0 {
            let refusal = |why: &str| Diagnostic::new(self.name(), format!("cannot be rewritten: {why}"));
            let reread = Self::parse(self.name(), rewritten.bytes()).map_err(|error| refusal(error.message()))?;
            if !reread.documents().iter().map(Document::value).eq(&wanted) {
                return Err(refusal("the new text would not mean the same"));
            }
        }
        Ok(rewritten)
    }

    /// The part of the text that holds one document and can be read by itself.
    fn extent(&self, index: usize) -> Range<usize> {
        let (text, document) = (self.text(), &self.documents()[index]);
        let mut start = document.start;
        if text[start..].starts_with("---") {
            let below = line_end(text, start);
            start = if text[below..].starts_with('\u{FEFF}') { below + '\u{FEFF}'.len_utf8() } else { start };
        } else if index == 0 {
            start = 0;
        }
        let next = self.documents().get(index + 1).map_or(text.len(), |next| next.start).max(start);
        let last = document.node.range.end.clamp(start, next);
        start..text[last..next].find("\n...").map_or(next, |marker| last + marker + 1)
    }
}

/// What a document is to mean.
fn changed(document: &Document, change: &mut impl FnMut(&Document) -> Option<Value>) -> Value {
    let mut value = document.value().clone();
    let Some(items) = &document.items else {
        let mut new = if value.is_null() { None } else { change(document) };
        new.iter_mut().for_each(respell_numbers);
        return new.unwrap_or(value);
    };
    for (index, item) in items.iter().enumerate() {
        let mut new = changed(item, change);
        if new == *item.value() {
            continue;
        }
        // A `HelloList` names the version for its items.
        if value["kind"] != "List" && document.value().get("apiVersion") == item.value().get("apiVersion") {
            value["apiVersion"] = new["apiVersion"].clone();
        }
        if let Some(fields) = new.as_object_mut().filter(|_| value["items"][index] != *item.value()) {
            fields.retain(|key, _| key != "apiVersion" && key != "kind");
        }
        value["items"][index] = new;
    }
    value
}

/// Gives numbers the form in which they are read back: `2.0` is `2`.
fn respell_numbers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(respell_numbers),
        Value::Object(fields) => fields.values_mut().for_each(respell_numbers),
        Value::Number(number) if !number.is_i64() => {
            if let Some(Ok(respelt)) = number.as_f64().map(|number| Scalar::Float(number).into_value()) {
                *value = respelt;
            }
        }
        _ => {}
    }
}

/// Rewrites each item of a `List` as if it were a document, where the items can be read apart.
fn rewrite_items(text: &str, range: Range<usize>, list: &Document, new: &Value, notes: Notes) -> Option<String> {
    let YamlNode { form: Form::Sequence { flow: false }, linked: false, entries, range: all, .. } =
        &list.items.as_ref().and(list.node.entry("items"))?.node
    else {
        return None;
    };
    let after = list.node.entries.iter().find(|entry| entry.head.start >= all.end);
    let mut starts: Vec<usize> = entries.iter().chain(after).map(|entry| line_start(text, entry.head.start)).collect();
    starts.push(range.end);

    let mut out = text.get(range.start..starts[0])?.to_owned();
    for (index, entry) in entries.iter().enumerate() {
        let (written, new) = (text.get(starts[index]..starts[index + 1])?, &new["items"][index]);
        if *new == list.value()["items"][index] {
            out += written;
            continue;
        }
        let dash = entry.head.start - starts[index];
        let mut item = unit::rewrite(&written.replacen('-', " ", 1), new, notes)?;
        item.get(dash..=dash).filter(|blank| *blank == " ")?;
        item.replace_range(dash..=dash, "-");
        out += &item;
    }
    out += text.get(starts[entries.len()]..range.end)?;
    Sheet::parse(out.clone()).filter(|sheet| sheet.value == *new).map(|_| out)
}
