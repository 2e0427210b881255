//! A structural schema as JSON Schema, with our own keywords where the standard ones differ from the API server's.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use jsonschema::{Draft, Keyword, ValidationError, Validator};
use serde_json::{Map, Value, json};

use crate::pattern::{self, Pattern};
use crate::{FieldPath, Schema, Type, format};

pub(crate) const PATTERN: &str = "x-go-pattern";
pub(crate) const FORMAT: &str = "x-go-format";
pub(crate) const MULTIPLE_OF: &str = "x-go-multiple-of";
pub(crate) const INTEGER: &str = "x-go-integer";

pub(crate) fn compile(schema: &Schema) -> Result<Validator, ValidationError<'static>> {
    // Large CRDs repeat a few patterns hundreds of times, and one object meets few of them.
    let regexes: Mutex<HashMap<String, Arc<OnceLock<Option<Pattern>>>>> = Mutex::default();
    jsonschema::options()
        // Draft 7 takes 1.0 as an integer, as the API server does, and has `if`.
        .with_draft(Draft::Draft7)
        .with_keyword(PATTERN, move |_, source, _| {
            let source = source.as_str().unwrap_or_default().to_owned();
            let mut regexes = regexes.lock().unwrap_or_else(PoisonError::into_inner);
            let regex = Arc::clone(regexes.entry(source.clone()).or_default());
            Ok(test(source.clone(), move |value| {
                let compiled = || regex.get_or_init(|| Pattern::compile(&source).ok()).as_ref();
                value.as_str().is_none_or(|text| compiled().is_some_and(|regex| regex.is_match(text)))
            }))
        })
        .with_keyword(FORMAT, |_, name, _| {
            let name = name.as_str().unwrap_or_default();
            let checker = format::checker(name);
            Ok(test(name.into(), move |value| checker.zip(value.as_str()).is_none_or(|(check, text)| check(text))))
        })
        .with_keyword(MULTIPLE_OF, |_, factor, _| {
            let factor = factor.as_f64().unwrap_or(1.0);
            Ok(test(factor.to_string(), move |value| is_multiple(value, factor)))
        })
        .with_keyword(INTEGER, |_, _, _| {
            Ok(test(String::new(), |value| {
                value.is_i64() || value.as_f64().is_none_or(|float| float.abs() < MAX_EXACT)
            }))
        })
        .build(&translate(schema))
}

/// Removes the patterns that we cannot read, with any `oneOf` or the like that holds one, and says if there were any.
pub(crate) fn drop_unreadable_patterns(schema: &mut Schema) -> bool {
    let holds_one = |source: &Value| {
        Schema::parse(source, &FieldPath::root()).is_ok_and(|mut nested| drop_unreadable_patterns(&mut nested))
    };
    let count = schema.keywords.len();
    schema.keywords.retain(|keyword, value| match (keyword.as_str(), &*value) {
        ("pattern", Value::String(source)) => pattern::parse(source).is_ok(),
        ("allOf" | "anyOf" | "oneOf", Value::Array(branches)) => !branches.iter().any(holds_one),
        ("not", negated) => !holds_one(negated),
        _ => true,
    });
    let mut dropped = schema.keywords.len() < count;
    let unnamed = schema.additional.iter_mut().chain(&mut schema.items).map(Box::as_mut);
    for child in schema.properties.values_mut().chain(unnamed) {
        dropped |= drop_unreadable_patterns(child);
    }
    dropped
}

/// From 2^53 on, the API server no longer takes a float for an integer.
const MAX_EXACT: f64 = 9_007_199_254_740_992.0;

fn is_multiple(value: &Value, factor: f64) -> bool {
    if let Some(whole) = value.as_i64() {
        // The API server cuts the factor to an integer too, so that no whole number is a multiple of 0.5.
        return factor >= 1.0 && whole % factor as i64 == 0;
    }
    value.as_f64().is_none_or(|float| {
        let times = (if factor < 1.0 { 1.0 / factor * float } else { float / factor }).abs();
        factor > 0.0 && times < MAX_EXACT && times.fract() <= 2e-9 * times.trunc()
    })
}

