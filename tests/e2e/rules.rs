//! charts/crdhook, with the tutorial's CRD and then Kubebuilder's CronJob beside it.

use serde_json::json;

use crate::cluster::Cluster;
use crate::manual;
use crate::support::{projects, repository, yaml};

#[tokio::test]
async fn rules_files_are_served_straight_after_the_install() {
    let cluster = Cluster::take("helm3").await;
    let (tutorial, namespace) = (repository("examples/tutorial").display().to_string(), &cluster.namespace);
    cluster.sh(&format!(
        "kubectl apply -f {tutorial}/crd-before.yaml
         kubectl wait --for=condition=Established -f {tutorial}/crd-before.yaml
         kubectl -n {namespace} apply -f {tutorial}/orders.yaml
         RULES={tutorial}/rules.yaml CRD={tutorial}/crd.yaml
         {}",
        manual::steps("install", "Your own CRD")
    ));
    let databases = cluster.resource("tutorial.example.com/v1", "databases").namespace(namespace);
    let edited = databases.patch("orders", &json!({"spec": {"backupBuckets": ["nightly", "weekly"]}})).await.unwrap();
    assert_eq!(edited["spec"]["disk"]["size"], "10Gi");
    databases.version("v1alpha1").patch("orders", &json!({"spec": {"diskSize": "20Gi"}})).await.unwrap();
    let spec = databases.get("orders").await.unwrap()["spec"].take();
    assert_eq!((&spec["disk"]["size"], &spec["backupBuckets"]), (&json!("20Gi"), &json!(["nightly", "weekly"])));

    // Someone else installs this one, and upstream's is too large for the annotation of a client-side apply.
    let cronjob = projects().join("kubebuilder-cronjob");
    cluster.sh(&format!(
        "kubectl apply --server-side -f {crd}
         echo 'name: databases.tutorial.example.com' | cat - {tutorial}/rules.yaml >named.yaml
         helm upgrade crdhook charts/crdhook -n crdhook-system --reuse-values --wait --set crds.manage=false \
           --set migration.enabled=true --set-file rules.mine=named.yaml,rules.cronjob={rules},crds.files.cronjob={crd}",
        rules = repository("examples/cronjob/rules.yaml").display(),
        crd = cronjob.join("crds/batch.tutorial.kubebuilder.io_cronjobs.yaml").display(),
    ));
    let sample = |version| {
        yaml(&std::fs::read_to_string(cronjob.join(format!("samples/batch_{version}_cronjob.yaml"))).unwrap())
    };
    let cronjobs = cluster.resource("batch.tutorial.kubebuilder.io/v1", "cronjobs").namespace(namespace);
    let made = cronjobs.create(&sample("v1")).await.unwrap();
    let read = cronjobs.version("v2").get(made["metadata"]["name"].as_str().unwrap()).await.unwrap();
    assert_eq!(read["spec"]["schedule"], sample("v2")["spec"]["schedule"]);

    let crd = cluster.crds().get("databases.tutorial.example.com").await.unwrap();
    assert_eq!(crd["status"]["storedVersions"], json!(["v1"]), "the chart has run migrate");
    assert_eq!(databases.version("v1alpha1").get("orders").await.unwrap()["spec"]["diskSize"], "20Gi");
}
