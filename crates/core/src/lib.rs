//! The part of crdhook that does no I/O: schemas, CEL, lossless conversion, admission and the two review protocols.
//!
//! Use it through the `crdhook` crate. Items that are hidden from these docs are for crdhook's other crates.
#![warn(missing_docs)]

pub mod admission;
#[cfg(feature = "cel")]
pub mod cel;
pub mod conversion;
mod decode;
pub mod generate;
mod guard;
#[doc(hidden)]
pub mod json;
mod managed_fields;
#[doc(hidden)]
pub mod message;
pub mod review;
#[doc(hidden)]
pub mod sabotage;
pub mod schema;
mod webhook;

pub use admission::{Context, Report, UserInfo};
pub use review::NotAReview;
pub use schema::{Crd, Fault, FaultKind, FieldPath};
pub use webhook::{BuildError, Builder, Hook, Role, Subresource, Webhook};
