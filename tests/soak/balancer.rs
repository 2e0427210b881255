//! Stands in for a Service: passes each connection to the next replica that is ready.

use tokio::net::{TcpListener, TcpStream};

use crate::support::http_get;

#[derive(Clone, Copy)]
pub struct Backend {
    pub port: u16,
    pub probe_port: u16,
}

/// Returns the port that it listens on.
pub async fn start(backends: Vec<Backend>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        let mut backends = backends;
        while let Ok((client, _)) = listener.accept().await {
            backends.rotate_left(1);
            tokio::spawn(forward(client, backends.clone()));
        }
    });
    port
}

async fn forward(mut client: TcpStream, backends: Vec<Backend>) -> Option<(u64, u64)> {
    let is_ready = |backend: &Backend| matches!(http_get(backend.probe_port, "/readyz"), Ok((200, _)));
    let backend = tokio::task::spawn_blocking(move || backends.into_iter().find(is_ready)).await.ok()??;
    let mut server = TcpStream::connect(("127.0.0.1", backend.port)).await.ok()?;
    client.set_nodelay(true).and(server.set_nodelay(true)).ok()?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.ok()
}
