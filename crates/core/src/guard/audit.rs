//! The check that ends every write. It takes the other version as conversion will give it, and asks of each hidden value
//! that it is still at its own place or that the client provably removed that place, and that none has appeared elsewhere.

use std::collections::HashSet;

use crdhook_schema::fields::{self, side_by_side};
use crdhook_schema::json::is_scalar;
use crdhook_schema::typed::is_entry;
use crdhook_schema::{FieldPath, Schema, path};
use serde_json::Value;

use super::loss::{Loss, Reason};
use crate::conversion::rebase::origins::{invert, origins};
use crate::conversion::rebase::pairing::Evidence;
use crate::conversion::{Budget, Hop};

/// An edit in one version.
#[derive(Clone, Copy)]
pub(super) struct Edit<'a> {
    pub before: &'a Value,
    pub after: &'a Value,
    /// `after`, with the objects and list items put back that the client deleted outright.
    pub undeleted: &'a Value,
}

#[derive(Default)]
pub(super) struct Audit {
    pub losses: Vec<Loss>,
    /// Whether a value has changed that the client saw only in another spelling, or as a stand-in.
    pub replaces_an_exact_value: bool,
}

/// One place of the target version, in each of the objects that bear on it.
#[derive(Clone, Copy, Default)]
struct Place<'a> {
    schema: Option<&'a Schema>,
    /// With the hidden fields: before the edit, and after it.
    full: Option<&'a Value>,
    kept: Option<&'a Value>,
    /// The plain mappings of the client's object: before the edit, after it, and after it without its deletions.
    seen: Option<&'a Value>,
    now: Option<&'a Value>,
    undeleted: Option<&'a Value>,
}

struct Search<'a, 'e> {
    evidence: &'a Evidence<'e>,
    lost: Vec<(FieldPath, Reason)>,
    revived: Vec<FieldPath>,
    has_replaced: bool,
}

/// Holds `kept` to `full`, after the edit whose `plain` mapping is given.
pub(super) fn audit(hop: &Hop, plain: Edit, [full, kept]: [&Value; 2], evidence: &Evidence) -> Audit {
    let [seen, now, undeleted] = [plain.before, plain.after, plain.undeleted].map(Some);
    let mut search = Search { evidence, lost: Vec::new(), revived: Vec::new(), has_replaced: false };
    let root = Place { schema: Some(&hop.to.identities), full: Some(full), kept: Some(kept), seen, now, undeleted };
    search.visit(root, &FieldPath::root(), &Reason::Conflict);

    // A field that the client's view came from was not hidden, however it was spelt: losing it is the edit itself.
    let view = (!search.lost.is_empty()).then(|| hop.view(full));
    let budget = Budget::for_object(full);
    let conflicts = Vec::from_iter(search.lost.iter().filter(|(_, reason)| *reason == Reason::Conflict));
    let shown = budget.bisect(&conflicts, &mut |some| {
        let mut rest = full.clone();
        some.iter().rev().for_each(|(path, _)| _ = path::remove(&mut rest, path));
        Some(hop.view(&rest)) == view
    });
    // If the trials ran out, some of those may be hidden after all.
    let shown: HashSet<&FieldPath> = shown.into_iter().filter(|_| !budget.is_spent()).map(|(path, _)| path).collect();
    let hidden = search.lost.iter().filter(|(path, _)| !shown.contains(path)).cloned();
    let loss =
        |(path, reason): (FieldPath, _)| Loss { version: hop.to.version.name.clone(), path: path.to_string(), reason };
    let revived = search.revived.into_iter().map(|path| (path, Reason::Revived));
    let replaces_an_exact_value = search.has_replaced || !shown.is_empty();
    Audit { losses: hidden.chain(revived).map(loss).collect(), replaces_an_exact_value }
}

impl Place<'_> {
    /// Whether the edit has left this place alone, or nothing that was hidden in it is to stay.
    fn is_plainly_right(self) -> bool {
        let Self { full, kept, seen, now, undeleted, .. } = self;
        let is_deleted = seen.is_some() && now.is_none() && undeleted.is_some();
        (seen == now && kept == full) || (kept == now && (is_deleted || seen == full))
    }
}

impl Search<'_, '_> {
    fn visit(&mut self, place: Place, path: &FieldPath, reason: &Reason) {
        let Place { schema, full, kept, seen, now, undeleted } = place;
        let is_default = |value: Option<&Value>| value.is_some() && schema.and_then(|it| it.default.as_ref()) == value;
        let all = |is: fn(&Value) -> bool| [full, kept, seen, now].into_iter().flatten().all(is);
        if place.is_plainly_right() {
            return;
        }
        if [kept, seen, now] == [None; 3] {
            self.lost.extend((!is_default(full)).then(|| (path.clone(), reason.clone())));
        } else if all(Value::is_object) {
            for (name, [full, kept, now, seen]) in side_by_side([full, kept, now, seen]) {
                let undeleted =
                    if is_entry(schema, name) { seen } else { undeleted.and_then(|it| fields::get(it, name)) };
                let schema = schema.and_then(|schema| schema.child(name));
                let place = Place { schema, full, kept, seen, now, undeleted };
                if !place.is_plainly_right() {
                    self.visit(place, &path.field(name), reason);
                }
            }
        } else if all(Value::is_array) {
            self.items(place, path, reason);
        } else if seen == full && kept.is_none() {
            // Nothing was hidden here. The value is in an item that this version cannot name.
        } else if seen == now && full.is_some() && !is_default(full) {
            self.lost.push((path.clone(), reason.clone()));
        } else if kept != now && kept != full && !is_default(kept) {
            self.revived.push(path.clone());
        } else {
            self.has_replaced |= full.is_some() && kept != full && !is_default(full);
        }
    }

