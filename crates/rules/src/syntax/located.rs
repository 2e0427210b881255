//! A value of a rules file that knows where it stands, so that every complaint can point at it.

use crdhook_schema::FieldPath;
use crdhook_schema::cel::Expression;
use serde_json::Value;

use super::{Cel, Field, Literal, Name, Pair};
use crate::mistake::{At, Result};
use crate::path;

#[derive(Clone)]
pub(super) struct Located<'a> {
    pub(super) value: &'a Value,
    pub(super) at: At,
}

impl<'a> Located<'a> {
    /// Checks that this is a map with no key but these.
    pub(super) fn keys(&self, known: &[&str]) -> Result<&Self> {
        for (key, node) in self.entries()? {
            if !known.contains(&key) {
                return Err(node.at.mistake(format!("unknown key `{key}`")).suggest(key, known.iter().copied()));
            }
        }
        Ok(self)
    }

    pub(super) fn entries(&self) -> Result<Vec<(&'a str, Located<'a>)>> {
        let map = self.value.as_object().ok_or_else(|| self.at.mistake("expected keys with values"))?;
        Ok(map.keys().filter_map(|key| Some((key.as_str(), self.get(key)?))).collect())
    }

    pub(super) fn get(&self, key: &str) -> Option<Located<'a>> {
        let at = At { document: self.at.document, path: self.at.path.field(key) };
        self.value.get(key).map(|value| Located { value, at })
    }

    pub(super) fn need(&self, key: &str) -> Result<Located<'a>> {
        self.get(key).ok_or_else(|| self.at.mistake(format!("`{key}` is missing")))
    }

    pub(super) fn optional<T>(&self, key: &str, read: impl FnOnce(&Located<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }

    /// What a key has under `older` and under `newer`. Each of the three may be absent.
    pub(super) fn by_side<T: Default>(&self, key: &str, read: fn(&Located) -> Result<T>) -> Result<Pair<T>> {
        let Some(sides) = self.get(key) else { return Ok(Pair::default()) };
        sides.keys(&["older", "newer"])?;
        let side = |key| sides.optional(key, read).map(Option::unwrap_or_default);
        Ok(Pair { older: side("older")?, newer: side("newer")? })
    }

    /// The one key of these that is present.
    pub(super) fn one_of<'k>(&self, keys: &[&'k str]) -> Result<(&'k str, Located<'a>)> {
        let mut present = keys.iter().filter_map(|&key| Some((key, self.get(key)?)));
        match (present.next(), present.next()) {
            (Some(only), None) => Ok(only),
            (Some((first, _)), Some((second, node))) => {
                Err(node.at.mistake(format!("`{first}` and `{second}` cannot be used together")))
            }
            (None, _) => Err(self.at.mistake(format!("expected one of: {}", keys.join(", ")))),
        }
    }

    /// The items of a list. A key with nothing after it is an empty list.
    pub(super) fn items(&self) -> Result<Vec<Located<'a>>> {
        let at = |index| At { document: self.at.document, path: self.at.path.index(index) };
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => {
                Ok((0..).zip(items).map(|(index, value)| Located { value, at: at(index) }).collect())
            }
            _ => Err(self.at.mistake("expected a list")),
        }
    }

    pub(super) fn list<T>(&self, read: impl FnMut(&Located<'a>) -> Result<T>) -> Result<Vec<T>> {
        self.items()?.iter().map(read).collect()
    }

    /// One value, or a list of at least one.
    pub(super) fn several<T>(&self, mut read: impl FnMut(&Located<'a>) -> Result<T>) -> Result<Vec<T>> {
        match self.value {
            Value::Array(items) if items.is_empty() => Err(self.at.mistake("the list is empty")),
            Value::Array(_) => self.list(read),
            _ => Ok(vec![read(self)?]),
        }
    }

    pub(super) fn text(&self) -> Result<&'a str> {
        self.value.as_str().filter(|text| !text.is_empty()).ok_or_else(|| self.at.mistake("expected text"))
    }

    pub(super) fn string(&self) -> Result<String> {
        self.text().map(String::from)
    }

    pub(super) fn name(&self) -> Result<Name> {
        Ok(Name { text: self.string()?, at: self.at.clone() })
    }

    /// What one of a few fixed words stands for.
    pub(super) fn word<T: Copy>(&self, words: &[(&str, T)]) -> Result<T> {
        let text = self.text()?;
        let meaning = words.iter().find(|(word, _)| *word == text).map(|(_, meaning)| *meaning);
        meaning.ok_or_else(|| {
            self.at.mistake(format!("unknown word `{text}`")).suggest(text, words.iter().map(|(word, _)| *word))
        })
    }

    pub(super) fn flag(&self, key: &str) -> Result<bool> {
        let read = |node: &Located| node.value.as_bool().ok_or_else(|| node.at.mistake("expected true or false"));
        Ok(self.optional(key, read)?.unwrap_or(false))
    }

    pub(super) fn field(&self) -> Result<Field> {
        field(self.text()?, &self.at)
    }

    pub(super) fn literal(&self) -> Literal {
        Literal { value: self.value.clone(), at: self.at.clone() }
    }

    pub(super) fn cel(&self) -> Result<Cel> {
        let source = self.text()?;
        let unusable = |error| self.at.mistake(format!("not usable CEL: {error}"));
        let expression = Expression::compile(source).map_err(unusable)?;
        Ok(Cel { expression, source: source.into(), this: FieldPath::root(), at: self.at.clone() })
    }
}

pub(super) fn field(text: &str, at: &At) -> Result<Field> {
    let (from_root, relative) = text.strip_prefix("$.").map_or((false, text), |rest| (true, rest));
    match path::parse(relative) {
        Ok(path) => Ok(Field { path, from_root, at: at.clone() }),
        Err(problem) => Err(at.mistake(format!("{text:?} is not a field path: {problem}"))),
    }
}
