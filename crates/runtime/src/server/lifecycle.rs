use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::routing::get;
use http::StatusCode;
use tokio_util::sync::CancellationToken;

/// Whether a program is ready, and whether it has been told to stop. Clones share one state.
#[derive(Clone, Debug, Default)]
pub struct Lifecycle {
    ready: Arc<AtomicBool>,
    stop: CancellationToken,
}

impl Lifecycle {
    /// Running, but not ready yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says whether the program should be sent requests.
    pub fn set_ready(&self, ready: bool) {
        self.ready.store(ready, Ordering::Relaxed);
    }

    /// Ready, and not stopping.
    pub fn is_ready(&self) -> bool {
        self.ready.load(Ordering::Relaxed) && !self.is_stopping()
    }

    /// Begins the shutdown.
    pub fn stop(&self) {
        self.stop.cancel();
    }

    /// Whether the shutdown has begun.
    pub fn is_stopping(&self) -> bool {
        self.stop.is_cancelled()
    }

    /// Waits until the shutdown begins.
    pub async fn stopping(&self) {
        self.stop.cancelled().await;
    }

    /// `/healthz`, which always succeeds, and `/readyz`.
    pub fn probes(&self) -> Router {
        let lifecycle = self.clone();
        let readiness = move || async move {
            match (lifecycle.is_ready(), lifecycle.is_stopping()) {
                (true, _) => (StatusCode::OK, "ok"),
                (false, true) => (StatusCode::SERVICE_UNAVAILABLE, "stopping"),
                (false, false) => (StatusCode::SERVICE_UNAVAILABLE, "not ready yet"),
            }
        };
        Router::new().route("/healthz", get("ok")).route("/readyz", get(readiness))
    }
}
