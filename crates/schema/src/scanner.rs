//! Stepping through JSON without building it. Most of a review is passed over or copied, and serde_json takes three
//! times as long to find the end of a value. Numbers and rare escapes are still left to it.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::{Map, Number, Value};

use crate::escapes::{end_of_escaped_text, end_of_plain_text, end_of_string, unescape};

/// How deep values may nest. It is serde_json's limit too.
const MAX_DEPTH: u8 = 127;

/// How many bytes of a [`Key`] are compared at once.
const CHUNK: usize = size_of::<u128>();

/// A position in a JSON text. After an error, it may be anywhere.
#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    text: &'a str,
    at: usize,
    depth: u8,
}

/// The key of an object's field, prepared to be recognised without being read.
pub struct Key {
    /// With its quotes and its colon.
    json: String,
    /// The first chunk of that, and the bits of a chunk that it fills.
    head: u128,
    mask: u128,
}

impl Key {
    pub fn new(name: &str) -> Self {
        let json = format!("{}:", Value::from(name));
        let chunk = |byte: fn(&u8) -> u8| std::array::from_fn(|at| json.as_bytes().get(at).map_or(0, byte));
        Self { head: u128::from_le_bytes(chunk(|byte| *byte)), mask: u128::from_le_bytes(chunk(|_| u8::MAX)), json }
    }
}

/// A string that has been stepped over, and is still escaped.
#[derive(Clone, Copy)]
pub struct RawString<'a> {
    pub json: &'a str,
    start: usize,
    /// How many more bytes its escapes take than what they stand for.
    surplus: usize,
}

impl<'a> RawString<'a> {
    #[inline(always)]
    pub fn text(self) -> Result<Cow<'a, str>> {
        match self.surplus {
            0 => Ok(Cow::Borrowed(&self.json[1..self.json.len() - 1])),
            _ => unescape(self.json).map(Cow::Owned).ok_or(Malformed::Unexpected(self.start)),
        }
    }

    /// The length of its text.
    pub fn bytes(self) -> usize {
        self.json.len() - 2 - self.surplus
    }
}

/// Why the text cannot be read on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("EOF while parsing")]
    Ended,
    #[error("unexpected JSON at byte {0}")]
    Unexpected(usize),
    #[error("recursion limit exceeded at byte {0}")]
    TooDeep(usize),
}

