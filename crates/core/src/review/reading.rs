//! Which parts of a review's objects have to be parsed. Functions often read the spec alone, which is the least of it.

use crdhook_schema::Version;

use super::wire::Object;
use crate::admission::Reads;
use crate::decode::WRITTEN_METADATA;
use crate::{Hook, Role, Webhook};

/// Parses an object and its old self as far as the hook needs.
pub(super) fn parse_what_is_read(
    webhook: &Webhook,
    hook: &Hook,
    is_plain_write: bool,
    objects: [Option<&mut Object>; 2],
) -> serde_json::Result<()> {
    let (admission, converter) = (webhook.admission(), webhook.converter());
    let version = converter.version_index(&hook.version).ok().filter(|_| is_plain_write);
    let validators = |version| admission.handlers(version).validators.iter().filter(|_| hook.role == Role::Validate);
    // Validation runs the defaulters too, on the old object.
    let defaulters = || admission.handlers.iter().flat_map(|on| &on.defaulters).map(|it| it.reads);
    let reads = |field: fn(Reads) -> bool| {
        version.is_none_or(|version| validators(version).map(|it| it.reads).chain(defaulters()).any(field))
    };
    // The faults of an unchanged status would all be ratcheted. A patch must not take it for absent.
    let status_matters = hook.role == Role::Mutate
        || !matches!(&objects, [Some(new), Some(old)] if new.raw_status() == old.raw_status())
        || reads(|reads| reads.status)
        || (webhook.converts() && !converter.is_spec_only())
        || webhook.crd().versions.iter().any(ties_status_to_the_rest);
    // The hooks themselves, mappings and a CRD's schema look only at the metadata that clients write.
    let all_metadata = reads(|reads| reads.metadata);
    for object in objects.into_iter().flatten() {
        object
            .parse_metadata(|name| all_metadata || WRITTEN_METADATA.contains(&name) || name == "deletionTimestamp")?;
        if status_matters {
            object.parse_status()?;
        }
    }
    Ok(())
}

fn ties_status_to_the_rest(version: &Version) -> bool {
    !version.schema.keywords.is_empty() || version.schema.required.iter().any(|name| name == "status")
}
