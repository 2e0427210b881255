//! The AdmissionReview protocol.

use std::panic::AssertUnwindSafe;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use futures::FutureExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Report, Request, UserInfo, mutate, reading, validate};
use crate::schema::{Crd, Fault, FaultKind};
use crate::wire::{self, NotAReview, Object, Text, clip, write_json};
use crate::{Hook, Role, Webhook};

// Past 4096 characters in all, the API server cuts each warning to 256 and drops the rest.
const WARNING_BYTES: usize = 256;
const ALL_WARNING_BYTES: usize = 4096;
const MAX_CAUSES: usize = 200;
const CAUSE_BYTES: usize = 1024;

/// The answer to an AdmissionReview.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reviewed {
    /// The reply, to send with HTTP status 200 whatever the verdict.
    pub body: Vec<u8>,
    /// What the reply says.
    pub verdict: Verdict,
}

/// What became of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Allowed, perhaps with a patch.
    Allowed,
    /// Denied; this is the kind of its first fault.
    Denied(FaultKind),
    /// Denied because the review holds no object of the hook's kind and version.
    Malformed,
    /// Denied because a defaulter, validator or mapping panicked.
    Panicked,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a, R> {
    #[serde(borrow, default)]
    api_version: Text<'a>,
    #[serde(borrow, default)]
    kind: Text<'a>,
    request: Option<R>,
}

#[derive(Deserialize)]
struct Addressed<'a> {
    #[serde(borrow)]
    uid: Text<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Call<'a> {
    #[serde(borrow)]
    uid: Text<'a>,
    #[serde(borrow)]
    operation: Text<'a>,
    #[serde(borrow)]
    request_kind: Option<Kind<'a>>,
    #[serde(borrow)]
    sub_resource: Option<Text<'a>>,
    user_info: Option<UserInfo>,
    dry_run: Option<bool>,
    #[serde(borrow)]
    object: Option<Object<'a>>,
    #[serde(borrow)]
    old_object: Option<Object<'a>>,
}

#[derive(Deserialize)]
struct Kind<'a> {
    #[serde(borrow)]
    version: Text<'a>,
}

#[derive(Default)]
struct Response {
    denial: Option<(Verdict, Value)>,
    patch: Option<json_patch::Patch>,
    warnings: Vec<String>,
}

/// Answers an AdmissionReview that was sent to one of the webhook's hooks.
pub async fn review<'a>(webhook: &Webhook, hook: &Hook, body: &'a [u8]) -> Result<Reviewed, NotAReview> {
    let refuse = |problem| NotAReview { expected: "an AdmissionReview of admission.k8s.io/v1", problem };
    let text = str::from_utf8(body).map_err(|error| refuse(error.to_string()))?;
    let read = |mut call: Call<'a>| {
        let objects = [call.object.as_mut(), call.old_object.as_mut()];
        reading::parse_what_is_read(webhook, hook, call.operation.0 == "DELETE", objects)
            .map(|()| call)
            .map_err(|error| error.to_string())
    };
    let call = match open(text).and_then(read) {
        Ok(call) => call,
        Err(problem) => {
            let Addressed { uid } = open(text).map_err(refuse)?;
            return Ok(malformed(format!("the review's request cannot be read: {problem}")).reply(&uid.0));
        }
    };
    let response = AssertUnwindSafe(respond(webhook, hook, &call)).catch_unwind().await.unwrap_or_else(|panic| {
        let message = format!("the webhook panicked: {}", clip(wire::panic_message(&*panic), 500));
        Response::denied(Verdict::Panicked, status(500, "InternalError", message))
    });
    Ok(response.reply(&call.uid.0))
}

fn open<'a, R: Deserialize<'a>>(text: &'a str) -> Result<R, String> {
    let review: Review<R> = serde_json::from_str(text).map_err(|error| clip(&error.to_string(), 300).into_owned())?;
    wire::expect_envelope(&review.api_version, &review.kind, ["admission.k8s.io/v1", "AdmissionReview"])?;
    review.request.ok_or_else(|| "it has no request".into())
}

