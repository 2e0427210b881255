//! Writing mappings and lists in brackets, which is also how JSON is written.

use serde_json::Value;

use super::editor::{Editor, Slot, key_quoting, quoting};
use crate::emit::{self, is_block};
use crate::node::{Entry, Form, Quoting, Role, YamlNode, line_start};

/// How the entries of a collection are set out.
#[derive(Clone)]
struct Layout<'a> {
    /// What each entry's line starts with, if each has a line.
    indent: Option<String>,
    /// What each further level adds to that.
    step: &'a str,
    /// What follows a comma or a colon within a line.
    space: &'static str,
}

impl<'a> Editor<'a> {
    /// The text for a collection in brackets, if the new value can be written in its place.
    pub fn flow(&mut self, node: &'a YamlNode, old: &'a Value, new: &'a Value) -> Option<String> {
        let (text, entries) = (&self.sheet.text, &node.entries);
        let bracketed = matches!(node.form, Form::Mapping { flow: true } | Form::Sequence { flow: true });
        let (first, last) = entries.first().zip(entries.last()).filter(|_| bracketed && is_block(new))?;
        let opening = text.get(node.range.start..first.head.start).filter(|text| !text.is_empty())?;
        let closing = text.get(last.node.range.end..node.range.end)?;
        let between = |pair: &[Entry]| text.get(pair[0].node.range.end..pair[1].head.start);
        let separators: Vec<&str> = entries.windows(2).map(between).collect::<Option<_>>()?;
        // An anchor or a tag between entries would not follow the entry that it belongs to.
        let bare = |text: &&str| {
            text.lines()
                .all(|line| line.trim_start_matches([' ', '\t', ',']).chars().next().is_none_or(|next| next == '#'))
        };
        if !separators.iter().chain([&opening.get(1..)?]).all(bare) {
            return None;
        }

        let layout = self.layout(node, opening);
        let mut written: Vec<(Option<usize>, String)> = Vec::new();
        for slot in self.arrange(node, old, new)? {
            written.push(match slot {
                Slot::Kept(index, old, new) => (Some(index), self.flow_entry(&entries[index], old, new, &layout)),
                Slot::Merge(index) => (Some(index), text[entries[index].span()].to_owned()),
                Slot::NewField(key, new) => (None, self.new_flow_entry(key, new, &layout, Quoting::Plain)),
                Slot::NewItem(new) => (None, self.new_flow(new, &layout, quoting(&last.node))),
                Slot::Gap(_) | Slot::Gone(_) => continue,
            });
        }
        self.anchor(node, new);

        let usual = layout.separator();
        let mut out = opening.to_owned();
        for (position, (origin, entry)) in written.iter().enumerate() {
            let own = origin.and_then(|index| separators.get(index).copied());
            out.extend([entry.as_str(), if position + 1 == written.len() { closing } else { own.unwrap_or(&usual) }]);
        }
        Some(out)
    }

    /// The text for a scalar in the place and the quoting of another.
    pub fn scalar(&mut self, node: &YamlNode, new: &'a Value, in_flow: bool) -> Option<String> {
        let Form::Scalar(quoting) = node.form else { return None };
        if quoting == Quoting::Block || node.tagged || node.range.is_empty() || is_block(new) {
            return None;
        }
        self.anchor(node, new);
        Some(emit::inline(new, self.or_json(quoting), in_flow))
    }

    fn flow_entry(&mut self, entry: &'a Entry, old: &'a Value, new: &'a Value, layout: &Layout<'a>) -> String {
        let (text, node) = (&self.sheet.text, &entry.node);
        if self.keep(node, old, new) {
            return text[entry.span()].to_owned();
        }
        if let Some(value) = self.flow(node, old, new).or_else(|| self.scalar(node, new, true)) {
            return format!("{}{value}", &text[entry.head.start..node.range.start]);
        }
        let value = self.new_flow(new, layout, quoting(node));
        if entry.role == Role::Item { value } else { format!("{}:{}{value}", &text[entry.head.clone()], layout.space) }
    }

    fn new_flow_entry(&mut self, key: &str, new: &'a Value, layout: &Layout<'a>, style: Quoting) -> String {
        let (text, origin) = (&self.sheet.text, self.moves.origin(new));
        let key_style = origin.map_or(Quoting::Plain, |origin| key_quoting(&text[origin.entry.head.clone()]));
        let key = if self.json { Value::from(key).to_string() } else { emit::key(key, key_style, None) };
        let moved = origin.filter(|origin| origin.in_flow && !origin.entry.node.linked).and_then(|origin| {
            let node = &origin.entry.node;
            let scalar = matches!(node.form, Form::Scalar(quoting) if quoting != Quoting::Block);
            if scalar && origin.value == new && !node.tagged && !node.range.is_empty() {
                return Some(text[node.range.clone()].to_owned());
            }
            let value = self.flow(node, origin.value, new)?;
            let Some(indent) = layout.indent.as_ref().filter(|_| value.contains('\n')) else { return Some(value) };
            let before = &text[line_start(text, origin.entry.head.start)..origin.entry.head.start];
            Some(value.replace(&format!("\n{before}"), &format!("\n{indent}")))
        });
        let style = origin.map_or(style, |origin| quoting(&origin.entry.node));
        format!("{key}:{}{}", layout.space, moved.unwrap_or_else(|| self.new_flow(new, layout, style)))
    }

    /// A new value for an entry that is set out in `layout`.
    fn new_flow(&mut self, new: &'a Value, layout: &Layout<'a>, style: Quoting) -> String {
        let inner =
            Layout { indent: layout.indent.as_ref().map(|indent| format!("{indent}{}", layout.step)), ..*layout };
        let (open, entries, close): (_, Vec<String>, _) = match new {
            Value::Object(fields) if !fields.is_empty() => {
                let fields = self.arrange_new(fields).into_iter();
                ('{', fields.map(|(key, value)| self.new_flow_entry(key, value, &inner, style)).collect(), '}')
            }
            Value::Array(items) if !items.is_empty() => {
                ('[', items.iter().map(|item| self.new_flow(item, &inner, style)).collect(), ']')
            }
            _ => return emit::inline(new, self.or_json(style), true),
        };
        let entries = entries.join(&inner.separator());
        match inner.indent.as_ref().zip(layout.indent.as_ref()) {
            Some((inside, outside)) => format!("{open}\n{inside}{entries}\n{outside}{close}"),
            None => format!("{open}{entries}{close}"),
        }
    }

    fn layout(&self, node: &YamlNode, opening: &'a str) -> Layout<'a> {
        let text = &self.sheet.text;
        let indent = opening.rsplit_once('\n').map(|(_, indent)| indent);
        let outer = text[..node.range.end].strip_suffix(['}', ']']).filter(|_| indent.is_some());
        let outer = outer.and_then(|inside| inside.rsplit_once('\n')).map(|(_, indent)| indent);
        let step = indent.zip(outer).and_then(|(indent, outer)| indent.strip_prefix(outer));
        let first = self.sheet.node.entries.first().filter(|_| self.json);
        let tight = first.is_some_and(|first| first.head.end + 1 == first.node.range.start);
        Layout { indent: indent.map(str::to_owned), step: step.unwrap_or("  "), space: if tight { "" } else { " " } }
    }

    fn or_json(&self, quoting: Quoting) -> Quoting {
        if self.json { Quoting::Double } else { quoting }
    }
}

impl Layout<'_> {
    fn separator(&self) -> String {
        self.indent.as_ref().map_or_else(|| format!(",{}", self.space), |indent| format!(",\n{indent}"))
    }
}
