//! Accepting connections, and draining them at the end.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection::Connections;
use super::{Handler, Lifecycle};

/// The API server gives up on any call within 30 s, and on most within 10 s.
const LAST_REQUESTS: Duration = Duration::from_secs(15);
/// How much longer than it was told a server drains while new connections go on coming.
const LONGEST_OVERTIME: Duration = Duration::from_secs(10);
/// Connections beyond the limit that are accepted only to be told so. Further ones wait in the kernel's queue.
const OVERFLOW: usize = 256;

/// A bound socket. Binding comes first so that its errors do, and so that port 0 can be asked what it became.
#[derive(Debug)]
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
}

impl Server {
    /// Listens at an address. `[::]` means every interface, of IPv4 too.
    pub async fn bind(address: SocketAddr) -> io::Result<Self> {
        let listener = bind(address).await?;
        Ok(Self { address: listener.local_addr()?, listener })
    }

    /// Where it listens.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// Serves HTTP/1.1 over TLS until the lifecycle stops, and for `drain` longer: a Service takes a moment to stop
    /// sending calls. A new connection shows that it has not, and begins that wait again, for up to 10 s more in all.
    /// Then it finishes the requests under way and returns.
    pub async fn serve(self, tls: Arc<rustls::ServerConfig>, handler: Handler, lifecycle: &Lifecycle, drain: Duration) {
        let capacity = handler.limits().connections.saturating_add(OVERFLOW);
        let connections = Arc::new(Connections {
            tls: tls.into(),
            handler,
            lifecycle: lifecycle.clone(),
            closing: CancellationToken::new(),
            open: 0.into(),
        });
        let tasks = TaskTracker::new();
        let mut overdue = pin!(after_stop(lifecycle, drain.saturating_add(LONGEST_OVERTIME)));
        loop {
            let socket = tokio::select! {
                () = after_stop(lifecycle, drain) => break,
                () = &mut overdue => break,
                socket = self.accept(|| tasks.len() < capacity) => socket,
            };
            let connections = connections.clone();
            tasks.spawn(async move { connections.serve(socket).await });
        }
        drop(self);
        connections.closing.cancel();
        tasks.close();
        if timeout(LAST_REQUESTS, tasks.wait()).await.is_err() {
            tracing::warn!(connections = tasks.len(), "stopping with requests unanswered");
        }
    }

    async fn accept(&self, has_room: impl Fn() -> bool) -> tokio::net::TcpStream {
        loop {
            if has_room() {
                match self.listener.accept().await {
                    Ok((socket, _)) => return socket,
                    // Most likely there are no file descriptors left, which passes as connections close.
                    Err(error) => tracing::warn!(%error, "cannot accept a connection"),
                }
            }
            sleep(Duration::from_millis(50)).await;
        }
    }
}

async fn after_stop(lifecycle: &Lifecycle, delay: Duration) {
    lifecycle.stopping().await;
    sleep(delay).await;
}

/// Binds a port for probes or metrics as [`Server::bind`] would: `[::]` stands for `0.0.0.0` on a host with no IPv6.
pub async fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    match TcpListener::bind(address).await {
        Err(error) if address.ip() == IpAddr::V6(Ipv6Addr::UNSPECIFIED) && error.kind() != io::ErrorKind::AddrInUse => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await
        }
        bound => bound,
    }
}
