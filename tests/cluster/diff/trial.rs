//! Makes seeded changes to CRDs, and has a real API server check each verdict of `diff`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::process::Command;

use crdhook::Crd;
use crdhook_schema::Version;
use crdhook_schema::generate::{Shape, random_object};
use futures::future::join_all;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::mutations;
use crate::support::{ControlPlane, Output, Reply, Resource, program, run};

/// How many objects are generated against each change that is called safe.
const OBJECTS: usize = 8;

#[derive(Debug, Default)]
pub struct Tally {
    /// By the gravest verdict on each.
    pub changes: BTreeMap<String, usize>,
    pub unknown_kinds: BTreeMap<&'static str, usize>,
    /// Those of the breaking ones that the API server refuses to install.
    pub uninstallable: usize,
    pub examples: usize,
    /// Generated objects that the old CRD accepted.
    pub objects: usize,
    pub contradictions: usize,
}

/// Tries `count` changes to a CRD. One in four of those that the API server accepts is made in reverse.
///
/// Each version's schema is installed alone, with no status subresource, so that one write shows all that it keeps.
pub async fn try_changes(name: &str, crds: &[Value], seed: u64, count: usize) -> Tally {
    // The API server holds back writes to a new CRD for two seconds, which a batch waits out together.
    const BATCH: usize = 20;
    let mut originals = Vec::new();
    for (index, crd) in crds.iter().enumerate() {
        let versions = crd["spec"]["versions"].as_array().unwrap().iter().enumerate();
        let originals_of_crd = versions.map(async |(position, version)| {
            let schema = without_descriptions(version["schema"]["openAPIV3Schema"].clone());
            let resource = install(&format!("{name}-{index}-{position}.example.com"), &schema).await.unwrap();
            Original { label: format!("{} {}", crd["metadata"]["name"], version["name"]), schema, resource }
        });
        originals.push(join_all(originals_of_crd).await);
    }
    let (tally, mut random) = (RefCell::new(Tally::default()), StdRng::seed_from_u64(seed));
    loop {
        let left = count - tally.borrow().changes.values().sum::<usize>();
        if left == 0 {
            return tally.into_inner();
        }
        let batch = (0..left.min(BATCH)).map(|_| {
            let original = originals.choose(&mut random).unwrap().choose(&mut random).unwrap();
            try_change(original, random.random(), &tally)
        });
        join_all(batch).await;
    }
}

struct Original {
    label: String,
    schema: Value,
    resource: Resource,
}

async fn try_change(original: &Original, seed: u64, tally: &RefCell<Tally>) {
    let (mut random, name) = (StdRng::seed_from_u64(seed), format!("change-{seed}"));
    let mutation = mutations::mutate(&original.schema, &mut random);
    let mutated = match install(&format!("{name}.example.com"), &mutation.schema).await {
        Err(refusal) if refusal.code == 422 => return judge_refusal(original, &mutation, tally),
        other => other.unwrap(),
    };
    let mut sides = [(&original.schema, &original.resource), (&mutation.schema, &mutated)];
    if random.random_ratio(1, 4) {
        sides.reverse();
    }
    let [(old_schema, old), (new_schema, new)] = sides;
    let (changes, before) = (diff(old_schema, new_schema), Crd::new(definition("example.com", old_schema)).unwrap());
    let known = &before.versions[0];
    let gravest = changes.first().map_or("nothing", |change| change["severity"].as_str().unwrap());
    let mut faults = Vec::from_iter(changes.is_empty().then(|| "no change is reported".to_owned()));
    for change in changes.iter().filter(|change| change["severity"] == "breaking") {
        tally.borrow_mut().examples += 1;
        faults.extend(confirm(change, &name, known, old, new).await.err().map(|fault| format!("{fault}: {change}")));
    }
    if gravest == "safe" {
        let generator =
            Crd::new(definition("example.com", &mutations::leading_to(old_schema.clone(), &mutation.pointer))).unwrap();
        for _ in 0..OBJECTS {
            let object = random_object(&generator.versions[0], &mut random, Shape::Whole);
            let Ok(before) = create(&old.dry_run(), &object).await else { continue };
            tally.borrow_mut().objects += 1;
            if !create(&new.dry_run(), &object).await.is_ok_and(|after| reads_the_same(known, &before, &after)) {
                faults.push(format!("called safe, yet it harms {object}"));
            }
        }
    }
    ControlPlane::shared().crds().delete(&format!("things.{name}.example.com")).await.unwrap();

    let (mut tally, label) =
        (tally.borrow_mut(), format!("{} at {} of {}", mutation.kind, mutation.pointer, original.label));
    if gravest == "unknown" {
        println!("unknown: {label}: {}", changes[0]["message"]);
        *tally.unknown_kinds.entry(mutation.kind).or_default() += 1;
    }
    faults.iter().for_each(|fault| println!("CONTRADICTED: {label}: {fault}"));
    tally.contradictions += faults.len();
    *tally.changes.entry(gravest.into()).or_default() += 1;
}

