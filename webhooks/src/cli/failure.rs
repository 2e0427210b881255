use std::io::{Write, stderr};
use std::process::ExitCode;

/// Why a command did not succeed, which decides its exit status.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    /// The input or the cluster has faults: exit status 1.
    pub fn faults(message: impl ToString) -> Self {
        Self { status: 1, message: message.to_string() }
    }

    /// The call is wrong: exit status 2.
    pub fn usage(message: impl ToString) -> Self {
        Self { status: 2, message: message.to_string() }
    }

    /// As [`faults`](Self::faults), when they have been printed already.
    pub fn reported() -> Self {
        Self::faults("")
    }

    /// Prints the message on standard error, and returns the exit status.
    pub fn report(self) -> ExitCode {
        if !self.message.is_empty() {
            let label = if self.message.starts_with("error") { "" } else { "error: " };
            let _ = writeln!(stderr(), "{label}{}", self.message.trim_end());
        }
        ExitCode::from(self.status)
    }
}

impl From<crate::BuildError> for Failure {
    fn from(error: crate::BuildError) -> Self {
        Self::usage(error)
    }
}

impl From<crdhook_schema::CrdError> for Failure {
    fn from(error: crdhook_schema::CrdError) -> Self {
        Self::usage(error)
    }
}
