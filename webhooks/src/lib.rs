//! Lossless conversion, defaulting and validation webhooks for any Kubernetes CRD.
#![warn(missing_docs)]

pub mod admission;
#[cfg(feature = "cel")]
pub mod cel;
#[cfg(feature = "cli")]
mod check;
#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "cluster")]
pub mod cluster;
pub mod conversion;
mod decode;
#[cfg(feature = "manifest")]
pub mod manifest;
#[cfg(feature = "rules")]
pub mod rules;
pub mod schema;
#[cfg(feature = "server")]
pub mod server;
pub mod verify;
mod webhook;
mod wire;

pub use admission::{Context, Report, UserInfo};
pub use schema::{Crd, Fault, FaultKind, FieldPath};
pub use webhook::{BuildError, Builder, Hook, Role, Webhook};
pub use wire::NotAReview;
