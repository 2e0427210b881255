//! The examples of an embedded webhook and of one for a built-in kind, behind the real API server.

use std::future::pending;

use crdhook::cluster::{Endpoint, Registration, Serve};
use crdhook::{Context, Fault, Report, Webhook};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Container, Pod};
use serde_json::{Value, json};

use crate::support::{
    ControlPlane, Process, Reply, Resource, Serving, client_for, eventually, free_port, program, uninstall,
};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const IMAGE: &str = "registry.example.com/app";

#[test]
fn the_examples_stay_short() {
    for example in
        [include_str!("../../webhooks/examples/operator.rs"), include_str!("../../webhooks/examples/pods.rs")]
    {
        assert!(example.lines().count() < 120);
    }
}

#[tokio::test]
async fn the_program_on_the_library_page_does_what_the_page_says() {
    let plane = ControlPlane::shared();
    plane
        .command(program("examples/lamp"))
        .args(["verify", "--cases=50"])
        .status()
        .unwrap()
        .success()
        .then_some(())
        .unwrap();
    let server = Serving::start(plane, program("examples/lamp"), &[]).await;
    let lamps = plane.resource("example.com/v2", "lamps").namespace(&plane.namespace("lamps").await);
    let lamp = json!({"apiVersion": "example.com/v2", "kind": "Lamp", "metadata": {"name": "desk"}, "spec": {"brightness": 40}});
    assert_eq!(lamps.create(&lamp).await.unwrap()["spec"], json!({"brightness": 40, "colour": "white"}));

    let old = lamps.version("v1").get("desk").await.unwrap();
    assert_eq!(old["spec"], json!({"lit": true}));
    lamps.version("v1").replace(&old).await.unwrap();
    assert_eq!(lamps.get("desk").await.unwrap()["spec"], json!({"brightness": 40, "colour": "white"}));
    let denial = lamps.patch("desk", &json!({"spec": {"colour": "red"}})).await.unwrap_err();
    assert_eq!(denial.fields(), ["spec.colour"]);
    uninstall(plane, server, "lamps.example.com").await;
}

#[tokio::test]
async fn an_operator_reconciles_and_serves_a_validator_that_looks_up_a_secret() {
    let plane = ControlPlane::shared();
    let everything = ["apiextensions.k8s.io", "admissionregistration.k8s.io", "example.com"];
    grant(plane, "mailbox-operator", json!({"apiGroups": everything, "resources": ["*"], "verbs": ["*"]})).await;
    grant(plane, "mailbox-secrets", json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]})).await;
    let mut command = plane.command(program("examples/operator"));
    command
        .env("KUBECONFIG", plane.kubeconfig_as("mailbox-operator"))
        .arg(format!("https://127.0.0.1:{}", free_port()));
    let operator = Process::spawn(&mut command);

    let namespace = plane.namespace("mail").await;
    let mailboxes = plane.resource("example.com/v1", "mailboxes").namespace(&namespace);
    let ann = json!({"apiVersion": "example.com/v1", "kind": "Mailbox", "metadata": {"name": "ann"}, "spec": {"secretName": "ann"}});
    let denial = refused_with(422, async || mailboxes.dry_run().create(&ann).await).await;
    assert_eq!(denial.fields(), ["spec.secretName"]);
    let secrets = plane.resource("v1", "secrets").namespace(&namespace);
    secrets.create(&json!({"metadata": {"name": "ann"}, "stringData": {"password": "test"}})).await.unwrap();
    eventually("the default", async || match mailboxes.dry_run().create(&ann).await {
        Ok(mailbox) if mailbox["spec"]["quotaGib"] == 1 => Ok(()),
        other => Err(other),
    })
    .await;
    mailboxes.create(&ann).await.unwrap();
    eventually("the controller", async || match mailboxes.get("ann").await {
        Ok(mailbox) if mailbox["status"]["address"] == format!("ann@{namespace}.example.com") => Ok(()),
        other => Err(other),
    })
    .await;

    // A fault that the object already had is forgiven, unless it is unratcheted.
    secrets.delete("ann").await.unwrap();
    let mut config = kube::config::Kubeconfig::read_from(plane.kubeconfig_as("mailbox-operator")).unwrap();
    config.auth_infos[0].auth_info.as_mut().unwrap().impersonate_groups = Some(vec!["postmasters".into()]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!(config).to_string()).unwrap();
    let as_postmaster = Resource::new(client_for(file.path()), "example.com/v1", "mailboxes").namespace(&namespace);
    as_postmaster.patch("ann", &json!({"spec": {"quotaGib": 500}})).await.unwrap();
    let label = json!({"metadata": {"labels": {"a": "b"}}});
    assert_eq!(mailboxes.patch("ann", &label).await.unwrap_err().fields(), ["spec.quotaGib"]);
    mailboxes.subresource("status").patch("ann", &json!({"status": {"address": "other"}})).await.unwrap();

    // A lookup that fails for both the object and the old one is not.
    plane.resource(RBAC, "clusterrolebindings").delete("mailbox-secrets").await.unwrap();
    let failure = refused_with(500, async || as_postmaster.dry_run().patch("ann", &label).await).await;
    assert!(
        failure.message().contains("could not be validated") && failure.message().contains("forbidden"),
        "{failure:?}"
    );
    uninstall(plane, operator, "mailboxes.example.com").await;
}

