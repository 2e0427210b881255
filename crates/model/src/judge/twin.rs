//! The client's own version: a write must give what it would in a twin CRD that has only that version.

use std::collections::BTreeMap;

use crdhook_schema::compare::leaves;
use crdhook_schema::json::is_blank;
use crdhook_schema::path::{self, find, find_mut, root};
use crdhook_schema::typed::ownable_fields;
use crdhook_schema::write::Write;
use crdhook_schema::{FieldPath, FieldSet, Path, Schema, Segment, Typed, Version};
use serde_json::{Value, json};

use super::{Difference, Judge, LetOff, Mistake, Views, Wrong, object_differences};
use crate::apiserver::managers::{Manager, managed_schema};
use crate::apiserver::{decoded, scaled};
use crate::scenario::{Client, Step, Verb, json_patched, last_applied, merge_patch, with_deletions};

pub(super) fn judge(judge: &mut Judge, step: &Step, version: &Version, before: &Views) -> Option<Vec<Mistake>> {
    let live = before.get(&version.name).map(|view| judge.content(version, view));
    let mut actual = judge.content(version, &judge.views[&version.name]);
    let mut expected = outcome(judge, step, version, before)?;
    let applies = step.verb == Verb::Apply || step.client == Some(Client::KubectlApply);
    let wrong = if applies && live.is_some() { Wrong::Pruning } else { Wrong::NotAsWritten };
    let whole = actual.clone();
    if wrong == Wrong::Pruning && expected != actual {
        // Whether an emptied parent stays differs between releases of Kubernetes.
        [&mut expected, &mut actual].into_iter().for_each(|object| drop_empty_parents(Some(&version.schema), object));
        judge.let_off.extend((expected == actual).then_some(LetOff::EmptyParent));
    }
    let mut found = object_differences(&expected, &actual);
    found.retain(|difference| !judge.is_harmless(version, difference));
    found.retain(|difference| {
        let was = live.as_ref().and_then(|live| find(live, &difference.path));
        if difference.expected.is_none()
            && was.is_some_and(is_blank)
            && difference.actual.as_ref().is_some_and(is_blank)
        {
            judge.let_off.insert(LetOff::OmittedEmptyValue);
            return false;
        }
        // `actual` may have been tidied, and an empty list in it may be the default's or the client's.
        let untidied = Difference { actual: find(&whole, &difference.path).cloned(), ..difference.clone() };
        ![difference, &untidied].iter().any(|it| judge.is_default(version, it, [live.as_ref(), Some(&whole)]))
    });
    Some(found.iter().map(|difference| Mistake::of_field(wrong, version, difference)).collect())
}

/// What the twin would store, if it had no defaulters.
pub(super) fn outcome(judge: &mut Judge, step: &Step, version: &Version, before: &Views) -> Option<Value> {
    let live = before.get(&version.name).map(|view| judge.content(version, view));
    let body = step.whole_body(version, &judge.name);
    let written = match (step.verb, &live) {
        (_, Some(live)) if step.client == Some(Client::EditManagers) => live.clone(),
        (_, Some(live)) if step.client == Some(Client::KubectlApply) => {
            kubectl_applied(judge, version, last_applied(&before[&version.name]), [live, &body])?
        }
        (_, Some(live)) if body.is_array() => json_patched(live, &body).ok()?,
        (Verb::Patch, Some(live)) => merge_patch(live, &body),
        (Verb::Scale, Some(live)) => scaled(version, live, &body),
        (Verb::Apply, Some(live)) => {
            let actual = judge.content(version, &judge.views[&version.name]);
            applied(judge, step, version, before, [live, &body, &actual])?
        }
        _ => body,
    };
    let stored = Write { is_status: step.status, ..Write::new(version, live.as_ref()) }.confined(written);
    Some(judge.content(version, &decoded(version, stored)))
}

