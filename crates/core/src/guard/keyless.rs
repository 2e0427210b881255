//! New list items that the stored version could not hold, because it tells items by a key that the client's lacks.

use std::collections::BTreeMap;

use crdhook_schema::{ListType, Schema};
use serde_json::Value;

use super::loss::{Loss, Reason};
use crate::conversion::Converter;

/// By a keyed list's path, with no indices: how many items it has, and a key that one of them lacks with all the others.
type Lists = BTreeMap<String, (usize, Option<String>)>;

/// The lists of which the stored version lacks more items after the write than before.
pub(super) fn losses(converter: &Converter, version: usize, old: Option<&Value>, new: &Value) -> Vec<Loss> {
    let stored = converter.crd().storage_index();
    if version == stored || !super::content(new).any(|(_, value)| has_items(value)) {
        return Vec::new();
    }
    let (mut losses, mut near) = (Vec::new(), version);
    for hop in converter.hops(version, stored) {
        let shortfall = |object: &Value| {
            let Value::Object(source) = converter.convert(object.clone(), version, near) else { return Lists::new() };
            let mut lacking = lists(hop.to.schema(), &hop.there_with_every_item(&converter.unpack(source).content));
            lacking.retain(|_, (_, key)| key.is_some());
            if !lacking.is_empty() {
                let held = lists(hop.to.schema(), &converter.convert(object.clone(), version, hop.destination));
                lacking
                    .iter_mut()
                    .for_each(|(path, (count, _))| *count = count.saturating_sub(held.get(path).map_or(0, |it| it.0)));
            }
            lacking
        };
        for (path, (count, key)) in shortfall(new) {
            if count > old.and_then(|old| shortfall(old).remove(&path)).map_or(0, |(count, _)| count) {
                let version = converter.crd().storage_version().name.clone();
                losses.push(Loss { version, path, reason: Reason::MissingKey(key.unwrap_or_default()) });
            }
        }
        near = hop.destination;
    }
    losses
}

fn has_items(value: &Value) -> bool {
    value.get(0).is_some() || value.as_object().is_some_and(|fields| fields.values().any(has_items))
}

fn lists(schema: &Schema, object: &Value) -> Lists {
    fn visit(schema: Option<&Schema>, value: &Value, path: &str, found: &mut Lists) {
        match (schema, value) {
            (Some(schema), Value::Object(fields)) => {
                fields
                    .iter()
                    .for_each(|(name, field)| visit(schema.child(name), field, &format!("{path}.{name}"), found));
            }
            (Some(schema), Value::Array(items)) => {
                let item_schema = schema.items.as_deref();
                if let ListType::Map(keys) = &schema.list_type {
                    let has_default =
                        |key: &String| item_schema.and_then(|it| it.child(key)?.default.as_ref()).is_some();
                    let is_keyless = |item: &Value| {
                        item.is_object() && keys.iter().all(|key| item.get(key).is_none() && !has_default(key))
                    };
                    let (count, key) = found.entry(path.into()).or_default();
                    *count += items.len();
                    *key = key.take().or_else(|| keys.first().filter(|_| items.iter().any(is_keyless)).cloned());
                }
                items.iter().for_each(|item| visit(item_schema, item, &format!("{path}[*]"), found));
            }
            _ => {}
        }
    }
    let mut found = Lists::new();
    super::content(object).for_each(|(name, field)| visit(schema.child(name), field, name, &mut found));
    found
}
