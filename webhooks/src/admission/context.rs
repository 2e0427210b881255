use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Request;
use crate::schema::Fault;

/// What a defaulter or a validator knows about a request besides its object.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Context<T> {
    /// The object before an update; `None` on creation and deletion.
    pub old: Option<T>,
    /// Who is asking. Empty in offline commands.
    pub user: UserInfo,
    /// Whether the write will be thrown away.
    pub dry_run: bool,
    managed_fields: Vec<Box<RawValue>>,
    api_version: String,
}

/// The user behind a request, as the API server authenticated them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct UserInfo {
    /// Such as `system:serviceaccount:default:deployer`.
    pub username: String,
    /// Stays the same for as long as the user exists.
    pub uid: String,
    /// The groups that they belong to.
    pub groups: Vec<String>,
    /// Whatever else the authenticator knows.
    pub extra: BTreeMap<String, Vec<String>>,
}

/// What validation found. Any fault denies the request.
///
/// ```
/// use crdhook::{Fault, Report};
/// let mut report = Report::default();
/// report.warn("spec.size will be removed");
/// assert!(report.is_allowed());
/// report.deny(Fault::required("spec.owner", "name a team"));
/// assert!(!report.is_allowed());
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Each becomes a cause of the denial.
    pub faults: Vec<Fault>,
    /// kubectl prints these, whether the request is allowed or not.
    pub warnings: Vec<String>,
}

impl<T> Context<T> {
    pub(super) fn new(request: &Request, api_version: &str, old: Option<T>) -> Self {
        Self {
            old,
            user: request.user.clone(),
            dry_run: request.dry_run,
            managed_fields: request.managed_fields.into_iter().flatten().map(RawValue::to_owned).collect(),
            api_version: api_version.into(),
        }
    }

    /// Whether a client has set the field at this path, as opposed to a defaulting webhook: some `managedFields` entry
    /// of this version owns it, before or after the request. An object with no `managedFields` cannot tell, and counts
    /// as having set everything.
    pub fn is_managed(&self, path: &[&str]) -> bool {
        let entries: Vec<Value> = (self.managed_fields.iter())
            .flat_map(|raw| serde_json::from_str::<Vec<Value>>(raw.get()).unwrap_or_default())
            .collect();
        entries.is_empty()
            || entries.iter().filter(|entry| entry["apiVersion"] == *self.api_version).any(|entry| {
                path.iter().try_fold(&entry["fieldsV1"], |owned, name| owned.get(format!("f:{name}"))).is_some()
            })
    }
}

impl Report {
    /// Adds a fault.
    pub fn deny(&mut self, fault: Fault) {
        self.faults.push(fault);
    }

    /// Adds a warning.
    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }

    /// Whether there is no fault.
    pub fn is_allowed(&self) -> bool {
        self.faults.is_empty()
    }
}
