//! Merging an applied configuration into a live object.

use std::collections::{HashMap, HashSet};

use crdhook_schema::Schema;
use serde_json::Value;

use super::fields::{Child, children};

pub(crate) fn merge(schema: Option<&Schema>, live: &Value, applied: &Value) -> Value {
    let parts = children(schema, live).zip(children(schema, applied));
    let Some((old, new)) = parts.filter(|_| live.is_array() == applied.is_array()) else { return applied.clone() };
    let was: HashMap<&String, &Value> = old.iter().map(|child| (&child.element, child.value)).collect();
    let merged = |child: &Child| match was.get(&child.element) {
        Some(live) => merge(child.schema, live, child.value),
        None => child.value.clone(),
    };
    if live.is_object() {
        let mut object = live.clone();
        new.iter().for_each(|child| object[&child.element[2..]] = merged(child));
        return object;
    }

    // The applied items come in the applier's order. Another manager's item stays before the one that followed it.
    let is_applied: HashSet<&String> = new.iter().map(|child| &child.element).collect();
    let mut shared = new.iter().map(|child| &child.element).filter(|element| was.contains_key(element)).peekable();
    let (mut old, mut new) = (old.iter().peekable(), new.iter().peekable());
    let mut items = Vec::new();
    loop {
        match (old.peek(), new.peek()) {
            (None, None) => return items.into(),
            (Some(kept), _) if !is_applied.contains(&kept.element) => {
                items.extend(old.next().map(|kept| kept.value.clone()))
            }
            (Some(next), _) if shared.peek() != Some(&&next.element) => _ = old.next(),
            _ => {
                let Some(child) = new.next() else { return items.into() };
                if shared.next_if(|element| **element == child.element).is_some() {
                    old.next();
                }
                items.push(merged(child));
            }
        }
    }
}

/// RFC 7386.
pub(crate) fn merge_patch(live: &Value, patch: &Value) -> Value {
    let mut patched = live.clone();
    json_patch::merge(&mut patched, patch);
    patched
}
