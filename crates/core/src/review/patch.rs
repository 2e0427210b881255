//! The JSON Patch with which a mutating hook answers.

use crdhook_schema::managed_fields::Entry;
use serde_json::Value;

use super::wire::write_json;

/// The operations that turn `sent` into `mutated`, as JSON; `None` if there are none. `managed_fields` are those of
/// `sent`, which lacks them. `mutated` has them only if they are to change.
pub(super) fn between(sent: &Value, managed_fields: &[Entry], mutated: &Value) -> Option<Vec<u8>> {
    let mut patch = Patch { json: Vec::with_capacity(512), pointer: String::with_capacity(128) };
    if managed_fields.is_empty() || mutated["metadata"].get("managedFields").is_none() {
        patch.compare(sent, mutated);
    } else {
        let mut sent = sent.clone();
        sent["metadata"]["managedFields"] = serde_json::to_value(managed_fields).unwrap_or_default();
        patch.compare(&sent, mutated);
    }
    let mut json = Some(patch.json).filter(|json| !json.is_empty())?;
    json.push(b']');
    Some(json)
}

/// A hook changes little, so this steps over whatever is equal. json-patch's own `diff` spells out a pointer for every
/// value, which took an eighth of a call.
struct Patch {
    json: Vec<u8>,
    pointer: String,
}

impl Patch {
    fn compare(&mut self, before: &Value, after: &Value) {
        match (before, after) {
            (Value::Object(before), Value::Object(after)) => {
                after.iter().for_each(|(name, field)| self.child(name, before.get(name), Some(field)));
                let removed = before.iter().filter(|(name, _)| !after.contains_key(*name));
                removed.for_each(|(name, field)| self.child(name, Some(field), None));
            }
            (Value::Array(before), Value::Array(after)) if before.len() == after.len() => {
                let changed = before.iter().zip(after).enumerate().filter(|(_, (before, after))| before != after);
                changed.for_each(|(index, (before, after))| self.child(&index.to_string(), Some(before), Some(after)));
            }
            _ => self.operation("replace", Some(after)),
        }
    }

    fn child(&mut self, name: &str, before: Option<&Value>, after: Option<&Value>) {
        if before == after {
            return;
        }
        let parent = self.pointer.len();
        self.pointer.push('/');
        for character in name.chars() {
            match character {
                '~' => self.pointer.push_str("~0"),
                '/' => self.pointer.push_str("~1"),
                other => self.pointer.push(other),
            }
        }
        match (before, after) {
            (Some(before), Some(after)) => self.compare(before, after),
            (None, _) => self.operation("add", after),
            (_, None) => self.operation("remove", None),
        }
        self.pointer.truncate(parent);
    }

    fn operation(&mut self, op: &str, value: Option<&Value>) {
        let opening = if self.json.is_empty() { "[" } else { "," };
        [opening, r#"{"op":""#, op, r#"","path":"#].iter().for_each(|part| self.json.extend(part.as_bytes()));
        write_json(&mut self.json, &self.pointer);
        if let Some(value) = value {
            self.json.extend(br#","value":"#);
            write_json(&mut self.json, value);
        }
        self.json.push(b'}');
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
