//! Text for people, made from what users and their code supply.

use std::borrow::Cow;
use std::error::Error;

use serde_json::Value;

/// At most `bytes` bytes of `text`, with a mark where it was cut.
pub fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return Cow::Borrowed(text);
    }
    Cow::Owned(format!("{}…", &text[..text.floor_char_boundary(bytes.saturating_sub('…'.len_utf8()))]))
}

/// A value as a message quotes it: JSON, cut short if long.
pub fn shown(value: &Value) -> String {
    let mut text = value.to_string();
    if let Some((end, _)) = text.char_indices().nth(300) {
        text.replace_range(end.., "…");
    }
    text
}

/// An error's message, followed by those of its sources that it does not repeat itself.
pub fn with_sources(error: &dyn Error) -> String {
    let sources = std::iter::successors(error.source(), |&source| source.source()).map(ToString::to_string);
    sources
        .fold(error.to_string(), |text, source| if text.contains(&source) { text } else { format!("{text}: {source}") })
}
