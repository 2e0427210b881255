//! Builds values and their layout from the YAML parser's events.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, Span, StructureStyle, Tag};
use serde_json::{Map, Value};

use super::causes::{explain, template};
use super::dialect::{Dialect, mask};
use super::node::{Entry, Form, MAX_DEPTH, Parsed, Problem, Quoting, Role, YamlNode, line_start};
use super::scalar::Scalar;

/// How many values anchors and aliases may copy in any file. A file gets one more for every two bytes it has.
const FREE_COPIES: usize = 250_000;

/// A string counts as one more value for each so many bytes.
const BYTES_PER_VALUE: usize = 32;

/// What a key that occurs twice in a mapping means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Repeats {
    Refuse,
    FirstWins,
}

pub(super) fn parse(text: &str, repeats: Repeats) -> Result<Vec<Parsed>, Problem> {
    // kubectl refuses all of these but U+0085, which it takes for a line break.
    let forbidden = |character: char| {
        (character.is_control() && !matches!(character, '\t' | '\r' | '\n'))
            || matches!(character, '\u{FFFE}' | '\u{FFFF}')
    };
    if let Some((at, character)) = text.char_indices().find(|&(_, character)| forbidden(character)) {
        let message = format!("YAML cannot hold the control character U+{:04X}", u32::from(character));
        return Err(Problem::new(at..at + character.len_utf8(), message).with_help(match character {
            '\0' => "save the file as UTF-8; kubectl reads neither UTF-32 nor UTF-16 without a byte order mark",
            _ => "remove it, or write it as an escape in double quotes",
        }));
    }
    let text = &*without_inner_marks(text);
    let masked = mask(text);
    let mut builder = Builder {
        text,
        dialect: Dialect::new(text, &masked),
        events: Parser::new_from_str_with_options(
            &masked,
            granit_parser::options! { emit_comments: false, emit_anchor_events: true },
        ),
        objection: None,
        repeats,
        cursor: 0,
        anchors: HashMap::new(),
        names: HashMap::new(),
        namesakes: HashMap::new(),
        size: 0,
        copies_left: FREE_COPIES + text.len() / 2,
    };
    let mut documents = Vec::new();
    loop {
        match builder.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(documents),
            (Event::DocumentStart { explicit, .. }, range) => {
                builder.anchors.clear();
                builder.cursor = if explicit { range.end } else { line_start(text, range.start) };
                let read = builder.next().and_then(|first| builder.node(first, 0));
                // A rules file never meets kubectl, and its expressions are full of `?`.
                let is_rules = |(_, value): &(_, Value)| value.get("crd").is_some() && value.get("kind").is_none();
                builder.objection.take().filter(|_| !read.as_ref().is_ok_and(is_rules)).map_or(Ok(()), Err)?;
                let (node, value) = read?;
                documents.push(Parsed { start: line_start(text, range.start), node, value });
            }
            _ => {}
        }
    }
}

/// Joining files with `---` leaves their byte order marks inside. Each becomes a blank line of as many bytes.
fn without_inner_marks(text: &str) -> Cow<'_, str> {
    let mut blanked = Cow::Borrowed(text);
    for (at, mark) in text.match_indices("\n\u{FEFF}") {
        if text[line_start(text, at.saturating_sub(usize::from(text[..at].ends_with('\r'))))..].starts_with("---") {
            blanked.to_mut().replace_range(at..at + mark.len(), "\n  \n");
        }
    }
    blanked
}

type Spanned<'a> = (Event<'a>, Range<usize>);

struct Builder<'a> {
    text: &'a str,
    events: Parser<'a, granit_parser::StrInput<'a>>,
    dialect: Dialect<'a>,
    /// The first thing in this document that is YAML, and that kubectl would refuse.
    objection: Option<Problem>,
    repeats: Repeats,
    /// The end of the last thing read. The parser does not say where dashes, colons and empty values are.
    cursor: usize,
    anchors: HashMap<usize, Anchored>,
    /// The first anchor to bear each name, and that anchor for each later one.
    names: HashMap<Cow<'a, str>, usize>,
    namesakes: HashMap<usize, usize>,
    /// The number of values so far, with aliases expanded.
    size: usize,
    copies_left: usize,
}

