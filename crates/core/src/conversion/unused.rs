use std::fmt;

/// A rule of a [`Mapping`](super::Mapping) that no object has met.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct UnusedRule {
    /// What the rule does, such as `move spec.a to spec.b`.
    pub description: String,
    /// The file that it is written in.
    pub file: String,
    /// Its line there.
    pub line: Option<usize>,
}

impl UnusedRule {
    /// A rule, and where it is written.
    pub fn new(description: impl Into<String>, file: impl Into<String>, line: Option<usize>) -> Self {
        Self { description: description.into(), file: file.into(), line }
    }
}

impl fmt::Display for UnusedRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", self.file, self.description)
    }
}
