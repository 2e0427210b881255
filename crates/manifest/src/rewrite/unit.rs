//! Rewriting the text of one object.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::editor::Editor;
use super::sheet::{Sheet, line_end};
use super::{Notes, notes};
use crate::to_yaml;

/// Each note is tried out by converting there and back, so beyond this many they are all kept.
const MAX_TRIALS: usize = 32;

/// The text changed to mean `new`, unless its layout defeats the editor.
pub(super) fn rewrite(text: &str, new: &Value, notes: Notes) -> Option<String> {
    with_plain_line_ends(text, |text| {
        let sheet = Sheet::parse(text)?;
        let (from, to) = (notes::marker(&sheet.value), notes::marker(new));
        let Some((from, to)) = from.zip(to).filter(|(from, to)| from != to) else {
            return Some(edit(&sheet, new, None)?.0.text);
        };
        if let Some(restored) = restore(&sheet, &to, new) {
            return Some(restored.text);
        }
        let (clean, mut noted) = edit(&sheet, new, None)?;
        let comes_back = |there: &Sheet| {
            let back = restore(there, &from, &sheet.value);
            let back = back.or_else(|| Some(edit(there, &sheet.value, None)?.0));
            back.is_some_and(|back| back.text == sheet.text)
        };
        if notes == Notes::Omit || noted.is_empty() || comes_back(&clean) {
            return Some(clean.text);
        }
        let attempt = |noted: &BTreeSet<usize>| {
            edit(&sheet, new, Some((&from, noted))).map(|(there, _)| there).filter(comes_back)
        };
        let Some(mut best) = attempt(&noted) else { return Some(clean.text) };
        for offset in if noted.len() <= MAX_TRIALS { noted.clone() } else { BTreeSet::new() } {
            noted.remove(&offset);
            match attempt(&noted) {
                Some(shorter) => best = shorter,
                None => drop(noted.insert(offset)),
            }
        }
        Some(best.text)
    })
    .filter(|text| Sheet::parse(text.clone()).is_some_and(|sheet| sheet.value == *new))
}

/// The last resort: the comments, and then the value in our own layout.
pub(super) fn write_anew(text: &str, new: &Value) -> String {
    let write = |text: String| {
        let mut out = String::from(if text.starts_with("---") { "---\n" } else { "" });
        let sheet = Sheet::parse(text);
        for comment in sheet.iter().flat_map(|sheet| sheet.comments.iter().map(|range| &sheet.text[range.clone()])) {
            out.extend([comment, "\n"]);
        }
        Some(out + &if sheet.is_some_and(|sheet| sheet.is_json()) { format!("{new:#}\n") } else { to_yaml(new) })
    };
    with_plain_line_ends(text, write).unwrap_or_default()
}

/// Starts from the notes that an earlier conversion left, if there are any.
fn restore(sheet: &Sheet, marker: &str, new: &Value) -> Option<Sheet> {
    Some(edit(&notes::revive(sheet, marker)?, new, None)?.0)
}

/// One pass of the editor, checked. Also gives the offsets of the entries that a note could be made of.
fn edit(sheet: &Sheet, new: &Value, noted: Option<(&str, &BTreeSet<usize>)>) -> Option<(Sheet, BTreeSet<usize>)> {
    [false, true].into_iter().find_map(|avoid_keep| {
        let mut editor = Editor::new(sheet, new, noted);
        editor.avoid_keep = avoid_keep;
        let edited = Sheet::parse(editor.root(new)?).filter(|edited| edited.value == *new)?;
        Some((with_lost_comments(edited, &editor)?, editor.notable))
    })
}

/// Puts at the top any comment that found no place, such as one between brackets.
fn with_lost_comments(mut edited: Sheet, editor: &Editor<'_>) -> Option<Sheet> {
    let sheet = editor.sheet;
    let present: HashSet<&str> = edited.comments.iter().map(|range| edited.text[range.clone()].trim_end()).collect();
    let in_no_note = sheet.comments.iter().filter(|range| !editor.in_notes.covers(range.start));
    let lost = in_no_note.map(|range| sheet.text[range.clone()].trim_end());
    let lost: String = lost.filter(|comment| !present.contains(comment)).flat_map(|comment| [comment, "\n"]).collect();
    if !lost.is_empty() {
        let top = if edited.text.starts_with("---") { line_end(&edited.text, 0) } else { 0 };
        edited.text.insert_str(top, &lost);
        edited = Sheet::parse(edited.text)?;
    }
    Some(edited)
}

/// Lets `edit` work on a text whose lines all end, and with `\n`. Where line ends are mixed, each line keeps its own.
fn with_plain_line_ends(text: &str, edit: impl FnOnce(String) -> Option<String>) -> Option<String> {
    let line_end = match text.matches('\n').count() {
        0 if text.contains('\r') => "\r",
        lines if lines > 0 && lines == text.matches("\r\n").count() => "\r\n",
        _ => "\n",
    };
    let mut plain = text.replace(line_end, "\n");
    let unfinished = !plain.ends_with(['\r', '\n']);
    if unfinished {
        plain.push('\n');
    }
    let mut edited = edit(plain)?;
    if unfinished && !edited.ends_with("\n\n") {
        edited.pop();
    }
    Some(edited.replace('\n', line_end))
}