#[tokio::test]
async fn pods_are_defaulted_and_validated_but_never_the_webhooks_own() {
    let plane = ControlPlane::shared();
    // Other tests make pods here too.
    let selector = r#"{"matchLabels":{"example":"pods"}}"#;
    let serving = Serving::start(plane, program("examples/pods"), &["--object-selector", selector]).await;
    let (namespace, own) = (plane.namespace("pods").await, plane.namespace("pod-webhook").await);
    let (pods, system_pods) = (pods_in(plane, &namespace).await, pods_in(plane, "kube-system").await.dry_run());

    let created = pods.create(&pod("good", IMAGE)).await.unwrap();
    assert_eq!(created["spec"]["containers"][0]["securityContext"], json!({"allowPrivilegeEscalation": false}));
    let denial = pods.create(&pod("bad", "other/app")).await.unwrap_err();
    assert_eq!((denial.code, denial.fields()), (422, vec!["spec.containers[0].image"]));
    assert!(denial.message().contains(r#"Pod "bad" is invalid"#), "{denial:?}");
    let debugger = json!({"spec": {"ephemeralContainers": [{"name": "debug", "image": "other/shell"}]}});
    let denial = pods.subresource("ephemeralcontainers").patch("good", &debugger).await.unwrap_err();
    assert_eq!(denial.fields(), ["spec.ephemeralContainers[0].image"]);
    system_pods.create(&pod("bad", "other/app")).await.unwrap();

    // The API server calls this hook after the example's, whose defaults must then run again.
    let inject = Webhook::for_resource::<Pod>("sidecar.example.com").defaulter(|pod: &mut Pod, _: &Context<Pod>| {
        let sidecar = Container { name: "sidecar".into(), image: Some(IMAGE.into()), ..Container::default() };
        pod.spec.get_or_insert_default().init_containers.get_or_insert(vec![sidecar]);
    });
    let mut registration = at_free_port();
    registration.object_selector = serde_json::from_str(selector).unwrap();
    tokio::spawn(Serve::new(inject.build().unwrap()).register(plane.client(), registration).run(pending()));
    let sidecar = eventually("the sidecar", async || match pods.dry_run().create(&pod("two", IMAGE)).await {
        Ok(pod) if pod["spec"]["initContainers"].is_array() => Ok(pod["spec"]["initContainers"][0].clone()),
        other => Err(other),
    })
    .await;
    assert_eq!(sidecar["securityContext"]["allowPrivilegeEscalation"], false);

    // Behind a Service that leads nowhere, it refuses every pod but those that could bring it back.
    drop(serving);
    for kind in ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"] {
        plane.resource("admissionregistration.k8s.io/v1", kind).delete("pods.example.com").await.unwrap();
    }
    let mut command = plane.command(program("examples/pods"));
    command.args(["serve", "--service", &format!("{own}/webhook"), "--object-selector", selector]);
    for flag in ["--webhook-bind-address", "--health-probe-bind-address", "--metrics-bind-address"] {
        command.args([flag, &format!("127.0.0.1:{}", free_port())]);
    }
    // It registers once a pod is listed. The Service itself does not exist, so nothing calls this address.
    let metadata = json!({"name": "webhook", "labels": {"kubernetes.io/service-name": "webhook"}});
    let slice = json!({"metadata": metadata, "addressType": "IPv4", "endpoints": [{"addresses": ["192.0.2.1"]}]});
    plane.resource("discovery.k8s.io/v1", "endpointslices").namespace(&own).create(&slice).await.unwrap();
    let _unreachable = Process::spawn(&mut command);
    eventually("the hook behind the Service", async || match pods.dry_run().create(&pod("three", IMAGE)).await {
        Err(reply) if reply.message().contains(&format!("webhook.{own}.svc")) => Ok(()),
        other => Err(other),
    })
    .await;
    pods_in(plane, &own).await.create(&pod("webhook", "other/app")).await.unwrap();
}

#[tokio::test]
async fn scaling_a_deployment_meets_its_validator() {
    let plane = ControlPlane::shared();
    let at_most_three = |deployment: &Deployment, _: &Context<Deployment>, report: &mut Report| {
        if deployment.spec.as_ref().is_some_and(|spec| spec.replicas > Some(3)) {
            report.deny(Fault::invalid("spec.replicas", "is over 3"));
        }
    };
    let webhook = Webhook::for_resource::<Deployment>("sizes.example.com").validator(at_most_three).build().unwrap();
    let namespace = plane.namespace("sizes").await;
    let mut registration = at_free_port();
    registration.namespace_selector =
        serde_json::from_value(json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}})).unwrap();
    tokio::spawn(Serve::new(webhook).register(plane.client(), registration).run(pending()));

    let deployments = plane.resource("apps/v1", "deployments").namespace(&namespace);
    let template =
        json!({"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "app", "image": IMAGE}]}});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": {"a": "b"}}, "template": template});
    let deployment = json!({"metadata": {"name": "app"}, "spec": spec});
    eventually("the Deployment", async || deployments.create(&deployment).await).await;
    let scale = deployments.subresource("scale").dry_run();
    let denial = refused_with(422, async || scale.patch("app", &json!({"spec": {"replicas": 4}})).await).await;
    assert_eq!(denial.fields(), ["spec.replicas"]);
    scale.patch("app", &json!({"spec": {"replicas": 3}})).await.unwrap();
    deployments.delete("app").await.unwrap();
}

