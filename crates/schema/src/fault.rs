use std::fmt;

use crate::FieldPath;

/// One thing that is wrong with an object, at one field.
///
/// ```
/// # use crdhook_schema as crdhook;
/// let fault = crdhook::Fault::invalid("spec.replicas", "must be even");
/// assert_eq!(fault.to_string(), "spec.replicas: Invalid value: must be even");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// The field at fault.
    pub path: FieldPath,
    /// The sort of fault.
    pub kind: FaultKind,
    /// What is wrong, without the path or the kind.
    pub detail: String,
    /// Whether an update is forgiven for it if the object had it before. See [`unratcheted`](Self::unratcheted).
    pub ratchet: bool,
}

/// The API server's sorts of field error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// The value breaks a rule.
    Invalid,
    /// The value has the wrong JSON type.
    TypeInvalid,
    /// The field is missing.
    Required,
    /// The value is well formed but not permitted.
    Forbidden,
    /// The value occurs twice.
    Duplicate,
    /// The value is not one of those listed.
    NotSupported,
    /// The value is too long.
    TooLong,
    /// The list or map has too many entries.
    TooMany,
    /// The object could not be judged, as when a lookup is down.
    Internal,
}

/// What a CRD's CEL rules say about an object.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RuleOutcome {
    /// The rules that the object breaks.
    pub faults: Vec<Fault>,
    /// Broken rules that the API server only warns of, since the update leaves their value alone.
    pub ratcheted: Vec<Fault>,
    /// The rules that could not be evaluated.
    pub unchecked: Vec<Unchecked>,
}

/// A rule that the API server would run and we could not.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unchecked {
    /// The value that the rule is about.
    pub path: FieldPath,
    /// The rule's source.
    pub rule: String,
    /// What stood in the way.
    pub reason: String,
}

impl Fault {
    /// A fault of any kind.
    pub fn new(kind: FaultKind, path: impl Into<FieldPath>, detail: impl Into<String>) -> Self {
        Self { path: path.into(), kind, detail: detail.into(), ratchet: kind != FaultKind::Internal }
    }

    /// The value breaks a rule.
    pub fn invalid(path: impl Into<FieldPath>, detail: impl Into<String>) -> Self {
        Self::new(FaultKind::Invalid, path, detail)
    }

    /// The field is missing.
    pub fn required(path: impl Into<FieldPath>, detail: impl Into<String>) -> Self {
        Self::new(FaultKind::Required, path, detail)
    }

    /// The value is well formed but not permitted.
    pub fn forbidden(path: impl Into<FieldPath>, detail: impl Into<String>) -> Self {
        Self::new(FaultKind::Forbidden, path, detail)
    }

    /// Makes it refuse an update even if the object had it before, as a rule about who is writing must.
    #[must_use]
    pub fn unratcheted(self) -> Self {
        Self { ratchet: false, ..self }
    }

    /// The kind and the detail: what kubectl prints after the path.
    pub fn message(&self) -> String {
        match self.detail.as_str() {
            "" => self.kind.label().to_owned(),
            detail => format!("{}: {detail}", self.kind.label()),
        }
    }
}

impl FaultKind {
    /// The `reason` of a cause in a Kubernetes `Status`.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Invalid => "FieldValueInvalid",
            Self::TypeInvalid => "FieldValueTypeInvalid",
            Self::Required => "FieldValueRequired",
            Self::Forbidden => "FieldValueForbidden",
            Self::Duplicate => "FieldValueDuplicate",
            Self::NotSupported => "FieldValueNotSupported",
            Self::TooLong => "FieldValueTooLong",
            Self::TooMany => "FieldValueTooMany",
            Self::Internal => "InternalError",
        }
    }

    fn label(self) -> &'static str {
        match self {
            Self::Invalid | Self::TypeInvalid => "Invalid value",
            Self::Required => "Required value",
            Self::Forbidden => "Forbidden",
            Self::Duplicate => "Duplicate value",
            Self::NotSupported => "Unsupported value",
            Self::TooLong => "Too long",
            Self::TooMany => "Too many",
            Self::Internal => "Internal error",
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.is_empty() {
            return f.write_str(&self.message());
        }
        write!(f, "{}: {}", self.path, self.message())
    }
}
