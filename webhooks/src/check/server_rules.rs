//! What the API server holds against an object beyond its schema and metadata.

use serde_json::Value;

use super::{Finding, Severity};
use crate::schema::trail::Trail;
use crate::schema::{Fault, FieldPath, Schema, shown};

const MAX_REQUEST_BYTES: usize = 3 << 20;
const ETCD_DEFAULT_BYTES: usize = 3 << 19;

/// The fields behind the scale subresource must fit a `Scale`. `declared` is the CRD's entry for the version.
pub(super) fn scale_faults(declared: &Value, object: &Value) -> Vec<Fault> {
    let check = |name: &str| {
        let path = FieldPath::from(declared["subresources"]["scale"][name].as_str()?);
        let value = path.find(object)?;
        let problem = match (name, value.as_i64()) {
            ("labelSelectorPath", _) if value.is_string() => return None,
            ("labelSelectorPath", _) => "should be a string",
            (_, None | Some(..0)) => "should be a non-negative integer",
            (_, Some(count)) if count > i32::MAX.into() => "should be less than or equal to 2147483647",
            _ => return None,
        };
        Some(Fault::invalid(path, format!("{}: {problem}", shown(value))))
    };
    ["specReplicasPath", "statusReplicasPath", "labelSelectorPath"].into_iter().filter_map(check).collect()
}

pub(super) fn size(object: &Value) -> Option<Finding> {
    let bytes = object.to_string().len();
    let (severity, limit) = match bytes {
        ..=ETCD_DEFAULT_BYTES => return None,
        _ if bytes <= MAX_REQUEST_BYTES => (Severity::Warning, "etcd stores at most 1.5 MiB unless set up for more"),
        _ => (Severity::Error, "the API server takes at most 3 MiB"),
    };
    Some(Finding::new(severity, "TooLarge", "", format!("the object is {bytes} bytes as JSON, and {limit}")))
}

/// Warns of integers too large for their `format: int32`, which only newer API servers refuse.
pub(super) fn find_overflows(schema: &Schema, value: &Value, trail: &Trail, findings: &mut Vec<Finding>) {
    match (value, &schema.items) {
        (Value::Object(fields), _) => {
            for (name, field) in fields {
                schema.child(name).inspect(|child| find_overflows(child, field, &trail.child(schema, name), findings));
            }
        }
        (Value::Array(items), Some(schema)) => {
            for (index, item) in items.iter().enumerate() {
                find_overflows(schema, item, &Trail::Index(trail, index), findings);
            }
        }
        _ if value.as_i64().is_some_and(|number| i32::try_from(number).is_err())
            && schema.keywords.get("format").is_some_and(|format| format == "int32") =>
        {
            let message = format!("{value} does not fit the format int32, so Kubernetes 1.36 and later refuse it");
            findings.push(Finding::new(Severity::Warning, "Warning", trail.path(), message));
        }
        _ => {}
    }
}
