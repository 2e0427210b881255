//! The answer to an AdmissionReview, worded and bounded so that all of it reaches the client.

use std::error::Error;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use crdhook_schema::message::{clip, with_sources};
use crdhook_schema::{Crd, Fault, FaultKind};
use serde_json::{Value, json};

use super::wire::write_json;
use crate::admission::Request;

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
    /// Why the write cannot keep a field of another version, if it cannot: `Conflict`, `AmbiguousItem`, `MissingKey` or `Pruned`. The
    /// verdict says whether it was refused for that.
    pub loss: Option<&'static str>,
    /// The user's name, if they used the hook's own version, and not for a dry run.
    pub writer: Option<String>,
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

#[derive(Default)]
pub(super) struct Response {
    pub denial: Option<(Verdict, Value)>,
    /// A JSON Patch.
    pub patch: Option<Vec<u8>>,
    pub warnings: Vec<String>,
    pub loss: Option<&'static str>,
}

/// kubectl prints the causes of an `Invalid` and hides its message; other clients do the opposite. So both say it all.
pub(super) fn denial(crd: &Crd, request: &Request, faults: &[Fault]) -> Value {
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
    let kind = format!("{}.{}", crd.kind, crd.group);
    let mut status = status(code, reason, format!("{} {name:?} {state}: {listed}", kind.trim_end_matches('.')));
    status["details"] =
        json!({"name": name, "group": crd.group, "kind": crd.kind, "causes": causes.collect::<Value>()});
    status
}

pub(super) fn malformed(message: String) -> Response {
    Response::denied(Verdict::Malformed, status(400, "BadRequest", message))
}

pub(super) fn failed(cause: &str) -> Response {
    let message = format!("the request could not be validated: {}", clip(cause, CAUSE_BYTES));
    Response::denied(Verdict::Denied(FaultKind::Internal), status(500, "InternalError", message))
}

pub(super) fn stale(cause: &dyn Error, version: &str) -> Response {
    let message = format!(
        "the object's saved annotations are out of date, and could not be rewritten ({}); send the object an empty patch \
         in {version}, and try again",
        clip(&with_sources(cause), CAUSE_BYTES)
    );
    Response::denied(Verdict::Denied(FaultKind::Forbidden), status(409, "Conflict", message))
}

pub(super) fn status(code: u16, reason: &str, message: String) -> Value {
    json!({"status": "Failure", "code": code, "reason": reason, "message": message})
}

impl Response {
    pub fn denied(verdict: Verdict, status: Value) -> Self {
        Self { denial: Some((verdict, status)), ..Self::default() }
    }

    pub fn reply(self, api_version: &str, uid: &str) -> Reviewed {
        let mut body = Vec::with_capacity(1024);
        body.extend(br#"{"apiVersion":"#);
        write_json(&mut body, api_version);
        body.extend(br#","kind":"AdmissionReview","response":{"uid":"#);
        write_json(&mut body, uid);
        match &self.denial {
            Some((_, status)) => {
                body.extend(br#","allowed":false,"status":"#);
                write_json(&mut body, status);
            }
            None => body.extend(br#","allowed":true"#),
        }
        if let Some(patch) = &self.patch {
            [r#","patchType":"JSONPatch","patch":""#, &BASE64.encode(patch), "\""]
                .iter()
                .for_each(|part| body.extend(part.as_bytes()));
        }
        if !self.warnings.is_empty() {
            body.extend(br#","warnings":"#);
            write_json(&mut body, &deliverable(&self.warnings));
        }
        body.extend(b"}}");
        let verdict = self.denial.map_or(Verdict::Allowed, |(verdict, _)| verdict);
        Reviewed { body, verdict, loss: self.loss, writer: None }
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
