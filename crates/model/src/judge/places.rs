//! Comparing a version before and after a write, place by place.

use std::collections::BTreeSet;

use crdhook_schema::typed::is_entry;
use crdhook_schema::{FieldPath, Schema};
use serde_json::Value;

use super::identity::{Evidence, Keys};
use super::{Difference, LetOffs, differences, items};

/// One place in the judged version.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub schema: Option<&'a Schema>,
    /// As it was read before the write, and after.
    pub before: Option<&'a Value>,
    pub after: Option<&'a Value>,
    /// As it reads in a new object made of what the client could see before the write, and after.
    pub seen: Option<&'a Value>,
    pub now: Option<&'a Value>,
    /// As `now`, had the client deleted no object or list.
    pub undeleted: Option<&'a Value>,

    pub evidence: &'a Evidence,
    pub keys: Keys<'a>,
}

#[derive(Default)]
pub(super) struct Findings {
    pub found: Vec<Found>,
    pub let_off: LetOffs,
}

pub(super) struct Found {
    pub difference: Difference,
    /// Where the expected value stood before the write, if it was one that a new object would not have.
    pub hidden_at: Option<FieldPath>,
    /// Whether it is about which list item is which.
    pub is_pairing: bool,
}

impl Found {
    pub fn plain(difference: Difference) -> Self {
        Self { difference, hidden_at: None, is_pairing: false }
    }
}

/// `was_at` and `at` point to the place before the write and after it.
pub(super) fn visit(place: Place, [was_at, at]: [&FieldPath; 2], findings: &mut Findings) {
    let Place { schema, before, after, seen, now, undeleted, .. } = place;
    let found = &mut findings.found;
    let is_deleted = seen.is_some() && now.is_none() && after.is_none() && undeleted.is_some();
    let all = |is: fn(&Value) -> bool| [before, after, seen, now].into_iter().flatten().all(is);
    if is_deleted || (seen == now && before == after) {
        return;
    }
    if before == seen {
        found.extend(differences(now, after, at).into_iter().map(Found::plain));
    } else if seen == now && (before.is_none() || after.is_none() || !all(Value::is_object)) {
        found.extend(differences(before, after, at).into_iter().map(|difference| {
            let hidden_at = Some(was_at.join(&difference.path[at.len()..]));
            Found { difference, hidden_at, is_pairing: false }
        }));
    } else if all(Value::is_object) {
        let objects = [before, after, seen, now].into_iter().flatten().filter_map(Value::as_object);
        for name in objects.flat_map(|object| object.keys()).collect::<BTreeSet<_>>() {
            let [before, after, seen, now, undeleted] =
                [before, after, seen, now, undeleted].map(|object| object?.get(name));
            // Deleting a map's entry deletes what is hidden inside it.
            let undeleted = if is_entry(schema, name) { seen } else { undeleted };
            let schema = schema.and_then(|schema| schema.child(name));
            let place = Place { schema, before, after, seen, now, undeleted, ..place };
            visit(place, [&was_at.field(name), &at.field(name)], findings);
        }
    } else if all(Value::is_array) {
        items::visit(place, [was_at, at], findings, visit);
    } else {
        found.extend(differences(now, after, at).into_iter().map(Found::plain));
    }
}
