//! The string formats that the API server knows. It ignores all others.

use std::sync::LazyLock;

use regex::Regex;

use crate::{golang, pattern};

macro_rules! matching {
    ($pattern:literal) => {{
        static REGEX: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&pattern::translate($pattern)).expect("a valid pattern"));
        &*REGEX
    }};
}

/// The test for a format, if the API server has one.
pub fn checker(format: &str) -> Option<fn(&str) -> bool> {
    Some(match format.replace('-', "").as_str() {
        "bsonobjectid" => |text| text.len() == 24 && is_hex(text),
        "byte" => is_base64,
        "cidr" => is_cidr,
        "creditcard" => is_credit_card,
        "date" => is_date,
        "datetime" => is_date_time,
        "duration" => |text| duration(text).is_some(),
        "email" => golang::is_email,
        "hexcolor" => |text| matching!("^#?([[:xdigit:]]{3}){1,2}$").is_match(text),
        "hostname" => is_hostname,
        "ipv4" => |text| text.contains('.') && golang::sloppy_ip(text).is_some(),
        "ipv6" => |text| text.parse::<std::net::Ipv6Addr>().is_ok(),
        "isbn" => |text| is_isbn10(text) || is_isbn13(text),
        "isbn10" => is_isbn10,
        "isbn13" => is_isbn13,

        "mac" => golang::is_mac,
        "password" => |_| true,
        "rgbcolor" => is_rgb_colour,
        "ssn" => |text| matching!(r"^\d{3}[- ]\d\d[- ]\d{4}$").is_match(text),
        "uri" => |text| golang::request_uri(text).is_some(),
        "uuid" => |text| uuid_marks(text).is_some(),
        "uuid3" => |text| matches!(uuid_marks(text), Some((3, _))),
        "uuid4" => |text| matches!(uuid_marks(text), Some((4, 8..=11))),
        "uuid5" => |text| matches!(uuid_marks(text), Some((5, 8..=11))),
        _ => return None,
    })
}

