//! A fresh installation works at once, and no call fails while it is operated.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::cluster::Cluster;
use crate::support::{HELLO_CRD, Traffic, ca_bundles, decoded, eventually, eventually_within, hello_object};

#[tokio::test]
async fn a_hello_is_served_straight_after_the_install_and_follows_its_edits() {
    let cluster = Cluster::take("helm4").await;
    cluster.install("");
    let (new, old) = (cluster.hellos("v1"), cluster.hellos("v1alpha1"));
    old.create(&hello_object("v1alpha1", "old", json!({"message": "hi crd!!"}))).await.unwrap();
    new.create(&hello_object("v1", "new", json!({"greeting": {"text": "안녕"}}))).await.unwrap();
    cluster.assert_works_at_once().await;

    let namespace = &cluster.namespace;
    cluster.sh(&format!("kubectl -n {namespace} wait hellos --all --for=condition=Ready --timeout=3m"));
    let services = cluster.resource("v1", "services").namespace(namespace).subresource("proxy/");
    let answers = async |name: &str, greeting: &str| match services.get(&format!("{name}:80")).await {
        Ok(answer) if answer == greeting => Ok(()),
        other => Err(other),
    };
    eventually("the old Hello's greeting", async || answers("old", "hi crd!!").await).await;
    eventually("the new Hello's greeting", async || answers("new", "안녕").await).await;

    let pods = format!("kubectl -n {namespace} get pods -o jsonpath='{{..metadata.uid}} {{..restartCount}}'");
    let before = cluster.sh(&pods);
    old.patch("old", &json!({"spec": {"message": "edited"}})).await.unwrap();
    let start = Instant::now();
    eventually_within(Duration::from_secs(5), "the edited greeting", async || answers("old", "edited").await).await;
    println!("an edited greeting was served after {:.1} s", start.elapsed().as_secs_f64());
    assert_eq!(cluster.sh(&pods), before);
}

#[tokio::test]
async fn no_call_fails_across_restarts_upgrades_renewals_and_a_rotation() {
    let cluster = Cluster::take("helm4").await;
    cluster
        .install("--set certificates.lifetime=15s,certificates.rotationPause=3s,webhook.resources.requests.cpu=250m");
    let settled = async || cluster.settled_pods("hello-system", 2).await;
    let finish = |traffic: Traffic, across| {
        let tally = traffic.assert_unbroken(across);
        assert!(tally.calls as f64 >= 20.0 * tally.seconds, "too few calls to tell: {tally:?}");
    };

    let traffic = cluster.traffic().await;
    cluster.sh("kubectl -n hello-system rollout restart deployment/hello-webhook
                kubectl -n hello-system rollout status deployment/hello-webhook");
    cluster.sh(&format!("kubectl -n hello-system delete pod {}", settled().await[0]));
    settled().await;
    finish(traffic, "a rolling restart and a pod's deletion");

    let traffic = cluster.traffic().await;
    let hooks = cluster.resource("admissionregistration.k8s.io/v1", "validatingwebhookconfigurations");
    for (command, timeout) in [
        ("upgrade hello charts/hello --reuse-values --set webhook.timeoutSeconds=20,webhook.ports.https=9444", 20),
        ("rollback hello", 10),
    ] {
        cluster.sh(&format!("helm {command} -n hello-system --wait"));
        eventually("the hooks to follow", async || {
            let now = hooks.get("hello-webhook").await.unwrap()["webhooks"][0]["timeoutSeconds"].take();
            if now == timeout { Ok(()) } else { Err(now) }
        })
        .await;
    }
    let pods = settled().await;
    finish(traffic, "helm upgrade and rollback");

    // At its fourth certificate, two have expired. The rotation then makes the API server shake hands afresh.
    let traffic = cluster.traffic().await;
    for pod in &pods {
        eventually("renewals", async || {
            match cluster
                .sh(&format!("kubectl -n hello-system logs {pod}"))
                .matches("serving a new certificate")
                .count()
            {
                4.. => Ok(()),
                fewer => Err(fewer),
            }
        })
        .await;
    }
    let first = only_ca(&cluster, Duration::from_secs(60)).await;
    cluster.follow("certificates", "Rotate the CA");
    let second = only_ca(&cluster, Duration::from_secs(60)).await;
    assert_ne!(first, second);
    cluster.sh("kubectl -n hello-system delete secret hello-webhook-ca --wait=false");
    assert_eq!(only_ca(&cluster, Duration::from_secs(10)).await, second);
    cluster.sh("hello-webhook doctor");
    finish(traffic, "renewals, a CA rotation and the Secret's deletion");

    let start = Instant::now();
    let erase = |path| json!([{"op": "remove", "path": format!("{path}/clientConfig/caBundle")}]);
    hooks.json_patch("hello-webhook", &erase("/webhooks/0")).await.unwrap();
    cluster.crds().json_patch(HELLO_CRD, &erase("/spec/conversion/webhook")).await.unwrap();
    assert_eq!(only_ca(&cluster, Duration::from_secs(10)).await, second);
    let (old, probe) = (cluster.hellos("v1alpha1").dry_run(), hello_object("v1alpha1", "probe", json!({})));
    let left = Duration::from_secs(10).saturating_sub(start.elapsed());
    eventually_within(left, "calls to work again", async || old.create(&probe).await).await;
    println!("erased caBundles healed in {:.1} s", start.elapsed().as_secs_f64());

    assert_eq!(settled().await, pods);
    let restarts =
        "kubectl -n hello-system get pods -l app.kubernetes.io/component=webhook -o jsonpath='{..restartCount}'";
    assert_eq!(cluster.sh(restarts), "0 0");
}

#[tokio::test]
async fn a_gitops_tool_finds_nothing_to_fight_over() {
    let cluster = Cluster::take("helm3").await;
    cluster.follow("install", "GitOps");
    cluster.assert_works_at_once().await;
    let (traffic, first) = (cluster.traffic().await, cluster.sh("cat hello.yaml"));
    for _ in 0..3 {
        cluster.follow("install", "GitOps");
        assert_eq!(cluster.sh("cat hello.yaml"), first);
        assert_eq!(cluster.sh("kubectl diff --server-side -f hello.yaml"), "");
    }
    traffic.assert_unbroken("applying the rendering again and again");
}

/// The one CA that the Secret and every bundle hold.
pub async fn only_ca(cluster: &Cluster, limit: Duration) -> String {
    let secrets = cluster.resource("v1", "secrets").namespace("hello-system");
    eventually_within(limit, "one CA everywhere", async || {
        let shared = decoded(&secrets.get("hello-webhook-ca").await.map_err(|_| BTreeSet::new())?["data"]["ca.crt"]);
        let bundles = ca_bundles(&cluster.client, "hello-webhook").await;
        if shared.matches("BEGIN").count() == 1 && bundles.iter().eq([&shared]) { Ok(shared) } else { Err(bundles) }
    })
    .await
}
