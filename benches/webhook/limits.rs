//! The worst that callers within the default limits can do.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures::future::{join, join_all};
use serde_json::json;

use crate::client::{Connection, request};
use crate::median;
use crate::reviews::{self, CONVERT, VALIDATE, admission, conversion, escaped_update, stored, with_labels};
use crate::servers::{Certificate, Server};

/// Stalled callers fill most connections, and others send the costliest bodies, while small calls are timed.
pub async fn run(certificate: &Certificate) {
    const TIME: Duration = Duration::from_secs(12);
    let server = Server::start("hello-webhook", certificate, false).await;
    let mut stalled = Vec::new();
    for _ in 0..480 {
        let mut connection = Connection::open(&server, certificate).await;
        let nearly_whole = request(CONVERT, &" ".repeat(64 * 1024));
        connection.send(&nearly_whole[..nearly_whole.len() - 1]).await;
        stalled.push(connection);
    }
    let with_maps = |count: usize| {
        let mut object = stored(0);
        object["spec"]["template"]["tolerations"] = json!(vec![json!({"key": "a"}); count]);
        object
    };
    let heavy = [
        request(VALIDATE, &escaped_update(2_600_000)),
        request(VALIDATE, &admission(&with_maps(35_000), Some(&with_maps(35_000)))),
        request(CONVERT, &conversion([with_maps(35_000)], "v1alpha1")),
        request(CONVERT, &conversion([with_labels(70_000)], "v1alpha1")),
        request(CONVERT, &conversion((0..18_000).map(stored), "v1alpha1")),
        request(CONVERT, &" ".repeat(40 << 20)),
    ];
    let end = Instant::now() + TIME;
    let hammer = async |request: &Vec<u8>| {
        let mut statuses = Vec::new();
        while Instant::now() < end {
            statuses.push(Connection::open(&server, certificate).await.call(request).await);
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        statuses
    };
    // On a thread of its own, so that sending the large bodies does not delay it.
    let mut connection = Connection::open(&server, certificate).await;
    let runtime = tokio::runtime::Handle::current();
    let small_calls = tokio::task::spawn_blocking(move || {
        let (small, mut millis) = (request(VALIDATE, &reviews::update()), Vec::new());
        while Instant::now() < end {
            let started = Instant::now();
            assert_eq!(runtime.block_on(connection.call(&small)), Some(200));
            millis.push(started.elapsed().as_secs_f64() * 1000.0);
            std::thread::sleep(Duration::from_millis(10));
        }
        millis
    });
    let (statuses, millis) = join(join_all(heavy.iter().cycle().take(18).map(hammer)), small_calls).await;
    let (millis, mut counts) = (millis.unwrap(), BTreeMap::new());
    statuses.into_iter().flatten().for_each(|status| *counts.entry(status.unwrap_or(0)).or_insert(0) += 1);
    let (count, slowest) = (millis.len(), millis.iter().copied().fold(0.0, f64::max));
    println!(
        "Worst case: peak {:.0} MiB; large calls by status (0: no reply) {counts:?}",
        server.process.memory("VmHWM")
    );
    println!("All {count} small calls answered: median {:.1} ms, slowest {slowest:.0} ms\n", median(millis));
}
