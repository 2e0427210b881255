//! Carrying the identity of list items from the version in which an edit was made to its neighbour.
//!
//! A mapping cannot be looked into. So the edit is made one part at a time, to see which item over there each part is.

use std::collections::HashSet;

use crdhook_schema::json::is_scalar;
use crdhook_schema::{FieldPath, Schema, path};
use serde_json::Value;

use super::budget::Budget;
use super::pairing::{Evidence, Fates};
use crate::conversion::lens::hop::Hop;

/// What became of the target version's items when `before` was edited into `after`. `evidence` is about those two.
pub(crate) fn across(hop: &Hop, [before, after]: [&Value; 2], evidence: &Evidence) -> Fates {
    let (seen, budget) = (hop.there_with_every_item(before), Budget::for_object(before));
    let mut search = Search { hop, before, seen: &seen, evidence, budget, fates: Fates::new() };
    search.visit(Some(&hop.from.identities), [before, after], &FieldPath::root());
    search.fates
}

struct Search<'a, 'e> {
    hop: &'a Hop<'a>,
    before: &'a Value,
    seen: &'a Value,
    evidence: &'a Evidence<'e>,
    budget: Budget,
    fates: Fates,
}

/// The one item in which two lists differ.
struct Changed<'v> {
    list: &'v [Value],
    old: &'v Value,
    new: Option<&'v Value>,
}

impl Search<'_, '_> {
    fn visit(&mut self, schema: Option<&Schema>, [old, new]: [&Value; 2], path: &FieldPath) {
        match (old, new) {
            _ if old == new || self.budget.is_spent() => {}
            (Value::Object(fields), Value::Object(_)) => {
                for (name, field) in fields {
                    self.visit(schema.and_then(|schema| schema.child(name)), [field, &new[name]], &path.field(name));
                }
                self.follow_object([old, new], path);
            }
            (Value::Array(items), Value::Array(edited)) => {
                let pairing = self.evidence.pair(schema, items, edited);
                for (index, successor) in pairing.successors().into_iter().enumerate() {
                    let (path, edited) = (path.index(index), successor.map(|at| &edited[at]));
                    if pairing.doubtful[index] || edited == Some(&items[index]) {
                        continue;
                    }
                    if let Some(edited) = edited {
                        self.visit(schema.and_then(|list| list.items.as_deref()), [&items[index], edited], &path);
                    }
                    self.follow_item(edited, &path);
                }
            }
            _ => {}
        }
    }

    fn follow_item(&mut self, edited: Option<&Value>, path: &FieldPath) {
        let Some(without) = self.mapped_with(path, None) else { return };
        let images = changed_items(self.seen, &without).into_iter().filter(|item| item.new.is_none());
        let with = edited.and_then(|edited| self.mapped_with(path, Some(edited)));
        let changed = with.as_ref().map(|with| changed_items(self.seen, with)).unwrap_or_default();
        for image in images {
            let became = changed.iter().find(|item| std::ptr::eq(item.old, image.old)).and_then(|item| item.new);
            if became.is_some() == edited.is_some() {
                self.fates.insert(image.old.clone(), became.cloned());
            }
        }
    }

    /// An object that is no item here may be one over there, as with a rule's `backends[0]`. Then that item, and no
    /// other in its list, depends on the values that were edited.
    fn follow_object(&mut self, [old, new]: [&Value; 2], path: &FieldPath) {
        let Some(mapped) = self.mapped_with(path, Some(new)) else { return };
        let mut changed = changed_items(self.seen, &mapped);
        changed.retain(|item| item.new.is_some() && !self.fates.contains_key(item.old));
        if changed.is_empty() {
            return;
        }
        let is_edited = |name: &String| old[name] != new[name] && is_scalar(&old[name]) && is_scalar(&new[name]);
        let has_edit =
            [old, new].iter().filter_map(|object| object.as_object()).flatten().any(|(name, _)| is_edited(name));
        let without_values = |object: &Value| {
            let mut rest = object.as_object().cloned().unwrap_or_default();
            rest.retain(|name, field| if has_edit { !is_edited(name) } else { !is_scalar(field) });
            self.mapped_with(path, Some(&rest.into()))
        };
        let [Some(old_rest), Some(new_rest)] = [old, new].map(without_values) else { return };
        let [old_left, new_left] = [&old_rest, &new_rest].map(all_items);
        for Changed { list, old, new } in changed {
            let depends = !old_left.contains(old) || new.is_some_and(|new| !new_left.contains(new));
            if depends && list.iter().all(|other| other == old || old_left.contains(other)) {
                self.fates.insert(old.clone(), new.cloned());
            }
        }
    }

    /// The plain mapping of the old object with this one part replaced, or removed.
    fn mapped_with(&self, path: &FieldPath, part: Option<&Value>) -> Option<Value> {
        let mut object = self.budget.spend().then(|| self.before.clone())?;
        path::set(&mut object, path, part.cloned());
        Some(self.hop.there_with_every_item(&object))
    }
}

/// The items that alone were changed in their place, or removed, in any list.
fn changed_items<'v>(old: &'v Value, new: &'v Value) -> Vec<Changed<'v>> {
    let list = match old {
        _ if old == new => return Vec::new(),
        Value::Object(fields) => {
            return fields.iter().flat_map(|(name, field)| changed_items(field, &new[name])).collect();
        }
        Value::Array(list) => list,
        _ => return Vec::new(),
    };
    let edited = new.as_array().map_or(&[][..], Vec::as_slice);
    let Some(at) = (0..list.len()).find(|&at| edited.get(at) != Some(&list[at])) else { return Vec::new() };
    if list[at + 1..] == edited[at..] {
        vec![Changed { list, old: &list[at], new: None }]
    } else if edited.get(at + 1..) == Some(&list[at + 1..]) {
        let mut changed = changed_items(&list[at], &edited[at]);
        changed.push(Changed { list, old: &list[at], new: Some(&edited[at]) });
        changed
    } else {
        Vec::new()
    }
}

fn all_items(value: &Value) -> HashSet<&Value> {
    match value {
        Value::Object(fields) => fields.values().flat_map(all_items).collect(),
        Value::Array(items) => items.iter().flat_map(all_items).chain(items).collect(),
        _ => HashSet::new(),
    }
}