/// The twin's result of client-side apply. A manifest that was last applied in another version counts as what it
/// converts to, and takes with it only what it has set.
fn kubectl_applied(
    judge: &mut Judge,
    version: &Version,
    last: Option<Value>,
    [live, body]: [&Value; 2],
) -> Option<Value> {
    let last = last.unwrap_or_default();
    let mut body = body.clone();
    body["metadata"]["annotations"] = body["metadata"]["annotations"].as_object().cloned().unwrap_or_default().into();
    let patched = |last: &Value| merge_patch(live, &with_deletions(body.clone(), last));
    let earlier = last["apiVersion"].as_str().and_then(|name| judge.crd.version(name));
    let Some(earlier) = earlier.filter(|earlier| earlier.name != version.name) else { return Some(patched(&last)) };
    let (spelt, last) = (last.clone(), judge.content(earlier, &last));
    let mut bare = last.clone();
    let is_content = |at: &FieldPath| *at != "metadata.name".into();
    leaves(&last).iter().filter(|at| is_content(at)).for_each(|at| _ = path::remove(&mut bare, at));
    (bare["apiVersion"], bare["kind"]) = (last["apiVersion"].clone(), last["kind"].clone());
    let bare = judge.content(earlier, &bare);
    let (had, defaults) = (judge.fresh(&last, version)?, judge.fresh(&bare, version)?);
    let actual = judge.content(version, &judge.views[&version.name]);
    let mut written = patched(&with_paths_of(spelt, &had));

    for at in leaves(&had).into_iter().filter(|at| is_content(at) && find(&body, at).is_none()) {
        let (Some(set), Some(held)) = (find(&had, &at), find(&written, &at).cloned()) else { continue };
        let is_certain = find(&defaults, &at).is_none() && (!set.is_array() || *set == held);
        match find(&actual, &at).filter(|_| !is_certain) {
            Some(stayed) => {
                judge.let_off.extend((find(&defaults, &at) != Some(stayed)).then_some(LetOff::NoExactTranslation));
                find_mut(&mut written, &at).into_iter().for_each(|place| *place = stayed.clone());
            }
            None => _ = path::remove(&mut written, &at),
        }
    }
    Some(written)
}

/// `value` without the fields that `model` lacks.
fn with_paths_of(mut value: Value, model: &Value) -> Value {
    if let (Value::Object(fields), true) = (&mut value, model.is_object()) {
        fields.retain(|name, _| model.get(name).is_some());
        fields.iter_mut().for_each(|(name, field)| *field = with_paths_of(field.take(), &model[name]));
    }
    value
}

pub(super) fn default_at<'s>(root: &'s Schema, path: &[Segment]) -> Option<&'s Value> {
    root.at(path)?.default.as_ref()
}

/// The twin's result of an apply. A dropped field that another version's manager may need can stay or go, and is taken to
/// do as it does in `actual`.
fn applied(
    judge: &mut Judge,
    step: &Step,
    version: &Version,
    before: &Views,
    [live, body, actual]: [&Value; 3],
) -> Option<Value> {
    let schema = managed_schema(version);
    let merged = Typed::new(&schema, live).merge(body);
    let subresource = if step.status { "status" } else { "" };
    let is_applier =
        |manager: &Manager| manager.applies && manager.name == step.manager && manager.subresource == subresource;
    let (last, others): (Vec<_>, Vec<_>) = Manager::all_of(&before[&version.name]).into_iter().partition(is_applier);
    let Some(last) = last.first() else { return Some(merged) };
    let mut owned: BTreeMap<&str, FieldSet> = BTreeMap::new();
    others.iter().for_each(|other| owned.entry(&other.api_version).or_default().extend(other.owns.iter().cloned()));

    let [certain, possible] = match last.api_version == version.api_version {
        true => [last.owns.clone(), last.owns.clone()],
        false => translated(judge, last, owned.get(last.api_version.as_str()), version, before)?,
    };
    let mut kept = Typed::new(&schema, body).to_field_set();
    kept.extend(owned.remove(version.api_version.as_str()).into_iter().flatten());
    let kept = kept.with_named_parents(&schema);
    let [mut certain, possible] = [certain, possible].map(|had| &had.with_named_parents(&schema) - &kept);

    let unshared = certain.clone();
    // An annotation that another version's manager owns is the same one here, unless a rule makes it a field.
    let shared: FieldSet =
        owned.values().flat_map(|set| set.iter()).filter(|path| root(path) == "metadata").cloned().collect();
    certain = &certain - &shared.with_named_parents(&schema);

    let smallest = judge.content(version, &Typed::new(&schema, &merged).remove(&possible));
    for (api_version, owns) in owned {
        let Some(other) = judge.crd.version(api_version) else { continue };
        let (with, without, schema) =
            (judge.fresh(&merged, other)?, judge.fresh(&smallest, other)?, managed_schema(other));
        let (with, without) = (ownable_fields(&schema, &with), ownable_fields(&schema, &without));
        let gone: FieldSet = with
            .iter()
            .filter(|(path, value)| {
                without.get(*path) != Some(value) || (value.is_some() && **value == default_at(&schema, path))
            })
            .map(|(path, _)| path.to_static())
            .collect();
        // A new object lacks an item's hidden keys, and so has the item's values at other paths than their owners know.
        let held = before.get(&other.name).map(|view| ownable_fields(&schema, view)).unwrap_or_default();
        let goes_under_other_keys = |path: &FieldPath| {
            let value = held.get(path).filter(|value| value.is_some() && !with.contains_key(path));
            value.is_some() && gone.iter().any(|it| it.generalized() == path.generalized() && with.get(it) == value)
        };
        if owns
            .iter()
            .any(|path| (1..=path.len()).any(|end| gone.contains(&path[..end])) || goes_under_other_keys(path))
        {
            certain.clear();
        }
    }
    let stayed = ownable_fields(&schema, actual);
    let was = ownable_fields(&schema, &merged);
    let went = |path: &&FieldPath| certain.contains(path) || stayed.get(*path) != was.get(*path);
    for path in possible.iter().filter(|path| !went(path) && was.get(*path).is_some_and(Option::is_some)) {
        let is_shared = unshared.contains(path);
        judge.let_off.insert(if is_shared { LetOff::OwnedInAnotherVersion } else { LetOff::NoExactTranslation });
    }
    Some(Typed::new(&schema, &merged).remove(&possible.iter().filter(went).cloned().collect()))
}

