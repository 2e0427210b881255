//! Serving, diagnosing and migrating from a program's own runtime, client and registry.

use crdhook::cluster::doctor::{self, Verdict};
use crdhook::cluster::migration::{Migration, Outcome};
use crdhook::cluster::{Endpoint, Registration, Serve};
use crdhook::server::{Lifecycle, Metrics};
use prometheus_client::registry::Registry;
use serde_json::json;

use super::{Installation, at_most_10, becomes};
use crate::support::ControlPlane;

#[tokio::test]
async fn one_future_serves_until_the_program_s_own_signal() {
    let it = Installation::new(ControlPlane::shared(), "embedded");
    it.things.define(&["v1: size", "v2: size STORED"], at_most_10("v2"));
    let webhook = crdhook::rules::load(&[it.things.rules_file()], &[] as &[std::path::PathBuf]).unwrap().remove(0);
    let (client, lifecycle, metrics, mut registry) =
        (it.plane.client(), Lifecycle::new(), Metrics::new(), Registry::default());
    metrics.add_to(&mut registry);
    let registration = Registration::new(Endpoint::parse_url(&format!("https://127.0.0.1:{}", it.port)).unwrap());
    let serve =
        Serve::new(webhook.clone()).register(client.clone(), registration).lifecycle(&lifecycle).metrics(&metrics);
    let (stop, stopped) = tokio::sync::oneshot::channel();
    let serving = tokio::spawn(serve.run(async { stopped.await.unwrap() }));

    becomes(true, async || lifecycle.is_ready()).await;
    it.refuses("v1", json!({"size": 50}), "at most 10").await;
    let mut exported = String::new();
    prometheus_client::encoding::text::encode(&mut exported, &registry).unwrap();
    assert!(exported.contains("crdhook_denials_total{"), "{exported}");
    let findings = doctor::examine(&client, &webhook, "default").await.unwrap();
    assert!(!findings.is_empty() && findings.iter().all(|finding| finding.verdict == Verdict::Ok), "{findings:#?}");
    assert!(matches!(Migration::new(&client, &webhook).run().await.unwrap(), Outcome::AlreadyDone { .. }));

    stop.send(()).unwrap();
    serving.await.unwrap().unwrap();
    assert!(!lifecycle.is_ready());
}
