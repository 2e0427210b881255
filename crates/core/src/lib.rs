//! Lossless conversion, admission and the two review protocols, with no I/O.
//!
//! Use it through the `crdhook` crate.
#![warn(missing_docs)]

pub mod admission;
pub mod conversion;
mod decode;
pub mod finding;
mod guard;
pub mod review;
pub mod sabotage;
mod webhook;

pub use crdhook_schema::{Crd, Fault, FaultKind, FieldPath};

pub use admission::{Context, Report, UserInfo};
pub use review::NotAReview;
pub use webhook::{
    BuildError, Builder, Call, Hook, Role, Subresource, Webhook, build_unassessed, default_json, validate_json,
};
