//! The fields that a mapping does more to than copy or drop.

use crdhook_schema::{FieldPath, Schema, Segment};
use serde_json::Value;

/// The subtrees, in either of two versions, that a mapping rewrites or that the versions divide among managers in
/// different ways. They are named down to the first list.
pub(crate) struct RewrittenFields(Vec<Vec<String>>);

impl RewrittenFields {
    /// `declared` is what the mapping says of itself. If it says nothing, it may rewrite any field.
    pub fn new(declared: Option<Vec<FieldPath>>, older: &Schema, newer: &Schema) -> Self {
        let Some(declared) = declared else { return Self(vec![Vec::new()]) };
        let name = |segment: &Segment| segment.name().map(String::from);
        let mut subtrees = declared.iter().map(|path| path.iter().map_while(name).collect()).collect();
        find_divided_differently(older, newer, &mut Vec::new(), &mut subtrees);
        Self(subtrees)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the path is in one of the subtrees, or leads to one.
    pub fn includes(&self, path: &[Segment]) -> bool {
        let names = || path.iter().map_while(Segment::name);
        self.0.iter().any(|subtree| subtree.iter().zip(names()).all(|(expected, name)| expected == name))
    }

    /// How many texts, numbers and flags an object has in the subtrees.
    pub fn value_count(&self, object: &Value) -> usize {
        fn count(value: &Value) -> usize {
            match value {
                Value::Object(fields) => fields.values().map(count).sum(),
                Value::Array(items) => items.iter().map(count).sum(),
                other => usize::from(!other.is_null()),
            }
        }
        self.0.iter().map(|subtree| count(subtree.iter().fold(object, |parent, name| &parent[name]))).sum()
    }
}

/// Finds the fields that both versions have, and divide among managers in different ways.
fn find_divided_differently(a: &Schema, b: &Schema, path: &mut Vec<String>, found: &mut Vec<Vec<String>>) {
    if a.list_type != b.list_type || a.atomic_map != b.atomic_map || a.kind != b.kind {
        return found.push(path.clone());
    }
    for (a, b) in [(&a.items, &b.items), (&a.additional, &b.additional)] {
        let mut inside = Vec::new();
        a.as_ref().zip(b.as_ref()).inspect(|(a, b)| find_divided_differently(a, b, &mut Vec::new(), &mut inside));
        if !inside.is_empty() || a.is_some() != b.is_some() {
            return found.push(path.clone());
        }
    }
    if a.preserve_unknown != b.preserve_unknown {
        return found.push(path.clone());
    }
    for (name, a) in &a.properties {
        let Some(b) = b.properties.get(name) else { continue };
        path.push(name.clone());
        find_divided_differently(a, b, path, found);
        path.pop();
    }
}
