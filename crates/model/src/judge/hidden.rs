//! Another version than the client's: what the edit reaches must follow it, and everything else must stay as it was.

use crdhook_schema::json::{is_blank, is_scalar};
use crdhook_schema::path::find_or_make;
use crdhook_schema::{FieldPath, Schema, Version};
use serde_json::Value;

use super::identity::{Evidence, Keys};
use super::items::is_keyless;
use super::places::visit;
use super::{Difference, Findings, Found, Judge, LetOff, Mistake, Place, Views, Wrong, differences};
use crate::scenario::Step;

/// Judges `version` by what became of `source`. `None` if the backend will not say how a new object reads.
pub(super) fn judge(
    judge: &mut Judge,
    step: &Step,
    source: &Version,
    version: &Version,
    views: &Views,
) -> Option<Vec<Mistake>> {
    let [was, before] =
        [source, version].map(|version| views.get(&version.name).map(|view| judge.content(version, view)));
    let [is, after] = [source, version].map(|version| judge.content(version, &judge.views[&version.name]));
    let is_edit = was.as_ref() != Some(&is);
    let mut findings = Findings::default();
    if is_edit {
        let mut now = judge.fresh(&is, version)?;
        let (mut seen, undeleted) = match &was {
            Some(was) => (Some(judge.fresh(was, version)?), judge.fresh(&undeleted(was, &is), version)),
            None => (None, None),
        };
        if let (Some(seen), Some(was), Some(before)) = (&mut seen, &was, &before) {
            add_keyless_items(&version.schema, [seen, &mut now], [was, &is], before);
        }
        let [before, after, seen, now, undeleted] =
            [before.as_ref(), Some(&after), seen.as_ref(), Some(&now), undeleted.as_ref()];
        let patch = Some(&step.body).filter(|body| body.is_array() && source.name == step.version);
        let keys = Keys { versions: &judge.crd.versions, declared: &judge.keys };
        let evidence = &was
            .as_ref()
            .map(|was| Evidence::of([&source.schema, &version.schema], [was, &is], patch, keys))
            .unwrap_or_default();
        let root = Place { schema: Some(&version.schema), before, after, seen, now, undeleted, evidence, keys };
        visit(root, [&FieldPath::root(); 2], &mut findings);
    } else {
        findings
            .found
            .extend(differences(before.as_ref(), Some(&after), &FieldPath::root()).into_iter().map(Found::plain));
    }

    judge.let_off.append(&mut findings.let_off);
    findings.found.retain(|found| !judge.is_harmless(version, &found.difference));
    let mut mistakes = Vec::new();
    for Found { difference, hidden_at, is_pairing } in findings.found {
        // What the client's view comes from is not hidden, however it is spelt, and may change with the view.
        let is_part_of_the_edit = hidden_at.as_ref().is_some_and(|at| match (&difference.expected, &before) {
            (Some(_), Some(before)) => judge.shows_in(source, before, at),
            _ => judge.shows_in(source, &after, &difference.path),
        });
        judge.let_off.extend(is_part_of_the_edit.then_some(LetOff::ShownToTheClient));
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
        let Some(place) = find_or_make(&mut mended, &difference.path) else { return false };
        *place = difference.expected.clone().unwrap_or_default();
        self.fresh(&mended, viewer) == self.fresh(object, viewer)
    }
}

/// A new object has none of the items whose keys the client's version lacks, though the one that is `held` may. Where
/// the client has a list of them at the same path, that stands in.
fn add_keyless_items(schema: &Schema, [seen, now]: [&mut Value; 2], [was, is]: [&Value; 2], held: &Value) {
    for (name, child) in &schema.properties {
        let (Some(seen), Some(now)) = (seen.get_mut(name), now.get_mut(name)) else { continue };
        let is_keyless =
            |list: &Value| list.as_array().is_some_and(|items| items.iter().all(|it| is_keyless(Some(child), it)));
        if is_keyless(&was[name]) && is_keyless(&is[name]) && seen.get(0).is_none() && held[name].get(0).is_some() {
            (*seen, *now) = (was[name].clone(), is[name].clone());
        } else {
            add_keyless_items(child, [seen, now], [&was[name], &is[name]], &held[name]);
        }
    }
}

/// `is`, with the objects and lists that the client deleted. To leave out an empty one, as Go does, deletes nothing.
fn undeleted(was: &Value, is: &Value) -> Value {
    match (was, is) {
        (Value::Object(old), Value::Object(new)) => {
            let is_parent = |old: &Value| !is_scalar(old);
            let parents =
                old.iter().filter(|(name, old)| is_parent(old) && (new.contains_key(*name) || !is_blank(old)));
            let kept =
                parents.map(|(name, old)| (name.clone(), new.get(name).map_or(old.clone(), |new| undeleted(old, new))));
            Value::Object(new.clone().into_iter().chain(kept).collect())
        }
        (Value::Array(_), Value::Array(_)) => was.clone(),
        _ => is.clone(),
    }
}
