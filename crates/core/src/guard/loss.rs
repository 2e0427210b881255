//! Finding the fields that an edit would lose: those that the client could not see, did not touch and did not delete.

use std::collections::HashSet;

use serde_json::Value;

use crate::conversion::pairing::{Unsure, invert, pair, pair_with_view};
use crate::conversion::{Budget, Hop, find_mut, is_entry};
use crate::schema::{FieldPath, ListType, Schema, Segment};

/// A field of another version that a write cannot keep.
pub(crate) struct Loss {
    pub version: String,
    pub path: String,
    pub reason: Reason,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reason {
    /// Keeping it would change what the client wrote.
    Conflict,
    /// It is in a list item, and the edit leaves open which item that now is.
    AmbiguousItem,
    /// Apply has pruned a field that it had just set, and the value is gone.
    Pruned,
}

impl Loss {
    /// What is wrong, and what to do about it.
    pub fn explanation(&self) -> String {
        let Self { version, path, reason } = self;
        match reason {
            Reason::Conflict => {
                format!("this write would lose {path}, which only {version} shows; make it in {version}")
            }
            Reason::AmbiguousItem => format!(
                "this write would lose {path}, which only {version} shows, since it is unclear which item is which; make \
                 it in {version}, or change one item at a time"
            ),
            Reason::Pruned => {
                format!("apply would lose {path} on its way through {version}; apply in {version}, or patch")
            }
        }
    }

    /// For a metric.
    pub fn label(&self) -> &'static str {
        match self.reason {
            Reason::Conflict => "Conflict",
            Reason::AmbiguousItem => "AmbiguousItem",
            Reason::Pruned => "Pruned",
        }
    }
}

/// An edit in one version.
pub(super) struct Edit {
    pub before: Value,
    pub after: Value,
    /// `after`, with the objects and list items put back that the client deleted outright.
    pub undeleted: Value,
}

/// One place of the target version, in each of the objects that bear on it.
#[derive(Clone, Copy)]
struct Place<'a> {
    schema: Option<&'a Schema>,
    /// Before the edit, with the hidden fields.
    full: &'a Value,
    /// After the edit, with the hidden fields that were kept.
    kept: Option<&'a Value>,
    /// The plain mappings of the client's object: before the edit, after it, and after it without its deletions.
    seen: Option<&'a Value>,
    now: Option<&'a Value>,
    undeleted: Option<&'a Value>,
}

#[derive(Default)]
struct Search {
    lost: Vec<(FieldPath, Reason)>,
    guessed: Vec<FieldPath>,
}

/// What `kept` lacks of `full`, after the edit whose `plain` mapping is given, and warnings of guesses.
pub(super) fn find(hop: &Hop, plain: &Edit, [full, kept]: [&Value; 2]) -> (Vec<Loss>, Vec<String>) {
    let (seen, now, undeleted) = (Some(&plain.before), Some(&plain.after), Some(&plain.undeleted));
    let mut search = Search::default();
    let root = Place { schema: Some(&hop.to.identities), full, kept: Some(kept), seen, now, undeleted };
    search.visit(root, &FieldPath::root(), Reason::Conflict);

    // A field that the client's view came from was not hidden, however it was spelt: losing it is the edit itself.
    let view = (!search.lost.is_empty()).then(|| hop.view(full));
    let budget = Budget::for_object(full);
    let shown = budget.bisect(&search.lost, &mut |some| {
        let mut rest = full.clone();
        some.iter().rev().for_each(|(path, _)| remove(&mut rest, path));
        Some(hop.view(&rest)) == view
    });
    let version = &hop.to.version.name;
    // If the trials ran out, some of those may be hidden after all.
    let shown: HashSet<&FieldPath> = shown.into_iter().filter(|_| !budget.is_spent()).map(|(path, _)| path).collect();
    let hidden = search.lost.iter().filter(|(path, _)| !shown.contains(path));
    let loss =
        |(path, reason): &(FieldPath, _)| Loss { version: version.clone(), path: path.to_string(), reason: *reason };
    let guesses = search.guessed.iter().map(|path| {
        format!("the edited item was taken for {path} of {version}, and keeps the fields that only {version} shows")
    });
    (hidden.map(loss).collect(), guesses.collect())
}

