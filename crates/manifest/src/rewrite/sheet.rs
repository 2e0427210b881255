//! The text of one object, and which lines and comments belong to each entry.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use serde_json::Value;

use crate::file::parse_either;
use crate::node::{Entry, Form, Parsed, Quoting, YamlNode, line_start};
use crate::yaml::Repeats;

/// What starts a comment that keeps a former line.
pub(super) const NOTE_OPENING: &str = "# [was ";

pub(super) struct Sheet {
    pub text: String,
    pub node: YamlNode,
    pub value: Value,
    /// Each from its `#` to the end of its line, in order.
    pub comments: Vec<Range<usize>>,
    /// Comments that came out of notes. They may stand in the text twice, so that one may go.
    pub repeated: HashSet<String>,
}

/// The whole lines of an entry in block style.
pub(super) struct Lines {
    /// The comments just above it.
    pub lead: Range<usize>,
    /// From the line of its key or dash, with the comments that are indented below it.
    pub body: Range<usize>,
    pub column: usize,
}

/// Parts of a text, which may lie within one another.
#[derive(Default)]
pub(super) struct Parts(BTreeMap<usize, usize>);

impl Sheet {
    pub fn parse(text: String) -> Option<Self> {
        Self::parse_with(text, Repeats::Refuse)
    }

    pub fn parse_with(text: String, repeats: Repeats) -> Option<Self> {
        let [Parsed { node, value, .. }] = parse_either(&text, repeats).ok()?.try_into().ok()?;
        let mut scalars = Vec::new();
        collect_scalars(&text, &node, &mut scalars);
        scalars.push(text.len()..text.len());
        let (mut comments, mut at) = (Vec::new(), 0);
        for scalar in scalars {
            while let Some(hash) = text.get(at..scalar.start).and_then(|between| between.find('#')) {
                let start = at + hash;
                at = text[start..].find(['\r', '\n']).map_or(text.len(), |length| start + length);
                comments.push(start..at);
            }
            at = at.max(scalar.end);
        }
        Some(Self { text, node, value, comments, repeated: HashSet::new() })
    }

    /// Whether what is added must be JSON.
    pub fn is_json(&self) -> bool {
        let first = self.node.entries.first();
        self.node.form == Form::Mapping { flow: true }
            && first.is_none_or(|entry| self.text[entry.head.start..].starts_with('"'))
    }

    /// Whether a node is a block whose entries each start a line, with no `?`, tag or anchor before a key.
    pub fn is_plain_block(&self, node: &YamlNode) -> bool {
        let starts_line = |entry: &Entry| {
            let before = &self.text[line_start(&self.text, entry.head.start)..entry.head.start];
            !entry.head.is_empty() && before.trim_matches([' ', '-']).is_empty()
        };
        matches!(node.form, Form::Mapping { flow: false } | Form::Sequence { flow: false })
            && node.entries.iter().all(starts_line)
    }

    pub fn column(&self, offset: usize) -> usize {
        offset - line_start(&self.text, offset)
    }

    pub fn lines(&self, entry: &Entry) -> Lines {
        let text = &self.text;
        let (first, column) = (line_start(text, entry.head.start), self.column(entry.head.start));
        let mut lead = first;
        let mut open = is_blank(&text[first..entry.head.start]);
        while open && lead > 0 {
            let above = line_start(text, lead - 1 - usize::from(text[..lead].ends_with("\r\n")));
            let Some(comment) = self.comments_in(above..lead).first() else { break };
            let before = &text[above..comment.start];
            open = is_blank(before);
            // The marker that begins a document is no list's dash.
            let after_dash = before.len() == column && before.split(' ').all(|word| matches!(word, "" | "-"));
            if !(after_dash || (open && before.len() <= column)) || text[comment.clone()].starts_with(NOTE_OPENING) {
                break;
            }
            lead = above;
        }
        let mut end = line_end(text, entry.node.range.end.max(entry.head.end));
        while let Some(comment) = self.comments_in(end..line_end(text, end)).first()
            && comment.start - end > column
            && is_blank(&text[end..comment.start])
        {
            end = line_end(text, end);
        }
        Lines { lead: lead..first, body: first..end, column }
    }

