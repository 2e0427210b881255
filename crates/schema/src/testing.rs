//! Small CRDs for unit tests.

use serde_json::{Value, json};

use crate::{Crd, Version};

/// The manifest of a CRD for `Thing` in `example.com/v1`, with that schema for `spec`.
pub(crate) fn manifest(spec: Value) -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": "Thing", "plural": "things"},
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}},
            }],
        },
    })
}

/// The one version of that CRD.
pub(crate) fn version(spec: Value) -> Version {
    Crd::new(manifest(spec)).unwrap().versions.remove(0)
}
