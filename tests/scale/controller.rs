//! `make bench-controller`: the controller's time and memory for many Hellos, on a control plane with no pods.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use serde_json::json;

use crate::support::{ControlPlane, Controller, Resource, Serving, eventually_within, hello, program};

const NAMESPACES: usize = 10;
const PATIENCE: Duration = Duration::from_secs(3600);
const MEMORY_LIMIT_MIB: f64 = 150.0;

#[tokio::test]
async fn the_controller_at_scale() {
    let counts = std::env::var("HELLOS").unwrap_or_else(|_| "1000,10000".into());
    println!(
        "\n| Hellos | Start | Seconds | Controller CPU s | CPU ms per Hello | Peak MiB |\n|---|---|---|---|---|---|"
    );
    for count in counts.split(',') {
        measure(count.parse().expect("HELLOS is a list of numbers, such as 1000,10000")).await;
    }
}

async fn measure(count: usize) {
    let plane = ControlPlane::start();
    let _webhook = Serving::start(&plane, program("hello-webhook"), &[]).await;
    create_hellos(&plane, count).await;

    let start = Instant::now();
    let mut controller = Controller::start(&plane, &[]).await;
    // A Hello's Event is the last thing that its first pass writes.
    let events = plane.resource("events.k8s.io/v1", "events");
    finished(&controller, count).await;
    eventually_within(PATIENCE, "an Event for each", async || (total(&events).await >= count).then_some(()).ok_or(()))
        .await;
    report(count, "making every object", start, &controller);
    for (version, plural) in [("v1", "configmaps"), ("apps/v1", "deployments"), ("v1", "services")] {
        let ours = plane.resource(version, plural).param("labelSelector", "examples.com/hello-uid");
        assert_eq!(total(&ours).await, count, "{plural}");
    }

    let start = Instant::now();
    controller.restart();
    finished(&controller, count).await;
    report(count, "again, all settled", start, &controller);
}

async fn create_hellos(plane: &ControlPlane, count: usize) {
    let mut hellos = Vec::new();
    for _ in 0..NAMESPACES {
        hellos.push(plane.resource("examples.com/v1", "hellos").namespace(&plane.namespace("scale").await));
    }
    let spec = json!({
        "greeting": {"text": "Good morning", "translations": [{"language": "ko", "text": "안녕하세요"}]},
        "template": {"labels": {"app": "kubia"}, "resources": {"limits": {"memory": "32Mi"}}},
    });
    let create = async |index: usize| {
        hellos[index % NAMESPACES].create(&hello(&format!("hello-{index}"), spec.clone())).await.unwrap();
    };
    stream::iter(0..count).for_each_concurrent(8, create).await;
}

/// Asks the controller, which costs the API server nothing.
async fn finished(controller: &Controller, count: usize) {
    eventually_within(PATIENCE, "a pass over each Hello", async || {
        let passes = controller.passes();
        if passes >= count as f64 { Ok(()) } else { Err(passes) }
    })
    .await;
}

/// Counts page by page, as whole lists would be tens of megabytes.
async fn total(resource: &Resource) -> usize {
    let (mut total, mut page) = (0, resource.param("limit", "1"));
    loop {
        let list = page.get("").await.unwrap();
        total += list["items"].as_array().unwrap().len();
        match (list["metadata"]["remainingItemCount"].as_u64(), list["metadata"]["continue"].as_str()) {
            (Some(remaining), _) => return total + remaining as usize,
            (None, Some(token)) if !token.is_empty() => page = resource.param("limit", "500").param("continue", token),
            _ => return total,
        }
    }
}

fn report(count: usize, stage: &str, start: Instant, controller: &Controller) {
    let (seconds, cpu) = (start.elapsed().as_secs_f64(), controller.process.cpu_time().as_secs_f64());
    let peak = controller.process.memory("VmHWM");
    println!("| {count} | {stage} | {seconds:.1} | {cpu:.2} | {:.2} | {peak:.0} |", cpu * 1000.0 / count as f64);
    assert!(count > 10_000 || peak < MEMORY_LIMIT_MIB, "the controller's peak is over {MEMORY_LIMIT_MIB} MiB");
}