    /// All the lines of a block's entries.
    pub fn region(&self, node: &YamlNode) -> Option<Range<usize>> {
        Some(self.lines(node.entries.first()?).lead.start..self.lines(node.entries.last()?).body.end)
    }

    /// Text that starts a line, with blanks for the dashes of any items that it is the first entry of.
    pub fn own(&self, range: Range<usize>, column: usize) -> String {
        let text = self.text.get(range).unwrap_or_default();
        let indent = text.bytes().take(column).take_while(|byte| b" -".contains(byte)).count();
        " ".repeat(indent) + &text[indent..]
    }

    pub fn comments_in(&self, range: Range<usize>) -> &[Range<usize>] {
        let from = &self.comments[self.comments.partition_point(|comment| comment.start < range.start)..];
        &from[..from.partition_point(|comment| comment.start < range.end)]
    }

    /// How far mappings, and lists, are indented below their keys.
    pub fn indents(&self) -> (usize, usize) {
        let mapping = self.indent_of(&self.node, Form::Mapping { flow: false });
        (mapping.unwrap_or(2).max(1), self.indent_of(&self.node, Form::Sequence { flow: false }).unwrap_or(0))
    }

    fn indent_of(&self, node: &YamlNode, form: Form) -> Option<usize> {
        node.entries.iter().find_map(|entry| {
            if entry.key().is_some() && entry.node.form == form {
                return self.column(entry.node.range.start).checked_sub(self.column(entry.head.start));
            }
            self.indent_of(&entry.node, form)
        })
    }
}

impl Lines {
    pub fn all(&self) -> Range<usize> {
        self.lead.start..self.body.end
    }
}

impl Parts {
    pub fn add(&mut self, part: Range<usize>) {
        if !self.covers(part.start) {
            self.0.extract_if(part.clone(), |_, _| true).for_each(drop);
            self.0.insert(part.start, part.end);
        }
    }

    pub fn covers(&self, offset: usize) -> bool {
        self.0.range(..=offset).next_back().is_some_and(|(_, &end)| offset < end)
    }
}

/// The parts of the text in which a `#` starts no comment.
fn collect_scalars(text: &str, node: &YamlNode, scalars: &mut Vec<Range<usize>>) {
    match node.form {
        Form::Scalar(Quoting::Block) => scalars.push(line_end(text, node.range.start)..node.range.end),
        Form::Scalar(_) | Form::Alias(_) => scalars.push(node.range.clone()),
        Form::Mapping { .. } | Form::Sequence { .. } => {
            for entry in &node.entries {
                scalars.push(entry.head.clone());
                collect_scalars(text, &entry.node, scalars);
            }
        }
    }
}

fn is_blank(text: &str) -> bool {
    text.bytes().all(|byte| byte == b' ')
}

/// The start of the next line.
pub(super) fn line_end(text: &str, offset: usize) -> usize {
    match text[offset..].find(['\r', '\n']) {
        Some(length) => offset + length + if text[offset + length..].starts_with("\r\n") { 2 } else { 1 },
        None => text.len(),
    }
}

/// Indents lines that stood at one column to stand at another.
pub(super) fn shift(lines: &str, from: usize, to: usize) -> String {
    let mut shifted = String::new();
    for line in lines.split_inclusive('\n') {
        let indent = line.bytes().take_while(|&byte| byte == b' ').count();
        if indent < from || line.trim_end_matches(['\r', '\n']).is_empty() {
            // A comment in the margin stays in the margin.
            shifted += &line[indent.saturating_sub(to)..];
        } else {
            shifted.extend([&" ".repeat(to), &line[from..]]);
        }
    }
    shifted
}
