//! What a client of the real API server waits, beside the same CRD with a webhook that does nothing.

use std::time::Instant;

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use crate::median;
use crate::reviews::rich_spec;
use crate::servers::{Certificate, Server};
use crate::support::{ControlPlane, Resource, Serving, eventually, program};

const OBJECTS: usize = 5000;
const IDLE_GROUP: &str = "nothing.test";

pub async fn run(certificate: &Certificate) {
    let plane = ControlPlane::start();
    let folder = certificate.folder.path().to_str().unwrap();
    let ours = Serving::start(&plane, program("hello-webhook"), &["--webhook-cert-path", folder]).await;
    let nothing = Server::start("nothing", certificate, false).await;
    copy_registration(&plane, &ours.url, &format!("https://127.0.0.1:{}", nothing.port)).await;
    let groups = ["examples.com", IDLE_GROUP].map(|group| plane.resource(&format!("{group}/v1"), "hellos"));
    let probe = groups[1].version("v1alpha1").namespace("default").dry_run();
    eventually("the copy to be served", async || probe.create(&object(&probe, 0, &json!({}))).await).await;

    println!("| Through the API server, ms | hello-webhook | do-nothing webhook | ratio |\n|---|--:|--:|--:|");
    let plain = json!({"greeting": {"text": "hi"}, "replicas": 2});
    for (name, spec) in [("v1alpha1's fields only", plain), ("with v1-only fields", rich_spec())] {
        let namespace = plane.namespace("bench").await;
        let stored = groups.each_ref().map(|group| group.namespace(&namespace));
        for resource in &stored {
            let create = async |index| drop(resource.create(&object(resource, index, &spec)).await.unwrap());
            stream::iter(0..OBJECTS).map(create).buffer_unordered(8).collect::<()>().await;
        }
        let old = stored.map(|resource| resource.version("v1alpha1"));
        // The reply is timed to its last byte, but not parsed.
        let client = plane.client();
        let list = async |resource: &Resource, _| {
            let request = http::Request::get(format!("/apis/{}/namespaces/{namespace}/hellos", resource.api_version()));
            let text = client.request_text(request.body(Vec::new()).unwrap()).await.unwrap();
            assert_eq!(text.matches(r#""kind":"Hello""#).count(), OBJECTS);
        };
        compare(&format!("list {OBJECTS} in v1alpha1, {name}"), &old, 7, list).await;
    }
    let old = groups.map(|group| group.version("v1alpha1").namespace("default"));
    let spec = json!({"message": "hi"});
    let create =
        async |resource: &Resource, index| drop(resource.create(&object(resource, index, &spec)).await.unwrap());
    compare("create in v1alpha1", &old, 1000, create).await;
}

fn object(resource: &Resource, index: usize, spec: &Value) -> Value {
    json!({"apiVersion": resource.api_version(), "kind": "Hello", "metadata": {"name": format!("h{index}")}, "spec": spec})
}

/// The same CRD and webhook configurations under another group, calling another URL.
async fn copy_registration(plane: &ControlPlane, from: &str, to: &str) {
    let admission = |plural| plane.resource("admissionregistration.k8s.io/v1", plural);
    for resource in
        [admission("mutatingwebhookconfigurations"), admission("validatingwebhookconfigurations"), plane.crds()]
    {
        for original in resource.list().await.unwrap() {
            let text = original.to_string().replace("examples.com", IDLE_GROUP).replace(from, to);
            let mut copy: Value = serde_json::from_str(&text).unwrap();
            let suffix = if copy.get("webhooks").is_some() { "-copy" } else { "" };
            copy["metadata"] = json!({"name": format!("{}{suffix}", copy["metadata"]["name"].as_str().unwrap())});
            resource.create(&copy).await.unwrap();
        }
    }
}

/// Times an operation on each of the two in turn, with the first place alternating.
async fn compare(name: &str, resources: &[Resource; 2], rounds: usize, operation: impl AsyncFn(&Resource, usize)) {
    let mut samples = [Vec::new(), Vec::new()];
    for round in 0..rounds {
        for side in [round % 2, 1 - round % 2] {
            let started = Instant::now();
            operation(&resources[side], round).await;
            samples[side].push(started.elapsed().as_secs_f64() * 1000.0);
        }
    }
    let [ours, nothing] = samples.map(median);
    println!("| {name} | {ours:.1} | {nothing:.1} | {:.2} |", ours / nothing);
}
