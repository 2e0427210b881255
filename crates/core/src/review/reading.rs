//! Which parts of a review's objects have to be parsed. Functions often read a few fields of the spec, and no more.

use crdhook_schema::Version;
use crdhook_schema::managed_fields::Entry;
use crdhook_schema::scanner::Scanner;

use super::call::Call;
use super::object::Object;
use super::wire::Unreadable;
use crate::admission::Reads;
use crate::conversion::Common;
use crate::decode::WRITTEN_METADATA;
use crate::sabotage::Step;
use crate::{Hook, Role, Webhook, guard};

/// Reads a request, and parses its object and the old one as far as the hook needs.
pub(super) fn read<'a>(request: &mut Scanner<'a>, webhook: &'a Webhook, hook: &Hook) -> Result<Call<'a>, Unreadable> {
    let (admission, converter) = (webhook.admission(), webhook.converter());
    let version = converter.version_index(&hook.version).ok();
    let any_function = |reads: &dyn Fn(&Reads) -> bool| {
        let validators =
            |version| admission.handlers(version).validators.iter().filter(|_| hook.role == Role::Validate);
        // Validation runs the defaulters too, on the old object.
        let defaulters = admission.handlers.iter().flat_map(|on| &on.defaulters).map(|it| &it.reads);
        version.is_none_or(|version| validators(version).map(|it| &it.reads).chain(defaulters).any(reads))
    };
    // The faults of what an update leaves alone would all be ratcheted. What a write changes, the API server validates in
    // the client's version.
    let may_stay = |place: &Common| {
        Step::SkipCommonSubtrees.is_on()
            && !place.is_constrained
            && place.path.as_ref().is_some_and(|path| !any_function(&|reads| reads.includes(path)))
    };
    let mut call = Call::read(request, &converter.common, may_stay)?;

    let is_plain_write = call.operation != "DELETE" && call.subresource.is_none();
    let old = call.old_object.as_ref().map(|old| &old.value);
    let maps_status = webhook.converts() && old.is_some_and(|old| !converter.widened_for(old).is_spec_only());
    let status_matters = !is_plain_write
        || !matches!((&call.object, &call.old_object), (Some(new), Some(old)) if new.raw_status() == old.raw_status())
        || any_function(&|reads| reads.status)
        || maps_status
        || webhook.crd().versions.iter().any(ties_status_to_the_rest)
        || (hook.role == Role::Mutate && version.is_none_or(|it| may_mutate_status(&call, webhook, it)));
    let may_rewrite_old_object = hook.role == Role::Mutate
        && version == Some(webhook.crd().storage_index())
        && maps_status
        && old.is_some_and(|old| converter.has_saved(old));
    // The hooks themselves, mappings and a CRD's schema look only at the metadata that clients write.
    let all_metadata = !is_plain_write || any_function(&|reads| reads.metadata) || may_rewrite_old_object;
    for object in call.objects() {
        object
            .parse_metadata(|name| all_metadata || WRITTEN_METADATA.contains(&name) || name == "deletionTimestamp")?;
        if status_matters {
            object.parse_status(None)?;
        }
    }
    if call.objects().any(|object| object.has_unread_manifest())
        && (any_function(&|reads| reads.annotations) || needs_manifests(&call, webhook))
    {
        call.parse_manifests()?;
    }
    let has_placeholders = |object: &mut Object| !object.unread.is_empty() || object.has_unread_manifest();
    if call.objects().any(has_placeholders) && needs_whole_objects(&call, webhook, hook) {
        call.objects().for_each(|object| object.parse_unread(|_| true));
        call.parse_manifests()?;
    }
    Ok(call)
}

/// Whether a mapping may read kubectl's manifest, or the guard may put back one that the new object lacks.
fn needs_manifests(call: &Call, webhook: &Webhook) -> bool {
    let maps_metadata = |object: &Object| webhook.converter().widened_for(&object.value).mapped.includes("metadata");
    !Step::SkipCommonSubtrees.is_on()
        || !call.object.as_ref().is_some_and(Object::has_unread_manifest)
        || (webhook.converts() && call.object.iter().chain(&call.old_object).any(maps_metadata))
}

/// Whether the mutating hook needs a status that the update leaves as it was: because a patch might take it for absent,
/// or to give its managers their fields back.
fn may_mutate_status(call: &Call, webhook: &Webhook, version: usize) -> bool {
    let [sent, stored] = [&call.object, &call.old_object].map(|it| it.as_ref().map_or(&[][..], Object::entries));
    let is_intact = |was: &Entry| sent.iter().any(|is| is.has_the_fields_of(was) && is.is_same_manager(was));
    !Step::SkipCommonSubtrees.is_on()
        || !webhook.crd().versions[version].status_subresource
        || webhook.admission().handlers(version).defaulters.iter().any(|it| it.reads.includes(&"status".into()))
        || !stored.iter().filter(|entry| entry.may_own("status")).all(is_intact)
}

fn needs_whole_objects(call: &Call, webhook: &Webhook, hook: &Hook) -> bool {
    let converter = webhook.converter();
    let (new, old) = match (&call.object, &call.old_object, &*call.operation, call.subresource.as_deref()) {
        (Some(new), None, "CREATE", None) => (new, None),
        (Some(new), Some(old), "UPDATE", None) => (new, Some(old)),
        // The API server discards a change that comes with a status, and does not validate it.
        (Some(new), Some(old), "UPDATE", Some("status")) if new.has_placeholders_in(&old.value) => (new, Some(old)),
        _ => return true,
    };
    let is_guarded = |version| {
        let (subresource, manager) = (call.subresource.as_ref().map(|_| "status"), call.manager.as_deref());
        let managed_fields = [new.entries(), old.map_or(&[], Object::entries)];
        let (object, old) = (&new.value, old.map(|old| &old.value));
        let unread = &new.unread_paths();
        guard::reads_every_field(
            converter,
            guard::Write { object, old, version, subresource, manager, managed_fields, unread },
        )
    };
    new.unread.iter().any(|subtree| old.into_iter().chain([new]).any(|it| it.may_have_saved(converter, subtree.path)))
        || (hook.role == Role::Mutate && converter.version_of(&new.value).is_ok_and(is_guarded))
}

fn ties_status_to_the_rest(version: &Version) -> bool {
    !version.schema.keywords.is_empty() || version.schema.required.iter().any(|name| name == "status")
}
