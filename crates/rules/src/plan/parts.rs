//! A text that holds several fields.

use std::borrow::Cow;

use serde_json::{Map, Value};

#[derive(Clone)]
pub(crate) struct Parts {
    pub(crate) count: usize,
    pub(crate) separator: String,
    /// What stands in the text for a field that is absent.
    pub(crate) placeholder: Option<String>,
    /// The end at which parts may be missing.
    pub(crate) optional: Option<End>,
    /// The end whose part may hold the separator itself.
    pub(crate) rest: Option<End>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    First,
    Last,
}

impl Parts {
    /// One field's part; with no index, an empty object. Nothing if the text has the wrong number of parts.
    pub(super) fn pick(&self, text: &Value, index: Option<usize>) -> Option<Value> {
        let (text, separator) = (text.as_str()?, self.separator.as_str());
        let limit = self.count + usize::from(self.rest.is_none());
        let found = text.splitn(limit, separator).count();
        let missing = self.count.checked_sub(found).filter(|&missing| missing == 0 || self.optional.is_some())?;
        let Some(index) = index else { return Some(Map::new().into()) };
        let index = if self.optional == Some(End::First) { index.checked_sub(missing)? } else { index };
        let part = match self.rest {
            Some(End::First) => text.rsplitn(limit, separator).nth(found.checked_sub(index + 1)?),
            _ => text.splitn(limit, separator).nth(index),
        };
        part.filter(|&part| Some(part) != self.placeholder.as_deref()).map(Value::from)
    }

    pub(super) fn join(&self, values: &[Option<&Value>], even_with_none: bool) -> Option<Value> {
        let mut parts: Vec<Option<Cow<str>>> = values.iter().map(|value| value.and_then(text)).collect();
        if !even_with_none && parts.iter().all(Option::is_none) {
            return None;
        }
        while let Some(end) = self.optional.filter(|_| parts.len() > 1) {
            let index = if end == End::First { 0 } else { parts.len() - 1 };
            if parts[index].is_some() {
                break;
            }
            parts.remove(index);
        }
        let filled: Option<Vec<&str>> =
            parts.iter().map(|part| part.as_deref().or(self.placeholder.as_deref())).collect();
        Some(filled?.join(&self.separator).into())
    }
}

/// A scalar as it stands in a text.
pub(super) fn text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string().into()),
        _ => None,
    }
}
