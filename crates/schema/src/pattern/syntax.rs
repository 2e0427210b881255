//! Go's syntax for regular expressions, where it differs from the regex crate's.

use std::fmt::Write;

/// A class that matches no character, and one that matches all.
const NOTHING: &str = r"[^\x00-\x{10FFFF}]";
const ANYTHING: &str = r"[\x00-\x{10FFFF}]";

/// Respells a Go pattern for the regex crate. In Go, `\d`, `\w`, `\s` and `\b` know only ASCII, a stray brace is a
/// literal, and classes neither nest nor have set operators.
pub fn translate(pattern: &str) -> String {
    let mut out = String::with_capacity(pattern.len());
    let mut rest = pattern;
    while let Some(next) = take(&mut rest) {
        match next {
            '\\' if rest.starts_with('Q') => {
                let (quoted, after) = rest[1..].split_once("\\E").unwrap_or((&rest[1..], ""));
                out.push_str(&regex::escape(quoted));
                rest = after;
            }
            '\\' => {
                let mut escaped = String::new();
                escape(&mut rest, &mut escaped);
                out.push_str(if is_surrogate(&escaped) { NOTHING } else { &escaped });
            }
            '(' => group(&mut rest, &mut out),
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
        && bounds.split(',').all(|bound| bound == "0" || !bound.starts_with('0'))
}

/// Copies the opening of a group. Go lets names and flags repeat, and a name start with a digit.
fn group(rest: &mut &str, out: &mut String) {
    let named = rest.strip_prefix("?P<").or_else(|| rest.strip_prefix("?<")).and_then(|after| after.split_once('>'));
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    if let Some((_, after)) = named.filter(|(name, _)| is_name(name)) {
        *rest = after;
    }
    let Some(options) = rest.strip_prefix('?') else { return out.push('(') };
    let (flags, mut after) = options.split_at(options.find(|it| !"imsU-".contains(it)).unwrap_or(options.len()));
    let Some(end @ (')' | ':')) = take(&mut after) else { return out.push('(') };
    *rest = after;
    let (set, cleared) = flags.split_once('-').unwrap_or((flags, ""));
    let on: String = "imsU".chars().filter(|&flag| set.contains(flag) && !cleared.contains(flag)).collect();
    let off: String = "imsU".chars().filter(|&flag| cleared.contains(flag)).collect();
    // `x` is always off, and keeps the list of flags from being empty.
    _ = write!(out, "(?{on}-{off}x{end}");
}

/// Go accepts the halves of UTF-16 pairs, which no text holds.
fn is_surrogate(escaped: &str) -> bool {
    let digits = escaped.strip_prefix(r"\x{").and_then(|rest| rest.strip_suffix('}'));
    digits.and_then(|digits| u32::from_str_radix(digits, 16).ok()).is_some_and(|code| (0xD800..0xE000).contains(&code))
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
                ('p', None) if argument == "{Cs}" => out.write_str(NOTHING),
                ('P', Some("Cs}")) => out.write_str(NOTHING),
                ('p' | 'P', _) if matches!(argument, "{Cs}" | "{^Cs}") => out.write_str(ANYTHING),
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
        } else {
            class_range(rest, out);
        }
    }
}

/// Copies one member of a class, or a range of them.
fn class_range(rest: &mut &str, out: &mut String) {
    let (mut low, mut high) = (String::new(), String::new());
    if !(class_member(rest, &mut low) && rest.starts_with('-') && !rest.starts_with("-]")) {
        return out.push_str(if is_surrogate(&low) { NOTHING } else { &low });
    }
    *rest = &rest[1..];
    if !class_member(rest, &mut high) {
        high = r"\d".into();
    }
    _ = match (is_surrogate(&low), is_surrogate(&high)) {
        (true, true) => out.write_str(NOTHING),
        (true, false) => write!(out, r"\x{{E000}}-{high}"),
        (false, true) => write!(out, r"{low}-\x{{D7FF}}"),
        (false, false) => write!(out, "{low}-{high}"),
    };
}

fn class_member(rest: &mut &str, out: &mut String) -> bool {
    match take(rest) {
        // An assertion has no place in a class, as the regex crate will say.
        Some('\\') if rest.starts_with(['b', 'B']) => out.push('\\'),
        Some('\\') => return escape(rest, out),
        Some(special @ ('[' | ']' | '&' | '~' | '-' | '^')) => out.extend(['\\', special]),
        other => out.extend(other),
    }
    true
}
