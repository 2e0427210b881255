//! What differs between the releases of Kubernetes that are supported.

use std::fmt;

/// A release of Kubernetes 1, by its minor version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kubernetes(pub u8);

/// Something that not every release has, with its feature gates at their defaults.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// An update may not break a `caBundle` that worked.
    CaBundleCheck,
    /// `additionalProperties: false` may stand inside `anyOf` and its kin.
    ClosedBranches,
    SelectableFields,
    /// The clauses of a literal `format` string are held against the types of its arguments.
    FormatClauseCheck,
    /// `==` of quantities, addresses and the like has a price of its own, and a URL has a size.
    EqualityPrices,
    /// `optMap` and `optFlatMap` work out their variable only if it is used.
    LazyBindings,
    /// `first`, `last` and `optional.unwrap`.
    NewerOptionals,
    /// The estimate follows the sizes of the items in a list that a rule makes.
    EntrySizes,
    /// Writes to `/status` are ratcheted too.
    StatusRatcheting,
    /// `maxLength` bounds the estimate for an int-or-string.
    IntOrStringLength,
    IpLibrary,
    FormatLibrary,
    /// `self.namespace` may stand for `self.__namespace__`.
    KeywordFields,
    TwoVariableMacros,
    SemverLibrary,
    ListLibrary,
}

impl Feature {
    /// The first release that knows it, and the first that takes it in a new rule. A CEL library waits for one release, so
    /// that a cluster can be rolled back.
    pub fn releases(self) -> [Kubernetes; 2] {
        match self {
            Self::IpLibrary => [30, 31],
            Self::CaBundleCheck | Self::ClosedBranches | Self::SelectableFields | Self::FormatClauseCheck => [31, 31],
            Self::FormatLibrary | Self::KeywordFields => [31, 32],
            Self::EqualityPrices | Self::LazyBindings => [32, 32],
            Self::TwoVariableMacros => [32, 33],
            Self::NewerOptionals | Self::EntrySizes | Self::StatusRatcheting => [33, 33],
            Self::SemverLibrary => [33, 34],
            Self::IntOrStringLength => [34, 34],
            Self::ListLibrary => [34, 35],
        }
        .map(Kubernetes)
    }
}

impl Kubernetes {
    pub const OLDEST: Self = Self(30);
    pub const NEWEST: Self = Self(34);

    pub fn has(self, feature: Feature) -> bool {
        self >= feature.releases()[1]
    }
}

impl fmt::Display for Kubernetes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}
