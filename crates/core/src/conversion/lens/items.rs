//! Lists and items that field management has no path for.

use std::collections::HashSet;

use crdhook_schema::json::is_scalar;
use crdhook_schema::{FieldPath, ListType, Schema, Segment};
use serde_json::Value;

use super::rewritten::RewrittenFields;

/// Removes the items of keyed lists and sets that field management could not name: those with no key at all, and those
/// whose keys an earlier item has. It fails on such a list, and then forgets every manager of the object.
pub(crate) fn drop_unnameable_items(schema: &Schema, value: &mut Value, keeps_duplicates: &dyn Fn() -> bool) {
    match (value, &schema.items) {
        (Value::Object(fields), _) => {
            for (name, field) in fields.iter_mut().filter(|(_, field)| !is_scalar(field)) {
                schema.child(name).into_iter().for_each(|child| drop_unnameable_items(child, field, keeps_duplicates));
            }
        }
        (Value::Array(items), Some(item_schema)) => {
            items.iter_mut().for_each(|item| drop_unnameable_items(item_schema, item, keeps_duplicates));
            if schema.list_type == ListType::Atomic {
                return;
            }
            let (mut names, is_alone) = (HashSet::new(), items.len() == 1);
            let nameable: Vec<bool> = (items.iter().map(|item| item_name(&schema.list_type, item_schema, item)))
                .map(|name| name.iter().any(Option::is_some) && (is_alone || names.insert(name) || keeps_duplicates()))
                .collect();
            let mut nameable = nameable.into_iter();
            items.retain(|_| nameable.next() == Some(true));
        }
        _ => {}
    }
}

fn item_name<'a>(list_type: &ListType, schema: &'a Schema, item: &'a Value) -> Vec<Option<&'a Value>> {
    let ListType::Map(keys) = list_type else { return vec![Some(item)] };
    keys.iter().map(|key| item.get(key).or_else(|| schema.child(key)?.default.as_ref())).collect()
}

/// Whether `to` keys a list, at or beneath this path, that is not simply copied from one with the same keys.
pub(crate) fn may_lack_keys(rewritten: &RewrittenFields, from: Option<&Schema>, to: &Schema, path: &FieldPath) -> bool {
    let is_copied = || from.is_some_and(|from| from.list_type == to.list_type) && !rewritten.includes(path);
    let fields = to.properties.keys().filter(|name| !path.is_empty() || *name != "status");
    let mut steps = fields.map(|name| Segment::Field(name.clone().into())).chain([Segment::Each]);
    (matches!(to.list_type, ListType::Map(_)) && !is_copied())
        || steps.any(|step| {
            let (from, to) = (from.and_then(|from| from.step(&step)), to.step(&step));
            to.is_some_and(|to| may_lack_keys(rewritten, from, to, &path.join([step])))
        })
}

/// Field management has a path for `a: {}`, but none for `a: {list: []}` where the list is keyed, and so apply would
/// prune an `a` that the applier keeps. Removing the empty list gives `a` its path.
pub(crate) fn drop_empty_keyed_lists(schema: &Schema, value: &mut Value) {
    match (value, &schema.items) {
        (Value::Object(fields), _) if !schema.atomic_map => fields.retain(|name, field| {
            let Some(child) = schema.child(name) else { return true };
            drop_empty_keyed_lists(child, field);
            child.list_type == ListType::Atomic || !field.as_array().is_some_and(Vec::is_empty)
        }),
        (Value::Array(items), Some(item_schema)) if matches!(schema.list_type, ListType::Map(_)) => {
            items.iter_mut().for_each(|item| drop_empty_keyed_lists(item_schema, item));
        }
        _ => {}
    }
}

/// Whether some object beneath the root holds nothing but empty keyed lists.
pub(crate) fn has_pathless_parent(schema: &Schema, value: &Value) -> bool {
    let fields = value.as_object().into_iter().flatten().filter(|(_, field)| field.is_object());
    fields.filter_map(|(name, field)| Some((schema.child(name)?, field))).any(|(schema, field)| {
        let is_pathless = |(name, list): (&String, &Value)| {
            list.as_array().is_some_and(Vec::is_empty)
                && schema.child(name).is_some_and(|it| it.list_type != ListType::Atomic)
        };
        field.as_object().is_some_and(|fields| !fields.is_empty() && fields.iter().all(is_pathless))
            || has_pathless_parent(schema, field)
    })
}
