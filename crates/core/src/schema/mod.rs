//! A CRD and its versions' schemas: walking, pruning, defaulting and validating objects.

#[doc(hidden)]
pub mod borrowed_path;
mod crd;
mod fault;
#[doc(hidden)]
pub mod format;
#[doc(hidden)]
pub mod golang;
pub(crate) mod lists;
pub mod names;
mod node;
mod normalize;
mod path;
#[doc(hidden)]
pub mod pattern;
pub(crate) mod quantity;
#[cfg(feature = "cel")]
#[doc(hidden)]
pub mod ratchet;
#[cfg(test)]
pub(crate) mod testing;
mod translate;
mod validate;

#[doc(hidden)]
pub use crate::message::shown;
pub use crd::{Crd, CrdError, Version};
#[doc(hidden)]
pub use crd::{REVISION, revision_of};
pub use fault::{Fault, FaultKind};
#[doc(hidden)]
pub use names::nearest;
pub use node::Schema;
#[doc(hidden)]
pub use node::{ListType, Type};
pub use path::{FieldPath, Segment};
pub use quantity::{Quantity, QuantityError};
