//! Conversion between a CRD's versions, made lossless.
//!
//! An author supplies a plain [`Mapping`] between two neighbouring versions, which may drop whatever does not fit.
//! Each hop maps there and back, saves what differs in annotations, and puts it back on the return journey unless
//! the client has since edited it. Conversion sees one object and cannot fail; the guard, which sees a write's object
//! before and after, decides what conversion could only guess.

pub(crate) mod annotations;
pub(crate) mod apply;
mod common;
pub(crate) mod converter;
pub(crate) mod lens;
mod mapping;
pub(crate) mod rebase;
mod safeguards;
mod typed;
mod unused;

pub(crate) use annotations::list::Annotations;
pub use annotations::retired::release_order;
pub(crate) use annotations::saved::in_bounds;
pub(crate) use annotations::unpacked::{GENERATION_FIELD, settle_nulls};
pub(crate) use apply::purpose::Purpose;
pub(crate) use common::Common;
pub use converter::Converter;
pub(crate) use converter::Link;
pub use converter::identities::{identities_line, lacks_identity};
pub(crate) use converter::restore::Options;
pub use converter::saved::SavedField;
pub(crate) use lens::hop::Hop;
pub(crate) use lens::side::ItemIdentity;
pub use mapping::Mapping;
pub(crate) use rebase::budget::Budget;
pub(crate) use rebase::merge::{merge, merge_with};
pub(crate) use rebase::sent::Sent;
pub use safeguards::{OnLoss, Safeguards};
pub(crate) use typed::TypedMapping;
pub use unused::UnusedRule;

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
