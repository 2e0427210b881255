//! Generated and slightly broken objects, sent both to `check` and to the API server as dry runs.
//!
//! `CHECK_SEED` picks other objects, and `CHECK_SCALE` multiplies their number.

use std::process::Command;

use crdhook::Crd;
use crdhook_schema::generate::{Shape, random_object};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::comparison::difference;
use super::damage::damage;
use super::{check, check_with_crd, read, resource, resource_for};
use crate::support::{ControlPlane, Reply, Resource, corpus, eventually, hello_plane, program, repository, run, yaml};

#[tokio::test]
async fn hellos() {
    let plane = hello_plane().await;
    let crd = yaml(&run(Command::new(program("hello-webhook")).arg("crd"), "").success());
    let mut trial = Trial::new(plane, crd, &read([repository("tests/cluster/check/hellos.yaml")])).await;
    trial.store(60).await;
    let cases = trial.send(250).await;
    let tally = compare(&cases, |objects, old| check(Command::new(program("hello-webhook")), objects, old));
    tally.expect_every_outcome("Hello");
}

#[tokio::test]
async fn a_crd_with_every_schema_feature() {
    let mut documents = read([repository("tests/cluster/check/sampler.yaml")]);
    let tally = third_party(documents.remove(0), &documents, 300).await;
    tally.expect_every_outcome("Sampler");
    assert!(tally.ratcheted > 0);
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn corpus_crds() {
    let documents = read([corpus()]);
    let mut tally = Tally::default();
    for crd in documents.iter().filter(|document| document["kind"] == "CustomResourceDefinition") {
        tally.add(third_party(crd.clone(), &documents, 50).await);
    }
    tally.expect_every_outcome("corpus");
    assert!(tally.ratcheted > 0 && tally.outcomes.iter().sum::<usize>() >= 1_400);
}

/// Stores objects under a lax copy of the CRD, so that updates under the real one meet ratcheting.
async fn third_party(mut crd: Value, examples: &[Value], count: usize) -> Tally {
    let parsed = Crd::new(&crd).unwrap();
    // Other tests install these CRDs too, with webhooks.
    let group = format!("{}.check.test", parsed.group);
    crd["metadata"] = json!({"name": format!("{}.{group}", parsed.plural)});
    crd["spec"]["group"] = group.clone().into();
    crd["spec"]["conversion"] = json!({"strategy": "None"});
    remove_descriptions(&mut crd);
    let mut examples: Vec<Value> = examples.iter().filter(|example| parsed.defines(example)).cloned().collect();
    for example in &mut examples {
        example["apiVersion"] = example["apiVersion"].as_str().unwrap().replace(&parsed.group, &group).into();
    }
    let mut lax = crd.clone();
    for version in lax["spec"]["versions"].as_array_mut().unwrap() {
        relax(&mut version["schema"]["openAPIV3Schema"]);
        version["schema"]["openAPIV3Schema"]["properties"]["lax"] = json!({"type": "boolean"});
    }

    let plane = ControlPlane::shared();
    plane.install_crd(&lax).await;
    let mut trial = Trial::new(plane, crd.clone(), &examples).await;
    trial.store(count / 4).await;
    plane.install_crd(&crd).await;
    let mut canary = trial.object("canary".into());
    canary["lax"] = true.into();
    eventually("the real schema", async || match trial.resource(&canary).dry_run().create(&canary).await {
        Err(refusal) if refusal.message().contains(r#"unknown field "lax""#) => Ok(()),
        other => Err(other),
    })
    .await;
    let cases = trial.send(count).await;
    plane.crds().delete(crd["metadata"]["name"].as_str().unwrap()).await.unwrap();
    compare(&cases, |objects, old| check_with_crd(&crd, objects, old))
}

/// They are most of a CRD's bytes, and so of the time that installing it takes.
fn remove_descriptions(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, field| name != "description" || !field.is_string());
            fields.values_mut().for_each(remove_descriptions);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_descriptions),
        _ => {}
    }
}

fn relax(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    let kept = "type properties items additionalProperties default nullable x-kubernetes-int-or-string \
                x-kubernetes-preserve-unknown-fields x-kubernetes-embedded-resource";
    keywords.retain(|keyword, _| kept.split(' ').any(|kept| kept == keyword));
    for (keyword, value) in keywords {
        match keyword.as_str() {
            "properties" => value.as_object_mut().unwrap().values_mut().for_each(relax),
            "items" | "additionalProperties" => relax(value),
            _ => {}
        }
    }
}

struct Trial {
    crd: Value,
    base: Resource,
    namespace: String,
    /// Objects to start from: the project's examples, and as many generated from the schemas.
    sources: Vec<Value>,
    /// Each stored object, as it was written and as the cluster has it.
    stored: Vec<(Value, Value)>,
    scale: usize,
    random: StdRng,
}

struct Case {
    object: Value,
    old: Option<Value>,
    answer: Result<Value, Reply>,
}

impl Trial {
    async fn new(plane: &ControlPlane, crd: Value, examples: &[Value]) -> Self {
        let setting = |name| std::env::var(name).map_or(1, |value| value.parse().unwrap());
        let mut random = StdRng::seed_from_u64(setting("CHECK_SEED") as u64);
        let parsed = Crd::new(&crd).unwrap();
        let served: Vec<_> = parsed.versions.iter().filter(|version| version.served).collect();
        let examples = examples
            .iter()
            .filter(|example| served.iter().any(|version| example["apiVersion"] == *version.api_version));
        let mut sources: Vec<Value> = examples.cycle().take(60).cloned().collect();
        for version in served.iter().cycle().take(30) {
            let mut object = random_object(version, &mut random, Shape::Whole);
            (object["apiVersion"], object["kind"]) = (json!(version.api_version), json!(parsed.kind));
            sources.push(object);
        }
        let (base, namespace) = (resource(plane, &crd), plane.namespace("check").await);
        Self { crd, base, namespace, sources, stored: Vec::new(), scale: setting("CHECK_SCALE"), random }
    }

