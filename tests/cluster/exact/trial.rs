//! `make exact-trial`: generated writes over Hello, the example projects and the small CRDs with each version stored,
//! and over generated CRDs.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Instant;

use crdhook::cluster::{Endpoint, Registration, Serve};
use crdhook::server::Lifecycle;
use crdhook::verify::Outcome;
use crdhook::{Crd, Webhook};
use futures::{StreamExt, stream};
use serde_json::Value;

use super::{agreement, typed};
use crate::support::{ControlPlane, called_by, corpus, eventually, free_port, generated, repository};

/// Each CRD's webhook, with its version at this index stored. A CRD with fewer versions is left out.
fn storing(index: usize) -> Vec<Webhook> {
    let restored = |manifest: &Value| {
        let mut manifest = manifest.clone();
        let versions = manifest["spec"]["versions"].as_array_mut().unwrap();
        let stored = index % versions.len();
        versions.iter_mut().enumerate().for_each(|(at, version)| version["storage"] = (at == stored).into());
        Crd::new(manifest).unwrap()
    };
    let mut webhooks = vec![
        hello_operator::webhook::hello_under(restored(&hello_api::crd()), Default::default()),
        typed::webhook(restored(&typed::crd())),
    ];
    let project =
        |name, set: &str| (repository(&format!("examples/{name}/rules.yaml")), vec![corpus().join(set).join("crds")]);
    let files: [(PathBuf, Vec<PathBuf>); 4] = [
        (repository("tests/fixtures/small/rules.yaml"), Vec::new()),
        project("cronjob", "kubebuilder-cronjob"),
        project("cert-manager", "cert-manager"),
        project("shipwright", "shipwright-build"),
    ];
    for (rules, crds) in files {
        let as_given = crdhook::rules::load(std::slice::from_ref(&rules), &crds).unwrap();
        let crds = Vec::from_iter(as_given.iter().map(|webhook| restored(&webhook.crd().manifest)));
        webhooks.extend(crdhook::rules::parse("rules.yaml", std::fs::read(rules).unwrap(), &crds).unwrap());
    }
    webhooks.retain(|webhook| index < webhook.crd().versions.len());
    webhooks
}

/// Each CRD's outcome, and in how many sequences the model gave something else than the real server.
async fn judge(webhooks: Vec<Webhook>, writes: usize, seed: u64) -> Vec<(Outcome, usize)> {
    let (plane, port) = (std::sync::Arc::new(ControlPlane::start()), free_port());
    let (url, lifecycle) = (format!("https://127.0.0.1:{port}"), Lifecycle::new());
    let registration = Registration::new(Endpoint::parse_url(&url).unwrap());
    let serve = Serve::new(webhooks.clone()).lifecycle(&lifecycle).register(plane.client(), registration);
    let server = tokio::spawn(serve.run(std::future::pending()));
    eventually("the webhook to register", async || lifecycle.is_ready().then_some(()).ok_or(())).await;
    called_by(&plane, &url).await;

    let namespace = plane.namespace("trial").await;
    let one = |webhook: Webhook| {
        let (plane, namespace) = (plane.clone(), namespace.clone());
        tokio::task::spawn_blocking(move || {
            let started = Instant::now();
            let (outcome, disagreements) = agreement::verify(&plane, &namespace, &webhook, writes, seed);
            disagreements.iter().take(3).for_each(|how| println!("the model differs {how}"));
            println!("with {} stored, in {:.0?}: {outcome}", webhook.crd().storage_version().name, started.elapsed());
            (outcome, disagreements.len())
        })
    };
    let outcomes = stream::iter(webhooks).map(one).buffer_unordered(3).map(Result::unwrap).collect().await;
    server.abort();
    outcomes
}

/// `WRITES` for each CRD and stored version, from `SEED`. `ONLY` is a part of a CRD's name. `GENERATED` more CRDs
/// get `GENERATED_WRITES` each.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the corpus"]
async fn no_generated_write_is_silently_wrong() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (mut outcomes, only) = (Vec::new(), std::env::var("ONLY").unwrap_or_default());
    for (index, mut webhooks) in (0..).map(storing).take_while(|webhooks| !webhooks.is_empty()).enumerate() {
        webhooks.retain(|webhook| webhook.crd().name.contains(&only));
        if !webhooks.is_empty() {
            outcomes.extend(judge(webhooks, setting("WRITES", 8), (setting("SEED", 1) + index) as u64).await);
        }
    }
    // An API server with many CRDs is slow to start serving them.
    let numbers = Vec::from_iter(0..setting("GENERATED", 4));
    for numbers in numbers.chunks(25) {
        let mut webhooks = Vec::from_iter(numbers.iter().map(|&number| generated(number).webhook()));
        webhooks.retain(|webhook| webhook.crd().name.contains(&only));
        if !webhooks.is_empty() {
            outcomes.extend(
                judge(webhooks, setting("GENERATED_WRITES", 8), (setting("SEED", 1) + numbers[0]) as u64).await,
            );
        }
    }
    let (mut refused, judged) = (BTreeMap::<_, usize>::new(), || outcomes.iter().map(|(outcome, _)| outcome));
    judged().flat_map(|outcome| &outcome.rejections).for_each(|(why, count)| *refused.entry(why).or_default() += count);
    let admitted: usize = judged().map(|outcome| outcome.writes).sum();
    let wrong: usize = judged().flat_map(|outcome| &outcome.violations).map(|violation| violation.cases).sum();
    let warned: usize = judged().flat_map(|outcome| &outcome.notes).map(|note| note.cases).sum();
    println!(
        "{admitted} writes were admitted, {wrong} silently wrong and {warned} wrong with a warning; refused: {refused:?}"
    );
    let mut let_off = BTreeMap::<_, usize>::new();
    judged().flat_map(|outcome| &outcome.let_off).for_each(|(why, count)| *let_off.entry(why).or_default() += count);
    println!("let off: {let_off:?}");
    let disagreements: usize = outcomes.iter().map(|(_, count)| count).sum();
    assert_eq!((wrong, disagreements), (0, 0), "silently wrong writes, and sequences in which the model differs");
    assert!(admitted > refused.values().sum(), "most writes were refused");
}
