//! The fields that a mapping does more to than copy or drop.

use crdhook_schema::{FieldPath, Schema, Segment};
use serde_json::Value;

/// The subtrees, in either of two versions, that a mapping rewrites or that the versions divide among managers in
/// different ways. They are named down to the first list.
#[derive(Default)]
pub(crate) struct RewrittenFields {
    /// How many of the subtrees start here. Rules may name one several times.
    count: usize,
    fields: Vec<(String, Self)>,
}

impl RewrittenFields {
    /// `declared` is what the mapping says of itself. If it says nothing, it may rewrite any field.
    pub fn new(declared: Option<Vec<FieldPath>>, older: &Schema, newer: &Schema) -> Self {
        let Some(mut subtrees) = declared else { return Self { count: 1, fields: Vec::new() } };
        find_divided_differently(older, newer, &FieldPath::root(), &mut subtrees);
        let mut root = Self::default();
        for path in subtrees {
            path.iter().map_while(Segment::name).fold(&mut root, Self::field_mut).count += 1;
        }
        root
    }

    fn field_mut(&mut self, name: &str) -> &mut Self {
        let at = self.fields.iter().position(|(known, _)| known == name).unwrap_or(self.fields.len());
        self.fields.extend((at == self.fields.len()).then(|| (name.into(), Self::default())));
        &mut self.fields[at].1
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0 && self.fields.is_empty()
    }

    /// Whether the path is in one of the subtrees, or leads to one.
    pub fn includes(&self, path: &[Segment]) -> bool {
        match path.first().and_then(Segment::name).filter(|_| self.count == 0) {
            Some(name) => self.fields.iter().any(|(known, inner)| known == name && inner.includes(&path[1..])),
            None => !self.is_empty(),
        }
    }

    /// How many texts, numbers and flags an object has in the subtrees. One replica compares that with another's count.
    pub fn value_count(&self, object: &Value) -> usize {
        fn count(value: &Value) -> usize {
            match value {
                Value::Object(fields) => fields.values().map(count).sum(),
                Value::Array(items) => items.iter().map(count).sum(),
                other => usize::from(!other.is_null()),
            }
        }
        let own = if self.count > 0 { self.count * count(object) } else { 0 };
        own + self.fields.iter().map(|(name, inner)| inner.value_count(&object[name])).sum::<usize>()
    }
}

/// Finds the fields that both versions have, and divide among managers in different ways.
fn find_divided_differently(a: &Schema, b: &Schema, path: &FieldPath, found: &mut Vec<FieldPath>) {
    if a.list_type != b.list_type || a.atomic_map != b.atomic_map || a.kind != b.kind {
        return found.push(path.clone());
    }
    for (a, b) in [(&a.items, &b.items), (&a.additional, &b.additional)] {
        let mut inside = Vec::new();
        a.as_ref().zip(b.as_ref()).inspect(|(a, b)| find_divided_differently(a, b, path, &mut inside));
        if !inside.is_empty() || a.is_some() != b.is_some() {
            return found.push(path.clone());
        }
    }
    if a.preserve_unknown != b.preserve_unknown {
        return found.push(path.clone());
    }
    for (name, a) in &a.properties {
        b.properties.get(name).inspect(|b| find_divided_differently(a, b, &path.field(name), found));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_subtree_counts_as_often_as_it_is_named() {
        let named = ["spec.a", "spec.a", "spec.a.b", "spec.list[0].name"].map(FieldPath::from);
        let rewritten = RewrittenFields::new(Some(named.into()), &Schema::default(), &Schema::default());
        let object = json!({"spec": {"a": {"b": 1, "c": 2}, "list": [{"name": "x", "size": 3}], "other": 4}});
        assert_eq!(rewritten.value_count(&object), 2 + 2 + 1 + 2);
        for (path, is_included) in
            [("spec", true), ("spec.a.c.d", true), ("spec.list[1].size", true), ("spec.other", false)]
        {
            assert_eq!(rewritten.includes(&FieldPath::from(path)), is_included, "{path}");
        }
    }
}
