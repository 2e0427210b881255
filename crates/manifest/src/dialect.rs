//! Where kubectl's parser, go-yaml 2, reads flow collections and escapes otherwise than YAML 1.2 and our parser do.
//!
//! go-yaml takes some things for text that our parser would act on or refuse: a colon or a lone dash before a bracket or a
//! comma, as in `[fd00::]`, and the backslash of `\'`. The parser is given a copy in which those are masked by a byte
//! that means nothing, so that all offsets hold, and each scalar is then put right.

use std::borrow::Cow;
use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

use super::node::Problem;

const MASK: char = '_';
const FLOW_INDICATORS: [char; 5] = [',', '[', ']', '{', '}'];

/// Follows the parser's events through a masked text.
pub(super) struct Dialect<'a> {
    original: &'a str,
    masked: &'a str,
    flow_depth: usize,
}

/// The copy for the parser.
pub(super) fn mask(original: &str) -> Cow<'_, str> {
    let is_text = |&at: &usize| {
        let (before, after) = (&original[..at], &original[at + 1..]);
        if original.as_bytes()[at] == b'\\' {
            return after.starts_with('\'') && (before.len() - before.trim_end_matches('\\').len()) % 2 == 0;
        }
        if original.as_bytes()[at] == b'-' {
            return after.starts_with(FLOW_INDICATORS) && before.ends_with([' ', '\t', '\n', '[', '{', ',', ':']);
        }
        // After a quote or a bracket the colon is that of JSON, as in `{"a":[1]}`.
        let ends_no_word = |last: char| "\"'\r\n".contains(last) || FLOW_INDICATORS.contains(&last);
        after.starts_with(FLOW_INDICATORS) && !before.trim_end_matches([' ', '\t']).ends_with(ends_no_word)
    };
    let candidates = original.bytes().enumerate().filter(|&(_, byte)| matches!(byte, b':' | b'-' | b'\\'));
    let mut masked = Cow::Borrowed(original);
    for at in candidates.map(|(at, _)| at).filter(is_text) {
        masked.to_mut().replace_range(at..=at, MASK.encode_utf8(&mut [0]));
    }
    masked
}

impl<'a> Dialect<'a> {
    pub fn new(original: &'a str, masked: &'a str) -> Self {
        Self { original, masked, flow_depth: 0 }
    }

    /// Makes an event say what go-yaml would, or refuses what it would refuse.
    pub fn correct(&mut self, event: &mut Event<'a>, range: &Range<usize>) -> Result<(), Problem> {
        match event {
            Event::MappingStart { style, .. } | Event::SequenceStart { style, .. } => {
                self.flow_depth += usize::from(self.flow_depth > 0 || *style == StructureStyle::Flow);
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => self.flow_depth = self.flow_depth.saturating_sub(1),
            Event::Scalar { style: ScalarStyle::Plain { implicit: true, .. }, .. } => {}
            Event::Scalar { value, style, .. } => {
                if matches!(style, ScalarStyle::DoubleQuoted { .. }) {
                    self.double_quoted(range)?.into_iter().for_each(|text| *value = text.into());
                } else if self.has_mask(range) {
                    *value = self.unmask(value, range).into();
                }
                if self.flow_depth > 0 {
                    self.check_flow_scalar(matches!(style, ScalarStyle::Plain { .. }), range)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn has_mask(&self, range: &Range<usize>) -> bool {
        self.original.get(range.clone()) != self.masked.get(range.clone())
    }

    /// With no escapes, a value has the same mask bytes as its text, in the same order.
    fn unmask(&self, value: &str, range: &Range<usize>) -> String {
        let written = &self.original.as_bytes()[range.clone()];
        let mut originals = self.masked[range.clone()].match_indices(MASK).map(|(at, _)| char::from(written[at]));
        value
            .chars()
            .map(|character| if character == MASK { originals.next().unwrap_or(MASK) } else { character })
            .collect()
    }

    /// Checks the escapes. If anything was masked, reads the scalar again from the original.
    fn double_quoted(&self, range: &Range<usize>) -> Result<Option<String>, Problem> {
        let written = &self.original[range.clone()];
        let mut needless = Vec::new();
        let mut backslashes = written.match_indices('\\').map(|(at, _)| at);
        while let Some(at) = backslashes.next() {
            let refuse = |length: usize, help| {
                let message = format!("kubectl does not know the escape `{}` in YAML", &written[at..at + length]);
                Err(Problem::new(range.start + at..range.start + at + length, message).with_help(help))
            };
            match written.as_bytes()[at + 1..] {
                [b'\\', ..] => _ = backslashes.next(),
                [b'\'', ..] => needless.push(at),
                [b'/', ..] => return refuse(2, "leave out the backslash"),
                [b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', _, _, ..] => {
                    return refuse(6, "write the character itself, or `\\U` and eight digits");
                }
                _ => {}
            }
        }
        if !self.has_mask(range) {
            return Ok(None);
        }
        let kept = written.char_indices().filter(|(at, _)| needless.binary_search(at).is_err());
        let alone: String = kept.map(|(_, character)| character).collect();
        let mut parser = Parser::new_from_str(&alone);
        while let Some(Ok((event, _))) = parser.next_event() {
            if let Event::Scalar { value, .. } = event {
                return Ok(Some(value.into_owned()));
            }
        }
        Err(Problem::new(range.clone(), "invalid YAML: this text in quotes cannot be read"))
    }

    fn check_flow_scalar(&self, is_plain: bool, range: &Range<usize>) -> Result<(), Problem> {
        let text = self.masked;
        let (written, next) = (&self.original[range.clone()], text[range.end..].trim_ascii_start());
        let problem = match next.strip_prefix(':') {
            Some(_) if text[range.start..text.len() - next.len()].contains(['\r', '\n']) => {
                return Err(Problem::new(
                    range.clone(),
                    "a key and its colon must be on one line; is a comma missing?",
                ));
            }
            _ if !is_plain => return Ok(()),
            _ if written.contains('?') => "between brackets or braces, kubectl takes a `?` for the start of a key",
            _ if written.starts_with(':') => "between brackets or braces, kubectl takes this `:` for a value's start",
            Some(rest) if rest.starts_with(FLOW_INDICATORS) => {
                "it is unclear whether the next colon is part of this text"
            }
            _ => return Ok(()),
        };
        Err(Problem::new(range.clone(), problem).with_help("put the text in quotes"))
    }
}
