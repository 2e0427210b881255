//! Telling what a client has deleted from what it has only left out.

use crdhook_schema::json::{is_blank, is_scalar};
use crdhook_schema::typed::is_entry;
use crdhook_schema::{FieldPath, Schema};
use serde_json::Value;

use crate::conversion::rebase::pairing::Evidence;

/// `after`, with the objects, lists and items of `before` that the client has deleted. Other values stay as in `after`.
pub(in crate::guard) fn undeleted(schema: Option<&Schema>, [before, after]: [&Value; 2], evidence: &Evidence) -> Value {
    match (before, after) {
        _ if before == after => after.clone(),
        (Value::Object(old), Value::Object(new)) => {
            let mut fields = new.clone();
            for (name, old) in old.iter().filter(|(_, old)| !is_scalar(old)) {
                let child = schema.and_then(|schema| schema.child(name));
                match new.get(name) {
                    Some(new) => _ = fields.insert(name.clone(), undeleted(child, [old, new], evidence)),
                    None if is_entry(schema, name) || !is_blank(old) => _ = fields.insert(name.clone(), old.clone()),
                    None => {}
                }
            }
            fields.into()
        }
        (Value::Array(old), Value::Array(new)) => {
            let (successors, item) =
                (evidence.pair(schema, old, new).successors(), schema.and_then(|it| it.items.as_deref()));
            let item = |(old, at): (&Value, Option<usize>)| {
                at.map_or_else(|| old.clone(), |at| undeleted(item, [old, &new[at]], evidence))
            };
            old.iter().zip(successors).map(item).collect()
        }
        _ => after.clone(),
    }
}

/// Puts back into `after` the fields of `before` that a Go client leaves out whatever it means: those that are empty or
/// zero. Returns their paths, children first.
pub(in crate::guard) fn put_back_omitted(
    schema: Option<&Schema>,
    before: &Value,
    after: &mut Value,
    path: &FieldPath,
) -> Vec<FieldPath> {
    let mut omitted = Vec::new();
    match (before, after) {
        (before, after) if before == after => {}
        (Value::Object(old), Value::Object(new)) => {
            for (name, old) in old.iter().filter(|(name, _)| *name != "metadata" || !path.is_empty()) {
                let is_omitted = !new.contains_key(name) && is_blank(old) && !is_entry(schema, name);
                if is_omitted {
                    new.insert(name.clone(), if old.is_object() { serde_json::json!({}) } else { old.clone() });
                }
                let (child, path) = (schema.and_then(|schema| schema.child(name)), path.field(name));
                let mut beneath =
                    new.get_mut(name).map(|new| put_back_omitted(child, old, new, &path)).unwrap_or_default();
                // Left out alone, a field of a parent that stays would get its default, which nobody asked for.
                let default = |field: &FieldPath| child?.at(&field[path.len()..])?.default.as_ref();
                beneath.retain(|field| !is_omitted || default(field).is_none());
                omitted.append(&mut beneath);
                omitted.extend(is_omitted.then_some(path));
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            let (origins, item) =
                (Evidence::none().pair(schema, old, new).origin, schema.and_then(|it| it.items.as_deref()));
            for (index, origin) in origins.into_iter().enumerate().filter_map(|(index, origin)| Some((index, origin?)))
            {
                omitted.extend(put_back_omitted(item, &old[origin], &mut new[index], &path.index(index)));
            }
        }
        _ => {}
    }
    omitted
}
