//! Ratcheting: the API server forgives a fault in a value that an update leaves alone.

use std::collections::HashMap;

use serde_json::Value;

use crate::lists::OldItems;
use crate::{ListType, Schema, Segment, Type};

/// An object before and after an update. It remembers its work, since one long list can hold many faults.
pub struct Ratchet<'a> {
    root: Pair<'a>,
    /// Both by the address of the new value.
    old_items: HashMap<usize, OldItems<'a>>,
    unchanged: HashMap<usize, bool>,
}

impl<'a> Ratchet<'a> {
    pub fn new(schema: &'a Schema, new: &'a Value, old: &'a Value) -> Self {
        Self { root: Pair { schema, new, old }, old_items: HashMap::new(), unchanged: HashMap::new() }
    }

    /// Whether the value at `path` is unchanged. Where it cannot be paired with an old value, as in an atomic list,
    /// the nearest value around it that can be paired decides.
    pub fn forgives(&mut self, path: &[Segment]) -> bool {
        let (mut pair, mut steps) = (self.root, 0);
        while let Some(inner) = path.get(steps).and_then(|segment| self.step(pair, segment)) {
            (pair, steps) = (inner, steps + 1);
        }
        // The whole object never counts as unchanged, since its metadata has fields that no schema names.
        steps > 0 && *self.unchanged.entry(pair.address()).or_insert_with(|| pair.is_unchanged())
    }

    fn step(&mut self, pair: Pair<'a>, segment: &Segment) -> Option<Pair<'a>> {
        match segment {
            Segment::Field(name) | Segment::Key(name) => pair.field(name),
            Segment::Index(index) => {
                let new = pair.new.get(index)?;
                let old_items =
                    self.old_items.entry(pair.address()).or_insert_with(|| OldItems::new(pair.schema, Some(pair.old)));
                Some(Pair { schema: pair.schema.items.as_deref()?, new, old: old_items.partner(new)? })
            }
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
struct Pair<'a> {
    schema: &'a Schema,
    new: &'a Value,
    old: &'a Value,
}

impl Pair<'_> {
    fn address(&self) -> usize {
        std::ptr::from_ref(self.new).addr()
    }

    fn field(&self, name: &str) -> Option<Self> {
        // A field without a schema, as under `additionalProperties: true`, is never paired and so counts as changed.
        let schema = self.schema.child(name).filter(|child| child.kind != Type::Any || child.preserve_unknown)?;
        Some(Self { schema, new: self.new.get(name)?, old: self.old.get(name)? })
    }

    fn is_unchanged(&self) -> bool {
        match (self.new, self.old, &self.schema.list_type, &self.schema.items) {
            (Value::Object(new), Value::Object(old), ..) => {
                new.len() == old.len()
                    && new.keys().all(|name| self.field(name).is_some_and(|pair| pair.is_unchanged()))
            }
            (Value::Array(new), Value::Array(old), ListType::Map(_), Some(schema)) => {
                let old_items = OldItems::new(self.schema, Some(self.old));
                let is_unchanged =
                    |new| old_items.partner(new).is_some_and(|old| Pair { schema, new, old }.is_unchanged());
                new.len() == old.len() && new.iter().all(is_unchanged)
            }
            (new, old, ..) => new == old,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::FieldPath;
    use crate::testing::version;

    #[test]
    fn only_values_that_can_be_paired_count_as_unchanged() {
        let items = json!({"type": "object", "properties": {"k": {"type": "integer"}}});
        let version = version(json!({"type": "object", "properties": {
            "atomic": {"type": "array", "items": items},
            "keyed": {"type": "array", "items": items, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["k"]},
            "loose": {"type": "object", "additionalProperties": true},
        }}));
        let object = |list: Value| json!({"spec": {"atomic": list, "keyed": list, "loose": {"a": 1}}});
        let (old, new) = (object(json!([{"k": 1}, {"k": 2}])), object(json!([{"k": 2}, {"k": 1}])));
        let mut ratchet = Ratchet::new(&version.schema, &new, &old);
        for (path, forgiven) in
            [("spec.keyed", true), ("spec.keyed[0].k", true), ("spec.atomic[0].k", false), ("spec.loose", false)]
        {
            assert_eq!(ratchet.forgives(&FieldPath::from(path)), forgiven, "{path}");
        }
    }
}
