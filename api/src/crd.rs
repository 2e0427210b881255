use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::{GROUP, HelloStatus, KIND, PLURAL, Spec, v1, v1alpha1};

/// Raise this with every change to the CRD: a webhook never installs a lower revision over a higher one.
const SCHEMA_REVISION: u32 = 1;

/// The CustomResourceDefinition, generated from the types. It has no conversion block: whoever installs it adds that.
pub fn crd() -> Value {
    let mut old = version::<v1alpha1::HelloSpec>("Message", ".spec.message");
    old["deprecated"] = true.into();
    old["deprecationWarning"] = format!("{GROUP}/v1alpha1 {KIND} is deprecated; use {GROUP}/v1").into();
    let mut stored = version::<v1::HelloSpec>("Greeting", ".spec.greeting.text");
    stored["storage"] = true.into();
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{PLURAL}.{GROUP}"),
            "annotations": {"crdhook.dev/schema-revision": SCHEMA_REVISION.to_string()},
        },
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": KIND, "listKind": "HelloList", "plural": PLURAL, "singular": "hello"},
            "versions": [old, stored],
        },
    })
}

fn version<S: Spec + JsonSchema>(greeting_column: &str, greeting_path: &str) -> Value {
    json!({
        "name": S::VERSION,
        "served": true,
        "storage": false,
        "schema": {"openAPIV3Schema": {
            "description": "A Hello runs pods that answer HTTP requests with a greeting, behind a Service.",
            "type": "object",
            "properties": {"spec": schema::<S>(), "status": schema::<HelloStatus>()},
        }},
        "subresources": {
            "status": {},
            "scale": {
                "specReplicasPath": ".spec.replicas",
                "statusReplicasPath": ".status.replicas",
                "labelSelectorPath": ".status.selector",
            },
        },
        "additionalPrinterColumns": [
            {"name": greeting_column, "type": "string", "jsonPath": greeting_path},
            {"name": "Replicas", "type": "integer", "jsonPath": ".spec.replicas"},
            {"name": "Available", "type": "integer", "jsonPath": ".status.readyReplicas"},
            {"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"},
            {"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].reason", "priority": 1},
            {"name": "URL", "type": "string", "jsonPath": ".status.url", "priority": 1},
            {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        ],
        "selectableFields": [{"jsonPath": greeting_path}, {"jsonPath": ".spec.replicas"}],
    })
}

fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings.with_transform(RecursiveTransform(make_structural)).into_generator().into_root_schema_for::<T>().into()
}

/// To schemars an `Option` may be null; to Kubernetes it may be absent, and a null is dropped or defaulted.
fn make_structural(schema: &mut Schema) {
    schema.remove("title");
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Array(types)) = schema.get("type") {
        let only = types.iter().find(|name| *name != "null").cloned();
        schema.insert("type".into(), only.into());
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

#[cfg(test)]
mod tests {
    use sha2::{Digest, Sha256};

    use super::*;

    /// One line for each revision. Add lines; never change one that has been released.
    const DIGESTS: [&str; SCHEMA_REVISION as usize] = ["c378129ac97eb1d2"];

    #[test]
    fn a_changed_crd_needs_a_new_revision() {
        let mut spec = crd()["spec"].take();
        spec.sort_all_objects();
        let digest: String = Sha256::digest(spec.to_string())[..8].iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(DIGESTS.last(), Some(&&*digest), "the CRD has changed: raise SCHEMA_REVISION and add to DIGESTS");
    }

    #[test]
    fn every_v1_field_is_described_and_bounded() {
        fn visit(path: &str, schema: &Value) {
            let has = |keyword| schema.get(keyword).is_some();
            let bounded = match schema["type"].as_str() {
                Some("string") | None => has("maxLength") || has("enum") || has("format"),
                Some("array") => has("maxItems"),
                Some("object") => has("properties") || has("maxProperties"),
                Some(_) => true,
            };
            assert!(bounded, "{path} has no bound");
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                assert!(property["description"].is_string(), "{path}.{name} has no description");
                visit(&format!("{path}.{name}"), property);
            }
            for inner in ["items", "additionalProperties"].iter().filter_map(|keyword| schema.get(keyword)) {
                visit(&format!("{path}[]"), inner);
            }
        }
        visit("", &crd()["spec"]["versions"][1]["schema"]["openAPIV3Schema"]);
    }
}
