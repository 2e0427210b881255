//! Which admission webhooks a CRD needs.

use crate::admission::Handlers;
use crate::schema::{Crd, Version};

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
}

/// What a [`Hook`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Guards saved annotations, and sets defaults.
    Mutate,
    /// Allows or denies.
    Validate,
}

pub(super) fn plan(crd: &Crd, handlers: &[Handlers], converts: bool) -> Vec<Hook> {
    const WRITES: [&str; 2] = ["CREATE", "UPDATE"];
    let hook = |role, job: &str, version: &Version, operations: &[&'static str]| {
        let verb = if role == Role::Mutate { "mutate" } else { "validate" };
        Hook {
            role,
            name: format!("{job}-{}.{}", version.name, crd.name),
            path: format!("/{verb}-{}-{}-{}", crd.group.replace('.', "-"), version.name, crd.kind.to_lowercase()),
            version: version.name.clone(),
            operations: operations.to_vec(),
            exact: job == "guard",
        }
    };
    let versions = || crd.versions.iter().zip(handlers);
    let defaulted: Vec<&Version> =
        versions().filter(|(_, on)| !on.defaulters.is_empty()).map(|(version, _)| version).collect();
    // Guards go first, since a defaulter of another version converts the request. A lone defaulter guards its own.
    let guards_itself = |version: &Version| matches!(defaulted[..], [only] if only.name == version.name);
    let guarded = crd.versions.iter().filter(|version| converts && version.served && !guards_itself(version));
    let mut hooks: Vec<Hook> = guarded.map(|version| hook(Role::Mutate, "guard", version, &WRITES)).collect();
    hooks.extend(defaulted.iter().map(|version| hook(Role::Mutate, "default", version, &WRITES)));

    // Saved annotations need a validating hook even where the author has no rule.
    let unvalidated = converts && handlers.iter().all(|on| on.validators.is_empty());
    for (version, on) in versions() {
        let writes = !on.validators.is_empty() || (unvalidated && version.storage);
        let operations = WRITES.into_iter().filter(|_| writes).chain(on.delete_validators.first().map(|_| "DELETE"));
        let operations: Vec<_> = operations.collect();
        if !operations.is_empty() {
            hooks.push(hook(Role::Validate, "validate", version, &operations));
        }
    }
    hooks
}
