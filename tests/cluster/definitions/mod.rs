//! `check`'s verdict on a CRD itself, against the real API server's.

mod changes;
mod costs;
mod expressions;
mod updates;

use std::path::PathBuf;

use crdhook_schema::Kubernetes;
use crdhook_schema::definition::{Assessor, Kind, Problem};
use futures::{StreamExt, stream};
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use crate::support::{ControlPlane, Definition, Reply, corpus, repository};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

async fn release(plane: &ControlPlane) -> Kubernetes {
    Kubernetes(plane.client().apiserver_version().await.unwrap().minor.trim_end_matches('+').parse().unwrap())
}

/// `things.<group>`, whose spec has this schema.
fn crd_with(group: &str, spec: Value) -> Value {
    Definition::new(group, json!({"v1": {"spec": {"=": spec}}}), json!([])).crd
}

/// What kubectl would be told, with nothing changed.
async fn try_create(plane: &ControlPlane, crd: &Value) -> Result<Value, Reply> {
    let crds = plane.crds().dry_run().param("fieldValidation", "Strict");
    let mut outcome = crds.create(crd).await;
    // A CRD that makes the server's handler panic drops the connection each time, and so cannot be installed either.
    if outcome.as_ref().is_err_and(|reply| reply.code == 0) {
        outcome = crds.create(crd).await;
        plane.client().apiserver_version().await.expect("the API server has gone");
    }
    assert!(outcome.as_ref().err().is_none_or(|reply| matches!(reply.code, 0 | 400 | 422)), "{outcome:?}");
    outcome
}

fn refusal(assessor: &mut Assessor, crd: &Value, old: Option<&Value>, kubernetes: Kubernetes) -> Option<Problem> {
    assessor.assess(crd, old, kubernetes).problems.into_iter().find(|problem| problem.kind != Kind::Ignored)
}

/// `DEFINITION_CHANGES` of them, from `SEED`.
async fn compare_changes(files: &[PathBuf], default: u64) {
    let (plane, count) = (ControlPlane::shared(), setting("DEFINITION_CHANGES", default));
    let (kubernetes, mut assessor) = (release(plane).await, Assessor::default());
    let files = Vec::from_iter(crdhook::manifest::load(files).into_iter().map(Result::unwrap));
    let mut crds = Vec::from_iter(files.iter().flat_map(|file| file.objects()).map(|crd| crd.value().clone()));
    for crd in &mut crds {
        // Other tests install CRDs of these names.
        crd["spec"]["group"] = format!("changed.{}", crd["spec"]["group"].as_str().unwrap()).into();
        crd["metadata"]["name"] =
            format!("{}.{}", crd["spec"]["names"]["plural"], crd["spec"]["group"]).replace('"', "").into();
        changes::drop_descriptions(crd);
    }
    let mut random = StdRng::seed_from_u64(setting("SEED", 1));
    let changed = (0..count as usize).map(|index| changes::change(&crds[index % crds.len()], &mut random));
    let mut verdicts =
        stream::iter(changed).map(async |(what, crd)| (try_create(plane, &crd).await.err(), what, crd)).buffered(3);
    let (mut refused, mut differences) = (0, Vec::new());
    while let Some((theirs, what, crd)) = verdicts.next().await {
        let (theirs, ours) =
            (theirs.map(|reply| reply.message().to_owned()), refusal(&mut assessor, &crd, None, kubernetes));
        refused += u64::from(theirs.is_some());
        let brief = |text: String| format!("{:.700}", text.rsplit_once("}: ").map_or(&*text, |(_, end)| end));
        differences.extend(
            (theirs.is_some() != ours.is_some())
                .then(|| format!("{what}\n  server: {:?}\n  ours: {ours:?}", theirs.map(brief))),
        );
    }
    println!(
        "Kubernetes {kubernetes} refused {refused} of {count} changes to {} CRDs; {} verdicts differ",
        crds.len(),
        differences.len()
    );
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!((count / 4..count * 3 / 4).contains(&refused));
}

#[tokio::test]
async fn changed_crds_get_the_api_servers_verdict() {
    let files = ["tests/fixtures/small/crds.yaml", "tests/fixtures/route/crds", "examples/tutorial/crd.yaml"];
    compare_changes(&files.map(repository), 300).await;
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn changed_corpus_crds_get_the_api_servers_verdict() {
    let projects = ["cert-manager", "gateway-api", "kubebuilder-cronjob", "shipwright-build"];
    compare_changes(&projects.map(|name| corpus().join(name).join("crds")), 56).await;
}

#[tokio::test]
async fn what_go_tells_apart_gets_the_api_servers_verdict() {
    let plane = ControlPlane::shared();
    let (kubernetes, mut assessor) = (release(plane).await, Assessor::default());
    let either = |more: Value| {
        let mut field = json!({"x-kubernetes-int-or-string": true});
        json_patch::merge(&mut field, &more);
        crd_with("apart.example.com", json!({"type": "object", "properties": {"a": field}}))
    };
    let mut crds = vec![
        either(json!({"default": true})),
        either(json!({"type": "string", "default": 1})),
        either(json!({"type": "object", "default": {}})),
    ];
    for (keyword, empty) in
        [("enum", json!([])), ("allOf", json!([])), ("required", json!([])), ("definitions", json!({}))]
    {
        let mut crd = either(json!({}));
        let version = &mut crd["spec"]["versions"][0];
        (version["subresources"], version["schema"]["openAPIV3Schema"][keyword]) = (json!({"status": {}}), empty);
        crds.push(crd);
    }
    for crd in crds {
        let (theirs, ours) = (try_create(plane, &crd).await.err(), refusal(&mut assessor, &crd, None, kubernetes));
        assert_eq!(theirs.is_some(), ours.is_some(), "{crd}: {theirs:?} {ours:?}");
    }
}
