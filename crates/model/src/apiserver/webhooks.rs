//! Calling webhooks as the API server does: with reviews, and nothing else.

use std::error::Error;
use std::sync::OnceLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use crdhook_core::review::admission::ObjectReader;
use crdhook_core::{Hook, Webhook, review};
use crdhook_schema::json;
use crdhook_schema::message::{clip, with_sources};
use crdhook_schema::write::metadata::{ANNOTATION_LIMIT, annotation_bytes};
use futures::future::BoxFuture;
use serde_json::{Value, json};

use crate::scenario::Rejection;

/// Answers ConversionReviews: a [`Webhook`] in this process, or anybody's over the network.
pub trait ConversionWebhook {
    /// The body of the reply to a review, or why there is none.
    fn review(&self, body: &[u8]) -> Result<Vec<u8>, Box<dyn Error + Send + Sync>>;
}

impl ConversionWebhook for Webhook {
    fn review(&self, body: &[u8]) -> Result<Vec<u8>, Box<dyn Error + Send + Sync>> {
        let reviewed = review::conversion::review(std::slice::from_ref(self), body, |_| {});
        Ok(reviewed?.body)
    }
}

/// Converts one object, and checks the reply as the API server does.
pub(crate) fn convert(webhook: &dyn ConversionWebhook, object: &Value, api_version: &str) -> Result<Value, Rejection> {
    let failure = |problem: &str| {
        let (from, problem) = (object["apiVersion"].as_str().unwrap_or_default(), clip(problem, 500));
        Rejection::new(500, format!("conversion from {from} to {api_version} failed: {problem}"))
    };
    let (desired, text) = (Value::from(api_version), serde_json::to_string(object).unwrap_or_default());
    let body = format!(
        r#"{{"kind":"ConversionReview","apiVersion":"apiextensions.k8s.io/v1","request":{{"uid":"1","desiredAPIVersion":{desired},"objects":[{text}]}},"response":{{"uid":"","convertedObjects":null,"result":{{"metadata":{{}}}}}}}}"#
    );
    let reply = webhook.review(body.as_bytes()).map_err(|error| failure(&with_sources(&*error)))?;
    let mut reply = json::parse(&String::from_utf8_lossy(&reply))
        .map_err(|error| failure(&format!("the reply is not JSON: {error}")))?;
    let response = &reply["response"];
    let converted = &response["convertedObjects"][0];
    let metadata = |object: &Value| {
        ["name", "namespace", "uid"].map(|field| object["metadata"][field].as_str().unwrap_or_default().to_owned())
    };
    let require = |holds: bool, problem: &str| if holds { Ok(()) } else { Err(failure(problem)) };
    let (result, objects) = (&response["result"], response["convertedObjects"].as_array());
    let is_review = reply["kind"] == "ConversionReview" && response.is_object();
    require(is_review, "the reply is no ConversionReview with a response")?;
    require(response["uid"] == "1", "the reply has another uid than the request")?;
    require(result["status"] == "Success", result["message"].as_str().unwrap_or("the result is not Success"))?;
    require(objects.is_some_and(|all| all.len() == 1), "the reply does not hold one object")?;
    let is_desired = converted["apiVersion"] == desired && converted["kind"] == object["kind"];
    require(is_desired, "the reply has the wrong apiVersion or kind")?;
    require(converted["metadata"].is_object(), "the converted object has no metadata")?;
    require(metadata(converted) == metadata(object), "the name, namespace or uid has changed")?;
    require(annotation_bytes(converted) <= ANNOTATION_LIMIT, "the annotations exceed 256 KiB")?;

    let mut converted = reply["response"]["convertedObjects"][0].take();
    let mut metadata = object["metadata"].as_object().cloned().unwrap_or_default();
    for name in ["labels", "annotations"] {
        metadata.remove(name);
        let replied = converted["metadata"].get(name).filter(|map| map.is_object());
        metadata.extend(replied.map(|map| (name.into(), map.clone())));
    }
    converted["metadata"] = metadata.into();
    Ok(converted)
}

/// The webhook's own way to the object that is being written.
pub(super) struct Client<'a> {
    pub object: Option<&'a Value>,
    /// The version in which the webhook has patched the object. The model does that once the review is over.
    pub rewritten_in: &'a OnceLock<String>,
}

impl ObjectReader for Client<'_> {
    fn get<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Result<Option<Value>, Box<dyn Error + Send + Sync>>> {
        Box::pin(async { Ok(self.object.cloned()) })
    }

    fn rewrite<'a>(&'a self, path: &'a str) -> BoxFuture<'a, Result<Value, Box<dyn Error + Send + Sync>>> {
        self.rewritten_in.get_or_init(|| path.split('/').nth(3).unwrap_or_default().into());
        Box::pin(async { Ok("rewritten".into()) })
    }
}

/// Sends an AdmissionReview's `request` to a hook. Returns the patched object, if there is a patch.
pub(super) fn admit(
    webhook: &Webhook,
    hook: &Hook,
    request: Value,
    client: &Client,
    warnings: &mut Vec<String>,
) -> Result<Option<Value>, Rejection> {
    let failure = |error: &dyn std::fmt::Display| Rejection::new(500, format!("failed calling {}: {error}", hook.name));
    let mut review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    let body = serde_json::to_vec(&review).unwrap_or_default();
    let reviewed = futures_executor::block_on(review::admission::review_with(webhook, hook, &body, Some(client)))
        .map_err(|error| failure(&error))?;
    let reply: Value = serde_json::from_slice(&reviewed.body).map_err(|error| failure(&error))?;
    let response = &reply["response"];
    warnings.extend(response["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str).map(String::from));
    if response["allowed"] != true {
        let (code, message) = (response["status"]["code"].as_u64(), response["status"]["message"].as_str());
        let message = format!("admission webhook {:?} denied the request: {}", hook.name, message.unwrap_or_default());
        return Err(Rejection::new(code.unwrap_or(400) as u16, message));
    }
    let Some(patch) = response["patch"].as_str() else { return Ok(None) };
    let patch = BASE64.decode(patch).map_err(|error| failure(&error))?;
    let patch: json_patch::Patch = serde_json::from_slice(&patch).map_err(|error| failure(&error))?;
    let mut object = review["request"]["object"].take();
    json_patch::patch(&mut object, &patch).map_err(|error| failure(&error))?;
    Ok(Some(object))
}
