//! From the CRD that had only v1alpha1, and never backwards.

use serde_json::{Value, json};

use crate::support::{
    ControlPlane, HELLO_CRD, Process, Serving, eventually, free_port, hello_object, old_fixture, program,
};

const REVISION: &str = "crdhook.dev/schema-revision";

#[tokio::test]
async fn objects_from_the_old_crd_outlive_its_upgrade_a_cold_start_and_a_rollback() {
    let plane = ControlPlane::start();
    plane.install_crd(&old_fixture("crd")).await;
    let old = plane.resource("examples.com/v1alpha1", "hellos").namespace("default");
    let (new, long) = (old.version("v1"), "x".repeat(100_000));
    let mut without_spec = hello_object("v1alpha1", "no-spec", json!({}));
    without_spec.as_object_mut().unwrap().remove("spec");
    for object in [without_spec, hello_object("v1alpha1", "long", json!({"message": long})), old_fixture("hello")] {
        old.create(&object).await.unwrap();
    }

    let mut webhook = Serving::start(&plane, program("hello-webhook"), &[]).await;

    // Everything starts cold while the objects are still stored as v1alpha1.
    webhook.process.kill();
    plane.restart_api_server();
    webhook.restart(&plane).await;
    assert_eq!(new.list().await.unwrap().len(), 3);
    assert_eq!(new.get("long").await.unwrap()["spec"]["greeting"]["text"], long);

    let applied = plane.kubectl(&["apply", "--filename=-"], &old_fixture("hello").to_string());
    assert!(applied.stderr.contains("deprecated"), "{applied:?}");
    applied.success();
    let read = new.get("my-new-hello-object").await.unwrap();
    assert_eq!(read["spec"]["greeting"]["text"], "hi crd!!");
    let annotations = Vec::from_iter(read["metadata"]["annotations"].as_object().unwrap().keys());
    assert_eq!(annotations, ["kubectl.kubernetes.io/last-applied-configuration"]);

    for name in ["no-spec", "long", "my-new-hello-object"] {
        for (label, version) in [("old", &old), ("new", &new)] {
            version.patch(name, &json!({"metadata": {"labels": {label: "yes"}}})).await.unwrap();
        }
        assert_eq!(old.get(name).await.unwrap()["metadata"]["labels"], json!({"old": "yes", "new": "yes"}));
        new.delete(name).await.unwrap();
    }

    // A later release adds a field; then this one comes back.
    webhook.process.kill();
    let mut later = plane.crds().get(HELLO_CRD).await.unwrap();
    later["metadata"]["annotations"][REVISION] = "1000".into();
    let fields = "/spec/versions/1/schema/openAPIV3Schema/properties/spec/properties";
    later.pointer_mut(fields).unwrap()["later"] = json!({"type": "string"});
    plane.crds().replace(&later).await.unwrap();
    webhook.restart(&plane).await;
    assert_eq!(plane.crds().get(HELLO_CRD).await.unwrap()["spec"]["versions"], later["spec"]["versions"]);
    assert!(webhook.process.log().contains("its schema revision is 1000"));
}

#[tokio::test]
async fn behind_a_service_an_existing_crd_waits_for_the_whole_rollout() {
    let plane = ControlPlane::start();
    plane.install_crd(&old_fixture("crd")).await;
    let generation = async || plane.crds().get(HELLO_CRD).await.unwrap()["metadata"]["generation"].take();
    let serve = async |flags: &[&str]| {
        let (mut command, probes) = (plane.command(program("hello-webhook")), free_port());
        command.args(["serve", "--service=default/hook", "--pod-name=hook-new-aaaaa", "--webhook-port=0"]).args(flags);
        command.arg("--webhook-bind-address=127.0.0.1");
        let mut process = Process::spawn(command.arg(format!("--health-probe-bind-address=127.0.0.1:{probes}")));
        process.ready(probes).await;
        process
    };
    let endpoints = async |pods: &[&str]| plane.set_endpoints("default", "hook", pods).await;
    let mutating = plane.resource("admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations");

    let process = serve(&["--failure-policy=Ignore", r#"--object-selector={"matchLabels":{"a":"b"}}"#]).await;
    assert_eq!(mutating.get(HELLO_CRD).await.unwrap_err().code, 404);

    endpoints(&["hook-old-zzzzz", "hook-new-aaaaa"]).await;
    let hooks = eventually("the hooks", async || mutating.get(HELLO_CRD).await).await["webhooks"].take();
    let summary = |hook: &Value| json!([hook["matchPolicy"], hook["failurePolicy"], hook["objectSelector"]]);
    for guard in [&hooks[0], &hooks[1]] {
        assert_eq!(summary(guard), json!(["Exact", "Ignore", {}]), "the guards come first, and for every object");
    }
    assert_eq!(summary(&hooks[2]), json!(["Equivalent", "Ignore", {"matchLabels": {"a": "b"}}]));
    assert_eq!(generation().await, 1);

    endpoints(&["hook-new-aaaaa", "hook-new-bbbbb"]).await;
    eventually("the upgrade", async || if generation().await == 1 { Err("not yet") } else { Ok(()) }).await;
    let upgraded = plane.crds().get(HELLO_CRD).await.unwrap();
    assert_eq!(upgraded["metadata"]["generation"], 2, "versions, conversion and caBundle come in one write");
    assert_eq!(upgraded["spec"]["versions"].as_array().unwrap().len(), 2);
    assert!(upgraded["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"].is_string());
    drop(process);

    plane.kubectl(&["delete", "validatingadmissionpolicybinding", HELLO_CRD], "").success();

    // Where someone else installs the CRD, only the agreed part of it is written.
    for (part, erasure) in [
        ("conversion", json!({"strategy": "None", "webhook": null})),
        ("ca-bundle", json!({"webhook": {"clientConfig": {"caBundle": null}}})),
    ] {
        let theirs = json!({"spec": {"conversion": erasure, "names": {"shortNames": ["theirs"]}}});
        eventually("their write", async || plane.crds().patch(HELLO_CRD, &theirs).await).await;
        let _process = serve(&["--manage-crd", part]).await;
        let spec = eventually("the conversion block", async || {
            let spec = plane.crds().get(HELLO_CRD).await.unwrap()["spec"].take();
            if spec["conversion"] == upgraded["spec"]["conversion"] {
                Ok(spec)
            } else {
                Err(spec["conversion"].clone())
            }
        });
        assert_eq!(spec.await["names"]["shortNames"], json!(["theirs"]));
    }
}
