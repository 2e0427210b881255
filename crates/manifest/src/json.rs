//! JSON, one value or several in a row as `jq` prints them.

use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::node::{Entry, Form, MAX_DEPTH, Parsed, Problem, Quoting, Role, YamlNode};
use super::scalar::Scalar;

/// Whether the text is well-formed JSON, and if not, where it stops being so.
pub(super) fn check_syntax(text: &str) -> Result<(), Problem> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let Some(error) = values.find_map(Result::err) else { return Ok(()) };
    let line: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let offset = if error.is_eof() { text.trim_end().len() } else { line + error.column().saturating_sub(1) };
    Err(invalid(offset, &error))
}

/// Reads a text that has passed [`check_syntax`].
pub(super) fn parse(text: &str) -> Result<Vec<Parsed>, Problem> {
    let mut reader = Reader { text, at: 0 };
    let mut documents = Vec::new();
    while reader.peek().is_some() {
        let start = reader.at;
        let (node, value) = reader.value(0)?;
        documents.push(Parsed { start, node, value });
    }
    Ok(documents)
}

fn invalid(offset: usize, error: &serde_json::Error) -> Problem {
    let message = error.to_string();
    Problem::new(offset..offset, format!("invalid JSON: {}", message.split(" at line ").next().unwrap_or_default()))
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
}

impl Reader<'_> {
    /// Moves to the next key, value or closing bracket.
    fn peek(&mut self) -> Option<u8> {
        let rest = self.text[self.at..].trim_start_matches([' ', '\t', '\r', '\n', ',', ':']);
        self.at = self.text.len() - rest.len();
        rest.bytes().next()
    }

    fn value(&mut self, depth: usize) -> Result<(YamlNode, Value), Problem> {
        let first = self.peek();
        let start = self.at;
        let mut entries = Vec::new();
        let (form, value) = match first {
            Some(b'{' | b'[') if depth >= MAX_DEPTH => return Err(Problem::too_deep(start..start + 1)),
            Some(b'{') => {
                self.at += 1;
                let mut fields = Map::new();
                while self.peek() != Some(b'}') {
                    let key_start = self.at;
                    let key = self.string()?;
                    let head = key_start..self.at;
                    let (node, value) = self.value(depth + 1)?;
                    fields.insert(key.clone(), value);
                    entries.push(Entry { role: Role::Key(key), head, node });
                }
                self.at += 1;
                (Form::Mapping { flow: true }, Value::Object(fields))
            }
            Some(b'[') => {
                self.at += 1;
                let mut items = Vec::new();
                while self.peek() != Some(b']') {
                    let head = self.at..self.at;
                    let (node, value) = self.value(depth + 1)?;
                    items.push(value);
                    entries.push(Entry { role: Role::Item, head, node });
                }
                self.at += 1;
                (Form::Sequence { flow: true }, Value::Array(items))
            }
            Some(b'"') => (Form::Scalar(Quoting::Double), Value::String(self.string()?)),
            _ => (Form::Scalar(Quoting::Plain), self.word()?),
        };
        let node = YamlNode::new(start..self.at, form, entries);
        node.refuse_duplicates()?;
        Ok((node, value))
    }

    fn string(&mut self) -> Result<String, Problem> {
        let mut strings = serde_json::Deserializer::from_str(&self.text[self.at..]).into_iter::<String>();
        let string = strings.next().transpose().map_err(|error| invalid(self.at, &error))?;
        self.at += strings.byte_offset();
        string.ok_or_else(|| Problem::new(self.at..self.at, "invalid JSON: the text ends early"))
    }

    fn word(&mut self) -> Result<Value, Problem> {
        let rest = &self.text[self.at..];
        let length = rest.find(|next: char| !next.is_ascii_alphanumeric() && !"+-.".contains(next));
        let word = &rest[..length.unwrap_or(rest.len())];
        let range = self.at..self.at + word.len();
        self.at = range.end;
        let value = Scalar::typed(word).filter(|_| !word.is_empty()).and_then(|scalar| scalar.into_value().ok());
        value.ok_or_else(|| Problem::new(range, "invalid JSON: number out of range"))
    }
}
