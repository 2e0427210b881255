//! The choices that a random object is made of.

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use serde_json::{Value, json};

use super::{Shape, text};
use crate::{Schema, Type};

pub(super) fn scalar(rng: &mut StdRng, schema: &Schema) -> Value {
    match schema.kind {
        Type::IntOrString if rng.random() => integer(rng, schema).into(),
        Type::String | Type::IntOrString => text::generate(rng, schema).into(),
        Type::Integer => integer(rng, schema).into(),
        Type::Number => {
            let whole = integer(rng, schema);
            let room = whole.unsigned_abs() < 1000 && bound(schema, "maximum").is_none_or(|max| whole < max);
            if room && rng.random() { json!(whole as f64 + 0.5) } else { whole.into() }
        }
        Type::Boolean => rng.random::<bool>().into(),
        Type::Object | Type::Array | Type::Any => free_form(rng, 2),
    }
}

/// The properties that an object gets, each with its share of the size.
pub(super) fn properties<'s>(
    rng: &mut StdRng,
    schema: &'s Schema,
    size: usize,
    shape: Shape,
) -> Vec<(&'s String, usize)> {
    let mut names: Vec<&String> = schema.properties.keys().filter(|name| !schema.requires(name)).collect();
    names.shuffle(rng);
    let most = names.len().min(size.isqrt() * 2);
    names.truncate(rng.random_range(0..=most).max(rng.random_range(0..=most)));
    names.extend(schema.required.iter().filter(|_| shape == Shape::Whole || rng.random_bool(0.7)));

    // One child gets most of the size, so that some objects reach deep into a large schema.
    let nests = |name: &&String| schema.child(name).is_some_and(|it| matches!(it.kind, Type::Object | Type::Array));
    let nested: Vec<&String> = names.iter().copied().filter(nests).collect();
    let favourite = nested.choose(rng).copied();
    let share = |name| if Some(name) == favourite { size * 3 / 4 } else { size / (2 * nested.len()).max(1) };
    names.into_iter().map(|name| (name, share(name))).collect()
}

pub(super) fn count(rng: &mut StdRng, schema: &Schema, least: &str, most: &str, size: usize) -> usize {
    const LONGEST: i64 = 64;
    let wish = *[0, 1, 1, 1, 2, 2, 3, 4].choose(rng).unwrap_or(&1).min(&(size as i64 + 1));
    wish.min(bound(schema, most).unwrap_or(wish)).max(bound(schema, least).unwrap_or(0)).clamp(0, LONGEST) as usize
}

fn integer(rng: &mut StdRng, schema: &Schema) -> i64 {
    let int32 = schema.kind == Type::IntOrString || schema.text("format") == Some("int32");
    let (floor, ceiling) = if int32 { (i32::MIN.into(), i32::MAX.into()) } else { (i64::MIN, i64::MAX) };
    let exclusive = |keyword| i64::from(schema.flag(keyword));
    let least = bound(schema, "minimum").map_or(floor, |least| least.saturating_add(exclusive("exclusiveMinimum")));
    let most = bound(schema, "maximum").map_or(ceiling, |most| most.saturating_sub(exclusive("exclusiveMaximum")));
    let wish = match rng.random_range(0..16) {
        0 => least,
        1 => most,
        // The first integer that a float cannot hold.
        2 => (1 << 53) + 1,
        3 | 4 => 0,
        _ => least.max(0).saturating_add(rng.random_range(0..12)),
    };
    let value = wish.min(most).max(least);
    value - bound(schema, "multipleOf").filter(|step| *step > 0).map_or(0, |step| value % step)
}

fn free_form(rng: &mut StdRng, depth: usize) -> Value {
    match rng.random_range(0..if depth == 0 { 4 } else { 7 }) {
        0 => rng.random::<bool>().into(),
        1 => integer(rng, &Schema::default()).into(),
        2 | 3 => text::generate(rng, &Schema::default()).into(),
        4 => (0..rng.random_range(0..3)).map(|_| free_form(rng, depth - 1)).collect(),
        _ => (0..rng.random_range(0..3)).map(|_| (text::key(rng), free_form(rng, depth - 1))).collect(),
    }
}

/// A float could not hold every bound.
fn bound(schema: &Schema, keyword: &str) -> Option<i64> {
    let value = schema.keywords.get(keyword)?;
    value.as_i64().or_else(|| value.as_f64().map(|float| float as i64))
}