/// A keyword made of a predicate. Its error's message is the keyword's argument.
struct Test<F> {
    argument: String,
    passes: F,
}

fn test(argument: String, passes: impl Fn(&Value) -> bool + Send + Sync + 'static) -> Box<dyn for<'i> Keyword<'i>> {
    Box::new(Test { argument, passes })
}

impl<'i, F: Fn(&Value) -> bool + Send + Sync> Keyword<'i> for Test<F> {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(value) { Ok(()) } else { Err(ValidationError::custom(&self.argument)) }
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        (self.passes)(value)
    }
}

/// The schema's format, if the API server checks it.
pub(crate) fn known_format(schema: &Schema) -> Option<&str> {
    schema.text("format").filter(|name| format::checker(name).is_some())
}

fn translate(schema: &Schema) -> Value {
    let mut out = Map::new();
    let mut alternatives = Map::new();
    let mut set = |keyword: &str, value: Value| _ = out.insert(keyword.into(), value);
    if schema.kind != Type::Any {
        let mut types: Vec<&str> = schema.kind.name().split(',').collect();
        types.extend(schema.nullable.then_some("null"));
        // An oddity of the API server: where it knows the format, it lets a list pass for a string.
        types.extend((schema.kind == Type::String && known_format(schema).is_some()).then_some("array"));
        set("type", if let [only] = types[..] { json!(only) } else { json!(types) });
    }
    if matches!(schema.kind, Type::Integer | Type::IntOrString) {
        set(INTEGER, true.into());
    }
    if !schema.properties.is_empty() {
        set("properties", schema.properties.iter().map(|(name, child)| (name.clone(), translate(child))).collect());
    }
    for (keyword, child) in [("additionalProperties", &schema.additional), ("items", &schema.items)] {
        child.iter().for_each(|child| set(keyword, translate(child)));
    }
    if !schema.required.is_empty() {
        set("required", json!(schema.required.iter().collect::<std::collections::BTreeSet<_>>()));
    }
    let nested = |source: &Value| translate(&Schema::parse(source, &FieldPath::root()).unwrap_or_default());
    let mut fractional_bounds = Vec::new();
    for (keyword, value) in &schema.keywords {
        match (keyword.as_str(), value) {
            ("minimum" | "maximum", _) => {
                let strict = if keyword == "minimum" { "exclusiveMinimum" } else { "exclusiveMaximum" };
                let keyword = if schema.flag(strict) { strict } else { keyword };
                match value.as_f64().filter(|bound| bound.fract() != 0.0) {
                    // The API server holds a whole number against the whole part of a bound, so 0 passes for at least 0.5.
                    Some(bound) => fractional_bounds.push(json!({
                        "if": {"type": "integer"}, "then": {keyword: bound as i64}, "else": {keyword: bound},
                    })),
                    None => set(keyword, value.clone()),
                }
            }
            ("minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties", _) => {
                set(keyword, value.clone())
            }
            ("pattern", _) => set(PATTERN, value.clone()),
            ("format", _) if known_format(schema).is_some() => set(FORMAT, value.clone()),
            ("multipleOf", _) => set(MULTIPLE_OF, value.clone()),
            // For the API server `null` is in no enum, listed or not.
            ("enum", Value::Array(options)) if !options.is_empty() => {
                set(keyword, options.iter().filter(|option| !option.is_null()).cloned().collect());
            }
            ("allOf" | "anyOf" | "oneOf", Value::Array(branches)) if !branches.is_empty() => {
                alternatives.insert(keyword.clone(), branches.iter().map(nested).collect());
            }
            ("not", _) => _ = alternatives.insert(keyword.clone(), nested(value)),
            _ => {}
        }
    }
    if !fractional_bounds.is_empty() {
        set("allOf", fractional_bounds.into());
    }
    if !alternatives.is_empty() {
        set("if", json!({"type": "null"}));
        set("else", alternatives.into());
    }
    out.into()
}
