//! A CRD and its versions' schemas: walking, pruning, defaulting, validating and generating objects.

mod crd;
mod fault;
mod node;
mod normalize;
mod path;

pub use crd::{Crd, CrdError, Version};
pub use fault::{Fault, FaultKind};
pub use node::{ListType, Schema, Type};
pub use path::{FieldPath, Segment};
