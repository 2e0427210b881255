//! Compares what a CRD says outside its schemas: scope, names, versions and subresources.

use crdhook_schema::definition::{Assessor, Kind, Problem};
use crdhook_schema::generate::Generator;
use crdhook_schema::{Crd, FieldPath, Kubernetes, Type, Version};
use serde_json::{Value, json};

use super::Severity::{Breaking, Safe, Unknown};
use super::search::Search;
use super::write::Written;
use super::{Change, Release, Releases, Severity};

pub(super) fn removed(old: &Release, stored: &[Value]) -> Change {
    let crd = old.crd();
    let change = Change::new(Breaking, crd, "the CRD is removed; deleting it deletes all of its objects");
    Change { example: any_object(crd), source: None, ..change }
        .hitting(stored.iter().filter(|object| crd.defines(object)))
}

pub(super) fn compare(releases: Releases) -> Vec<Change> {
    let (old, new) = (releases.old.crd(), releases.new.crd());
    let mut changes = names(releases);
    for before in &old.versions {
        let now = new.version(&before.name);
        changes.extend(availability(releases, before, now));
        if let Some(now) = now.filter(|now| now.served && before.served) {
            changes.extend(offers(releases, before, now));
        }
    }
    for added in new.versions.iter().filter(|version| old.version(&version.name).is_none()) {
        changes.push(Change::of_version(Safe, new, added, "the version is new"));
    }
    changes
}

fn names(Releases { old, new, stored, .. }: Releases) -> Vec<Change> {
    let (old, new) = (old.crd(), new.crd());
    let mut changes = Vec::new();
    for path in ["spec.scope", "spec.names.kind"].map(FieldPath::from) {
        if let Some((before, now)) =
            path.find(&old.manifest).zip(path.find(&new.manifest)).filter(|(one, other)| one != other)
        {
            let message =
                format!("{path} was {before} and is {now}, which the API server refuses for an installed CRD");
            let change = Change { example: any_object(old), source: Some(path), ..Change::new(Breaking, new, message) };
            changes.push(change.hitting(stored.iter().filter(|object| old.defines(object))));
        }
    }
    let implied = |crd: &Crd, key: &str| match (key, &crd.manifest["spec"]["names"][key]) {
        ("singular", Value::Null) => vec![json!(crd.kind.to_lowercase())],
        ("listKind", Value::Null) => vec![json!(format!("{}List", crd.kind))],
        (_, Value::String(name)) => vec![json!(name)],
        (_, names) => names.as_array().cloned().unwrap_or_default(),
    };
    for key in ["singular", "listKind", "shortNames", "categories"].into_iter().filter(|_| old.kind == new.kind) {
        for (severity, message) in members(&implied(old, key), &implied(new, key), key) {
            let source = Some(FieldPath::from("spec.names").field(key));
            changes.push(Change { source, ..Change::new(severity, new, message) });
        }
    }
    changes
}

/// A version that is removed, or served anew or no longer.
fn availability(releases: Releases, before: &Version, now: Option<&Version>) -> Option<Change> {
    let old = releases.old.crd();
    let ever_stored = old.manifest["status"]["storedVersions"].as_array().filter(|versions| !versions.is_empty());
    let is_stored = before.storage || ever_stored.is_some_and(|versions| versions.contains(&json!(before.name)));
    let (severity, message) = match (before.served, now.map(|now| now.served)) {
        (_, None) if is_stored => {
            (Breaking, "the version is removed while objects are stored in it; migrate them in an earlier release")
        }
        (true, None) => (Breaking, "the version is removed while it is served"),
        (false, None) if ever_stored.is_some() => (Safe, "the version is removed; it is neither served nor stored"),
        (false, None) => (
            Unknown,
            "the version is removed; it was not served, but only a cluster knows whether objects are stored in it",
        ),
        (true, Some(false)) => (Breaking, "the version is no longer served"),
        (false, Some(true)) => (Safe, "the version is now served"),
        _ => return None,
    };
    let example = before.served.then(|| releases.search(before).object_at(&FieldPath::root())).flatten();
    let uses_it = |object: &&Value| {
        let mut managers = object["metadata"]["managedFields"].as_array().into_iter().flatten();
        (is_stored && now.is_none()) || managers.any(|manager| manager["apiVersion"] == *before.api_version)
    };
    let hit = releases.stored.iter().filter(|object| severity != Safe && old.defines(object)).filter(uses_it);
    Some(Change { example, ..Change::of_version(severity, releases.new.crd(), before, message) }.hitting(hit))
}

