//! The AdmissionReview protocol.

use std::panic::AssertUnwindSafe;

use crdhook_schema::FaultKind;
use crdhook_schema::managed_fields::entries_of;
use crdhook_schema::message::{clip, with_sources};
use crdhook_schema::panics::Panic;
use futures::FutureExt;

use super::call::Call;
use super::object::Object;
use super::response::{Response, denial, failed, malformed, stale, status};
pub use super::response::{Reviewed, Verdict};
pub use super::scale::ObjectReader;
use super::wire::{self, NotAReview, Unreadable};
use super::{patch, reading, scale};
use crate::admission::{Mutation, Report, Request, mutate, validate};
use crate::guard::same_content;
use crate::{Hook, Role, Subresource, Webhook};

const ENVELOPE: [&str; 2] = ["admission.k8s.io/v1", "AdmissionReview"];

/// Answers an AdmissionReview that was sent to one of the webhook's hooks.
///
/// A write to `/scale` cannot be judged without its object, and is refused: see [`review_with`].
pub async fn review(webhook: &Webhook, hook: &Hook, body: &[u8]) -> Result<Reviewed, NotAReview> {
    review_with(webhook, hook, body, None).await
}

/// As [`review`], with a way to read the object that a write to `/scale` belongs to.
pub async fn review_with(
    webhook: &Webhook,
    hook: &Hook,
    body: &[u8],
    reader: Option<&dyn ObjectReader>,
) -> Result<Reviewed, NotAReview> {
    let (api_version, call) = match wire::open(body, ENVELOPE, |request| reading::read(request, webhook, hook)) {
        Ok(opened) => opened,
        Err(problem) => {
            let (api_version, uid) =
                wire::open(body, ENVELOPE, |request| request.string_in("uid")?.ok_or(Unreadable::Missing("uid")))
                    .map_err(|problem| NotAReview { expected: "an AdmissionReview of admission.k8s.io/v1", problem })?;
            return Ok(malformed(format!("the review's request cannot be read: {problem}")).reply(&api_version, &uid));
        }
    };
    let response =
        AssertUnwindSafe(respond(webhook, hook, &call, reader)).catch_unwind().await.unwrap_or_else(|panic| {
            let message = format!("the webhook panicked: {}", Panic::from(panic).message);
            Response::denied(Verdict::Panicked, status(500, "InternalError", message))
        });
    let is_write_here = !call.dry_run && call.requested_kind.as_deref() == Some(&hook.version);
    Ok(Reviewed { writer: is_write_here.then_some(call.user.username), ..response.reply(&api_version, &call.uid) })
}

async fn respond(webhook: &Webhook, hook: &Hook, call: &Call<'_>, reader: Option<&dyn ObjectReader>) -> Response {
    if let Some(name) = call.subresource.as_deref() {
        return match hook.subresources.iter().find(|subresource| subresource.name == name) {
            Some(subresource) => respond_on_subresource(webhook, hook, subresource, call, reader).await,
            None => Response::default(),
        };
    }
    let (object, old) = match (call.operation.as_ref(), &call.object, &call.old_object) {
        ("CREATE", Some(object), _) | ("DELETE", _, Some(object)) => (object, None),
        ("UPDATE", Some(object), Some(old)) => (object, Some(old)),
        ("CREATE" | "UPDATE" | "DELETE", ..) => return malformed("the request lacks its object or oldObject".into()),
        (other, ..) => return malformed(format!("{:?} is not CREATE, UPDATE or DELETE", clip(other, 50))),
    };
    let converter = webhook.converter();
    let version = match converter.version_of(&object.value) {
        Ok(version) if webhook.crd().versions[version].name == hook.version => version,
        Ok(_) => return malformed(format!("{} takes objects of version {} only", hook.path, hook.version)),
        Err(error) => return malformed(clip(&error.to_string(), 500).into()),
    };
    let requested = call.requested_kind.as_ref().and_then(|name| converter.version_index(name).ok());
    let request = Request {
        object: &object.value,
        old: old.map(|old| &old.value),
        deleting: call.operation == "DELETE",
        subresource: None,
        version,
        requested: requested.unwrap_or(version),
        user: &call.user,
        dry_run: call.dry_run,
        guards_only: hook.guards_only,
        manager: call.manager.as_deref(),
        managed_fields: [object.entries(), old.map_or(&[], Object::entries)],
        unread: &object.unread_paths(),
    };
    answer(webhook, hook, &request, reader).await
}

