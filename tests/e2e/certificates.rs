//! The three sources of certificates, and moving between them.

use std::time::Duration;

use serde_json::{Value, json};

use crate::availability::only_ca;
use crate::cluster::Cluster;
use crate::support::{HELLO_CRD, eventually, tls_files};

const HOST: &str = "hello-webhook.hello-system.svc";

#[tokio::test]
async fn three_replicas_that_start_at_once_are_all_trusted_and_fall_quiet() {
    let cluster = Cluster::take("helm3").await;
    cluster.install("--set webhook.replicaCount=3");
    std::fs::write(cluster.folder.path().join("ca.crt"), only_ca(&cluster, Duration::ZERO).await).unwrap();
    for pod in cluster.settled_pods("hello-system", 3).await {
        cluster.sh(&format!(
            r#"exec 3< <(exec kubectl -n hello-system port-forward --address=127.0.0.1 {pod} :9443)
               trap "kill $!" EXIT
               read -r _ _ address _ <&3
               curl -sS --noproxy '*' --cacert ca.crt --connect-to "::$address" https://{HOST}/"#
        ));
    }
    eventually("five seconds with no write to the CRD", async || {
        let version = async || cluster.crds().get(HELLO_CRD).await.unwrap()["metadata"]["resourceVersion"].take();
        let before = version().await;
        tokio::time::sleep(Duration::from_secs(5)).await;
        if version().await == before { Ok(()) } else { Err(before) }
    })
    .await;
}

#[tokio::test]
async fn no_call_fails_while_the_mode_or_a_mounted_ca_changes() {
    let cluster = Cluster::take("helm4").await;
    cluster.install("");
    let traffic = cluster.traffic().await;

    for (name, text) in tls_files(HOST) {
        std::fs::write(cluster.folder.path().join(name), text).unwrap();
    }
    cluster.follow("certificates", "Your own Secret");
    cluster.settled_pods("hello-system", 2).await;

    stand_in_for_cert_manager(&cluster).await;
    let secrets = cluster.resource("v1", "secrets").namespace("hello-system");
    let issue = async || {
        let (metadata, files) = (json!({"name": "hello-webhook-tls"}), Value::from_iter(tls_files(HOST)));
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": files});
        secrets.apply(&secret).await.unwrap();
    };
    issue().await;
    cluster.follow("certificates", "cert-manager");
    let certificates = cluster.resource("cert-manager.io/v1", "certificates").namespace("hello-system");
    let wanted = certificates.get("hello-webhook").await.unwrap()["spec"].take();
    assert_eq!((&wanted["secretName"], &wanted["dnsNames"]), (&json!("hello-webhook-tls"), &json!([HOST])));

    // Annotating a pod makes the kubelet mount the new files now, so one replica has them well before the other.
    let pods = cluster.settled_pods("hello-system", 2).await;
    issue().await;
    for pod in &pods {
        eventually("the new certificate", async || {
            cluster.sh(&format!("kubectl -n hello-system annotate --overwrite pod {pod} refresh=$(date +%s)"));
            match cluster
                .sh(&format!("kubectl -n hello-system logs {pod}"))
                .matches("serving a new certificate")
                .count()
            {
                2 => Ok(()),
                other => Err(other),
            }
        })
        .await;
    }

    cluster.upgrade("--set certificates.mode=self-managed");
    cluster.settled_pods("hello-system", 2).await;
    only_ca(&cluster, Duration::from_secs(60)).await;
    traffic.assert_unbroken("three changes of mode and a new CA in the mounted Secret");
}

/// CRDs that take anything, so that Helm can create the objects. Nothing acts on them.
async fn stand_in_for_cert_manager(cluster: &Cluster) {
    for kind in ["Certificate", "Issuer"] {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let crd = json!({
            "metadata": {"name": format!("{plural}.cert-manager.io"), "labels": {"crdhook.dev/e2e": "true"}},
            "spec": {
                "group": "cert-manager.io",
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        });
        cluster.crds().create(&crd).await.expect("this test needs a cluster without cert-manager");
        cluster.sh(&format!("kubectl wait --for=condition=Established crd/{plural}.cert-manager.io"));
    }
}