/// What a served version offers beside its objects.
fn offers(releases: Releases, before: &Version, now: &Version) -> Vec<Change> {
    let [old, new] = [releases.old, releases.new].map(|release| release.crd().version_entry(&now.name));
    let change = |severity, message: &str| Change::of_version(severity, releases.new.crd(), now, message);
    let mut changes = Vec::new();
    match (before.status_subresource, now.status_subresource) {
        (true, false) => changes.push(change(Breaking, "the status subresource is removed, so writes to it fail")),
        (false, true) => {
            let has_status = before.schema.child("status").is_some() || before.schema.preserve_unknown;
            let message = "the status subresource is added, so a write of the object no longer sets its status";
            let example = releases.search(before).object_at(&"status".into());
            changes.push(Change { example, ..change(if has_status { Breaking } else { Safe }, message) });
        }
        _ => {}
    }
    match (&old["subresources"]["scale"], &new["subresources"]["scale"]) {
        (one, other) if one == other => {}
        (Value::Null, _) => changes.push(change(Safe, "the scale subresource is added")),
        (_, Value::Null) => changes.push(change(Breaking, "the scale subresource is removed, so scaling fails")),
        (one, other) => {
            let only_gains = one.as_object().into_iter().flatten().all(|(key, path)| other[key] == *path);
            let severity = if only_gains { Safe } else { Unknown };
            changes.push(change(severity, &format!("the scale subresource was {one} and is {other}")));
        }
    }
    changes.extend(scale_limits(releases, before, now));
    let [was_selectable, selectable] = [old, new].map(|version| {
        Vec::from_iter(version["selectableFields"].as_array().into_iter().flatten().map(|it| it["jsonPath"].clone()))
    });
    let fields = members(&was_selectable, &selectable, "selectableFields");
    changes.extend(fields.into_iter().map(|(severity, message)| change(severity, &message)));
    if old["deprecated"] != true && new["deprecated"] == true {
        changes.push(change(Safe, "the version is now deprecated"));
    }
    if old["additionalPrinterColumns"] != new["additionalPrinterColumns"] {
        changes.push(change(Safe, "the printer columns changed"));
    }
    changes
}

/// The API server holds the fields behind `scale` to the types of a `Scale`, in every write.
fn scale_limits(releases: Releases, before: &Version, now: &Version) -> Vec<Change> {
    let limit = |key: &str| {
        let path = FieldPath::from(now.scale[key].as_str().filter(|_| now.scale[key] != before.scale[key])?);
        let schema = before.schema.at(&path)?;
        let (values, wanted) = match key {
            "labelSelectorPath" if schema.kind == Type::String => return None,
            "labelSelectorPath" => (vec![], "text"),
            // Go's clients cannot write past the range of an `int32`.
            _ if schema.text("format") == Some("int32") => (vec![json!(-1)], "a whole number from 0 to 2147483647"),
            _ => (vec![json!(-1), json!(1_u32 << 31), json!(0.5), json!("a")], "a whole number from 0 to 2147483647"),
        };
        let search = releases.search(before);
        let is_refused = |object: &Value| {
            let refuses = |version| Written::new(version, object, None).found.faults().any(|fault| fault.path == path);
            refuses(now) && !refuses(before)
        };
        let values = values.into_iter().chain(releases.generator.several(schema, 4));
        let example = values.filter_map(|value| search.object_with(&path, Some(value))).find(is_refused);
        let fits = schema.kind == Type::Integer
            && schema.bound("minimum").is_some_and(|least| least >= 0.0)
            && (schema.text("format") == Some("int32")
                || schema.bound("maximum").is_some_and(|most| most <= i32::MAX.into()));
        let severity = if example.is_some() { Breaking } else { (!fits).then_some(Unknown)? };
        let change =
            Change::at(severity, releases.new.crd(), now, &path, format!("the scale subresource needs {wanted} here"));
        Some(Change { example, ..change }.hitting(releases.stored_in(before).filter(|object| is_refused(object))))
    };
    ["specReplicasPath", "statusReplicasPath", "labelSelectorPath"].into_iter().filter_map(limit).collect()
}

/// For names that clients may use: one that goes breaks them.
fn members(old: &[Value], new: &[Value], key: &str) -> Vec<(Severity, String)> {
    let gone =
        old.iter().filter(|name| !new.contains(name)).map(|name| (Breaking, format!("{key} no longer has {name}")));
    gone.chain(new.iter().filter(|name| !old.contains(name)).map(|name| (Safe, format!("{key} now has {name}"))))
        .collect()
}

fn any_object(crd: &Crd) -> Option<Value> {
    let smallest = |version: &Version| Search::new(version, &Generator::default()).object_at(&FieldPath::root());
    let mut object = crd.versions.iter().filter(|version| version.served).find_map(smallest)?;
    if crd.namespaced {
        object["metadata"]["namespace"] = "default".into();
    }
    Some(object)
}

/// Why the newest Kubernetes would not install the CRD. A webhook of ours fills in the conversion.
pub(super) fn refusals(new: &Release, assessor: &mut Assessor) -> Vec<Change> {
    let problems = assessor.assess(&new.crd().manifest, None, Kubernetes::NEWEST).problems;
    let is_filled_in = |it: &Problem| new.webhook.converts() && FieldPath::from("spec.conversion").covers(&it.path);
    let change = |problem: Problem| {
        let message = format!("the CRD cannot be installed: {problem}");
        Change { source: Some(problem.path), ..Change::new(Breaking, new.crd(), message) }
    };
    problems.into_iter().filter(|it| it.kind != Kind::Ignored && !is_filled_in(it)).map(change).collect()
}
