//! `make soak`: writers in both versions, checked against a model, while every part is killed in turn.
//!
//! `DURATION` (10m), `RATE` (20 writes a second) and `SEED` (1) set it up. It needs no node, and Linux for `/proc`.
//! `OTHER_WEBHOOK` names another release's `hello-webhook`, to serve as one of the three replicas.

#[path = "../support/mod.rs"]
mod support;

mod balancer;
mod faults;
mod writer;

use std::str::FromStr;
use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use support::{Resource, eventually, hello};
use tokio::time::{Instant, sleep};

use crate::faults::Installation;
use crate::writer::{Side, Tally, Writer};

const OBJECTS: u64 = 10;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn nothing_is_lost_and_memory_is_flat() {
    let duration = *setting::<humantime::Duration>("DURATION", "10m");
    let (rate, seed) = (setting::<f64>("RATE", "20"), setting::<u64>("SEED", "1"));
    let mut installation = Installation::start().await;
    let namespace = installation.plane.namespace("soak").await;
    let resource = |version, plural| installation.plane.resource(version, plural).namespace(&namespace);
    let hellos = resource("examples.com/v1", "hellos");
    let children = [resource("v1", "configmaps"), resource("apps/v1", "deployments"), resource("v1", "services")];

    let end = Instant::now() + duration;
    let pause = Duration::from_secs_f64(2.0 * OBJECTS as f64 / rate);
    let mut writing = Vec::new();
    for index in 0..OBJECTS {
        let name = format!("hello-{index}");
        let created = hellos.create(&hello(&name, json!({}))).await.unwrap();
        for side in [Side::Old, Side::New] {
            let writer = Writer::new(&hellos, &created, side, seed * 1000 + index * 2 + side as u64);
            writing.push(tokio::spawn(writer.run(pause, end)));
        }
    }
    let churning = tokio::spawn(churn(hellos.clone(), children.clone(), end));
    installation.break_things(duration).await;

    let mut tally = Tally::default();
    for writer in join_all(writing).await {
        let writer = writer.expect("a writer saw a wrong object");
        writer.verify(None).await;
        tally += writer.tally;
    }
    for index in 0..OBJECTS {
        converged(&hellos, &children, &format!("hello-{index}")).await;
    }
    println!(
        "\nIn {}: {tally:?}; {} more Hellos made and deleted",
        humantime::format_duration(duration),
        churning.await.unwrap()
    );
    assert!(tally.acknowledged > tally.failed, "too few writes got through to show anything");
    installation.judge();
}

fn setting<T: FromStr>(name: &str, default: &str) -> T {
    let text = std::env::var(name).unwrap_or_else(|_| default.into());
    text.parse().unwrap_or_else(|_| panic!("{name} is {text:?}; write it like {default}"))
}

/// Hellos come and go, so that a cache that forgets nothing would grow. No garbage collector runs here.
async fn churn(hellos: Resource, children: [Resource; 3], end: Instant) -> usize {
    let mut made = 0;
    while Instant::now() < end {
        let name = format!("brief-{made}");
        made += usize::from(hellos.create(&hello(&name, json!({}))).await.is_ok());
        sleep(Duration::from_secs(1)).await;
        for resource in [&hellos].into_iter().chain(&children) {
            resource.delete(&name).await.ok();
        }
    }
    made
}

/// Whatever it went through, the controller ends with each Hello's last spec.
async fn converged(hellos: &Resource, [config_maps, deployments, services]: &[Resource; 3], name: &str) {
    let spec = hellos.get(name).await.unwrap()["spec"].take();
    let port = spec["service"]["port"].as_i64().unwrap_or(80);
    let expected = json!([spec["greeting"]["text"], spec["replicas"], spec["template"]["nodeSelector"], port]);
    eventually("the controller to catch up", async || {
        let deployment = deployments.get(name).await.unwrap();
        let found = json!([
            config_maps.get(name).await.unwrap()["data"]["greeting"],
            deployment["spec"]["replicas"],
            deployment["spec"]["template"]["spec"]["nodeSelector"],
            services.get(name).await.unwrap()["spec"]["ports"][0]["port"],
        ]);
        if found == expected { Ok(()) } else { Err((found, expected.clone())) }
    })
    .await;
}
