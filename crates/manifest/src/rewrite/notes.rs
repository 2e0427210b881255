//! Notes: former lines, kept as comments so that converting back gives the same text.
//!
//! They decide only the layout. What the object says always comes from the conversion, so a stale note does no harm.

use serde_json::Value;

use super::sheet::{NOTE_OPENING, Sheet};
use crate::node::line_start;
use crate::yaml::Repeats;

/// What starts each line of a note about the object's version.
pub(super) fn marker(object: &Value) -> Option<String> {
    let version = object.get("apiVersion")?.as_str()?.rsplit('/').next()?;
    let plain = version.chars().all(|character| character.is_ascii_alphanumeric() || character == '-');
    plain.then(|| format!("{NOTE_OPENING}{version}]"))
}

/// Turns lines that stand at `column` into a note.
pub(super) fn write(lines: &str, column: usize, marker: &str) -> String {
    let mut note = String::new();
    for line in lines.split_inclusive('\n') {
        let (indent, rest) = line.split_at(line.bytes().take(column).take_while(|&byte| byte == b' ').count());
        note += &if line == "\n" { format!("{:column$}{marker}\n", "") } else { format!("{indent}{marker} {rest}") };
    }
    note
}

/// The text with its notes made lines again.
pub(super) fn revive(sheet: &Sheet, marker: &str) -> Option<Sheet> {
    let (mut text, mut copied, mut revived) = (String::new(), 0, Vec::new());
    for comment in &sheet.comments {
        let Some(rest) = sheet.text[comment.clone()].strip_prefix(marker) else { continue };
        if sheet.text[line_start(&sheet.text, comment.start)..comment.start].trim_matches([' ', '-']).is_empty() {
            let before = &sheet.text[copied..comment.start];
            text += if rest.is_empty() { before.trim_end_matches(' ') } else { before };
            let start = text.len();
            text += rest.strip_prefix(' ').unwrap_or(rest);
            revived.push(start..text.len());
            copied = comment.end;
        }
    }
    revived.first()?;
    // A note stands just above the entry that replaced it, which may have the same key.
    let sheet = Sheet::parse_with(text + &sheet.text[copied..], Repeats::FirstWins)?;
    let inside = |offset: usize| {
        revived.get(revived.partition_point(|line| line.end <= offset)).is_some_and(|line| line.start <= offset)
    };
    let comments = sheet.comments.iter().filter(|comment| inside(comment.start));
    let repeated = comments.map(|comment| sheet.text[comment.clone()].trim_end().to_owned()).collect();
    Some(Sheet { repeated, ..sheet })
}
