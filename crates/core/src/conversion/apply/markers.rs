//! Which fields need a *marker*: an annotation that saves nothing new, and gives apply a path to remove.
//!
//! To drop a field, the API server converts the object with and without it to each manager's version, removes the paths
//! that only the first has, and converts the rest back. It does not notice a changed value or a new path. So a field is
//! pruned exactly only if it has a path of its own over there, which depends on no other field. A field that is merely
//! copied or saved has one. Any other is *entangled*, and gets a marker.

use crdhook_schema::{FieldPath, Schema, Segment};
use serde_json::Value;
// Hashing paths with the standard hasher took an eighth of a conversion.
use ahash::HashSet;

use crate::conversion::annotations::change::{Change, State};
use crate::conversion::annotations::diff::{Grain, diff_within};

/// The subtrees, in either of two versions, that hold entangled fields. They are named down to the first list.
pub(crate) struct Entangled(Vec<Vec<String>>);

impl Entangled {
    /// `rewritten` is what the mapping says of itself. If it says nothing, any field may be entangled.
    pub fn new(rewritten: Option<Vec<FieldPath>>, older: &Schema, newer: &Schema) -> Self {
        let Some(rewritten) = rewritten else { return Self(vec![Vec::new()]) };
        let name = |segment: &Segment| segment.name().map(String::from);
        let mut subtrees = rewritten.iter().map(|path| path.iter().map_while(name).collect()).collect();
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

    /// Adds markers to the changes that are saved for `source`. Where space is short, it spares the fields that `copy`,
    /// the converted object, has at the same path.
    pub fn add_markers<'a>(
        &self,
        saved: &mut Vec<Change<'a>>,
        schema: &Schema,
        [source, copy]: [&'a Value; 2],
        grain: impl Fn(&str) -> Option<Grain>,
    ) {
        let mut metadata = source.get("metadata").cloned().unwrap_or_default();
        for map in metadata.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()) {
            map.as_object_mut().map(serde_json::Map::clear);
        }
        let nothing = Value::from_iter([("metadata", metadata)]);
        let changes_from = |other, wanted| {
            let grain = |field: &str| grain(field).filter(|&grain| grain == wanted);
            diff_within(&|path| self.includes(path), schema, source, other, grain)
        };
        let mut markers = changes_from(&nothing, Grain::Fields);
        markers.extend(changes_from(copy, Grain::Structs));
        markers.retain(|marker| marker.state != State::Absent);

        // An item's marker makes the item, which its `Shown` change would not.
        let is_item = |change: &Change| change.path.last().is_some_and(|last| last.name().is_none());
        let made = markers.iter().filter(|marker| marker.state == State::Present && is_item(marker));
        let made: HashSet<_> = made.map(|marker| &marker.path).collect();
        saved.retain(|change| change.state != State::Shown || !made.contains(&change.path));
        let taken: HashSet<_> = saved.iter().filter(|change| self.includes(&change.path)).map(key).collect();
        markers.retain(|marker| !taken.contains(&key(marker)));
        saved.extend(markers);
    }
}

/// Two changes with the same key would take the same annotation.
fn key<'c, 'a>(change: &'c Change<'a>) -> (&'c [Segment<'a>], bool) {
    (&change.path, matches!(change.state, State::Order(_)))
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
