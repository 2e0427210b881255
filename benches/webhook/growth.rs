//! What ten times as much of something costs, in CPU time and in memory.

use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::client::{cost, request};
use crate::paths::converted;
use crate::reviews::{self, CONVERT, VALIDATE, conversion, escaped_update, stored, with_labels};
use crate::servers::{Certificate, Server};
use crate::subjects::{Subject, generated};

/// CPU milliseconds per call, the MiB that the server started with, and those that the calls added.
type Figures = [f64; 3];

pub async fn run(certificate: &Certificate) {
    println!("| Growth | CPU ms | × 10 | ratio | idle MiB | × 10 | MiB above idle | × 10 |");
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    let hello = async |path, body: String| {
        let server = Server::start("hello-webhook", certificate, true).await;
        cost(&server, certificate, &request(VALIDATE, &reviews::update()), 1, Duration::ZERO).await;
        measure(&server, certificate, &request(path, &body)).await
    };
    row("convert 500 objects", async |scale| {
        hello(CONVERT, conversion((0..500 * scale).map(stored), "v1alpha1")).await
    })
    .await;
    row("convert 200 saved fields", async |scale| {
        hello(CONVERT, conversion([with_labels(200 * scale)], "v1alpha1")).await
    })
    .await;
    row("validate 1.8 MB", async |scale| hello(VALIDATE, escaped_update(150_000 * scale)).await).await;

    // The way back is the costlier, since it restores.
    let returning = async |(subjects, spec): (Vec<Subject>, Value)| {
        let crd = &subjects.last().unwrap().crd["spec"];
        let newest = format!("v{}", crd["versions"].as_array().unwrap().len());
        let api_version = format!("{}/{newest}", crd["group"].as_str().unwrap());
        let object =
            json!({"apiVersion": api_version, "kind": "Thing", "metadata": {"name": "a", "uid": "1"}, "spec": spec});
        let maker = Server::with_rules(&subjects, certificate).await;
        let oldest = converted(&maker, certificate, &conversion([object], "v1")).await;
        drop(maker);
        let server = Server::with_rules(&subjects, certificate).await;
        measure(&server, certificate, &request(CONVERT, &conversion([oldest], &newest))).await
    };
    row("restore a field in 100 keyed items", async |scale| returning(keyed_items(100 * scale)).await).await;
    row("convert by 20 rules", async |scale| returning(renames(20 * scale)).await).await;
    row("convert through 3 versions", async |scale| returning(chains(1, 3 * scale)).await).await;
    row("convert among 20 CRDs", async |scale| returning(chains(20 * scale, 3)).await).await;
    println!();
}

async fn row(name: &str, figures: impl AsyncFn(usize) -> Figures) {
    let ([cpu, idle, added], [cpu_10, idle_10, added_10]) = (figures(1).await, figures(10).await);
    let memory = format!("{idle:.0} | {idle_10:.0} | {added:.1} | {added_10:.1}");
    println!("| {name} | {cpu:.3} | {cpu_10:.3} | {:.1} | {memory} |", cpu_10 / cpu);
}

async fn measure(server: &Server, certificate: &Certificate, request: &[u8]) -> Figures {
    let idle = server.process.memory("VmRSS");
    let millis = cost(server, certificate, request, 1, Duration::from_secs(2)).await / 1000.0;
    [millis, idle, server.process.memory("VmHWM") - idle]
}

/// A keyed list whose items have a field in v2 alone.
fn keyed_items(count: usize) -> (Vec<Subject>, Value) {
    let spec = |version| {
        let item =
            json!({"type": "object", "required": ["name"], "properties": texts(["name", "auth"].iter().take(version))});
        json!({"routes": {"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"], "items": item}})
    };
    let routes = Value::from_iter((0..count).map(|index| json!({"name": format!("route{index}"), "auth": "token"})));
    (vec![generated("example.com", 2, spec, &json!([]))], json!({"routes": routes}))
}

fn renames(count: usize) -> (Vec<Subject>, Value) {
    let name = |version: usize, index: usize| format!("v{version}Field{index}");
    let rule =
        |index| json!({"move": {"from": format!("spec.{}", name(1, index)), "to": format!("spec.{}", name(2, index))}});
    let spec = |version| texts((0..count).map(|index| name(version, index)));
    let subject = generated("example.com", 2, spec, &(0..count).map(rule).collect());
    (vec![subject], (0..count).map(|index| (name(2, index), "text")).collect())
}

/// CRDs in which each version has a field that the others lack.
fn chains(crds: usize, versions: usize) -> (Vec<Subject>, Value) {
    let spec = |version| texts(["shared".into(), format!("only{version}")]);
    let subjects = (0..crds).map(|index| generated(&format!("g{index}.example.com"), versions, spec, &json!([])));
    (subjects.collect(), json!({"shared": "text", format!("only{versions}"): "text"}))
}

fn texts(names: impl IntoIterator<Item: ToString>) -> Value {
    Map::from_iter(names.into_iter().map(|name| (name.to_string(), json!({"type": "string"})))).into()
}
