//! Answers an admission call with hooks other than the one that was called.
//!
//! The API server calls what is registered, and in a rollout that is another release's plan: rules may since have moved
//! to another version. It also cannot convert to a version that the live CRD lacks. So the object is converted here.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use crdhook_core::review::admission::{self, ObjectReader, Verdict};
use crdhook_core::{Call, Hook, NotAReview, Webhook};
use crdhook_schema::json;
use crdhook_schema::panics;
use serde_json::{Value, json};

use super::live::Live;

/// A reply's body, and what it says.
pub(super) type Answer = (Vec<u8>, Verdict);

/// An AdmissionReview that has a uid and an operation.
pub(super) struct Review(Value);

impl Review {
    pub fn parse(body: &[u8]) -> Option<Self> {
        let review = json::parse(str::from_utf8(body).ok()?).ok()?;
        let is_call = ["uid", "operation"].iter().all(|field| review["request"][field].is_string());
        (is_call && review["kind"] == "AdmissionReview").then_some(Self(review))
    }

    pub fn request(&self) -> &Value {
        &self.0["request"]
    }

    pub fn set_old_object(&mut self, old: Value) {
        self.0["request"]["oldObject"] = old;
    }

    pub fn deny(&self, verdict: Verdict, code: u16, reason: &str, message: &str) -> Answer {
        let status = json!({"status": "Failure", "code": code, "reason": reason, "message": message});
        (self.reply(json!({"allowed": false, "status": status})), verdict)
    }

    /// Calls each hook that the operation concerns, in order, and gives the first denial or all changes as one patch.
    pub async fn relay(
        &self,
        webhook: &Webhook,
        hooks: &[&Hook],
        live: &Live,
        reader: Option<&dyn ObjectReader>,
    ) -> Result<Answer, NotAReview> {
        let sent = &self.request()["object"];
        let (mut object, mut warnings) = (sent.clone(), Vec::new());
        // The API server has matched the version and the subresource already, by what is registered.
        let operation = self.request()["operation"].as_str().unwrap_or_default();
        for hook in hooks.iter().filter(|hook| Call::new(operation, &hook.version).reaches(hook)) {
            let Some(mut call) = self.in_version(webhook, &object, &hook.version) else { return Ok(self.panicked()) };
            let reviewed = admission::review_with(webhook, hook, call.to_string().as_bytes(), reader).await?;
            live.saw_review(&webhook.crd().name, hook, &reviewed);
            if reviewed.verdict != Verdict::Allowed {
                return Ok((reviewed.body, reviewed.verdict));
            }
            let response = serde_json::from_slice::<Value>(&reviewed.body).unwrap_or_default()["response"].take();
            for warning in response["warnings"].as_array().into_iter().flatten() {
                warnings.extend((!warnings.contains(warning)).then(|| warning.clone()));
            }
            if let Some(patch) = response["patch"].as_str() {
                let version = sent["apiVersion"].as_str().unwrap_or_default();
                let changed = patched(call["request"]["object"].take(), patch);
                let Some(changed) = changed.and_then(|changed| convert(webhook, changed, version)) else {
                    return Ok(self.panicked());
                };
                object = changed;
            }
        }
        let mut response = json!({"allowed": true, "warnings": warnings});
        if object != *sent {
            response["patchType"] = "JSONPatch".into();
            response["patch"] = STANDARD.encode(json!(json_patch::diff(sent, &object)).to_string()).into();
        }
        Ok((self.reply(response), Verdict::Allowed))
    }

    /// The review that the API server would send to a hook of that version.
    fn in_version(&self, webhook: &Webhook, object: &Value, version: &str) -> Option<Value> {
        let mut review = self.0.clone();
        let request = &mut review["request"];
        request["object"] = object.clone();
        if request["requestKind"].is_null() {
            request["requestKind"] = request["kind"].clone();
        }
        // A hook converts the objects of a subresource by itself.
        if request["subResource"].as_str().is_none_or(str::is_empty) {
            for field in ["object", "oldObject"] {
                request[field] = convert(webhook, request[field].take(), version)?;
            }
        }
        Some(review)
    }

    fn panicked(&self) -> Answer {
        self.deny(
            Verdict::Panicked,
            500,
            "InternalError",
            "the webhook failed while converting the object for its rules",
        )
    }

    fn reply(&self, mut response: Value) -> Vec<u8> {
        response["uid"] = self.request()["uid"].clone();
        let reply = json!({"apiVersion": self.0["apiVersion"], "kind": "AdmissionReview", "response": response});
        reply.to_string().into_bytes()
    }
}

/// `None` if a mapping panics. What is no object of the CRD stays as it is, for the hook to refuse.
fn convert(webhook: &Webhook, object: Value, version: &str) -> Option<Value> {
    panics::catch(|| webhook.convert(object.clone(), version).unwrap_or(object)).ok()
}

fn patched(mut object: Value, patch: &str) -> Option<Value> {
    let patch: json_patch::Patch = serde_json::from_slice(&STANDARD.decode(patch).ok()?).ok()?;
    json_patch::patch(&mut object, &patch).ok()?;
    Some(object)
}
