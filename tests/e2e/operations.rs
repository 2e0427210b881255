//! The documented ways out: of an outage, of a version, of the installation, and of the pod network.

use serde_json::json;

use crate::cluster::Cluster;
use crate::support::{HELLO_CRD, eventually, hello_object};

#[tokio::test]
async fn a_dead_webhook_is_recovered_and_then_the_old_version_retired() {
    let cluster = Cluster::take("helm4").await;
    cluster.install_old_crd().await;
    cluster.install("");
    cluster.follow("operations", "Diagnose");
    let (hellos, hello) = (cluster.hellos("v1"), hello_object("v1", "meanwhile", json!({"replicas": 0})));

    cluster.sh("kubectl -n hello-system scale deployment/hello-webhook --replicas=0");
    cluster.settled_pods("hello-system", 0).await;
    hellos.create(&hello).await.unwrap_err();
    let diagnosis = cluster.try_sh("hello-webhook doctor");
    assert!(diagnosis.code == 1 && diagnosis.stdout.contains("has no ready pod"), "{diagnosis:?}");
    cluster.follow("operations", "Let writes through meanwhile");
    eventually("a write with no webhook", async || hellos.create(&hello).await).await;
    cluster.follow("operations", "Bring it back");
    cluster.assert_works_at_once().await;

    cluster.follow("migration", "Retire a version");
    cluster.sh("kubectl -n hello-system rollout restart deployment/hello-controller deployment/hello-webhook
                kubectl -n hello-system rollout status deployment/hello-controller --timeout=3m
                helm test hello -n hello-system");
    let crd = cluster.crds().get(HELLO_CRD).await.unwrap();
    assert_eq!(
        (crd["spec"]["versions"].as_array().unwrap().len(), &crd["status"]["storedVersions"]),
        (1, &json!(["v1"]))
    );
    assert_eq!(hellos.get("my-new-hello-object").await.unwrap()["spec"]["greeting"]["text"], "hi crd!!");
    assert!(cluster.follow("migration", "Migrate").contains("nothing to do"));
}

#[tokio::test]
async fn after_the_documented_uninstall_objects_are_listed_and_their_namespace_goes_away() {
    let cluster = Cluster::take("helm3").await;
    cluster.install_old_crd().await;
    // With no controller to write its status, the old object stays stored as v1alpha1.
    cluster.install("--set controller.replicaCount=0");
    cluster.sh("hello-webhook doctor --wait=2m");
    cluster.hellos("v1").create(&hello_object("v1", "new", json!({}))).await.unwrap();

    cluster.follow("operations", "Uninstall");
    cluster.settled_pods("hello-system", 0).await;
    assert_eq!(cluster.hellos("v1").list().await.unwrap().len(), 2);
    let kinds = "secrets,deployments,clusterroles,mutatingwebhookconfigurations,validatingwebhookconfigurations,\
                 validatingadmissionpolicies";
    assert!(!cluster.sh(&format!("kubectl -n hello-system get {kinds} -o name")).contains("/hello"));
    cluster.sh(&format!("kubectl delete namespace {} --timeout=2m", cluster.namespace));
}

#[tokio::test]
async fn on_the_host_s_network_every_port_follows_its_value_and_a_clash_is_named() {
    let cluster = Cluster::take("helm4").await;
    cluster.sh("kubectl label --overwrite namespace hello-system pod-security.kubernetes.io/enforce=privileged");
    cluster.install("--set webhook.hostNetwork=true,webhook.replicaCount=1");
    cluster.assert_works_at_once().await;

    cluster.upgrade(
        "--set webhook.ports.https=19443,webhook.ports.health=19081,webhook.ports.metrics=19080,webhook.servicePort=444 \
         --set controller.ports.health=9081,controller.ports.metrics=9080",
    );
    cluster.sh("hello-webhook doctor --wait=2m");
    let pod = cluster.settled_pods("hello-system", 1).await.remove(0);
    let metrics =
        cluster.sh(&format!("kubectl get --raw /api/v1/namespaces/hello-system/pods/{pod}:19080/proxy/metrics"));
    assert!(metrics.contains("crdhook_certificate_expiry_timestamp_seconds"));

    // The chart refuses the kubelet's port, but cannot know of the API server's.
    cluster.sh("helm upgrade hello charts/hello -n hello-system --reuse-values --set webhook.ports.https=6443");
    eventually("the clash to be named", async || {
        let messages = cluster.sh("kubectl -n hello-system get pods -o jsonpath='{..terminated.message}'");
        if messages.contains(":6443: Address already in use") { Ok(()) } else { Err(messages) }
    })
    .await;
}

#[tokio::test]
async fn each_account_has_only_the_documented_rights() {
    let cluster = Cluster::take("helm3").await;
    cluster.install("");
    let namespace = &cluster.namespace;
    cluster.sh(&format!(
        "for role in view edit; do kubectl -n {namespace} create rolebinding $role --clusterrole=$role --user=$role; done"
    ));
    let account = |name| format!("system:serviceaccount:hello-system:hello-{name}");
    for (user, request, allowed) in [
        (account("webhook"), "update crd/hellos.examples.com", true),
        (account("webhook"), "update crd/others.examples.com", false),
        (account("webhook"), "create crd", false),
        (account("webhook"), "create mutatingwebhookconfigurations", false),
        (account("webhook"), "get secret/hello-webhook-ca -n hello-system", true),
        (account("webhook"), "get secret/other -n hello-system", false),
        (account("webhook"), "create secrets -n hello-system", false),
        (account("webhook"), "list hellos", true),
        (account("webhook"), "update hellos", false),
        (account("webhook"), "update validatingwebhookconfigurations/hello-webhook", true),
        (account("webhook"), "update validatingwebhookconfigurations/other", false),
        (account("controller"), "get secret/hello-webhook-ca -n hello-system", false),
        (account("controller"), "patch hellos", false),
        (account("doctor"), "create hellos", false),
        ("view".into(), "list hellos", true),
        ("view".into(), "create hellos", false),
        ("edit".into(), "patch hellos --subresource=scale", true),
        ("edit".into(), "patch hellos --subresource=status", false),
    ] {
        let answer = cluster.try_sh(&format!("kubectl -n {namespace} auth can-i --as={user} {request}"));
        assert_eq!(answer.stdout.trim(), if allowed { "yes" } else { "no" }, "{user} {request}: {}", answer.stderr);
    }
}
