//! The `Hello` API, `hellos.examples.com`: its types, version mappings, defaults, rules and CRD. No I/O.
//!
//! Every field is optional, and serialising adds nothing, so partial objects pass through unchanged.
#![warn(missing_docs)]

mod crd;
pub mod defaults;
pub mod mapping;
mod object;
mod policy;
mod quantity;
mod status;
pub mod v1;
pub mod v1alpha1;
pub mod validation;

pub use crd::crd;
pub use object::{Object, Spec};
pub use policy::Policy;
pub use status::{Condition, HelloStatus};

/// The API group.
pub const GROUP: &str = "examples.com";
/// The kind.
pub const KIND: &str = "Hello";
/// The resource name in URLs.
pub const PLURAL: &str = "hellos";

/// A Hello that has this label with the value `true` cannot be deleted.
pub const PROTECTED_LABEL: &str = "examples.com/protected";
/// The label on a Hello's pods and other objects that holds its uid, so that two Hellos never share pods.
pub const IDENTITY_LABEL: &str = "examples.com/hello-uid";
/// The pod annotation that the controller changes to make the kubelet refresh the greeting.
pub const GREETING_ANNOTATION: &str = "examples.com/greeting-version";
