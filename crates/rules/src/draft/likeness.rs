//! How likely it is that a field of one version became a field of the other.

use std::collections::BTreeSet;

use crdhook_schema::Segment;

use super::spot::Spot;
use crate::path::Shown;

/// Each unit's form, and the words that name it, as [`words`] gives them.
const UNITS: [(&str, &[&str]); 5] = [
    ("milliseconds", &["millisecond", "milli", "msec"]),
    ("seconds", &["second", "sec"]),
    ("minutes", &["minute"]),
    ("hours", &["hour"]),
    ("days", &["day"]),
];

/// From 0 to a little over 1, with the strongest reason. `alone` says that nothing else came or went.
pub(super) fn likeness(older: &Spot, newer: &Spot, alone: bool) -> (f64, &'static str) {
    let fields = |spot: &Spot| {
        let item = spot.schema.step(&Segment::Each).unwrap_or(spot.schema);
        item.properties.keys().cloned().collect::<BTreeSet<_>>()
    };
    let (older_fields, newer_fields) = (fields(older), fields(newer));
    let shared_fields = shared(&older_fields, &newer_fields);
    // Moving an object to one with none of its fields would carry nothing.
    if shared_fields == 0.0 && !older.schema.properties.is_empty() && !newer.schema.properties.is_empty() {
        return (0.0, "");
    }
    // Nearly every reference has a `name`, so that alone says little.
    let telling = older.own_steps == 1 || newer.own_steps == 1;
    let same_name = older.name().eq_ignore_ascii_case(newer.name());
    let mentioned = mentions(older, newer) || mentions(newer, older);
    let signs = [
        (if mentioned { 0.85 } else { 0.0 }, "the description of one names the other"),
        (if same_name && telling { 0.9 } else { 0.0 }, "the names are the same"),
        (shared(&path_words(older), &path_words(newer)), "the names are alike"),
        (if older_fields.len() > 1 { 0.9 * shared_fields } else { 0.0 }, "they have the same fields"),
        (shared(&words(older.description()), &words(newer.description())) - 0.1, "the descriptions are alike"),
        (if alone { 0.5 } else { 0.0 }, "one field went, and one came"),
    ];
    let support: f64 = signs.iter().map(|(score, _)| score).sum();
    let (best, reason) = signs.into_iter().fold((0.0, ""), |best, sign| if sign.0 > best.0 { sign } else { best });
    // Of equals, an object goes before the fields in it.
    (best + 0.1 * (support - best).max(0.0) + 0.2 * shared_fields, reason)
}

/// As in "Deprecated: use tls.secretRef". A name that is an ordinary word does not count.
fn mentions(described: &Spot, other: &Spot) -> bool {
    let name = Shown(&other.path[other.path.len().saturating_sub(other.own_steps)..]).to_string();
    let is_boundary = |letter: char| !letter.is_alphanumeric() && letter != '.';
    let mut names = described.description().split(is_boundary).map(|word| word.trim_end_matches('.'));
    name.contains(|letter: char| letter == '.' || letter.is_uppercase())
        && names.any(|word| word.strip_suffix(&name).is_some_and(|before| before.is_empty() || before.ends_with('.')))
}

fn path_words(spot: &Spot) -> BTreeSet<String> {
    let own = spot.path.iter().rev().take(spot.own_steps);
    own.filter_map(Segment::name).flat_map(words).filter(|word| word != "name" && unit(word).is_none()).collect()
}

/// The one unit of time that a text names.
pub(super) fn unit(text: &str) -> Option<&'static str> {
    let words = words(text);
    let mut named = UNITS.iter().filter(|(_, names)| names.iter().any(|name| words.contains(*name)));
    named.next().filter(|_| named.next().is_none()).map(|(form, _)| *form)
}

/// `uriSANs` is `uri` and `san`.
pub(super) fn words(text: &str) -> BTreeSet<String> {
    let mut spaced = String::new();
    for (previous, letter) in " ".chars().chain(text.chars()).zip(text.chars()) {
        if previous.is_lowercase() && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
    }
    let words = spaced.split(|letter: char| !letter.is_alphanumeric());
    words.map(|word| word.trim_end_matches('s').to_owned()).filter(|word| !word.is_empty()).collect()
}

fn shared(one: &BTreeSet<String>, other: &BTreeSet<String>) -> f64 {
    2.0 * one.intersection(other).count() as f64 / (one.len() + other.len()).max(1) as f64
}