struct Anchored {
    value: Value,
    size: usize,
    height: usize,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<Spanned<'a>, Problem> {
        let end = self.text.len();
        let range = |span: Span| span.byte_range().unwrap_or(end..end);
        match self.events.next_event() {
            Some(Ok((mut event, span))) => {
                if event.anchor_id().is_some_and(|anchor| anchor != 0)
                    && let Some(Ok((Event::Anchor { anchor_id, name, .. }, _))) = self.events.next_event()
                {
                    self.namesakes.insert(anchor_id, *self.names.entry(name).or_insert(anchor_id));
                }
                let range = range(span);
                self.objection = self.objection.take().or(self.dialect.correct(&mut event, &range).err());
                Ok((event, range))
            }
            Some(Err(error)) => Err(explain(self.text, self.cursor, &error)),
            None => Err(Problem::new(end..end, "invalid YAML: the text ends early")),
        }
    }

    fn node(&mut self, (event, range): Spanned<'a>, depth: usize) -> Result<(YamlNode, Value), Problem> {
        let size_before = self.size;
        self.size += 1;
        let (anchor, tagged) = (event.anchor_id().unwrap_or(0), event.tag().is_some());
        let (mut node, value) = match event {
            Event::Scalar { value: text, style, tag, .. } => {
                self.size += text.len() / BYTES_PER_VALUE;
                let (range, quoting) = self.place_scalar(range, &text, &style);
                let value = scalar(&text, quoting, tag.as_deref()).and_then(Scalar::into_value);
                let value = value.map_err(|message| Problem::new(range.clone(), message).with_help(QUOTE))?;
                (YamlNode::new(range, Form::Scalar(quoting), Vec::new()), value)
            }
            Event::Alias { anchor_id, .. } => {
                let value = self.expand(anchor_id, &range, depth)?;
                (YamlNode::new(range, Form::Alias(self.namesake(anchor_id)), Vec::new()), value)
            }
            _ if depth >= MAX_DEPTH => return Err(Problem::too_deep(range)),
            Event::MappingStart { style, .. } => self.mapping(range, style == StructureStyle::Flow, depth)?,
            Event::SequenceStart { style, .. } => self.sequence(range, style == StructureStyle::Flow, depth)?,
            _ => return Err(Problem::new(range, "invalid YAML: expected a value")),
        };
        self.cursor = node.range.end;
        node.tagged = tagged;
        if anchor != 0 {
            (node.anchor, node.linked) = (self.namesake(anchor), true);
            let size = self.size - size_before;
            self.spend(size, &node.range)?;
            self.anchors.insert(anchor, Anchored { value: value.clone(), size, height: height(&value) });
        }
        Ok((node, value))
    }

    fn mapping(&mut self, opening: Range<usize>, flow: bool, depth: usize) -> Result<(YamlNode, Value), Problem> {
        let (mut entries, mut fields, mut written) = (Vec::new(), Map::new(), HashSet::new());
        let closing = loop {
            let (role, head) = match self.next()? {
                (Event::MappingEnd { .. }, closing) => break closing,
                key => self.key(key, depth)?,
            };
            self.cursor = head.end;
            let colon = self.next_token();
            if self.text[colon..].starts_with(':') {
                self.cursor = colon + 1;
            }
            let first = self.next()?;
            let (node, value) = self.node(first, depth + 1)?;
            match &role {
                Role::Key(key) if self.repeats == Repeats::FirstWins && !written.insert(key.clone()) => {}
                Role::Key(key) => drop(fields.insert(key.clone(), value)),
                _ => merge(&mut fields, value).ok_or_else(|| {
                    Problem::new(head.start..node.range.end, "`<<` needs a mapping, or a list of mappings")
                })?,
            }
            entries.push(Entry { role, head, node });
        };
        let node = YamlNode::new(self.extent(opening, closing, flow, &entries), Form::Mapping { flow }, entries);
        if self.repeats == Repeats::Refuse {
            node.refuse_duplicates()?;
        }
        Ok((node, Value::Object(fields)))
    }

    fn key(&mut self, (event, range): Spanned<'a>, depth: usize) -> Result<(Role, Range<usize>), Problem> {
        let key = match &event {
            Event::Scalar { value: text, style, tag, anchor_id, .. } => {
                let (range, quoting) = self.place_scalar(range.clone(), text, style);
                if text == "<<" && quoting == Quoting::Plain {
                    return Ok((Role::Merge, range));
                }
                let key = scalar(text, quoting, tag.as_deref()).and_then(Scalar::into_key);
                let key = key.map_err(|message| Problem::new(range.clone(), message).with_help(QUOTE))?;
                self.size += key.len() / BYTES_PER_VALUE;
                if *anchor_id == 0 {
                    return Ok((Role::Key(key), range));
                }
                Some(key)
            }
            Event::Alias { .. } => None,
            _ => {
                let problem = Problem::new(range.clone(), "a key must be text, not a mapping or a list");
                return Err(template(self.text, self.cursor, range.start).unwrap_or(problem));
            }
        };
        let (node, value) = self.node((event, range), depth + 1)?;
        match (key, value) {
            (Some(key), _) | (None, Value::String(key)) => Ok((Role::Key(key), node.range)),
            (None, value @ (Value::Bool(_) | Value::Number(_))) => Ok((Role::Key(value.to_string()), node.range)),
            _ => Err(Problem::new(node.range, "a key must be text")),
        }
    }

    fn sequence(&mut self, opening: Range<usize>, flow: bool, depth: usize) -> Result<(YamlNode, Value), Problem> {
        let (mut entries, mut items) = (Vec::new(), Vec::new());
        if flow {
            self.cursor = opening.end;
        }
        let closing = loop {
            let first = match self.next()? {
                (Event::SequenceEnd { .. }, closing) => break closing,
                first => first,
            };
            let at = self.next_token();
            let dash = (!flow && self.text[at..].starts_with('-')).then(|| at..at + 1);
            self.cursor = dash.as_ref().map_or(self.cursor, |dash| dash.end);
            let (node, value) = self.node(first, depth + 1)?;
            entries.push(Entry { role: Role::Item, head: dash.unwrap_or(node.range.start..node.range.start), node });
            items.push(value);
        };
        let range = self.extent(opening, closing, flow, &entries);
        Ok((YamlNode::new(range, Form::Sequence { flow }, entries), Value::Array(items)))
    }

    fn extent(&self, opening: Range<usize>, closing: Range<usize>, flow: bool, entries: &[Entry]) -> Range<usize> {
        // The pair in `[key: value]` is a flow mapping without braces.
        let bracketed = flow && !opening.is_empty() && self.text[opening.start..].starts_with(['{', '[']);
        match (entries.first(), entries.last()) {
            (Some(first), Some(last)) if !bracketed => first.head.start..last.node.range.end,
            _ => opening.start..self.text.ceil_char_boundary(closing.start + 1),
        }
    }

    fn place_scalar(&self, range: Range<usize>, content: &str, style: &ScalarStyle) -> (Range<usize>, Quoting) {
        match style {
            ScalarStyle::Plain { implicit: true, .. } => (self.cursor..self.cursor, Quoting::Plain),
            ScalarStyle::Plain { .. } => (range, Quoting::Plain),
            ScalarStyle::SingleQuoted { .. } => (range, Quoting::Single),
            ScalarStyle::DoubleQuoted { .. } => (range, Quoting::Double),
            _ => {
                // The parser's span leaves out the `|` and runs on over blank lines, which only `|+` owns.
                let start = self.next_token();
                let written = &self.text[start..range.end.max(start)];
                let header = written.split([' ', '\t', '\r', '\n']).next().unwrap_or_default();
                let length = if header.contains('+') && written.contains('\n') {
                    let lines = written.trim_end_matches(' ');
                    lines.strip_suffix('\n').map_or(lines, |rest| rest.strip_suffix('\r').unwrap_or(rest)).len()
                } else {
                    let last_line = content.trim_end_matches('\n').rsplit('\n').next().unwrap_or_default();
                    let blank_content = !last_line.is_empty() && last_line.trim_matches([' ', '\t']).is_empty();
                    let blanks: &[char] = if blank_content { &['\r', '\n'] } else { &[' ', '\r', '\n'] };
                    written.trim_end_matches(' ').trim_end_matches(blanks).len()
                };
                (start..start + length, Quoting::Block)
            }
        }
    }

    /// The offset of what follows the cursor, past blanks, comments, anchors and tags.
    fn next_token(&self) -> usize {
        let mut rest = &self.text[self.cursor..];
        loop {
            rest = rest.trim_start_matches([' ', '\t', '\r', '\n', '\u{FEFF}']);
            let ends: &[char] = match rest.bytes().next() {
                Some(b'#') => &['\r', '\n'],
                Some(b'&' | b'!') => &[' ', '\t', '\r', '\n', ',', ']', '}'],
                _ => return self.text.len() - rest.len(),
            };
            rest = &rest[rest.find(ends).unwrap_or(rest.len())..];
        }
    }

    fn namesake(&self, anchor: usize) -> usize {
        self.namesakes.get(&anchor).copied().unwrap_or(anchor)
    }

    fn expand(&mut self, anchor: usize, alias: &Range<usize>, depth: usize) -> Result<Value, Problem> {
        let Some(&Anchored { size, height, .. }) = self.anchors.get(&anchor) else {
            return Err(Problem::new(alias.clone(), "this alias stands inside the value that it names"));
        };
        if depth + height > MAX_DEPTH {
            return Err(Problem::too_deep(alias.clone()));
        }
        self.size += size;
        self.spend(size, alias)?;
        Ok(self.anchors[&anchor].value.clone())
    }

    fn spend(&mut self, copies: usize, range: &Range<usize>) -> Result<(), Problem> {
        self.copies_left = self.copies_left.checked_sub(copies).ok_or_else(|| {
            let limit = FREE_COPIES + self.text.len() / 2;
            Problem::new(range.clone(), format!("aliases expand to more than this file's limit of {limit} values"))
        })?;
        Ok(())
    }
}

const QUOTE: &str = "put it in quotes if it is meant as text";

fn scalar(text: &str, quoting: Quoting, tag: Option<&Tag>) -> Result<Scalar, String> {
    match tag {
        Some(tag) => Scalar::tagged(text, &tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default()),
        None if quoting == Quoting::Plain => Ok(Scalar::plain(text)),
        None => Ok(Scalar::Text(text.to_owned())),
    }
}

/// Applies `<<`. As in kubectl, and against the YAML specification, it overrides the keys written above it.
pub(super) fn merge(fields: &mut Map<String, Value>, merged: Value) -> Option<()> {
    let sources = if let Value::Array(sources) = merged { sources } else { vec![merged] };
    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else { return None };
        fields.extend(source);
    }
    Some(())
}

fn height(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(height).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(height).max().unwrap_or(0),
        _ => 0,
    }
}
