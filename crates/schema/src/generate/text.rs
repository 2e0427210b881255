//! Random text that suits a string's format, pattern and length.

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use regex_syntax::hir::{Class, Hir, HirKind};

use crate::{Schema, pattern};

const WORDS: &[&str] = &["a", "b", "c", "web", "db", "en", "ko", "main", "default", "blue", "x-1"];

/// What mappings tend to split, cast or treat as special.
#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    "", "", "*", "0", "5", "007", "-1", "true", "false", "True", "null", "1.50", "24h", "90s", "500m", "1Gi", "50%",
    "*/5 * * * *", "0 9 * * 1-5", "@hourly", "a b", " a  b ", "a,b", "a, b,", "k=v", "db:5432", "team/app",
    "registry.example.com/app:1.2", "https://example.com/a?b=c", "안녕 \"세상\"\n",
];

pub(super) fn word(rng: &mut StdRng) -> &'static str {
    pick(rng, WORDS)
}

/// A map's key.
pub(super) fn key(rng: &mut StdRng) -> String {
    if rng.random_bool(0.2) { format!("example.com/{}", word(rng)) } else { word(rng).into() }
}

pub(super) fn generate(rng: &mut StdRng, schema: &Schema) -> String {
    if let Some(text) = schema.text("format").and_then(|format| formatted(rng, format)) {
        return text;
    }
    let (least, most) = schema.lengths().into_inner();
    let least = least.min(4096);
    if let Some(pattern) =
        schema.text("pattern").and_then(|source| regex_syntax::parse(&pattern::translate(source)).ok())
    {
        let mut tries = (0..8).map(|_| {
            let mut text = String::new();
            matching(rng, &pattern, &mut text);
            text
        });
        if let Some(text) = tries.find(|text| (least..=most).contains(&text.chars().count())) {
            return text;
        }
    }
    let text = if rng.random_bool(0.35) { pick(rng, AWKWARD) } else { word(rng) };
    let length = text.chars().count().max(least).min(most);
    text.chars().chain(std::iter::repeat('a')).take(length).collect()
}

fn formatted(rng: &mut StdRng, format: &str) -> Option<String> {
    let digit = rng.random_range(1..10);
    Some(match format.replace('-', "").as_str() {
        "datetime" => format!("2026-0{digit}-01T12:00:00Z"),
        "date" => format!("2026-0{digit}-01"),
        "duration" => format!("{digit}{}", pick(rng, &["h", "m", "h0m0s"])),
        "byte" => format!("AAA{digit}"),
        "uri" => format!("https://example.com/{digit}"),
        "email" => format!("user{digit}@example.com"),
        "hostname" | "k8slongname" => format!("host{digit}.example.com"),
        "k8sshortname" => format!("host{digit}"),
        "ipv4" => format!("192.0.2.{digit}"),
        "ipv6" => format!("2001:db8::{digit}"),
        "cidr" => format!("192.0.2.0/2{digit}"),
        "mac" => format!("02:00:00:00:00:0{digit}"),
        "uuid" | "uuid4" => format!("00000000-0000-4000-8000-00000000000{digit}"),
        _ => return None,
    })
}

fn matching(rng: &mut StdRng, pattern: &Hir, text: &mut String) {
    // Nested repetitions multiply.
    const LONGEST: usize = 4096;
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
        HirKind::Literal(literal) => text.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            let printable: Vec<char> =
                class.iter().flat_map(|range| range.start().max('!')..=range.end().min('~')).collect();
            text.extend(printable.choose(rng).copied().or_else(|| class.iter().next().map(|range| range.start())));
        }
        HirKind::Repetition(repeated) => {
            let most = repeated.max.unwrap_or(u32::MAX).min(repeated.min.saturating_add(3));
            for _ in 0..rng.random_range(repeated.min..=most).min(LONGEST as u32) {
                if text.len() < LONGEST {
                    matching(rng, &repeated.sub, text);
                }
            }
        }
        HirKind::Capture(group) => matching(rng, &group.sub, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| matching(rng, part, text)),
        HirKind::Alternation(choices) => choices.choose(rng).into_iter().for_each(|choice| matching(rng, choice, text)),
    }
}

fn pick(rng: &mut StdRng, choices: &[&'static str]) -> &'static str {
    choices.choose(rng).copied().unwrap_or_default()
}