type Result<T, E = Malformed> = std::result::Result<T, E>;

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0, depth: 0 }
    }

    /// The first byte of what comes next, or 0 at the end.
    #[inline]
    pub fn peek(&mut self) -> u8 {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(&byte) if byte > b' ' => return byte,
                Some(b' ' | b'\n' | b'\r' | b'\t') => self.at += 1,
                _ => return 0,
            }
        }
    }

    /// Fails if anything is left.
    pub fn finish(mut self) -> Result<()> {
        if self.peek() == 0 && self.at == self.text.len() { Ok(()) } else { Err(self.unexpected()) }
    }

    /// Steps over exactly this text, if it comes next.
    #[inline]
    pub fn skip_exactly(&mut self, json: &str) -> bool {
        self.peek();
        let is_next = self.text.as_bytes()[self.at..].starts_with(json.as_bytes());
        self.at += if is_next { json.len() } else { 0 };
        is_next
    }

    /// The text that `read` steps over, and its result.
    #[inline]
    pub fn spanned<T, E>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<(&'a str, T), E> {
        self.peek();
        let start = self.at;
        read(self).map(|result| (&self.text[start..self.at], result))
    }

    /// Reads a value whose nesting is counted from here.
    pub fn as_root<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let depth = std::mem::take(&mut self.depth);
        let result = read(self);
        self.depth = depth;
        result
    }

    /// Reads an object. `each` is given every key, and must read its value.
    #[inline]
    pub fn fields<E: From<Malformed>>(
        &mut self,
        mut each: impl FnMut(&mut Self, Cow<'a, str>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.entries(|scanner| {
            let key = scanner.key()?;
            each(scanner, key)
        })
    }

    /// Reads an object. `each` must read one key and its value.
    #[inline]
    pub fn entries<E: From<Malformed>>(&mut self, each: impl FnMut(&mut Self) -> Result<(), E>) -> Result<(), E> {
        self.members(*b"{}", each)
    }

    #[inline(always)]
    pub fn key(&mut self) -> Result<Cow<'a, str>> {
        let key = self.string()?;
        self.expect(b':').map(|()| key)
    }

    /// Steps over this key, if it comes next as compact JSON spells it. It may miss one at the very end of the text.
    #[inline(always)]
    pub fn skip_key(&mut self, key: &Key) -> bool {
        let rest = &self.text.as_bytes()[self.at..];
        let is_next = rest.first_chunk().is_some_and(|chunk| u128::from_le_bytes(*chunk) & key.mask == key.head)
            && (key.json.len() <= CHUNK || rest.starts_with(key.json.as_bytes()));
        self.at += if is_next { key.json.len() } else { 0 };
        is_next
    }

    /// Reads a list. `each` must read one item.
    #[inline]
    pub fn items<E: From<Malformed>>(&mut self, each: impl FnMut(&mut Self) -> Result<(), E>) -> Result<(), E> {
        self.members(*b"[]", each)
    }

    #[inline(always)]
    pub fn string(&mut self) -> Result<Cow<'a, str>> {
        self.raw_string()?.text()
    }

    #[inline(always)]
    pub fn raw_string(&mut self) -> Result<RawString<'a>> {
        self.peek();
        let (start, surplus) = (self.at, self.skip_string()?);
        Ok(RawString { json: &self.text[start..self.at], start, surplus })
    }

    /// `None` for `null`.
    pub fn optional<T, E>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<Option<T>, E> {
        if self.skip_exactly("null") { Ok(None) } else { read(self).map(Some) }
    }

    /// The text in one field of an object. Either may be `null`.
    pub fn string_in(&mut self, field: &str) -> Result<Option<Cow<'a, str>>> {
        let mut text = None;
        self.optional(|object| {
            object.fields(|scanner, name| match name == field {
                true => scanner.optional(Self::string).map(|found| text = found),
                false => scanner.skip().map(drop),
            })
        })?;
        Ok(text)
    }

    pub fn value(&mut self) -> Result<Value> {
        Ok(match self.peek() {
            b'"' => Value::String(self.string()?.into_owned()),
            b'{' => {
                let mut fields = Map::new();
                self.fields(|scanner, name| scanner.value().map(|value| _ = fields.insert(name.into_owned(), value)))?;
                Value::Object(fields)
            }
            b'[' => {
                let mut items = Vec::new();
                self.items(|scanner| scanner.value().map(|item| items.push(item)))?;
                Value::Array(items)
            }
            _ => match (self.at, self.skip()?) {
                (_, "null") => Value::Null,
                (_, "true") => Value::Bool(true),
                (_, "false") => Value::Bool(false),
                (start, number) => number.parse::<Number>().map_err(|_| Malformed::Unexpected(start))?.into(),
            },
        })
    }

    /// Steps over a value, however deep it is, and returns its JSON.
    #[inline]
    pub fn skip(&mut self) -> Result<&'a str> {
        self.peek();
        let start = self.at;
        match end_of_field_set(self.text.as_bytes(), start) {
            Some(end) => self.at = end,
            None => self.skip_value()?,
        }
        Ok(&self.text[start..self.at])
    }

    /// As [`skip`](Self::skip), and much quicker if the value is an object whose JSON is the `likely` one.
    #[inline]
    pub fn skip_like(&mut self, likely: Option<&str>) -> Result<&'a str> {
        match likely.filter(|it| it.starts_with('{') && self.skip_exactly(it)) {
            Some(json) => Ok(&self.text[self.at - json.len()..self.at]),
            None => self.skip(),
        }
    }

    #[inline(always)]
    fn skip_value(&mut self) -> Result<()> {
        match self.peek() {
            b'"' => self.skip_string().map(drop),
            _ => self.skip_other(),
        }
    }

    fn skip_other(&mut self) -> Result<()> {
        match self.peek() {
            b'{' if self.depth < MAX_DEPTH => self.members(*b"{}", |scanner| {
                scanner.skip_string()?;
                scanner.expect(b':')?;
                scanner.skip_value()
            }),
            b'[' if self.depth < MAX_DEPTH => self.items(Self::skip_value),
            b't' if self.skip_exactly("true") => Ok(()),
            b'n' if self.skip_exactly("null") => Ok(()),
            b'f' if self.skip_exactly("false") => Ok(()),
            _ => {
                let mut values = serde_json::Deserializer::from_str(&self.text[self.at..]).into_iter::<IgnoredAny>();
                values.next().and_then(Result::ok).ok_or_else(|| self.unexpected())?;
                self.at += values.byte_offset();
                Ok(())
            }
        }
    }

    #[inline(always)]
    fn members<E: From<Malformed>>(
        &mut self,
        [open, close]: [u8; 2],
        mut each: impl FnMut(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        self.expect(open)?;
        if self.depth == MAX_DEPTH {
            return Err(Malformed::TooDeep(self.at).into());
        }
        self.depth += 1;
        let mut has_more = self.peek() != close;
        while has_more {
            each(self)?;
            has_more = self.peek() == b',';
            self.at += usize::from(has_more);
        }
        self.depth -= 1;
        Ok(self.expect(close)?)
    }

    /// Returns how many more bytes its escapes take than what they stand for.
    #[inline(always)]
    pub fn skip_string(&mut self) -> Result<usize> {
        self.expect(b'"')?;
        self.at = end_of_plain_text(self.text.as_bytes(), self.at);
        if self.text.as_bytes().get(self.at) != Some(&b'"') {
            return self.skip_escaped_text();
        }
        self.at += 1;
        Ok(0)
    }

    #[cold]
    fn skip_escaped_text(&mut self) -> Result<usize> {
        let (end, surplus) =
            end_of_escaped_text(self.text.as_bytes(), self.at).map_err(|at| Self { at, ..*self }.unexpected())?;
        self.at = end + 1;
        Ok(surplus)
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.text.as_bytes().get(self.at) != Some(&byte) && self.peek() != byte {
            return Err(self.unexpected());
        }
        self.at += 1;
        Ok(())
    }

    #[cold]
    fn unexpected(&self) -> Malformed {
        if self.at == self.text.len() { Malformed::Ended } else { Malformed::Unexpected(self.at) }
    }
}