impl Search {
    fn visit(&mut self, place: Place, path: &FieldPath, reason: Reason) {
        let Place { schema, full, kept, seen, now, undeleted } = place;
        let is_default = schema.is_some_and(|schema| schema.default.as_ref() == Some(full));
        let is_deleted = seen.is_some() && now.is_none() && undeleted.is_some();
        if seen == Some(full)
            || is_default
            || is_deleted
            || (kept == Some(full) && (seen == now || !full.is_array() && !full.is_object()))
        {
            return;
        }
        let all = |is: fn(&Value) -> bool| [seen, now].into_iter().flatten().all(is);
        match full {
            _ if seen.is_none() && now.is_none() && kept.is_none() => self.lost.push((path.clone(), reason)),
            Value::Object(fields) if all(Value::is_object) => {
                for (name, full) in fields {
                    let [kept, seen, now, undeleted] = [kept, seen, now, undeleted].map(|object| object?.get(name));
                    if !(is_entry(schema, name) && seen.is_some() && now.is_none()) {
                        let schema = schema.and_then(|schema| schema.child(name));
                        self.visit(Place { schema, full, kept, seen, now, undeleted }, &path.field(name), reason);
                    }
                }
            }
            Value::Array(items) if all(Value::is_array) => self.items(place, items, path, reason),
            _ if seen == now => self.lost.push((path.clone(), reason)),
            _ => {}
        }
    }

    fn items(&mut self, list: Place, full: &[Value], path: &FieldPath, reason: Reason) {
        let [kept, seen, now, undeleted] = [list.kept, list.seen, list.now, list.undeleted]
            .map(|list| list.and_then(Value::as_array).map_or(&[][..], Vec::as_slice));
        let schema = list.schema.and_then(|schema| schema.items.as_deref());
        let is_keyed = list.schema.is_some_and(|schema| schema.list_type != ListType::Atomic);
        let shown_as = invert(&pair_with_view(list.schema, full, seen), full.len());
        let edit = pair(list.schema, seen, now, Unsure::LeaveUnpaired);
        let (edited_to, kept_as) = (edit.successors(), pair_with_view(list.schema, kept, now));
        let undeleted_as = pair_with_view(list.schema, undeleted, seen);
        let survives_as = pair(list.schema, full, kept, Unsure::LeaveUnpaired).successors();
        for (index, item) in full.iter().enumerate() {
            let absent = Place { schema, full: item, kept: None, seen: None, now: None, undeleted: None };
            let path = path.index(index);
            match shown_as[index].map(|shown| (shown, edited_to[shown])) {
                None if survives_as[index].is_none() => self.lost.push((path, reason)),
                None => {}
                Some((shown, Some(edited))) => {
                    let (before, after) = (&seen[shown], &now[edited]);
                    if !is_keyed && item != before && edit.is_guess[edited] {
                        self.guessed.push(path.clone());
                    }
                    let (kept, undeleted) =
                        (kept_as[edited].map(|at| &kept[at]), undeleted_as[shown].map(|at| &undeleted[at]));
                    self.visit(
                        Place { kept, seen: Some(before), now: Some(after), undeleted, ..absent },
                        &path,
                        reason,
                    );
                }
                Some((shown, None))
                    if edit.doubtful[shown] && item.is_object() && !has_twin(full, index, &survives_as) =>
                {
                    let unedited = Some(&seen[shown]);
                    self.visit(
                        Place { kept: unedited, seen: unedited, now: unedited, ..absent },
                        &path,
                        Reason::AmbiguousItem,
                    );
                }
                Some(_) => {}
            }
        }
    }
}

/// Whether all items that look alike are alike, so that it does not matter which of them went.
fn has_twin(full: &[Value], index: usize, survives_as: &[Option<usize>]) -> bool {
    (0..full.len()).any(|other| other != index && survives_as[other].is_some() && full[other] == full[index])
}

/// `after`, with the objects, lists and items of `before` that it lacks. Other values stay as they are in `after`.
pub(super) fn undeleted(before: &Value, after: &Value) -> Value {
    match (before, after) {
        (Value::Object(old), Value::Object(new)) => {
            let mut fields = new.clone();
            for (name, old) in old.iter().filter(|(_, old)| old.is_object() || old.is_array()) {
                fields.insert(name.clone(), new.get(name).map_or_else(|| old.clone(), |new| undeleted(old, new)));
            }
            fields.into()
        }
        (Value::Array(old), Value::Array(new)) => {
            let successors = pair(None, old, new, Unsure::LeaveUnpaired).successors();
            old.iter()
                .zip(successors)
                .map(|(old, at)| at.map_or_else(|| old.clone(), |at| undeleted(old, &new[at])))
                .collect()
        }
        _ => after.clone(),
    }
}

fn remove(object: &mut Value, path: &FieldPath) {
    let Some((last, parents)) = path.segments().split_last() else { return };
    match (find_mut(object, parents), last) {
        (Some(Value::Object(fields)), Segment::Field(name)) => _ = fields.remove(name),
        (Some(Value::Array(items)), &Segment::Index(index)) if index < items.len() => _ = items.remove(index),
        _ => {}
    }
}
