//! What a conversion does beyond its rules.

use crdhook_schema::json::is_scalar;
use crdhook_schema::path::{display, find, root};
use crdhook_schema::{FieldPath, Segment, Version};
use serde_json::Value;

use super::{Block, edit, predecessor, refused};

/// For one direction.
pub(crate) struct Options {
    pub(crate) source: Version,
    pub(crate) target: Version,
    pub(crate) omit_zero: bool,
    /// The key of an annotation on the source object that holds the target version's fields.
    pub(crate) predecessor: Option<String>,
    /// Fields of the source version that are not to be saved.
    pub(crate) unsaved: Vec<FieldPath>,
}

impl Options {
    pub(super) fn convert(&self, object: &Value, there: &Block, back: &Block) -> Value {
        let mut result = there.convert(object);
        if let Some((key, kept)) = self.kept_object(object) {
            let mut away = back.convert(&kept);
            self.source.prune(&mut away);
            let mut shown = there.convert(&away);
            self.target.prune(&mut shown);
            self.target.prune(&mut result);
            predecessor::restore(&mut result, &shown, &kept, Some(&self.target.schema));
            edit::take(&mut result, &annotation(key));
        }
        if self.omit_zero {
            refused::omit_zero_values(&mut result, &self.target);
        }
        result
    }

    /// `object` as it is meant to come back, if that is not all of it. `returned` is what the rules alone bring back.
    pub(super) fn without_unsaved(&self, object: &Value, returned: &Value) -> Option<Value> {
        let spent = self.kept_object(object).map(|(key, _)| annotation(key));
        if self.unsaved.is_empty() && spent.is_none() {
            return None;
        }
        let mut object = object.clone();
        self.unsaved.iter().chain(&spent).for_each(|path| give_up(&mut object, Some(returned), path));
        Some(object)
    }

    pub(super) fn unsaved_fields(&self) -> impl Iterator<Item = FieldPath> {
        let paths = self.unsaved.iter().cloned().chain(self.predecessor.as_deref().map(annotation));
        paths.map(|path| display(&path).as_str().into())
    }

    pub(super) fn stays_in_spec(&self) -> bool {
        let in_spec = |path: &FieldPath| root(path) == "spec";
        self.predecessor.is_none() && self.unsaved.iter().all(in_spec)
    }

    fn kept_object(&self, object: &Value) -> Option<(&str, Value)> {
        let key = self.predecessor.as_deref()?;
        Some((key, predecessor::kept_object(object, key, &self.target)?))
    }
}

fn annotation(key: &str) -> FieldPath {
    FieldPath::from("metadata.annotations").field(key)
}

/// Puts what `returned` has at the path, or nothing, in the place of what `value` has there.
fn give_up(value: &mut Value, returned: Option<&Value>, path: &[Segment]) {
    let Some((step, rest)) = path.split_first() else {
        return returned.into_iter().for_each(|returned| value.clone_from(returned));
    };
    let child = |name: &str| returned.and_then(|returned| returned.get(name));
    match (step, value) {
        (Segment::Field(name), Value::Object(fields)) => match (fields.get_mut(name.as_ref()), child(name)) {
            (Some(_), None) if rest.is_empty() => _ = fields.remove(name.as_ref()),
            (None, Some(returned)) if rest.is_empty() => _ = fields.insert(name.to_string(), returned.clone()),
            (Some(field), returned) => {
                give_up(field, returned, rest);
                if returned.is_none() && field.as_object().is_some_and(|fields| fields.is_empty()) {
                    fields.remove(name.as_ref());
                }
            }
            (None, _) => {}
        },
        (Segment::Each, Value::Object(entries)) => {
            entries.iter_mut().for_each(|(key, entry)| give_up(entry, child(key), rest));
        }
        (Segment::Each, Value::Array(items)) => {
            let others = returned.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
            for (index, item) in items.iter_mut().enumerate() {
                // Rules may sort a list or leave items out, so the partner is the item that differs in nothing else.
                let mut candidates = others.get(index).into_iter().chain(others);
                let partner = candidates.find(|other| is_same_apart_from(item, other, rest));
                // With no partner, the value is saved after all, unless no item brings one back.
                if partner.is_some() || others.iter().all(|other| find(other, rest).is_none()) {
                    give_up(item, partner, rest);
                }
            }
        }
        _ => {}
    }
}

/// Whether the scalar fields of `returned`, other than the one on the path, are in `item` too.
fn is_same_apart_from(item: &Value, returned: &Value, path: &[Segment]) -> bool {
    let Some(fields) = returned.as_object() else { return true };
    let is_named = |name: &String| matches!(path.first(), Some(Segment::Field(first)) if first == name);
    fields.iter().all(|(name, field)| is_named(name) || !is_scalar(field) || item[name] == *field)
}
