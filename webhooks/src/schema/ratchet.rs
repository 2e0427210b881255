//! Ratcheting: the API server forgives a fault in a value that an update leaves alone.

use serde_json::Value;

use super::lists::OldItems;
use super::{FieldPath, ListType, Schema, Segment, Version};

impl Version {
    /// Whether the value at `path` is unchanged. Where it cannot be paired with an old value, as in an atomic list,
    /// the nearest value around it that can be paired decides.
    pub(crate) fn ratchets(&self, path: &FieldPath, object: &Value, old: &Value) -> bool {
        let mut pair = Pair { schema: &self.schema, new: object, old };
        let mut steps = 0;
        while let Some(inner) = path.segments().get(steps).and_then(|segment| pair.step(segment)) {
            (pair, steps) = (inner, steps + 1);
        }
        // The whole object never counts as unchanged, since its metadata has fields that no schema names.
        steps > 0 && pair.is_unchanged()
    }
}

struct Pair<'a> {
    schema: &'a Schema,
    new: &'a Value,
    old: &'a Value,
}

impl Pair<'_> {
    fn step(&self, segment: &Segment) -> Option<Self> {
        match segment {
            Segment::Field(name) | Segment::Key(name) => self.field(name),
            Segment::Index(index) => {
                let new = self.new.get(index)?;
                let old = OldItems::new(self.schema, Some(self.old)).partner(new)?;
                Some(Self { schema: self.schema.items.as_deref()?, new, old })
            }
        }
    }

    fn field(&self, name: &str) -> Option<Self> {
        Some(Self { schema: self.schema.child(name)?, new: self.new.get(name)?, old: self.old.get(name)? })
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