fn judge_refusal(original: &Original, mutation: &mutations::Mutation, tally: &RefCell<Tally>) {
    let (output, mut tally) = (run_diff(&original.schema, &mutation.schema), tally.borrow_mut());
    // A schema that cannot even be read is an error of the whole run.
    if !(output.stdout.contains("the CRD cannot be installed")
        || (output.code == 1 && output.stderr.contains("openAPIV3Schema")))
    {
        println!("CONTRADICTED: {} at {} of {} cannot be installed", mutation.kind, mutation.pointer, original.label);
        tally.contradictions += 1;
    }
    tally.uninstallable += 1;
    *tally.changes.entry("breaking".into()).or_default() += 1;
}

async fn confirm(change: &Value, name: &str, known: &Version, old: &Resource, new: &Resource) -> Result<(), String> {
    let old_refuses = |reply: Reply| format!("the old CRD refuses it ({})", reply.message());
    let (before, after) = match &change["update"] {
        Value::Null => {
            let example = &change["example"];
            (create(&old.dry_run(), example).await.map_err(old_refuses)?, create(&new.dry_run(), example).await)
        }
        steps if steps["applied"] == true => {
            apply_both(old, name, steps).await.map_err(old_refuses)?;
            let conflicts = apply_both(new, name, steps).await.is_err_and(|reply| reply.code == 409);
            return conflicts.then_some(()).ok_or_else(|| "the new CRD gives no conflict".into());
        }
        steps => (update(old, name, steps).await.map_err(old_refuses)?, update(new, name, steps).await),
    };
    match after {
        Ok(after) if reads_the_same(known, &before, &after) => Err("the new CRD keeps it".into()),
        Err(reply) if reply.code != 422 => Err(format!("the API server fails ({})", reply.message())),
        _ => Ok(()),
    }
}

async fn create(resource: &Resource, object: &Value) -> Result<Value, Reply> {
    let mut object = object.clone();
    object["apiVersion"] = resource.api_version().into();
    resource.create(&object).await
}

async fn update(resource: &Resource, name: &str, steps: &Value) -> Result<Value, Reply> {
    let mut first = steps["from"].clone();
    first["metadata"]["name"] = name.into();
    let (stored, mut next) = (create(resource, &first).await?, steps["to"].clone());
    (next["apiVersion"], next["metadata"]) = (stored["apiVersion"].clone(), stored["metadata"].clone());
    let outcome = resource.replace(&next).await;
    resource.delete(name).await.unwrap();
    outcome
}

async fn apply_both(resource: &Resource, name: &str, steps: &Value) -> Result<Value, Reply> {
    let [first, second] = ["from", "to"].map(|step| {
        let mut object = steps[step].clone();
        (object["apiVersion"], object["metadata"]["name"]) = (resource.api_version().into(), name.into());
        object
    });
    resource.manager("one").apply(&first).await?;
    let outcome = resource.manager("another").apply(&second).await;
    resource.delete(name).await.unwrap();
    outcome
}

/// Whether the spec and the status are as they were, in the fields that the old schema has.
fn reads_the_same(known: &Version, before: &Value, after: &Value) -> bool {
    let mut after = after.clone();
    known.prune(&mut after);
    ["spec", "status"].iter().all(|top| before.get(top) == after.get(top))
}

fn diff(old: &Value, new: &Value) -> Vec<Value> {
    let report: Value = serde_json::from_str(&run_diff(old, new).success()).unwrap();
    report["changes"].as_array().unwrap().clone()
}

fn run_diff(old: &Value, new: &Value) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, definition("example.com", old).to_string()).unwrap();
    let mut command = Command::new(program("crdhook"));
    command.args(["diff", "-o", "json", "--fail-on", "never"]).arg(file.path()).arg("-");
    run(&mut command, definition("example.com", new).to_string())
}

async fn install(group: &str, schema: &Value) -> Result<Resource, Reply> {
    let (plane, crd) = (ControlPlane::shared(), definition(group, schema));
    plane.crds().create(&crd).await?;
    Ok(plane.crd_served(&crd).await.remove(0))
}

pub fn definition(group: &str, schema: &Value) -> Value {
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("things.{group}")},
        "spec": {"group": group, "scope": "Cluster", "names": {"kind": "Thing", "plural": "things"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}]}})
}

/// They are most of a large CRD, and of the time that it takes to install.
fn without_descriptions(mut schema: Value) -> Value {
    if let Value::Object(fields) = &mut schema {
        fields.retain(|name, value| name != "description" || !value.is_string());
        fields.values_mut().for_each(|field| *field = without_descriptions(field.take()));
    }
    schema
}