/// The end of compact JSON that has nothing but objects, as in `managedFields`. Those are about as long as what they describe.
fn end_of_field_set(bytes: &[u8], mut at: usize) -> Option<usize> {
    let mut depth = 0usize;
    loop {
        match bytes.get(at..at + 2)? {
            b"{\"" => depth += 1,
            b"{}" => {
                at += 2;
                while depth > 0 && *bytes.get(at)? == b'}' {
                    (at, depth) = (at + 1, depth - 1);
                }
                if depth == 0 {
                    return Some(at);
                }
                (bytes.get(at..at + 2)? == b",\"").then_some(())?;
            }
            _ => return None,
        }
        (at, _) = end_of_string(bytes, at + 2).ok()?;
        (*bytes.get(at + 1)? == b':').then_some(())?;
        at += 2;
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn whole<'a, T>(text: &'a str, read: impl FnOnce(&mut Scanner<'a>) -> Result<T>) -> Option<T> {
        let mut scanner = Scanner::new(text);
        read(&mut scanner).ok().filter(|_| scanner.finish().is_ok())
    }

    fn agrees_with_serde_json(text: &str) -> bool {
        let skipped = serde_json::from_str::<IgnoredAny>(text).ok().map(|_| text.trim());
        assert_eq!(whole(text, Scanner::skip), skipped, "{text:?}");
        assert_eq!(whole(text, Scanner::value), serde_json::from_str(text).ok(), "{text:?}");
        skipped.is_some()
    }

    #[test]
    fn damaged_json_is_read_or_refused_as_by_serde_json() {
        let sound = r#"{"a": [0,-1.5e3, 18446744073709551616,true,false,null,{},[]],"é\u00e9\"":{"b":"0123456789\\ \ud83d\ude00 안녕"}}"#;
        let field_set = r#"{"f:a":{".":{},"k:{\"name\":\"a long name\"}":{"f:b":{}}},"f:c":{}}"#;
        let pieces = Vec::from_iter("{}[]\",:\\u01-.eEtnd é\n\t\0\x1f\x7f".chars());
        let mut random = StdRng::seed_from_u64(1);
        let mut well_formed = 0;
        for sound in [sound, field_set].into_iter().cycle().take(20_000) {
            let mut text = Vec::from_iter(sound.chars());
            for _ in 0..random.random_range(0..3) {
                let (at, piece) = (random.random_range(0..text.len()), pieces[random.random_range(0..pieces.len())]);
                match random.random_range(0..7) {
                    0 => text.truncate(at + 2),
                    1 | 2 => _ = text.remove(at),
                    3 | 4 => text[at] = piece,
                    _ => text.insert(at, piece),
                }
            }
            well_formed += usize::from(agrees_with_serde_json(&String::from_iter(text)));
        }
        assert!((5_000..15_000).contains(&well_formed), "{well_formed}");
    }

    #[test]
    fn a_key_is_skipped_only_where_it_comes_next_whole() {
        let long = "terminationGracePeriodSeconds";
        let names = ["", "a", "ab", "a\":", "é", &long[..13], &long[..14], &long[..15], &long[..28], long];
        for (name, written) in names.iter().flat_map(|name| names.map(|written| (*name, written))) {
            let text = format!("{}:\"a value of some length\"", Value::from(written));
            let mut scanner = Scanner::new(&text);
            assert_eq!(scanner.skip_key(&Key::new(name)), name == written, "{name} in {text}");
            assert_eq!(scanner.string().unwrap(), if name == written { "a value of some length" } else { written });
        }
    }

    #[test]
    fn nesting_is_limited_only_in_what_is_built() {
        for depth in [126, 127, 128, 100_000] {
            assert!(agrees_with_serde_json(&("[".repeat(depth) + &"]".repeat(depth))));
            assert!(agrees_with_serde_json(&(r#"{"a":"#.repeat(depth) + "1" + &"}".repeat(depth))));
        }
    }
}
