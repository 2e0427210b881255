//! Certificates as the API server judges them. The end-to-end suite does the same through a Service.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;

use crate::support::{
    ControlPlane, HELLO_CRD, Process, Serving, Traffic, ca_bundles, decoded, eventually, free_port, hello_object,
    program, tls_files,
};

#[tokio::test]
async fn replicas_agree_on_one_ca_rotate_it_and_repair_it() {
    let plane = ControlPlane::start();
    let (client, secrets) = (plane.client(), plane.resource("v1", "secrets").namespace("default"));
    let ports = [(); 3].map(|()| (free_port(), free_port()));
    let mut replicas = ports.map(|(port, probes)| {
        let mut command = plane.command(program("hello-webhook"));
        command.args(["serve", "--ca-secret=default/ca", "--certificate-lifetime=10s", "--ca-rotation-pause=1s"]);
        command.args([format!("--url=https://127.0.0.1:{}", ports[0].0), format!("--webhook-port={port}")]);
        Process::spawn(command.arg(format!("--health-probe-bind-address=127.0.0.1:{probes}")))
    });
    for (replica, (_, probes)) in replicas.iter_mut().zip(ports) {
        replica.ready(probes).await;
    }
    // The one CA that the Secret and every bundle hold, once it is not `except`.
    let settled = async |except: &str| {
        let agreed = eventually("one CA everywhere", async || {
            let shared = decoded(&secrets.get("ca").await.map_err(|_| BTreeSet::new())?["data"]["ca.crt"]);
            let bundles = ca_bundles(&client, HELLO_CRD).await;
            let is_settled = shared != except && shared.matches("BEGIN").count() == 1 && bundles.iter().eq([&shared]);
            if is_settled { Ok(shared) } else { Err(bundles) }
        });
        agreed.await
    };
    let first = settled("").await;
    let made = replicas.iter().map(|replica| replica.log().matches("stored the CA").count());
    assert_eq!(made.sum::<usize>(), 1, "exactly one replica's CA is taken");

    let traffic = Traffic::start(&plane.kubeconfig(), "default").await;
    plane.kubectl(&["annotate", "secret", "ca", "crdhook.dev/rotate=now"], "").success();
    let second = settled(&first).await;
    secrets.delete("ca").await.unwrap();
    assert_eq!(settled("").await, second);
    secrets.patch("ca", &json!({"stringData": {"authority.json": "{", "ca.crt": ""}})).await.unwrap();
    assert_eq!(settled("").await, second);
    traffic.assert_unbroken("a rotation and a lost Secret");

    plane.restart_api_server();
    let erasure = json!({"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": null}}}}});
    plane.crds().patch(HELLO_CRD, &erasure).await.unwrap();
    assert_eq!(settled("").await, second);

    let deleted = plane.crds().get(HELLO_CRD).await.unwrap()["metadata"]["uid"].take();
    plane.crds().delete(HELLO_CRD).await.unwrap();
    eventually("the CRD to be installed again", async || match plane.crds().get(HELLO_CRD).await {
        Ok(crd) if crd["metadata"]["uid"] != deleted => Ok(()),
        other => Err(other),
    })
    .await;
    assert_eq!(settled("").await, second);
    assert!(replicas.iter_mut().all(|replica| replica.exit_status().is_none()));
}

#[tokio::test]
async fn files_may_change_their_ca_and_callers_may_be_made_to_show_a_certificate() {
    let (server, client) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let write = |folder: &Path, host| {
        let files = tls_files(host);
        files.iter().for_each(|(name, text)| std::fs::write(folder.join(name), text).unwrap());
        files[0].1.clone()
    };
    let old_ca = write(server.path(), "127.0.0.1");
    write(client.path(), "api-server");

    // The API server shows its certificate to validating webhooks only, so that both outcomes can be seen.
    let file = |name: &str| client.path().join(name).to_str().unwrap().to_owned();
    let user = json!({"client-certificate": file("tls.crt"), "client-key": file("tls.key")});
    let credentials = json!({"apiVersion": "v1", "kind": "Config", "users": [{"name": "*", "user": user}]});
    let plugin = json!({"name": "ValidatingAdmissionWebhook", "configuration": {
        "apiVersion": "apiserver.config.k8s.io/v1", "kind": "WebhookAdmissionConfiguration", "kubeConfigFile": file("users"),
    }});
    let admission =
        json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": [plugin]});
    std::fs::write(file("users"), credentials.to_string()).unwrap();
    std::fs::write(file("admission"), admission.to_string()).unwrap();
    let plane = ControlPlane::start_with(&[&format!("--admission-control-config-file={}", file("admission"))]);

    let from_files = ["--webhook-cert-path", server.path().to_str().unwrap()];
    let mut webhook = Serving::start(&plane, program("hello-webhook"), &from_files).await;
    let traffic = Traffic::start(&plane.kubeconfig(), "default").await;
    let new_ca = write(server.path(), "127.0.0.1");
    eventually("the new certificate", async || {
        if webhook.process.log().matches("serving a new certificate").count() == 2 { Ok(()) } else { Err("not yet") }
    })
    .await;
    traffic.assert_unbroken("a change of CA in the files");
    for bundle in ca_bundles(&plane.client(), HELLO_CRD).await {
        assert!(bundle.contains(&old_ca) && bundle.contains(&new_ca), "another replica may still have the old files");
    }

    webhook.process.kill();
    let mut command = plane.command(program("hello-webhook"));
    command.args(["serve", "--client-ca-file", &file("ca.crt")]).args(from_files);
    command.args([
        format!("--webhook-port={}", webhook.port),
        format!("--health-probe-bind-address={}", webhook.probe_port),
    ]);
    let mut strict = Process::spawn(&mut command);
    strict.ready(webhook.probe_port).await;
    let hellos = plane.resource("examples.com/v1", "hellos").namespace("default");
    hellos.version("v1alpha1").get("traffic-0").await.expect("conversion needs no certificate");
    hellos.delete("traffic-0").await.expect("only the validating hook sees a deletion");
    let refusal = hellos.create(&hello_object("v1", "new", json!({}))).await.unwrap_err();
    assert!(refusal.message().contains("failed calling webhook \"default-v1"), "{refusal:?}");
}
