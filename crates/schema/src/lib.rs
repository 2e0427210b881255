//! What the API server does with one version of a CRD: its schema and CEL rules, paths into its objects, field
//! management, and the steps of a write. This crate knows nothing of conversion or of webhooks, and does no I/O.
//!
//! Use it through the `crdhook` crate.

#[cfg(feature = "cel")]
pub mod cel;
pub mod compare;
mod crd;
pub mod defaults;
pub mod definition;
pub mod escapes;
mod fault;
mod field_set;
pub mod fields;
pub mod format;
pub mod generate;
pub mod golang;
pub mod json;
mod json_path;
mod kubernetes;
pub mod lists;
pub mod managed_fields;
pub mod message;
pub mod names;
mod node;
mod normalize;
pub mod panics;
pub mod path;
pub mod pattern;
mod quantity;
mod ratchet;
pub mod scanner;
#[cfg(test)]
mod testing;
mod translate;
pub mod typed;
mod validate;
pub mod write;

pub use crd::{Crd, CrdError, REVISION, Version, revision_of};
pub use fault::{Fault, FaultKind, RuleOutcome, Unchecked};
pub use field_set::FieldSet;
pub use kubernetes::{Feature, Kubernetes};
pub use message::shown;
pub use names::nearest;
pub use node::{ListType, Schema, Type};
pub use path::{FieldPath, Path, Segment};
pub use quantity::{Quantity, QuantityError};
pub use typed::Typed;
