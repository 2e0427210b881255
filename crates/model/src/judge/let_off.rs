//! The results that the judge accepts although they are not the one that it expected. Each is counted.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

/// Why a result was accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum LetOff {
    Default,
    EmptyParent,
    OmittedEmptyValue,
    OwnedInAnotherVersion,
    NoExactTranslation,
    ShownToTheClient,
    WentWithItsParent,
    FollowsAThirdVersion,
    PatchLooksLikeAnother,
    ListIsReshaped,
    HiddenItemIsShown,
    SplitByScale,
}

/// The reasons that one write was given.
pub(crate) type LetOffs = BTreeSet<LetOff>;

impl fmt::Display for LetOff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Default => "a field has its default",
            Self::EmptyParent => "an object or a list that apply emptied stayed, or went",
            Self::OmittedEmptyValue => "an empty value that the client left out stayed",
            Self::OwnedInAnotherVersion => "a dropped field stayed that a manager in another version owns",
            Self::NoExactTranslation => "a field stayed that a manifest in another version may or may not have set",
            Self::ShownToTheClient => "a value changed that the client saw in another spelling, and edited",
            Self::WentWithItsParent => "a hidden field went with a parent that a default then made again",
            Self::FollowsAThirdVersion => "a version follows from fields that only a third one shows",
            Self::PatchLooksLikeAnother => "a patch gave the same list as one that keeps or replaces other items",
            Self::ListIsReshaped => "the mapping reshapes a list, so an edited item was told by likeness",
            Self::HiddenItemIsShown => "the client wrote an item that had been hidden",
            Self::SplitByScale => "ownership was not judged, since /scale had split the manager's entry",
        })
    }
}