async fn refused_with(code: u16, write: impl AsyncFn() -> Result<Value, Reply>) -> Reply {
    eventually("the webhook's refusal", async || match write().await {
        Err(reply) if reply.code == code => Ok(reply),
        other => Err(other),
    })
    .await
}

async fn grant(plane: &ControlPlane, name: &str, rule: Value) {
    plane.resource(RBAC, "clusterroles").create(&json!({"metadata": {"name": name}, "rules": [rule]})).await.unwrap();
    let binding = json!({
        "metadata": {"name": name},
        "roleRef": {"kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "User", "name": "mailbox-operator"}],
    });
    plane.resource(RBAC, "clusterrolebindings").create(&binding).await.unwrap();
    let reviews = plane.resource("authorization.k8s.io/v1", "subjectaccessreviews");
    let wanted = json!({"group": rule["apiGroups"][0], "resource": rule["resources"][0], "verb": "get"});
    let review = json!({"spec": {"user": "mailbox-operator", "resourceAttributes": wanted}});
    eventually("the binding to take effect", async || match reviews.create(&review).await {
        Ok(review) if review["status"]["allowed"] == true => Ok(()),
        other => Err(other),
    })
    .await;
}

fn at_free_port() -> Registration {
    Registration::new(Endpoint::parse_url(&format!("https://127.0.0.1:{}", free_port())).unwrap())
}

async fn pods_in(plane: &ControlPlane, namespace: &str) -> Resource {
    let accounts = plane.resource("v1", "serviceaccounts").namespace(namespace);
    accounts.create(&json!({"metadata": {"name": "example"}})).await.unwrap();
    plane.resource("v1", "pods").namespace(namespace)
}

fn pod(name: &str, image: &str) -> Value {
    let container = json!({"name": "app", "image": image});
    json!({"metadata": {"name": name, "labels": {"example": "pods"}}, "spec": {"serviceAccountName": "example", "containers": [container]}})
}
