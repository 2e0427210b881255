//! Another version than the client's: what the edit reaches must follow it, and everything else must stay as it was.

use crdhook_core::schema::Version;
use serde_json::Value;

use super::places::{Found, Place, visit};
use super::{Difference, Judge, Mistake, Views, Wrong, differences};

/// Judges `version` by what became of `source`. `None` if the backend will not say how a new object reads.
pub(super) fn judge(judge: &mut Judge, source: &Version, version: &Version, views: &Views) -> Option<Vec<Mistake>> {
    let [was, before] =
        [source, version].map(|version| views.get(&version.name).map(|view| judge.content(version, view)));
    let [is, after] = [source, version].map(|version| judge.content(version, &judge.views[&version.name]));
    let is_edit = was.as_ref() != Some(&is);
    let mut found = Vec::new();
    if is_edit {
        let now = judge.fresh(&is, version)?;
        let (seen, undeleted) = match &was {
            Some(was) => (Some(judge.fresh(was, version)?), judge.fresh(&undeleted(was, &is), version)),
            None => (None, None),
        };
        let [before, after, seen, now, undeleted] =
            [before.as_ref(), Some(&after), seen.as_ref(), Some(&now), undeleted.as_ref()];
        visit(Place { schema: Some(&version.schema), before, after, seen, now, undeleted }, ["", ""], &mut found);
    } else {
        found.extend(differences(before.as_ref(), Some(&after), "").into_iter().map(Found::plain));
    }

    let mut mistakes = Vec::new();
    for Found { difference, hidden_at, is_pairing } in found {
        // What the client's view comes from is not hidden, however it is spelt, and may change with the view.
        let is_part_of_the_edit = hidden_at.as_ref().is_some_and(|at| match (&difference.expected, &before) {
            (Some(_), Some(before)) => judge.shows_in(source, before, at),
            _ => judge.shows_in(source, &after, &difference.pointer),
        });
        if is_part_of_the_edit || (is_edit && judge.is_default(version, &difference, [before.as_ref(), Some(&after)])) {
            continue;
        }
        let wrong = match (&difference.expected, &difference.actual) {
            (_, None) => Wrong::Lost,
            (None, _) if !is_pairing => Wrong::Invented,
            _ => Wrong::Misplaced,
        };
        let conflicts = is_edit && !judge.could_stand(source, &after, &difference);
        let mistake = Mistake::of_field(wrong, version, &difference);
        mistakes.push(Mistake { needs_guard: mistake.needs_guard || is_pairing || conflicts, ..mistake });
        if mistakes.len() == 3 {
            break;
        }
    }
    Some(mistakes)
}

impl Judge<'_> {
    /// Whether the expected value could stand in the object with no change to what a client of `viewer` sees.
    fn could_stand(&mut self, viewer: &Version, object: &Value, difference: &Difference) -> bool {
        let mut mended = object.clone();
        let mut place = &mut mended;
        for token in Difference::names(&difference.pointer) {
            place = match token.parse::<usize>() {
                Ok(index) if place.get(index).is_some() => &mut place[index],
                Err(_) if place.is_object() || place.is_null() => &mut place[token],
                _ => return false,
            };
        }
        *place = difference.expected.clone().unwrap_or_default();
        self.fresh(&mended, viewer) == self.fresh(object, viewer)
    }
}

fn undeleted(was: &Value, is: &Value) -> Value {
    match (was, is) {
        (Value::Object(old), Value::Object(new)) => {
            let parents = old.iter().filter(|(_, old)| old.is_object() || old.is_array());
            let kept =
                parents.map(|(name, old)| (name.clone(), new.get(name).map_or(old.clone(), |new| undeleted(old, new))));
            Value::Object(new.clone().into_iter().chain(kept).collect())
        }
        (Value::Array(_), Value::Array(_)) => was.clone(),
        _ => is.clone(),
    }
}
