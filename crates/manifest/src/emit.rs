//! Writing values as YAML that kubectl reads back the same.

use std::fmt::Write;

use serde_json::{Map, Value};

use super::node::Quoting;
use super::scalar::Scalar;

/// A longer key needs a `?` before it.
const MAX_PLAIN_KEY: usize = 1000;

/// One YAML document in kubectl's layout, ending with a line end.
///
/// ```
/// # mod crdhook { pub use crdhook_manifest as manifest; }
/// let value = serde_json::json!({"answers": ["yes", 1], "text": "two\nlines\n"});
/// assert_eq!(crdhook::manifest::to_yaml(&value), "answers:\n- \"yes\"\n- 1\ntext: |\n  two\n  lines\n");
/// ```
pub fn to_yaml(value: &Value) -> String {
    let mut text = String::new();
    if is_block(value) {
        block(&mut text, value, 0);
    } else {
        text = inline(value, Quoting::Plain, false) + "\n";
    }
    text
}

/// Whether the value takes lines of its own.
pub(super) fn is_block(value: &Value) -> bool {
    value.as_object().is_some_and(|fields| !fields.is_empty()) || value.as_array().is_some_and(|all| !all.is_empty())
}

/// The fields, with those first that people expect first.
pub(super) fn ordered(fields: &Map<String, Value>) -> Vec<(&String, &Value)> {
    const FIRST: [&str; 5] = ["apiVersion", "kind", "metadata", "name", "namespace"];
    let mut fields: Vec<_> = fields.iter().collect();
    fields.sort_by_key(|&(key, _)| (FIRST.iter().position(|first| first == key).unwrap_or(FIRST.len()), key));
    fields
}

/// Writes a collection whose first line is already indented.
fn block(out: &mut String, value: &Value, column: usize) {
    let indent = " ".repeat(column);
    let fields = value.as_object().map(ordered).unwrap_or_default();
    for (index, (name, field)) in fields.into_iter().enumerate() {
        *out += if index == 0 { "" } else { &indent };
        *out += &key(name, Quoting::Plain, Some(column));
        out.push(':');
        if is_block(field) {
            let inner = if field.is_array() { column } else { column + 2 };
            *out += "\n";
            *out += &" ".repeat(inner);
            block(out, field, inner);
        } else {
            *out += &leaf(field, Quoting::Plain, column + 2);
        }
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        *out += if index == 0 { "" } else { &indent };
        out.push('-');
        if is_block(item) {
            out.push(' ');
            block(out, item, column + 2);
        } else {
            *out += &leaf(item, Quoting::Plain, column + 2);
        }
    }
}

/// A key, up to its colon. The column is that of a block mapping; a flow mapping has none.
pub(super) fn key(name: &str, quoting: Quoting, column: Option<usize>) -> String {
    let text = string(name, quoting, column.is_none());
    match column {
        _ if text.len() <= MAX_PLAIN_KEY => text,
        Some(column) => format!("? {text}\n{:column$}", ""),
        None => format!("? {text} "),
    }
}

/// What follows a colon or a dash for a value that is no block, with the line end. Further lines start at `column`.
pub(super) fn leaf(value: &Value, quoting: Quoting, column: usize) -> String {
    let Some(text) = value.as_str().filter(|text| fits_literal(text)) else {
        return format!(" {}\n", inline(value, quoting, false));
    };
    let mut out = String::from(if text.ends_with('\n') { " |\n" } else { " |-\n" });
    for line in text.lines() {
        let column = if line.is_empty() { 0 } else { column };
        let _ = writeln!(out, "{:column$}{line}", "");
    }
    out
}

/// A scalar or an empty collection on one line, in the given quoting if that can hold it.
pub(super) fn inline(value: &Value, quoting: Quoting, in_flow: bool) -> String {
    match value {
        Value::String(text) => string(text, quoting, in_flow),
        other => other.to_string(),
    }
}

fn string(text: &str, quoting: Quoting, in_flow: bool) -> String {
    let needs_escapes = text.contains(needs_escape);
    match quoting {
        Quoting::Plain | Quoting::Block if !needs_escapes && fits_plain(text, in_flow) => text.to_owned(),
        Quoting::Single if !needs_escapes => format!("'{}'", text.replace('\'', "''")),
        Quoting::Plain | Quoting::Block if !needs_escapes && text.contains(['"', '\\']) => {
            string(text, Quoting::Single, in_flow)
        }
        _ => double_quoted(text),
    }
}

/// Uses only the escapes that JSON has too.
fn double_quoted(text: &str) -> String {
    let mut out = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' | '\n' | '\r' | '\t' => out.extend(character.escape_default()),
            _ if needs_escape(character) => drop(write!(out, "\\u{:04x}", u32::from(character))),
            _ => out.push(character),
        }
    }
    out + "\""
}

fn needs_escape(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}' | '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}')
}

fn fits_plain(text: &str, in_flow: bool) -> bool {
    let option = text.starts_with('-') && text.trim_start_matches('-').starts_with(char::is_alphabetic);
    let indicator = text.starts_with(|first| "-?:,[]{}#&*!|>'\"%@` ".contains(first)) && !option;
    // Other tools read dates and `1:30` as something else than text.
    let date_or_time = text.starts_with(|first: char| first.is_ascii_digit())
        && text.contains([':', '-'])
        && text.chars().all(|character| character.is_ascii_digit() || "-+:._ TZtz".contains(character));
    let breaks_flow = in_flow && text.contains([',', '[', ']', '{', '}', ':', '?']);
    let marker = text.starts_with("---") || text.starts_with("...") || matches!(text, "<<" | "=");
    let ends_early = text.ends_with([' ', ':']) || text.contains(": ") || text.contains(" #");
    !(indicator || date_or_time || breaks_flow || marker || ends_early) && Scalar::typed(text).is_none()
}

fn fits_literal(text: &str) -> bool {
    text.trim_end_matches('\n').contains('\n')
        && !text.starts_with([' ', '\n'])
        && !text.ends_with("\n\n")
        && !text.lines().any(|line| line.ends_with(' '))
        && !text.contains(|character| character != '\n' && needs_escape(character))
}
