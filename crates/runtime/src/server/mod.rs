//! The HTTPS server, and the axum router for mounting in a server of your own.

mod admission;
mod body;
mod cohort;
mod connection;
mod handler;
mod lifecycle;
mod limits;
mod listener;
pub(crate) mod live;
mod metrics;
pub(crate) mod other_conversion;
mod progress;
mod relay;
mod retired;
mod routes;
pub(crate) mod selection;
#[cfg(test)]
mod tests;
pub mod tls;
#[cfg(feature = "traces")]
mod traces;
mod webhooks;

pub use handler::Handler;
pub use lifecycle::Lifecycle;
pub use limits::Limits;
pub use listener::{Server, bind};
pub use metrics::Metrics;
#[cfg(feature = "traces")]
pub(crate) use traces::Traces;
pub(crate) use webhooks::Overrides;
pub use webhooks::Webhooks;
