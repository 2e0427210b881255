//! List items that one version cannot hold, because it tells items by a key that another lacks.

use std::collections::BTreeMap;

use crdhook_schema::lists::{item_segment, keyed_lists};
use crdhook_schema::path::root;
use crdhook_schema::{ListType, Path, Schema, Segment, Typed};
use serde_json::{Map, Value};

use super::loss::{Loss, Reason};
use crate::conversion::Converter;

/// By a keyed list's path, with no indices: how many items it has, and a key that one of them lacks with all the others.
type Lists = BTreeMap<String, (usize, Option<String>)>;

/// The lists of which the stored version lacks more items after the write than before.
pub(super) fn losses(converter: &Converter, version: usize, old: Option<&Value>, new: &Value) -> Vec<Loss> {
    let stored = converter.crd().storage_index();
    let loss = |(path, key)| Loss {
        version: converter.crd().storage_version().name.clone(),
        path,
        reason: Reason::MissingKey(key),
    };
    shortened_lists(converter, [version, stored], old, new).into_iter().map(loss).collect()
}

/// The lists of which `to` lacks more items in `new` than in `old`, each with the key that `from` cannot supply.
pub(super) fn shortened_lists(
    converter: &Converter,
    [from, to]: [usize; 2],
    old: Option<&Value>,
    new: &Value,
) -> Vec<(String, String)> {
    if from == to || !super::content(new).any(|(_, value)| has_items(value)) {
        return Vec::new();
    }
    let mut shortened = Vec::new();
    let starts = [from].into_iter().chain(converter.hops(from, to).map(|hop| hop.destination));
    for (near, hop) in starts.zip(converter.hops(from, to)).filter(|(_, hop)| hop.may_lack_keys) {
        let shortfall = |object: &Value| {
            let converted = (near != from).then(|| converter.convert(object.clone(), from, near));
            let source = converter.content(converted.as_ref().unwrap_or(object));
            let mut lacking = lists(keyed_lists(&hop.to.version), &hop.there_with_every_item(&source));
            lacking.retain(|_, (_, key)| key.is_some());
            if !lacking.is_empty() {
                let held =
                    lists(keyed_lists(&hop.to.version), &converter.convert(object.clone(), from, hop.destination));
                lacking
                    .iter_mut()
                    .for_each(|(path, (count, _))| *count = count.saturating_sub(held.get(path).map_or(0, |it| it.0)));
            }
            lacking
        };
        for (path, (count, key)) in shortfall(new) {
            if count > old.and_then(|old| shortfall(old).remove(&path)).map_or(0, |(count, _)| count) {
                shortened.push((path, key.unwrap_or_default()));
            }
        }
    }
    shortened
}

fn has_items(value: &Value) -> bool {
    value.get(0).is_some() || value.as_object().is_some_and(|fields| fields.values().any(has_items))
}

fn lists(schema: &Schema, object: &Value) -> Lists {
    let mut found = Lists::new();
    Typed::new(schema, object).walk(&mut |path, Typed { schema, value }| {
        if let (Some(list @ Schema { list_type: ListType::Map(keys), .. }), Value::Array(items)) = (schema, value) {
            let is_keyless = |item: &Value| item.is_object() && item_segment(list, item) == Segment::item(Map::new());
            let any_item =
                path.iter().map(|step| step.name().map_or(Segment::Each, |name| Segment::Field(name.into())));
            let (count, key) = found.entry(Path::from_iter(any_item).to_string()).or_default();
            *count += items.len();
            *key = key.take().or_else(|| keys.first().filter(|_| items.iter().any(is_keyless)).cloned());
        }
        schema.is_some() && !matches!(root(path), "metadata" | "status")
    });
    found
}
