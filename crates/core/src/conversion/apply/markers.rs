//! Which fields need a *marker*: an annotation that saves nothing new, and gives apply a path to remove.
//!
//! To drop a field, the API server converts the object with and without it to each manager's version, removes the paths
//! that only the first has, and converts the rest back. It does not notice a changed value or a new path. So a field is
//! pruned exactly only if it has a path of its own over there, which depends on no other field. A field that is merely
//! copied or saved has one. A field that the mapping rewrites does not, and gets a marker.

use crdhook_schema::{Schema, Segment, Typed, path};
use serde_json::Value;
// Hashing paths with the standard hasher took an eighth of a conversion.
use ahash::{HashSet, HashSetExt};

use crate::conversion::annotations::change::{Change, State};
use crate::conversion::annotations::diff::{Granularity, diff, diff_within};
use crate::conversion::annotations::list::Annotation;
use crate::conversion::lens::hop::Hop;
use crate::conversion::lens::rewritten::RewrittenFields;

impl RewrittenFields {
    /// Adds markers to the changes that are saved for `source`, which comes back as `view` without them. Where space is
    /// short, it spares the fields that `copy`, the converted object, has at the same path.
    pub fn add_markers<'a>(
        &self,
        saved: &mut Vec<Change<'a>>,
        schema: &Schema,
        [source, copy, view]: [&'a Value; 3],
        granularity: impl Fn(&str) -> Option<Granularity>,
    ) {
        let mut metadata = source.get("metadata").cloned().unwrap_or_default();
        for map in metadata.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()) {
            map.as_object_mut().map(serde_json::Map::clear);
        }
        let nothing = Value::from_iter([("metadata", metadata)]);
        let changes_from = |other, wanted| {
            let granularity = |field: &str| granularity(field).filter(|&granularity| granularity == wanted);
            // Each field that does not come back has its annotation already, unless it is in a list that is saved whole.
            let is_saved = |path: &[Segment]| {
                wanted == Granularity::Fields
                    && path.iter().all(|step| step.name().is_some())
                    && path::find(view, path).is_none()
            };
            diff_within(&|path| self.includes(path) && !is_saved(path), schema, source, other, granularity)
        };
        let mut markers = changes_from(&nothing, Granularity::Fields);
        markers.extend(changes_from(copy, Granularity::Structs));
        markers.retain(|marker| marker.state != State::Absent);

        // An item's marker makes the item, which its `Shown` change would not.
        let made = markers.iter().filter(|marker| marker.state == State::Present && path::is_item(&marker.path));
        let made: HashSet<_> = made.map(|marker| &marker.path).collect();
        saved.retain(|change| change.state != State::Shown || !made.contains(&change.path));
        let mut taken = HashSet::with_capacity(saved.len());
        taken.extend(saved.iter().filter(|change| self.includes(&change.path)).map(key));
        markers.retain(|marker| !taken.contains(&key(marker)));
        saved.extend(markers);
    }
}

impl Hop<'_> {
    /// Markers for the fields of `source` that have their defaults. Saved data may say that the target version lacks such
    /// a field, which then has only an annotation there. A copy that apply has stripped of that data needs the same one.
    pub(crate) fn markers_of_defaults(&self, source: &Value) -> Vec<Annotation<'static>> {
        if self.from.defaults.is_empty() {
            return Vec::new();
        }
        let (schema, mut bare) = (self.from.schema(), source.clone());
        Typed::new(schema, source).walk(&mut |at, Typed { schema, value }| {
            if path::is_field(at) && schema.is_some_and(|schema| schema.default.as_ref() == Some(value)) {
                path::remove(&mut bare, at);
            }
            schema.is_some()
        });
        let markers = diff(schema, source, &bare, |field| self.saves(field).then_some(Granularity::Fields));
        markers.iter().map(|marker| self.from.format.write(marker)).collect()
    }
}

/// Two changes with the same key would take the same annotation.
fn key<'c, 'a>(change: &'c Change<'a>) -> (&'c [Segment<'a>], bool) {
    (&change.path, matches!(change.state, State::Order(_)))
}
