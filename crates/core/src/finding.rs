//! What a command has to say about an object, a release or a cluster.

use crdhook_schema::{Fault, FaultKind, FieldPath};
use serde::Serialize;

/// How bad a [`Finding`] is, from the mildest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The check passed.
    Ok,
    /// Nothing is wrong, but it is worth knowing.
    Note,
    /// It works, and needs attention.
    Warning,
    /// The check could not be made.
    NotChecked,
    /// Something does not work.
    Fault,
}

/// The result of one check.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The name of the CRD, or nothing if the finding is about a file.
    pub crd: String,
    /// A word for programs that says what was checked, such as `caBundle`.
    pub check: &'static str,
    /// Whether it passed.
    pub verdict: Verdict,
    /// What it is about, for people: an object, a change or a step.
    #[serde(skip)]
    pub subject: String,
    /// The field of an object that it is about.
    #[serde(skip)]
    pub path: FieldPath,
    /// What was seen. The first line says it in short, and any others give the details.
    pub message: String,
    /// What to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
    /// Where a file shows it.
    #[serde(skip)]
    pub source: Option<Source>,
}

/// A place in a file.
#[derive(Clone, Debug)]
pub struct Source {
    /// The file's name, as it was given.
    pub file: String,
    /// From 1.
    pub line: Option<usize>,
    /// From 1.
    pub column: Option<usize>,
}

impl Finding {
    /// A finding about a field of an object, or with an empty path about all of it.
    pub fn new(verdict: Verdict, check: &'static str, path: impl Into<FieldPath>, message: impl Into<String>) -> Self {
        let (crd, subject, advice, source) = Default::default();
        Self { crd, check, verdict, subject, path: path.into(), message: message.into(), advice, source }
    }

    /// A finding about something that belongs to a CRD.
    pub fn about(crd: &str, subject: impl Into<String>, verdict: Verdict, message: impl Into<String>) -> Self {
        Self { crd: crd.into(), subject: subject.into(), ..Self::new(verdict, "", "", message) }
    }

    /// Gives it another verdict.
    #[must_use]
    pub fn judged(self, verdict: Verdict) -> Self {
        Self { verdict, ..self }
    }

    /// Says what to do about it.
    #[must_use]
    pub fn with_advice(self, advice: impl Into<Option<String>>) -> Self {
        Self { advice: advice.into(), ..self }
    }

    /// Says where a file shows it.
    #[must_use]
    pub fn at(self, file: impl Into<String>, line: Option<usize>, column: Option<usize>) -> Self {
        Self { source: Some(Source { file: file.into(), line, column }), ..self }
    }
}

impl From<Fault> for Finding {
    fn from(fault: Fault) -> Self {
        // A validator that looks something up in the cluster has none offline.
        let verdict = if fault.kind == FaultKind::Internal { Verdict::NotChecked } else { Verdict::Fault };
        Self::new(verdict, fault.kind.reason(), fault.path.clone(), fault.message())
    }
}
