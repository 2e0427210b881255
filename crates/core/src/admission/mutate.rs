//! The mutating hook: the guard, then defaults.

use crdhook_schema::{Fault, FaultKind};
use serde_json::Value;

use super::{Admission, Request, defaults};
use crate::conversion::OnLoss;
use crate::guard::{self, Guarded, Loss, Write};

#[derive(Default)]
pub(crate) struct Mutation {
    /// `None` if nothing is to change.
    pub object: Option<Value>,
    pub warnings: Vec<String>,
    /// Any of these refuses the write.
    pub faults: Vec<Fault>,
    /// The cause of the first field that the write cannot keep, if there is one.
    pub loss: Option<&'static str>,
    /// Whether the stored object's annotations must be written anew before this write to a subresource is exact.
    pub has_stale_annotations: bool,
    /// The versions in which the stored object should be [updated first](Guarded::update_first_in).
    pub update_first_in: Vec<usize>,
}

pub(crate) fn mutate(admission: &Admission, request: &Request) -> Mutation {
    if request.deleting {
        return Mutation::default();
    }
    // A converted request's annotations have just been written by conversion itself.
    let mut mutation =
        if request.version == request.requested { guarded(admission, request) } else { Mutation::default() };
    if mutation.faults.is_empty() && request.subresource.is_none() {
        let object = mutation.object.as_ref().unwrap_or(request.object);
        let defaulted = (!request.guards_only).then(|| defaults::apply(admission, &Request { object, ..*request }));
        mutation.object = defaulted.flatten().or(mutation.object);
        if is_dry_run_through_storage(admission, request) {
            let object = mutation.object.get_or_insert_with(|| request.object.clone());
            admission.converter.mark_dry_run(object, request.version);
        }
    }
    mutation
}

/// Whether the answer will be converted to the stored version and back, in a way that looks like apply's pruning.
fn is_dry_run_through_storage(admission: &Admission, request: &Request) -> bool {
    request.dry_run
        && request.old.is_some()
        && request.version == request.requested
        && admission.converter.has_mappings()
        && !admission.crd().versions[request.version].storage
        && request.managed_fields[0].iter().any(|entry| entry.is_apply())
}

fn guarded(admission: &Admission, request: &Request) -> Mutation {
    let Request { object, old, version, subresource, manager, managed_fields, unread, .. } = *request;
    let write = Write { object, old, version, subresource, manager, managed_fields, unread };
    let Guarded { object, mut warnings, mut losses, is_refusable, has_stale_annotations, update_first_in } =
        guard::guard(&admission.converter, write);
    // Mutating hooks come before validation, whose message about a mistyped value is the one that helps.
    let mistyped = |object| request.mistyped_count(&admission.crd().versions[version], object);
    if !losses.is_empty() && mistyped(object.as_ref().unwrap_or(request.object)) > old.map_or(0, mistyped) {
        losses.clear();
    }
    let loss = losses.first().map(Loss::label);
    if is_refusable && admission.converter.safeguards.on_loss == OnLoss::Refuse && loss.is_some() {
        let fault = |loss: &Loss| Fault::new(FaultKind::Forbidden, loss.path.as_str(), loss.explanation());
        return Mutation {
            faults: losses.iter().map(fault).collect(),
            loss,
            has_stale_annotations,
            ..Mutation::default()
        };
    }
    warnings.extend(losses.iter().map(Loss::explanation));
    Mutation { object, warnings, faults: Vec::new(), loss, has_stale_annotations, update_first_in }
}
