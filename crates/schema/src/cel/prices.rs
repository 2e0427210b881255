//! What the API server counts for a call, once it has the arguments.

use super::syntax::Term;
use super::value::Val;

pub(super) const LIST: u64 = 10;
pub(super) const MAP: u64 = 30;
/// For each character of a text that is read, and of a pattern.
pub(super) const READING: f64 = 0.1;
pub(super) const MATCHING: f64 = 0.25;

/// Rounds up in floating point, as the API server does: 30 characters cost 4.
pub(super) fn scaled(size: u64, factor: f64) -> u64 {
    (size as f64 * factor).ceil() as u64
}

pub(super) fn of_call(name: &str, terms: &[Term], arguments: &[Val]) -> u64 {
    let reading = |value| scaled(size(value), READING);
    let matching = |text, pattern| scaled(size(text) + 1, READING).saturating_mul(scaled(pattern, MATCHING));
    let new_list = |size: u64, factor: f64| ((size as f64 * factor) as u64).saturating_add(1 + LIST);
    match (name, arguments) {
        ("_==_" | "_!=_", [left, right])
        | ("_<_" | "_<=_" | "_>_" | "_>=_", [left @ (Val::String(_) | Val::Bytes(_)), right]) => {
            scaled(smaller_size(left, right), READING)
        }
        ("_+_", [left @ (Val::String(_) | Val::Bytes(_)), right]) => scaled(size(left) + size(right), READING),
        // It looks the item up in a set that it made beforehand.
        ("@in", [_, Val::List(list)])
            if terms[1].is_constant() && list.iter().flatten().all(|item| is_primitive(&item)) =>
        {
            0
        }
        ("@in", [_, list @ Val::List(_)]) => size(list),
        (".contains", [text, part]) => reading(text).saturating_mul(reading(part)),
        (".matches" | ".find" | ".findAll", [text, pattern, ..]) => matching(text, size(pattern)),
        (".validate", [Val::Format(format), text]) => matching(text, format.pattern_length),
        ("bytes", [text @ Val::String(_)]) | ("string", [text @ Val::Bytes(_)]) => reading(text),
        (
            ".startsWith" | ".endsWith" | "strings.quote" | ".format" | ".lowerAscii" | ".upperAscii" | ".substring"
            | ".trim" | "url" | "cidr" | "isCIDR" | "ip" | "isIP" | "quantity" | "isQuantity" | "semver" | "isSemver",
            [text, ..],
        ) => reading(text),
        (".replace" | ".split" | "ip.isCanonical", [text, ..]) => scaled(2 * size(text), READING),
        (".join", [Val::List(list), separator @ ..]) => {
            let gaps = separator.first().map_or(0, size) * (list.len() as u64).saturating_sub(1);
            scaled(2 * (gaps + list.iter().flatten().map(|item| size(&item)).sum::<u64>()), READING)
        }
        (".isSorted" | ".sum" | ".min" | ".max" | ".indexOf" | ".lastIndexOf", [all, ..]) => traversal(all),
        (".containsIP" | ".containsCIDR", [network, other]) => {
            let masking = if name == ".containsCIDR" { reading(network) + 1 } else { 0 };
            scaled(2 * size(network), READING)
                + masking
                + if matches!(other, Val::String(_)) { reading(other) } else { 0 }
        }
        ("sets.contains" | "sets.intersects", [left, right]) => 1 + size(left) * size(right),
        ("sets.equivalent", [left, right]) => 1 + 2 * size(left) * size(right),
        ("lists.range", &[Val::Int(count)]) => new_list(count.max(0).unsigned_abs(), 1.0),
        (".slice", &[_, Val::Int(start), Val::Int(end)]) => new_list(end.abs_diff(start), 1.0),
        (".flatten", [list, Val::Int(depth)]) => new_list(size(list), *depth as f64),
        (".reverse" | ".flatten", [list]) => new_list(size(list), 1.0),
        (".distinct" | ".sort", [Val::List(list)]) => of_sorting(list.len(), list.get(0).and_then(Result::ok).as_ref()),
        _ => 1,
    }
}

pub(super) fn of_sorting(length: usize, first: Option<&Val>) -> u64 {
    let factor = if matches!(first, Some(Val::String(_) | Val::Bytes(_))) { 2.0 + READING } else { 2.0 };
    ((length as f64).powi(2) * factor) as u64 + 1 + LIST
}

fn size(value: &Val) -> u64 {
    (match value {
        Val::String(text) => text.chars().count(),
        Val::Pattern(pattern) => pattern.length,
        Val::Bytes(bytes) => bytes.len(),
        Val::List(list) => list.len(),
        Val::Map(map) => map.len(),
        Val::Cidr(network) => usize::from(network.length).div_ceil(8),
        Val::Optional(Some(value)) => return size(value),
        _ => 1,
    }) as u64
}

/// Does not count through a long text that is compared with a short one.
fn smaller_size(left: &Val, right: &Val) -> u64 {
    match (left, right) {
        (Val::String(left), Val::String(right)) => left.chars().zip(right.chars()).count() as u64,
        _ => size(left).min(size(right)),
    }
}

fn traversal(value: &Val) -> u64 {
    match value {
        Val::String(text) => (text.len() as f64 * READING) as u64,
        Val::Bytes(bytes) => (bytes.len() as f64 * READING) as u64,
        Val::List(list) => list.iter().flatten().map(|item| traversal(&item)).sum(),
        Val::Map(map) => map.entries().flatten().map(|(key, value)| traversal(&key) + traversal(&value)).sum(),
        _ => 1,
    }
}

fn is_primitive(value: &Val) -> bool {
    matches!(value, Val::Bool(_) | Val::Int(_) | Val::Uint(_) | Val::Double(_) | Val::String(_))
}
