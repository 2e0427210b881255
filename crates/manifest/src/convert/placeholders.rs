//! `${VAR}` placeholders, which Flux and envsubst fill in after the file is converted.

use std::sync::LazyLock;

use crdhook_schema::generate::Generator;
use crdhook_schema::json::without_blanks;
use crdhook_schema::path::{find_mut, root};
use crdhook_schema::{FieldPath, Type, Typed};
use regex::Regex;
use serde_json::Value;

use super::objects::Change;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{[A-Za-z_][^{}]*\}").expect("the pattern is a constant"));

/// Texts of the sorts that rules split or parse.
const TEXTS: [&str; 4] = ["a", "1", "90s", "a:1/b,c.d-e=f@g h"];

/// The fields whose placeholder would not give, filled in after conversion, what it gives when filled in before.
pub(super) fn harmed(change: &Change, object: &Value) -> Vec<(FieldPath, String)> {
    let mut found = Vec::new();
    Typed::untyped(object).walk(&mut |path, Typed { value, .. }| {
        let is_saved = root(path) == "metadata"
            && path.last().and_then(|it| it.name()).is_some_and(|key| change.webhook.is_saved_key(key));
        let placeholders = PLACEHOLDER.find_iter(value.as_str().filter(|_| !is_saved).unwrap_or_default());
        found.extend(placeholders.map(|placeholder| (path.to_static(), placeholder.as_str().to_owned())));
        true
    });
    found.dedup();
    found.retain(|(path, placeholder)| survives(change, object, path, placeholder) != Some(true));
    found.dedup_by(|(one, _), (other, _)| one == other);
    found
}

fn survives(change: &Change, object: &Value, path: &FieldPath, placeholder: &str) -> Option<bool> {
    // A name of its own tells this use of the variable from the others.
    const MARK: &str = "${CRDHOOK_";
    let Change { webhook, from, to, .. } = change;
    let (marked, mut old) = (placeholder.replacen("${", MARK, 1), object.clone());
    let is_whole = path.find(object)? == placeholder;
    fill(find_mut(&mut old, path)?, placeholder, &marked.as_str().into());
    let convert = |object: Value| {
        let mut new = webhook.convert(object, &to.name).ok()?;
        let annotations = new.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
        let saved = annotations.map(|all| {
            let (saved, own) = std::mem::take(all).into_iter().partition(|(key, _)| webhook.is_saved_key(key));
            *all = own;
            Value::Object(saved)
        });
        Some((new, saved.unwrap_or_default()))
    };
    let (new, saved) = convert(old.clone())?;
    if saved.to_string().contains(MARK) {
        return Some(false);
    }
    let schema =
        from.schema.at(path).filter(|schema| is_whole && (schema.kind != Type::String || schema.choices().is_some()));
    let texts = TEXTS[..if is_whole { TEXTS.len() } else { 2 }].iter().map(|&text| text.into());
    let stand_ins =
        schema.map_or(texts.collect(), |it| Generator::default().several(it, it.choices().map_or(2, Vec::len)));
    Some(stand_ins.iter().all(|stand_in| {
        let [mut before, mut after] = [old.clone(), new.clone()];
        [&mut before, &mut after].into_iter().for_each(|object| fill(object, &marked, stand_in));
        convert(before).is_some_and(|(converted, _)| without_blanks(&converted) == without_blanks(&after))
    }))
}

fn fill(value: &mut Value, placeholder: &str, stand_in: &Value) {
    match value {
        Value::String(text) if text == placeholder => *value = stand_in.clone(),
        Value::String(text) => {
            *text = text.replace(placeholder, &stand_in.as_str().map_or(stand_in.to_string(), String::from))
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fill(item, placeholder, stand_in)),
        Value::Object(fields) => fields.values_mut().for_each(|field| fill(field, placeholder, stand_in)),
        _ => {}
    }
}
