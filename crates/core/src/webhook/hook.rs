//! Which admission webhooks a CRD needs.

use crdhook_schema::{Crd, Version};

use crate::admission::Handlers;
use crate::conversion::Converter;

/// One entry of a Mutating- or ValidatingWebhookConfiguration.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hook {
    /// Which of the two configurations it belongs in.
    pub role: Role,
    /// Its name there, such as `validate-v1.hellos.examples.com`.
    pub name: String,
    /// Its route, named as Kubebuilder does: `/validate-examples-com-v1-hello`.
    pub path: String,
    /// The version that it receives objects in.
    pub version: String,
    /// `CREATE`, `UPDATE` and `DELETE`, as needed.
    pub operations: Vec<&'static str>,
    /// Whether its `matchPolicy` is `Exact`, and not `Equivalent`.
    pub exact: bool,
    /// Whether its `reinvocationPolicy` is `IfNeeded`, so that defaults run again after another webhook's change.
    pub reinvoke: bool,
    /// The subresources through which a write could get round it. Each needs a rule of its own, for `UPDATE`.
    pub subresources: Vec<Subresource>,
    pub(crate) guards_only: bool,
}

impl Hook {
    /// The same hook without the author's defaulters and validators, for the objects that selectors leave out. It only
    /// keeps their hidden fields safe.
    #[must_use]
    pub fn guarding_only(&self) -> Self {
        Self { guards_only: true, ..self.clone() }
    }

    /// Whether it is [such a hook](Self::guarding_only).
    pub fn guards_only(&self) -> bool {
        self.guards_only
    }
}

/// What the API server matches against the rules of a [`Hook`].
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// `CREATE`, `UPDATE` or `DELETE`.
    pub operation: &'a str,
    /// The version that the client used.
    pub version: &'a str,
    /// Such as `status`; empty for the main resource.
    pub subresource: &'a str,
    /// Whether the client sent another spec or other annotations than the object has, or those hold saved status.
    pub changes_the_rest: bool,
}

impl<'a> Call<'a> {
    /// A request to the main resource.
    pub fn new(operation: &'a str, version: &'a str) -> Self {
        Self { operation, version, subresource: "", changes_the_rest: true }
    }

    /// The hooks of one role that the API server calls for this request, in its order.
    pub fn chain(self, hooks: &[Hook], role: Role) -> impl Iterator<Item = &Hook> {
        hooks.iter().filter(move |hook| hook.role == role && self.reaches(hook))
    }

    /// Whether the hook's rules match this request.
    pub fn reaches(self, hook: &Hook) -> bool {
        if self.subresource.is_empty() {
            return hook.operations.contains(&self.operation) && (!hook.exact || hook.version == self.version);
        }
        hook.subresources.iter().any(|watched| {
            watched.name == self.subresource
                && watched.versions.iter().any(|version| version == self.version)
                && (self.changes_the_rest || !watched.only_if_the_rest_differs)
        })
    }
}

/// A subresource whose updates a [`Hook`] must see.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Subresource {
    /// Such as `scale`.
    pub name: &'static str,
    /// The versions that have it, which the hook's own need not be among.
    pub versions: Vec<String>,
    /// Whether the hook needs only the writes that [change the rest](Call::changes_the_rest).
    pub only_if_the_rest_differs: bool,
}

impl Subresource {
    pub(super) fn new(name: &'static str, versions: Vec<String>) -> Self {
        Self { name, versions, only_if_the_rest_differs: false }
    }
}

/// What a [`Hook`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Guards saved annotations, and sets defaults.
    Mutate,
    /// Allows or denies.
    Validate,
}

pub(super) const WRITES: [&str; 2] = ["CREATE", "UPDATE"];