/// The nanoseconds of a `duration`: Go's spelling, or any text that holds amounts such as `3 days`.
pub fn duration(text: &str) -> Option<i64> {
    const SECOND: i64 = 1_000_000_000;
    const UNITS: [(&[&str], &str, i64); 8] = [
        (&["ns"], "nano", 1),
        (&["us", "µs"], "micro", 1_000),
        (&["ms"], "milli", 1_000_000),
        (&["s"], "sec", SECOND),
        (&["m"], "min", 60 * SECOND),
        (&["h", "hr"], "hour", 3_600 * SECOND),
        (&["d"], "day", 86_400 * SECOND),
        (&["w", "wk"], "week", 604_800 * SECOND),
    ];
    golang::duration(text).or_else(|| {
        let mut total = None;
        for amount in matching!(r"(\d+)\s*([A-Za-zµ]+)").captures_iter(text) {
            let (count, unit) = (amount[1].parse::<i64>().ok()?, amount[2].to_lowercase());
            if let Some((.., size)) =
                UNITS.iter().find(|(short, long, _)| short.contains(&&*unit) || unit.starts_with(long))
            {
                total = Some(count.wrapping_mul(*size).wrapping_add(total.unwrap_or(0)));
            }
        }
        total
    })
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_base64(text: &str) -> bool {
    let data = text.trim_end_matches('=');
    !text.is_empty()
        && text.len().is_multiple_of(4)
        && text.len() - data.len() <= 2
        && data.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/')
}

fn is_cidr(text: &str) -> bool {
    let Some((address, length)) = text.split_once('/') else { return false };
    let Some(address) = golang::sloppy_ip(address) else { return false };
    number(length).is_some_and(|length| length <= if address.is_ipv4() { 32 } else { 128 })
}

fn number(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

fn is_date(text: &str) -> bool {
    let mut parts = text.split('-');
    let mut part = |width| parts.next().filter(|part| part.len() == width).and_then(number);
    let (Some(year), Some(month @ 1..=12), Some(day)) = (part(4), part(2), part(2)) else { return false };
    let leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let days = [31, 28 + u32::from(leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month as usize - 1];
    text.len() == 10 && (1..=days).contains(&day)
}

pub fn is_date_time(text: &str) -> bool {
    let mut parts = text.split(['t', 'T']);
    let time = matching!(r"^([01]\d|2[0-3])(:[0-5]\d){2}(.\d+)?([zZ]|[+-]\d\d:\d\d)$");
    parts.next().is_some_and(is_date) && parts.next().is_some_and(|part| time.is_match(part))
}

fn is_hostname(text: &str) -> bool {
    let is_word = |word: &str| matching!(r"^[0-9\pS\pL]*$").is_match(word);
    if text.len() > 255 || text.split('.').any(|label| label.is_empty() || label.len() > 63 || label.starts_with('-')) {
        return false;
    }
    match text.rsplit_once('.') {
        // A name without dots may have a hyphen only as its second character.
        None => match text.split_once('-') {
            Some((first, rest)) => first.chars().count() == 1 && is_word(first) && is_word(rest),
            None => is_word(text),
        },
        Some((labels, top)) => {
            matching!(r"^\pL\pL+$").is_match(top)
                && labels.split('.').all(|label| !label.ends_with('-') && label.split('-').all(is_word))
        }
    }
}

/// The digits that give a UUID's version and variant.
fn uuid_marks(mut text: &str) -> Option<(u32, u32)> {
    let mut firsts = [0; 5];
    for (position, width) in [8, 4, 4, 4, 12].into_iter().enumerate() {
        let group;
        let start = text.strip_prefix('-').filter(|_| position > 0).unwrap_or(text);
        (group, text) = start.split_at_checked(width).filter(|(group, _)| is_hex(group))?;
        firsts[position] = group.chars().next()?.to_digit(16)?;
    }
    text.is_empty().then_some((firsts[2], firsts[3]))
}

fn is_rgb_colour(text: &str) -> bool {
    let Some(parts) = text.strip_prefix("rgb(").and_then(|text| text.strip_suffix(')')) else { return false };
    let is_byte = |part: &str| part.parse::<u8>().is_ok_and(|byte| byte.to_string() == part);
    parts.split(',').count() == 3 && parts.split(',').map(str::trim_ascii).all(is_byte)
}

fn is_credit_card(text: &str) -> bool {
    let digits: String = text.chars().filter(char::is_ascii_digit).collect();
    let issuers = matching!(
        r"^(4\d{12}|4\d{15}|5[1-5]\d{14}|6011\d{12}|65\d{14}|3[47]\d{13}|30[0-5]\d{11}|3[68]\d{12}|(2131|1800)\d{11}|35\d{14})$"
    );
    let luhn =
        digits.bytes().rev().zip([1, 2].into_iter().cycle()).map(|(digit, weight)| u32::from(digit - b'0') * weight);
    issuers.is_match(&digits) && luhn.map(|product| product / 10 + product % 10).sum::<u32>() % 10 == 0
}

fn is_isbn10(text: &str) -> bool {
    isbn_sum(text, &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]).is_some_and(|sum| sum % 11 == 0)
}

fn is_isbn13(text: &str) -> bool {
    isbn_sum(text, &[1, 3, 1, 3, 1, 3, 1, 3, 1, 3, 1, 3, 1]).is_some_and(|sum| sum % 10 == 0)
}

fn isbn_sum(text: &str, weights: &[u32]) -> Option<u32> {
    let digits = text.chars().filter(|next| *next != '-' && !next.is_ascii_whitespace());
    if digits.clone().count() != weights.len() {
        return None;
    }
    let value = |digit: char, weight| if (digit, weight) == ('X', 10) { Some(10) } else { digit.to_digit(10) };
    digits.zip(weights).map(|(digit, &weight)| Some(value(digit, weight)? * weight)).sum()
}
