//! CPU time per call and memory, for every server in turn, round after round.

use std::time::Duration;

use hello_api::Policy;

use crate::client::{cost, request};
use crate::reviews::{self, CONVERT, DEFAULT, VALIDATE, conversion, stored};
use crate::servers::{Certificate, OtherCore, Server};
use crate::{median, plot};

// Many short rounds, so that all servers meet the same changes in the machine's speed.
const ROUNDS: usize = 31;
const ROUND: Duration = Duration::from_millis(100);

/// Each server's median cost for a request.
pub async fn in_turn(servers: &[&Server], certificate: &Certificate, request: &[u8], connections: usize) -> Vec<f64> {
    let mut samples = vec![Vec::new(); servers.len()];
    for _ in 0..ROUNDS {
        for (server, samples) in servers.iter().zip(&mut samples) {
            samples.push(cost(server, certificate, request, connections, ROUND).await);
        }
    }
    samples.into_iter().map(median).collect()
}

pub async fn run(certificate: &Certificate) {
    let mut servers = Vec::new();
    for name in ["constant", "hello-webhook", "crdhook", "plain"] {
        servers.push(Server::start(name, certificate, true).await);
    }
    tokio::time::sleep(Duration::from_secs(2)).await;
    let _apart = OtherCore::enter();
    let idle: Vec<f64> = servers.iter().map(|server| server.process.memory("VmRSS")).collect();

    let carrying = hello_operator::webhook::hello(Policy::default()).convert(stored(0), "v1alpha1").unwrap();
    let calls = [
        ("validate", VALIDATE, reviews::update(), 16),
        ("default", DEFAULT, reviews::creation(), 16),
        ("convert one down", CONVERT, conversion([stored(0)], "v1alpha1"), 16),
        ("convert one up", CONVERT, conversion([carrying], "v1"), 16),
        ("convert 500 down", CONVERT, conversion((0..500).map(stored), "v1alpha1"), 2),
    ];
    println!("| CPU µs per call | constant | hello-webhook | crdhook | plain | ÷ constant | ÷ plain | rules ÷ Rust |");
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    let mut bars = Vec::new();
    for (name, path, body, connections) in calls {
        // Hello's rules file has only the conversion.
        let serving = Vec::from_iter(servers.iter().filter(|server| path == CONVERT || server.name != "crdhook"));
        let (constant, ours, rules, plain) =
            match in_turn(&serving, certificate, &request(path, &body), connections).await[..] {
                [constant, ours, rules, plain] => (constant, ours, rules, plain),
                [constant, ours, plain] => (constant, ours, f64::NAN, plain),
                _ => unreachable!(),
            };
        let costs = format!("{constant:.1} | {ours:.1} | {rules:.1} | {plain:.1}");
        let ratios = format!("{:.2} | {:.2} | {:.2}", ours / constant, ours / plain, rules / ours);
        println!(
            "{}",
            format!("| {name}, {:.1} kB | {costs} | {ratios} |", body.len() as f64 / 1000.0).replace("NaN", "")
        );
        bars.extend((connections > 2).then_some((name, [constant, ours, plain])));
    }
    let row = |figures: Vec<f64>| Vec::from_iter(figures.iter().map(|figure| format!("{figure:.1}"))).join(" | ");
    println!("| idle, MiB | {} | | | |", row(idle));
    println!("| peak, MiB | {} | | | |\n", row(servers.iter().map(|server| server.process.memory("VmHWM")).collect()));
    if let Some(path) = std::env::var_os("PLOT") {
        std::fs::write(path, plot::bars(["constant reply", "hello-webhook", "plain kube-rs webhook"], &bars)).unwrap();
    }
}
