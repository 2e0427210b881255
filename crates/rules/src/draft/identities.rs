//! The lists that will need an `identities` line: their items have a field that the other version lacks, and no keys.

use std::collections::BTreeSet;

use crdhook_core::conversion::{identities_line, lacks_identity};
use crdhook_schema::{ListType, Segment, Version};

use super::spot::Spot;

/// `hidden` are the fields of `version` that `other` lacks.
pub(super) fn missing(version: &Version, other: &Version, hidden: &[Spot]) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for path in hidden.iter().map(|spot| spot.path.generalized()) {
        for list in (0..path.len()).filter(|&depth| path[depth] == Segment::Each).map(|depth| &path[..depth]) {
            let has_keys_there = other.schema.at(list).is_some_and(|list| matches!(list.list_type, ListType::Map(_)));
            if version.schema.at(list).is_some_and(lacks_identity) && !has_keys_there {
                lines.insert(identities_line(&version.name, &list.into(), &[]));
            }
        }
    }
    lines
}