/// What an applier's fields in its last version come to in this one: the paths that go with them, and those that go or
/// change.
fn translated(
    judge: &mut Judge,
    last: &Manager,
    shared: Option<&FieldSet>,
    version: &Version,
    before: &Views,
) -> Option<[FieldSet; 2]> {
    let earlier = judge.crd.version(&last.api_version)?;
    let (schema, earlier_schema) = (managed_schema(version), managed_schema(earlier));
    let whole = judge.content(earlier, before.get(&earlier.name)?);
    let own = &last.owns - &shared.map(|shared| shared.with_named_parents(&earlier_schema)).unwrap_or_default();
    let mut rest = Typed::new(&earlier_schema, &whole).remove(&own);
    refill(&mut rest, &whole);
    // Removing a default only brings it back, so what the applier's defaults become shows in an object of nothing else.
    let had = ownable_fields(&earlier_schema, &whole);
    let is_default =
        |path: &Path| had.get(path).is_some_and(|it| it.is_some() && *it == default_at(&earlier_schema, path));
    let applied_defaults = match own.iter().any(is_default) {
        true => {
            let others =
                had.iter().filter(|(path, value)| value.is_some() && root(path) != "metadata" && path.len() > 1);
            let mut defaults =
                Typed::new(&earlier_schema, &whole).remove(&others.map(|(path, _)| path.to_static()).collect());
            refill(&mut defaults, &whole);
            judge.fresh(&defaults, version).unwrap_or_default()
        }
        false => Value::Null,
    };
    let applied_defaults = ownable_fields(&schema, &applied_defaults);
    let (with, without) = (judge.fresh(&whole, version)?, judge.fresh(&rest, version)?);
    let (with, without) = (ownable_fields(&schema, &with), ownable_fields(&schema, &without));
    let live = judge.content(version, &before[&version.name]);
    let live = ownable_fields(&schema, &live);
    let certain = with
        .iter()
        .filter(|(path, value)| value.is_some() && !without.contains_key(*path) && live.get(*path) == Some(value));
    // Where a default takes a field's place, or the field is spelt otherwise than the mapping would, either may be right.
    let may_go = |path: &&Path| {
        let is_applied_default =
            applied_defaults.get(*path).is_some_and(|it| it.is_some() && Some(it) == with.get(*path));
        (is_applied_default && path.len() > 1 && root(path) != "metadata")
            || (with.contains_key(*path)
                && (with.get(*path) != without.get(*path) || live.get(*path) != with.get(*path)))
    };
    Some([
        certain.map(|(path, _)| path.to_static()).collect(),
        live.keys().filter(may_go).map(Path::to_static).collect(),
    ])
}

/// Makes what removal has left as `null` an empty object or list again.
fn refill(value: &mut Value, model: &Value) {
    match (&mut *value, model) {
        (Value::Null, Value::Object(_)) => *value = json!({}),
        (Value::Null, Value::Array(_)) => *value = json!([]),
        (Value::Object(fields), _) => fields.iter_mut().for_each(|(name, field)| refill(field, &model[name])),
        _ => {}
    }
}

/// Removes defaults, and then the parents that hold nothing.
fn drop_empty_parents(schema: Option<&Schema>, value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|name, field| {
            let schema = schema.and_then(|schema| schema.child(name));
            let is_default = schema.is_some_and(|schema| schema.default.as_ref() == Some(field));
            drop_empty_parents(schema, field);
            !(is_default || field.is_null() || *field == json!({}) || *field == json!([]))
        }),
        Value::Array(items) => {
            items.iter_mut().for_each(|item| drop_empty_parents(schema.and_then(|it| it.items.as_deref()), item))
        }
        _ => {}
    }
}
