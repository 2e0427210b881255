//! Lossless conversion, defaulting and validation webhooks for any Kubernetes CRD.
#![warn(missing_docs)]

#[cfg(feature = "cel")]
pub mod cel;
#[cfg(feature = "manifest")]
pub mod manifest;
pub mod schema;

pub use schema::{Crd, Fault, FaultKind, FieldPath};
