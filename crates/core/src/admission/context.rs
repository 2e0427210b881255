use std::collections::BTreeMap;
use std::error::Error;

use crdhook_schema::managed_fields::Entry;
use crdhook_schema::{Fault, FaultKind};
use serde::Deserialize;
use serde_json::json;

use super::Request;
use super::owners::owns;

/// What a defaulter or a validator knows about a request besides its object.
///
/// Make one to test your function by calling it:
///
/// ```
/// # use crdhook_core as crdhook;
/// use crdhook::{Context, Fault, Report};
///
/// fn never_shrinks(size: &u32, context: &Context<u32>, report: &mut Report) {
///     if context.old.is_some_and(|old| old > *size) && context.user.username != "admin" {
///         report.deny(Fault::forbidden("spec.size", "cannot shrink"));
///     }
/// }
///
/// let mut report = Report::default();
/// never_shrinks(&1, &Context::create(), &mut report);
/// never_shrinks(&1, &Context::update(2).with_user("admin", &[]), &mut report);
/// assert!(report.is_allowed());
/// never_shrinks(&1, &Context::update(2), &mut report);
/// assert!(!report.is_allowed());
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Context<T> {
    /// The object before an update; `None` on creation and deletion. Validators get it with your defaults.
    pub old: Option<T>,
    /// Who is asking. Empty in offline commands.
    pub user: UserInfo,
    /// Whether the write will be thrown away.
    pub dry_run: bool,
    /// Such as `status` or `scale`, if the write came through one. The object is whole all the same.
    pub subresource: Option<&'static str>,
    /// What each manager in the function's version owns. `None` if the object has no manager in any version.
    field_sets: Option<Vec<String>>,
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
/// # use crdhook_core as crdhook;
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

impl<T> Default for Context<T> {
    fn default() -> Self {
        Self::create()
    }
}

impl<T> Context<T> {
    /// The context of a creation or a deletion, by nobody in particular.
    pub fn create() -> Self {
        Self { old: None, user: UserInfo::default(), dry_run: false, subresource: None, field_sets: None }
    }

    /// The context of an update of `old`, by nobody in particular.
    pub fn update(old: T) -> Self {
        Self { old: Some(old), ..Self::create() }
    }

    /// Says who is asking.
    #[must_use]
    pub fn with_user(mut self, username: &str, groups: &[&str]) -> Self {
        self.user.username = username.into();
        self.user.groups = groups.iter().map(ToString::to_string).collect();
        self
    }

    /// Says which fields clients have set: [`is_managed`](Self::is_managed) holds for these paths and their parents.
    #[must_use]
    pub fn with_managed_fields(mut self, paths: &[&[&str]]) -> Self {
        let owned = |path: &[&str]| path.iter().rfold(json!({}), |inner, name| json!({format!("f:{name}"): inner}));
        self.field_sets = Some(paths.iter().map(|path| owned(path).to_string()).collect());
        self
    }

    pub(super) fn of(request: &Request, api_version: &str, old: Option<T>) -> Self {
        let entries = || request.managed_fields.into_iter().flatten();
        let field_sets = entries().filter(|entry| entry.api_version() == api_version).filter_map(Entry::raw_fields);
        Self {
            old,
            user: request.user.clone(),
            dry_run: request.dry_run,
            subresource: request.subresource,
            field_sets: entries().next().map(|_| field_sets.map(String::from).collect()),
        }
    }

    /// Whether a client has set the field at this path, as opposed to a defaulting webhook: some `managedFields` entry
    /// of this version owns it, before or after the request. An object with no `managedFields` cannot tell, and counts
    /// as having set everything.
    pub fn is_managed(&self, path: &[&str]) -> bool {
        self.field_sets.as_ref().is_none_or(|sets| sets.iter().any(|fields| owns(fields, path)))
    }
}

impl Report {
    /// Adds a fault.
    pub fn deny(&mut self, fault: Fault) {
        self.faults.push(fault);
    }

    /// Says that the object could not be judged, as when a lookup is down. The request fails with status 500 and
    /// the error's message, which clients take as a reason to try again. It is never ratcheted.
    pub fn fail(&mut self, error: impl Into<Box<dyn Error + Send + Sync>>) {
        let error: Box<dyn Error> = error.into();
        self.deny(Fault::new(FaultKind::Internal, "", crdhook_schema::message::with_sources(&*error)));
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
