//! An Event and a log line for each change of a Hello's state.

use hello_api::{Condition, HelloStatus};
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::core::ObjectMeta;
use kube::{Api, Resource};

use super::desired::child_name;
use super::hello::Hello;
use super::status::{self, DEGRADED, PROGRESSING, READY};
use super::{NAME, describe};

/// Only changes are announced, so there are no repeats for kube's recorder to fold, and no need for its cache.
pub(super) async fn announce(client: &kube::Client, hello: &Hello, status: &HelloStatus) {
    let Some(now) = state(status) else { return };
    if state(&hello.status)
        .is_some_and(|before| before.reason == now.reason && before.observed_generation == now.observed_generation)
    {
        return;
    }
    let (namespace, name, reason) = (hello.namespace(), hello.name(), now.reason.as_deref());
    let degraded = now.kind.as_deref() == Some(DEGRADED);
    // The message may quote the object, so it stays out of the log.
    if degraded {
        tracing::warn!(parent: None, namespace, name, reason, "degraded; the Hello's conditions say more");
    } else {
        tracing::info!(parent: None, namespace, name, reason, "reconciled");
    }
    let event = Event {
        metadata: ObjectMeta { generate_name: Some(format!("{}-", child_name(name))), ..ObjectMeta::default() },
        regarding: Some(hello.object_ref(&())),
        type_: Some(if degraded { "Warning" } else { "Normal" }.into()),
        action: Some("Reconcile".into()),
        reason: now.reason.clone(),
        note: now.message.clone(),
        event_time: Some(MicroTime(Timestamp::now())),
        reporting_controller: Some(format!("{}/{NAME}", hello_api::GROUP)),
        reporting_instance: Some(NAME.into()),
        ..Event::default()
    };
    if let Err(error) = Api::namespaced(client.clone(), namespace).create(&PostParams::default(), &event).await {
        tracing::warn!(parent: None, namespace, name, error = describe(&error), "cannot record an Event");
    }
}

/// Exactly one of our conditions holds at a time.
fn state(status: &HelloStatus) -> Option<&Condition> {
    let mut ours = [DEGRADED, PROGRESSING, READY].into_iter().filter_map(|kind| status::find(status, kind));
    ours.find(|condition| condition.status.as_deref() == Some("True"))
}