async fn answer(webhook: &Webhook, hook: &Hook, request: &Request<'_>, reader: Option<&dyn ObjectReader>) -> Response {
    if hook.role == Role::Validate {
        return judge(webhook, request).await;
    }
    let mutation = mutate(webhook.admission(), request);
    if let Some(response) = rewrite_first(webhook, request, &mutation, reader).await {
        return response;
    }
    let Mutation { object, warnings, faults, loss, .. } = mutation;
    // The patch would be for the object, and a review of `/scale` holds a Scale.
    let object = object.filter(|_| request.subresource != Some("scale"));
    let patch = object.and_then(|mutated| patch::between(request.object, request.managed_fields[0], &mutated));
    let denial = faults.first().map(|first| (Verdict::Denied(first.kind), denial(webhook.crd(), request, &faults)));
    Response { denial, patch, warnings, loss }
}

/// Has the stored object rewritten where the guard asks for that. Returns the answer to the write, if that settles it.
async fn rewrite_first(
    webhook: &Webhook,
    request: &Request<'_>,
    mutation: &Mutation,
    reader: Option<&dyn ObjectReader>,
) -> Option<Response> {
    let (crd, old) = (webhook.crd(), request.old.filter(|_| !request.dry_run)?);
    let own = &crd.versions[request.version];
    if mutation.has_stale_annotations {
        let rewritten = scale::rewrite_object(reader, crd, own, old).await;
        return Some(rewritten.map_or_else(|error| stale(&*error, &own.name), |()| Response::default()));
    }
    // A write is refused only if it is likely to be patched in another version, as our own defaulters do to an edit.
    let defaults_elsewhere = |hook: &Hook| hook.role == Role::Mutate && !hook.exact && hook.version != own.name;
    for version in mutation.update_first_in.iter().map(|&index| &crd.versions[index]) {
        if let Err(error) = scale::rewrite_object(reader, crd, version, old).await
            && webhook.hooks().iter().any(defaults_elsewhere)
            && !same_content(request.object, old)
        {
            return Some(stale(&*error, &version.name));
        }
    }
    None
}

/// Judges a write to a subresource as an update of the whole object.
async fn respond_on_subresource(
    webhook: &Webhook,
    hook: &Hook,
    subresource: &Subresource,
    call: &Call<'_>,
    reader: Option<&dyn ObjectReader>,
) -> Response {
    let (crd, converter) = (webhook.crd(), webhook.converter());
    // If the client used a version that this release does not know, `resource` is an equivalent one.
    let named = [&call.requested_resource, &call.resource].into_iter().flatten();
    let requested = named.filter_map(|name| converter.version_index(name).ok()).next();
    let (Some(sent), Some(old), Some(requested), Ok(version)) =
        (&call.object, &call.old_object, requested, converter.version_index(&hook.version))
    else {
        return malformed("the request lacks its object, its oldObject or a resource of a known version".into());
    };
    let (parent, parent_managed_fields);
    let (objects, managed_fields) = if subresource.name == "scale" {
        if hook.role == Role::Mutate && requested != version {
            return Response::default();
        }
        let Some(reader) = reader else {
            return failed("the webhook has no client to read the scaled object with; give it one, with `with_client`");
        };
        let mut before = match scale::read_object(reader, crd, &crd.versions[requested], &old.value).await {
            Ok(Some(object)) => object,
            Ok(None) => return Response::default(),
            Err(error) => return failed(&format!("cannot read the object that is scaled: {}", with_sources(&*error))),
        };
        parent_managed_fields = entries_of(&before);
        before.get_mut("metadata").and_then(|metadata| metadata.as_object_mut()?.remove("managedFields"));
        parent = [scale::scaled(before.clone(), &crd.versions[requested], &sent.value), before];
        (parent.each_ref(), [parent_managed_fields.as_slice(); 2])
    } else {
        ([&sent.value, &old.value], [sent, old].map(Object::entries))
    };
    let [object, old] = match converter.version_of(objects[0]) {
        Ok(from) => objects.map(|object| webhook.admission().convert(object, from, version)),
        Err(error) => return malformed(clip(&error.to_string(), 500).into()),
    };
    let request = Request {
        object: &object,
        old: Some(&old),
        deleting: false,
        subresource: Some(subresource.name),
        version,
        requested,
        user: &call.user,
        dry_run: call.dry_run,
        guards_only: hook.guards_only,
        manager: call.manager.as_deref(),
        managed_fields,
        unread: &sent.unread_paths(),
    };
    answer(webhook, hook, &request, reader).await
}

async fn judge(webhook: &Webhook, request: &Request<'_>) -> Response {
    let Report { faults, warnings } = validate(webhook.admission(), request).await;
    if let Some(failure) = faults.iter().find(|fault| fault.kind == FaultKind::Internal) {
        return Response { warnings, ..failed(&failure.detail) };
    }
    let denial = faults.first().map(|first| (Verdict::Denied(first.kind), denial(webhook.crd(), request, &faults)));
    Response { denial, warnings, ..Response::default() }
}
