//! The review decoders. The input is a request's body, which is sent to every route.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use crdhook::{admission, conversion};
use futures::FutureExt;
use serde_json::Value;

use super::fixture::WEBHOOK;

pub fn check(body: &[u8]) {
    // The decoders leave parts unread, so they take some bodies that a full parse refuses.
    let sent = serde_json::from_slice::<Value>(body).ok();
    let request = sent.as_ref().map(|review| &review["request"]).filter(|request| request.is_object());

    if let Ok(reviewed) = conversion::review(std::slice::from_ref(&WEBHOOK), body, |_| ()) {
        assert!(!reviewed.panicked);
        if let Some(request) = request {
            let response = response(request, &reviewed.body);
            assert_eq!(response["result"]["status"] == "Success", reviewed.failure.is_none());
            if reviewed.failure.is_none() {
                assert_converted(request, &response);
            }
        }
    }
    for hook in WEBHOOK.hooks() {
        let outcome = admission::review(&WEBHOOK, hook, body).now_or_never().expect("rules never wait");
        let (Ok(reviewed), Some(request)) = (outcome, request) else { continue };
        let response = response(request, &reviewed.body);
        assert_eq!(response["allowed"] == true, reviewed.verdict == admission::Verdict::Allowed);
        assert_ne!(response["status"]["code"], 500, "{response}");
        assert_eq!(response.get("patch").is_some(), response.get("patchType").is_some());
        if let Some(patch) = response["patch"].as_str() {
            let patch = String::from_utf8(STANDARD.decode(patch).unwrap()).unwrap();
            // The placeholders of unread subtrees are the largest whole numbers.
            let has_placeholder = |text: &str| text.contains(&(u64::MAX / 100).to_string());
            assert!(!has_placeholder(&patch) || has_placeholder(&request.to_string()), "{patch}");
            let patch: json_patch::Patch = serde_json::from_str(&patch).unwrap();
            json_patch::patch(&mut request["object"].clone(), &patch).expect("a patch applies to what was sent");
        }
    }
}

fn response(request: &Value, reply: &[u8]) -> Value {
    let response = serde_json::from_slice::<Value>(reply).expect("a reply is JSON")["response"].take();
    assert_eq!(response["uid"].as_str(), Some(request["uid"].as_str().unwrap_or_default()));
    response
}

/// The streaming path gives what the plain one gives.
fn assert_converted(request: &Value, response: &Value) {
    let objects = request["objects"].as_array().map_or(&[][..], Vec::as_slice);
    let converted = response["convertedObjects"].as_array().unwrap();
    assert_eq!(converted.len(), objects.len());
    for (object, converted) in objects.iter().zip(converted) {
        let mut plain = WEBHOOK.convert(object.clone(), request["desiredAPIVersion"].as_str().unwrap()).unwrap();
        // An object with a uid is a cluster's, and gets its version's defaults. Only in a write may apply be pruning it.
        let has = |field| object["metadata"].get(field).is_some() && plain["apiVersion"] != object["apiVersion"];
        let mut annotations = object["metadata"]["annotations"].as_object().into_iter().flatten();
        let may_be_pruned = has("resourceVersion") || annotations.any(|(key, _)| key.ends_with("/saved_index"));
        if has("uid") && !(may_be_pruned && converted["spec"] == plain["spec"]) {
            let version = WEBHOOK.crd().versions.iter().find(|it| plain["apiVersion"] == it.api_version).unwrap();
            version.schema.apply_defaults(&mut plain);
        }
        for field in ["apiVersion", "kind", "spec", "status"] {
            assert_eq!(converted[field], plain[field], "{field}");
        }
        for field in ["name", "namespace", "uid"] {
            assert_eq!(converted["metadata"][field], object["metadata"][field], "{field}");
        }
    }
}
