//! Install, upgrade, uninstall and reinstall lose no object, whoever owns the CRD, with either Helm.
//! In each way, one Helm starts from an empty cluster and the other from the v1alpha1-only CRD.

use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::support::{HELLO_CRD, eventually, hello_object};

#[tokio::test]
async fn the_webhook_s_way_with_helm_3() {
    let cluster = Cluster::take("helm3").await;
    the_webhook_s_way(&cluster, 0).await;
}

#[tokio::test]
async fn the_webhook_s_way_with_helm_4_over_the_old_crd() {
    let cluster = Cluster::take("helm4").await;
    cluster.install_old_crd().await;
    the_webhook_s_way(&cluster, 1).await;
}

#[tokio::test]
async fn the_crd_chart_s_way_with_helm_3() {
    let cluster = Cluster::take("helm3").await;
    cluster.follow("install", "With the CRD chart");
    the_crd_chart_s_way(&cluster, 0).await;
}

#[tokio::test]
async fn the_crd_chart_s_way_with_helm_4_over_the_old_crd() {
    let cluster = Cluster::take("helm4").await;
    cluster.install_old_crd().await;
    cluster.follow("install", "Hand the old CRD to the CRD chart");
    the_crd_chart_s_way(&cluster, 1).await;
}

#[tokio::test]
async fn a_parent_chart_s_way_with_helm_3_over_the_old_crd() {
    let cluster = Cluster::take("helm3").await;
    cluster.install_old_crd().await;
    cluster.follow("install", "Replace the old CRD with a parent chart's");
    a_parent_chart_s_way(&cluster, 1).await;
}

#[tokio::test]
async fn a_parent_chart_s_way_with_helm_4() {
    let cluster = Cluster::take("helm4").await;
    a_parent_chart_s_way(&cluster, 0).await;
}

async fn the_webhook_s_way(cluster: &Cluster, old_objects: usize) {
    assert!(cluster.follow("install", "Install").contains("faults: 0"), "helm test shows doctor's report");
    let objects = populate(cluster, old_objects).await;
    cluster.upgrade("--set log.format=text");
    assert_intact(cluster, &objects).await;

    cluster.sh("helm uninstall hello -n hello-system --wait");
    cluster.sh("helm install other charts/hello -n elsewhere --wait $IMAGE --set webhook.servicePort=8443");
    assert_intact(cluster, &objects).await;
    assert_converts_at(cluster, 8443).await;
    cluster.sh("helm test other -n elsewhere");
}

async fn the_crd_chart_s_way(cluster: &Cluster, old_objects: usize) {
    let objects = populate(cluster, old_objects).await;
    cluster.follow("install", "With the CRD chart");
    assert_intact(cluster, &objects).await;

    cluster.sh("helm uninstall hello hello-crds -n hello-system --wait");
    cluster.sh(
        "helm install hello-crds charts/hello-crds -n hello-system --set service.name=other-hello-webhook,service.namespace=elsewhere
         helm install other charts/hello -n elsewhere --wait $IMAGE --set crds.manage=false",
    );
    assert_intact(cluster, &objects).await;
    assert_converts_at(cluster, 443).await;

    cluster.follow("migration", "Retire a version with the CRD chart");
    let crd = cluster.crds().get(HELLO_CRD).await.unwrap();
    assert_eq!(
        (crd["spec"]["versions"].as_array().unwrap().len(), &crd["status"]["storedVersions"]),
        (1, &json!(["v1"]))
    );
    let (hellos, edit) = (cluster.hellos("v1"), hello_object("v1", "kept", json!({"replicas": 0})));
    eventually("an apply", async || hellos.apply(&edit).await).await;
    assert_eq!(hellos.list().await.unwrap().len(), old_objects + 1);
}

async fn a_parent_chart_s_way(cluster: &Cluster, old_objects: usize) {
    cluster.follow("install", "With a parent chart");
    let objects = populate(cluster, old_objects).await;
    cluster
        .sh("helm upgrade greetings charts/example-parent -n hello-system --reuse-values --wait --set greeting=again
                kubectl -n hello-system wait hello/greetings --for=condition=Ready --timeout=3m");
    assert_intact(cluster, &objects).await;

    cluster.sh("helm uninstall greetings -n hello-system --wait");
    cluster.follow("install", "With a parent chart");
    assert_intact(cluster, &objects).await;
}

/// Adds a Hello that has v1-only fields and a v1alpha1 manager, and gives the inventory.
async fn populate(cluster: &Cluster, old_objects: usize) -> Vec<Value> {
    cluster.assert_works_at_once().await;
    let kept = hello_object("v1", "kept", json!({"replicas": 0, "service": {"port": 81}}));
    cluster.hellos("v1").create(&kept).await.unwrap();
    cluster.hellos("v1alpha1").patch("kept", &json!({"spec": {"message": "kept"}})).await.unwrap();
    let inventory = cluster.inventory().await;
    assert_eq!(inventory.len(), 2 * (old_objects + 1));
    assert_eq!(json!(inventory).to_string().matches("hi crd!!").count(), 2 * old_objects);
    inventory
}

async fn assert_intact(cluster: &Cluster, objects: &[Value]) {
    cluster.assert_works_at_once().await;
    assert_eq!(cluster.inventory().await, objects);
}

async fn assert_converts_at(cluster: &Cluster, port: u16) {
    let crd = cluster.crds().get(HELLO_CRD).await.unwrap();
    let expected = json!({"namespace": "elsewhere", "name": "other-hello-webhook", "port": port, "path": "/convert"});
    assert_eq!(crd["spec"]["conversion"]["webhook"]["clientConfig"]["service"], expected);
}
