//! The cast between two scalar types, where the schemas show that it keeps a field's values.

use crdhook_schema::{Schema, Type, golang};
use serde_json::Value;

use super::likeness::{unit, words};
use super::spot::Spot;
use crate::plan::{Cast, Form};

const TIME_WORDS: [&str; 9] =
    ["duration", "timeout", "interval", "period", "ttl", "delay", "deadline", "backoff", "age"];
const OTHER_UNIT_WORDS: [&str; 8] =
    ["quantity", "memory", "cpu", "storage", "byte", "percent", "percentage", "timestamp"];

/// The option of a move. Nothing if a cast would leave out values that the text is meant to hold, such as `10m`.
pub(super) fn between(older: &Spot, newer: &Spot) -> Option<String> {
    let form = match newer.schema.kind {
        Type::IntOrString => "intOrString",
        kind => kind.name(),
    };
    let is_text = |spot: &Spot| matches!(spot.schema.kind, Type::String | Type::IntOrString);
    let (text, other) = if is_text(older) { (older, newer) } else { (newer, older) };
    if !is_text(text) || is_text(other) {
        let kinds = [older.schema.kind, newer.schema.kind];
        return match (kinds.contains(&Type::Boolean), kinds.contains(&Type::Number)) {
            (true, _) => None,
            (_, true) => Some(format!(", cast: {{to: {form}, round: nearest}}")),
            _ => Some(format!(", cast: {form}")),
        };
    }
    let is_plain = holds_only(text.schema, other.schema.kind);
    let is_duration = says(text, &TIME_WORDS) || says(other, &TIME_WORDS) || shows_a_duration(text.schema);
    let named_unit = unit(other.name()).or_else(|| other.name().ends_with("Ms").then_some("milliseconds"));
    let unit = named_unit.or_else(|| unit(other.description()).filter(|_| is_duration));
    let is_counted = other.schema.kind == Type::Integer && text.schema.kind == Type::String;
    match unit.filter(|_| is_counted && is_plain != Some(true) && self::unit(text.name()).is_none()) {
        // Rounded down, a short timeout would become none at all.
        Some(unit) if is_text(older) => Some(format!(", cast: {{from: duration, to: {unit}, round: up}}")),
        Some(unit) => Some(format!(", cast: {{from: {unit}, to: duration, round: up}}")),
        None => {
            let has_unit = (is_duration && self::unit(text.name()).is_none()) || says(text, &OTHER_UNIT_WORDS);
            is_plain.unwrap_or(!has_unit).then(|| format!(", cast: {form}"))
        }
    }
}

/// Whether every text of the schema spells a value of that type, if the schema tells.
fn holds_only(text: &Schema, kind: Type) -> Option<bool> {
    let cast = Cast { from: Form::Plain(text.kind), to: Form::Plain(kind), rounding: None };
    if let Some(values) = text.choices() {
        return Some(values.iter().all(|value| cast.apply(value).is_some()));
    }
    if let Some(pattern) = text.text("pattern") {
        let digits_only =
            !pattern.replace(r"\d", "").contains(|letter: char| letter.is_alphabetic() || "%:".contains(letter));
        return Some(digits_only && kind != Type::Boolean);
    }
    let has_other_default = text.default.as_ref().is_some_and(|default| cast.apply(default).is_none());
    (has_other_default || text.keywords.contains_key("format")).then_some(false)
}

fn shows_a_duration(text: &Schema) -> bool {
    let default = text.default.as_ref().and_then(Value::as_str).filter(|default| *default != "0");
    text.text("format") == Some("duration")
        || text.text("pattern").is_some_and(|pattern| pattern.contains("m|h"))
        || default.and_then(golang::duration).is_some()
}

fn says(spot: &Spot, any_of: &[&str]) -> bool {
    let words = words(&format!("{} {}", spot.name(), spot.description()));
    any_of.iter().any(|word| words.contains(*word))
}
