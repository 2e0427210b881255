//! The bodies that the API server sends to a webhook.

use serde_json::{Value, json};

pub fn admission_review(request: &Value) -> String {
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).to_string()
}
