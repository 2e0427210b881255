//! The usual reasons why a text is not YAML.

use std::ops::Range;

use granit_parser::ScanError;

use super::node::{Problem, line_start};

/// Names the usual causes, which the parser's own messages do not.
pub(super) fn explain(text: &str, read: usize, error: &ScanError) -> Problem {
    let at = text.floor_char_boundary(error.marker().byte_offset().unwrap_or(text.len()));
    // A tab after a plain value is reported at that value.
    let tab = error.info().contains("tab").then(|| text[at..].find('\t')).flatten();
    let start = line_start(text, at + tab.unwrap_or(0));
    let line = text[start..].split(['\r', '\n']).next().unwrap_or_default();
    let indent = &line[..line.len() - line.trim_start().len()];
    if let Some((column, blank)) = indent.char_indices().find(|&(_, blank)| blank != ' ') {
        let name = if blank == '\t' { "a tab".into() } else { format!("U+{:04X}", u32::from(blank)) };
        let range = start + column..start + column + blank.len_utf8();
        return Problem::new(range, format!("this line is indented with {name}")).with_help("indent with spaces");
    }
    // Such a line reads as plain text, which the parser objects to only on the next one.
    let earlier = line_start(text, text[..start].trim_end().len());
    stray(text, earlier..start + line.len())
        .or_else(|| template(text, read, at))
        .unwrap_or_else(|| Problem::new(at..at, format!("invalid YAML: {}", error.info())))
}

/// Finds what came along from a merge, a web page or another language in some lines.
fn stray(text: &str, lines: Range<usize>) -> Option<Problem> {
    const CONFLICT: (&str, &str) = ("a merge conflict was left unresolved", "keep one side, and remove the marks");
    const STRAYS: [(&str, (&str, &str)); 6] = [
        ("<<<<<<<", CONFLICT),
        ("=======", CONFLICT),
        (">>>>>>>", CONFLICT),
        ("```", ("a Markdown code fence was copied along", "remove this line")),
        ("// ", ("`//` starts no comment in YAML or JSON", "remove it, or in YAML use `#`")),
        (":\u{A0}", ("a no-break space follows this colon", "type an ordinary space")),
    ];
    let found =
        STRAYS.iter().filter_map(|&(mark, cause)| Some((lines.start + text[lines.clone()].find(mark)?, mark, cause)));
    let in_place =
        |&(at, mark, _): &(usize, &str, _)| mark.starts_with(':') || text[line_start(text, at)..at].trim().is_empty();
    let (at, mark, (message, help)) = found.filter(in_place).min()?;
    Some(Problem::new(at..at + mark.len(), message).with_help(help))
}

/// Finds a `{{` outside quotes and comments, from the end of what was `read` to the end of the line at fault.
pub(super) fn template(text: &str, read: usize, fault: usize) -> Option<Problem> {
    let from = line_start(text, read.min(fault));
    let to = text[fault..].find('\n').map_or(text.len(), |length| fault + length);
    let mut start = from;
    for line in text[from..to].split_inclusive('\n') {
        if let Some(column) = line.find("{{").filter(|&column| !line[..column].contains(['"', '\'', '#'])) {
            let end = line[column..].find("}}").map_or(line.len(), |length| column + length + 2);
            let problem = Problem::new(start + column..start + end, "this is a template that was never rendered");
            return Some(problem.with_help("render it first, for example with `helm template`"));
        }
        start += line.len();
    }
    None
}
