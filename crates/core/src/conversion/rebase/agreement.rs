//! Comparing an object with several others at once, field by field.

use std::collections::{HashMap, HashSet};

use crdhook_schema::fields::side_by_side;
use crdhook_schema::lists::distinct_segments;
use crdhook_schema::{Schema, Segment};
use serde_json::Value;

/// Whether every field of the object `view` is as it is in one of the two `models`. Only the `roots` count.
pub(crate) fn agrees(schema: &Schema, view: &Value, [one, other]: [&Value; 2], roots: impl Fn(&str) -> bool) -> bool {
    side_by_side([view, one, other].map(Some))
        .all(|(name, [view, one, other])| !roots(name) || value_agrees(schema.child(name), view, &[one, other]))
}

fn value_agrees(schema: Option<&Schema>, view: Option<&Value>, models: &[Option<&Value>]) -> bool {
    if models.contains(&view) {
        return true;
    }
    match view {
        Some(Value::Object(fields)) => {
            let objects: Vec<_> = models.iter().flatten().filter_map(|model| model.as_object()).collect();
            let names: HashSet<&String> = objects.iter().chain([&fields]).flat_map(|object| object.keys()).collect();
            !objects.is_empty()
                && names.into_iter().all(|name| {
                    let models: Vec<_> = models.iter().map(|model| model.and_then(|model| model.get(name))).collect();
                    value_agrees(schema.and_then(|schema| schema.child(name)), fields.get(name), &models)
                })
        }
        Some(Value::Array(items)) => list_agrees(schema, items, models),
        _ => false,
    }
}

fn list_agrees(schema: Option<&Schema>, view: &[Value], models: &[Option<&Value>]) -> bool {
    let item_schema = schema.and_then(|schema| schema.items.as_deref());
    let lists: Vec<Option<&Vec<Value>>> = models.iter().map(|model| model.and_then(Value::as_array)).collect();
    let Some(elements) = distinct_segments(schema, view) else {
        let alike: Vec<_> = lists.iter().flatten().filter(|list| list.len() == view.len()).collect();
        if alike.is_empty() {
            // The other version can name only some of the items.
            let items = || lists.iter().map(|list| list.map_or(&[][..], Vec::as_slice));
            return !view.is_empty()
                && items().any(|list| is_subsequence(view, list))
                && items().any(|list| is_subsequence(list, view));
        }
        return view.iter().enumerate().all(|(index, item)| {
            value_agrees(item_schema, Some(item), &alike.iter().map(|list| list.get(index)).collect::<Vec<_>>())
        });
    };
    let by_element = |elements: Vec<Segment<'static>>| -> HashMap<_, usize> { elements.into_iter().zip(0..).collect() };
    // A model whose items lack keys, or share them, is left out. With no item to look up, it would pass for empty.
    let keyed = |list: Option<&Vec<Value>>| list.map_or(Some(Vec::new()), |items| distinct_segments(schema, items));
    let (lists, places): (Vec<_>, Vec<_>) =
        lists.into_iter().filter_map(|list| Some((list, by_element(keyed(list)?)))).unzip();
    let own = by_element(elements.clone());
    let same_order = |model: usize| elements.iter().filter_map(|element| places[model].get(element)).is_sorted();
    (0..lists.len()).any(|model| lists[model].is_some() && same_order(model))
        && places.iter().chain([&own]).flat_map(HashMap::keys).all(|element| {
            let models: Vec<_> =
                (0..lists.len()).map(|model| lists[model]?.get(*places[model].get(element)?)).collect();
            value_agrees(item_schema, own.get(element).map(|&place| &view[place]), &models)
        })
}

fn is_subsequence(part: &[Value], whole: &[Value]) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|item| rest.any(|other| other == item))
}
