//! The lists that will need an `identities` line: their items have a field that the other version lacks, and no keys.

use std::collections::BTreeSet;

use crdhook_core::conversion::{identities_line, lacks_identity};
use crdhook_schema::{FieldPath, ListType, Segment, Version};

use super::spot::Spot;

/// `hidden` are the fields of `version` that `other` lacks.
pub(super) fn missing(version: &Version, other: &Version, hidden: &[Spot]) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for spot in hidden {
        let (mut path, mut schemas) = (FieldPath::root(), [Some(&version.schema), Some(&other.schema)]);
        for step in spot.path.iter() {
            if let Segment::Field(name) = step {
                (path, schemas) = (path.field(name.as_ref()), schemas.map(|schema| schema?.child(name)));
                continue;
            }
            let has_keys_there = schemas[1].is_some_and(|list| matches!(list.list_type, ListType::Map(_)));
            if schemas[0].is_some_and(lacks_identity) && !has_keys_there {
                lines.insert(identities_line(&version.name, &path, &[]));
            }
            schemas = schemas.map(|schema| schema?.items.as_deref().or(schema?.additional.as_deref()));
            path = path.key("*");
        }
    }
    lines
}
