//! What a connection is waiting for. hyper has one timeout for both an idle connection and a half-sent head, and none
//! for a reply that is never read; these need different limits.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// No request has come yet. The API server dials spare connections, and keeps them for later.
    Unused,
    /// Between requests.
    Idle,
    /// A handshake or a request's head has begun.
    Head,
    /// The handler has the request, and keeps its own time.
    Handling,
    /// The reply is being written.
    Replying,
}

/// The phase, and a count of phases that tells a stalled connection from a busy one.
pub(super) struct Progress(AtomicU64);

impl Progress {
    const PHASES: [Phase; 5] = [Phase::Unused, Phase::Idle, Phase::Head, Phase::Handling, Phase::Replying];

    pub fn new() -> Self {
        Self(AtomicU64::new(Phase::Head as u64))
    }

    pub fn get(&self) -> (Phase, u64) {
        let packed = self.0.load(Ordering::Relaxed);
        (Self::PHASES[(packed % 8) as usize], packed / 8)
    }

    pub fn enter(&self, phase: Phase) {
        self.0.store((self.get().1 + 1) * 8 + phase as u64, Ordering::Relaxed);
    }

    fn advance(&self, from: Phase, to: Phase) {
        if self.get().0 == from {
            self.enter(to);
        }
    }
}

/// A stream that notes when a request begins and when a reply has gone out.
pub(super) struct Watched<'a, S> {
    pub stream: &'a mut S,
    pub progress: &'a Progress,
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<'_, S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let result = Pin::new(&mut self.stream).poll_read(cx, buffer);
        if buffer.filled().len() > before {
            self.progress.advance(Phase::Unused, Phase::Head);
            self.progress.advance(Phase::Idle, Phase::Head);
        }
        result
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<'_, S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, cx: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        let result = Pin::new(&mut self.stream).poll_flush(cx);
        if result.is_ready() {
            self.progress.advance(Phase::Replying, Phase::Idle);
        }
        result
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
