//! Refusals that there was no need for.

use crdhook_schema::json::without_blanks;
use crdhook_schema::{Typed, Version};
use serde_json::Value;

use super::identity::{Evidence, Keys};
use super::{Judge, Mistake, Wrong, object_differences, twin};
use crate::apiserver::managers::managed_schema;
use crate::scenario::{Client, Rejection, Step, Verb};

/// The guard's words for any loss.
pub(crate) const WOULD_LOSE: &str = "would lose";
/// Its words for an apply that it refuses although a CRD with one version would take it.
pub(crate) const WRONGLY_PRUNED: &str = "apply would lose";
/// Its words for list items that it cannot tell apart.
pub(crate) const AMBIGUOUS: &str = "which item is which";
/// Its words for saved data that is out of date.
const REVIVES: &str = "would lose its change";

pub(super) fn judge(judge: &mut Judge, step: &Step, version: &Version, rejection: &Rejection) -> Option<Mistake> {
    let was_valid = judge.views.get(&version.name).is_some_and(|view| version.validate(view).is_empty());
    let says = |words: &str| rejection.message.contains(words);
    let is_needless = matches!(rejection.code, 400 | 422)
        && ((step.edits_only_metadata() && was_valid && edits_another_spec(judge, step, version) != Some(true))
            || (step.client == Some(Client::Restore) && step.body == Value::Array(Vec::new()) && says(WOULD_LOSE))
            || (step.status && says(WOULD_LOSE))
            || says(WRONGLY_PRUNED)
            || says(REVIVES)
            || (says(WOULD_LOSE) && only_omits(judge, step, version) == Some(true))
            || (says(WOULD_LOSE) && hides_nothing(judge, version))
            || (says(AMBIGUOUS) && leaves_no_doubt(judge, step, version) == Some(true)));
    let wrong = if rejection.is_server_failure() { Wrong::Failed } else { is_needless.then_some(Wrong::Refused)? };
    Some(Mistake::of_object(wrong, version, rejection.message.clone()))
}

/// Whether the write is a replacement that leaves out empty values, and changes nothing else.
fn only_omits(judge: &mut Judge, step: &Step, version: &Version) -> Option<bool> {
    let views = judge.views.clone();
    let [was, is] = [judge.content(version, views.get(&version.name)?), twin::outcome(judge, step, version, &views)?];
    let only_removes = object_differences(&was, &is).iter().all(|difference| difference.actual.is_none());
    Some(step.verb == Verb::Replace && only_removes && without_blanks(&was) == without_blanks(&is))
}

/// Whether the write changes a label or an annotation that is a field of the spec in another version.
fn edits_another_spec(judge: &mut Judge, step: &Step, version: &Version) -> Option<bool> {
    let views = judge.views.clone();
    let [was, is] = [judge.content(version, views.get(&version.name)?), twin::outcome(judge, step, version, &views)?];
    Some(judge.served().any(|other| {
        let [was, is] = [&was, &is].map(|object| judge.fresh(object, other).map(|mut view| view["spec"].take()));
        was != is
    }))
}

fn hides_nothing(judge: &mut Judge, version: &Version) -> bool {
    let Some(own) = judge.views.get(&version.name).map(|view| judge.content(version, view)) else { return false };
    judge.served().all(|other| judge.fresh(&own, other) == Some(judge.content(other, &judge.views[&other.name])))
}

/// Whether the write changes lists, each only by editing items that have an identity.
fn leaves_no_doubt(judge: &mut Judge, step: &Step, version: &Version) -> Option<bool> {
    let views = judge.views.clone();
    let was = judge.content(version, views.get(&version.name)?);
    let is = match step.verb {
        Verb::Apply => judge.content(
            version,
            &Typed::new(&managed_schema(version), &was).merge(&step.whole_body(version, &judge.name)),
        ),
        _ => twin::outcome(judge, step, version, &views)?,
    };
    let lists = Evidence::of([&version.schema; 2], [&was, &is], None, Keys::default()).identified;
    let only_edits = |origins: &[Option<usize>]| origins.iter().zip(0..).all(|(origin, index)| *origin == Some(index));
    Some(!lists.is_empty() && lists.iter().all(|list| list.is_certain() && only_edits(&list.origins)))
}

impl Step {
    pub(super) fn edits_only_metadata(&self) -> bool {
        let has_only_metadata = self.body.as_object().is_some_and(|body| body.keys().all(|key| key == "metadata"));
        self.client == Some(Client::EditManagers)
            || (self.verb == Verb::Patch && self.client.is_none() && has_only_metadata)
    }
}