    fn resource(&self, object: &Value) -> Resource {
        resource_for(&self.base, &self.crd, object)
    }

    fn object(&mut self, name: String) -> Value {
        let mut object = self.sources.choose(&mut self.random).unwrap().clone();
        (object["metadata"]["name"], object["metadata"]["namespace"]) = (name.into(), json!(self.namespace));
        object
    }

    fn damaged(&mut self, mut object: Value) -> Value {
        for _ in 0..*[0, 1, 1, 1, 2, 3].choose(&mut self.random).unwrap() {
            damage(&mut object, &self.sources, &mut self.random);
        }
        object
    }

    async fn store(&mut self, attempts: usize) {
        for number in 0..attempts * self.scale {
            let object = self.object(format!("stored-{number}"));
            let mut object = self.damaged(object);
            // Nobody would remove these, and the garbage collector would remove an object whose owner is missing.
            object["metadata"]
                .as_object_mut()
                .unwrap()
                .retain(|field, _| field != "finalizers" && field != "ownerReferences");
            if let Ok(exported) = self.resource(&object).create(&object).await {
                self.stored.push((object, exported));
            }
        }
    }

    /// Sends that many creates and as many updates.
    async fn send(&mut self, count: usize) -> Vec<Case> {
        let mut cases = Vec::new();
        for number in 0..count * self.scale {
            let ending = if self.random.random_ratio(1, 20) { ["_", "x", ".a"][number % 3] } else { "" };
            let object = self.object(format!("new-{number}{ending}"));
            let object = self.damaged(object);
            cases.push(Case { answer: self.resource(&object).dry_run().create(&object).await, object, old: None });

            let (written, exported) = self.stored[number % self.stored.len()].clone();
            let name = written["metadata"]["name"].as_str().unwrap().to_owned();

            let start = if self.random.random_ratio(1, 6) { self.object(name) } else { written.clone() };
            let object = self.damaged(start);
            let mut request = object.clone();
            request["metadata"]["resourceVersion"] = exported["metadata"]["resourceVersion"].clone();
            let answer = self.resource(&object).dry_run().replace(&request).await;
            // A manifest's status never reached the cluster, so only one without can stand for the old object.
            let old = if written.get("status").is_none() && self.random.random_bool(0.5) { written } else { exported };
            cases.push(Case { object, old: Some(old), answer });
        }
        cases
    }
}

#[derive(Default)]
struct Tally {
    /// Creates refused and accepted, then updates refused and accepted.
    outcomes: [usize; 4],
    ratcheted: usize,
    differences: Vec<String>,
}

fn compare(cases: &[Case], check: impl Fn(&[Value], &[Value]) -> Vec<Value>) -> Tally {
    // One run takes one old object of each name, so updates of the same object go into different namespaces.
    let moved = |object: &Value, number: usize| {
        let mut object = object.clone();
        object["metadata"]["namespace"] = format!("case-{number}").into();
        object
    };
    let objects: Vec<Value> = cases.iter().zip(0..).map(|(case, number)| moved(&case.object, number)).collect();
    let old: Vec<Value> =
        cases.iter().zip(0..).filter_map(|(case, number)| Some(moved(case.old.as_ref()?, number))).collect();
    let mut tally = Tally::default();
    for (case, mut result) in cases.iter().zip(check(&objects, &old)) {
        assert_eq!(result["operation"], if case.old.is_some() { "update" } else { "create" }, "{result:#}");
        if let Some(namespace) = result.pointer_mut("/object/metadata/namespace") {
            *namespace = case.object["metadata"]["namespace"].clone();
        }
        tally.outcomes[2 * usize::from(case.old.is_some()) + usize::from(case.answer.is_ok())] += 1;
        tally.ratcheted +=
            usize::from(case.answer.is_ok() && result["findings"].to_string().contains("no better here"));
        let describe = |difference| format!("{difference}\n  object: {}\n  old:    {}", case.object, json!(case.old));
        tally.differences.extend(difference(&result, &case.answer).map(describe));
    }
    tally
}

impl Tally {
    fn add(&mut self, other: Self) {
        self.outcomes.iter_mut().zip(other.outcomes).for_each(|(sum, count)| *sum += count);
        self.ratcheted += other.ratcheted;
        self.differences.extend(other.differences);
    }

    /// Agreement means little unless each outcome is common.
    fn expect_every_outcome(&self, what: &str) {
        let (total, Self { outcomes, ratcheted, differences }) = (self.outcomes.iter().sum::<usize>(), self);
        println!(
            "{what}: {total} objects; creates, then updates, refused and accepted: {outcomes:?}; {ratcheted} ratcheted"
        );
        let mut shortest: Vec<&str> = differences.iter().map(String::as_str).collect();
        shortest.sort_by_key(|difference| difference.len());
        shortest.truncate(10);
        assert!(differences.is_empty(), "{} of {total} differ:\n\n{}", differences.len(), shortest.join("\n\n"));
        assert!(outcomes.iter().all(|count| count * 10 > total), "{outcomes:?}");
    }
}
