//! What the API server holds against an object beyond its schema and metadata.

use crdhook_core::finding::{Finding, Verdict};
use crdhook_schema::write::metadata::finalizers;
use crdhook_schema::{FieldPath, Schema, Typed, names, shown};
use serde_json::Value;

const MAX_REQUEST_BYTES: usize = 3 << 20;
const ETCD_DEFAULT_BYTES: usize = 3 << 19;

pub(super) fn size(object: &Value) -> Option<Finding> {
    let bytes = object.to_string().len();
    let (verdict, limit) = match bytes {
        ..=ETCD_DEFAULT_BYTES => return None,
        _ if bytes <= MAX_REQUEST_BYTES => (Verdict::Warning, "etcd stores at most 1.5 MiB unless set up for more"),
        _ => (Verdict::Fault, "the API server takes at most 3 MiB"),
    };
    Some(Finding::new(verdict, "TooLarge", "", format!("the object is {bytes} bytes as JSON, and {limit}")))
}

/// Warns of values that only newer API servers refuse.
pub(super) fn check_newer_formats(schema: &Schema, object: &Value, findings: &mut Vec<Finding>) {
    Typed::new(schema, object).walk(&mut |path, Typed { schema, value }| {
        let format = schema.and_then(|schema| schema.keywords.get("format")?.as_str()).unwrap_or_default();
        let since = match (format, value) {
            ("k8s-short-name", Value::String(name)) if names::dns_label(name).is_err() => "1.35",
            ("k8s-long-name", Value::String(name)) if names::dns_subdomain(name).is_err() => "1.35",
            ("int32", _) if value.as_i64().is_some_and(|number| i32::try_from(number).is_err()) => "1.36",
            _ => return schema.is_some(),
        };
        let message =
            format!("{} does not fit the format {format}, which Kubernetes enforces from {since}", shown(value));
        findings.push(Finding::new(Verdict::Warning, "Warning", path.to_static(), message));
        false
    });
}

/// The API server's advice on finalizers that are new.
pub(super) fn finalizer_warnings(object: &Value, old: Option<&Value>) -> Vec<Finding> {
    let had = |name| old.is_some_and(|old| finalizers(&old["metadata"]).any(|(_, old)| old == name));
    let unqualified = finalizers(&object["metadata"]).filter(|&(_, name)| {
        !name.contains('/') && !matches!(name, "orphan" | "foregroundDeletion" | "kubernetes") && !had(name)
    });
    let message = "prefer a domain-qualified finalizer name, such as example.com/cleanup";
    let at = |index| FieldPath::from("metadata.finalizers").index(index);
    unqualified.map(|(index, _)| Finding::new(Verdict::Warning, "Warning", at(index), message)).collect()
}
