//! One TLS connection, from handshake to close.

use std::convert::Infallible;
use std::future::poll_fn;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;
use std::time::Duration;

use http::header::CONNECTION;
use http::{HeaderValue, Request, StatusCode};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncWriteExt, BufReader, copy, sink};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::sync::CancellationToken;

use super::body::{BodyUnread, Refusal, SMALL_BYTES};
use super::progress::{Phase, Progress, Watched};
use super::{Handler, Lifecycle};

/// How often a connection's progress is looked at.
const TICK: Duration = Duration::from_millis(500);
/// The time allowed for a handshake or a head while connections are scarce, so that slow callers give way.
const CROWDED_TIMEOUT: Duration = Duration::from_secs(1);
/// Closing a socket with unread bytes in it resets the connection, which can destroy the reply.
const LINGER: Duration = Duration::from_secs(2);
/// The last words on an idle connection. A call may be on its way as we close: the API server fails one that gets no
/// answer, and repeats one that gets this. If none is, it logs an unsolicited response and drops the connection.
const TRY_AGAIN: &str =
    "HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

/// rustls asks for 4 KiB at a time, and each read of the socket is a system call.
const READ_BYTES: usize = 32 * 1024;

type Stream = TlsStream<BufReader<TcpStream>>;

/// What all connections of a server share.
pub(super) struct Connections {
    pub tls: TlsAcceptor,
    pub handler: Handler,
    pub lifecycle: Lifecycle,
    /// Cancelled when the drain is over.
    pub closing: CancellationToken,
    pub open: AtomicUsize,
}

struct Counted<'a>(&'a AtomicUsize);

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Connections {
    pub async fn serve(&self, socket: TcpStream) {
        let admitted = self.open.fetch_add(1, Ordering::Relaxed) < self.handler.limits().connections;
        let counted = Counted(&self.open);
        // Without this, a reply of several segments stalls for 40 ms.
        let _ = socket.set_nodelay(true);
        let progress = Progress::new();
        // A handshake goes on when the server closes: the caller may have a call waiting, which it would fail.
        let mut stream = tokio::select! {
            accepted = self.tls.accept(BufReader::with_capacity(READ_BYTES, socket)) => match accepted {
                Ok(stream) => stream,
                Err(error) => return tracing::debug!(%error, "a TLS handshake failed"),
            },
            _ = self.stalled(&progress) => return,
        };
        progress.enter(Phase::Unused);
        let given_up = self.exchange(&mut stream, &progress, admitted).await;
        drop(counted);
        let _ = timeout(LINGER, self.close(stream, given_up)).await;
    }

    /// Answers requests until either side ends the connection, or it is given up in the phase returned.
    async fn exchange(&self, stream: &mut Stream, progress: &Progress, admitted: bool) -> Option<Phase> {
        let identified = stream.get_ref().1.peer_certificates().is_some_and(|chain| !chain.is_empty());
        let service = service_fn(|request: Request<Incoming>| async move {
            let has_body = !request.body().is_end_stream();
            progress.enter(Phase::Handling);
            let mut response = if admitted {
                let (head, body) = request.into_parts();
                self.handler.handle(&head, head.uri.path(), body, identified).await
            } else {
                let problem = format!("all {} connections are in use", self.handler.limits().connections);
                self.handler.refuse(Refusal::at_limit(StatusCode::SERVICE_UNAVAILABLE, "max-connections", problem))
            };
            // What is left of a refused body would be taken for the next request.
            let is_spoilt = has_body && response.extensions().get::<BodyUnread>().is_some();
            // While draining, each reply ends its connection, so that the caller's next one goes to another replica.
            if !admitted || self.lifecycle.is_stopping() || is_spoilt {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            progress.enter(Phase::Replying);
            Ok::<_, Infallible>(response)
        });
        let io = TokioIo::new(Watched { stream, progress });
        tokio::select! {
            biased;
            _ = http1::Builder::new().max_buf_size(SMALL_BYTES).serve_connection(io, service) => None,
            phase = self.stalled(progress) => Some(phase),
            phase = self.closable(progress) => Some(phase),
        }
    }

    /// Waits until the server is closing and no request is under way. It asks for no wake-up when the phase changes,
    /// so poll it right after the connection, which makes every such change.
    async fn closable(&self, progress: &Progress) -> Phase {
        self.closing.cancelled().await;
        poll_fn(|_| match progress.get().0 {
            phase @ (Phase::Unused | Phase::Idle) => Poll::Ready(phase),
            Phase::Head | Phase::Handling | Phase::Replying => Poll::Pending,
        })
        .await
    }

    /// Waits until the connection has been in one phase for longer than that phase may last.
    async fn stalled(&self, progress: &Progress) -> Phase {
        let limits = self.handler.limits();
        let (mut seen, mut since) = (progress.get(), Instant::now());
        loop {
            sleep(TICK).await;
            if progress.get() != seen {
                (seen, since) = (progress.get(), Instant::now());
            }
            let crowded = self.open.load(Ordering::Relaxed) >= limits.connections;
            let allowed = match seen.0 {
                Phase::Handling => continue,
                Phase::Unused | Phase::Head if crowded => limits.header_timeout.min(CROWDED_TIMEOUT),
                Phase::Unused | Phase::Idle => limits.idle_timeout,
                Phase::Head => limits.header_timeout,
                Phase::Replying => limits.body_timeout,
            };
            if since.elapsed() >= allowed {
                return seen.0;
            }
        }
    }

    async fn close(&self, mut stream: Stream, given_up: Option<Phase>) -> std::io::Result<()> {
        match given_up {
            Some(Phase::Head) => {
                let problem = "the request's head came too slowly";
                let refusal = Refusal::at_limit(StatusCode::REQUEST_TIMEOUT, "header-timeout", problem);
                self.handler.note(&refusal);
                let (status, text) = (refusal.status, refusal.message + "\n");
                let head = format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}", text.len());
                stream.write_all(format!("{head}\r\n\r\n{text}").as_bytes()).await?;
            }
            Some(Phase::Unused | Phase::Idle) => stream.write_all(TRY_AGAIN.as_bytes()).await?,
            Some(Phase::Handling | Phase::Replying) | None => {}
        }
        let _ = stream.shutdown().await;
        copy(stream.get_mut().0, &mut sink()).await.map(drop)
    }
}
