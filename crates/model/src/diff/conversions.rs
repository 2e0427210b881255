//! Compares two releases' rules, by trying objects on both.

use std::collections::BTreeMap;

use crdhook_core::Webhook;
use crdhook_schema::compare::losses;
use crdhook_schema::generate::{Shape, random_object};
use crdhook_schema::{FieldPath, Version};
use futures::FutureExt;
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use super::Severity::{Breaking, Safe, Unknown};
use super::edits::{Editor, Vocabulary};
use super::write::{Written, is_valid};
use super::{Change, Release, Releases};
use crate::places::places_beneath;

pub(super) fn compare(releases: Releases) -> Vec<Change> {
    let Releases { old, new, .. } = releases;
    let shared: Vec<&Version> =
        old.crd().versions.iter().filter(|version| new.crd().version(&version.name).is_some()).collect();
    let mut changes = admission(releases, &shared);
    if shared.len() < 2 || (old.is_opaque() && new.is_opaque()) {
        return changes;
    }
    if old.is_opaque() || new.is_opaque() {
        let message =
            "only one release converts with a webhook whose rules are not given; `verify --webhook` can test it";
        changes.push(Change { source: Some("spec.conversion".into()), ..Change::new(Unknown, new.crd(), message) });
        return changes;
    }
    // A conversion to a version that only one release has may still lie on the way between two shared ones.
    let text = |release: &Release| {
        let is_shared = |name: &Value| shared.iter().any(|version| *name == *version.name);
        let all = section(release, "conversions").as_array().into_iter().flatten();
        let (between, others): (Vec<&Value>, Vec<&Value>) =
            all.partition(|one| is_shared(&one["from"]) && is_shared(&one["to"]));
        let others = if between.len() + 1 < shared.len() { others } else { Vec::new() };
        let uses_groups = json!([&between, &others]).to_string().contains("\"use\"");
        json!([between, others, uses_groups.then(|| section(release, "groups"))])
    };
    let texts = [text(old), text(new)];
    if texts[0] != texts[1] {
        let vocabulary = Vocabulary::of(&json!(texts)).with_names_as_texts();
        let found: Vec<Change> =
            shared.iter().flat_map(|source| differences(releases, source, &shared, &vocabulary)).collect();
        let unproven = "the conversion rules changed, but converted every object that was tried as before";
        changes.extend(found.is_empty().then(|| Change { source: None, ..Change::new(Unknown, new.crd(), unproven) }));
        changes.extend(found);
    }
    changes
}

fn section<'a>(release: &'a Release, key: &str) -> &'a Value {
    release.rules.as_ref().map_or(&Value::Null, |rules| &rules[key])
}

/// One change for each field that an object of `source` now has otherwise in another version.
fn differences(releases: Releases, source: &Version, shared: &[&Version], vocabulary: &Vocabulary) -> Vec<Change> {
    let objects = trial_objects(releases, source, vocabulary);
    let mut changes = Vec::new();
    for target in shared.iter().filter(|target| target.name != source.name) {
        let differing = |object: &Value| differing_fields(releases, object, target).unwrap_or_default();
        let mut examples: BTreeMap<String, &Value> = BTreeMap::new();
        for object in &objects {
            differing(object).into_keys().for_each(|field| _ = examples.entry(field).or_insert(object));
        }
        let stored: Vec<_> = releases.stored_in(source).map(|object| (object, differing(object))).collect();
        for (object, fields) in &stored {
            fields.keys().for_each(|field| _ = examples.entry(field.clone()).or_insert(object));
        }
        for (field, object) in examples {
            let example =
                releases.search(source).shrunk(object.clone(), |object| differing(object).contains_key(&field));
            let values = differing(&example).remove(&field).unwrap_or_default();
            let message = format!("an object of {} converts differently: {values}", source.name);
            let hit = stored.iter().filter(|(_, fields)| fields.contains_key(&field)).map(|(object, _)| *object);
            let change = Change::of_version(Breaking, releases.new.crd(), target, message).hitting(hit);
            changes.push(Change { field: Some(field), example: Some(example), source: None, ..change });
        }
    }
    changes
}

