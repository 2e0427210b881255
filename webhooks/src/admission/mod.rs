//! Defaulting and validation: the AdmissionReview protocol, ratcheting, and the guard over saved annotations.

mod context;
mod handlers;
mod mutate;
mod ratchet;
mod reading;
mod review;
mod size;
#[cfg(test)]
mod tests;
mod validate;

use serde_json::Value;
use serde_json::value::RawValue;

pub use context::{Context, Report, UserInfo};
pub(crate) use handlers::Handlers;
pub(crate) use mutate::mutate;
pub use review::{Reviewed, Verdict, review};
pub(crate) use validate::validate;

/// One call of one hook, with both objects in the hook's version.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    /// On a deletion, the object that is going.
    pub object: &'a Value,
    pub old: Option<&'a Value>,
    pub deleting: bool,
    /// The index of the hook's version.
    pub version: usize,
    /// The index of the version that the client used.
    pub requested: usize,
    pub user: &'a UserInfo,
    pub dry_run: bool,
    /// The `managedFields` of the object and of the old one.
    pub managed_fields: [Option<&'a RawValue>; 2],
}

/// Whether two objects differ in nothing but metadata and status.
fn same_content(a: &Value, b: &Value) -> bool {
    fn content(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
        object.as_object().into_iter().flatten().filter(|(name, _)| !matches!(name.as_str(), "metadata" | "status"))
    }
    content(a).count() == content(b).count() && content(a).all(|(name, value)| b.get(name) == Some(value))
}
