//! Recognising a Hello's objects after a restore from a backup, which gives the Hello a new uid. No I/O.

use hello_api::{GROUP, IDENTITY_LABEL, KIND};
use kube::core::ObjectMeta;
use serde_json::{Value, json};

use super::NAME;
use super::hello::Hello;

/// The uid of the earlier Hello that we made this object for, if it is now `hello`'s to take back.
///
/// It must carry our labels. Its controller is a Hello of this name, or nobody, as backup tools drop owner references.
pub(super) fn former_uid<'a>(object: &'a ObjectMeta, hello: &Hello) -> Option<&'a str> {
    let labels = object.labels.as_ref()?;
    let controller = object.owner_references.iter().flatten().find(|owner| owner.controller == Some(true));
    let is_free = controller.is_none_or(|owner| {
        let is_hello = owner.kind == KIND && owner.api_version.split('/').next() == Some(GROUP);
        is_hello && owner.name == hello.name() && owner.uid != hello.uid()
    });
    let is_ours = labels.get("app.kubernetes.io/managed-by").is_some_and(|manager| manager == NAME);
    // With the present uid and no owner, it was orphaned on purpose.
    let former = labels.get(IDENTITY_LABEL).filter(|uid| *uid != hello.uid())?;
    (is_ours && is_free && object.deletion_timestamp.is_none()).then_some(former)
}

/// A merge patch that makes `hello` the object's controller. It fails if the object has changed since it was read.
pub(super) fn patch(object: &ObjectMeta, hello: &Hello) -> Value {
    let others = object.owner_references.iter().flatten().filter(|owner| owner.controller != Some(true));
    let owners = Vec::from_iter(others.cloned().chain([hello.owner_reference()]));
    json!({"metadata": {"resourceVersion": object.resource_version, "ownerReferences": owners}})
}
