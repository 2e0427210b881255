//! A call that is on its way as a stopping replica closes the connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering};

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::Installation;
use crate::support::{ControlPlane, Process, called_by, free_port};

const BUFFER_BYTES: usize = 16 << 10;

/// Stands for a Service, which sends each new connection to one replica.
#[derive(Default)]
struct Service {
    replica: AtomicU16,
    crossings: AtomicUsize,
}

impl Service {
    /// Once another replica has taken over, this one's last words reach the caller only after its next call.
    async fn relay(&self, mut caller: TcpStream) -> std::io::Result<()> {
        let port = self.replica.load(Ordering::Relaxed);
        let mut replica = TcpStream::connect(("127.0.0.1", port)).await?;
        let (mut call, mut reply) = (Vec::with_capacity(BUFFER_BYTES), Vec::with_capacity(BUFFER_BYTES));
        loop {
            tokio::select! {
                _ = caller.read_buf(&mut call) => replica.write_all(&call).await?,
                _ = replica.read_buf(&mut reply) => {
                    if self.replica.load(Ordering::Relaxed) != port {
                        break;
                    }
                    caller.write_all(&reply).await?;
                }
            }
            if call.is_empty() && reply.is_empty() {
                return Ok(());
            }
            call.clear();
            reply.clear();
        }
        replica.read_to_end(&mut reply).await?;
        if caller.read_buf(&mut call).await? > 0 {
            self.crossings.fetch_add(1, Ordering::Relaxed);
        }
        caller.write_all(&reply).await?;
        caller.shutdown().await?;
        // Closing with part of the call unread would reset the connection.
        caller.read_to_end(&mut call).await.map(drop)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_crosses_with_a_replica_s_closing_is_repeated_on_another() {
    let it = Installation::new(ControlPlane::shared(), "crossing");
    it.things.define(&["v1: a", "v2: a tier STORED"], json!({}));
    let (url, ports) = (format!("https://127.0.0.1:{}", it.port), [free_port(), free_port()]);
    let service = Arc::new(Service { replica: ports[0].into(), ..Service::default() });
    let (listener, relaying) = (TcpListener::bind(("127.0.0.1", it.port)).await.unwrap(), service.clone());
    tokio::spawn(async move {
        while let Ok((caller, _)) = listener.accept().await {
            let service = relaying.clone();
            tokio::spawn(async move { service.relay(caller).await });
        }
    });
    let mut replicas = Vec::new();
    for (port, probes) in ports.map(|port| (port, free_port())) {
        let mut command = it.crdhook(&["serve", "--url", &url, "--ca-secret=default/crossing-ca"]);
        command.args([format!("--webhook-port={port}"), format!("--health-probe-bind-address={probes}")]);
        let mut replica = Process::spawn(&mut command);
        replica.ready(probes).await;
        replicas.push(replica);
    }
    called_by(it.plane, &url).await;

    service.replica.store(ports[1], Ordering::Relaxed);
    replicas[0].signal("TERM");
    assert!(replicas[0].exited().await.success());
    it.try_create("v1", json!({"a": "1"})).await.unwrap();
    assert_ne!(service.crossings.load(Ordering::Relaxed), 0);
}
