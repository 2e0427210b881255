//! Conversion between a CRD's versions, made lossless.
//!
//! An author supplies a plain [`Mapping`] between two neighbouring versions, which may drop whatever does not fit.
//! Each hop maps there and back, saves what differs in annotations, and puts it back on the return journey unless
//! the client has since edited it. Conversion sees one object and cannot fail; the guard, which sees a write's object
//! before and after, decides what conversion could only guess.

mod agreement;
mod annotations;
mod carry;
pub(crate) mod change;
mod converter;
pub(crate) mod diff;
pub(crate) mod earlier;
mod embedded;
pub(crate) mod fates;
mod hop;
mod identities;
pub(crate) mod keys;
mod mapping;
mod markers;
mod merge;
mod occasion;
pub(crate) mod origins;
pub(crate) mod pairing;
mod pruning;
mod restore;
mod retired;
mod safeguards;
mod salvage;
mod saved;
mod search;
mod side;
mod size;
mod stranded;
mod typed;
mod unpacked;
mod unused;

pub(crate) use carry::Manner;
#[doc(hidden)]
pub use converter::Converter;
pub(crate) use converter::Link;
pub(crate) use hop::Hop;
#[doc(hidden)]
pub use identities::{identities_line, lacks_identity};
pub use keys::SavedField;
pub use mapping::Mapping;
pub(crate) use merge::{merge, merge_with};
pub(crate) use occasion::Occasion;
pub(crate) use restore::Sent;
pub use safeguards::{OnLoss, Safeguards};
pub(crate) use saved::in_bounds;
pub(crate) use search::Budget;
pub(crate) use side::ItemIdentity;
pub(crate) use size::is_plainly_small;
pub(crate) use typed::TypedMapping;
pub(crate) use unpacked::{GENERATION_FIELD, Unpacked, settle_nulls};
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