    fn items(&mut self, list: Place, path: &FieldPath, reason: &Reason) {
        let [full, kept, seen, now, undeleted] = [list.full, list.kept, list.seen, list.now, list.undeleted]
            .map(|list| list.and_then(Value::as_array).map_or(&[][..], Vec::as_slice));
        let item = Place { schema: list.schema.and_then(|schema| schema.items.as_deref()), ..Place::default() };
        let (behind_seen, behind_now) = (origins(list.schema, full, seen), origins(list.schema, kept, now));
        let edit = self.evidence.pair(list.schema, seen, now);
        let undeleted_as = self.evidence.pair(list.schema, seen, undeleted).successors();
        let (successors, survivors) = (edit.successors(), HashSet::<&Value>::from_iter(kept));
        let hidden = invert(&behind_seen, full.len()).into_iter().zip(0..).filter(|(shown, _)| shown.is_none());
        let hidden = Vec::from_iter(hidden.map(|(_, index): (_, usize)| index));
        let surfaced = Evidence::none().pair(list.schema, full, kept);
        let surfaced_as = surfaced.successors();
        let was_hidden = |at: usize| surfaced.origin[at].filter(|index| hidden.binary_search(index).is_ok());
        let is_gone = |&&index: &&usize| !survivors.contains(&full[index]) && surfaced_as[index].is_none();
        self.lost.extend(hidden.iter().filter(is_gone).map(|&index| (path.index(index), reason.clone())));

        for (shown, index) in behind_seen.iter().enumerate().filter_map(|(shown, index)| Some((shown, (*index)?))) {
            let (path_of_item, item) =
                (path.index(index), Place { full: Some(&full[index]), seen: Some(&seen[shown]), ..item });
            // What is lost if only the shown part of the item remains.
            let bare = Place { kept: item.seen, now: item.seen, ..item };
            match successors[shown] {
                // The edit has given it the keys of a hidden item, which takes its place.
                Some(edited) if surfaced_as[index].is_none() && behind_now[edited].and_then(was_hidden).is_some() => {
                    self.visit(bare, &path_of_item, reason)
                }
                Some(edited) => {
                    let (kept, undeleted) =
                        (behind_now[edited].map(|at| &kept[at]), undeleted_as[shown].map(|at| &undeleted[at]));
                    self.visit(Place { kept, now: Some(&now[edited]), undeleted, ..item }, &path_of_item, reason);
                }
                None if edit.doubtful[shown] && !survivors.contains(&full[index]) => {
                    let reason = Reason::AmbiguousItem { list: path.clone(), fields: telling_fields(seen) };
                    self.visit(bare, &path_of_item, &reason);
                }
                // The client did not delete it. Its edit has taken the item out of this list.
                None if undeleted_as[shown].is_none() && !edit.doubtful[shown] => {
                    self.visit(bare, &path_of_item, reason)
                }
                None => {}
            }
        }
        for (added, at) in behind_now.iter().enumerate().filter_map(|(added, at)| Some((added, (*at)?))) {
            // A client that writes the keys of a hidden item edits that item.
            let was = was_hidden(at);
            if edit.origin[added].is_none() || was.is_some() {
                let (full, kept, now) = (was.map(|index| &full[index]), Some(&kept[at]), Some(&now[added]));
                self.visit(Place { full, kept, now, ..item }, &path.index(was.unwrap_or(at)), reason);
            }
        }
    }
}

/// A field that tells these items apart, or else all the texts that they have.
fn telling_fields(items: &[Value]) -> Vec<String> {
    let fields = items.iter().filter_map(Value::as_object).flatten().filter(|(_, value)| is_scalar(value));
    let mut fields = Vec::from_iter(fields.map(|(name, value)| (!value.is_string(), name.clone())));
    fields.sort();
    fields.dedup();
    let is_telling =
        |name: &String| HashSet::<&Value>::from_iter(items.iter().map(|item| &item[name])).len() == items.len();
    match fields.iter().find(|(_, name)| is_telling(name)) {
        Some((_, name)) => vec![name.clone()],
        None => fields.into_iter().filter(|(is_setting, _)| !is_setting).map(|(_, name)| name).collect(),
    }
}
