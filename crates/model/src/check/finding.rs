use crdhook_schema::{Fault, FaultKind, FieldPath};

/// One thing to tell the user about an object.
#[derive(Clone, Debug)]
pub struct CheckFinding {
    pub severity: Severity,
    pub path: FieldPath,
    /// A word for programs: the API server's reason where it has one.
    pub reason: &'static str,
    pub message: String,
    pub help: Option<String>,
}

/// From the mildest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// The cluster would accept the object, but something deserves a look
    Warning,
    /// The cluster would run a check that could not be run here
    NotChecked,
    /// The cluster would refuse the object
    Error,
}

impl CheckFinding {
    pub fn new(
        severity: Severity,
        reason: &'static str,
        path: impl Into<FieldPath>,
        message: impl Into<String>,
    ) -> Self {
        Self { severity, path: path.into(), reason, message: message.into(), help: None }
    }

    pub fn with_help(self, help: impl Into<Option<String>>) -> Self {
        Self { help: help.into(), ..self }
    }

    /// A fault that the API server would forgive.
    pub(super) fn ratcheted(fault: Fault) -> Self {
        let help = String::from("the old object is no better here, so the update is allowed");
        Self { severity: Severity::Warning, ..fault.into() }.with_help(help)
    }

    pub(super) fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl From<Fault> for CheckFinding {
    fn from(fault: Fault) -> Self {
        // A validator that looks something up in the cluster has none here.
        let severity = if fault.kind == FaultKind::Internal { Severity::NotChecked } else { Severity::Error };
        Self::new(severity, fault.kind.reason(), fault.path.clone(), fault.message())
    }
}

pub(super) fn did_you_mean<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    crdhook_schema::nearest(name, candidates).map(|near| format!("did you mean `{near}`?"))
}
