//! Regular expressions as Go reads them, which is how the API server reads `pattern` and CEL's `matches`.

use std::fmt::Write;

use regex::Regex;

/// Compiles a pattern written in Go's syntax.
pub(crate) fn compile(pattern: &str) -> Result<Regex, String> {
    Regex::new(&translate(pattern)).map_err(|error| {
        let message = error.to_string();
        message.lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
    })
}

/// Respells a Go pattern for the regex crate. In Go, `\d`, `\w`, `\s` and `\b` know only ASCII, a stray brace is a
/// literal, and classes neither nest nor have set operators.
pub(crate) fn translate(pattern: &str) -> String {
    let mut out = String::with_capacity(pattern.len());
    let mut rest = pattern;
    while let Some(next) = take(&mut rest) {
        match next {
            '\\' if rest.starts_with('Q') => {
                let (quoted, after) = rest[1..].split_once("\\E").unwrap_or((&rest[1..], ""));
                out.push_str(&regex::escape(quoted));
                rest = after;
            }
            '\\' => _ = escape(&mut rest, &mut out),
            '[' => class(&mut rest, &mut out),
            '{' if !starts_repetition(rest) => out.push_str("\\{"),
            other => out.push(other),
        }
    }
    out
}

fn take(rest: &mut &str) -> Option<char> {
    let next = rest.chars().next()?;
    *rest = &rest[next.len_utf8()..];
    Some(next)
}

fn starts_repetition(rest: &str) -> bool {
    let bounds = &rest[..rest.find(|next: char| !next.is_ascii_digit() && next != ',').unwrap_or(rest.len())];
    rest[bounds.len()..].starts_with('}')
        && bounds.starts_with(|first: char| first.is_ascii_digit())
        && bounds.matches(',').count() <= 1
}

/// Copies what follows a backslash, and says whether it stands for one character.
fn escape(rest: &mut &str, out: &mut String) -> bool {
    let Some(letter) = take(rest) else {
        out.push('\\');
        return true;
    };
    match letter {
        'd' => out.push_str("[0-9]"),
        'D' => out.push_str("[^0-9]"),
        'w' => out.push_str("[0-9A-Za-z_]"),
        'W' => out.push_str("[^0-9A-Za-z_]"),
        's' => out.push_str(r"[\t\n\f\r ]"),
        'S' => out.push_str(r"[^\t\n\f\r ]"),
        'b' | 'B' => _ = write!(out, r"(?-u:\{letter})"),
        'p' | 'P' | 'x' => {
            let unbraced = if letter == 'x' { 2 } else { 1 };
            let end = if rest.starts_with('{') { rest.find('}').map(|brace| brace + 1) } else { Some(unbraced) };
            let (argument, after) = end.and_then(|end| rest.split_at_checked(end)).unwrap_or((rest, ""));
            _ = match (letter, argument.strip_prefix("{^")) {
                ('p', Some(name)) => write!(out, r"\P{{{name}"),
                ('P', Some(name)) => write!(out, r"\p{{{name}"),
                _ => write!(out, r"\{letter}{argument}"),
            };
            *rest = after;
        }
        '0'..='7' if letter == '0' || rest.starts_with(|next: char| next.is_digit(8)) => {
            let digits = rest.bytes().take(2).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
            let code = u32::from_str_radix(&format!("{letter}{}", &rest[..digits]), 8).unwrap_or_default();
            _ = write!(out, r"\x{{{code:x}}}");
            *rest = &rest[digits..];
        }
        '<' | '>' => out.push(letter),
        _ => out.extend(['\\', letter]),
    }
    !"dDwWsSpP".contains(letter)
}

fn class(rest: &mut &str, out: &mut String) {
    out.push('[');
    if let Some(after) = rest.strip_prefix('^') {
        out.push('^');
        *rest = after;
    }
    let mut first = true;
    while !rest.is_empty() {
        if let Some(after) = rest.strip_prefix(']').filter(|_| !first) {
            out.push(']');
            *rest = after;
            return;
        }
        first = false;
        if let Some(end) = rest.starts_with("[:").then(|| rest.find(":]")).flatten() {
            out.push_str(&rest[..end + 2]);
            *rest = &rest[end + 2..];
        } else if class_member(rest, out) && rest.starts_with('-') && !rest.starts_with("-]") {
            out.push('-');
            *rest = &rest[1..];
            class_member(rest, out);
        }
    }
}

fn class_member(rest: &mut &str, out: &mut String) -> bool {
    match take(rest) {
        Some('\\') => return escape(rest, out),
        Some(special @ ('[' | ']' | '&' | '~' | '-' | '^')) => out.extend(['\\', special]),
        other => out.extend(other),
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_mean_what_they_mean_in_go() {
        for (pattern, matching, other) in [
            (r"^\d+$", "12", "١٢"),
            (r"^[\w-.]+$", "a-b.c", "é"),
            (r"^\s$", " ", "\u{a0}"),
            (r"^a\b", "aé", "ab"),
            (r"^{{.*}}$", "{{x}}", "{x}"),
            (r"^a{,2}b{2}$", "a{,2}bb", "aabb"),
            (r"^[[a]+$", "[a", "]"),
            (r"^[]a]+$", "]a", "["),
            (r"^[a&&b~~]+$", "a&~", "c"),
            (r"^[+--]+$", "+,-", "a"),
            (r"^[[:alpha:]]\p{^L}\x41\101$", "a1AA", "aaAA"),
            (r"^\<\Qa.b\E\>\/\_$", "<a.b>/_", "<axb>/_"),
        ] {
            let regex = compile(pattern).unwrap();
            assert!(regex.is_match(matching) && !regex.is_match(other), "{pattern}");
        }
    }

    #[test]
    fn broken_patterns_are_errors() {
        for pattern in ["(", "[a", "\\", r"\p{", r"\xé", "(?=a)", r"(a)\1", "[a-"] {
            assert!(compile(pattern).is_err(), "{pattern}");
        }
    }
}
