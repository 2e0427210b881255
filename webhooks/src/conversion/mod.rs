//! Conversion between a CRD's versions, made lossless.
//!
//! An author supplies a plain [`Mapping`] between two neighbouring versions, which may drop whatever does not fit.
//! Each step maps there and back, saves what differs in annotations, and puts it back on the return journey unless
//! the client has since edited it.

mod align;
mod annotations;
mod carrier;
mod converter;
mod crossing;
mod diff;
mod merge;
mod node;
mod pruning;
mod restore;
mod review;
mod stream;
#[cfg(test)]
pub(crate) mod tests;
mod typed;

use serde_json::Value;

pub use annotations::SavedField;
pub(crate) use carrier::{ANNOTATION_LIMIT, annotation_bytes};
pub(crate) use converter::{Converter, Link};
pub(crate) use merge::merge;
pub(crate) use pruning::Purpose;
pub use review::{Conversion, Reviewed, review};
pub(crate) use typed::TypedMapping;

/// The plain mapping between two neighbouring versions, on whole objects as JSON.
///
/// A mapping may drop anything, and must accept objects with missing or mistyped fields. It has to be a pure
/// function. Of the metadata it sees the name, namespace, labels and annotations, and may change the last two; a
/// result with no `metadata.name` leaves the metadata as it was. `apiVersion` and `kind` are set for it, and fields
/// that the target schema lacks are pruned.
///
/// Typed code uses [`Builder::convert`](crate::Builder::convert) instead.
///
/// ```
/// use serde_json::{Value, json};
///
/// struct Rename;
/// impl crdhook::conversion::Mapping for Rename {
///     fn forward(&self, older: &Value) -> Value {
///         json!({"spec": {"text": older["spec"]["message"]}})
///     }
///     fn backward(&self, newer: &Value) -> Value {
///         json!({"spec": {"message": newer["spec"]["text"]}})
///     }
/// }
/// ```
pub trait Mapping: Send + Sync {
    /// Maps an object of the older version to the newer.
    fn forward(&self, older: &Value) -> Value;
    /// Maps an object of the newer version to the older.
    fn backward(&self, newer: &Value) -> Value;

    /// Whether both directions would only copy `metadata` and `status`, and read neither them nor `apiVersion` and
    /// `kind`. The mapping may then be given objects without these four, which spares parsing and copying them.
    fn ignores_metadata_and_status(&self) -> bool {
        false
    }
}

/// Why an object could not be converted. Its content is never the reason.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConversionError {
    /// The object's `apiVersion` and `kind` belong to another CRD.
    #[error("{kind:?} of {api_version:?} is not defined by {crd}")]
    #[allow(missing_docs)]
    UnknownKind { crd: String, api_version: String, kind: String },
    /// The object's version, or the one asked for, is not in the CRD.
    #[error("{crd} has no version {version:?}; it has {}", known.join(", "))]
    #[allow(missing_docs)]
    UnknownVersion { crd: String, version: String, known: Vec<String> },
}