pub(super) fn new(crd: &Crd, role: Role, job: &str, version: &Version, operations: &[&'static str]) -> Hook {
    let verb = if role == Role::Mutate { "mutate" } else { "validate" };
    Hook {
        role,
        name: format!("{job}-{}.{}", version.name, crd.name),
        path: format!("/{verb}-{}-{}-{}", crd.group.replace('.', "-"), version.name, crd.kind.to_lowercase()),
        version: version.name.clone(),
        operations: operations.to_vec(),
        exact: job == "guard",
        reinvoke: job == "default",
        subresources: Vec::new(),
        guards_only: false,
    }
}

pub(super) fn plan(crd: &Crd, handlers: &[Handlers], converter: &Converter) -> Vec<Hook> {
    let converts = converter.has_mappings();
    let hook = |role, job, version: &Version, operations: &[&'static str]| new(crd, role, job, version, operations);
    let versions = || crd.versions.iter().zip(handlers);
    let defaulted: Vec<&Version> =
        versions().filter(|(_, on)| !on.defaulters.is_empty()).map(|(version, _)| version).collect();
    // Guards go first, since a defaulter of another version converts the request. A lone defaulter guards its own.
    let guards_itself = |version: &Version| matches!(defaulted[..], [only] if only.name == version.name);
    let guarded = crd.versions.iter().filter(|version| converts && version.served && !guards_itself(version));
    let mut hooks: Vec<Hook> = guarded.map(|version| hook(Role::Mutate, "guard", version, &WRITES)).collect();
    hooks.extend(defaulted.iter().map(|version| hook(Role::Mutate, "default", version, &WRITES)));
    // A write to /status can prune status wrongly, lose a part of it, or cost managers their fields. Where conversion
    // only copies status, the last is all that is left, and a defaulter that guards its own version is spared the rest.
    for hook in hooks.iter_mut().filter(|_| converts) {
        let version = crd.version(&hook.version).filter(|version| hook.exact || guards_itself(version));
        hook.subresources = version.map(guarded_subresources).unwrap_or_default();
        for status in hook.subresources.iter_mut().filter(|subresource| subresource.name == "status") {
            status.only_if_the_rest_differs = !hook.exact && converter.is_spec_only();
        }
    }

    // Saved annotations need a validating hook even where the author has no rule.
    let unvalidated = converts && handlers.iter().all(|on| on.validators.is_empty());
    for (version, on) in versions() {
        let writes = !on.validators.is_empty() || (unvalidated && version.storage);
        let operations = WRITES.into_iter().filter(|_| writes).chain(on.delete_validators.first().map(|_| "DELETE"));
        let operations: Vec<_> = operations.collect();
        if !operations.is_empty() {
            let subresources = if writes { subresources(crd, on, converts) } else { Vec::new() };
            hooks.push(Hook { subresources, ..hook(Role::Validate, "validate", version, &operations) });
        }
    }
    hooks
}

pub(super) fn guarded_subresources(version: &Version) -> Vec<Subresource> {
    let names = [("status", version.status_subresource), ("scale", version.replicas_path.is_some())];
    names
        .into_iter()
        .filter(|(_, has)| *has)
        .map(|(name, _)| Subresource::new(name, vec![version.name.clone()]))
        .collect()
}

fn subresources(crd: &Crd, on: &Handlers, converts: bool) -> Vec<Subresource> {
    let validates = !on.validators.is_empty();
    // A status that another version has no place for is saved, and counts towards the size of the annotations.
    let status = |version: &'_ Version| version.schema.properties.get("status").cloned();
    let saves_status = converts && crd.versions.iter().any(|version| status(version) != status(crd.storage_version()));
    let is_pod = crd.group.is_empty() && crd.kind == "Pod";
    let needed = |name, version: &Version| match name {
        "scale" => validates && version.replicas_path.is_some(),
        "status" => version.status_subresource && (on.validates_status() || saves_status),
        _ => validates && is_pod,
    };
    let all = ["scale", "status", "ephemeralcontainers", "resize"].into_iter().map(|name| {
        let versions = crd.versions.iter().filter(|version| needed(name, version));
        Subresource::new(name, versions.map(|version| version.name.clone()).collect())
    });
    all.filter(|subresource| !subresource.versions.is_empty()).collect()
}
