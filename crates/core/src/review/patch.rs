//! The JSON Patch with which a mutating hook answers.

use std::borrow::Cow;

use crdhook_schema::compare::{Difference, differences};
use crdhook_schema::managed_fields::{Entry, to_json};
use json_patch::jsonptr::PointerBuf;
use serde::Serialize;
use serde_json::Value;

/// The operations that turn `sent` into `mutated`, as JSON; `None` if there are none. `managed_fields` are those of
/// `sent`, which lacks them. `mutated` has them only if they are to change.
pub(super) fn between(sent: &Value, managed_fields: &[Entry], mutated: &Value) -> Option<Vec<u8>> {
    let mut sent = Cow::Borrowed(sent);
    if !managed_fields.is_empty() && mutated["metadata"].get("managedFields").is_some() {
        sent.to_mut()["metadata"]["managedFields"] = to_json(managed_fields);
    }
    // json-patch's own `diff` spells out a pointer for every value, equal or not, which took an eighth of a call.
    let operations = Vec::from_iter(differences(Some(&sent), Some(mutated)).into_iter().map(Operation::from));
    serde_json::to_vec(&operations).ok().filter(|_| !operations.is_empty())
}

#[derive(Serialize)]
struct Operation<'a> {
    op: &'static str,
    path: PointerBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<&'a Value>,
}

impl<'a> From<Difference<'a>> for Operation<'a> {
    fn from(Difference { path, old, new }: Difference<'a>) -> Self {
        let op = match (old, new) {
            (None, _) => "add",
            (_, None) => "remove",
            _ => "replace",
        };
        Self { op, path: path.pointer(), value: new }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_patch_turns_any_object_into_any_other() {
        let values =
            [json!(null), json!(1), json!([]), json!([1, {"a": 1}]), json!([2, {"b": 1}]), json!({"~1/": [1]})];
        let objects = values.iter().flat_map(|value| [json!({"": value}), json!({"a/~b": value, "c": {"d": value}})]);
        let objects = Vec::from_iter(objects.chain([json!({})]));
        for (sent, mutated) in objects.iter().flat_map(|sent| objects.iter().map(move |mutated| (sent, mutated))) {
            let (patch, mut patched) = (between(sent, &[], mutated), sent.clone());
            assert_eq!(patch.is_none(), sent == mutated);
            let patch: json_patch::Patch = patch.map(|json| serde_json::from_slice(&json).unwrap()).unwrap_or_default();
            json_patch::patch(&mut patched, &patch).unwrap();
            assert_eq!(patched, *mutated);
        }
    }
}
