//! A CRD and its versions' schemas: walking, pruning, defaulting, validating and generating objects.

mod crd;
mod fault;
pub(crate) mod format;
mod generate;
pub(crate) mod golang;
pub(crate) mod lists;
pub mod names;
mod node;
mod normalize;
mod path;
pub(crate) mod pattern;
#[cfg(feature = "cel")]
pub(crate) mod ratchet;
#[cfg(test)]
pub(crate) mod testing;
pub(crate) mod trail;
mod translate;
mod validate;

pub use crd::{Crd, CrdError, Version};
pub use fault::{Fault, FaultKind};
pub use generate::Shape;
pub use names::nearest;
pub use node::{ListType, Schema, Type};
pub use path::{FieldPath, Segment};
pub(crate) use validate::shown;