async fn respond(webhook: &Webhook, hook: &Hook, call: &Call<'_>) -> Response {
    if call.sub_resource.as_ref().is_some_and(|name| !name.0.is_empty()) {
        return Response::default();
    }
    let (object, old) = match (call.operation.0.as_ref(), &call.object, &call.old_object) {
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
    let requested = call.request_kind.as_ref().and_then(|kind| converter.version_index(&kind.version.0).ok());
    let nobody = UserInfo::default();
    let request = Request {
        object: &object.value,
        old: old.map(|old| &old.value),
        deleting: call.operation.0 == "DELETE",
        version,
        requested: requested.unwrap_or(version),
        user: call.user_info.as_ref().unwrap_or(&nobody),
        dry_run: call.dry_run.unwrap_or(false),
        managed_fields: [Some(object), old].map(|object| object?.raw("managedFields")),
    };
    match hook.role {
        Role::Mutate => {
            let mutation = mutate(webhook, &request);
            let patch = mutation.object.map(|mutated| patch(request.object, request.managed_fields[0], &mutated));
            Response { denial: None, patch: patch.filter(|patch| !patch.is_empty()), warnings: mutation.warnings }
        }
        Role::Validate => {
            let Report { faults, warnings } = validate(webhook, &request).await;
            let denial =
                faults.first().map(|first| (Verdict::Denied(first.kind), denial(webhook.crd(), &request, &faults)));
            Response { denial, patch: None, warnings }
        }
    }
}

fn patch(sent: &Value, managed_fields: Option<&RawValue>, mutated: &Value) -> json_patch::Patch {
    let Some(raw) = managed_fields.filter(|_| mutated["metadata"].get("managedFields").is_some()) else {
        return json_patch::diff(sent, mutated);
    };
    let mut sent = sent.clone();
    sent["metadata"]["managedFields"] = serde_json::from_str(raw.get()).unwrap_or_default();
    json_patch::diff(&sent, mutated)
}

/// kubectl prints the causes of an `Invalid` and hides its message; other clients do the opposite. So both say it all.
fn denial(crd: &Crd, request: &Request, faults: &[Fault]) -> Value {
    let metadata = &request.object["metadata"];
    let name = clip(metadata["name"].as_str().or(metadata["generateName"].as_str()).unwrap_or_default(), 253);
    let shown = &faults[..faults.len().min(MAX_CAUSES)];
    let mut listed: Vec<String> = shown.iter().map(|fault| clip(&fault.to_string(), CAUSE_BYTES).into()).collect();
    if faults.len() > shown.len() {
        listed.push(format!("and {} more", faults.len() - shown.len()));
    }
    let listed = if let [only] = &listed[..] { only.clone() } else { format!("[{}]", listed.join(", ")) };
    let (code, reason, state) =
        if request.deleting { (403, "Forbidden", "cannot be deleted") } else { (422, "Invalid", "is invalid") };
    let causes = shown.iter().map(|fault| {
        let (field, message) = (fault.path.to_string(), fault.message());
        json!({"reason": fault.kind.reason(), "field": clip(&field, CAUSE_BYTES), "message": clip(&message, CAUSE_BYTES)})
    });
    let mut status = status(code, reason, format!("{}.{} {name:?} {state}: {listed}", crd.kind, crd.group));
    status["details"] =
        json!({"name": name, "group": crd.group, "kind": crd.kind, "causes": causes.collect::<Value>()});
    status
}

fn malformed(message: String) -> Response {
    Response::denied(Verdict::Malformed, status(400, "BadRequest", message))
}

fn status(code: u16, reason: &str, message: String) -> Value {
    json!({"status": "Failure", "code": code, "reason": reason, "message": message})
}

impl Response {
    fn denied(verdict: Verdict, status: Value) -> Self {
        Self { denial: Some((verdict, status)), ..Self::default() }
    }

    fn reply(self, uid: &str) -> Reviewed {
        let mut body = Vec::with_capacity(512);
        body.extend(br#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":"#);
        write_json(&mut body, uid);
        match &self.denial {
            Some((_, status)) => {
                body.extend(br#","allowed":false,"status":"#);
                write_json(&mut body, status);
            }
            None => body.extend(br#","allowed":true"#),
        }
        if let Some(patch) = &self.patch {
            let mut json = Vec::new();
            write_json(&mut json, patch);
            body.extend(br#","patchType":"JSONPatch","patch":"#);
            write_json(&mut body, &BASE64.encode(json));
        }
        if !self.warnings.is_empty() {
            body.extend(br#","warnings":"#);
            write_json(&mut body, &deliverable(&self.warnings));
        }
        body.extend(b"}}");
        Reviewed { body, verdict: self.denial.map_or(Verdict::Allowed, |(verdict, _)| verdict) }
    }
}

/// Warnings travel in HTTP headers: one with a control character in it is dropped.
fn deliverable(warnings: &[String]) -> Vec<String> {
    let mut room = ALL_WARNING_BYTES - WARNING_BYTES;
    let mut lines = Vec::new();
    for (index, warning) in warnings.iter().enumerate() {
        let line = clip(warning, WARNING_BYTES).replace(char::is_control, " ");
        let Some(left) = room.checked_sub(line.len()) else {
            lines.push(format!("and {} more warnings", warnings.len() - index));
            break;
        };
        room = left;
        lines.push(line);
    }
    lines
}
