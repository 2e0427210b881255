//! The HTTPS server, and the axum router for mounting in a server of your own.

mod body;
mod connection;
mod handler;
mod lifecycle;
mod limits;
mod listener;
mod metrics;
mod progress;
mod routes;
#[cfg(test)]
mod tests;
pub mod tls;
#[cfg(feature = "traces")]
mod traces;
mod webhooks;

pub use handler::Handler;
pub use lifecycle::Lifecycle;
pub use limits::Limits;
pub use listener::Server;
pub(crate) use listener::bind;
pub use metrics::Metrics;
#[cfg(feature = "traces")]
pub(crate) use traces::Traces;
pub use webhooks::Webhooks;