/// By field, how the two results differ. Fields that only one release has are left to the schemas' comparison.
fn differing_fields(releases: Releases, object: &Value, target: &Version) -> Option<BTreeMap<String, String>> {
    let (mut before, mut now) =
        (converted(&releases.old.webhook, object, target)?, converted(&releases.new.webhook, object, target)?);
    releases.new.crd().version(&target.name)?.prune(&mut before);
    target.prune(&mut now);
    let describe = |path: FieldPath| {
        let [before, now] = [&before, &now].map(|result| path.find(result).map_or("absent".into(), Value::to_string));
        (path.generalized().to_string(), format!("the field was {before} and is {now}"))
    };
    Some(losses(&before, &now).into_iter().chain(losses(&now, &before)).map(describe).collect())
}

/// As a client of `target` sees it, without saved annotations.
pub(super) fn converted(webhook: &Webhook, object: &Value, target: &Version) -> Option<Value> {
    let mut result = webhook.convert(object.clone(), &target.name).ok()?;
    let mut annotations = result["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    annotations.retain(|key, _| !webhook.is_saved_key(key));
    result["metadata"]["annotations"] = annotations.into();
    Some(result)
}

/// The `defaults` and `validations` of the rules.
fn admission(releases: Releases, shared: &[&Version]) -> Vec<Change> {
    let Releases { old, new, .. } = releases;
    let mut changes = Vec::new();
    for (version, key) in shared.iter().flat_map(|version| [(version, "defaults"), (version, "validations")]) {
        let [before, now] =
            [old, new].map(|release| section(release, key)[&version.name].as_array().cloned().unwrap_or_default());
        if before == now {
            continue;
        }
        let change =
            |severity, text: String| Change { source: None, ..Change::of_version(severity, new.crd(), version, text) };
        if key == "validations" && now.iter().all(|rule| before.contains(rule) || rule["warn"] == true) {
            changes.push(change(Safe, "the rules' validations refuse nothing new".into()));
            continue;
        }
        let harm = |object: &Value| match (admitted(old, version, object).ok()?, admitted(new, version, object)) {
            (_, Err(fault)) => Some(format!("now refuse an object: {fault}")).filter(|_| key == "validations"),
            (before, Ok(now)) => losses(&before, &now)
                .first()
                .map(|path| format!("now give {} another value, or none", path.generalized()))
                .filter(|_| key == "defaults"),
        };
        let objects = trial_objects(releases, version, &Vocabulary::of(&json!([before, now])));
        let is_harmed = |object: &Value| harm(object).is_some();
        let hit = releases.stored_in(version).filter(|object| is_harmed(object));
        let found = objects.iter().chain(hit.clone()).find(|object| is_harmed(object));
        let example = found.map(|object| releases.search(version).shrunk(object.clone(), is_harmed));
        changes.push(match example.as_ref().and_then(harm) {
            Some(harm) => Change { example, ..change(Breaking, format!("the rules' {key} {harm}")) }.hitting(hit),
            None => change(Unknown, format!("the rules' {key} changed, but harmed no object that was tried")),
        });
    }
    changes
}

/// The object with the webhook's defaults, or why its creation is refused.
fn admitted(release: &Release, version: &Version, object: &Value) -> Result<Value, String> {
    let first = |faults: Vec<_>| faults.first().map(ToString::to_string).unwrap_or_default();
    let object = release.webhook.mutate(Written::new(version, object, None).object, None).map_err(first)?;
    // Rules never wait.
    let faults = release.webhook.validate(&object, None).now_or_never().map(|report| report.faults).unwrap_or_default();
    if faults.is_empty() { Ok(object) } else { Err(first(faults)) }
}

/// Valid objects: one for each telling value of each field that the rules name, and then random ones.
fn trial_objects(releases: Releases, version: &Version, vocabulary: &Vocabulary) -> Vec<Value> {
    const MAX_FIELDS: usize = 100;
    let editor = Editor { generator: releases.generator, vocabulary, unnamed_too: false };
    let fields = places_beneath([(FieldPath::root(), &version.schema)], |name| vocabulary.has(name));
    let mut objects = Vec::new();
    for (path, schema) in fields.take(MAX_FIELDS) {
        let search = releases.search(version);
        objects.extend(editor.values(schema).into_iter().filter_map(|value| search.object_with(&path, Some(value))));
    }
    let mut random = StdRng::seed_from_u64(0);
    let generated = (0..200).map(|_| random_object(version, &mut random, Shape::Whole));
    objects.extend(generated.filter(|object| is_valid(version, object)));
    objects
}
