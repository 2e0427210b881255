//! New list items that the stored version could not hold, because it tells items by a key that the client's lacks.

use std::collections::BTreeMap;

use crdhook_schema::lists::item_segment;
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
