//! The inside of JSON strings. Saved annotations, kubectl's last manifest and the keys in `managedFields` are all JSON in
//! JSON, with an escaped quote every few bytes. serde_json is slow over those.

use std::io::Write;

use wide::u8x16;

/// How many bytes are tested at once.
const CHUNK: usize = 16;

/// Appends a text as a JSON string.
pub fn write_string(json: &mut Vec<u8>, text: &str) {
    let (bytes, mut start, mut at) = (text.as_bytes(), 0, 0);
    json.push(b'"');
    loop {
        at = end_of_plain_text(bytes, at);
        json.extend(&bytes[start..at]);
        match bytes.get(at) {
            None => return json.push(b'"'),
            Some(b'"' | b'\\') => json.push(b'\\'),
            Some(control) => _ = write!(json, "\\u{control:04x}"),
        }
        (start, at) = (at + usize::from(bytes[at] < b' '), at + 1);
    }
}

/// The text of a well-formed string. `None` if it has half a surrogate pair.
#[inline(never)]
pub(crate) fn unescape(json: &str) -> Option<String> {
    let (mut text, mut start, mut at) = (String::with_capacity(json.len()), 1, 1);
    loop {
        at = end_of_plain_text(json.as_bytes(), at);
        text.push_str(&json[start..at]);
        match json.as_bytes()[at..] {
            [b'\\', b'"' | b'\\', ..] => start = at + 1,
            // kubectl ends its manifest with one.
            [b'\\', b'n', ..] => {
                text.push('\n');
                start = at + 2;
            }
            [b'\\', ..] => return serde_json::from_str(json).ok(),
            _ => return Some(text),
        }
        at += 2;
    }
}

/// Where the closing quote of a string is, and how many more bytes its escapes take than what they stand for. `at` is just
/// after the opening quote. The error is where the string is malformed.
#[inline(always)]
pub fn end_of_string(bytes: &[u8], at: usize) -> Result<(usize, usize), usize> {
    let at = end_of_plain_text(bytes, at);
    if bytes.get(at) == Some(&b'"') { Ok((at, 0)) } else { end_of_escaped_text(bytes, at) }
}

/// As [`end_of_string`], from the first escape on.
#[inline(never)]
pub(crate) fn end_of_escaped_text(bytes: &[u8], mut at: usize) -> Result<(usize, usize), usize> {
    let mut surplus = 0;
    loop {
        let (written, meant) = match &bytes[at..] {
            [b'"', ..] => return Ok((at, surplus)),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => (2, 1),
            [b'\\', b'u', digits @ ..] => (6, digits.first_chunk().and_then(utf8_length).ok_or(at)?),
            _ => return Err(at),
        };
        (at, surplus) = (at + written, surplus + written - meant);
        if bytes.get(at) == Some(&b'\\') {
            continue;
        }
        let is_json_in_json = bytes[at - 1] == b'"';
        // Where each quote follows a backslash, and each backslash has a quote after it, nothing else needs a look.
        while is_json_in_json
            && let Some([quotes, backslashes, 0]) = bytes[at..].first_chunk().map(special_bytes)
            && quotes == (backslashes << 1) & 0xffff
        {
            at += CHUNK - (backslashes >> (CHUNK - 1)) as usize;
            surplus += quotes.count_ones() as usize;
        }
        at = end_of_plain_text(bytes, at);
    }
}

/// That of the character with these hexadecimal digits. Each half of a surrogate pair has half of its four bytes.
fn utf8_length(digits: &[u8; 4]) -> Option<usize> {
    let code = digits.iter().try_fold(0, |code, &digit| Some(code * 16 + char::from(digit).to_digit(16)?))?;
    Some(char::from_u32(code).map_or(2, char::len_utf8))
}

/// Where the next quote, backslash or control character is, or else the end.
#[inline(always)]
pub(crate) fn end_of_plain_text(bytes: &[u8], mut at: usize) -> usize {
    while let Some(chunk) = bytes.get(at..at + CHUNK).and_then(<[u8]>::first_chunk) {
        let found = any_special_bytes(chunk);
        if found != 0 {
            return at + found.trailing_zeros() as usize;
        }
        at += CHUNK;
    }
    end_of_plain_tail(bytes, at)
}

#[inline(never)]
fn end_of_plain_tail(bytes: &[u8], at: usize) -> usize {
    at + match bytes.last_chunk() {
        Some(last) => ((any_special_bytes(last) | 1 << CHUNK) >> (at + CHUNK - bytes.len())).trailing_zeros() as usize,
        None => bytes[at..].iter().take_while(|&&byte| byte >= b' ' && byte != b'"' && byte != b'\\').count(),
    }
}

/// A bit for each quote, one for each backslash, and one for each control character.
#[inline(always)]
fn special_bytes(chunk: &[u8; CHUNK]) -> [u32; 3] {
    special_lanes(chunk).map(u8x16::to_bitmask)
}

#[inline(always)]
fn any_special_bytes(chunk: &[u8; CHUNK]) -> u32 {
    let [quotes, backslashes, controls] = special_lanes(chunk);
    (quotes | backslashes | controls).to_bitmask()
}

#[inline(always)]
fn special_lanes(chunk: &[u8; CHUNK]) -> [u8x16; 3] {
    let chunk = u8x16::from_array(*chunk);
    let equal = |byte| chunk.simd_eq(u8x16::splat(byte));
    [equal(b'"'), equal(b'\\'), chunk.min(u8x16::splat(b' ' - 1)).simd_eq(chunk)]
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::scanner::Scanner;

    #[test]
    fn strings_are_read_measured_and_written_as_by_serde_json() {
        let usual = [r#"\""#, "a", "name", "é"];
        let rare = [r"\\", r"\n", r"\/", r"\u0000", r"\u00e9", r"\uAC00", r"\ud83d\ude00", r"\u00g0", "\\", "\"", "\n"];
        let (mut random, mut well_formed) = (StdRng::seed_from_u64(1), 0);
        for _ in 0..20_000 {
            let piece = |_| {
                let pieces = if random.random_ratio(1, 12) { &rare[..] } else { &usual };
                pieces[random.random_range(0..pieces.len())]
            };
            let json = format!(r#""{}""#, String::from_iter((0..well_formed % 60).map(piece)));
            let mut scanner = Scanner::new(&json);
            let raw = scanner.raw_string().ok().filter(|_| scanner.finish().is_ok());
            let Ok(text) = serde_json::from_str::<String>(&json) else {
                assert!(raw.is_none_or(|raw| raw.text().is_err()), "{json}");
                continue;
            };
            assert_eq!(
                raw.map(|raw| (raw.text(), raw.bytes())),
                Some((Ok(text.as_str().into()), text.len())),
                "{json}"
            );
            let mut written = Vec::new();
            write_string(&mut written, &text);
            assert_eq!(serde_json::from_slice::<String>(&written).unwrap(), text);
            well_formed += 1;
        }
        assert!((5_000..18_000).contains(&well_formed), "{well_formed}");
    }
}
