use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde_json::Value;

use super::{FieldPath, Schema};

/// A CustomResourceDefinition with its schemas parsed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Crd {
    /// `<plural>.<group>`.
    pub name: String,
    /// The API group.
    pub group: String,
    /// The kind of its objects.
    pub kind: String,
    /// The resource name in URLs.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// The versions, in the CRD's order. Exactly one is stored.
    pub versions: Vec<Version>,
    /// The CRD as it was given.
    pub manifest: Value,
    storage: usize,
}

/// One version of a [`Crd`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Version {
    /// Such as `v1`.
    pub name: String,
    /// Such as `examples.com/v1`.
    pub api_version: String,
    /// The kind of its objects, which is the CRD's.
    pub kind: String,
    /// Whether clients can use it.
    pub served: bool,
    /// Whether objects are written to etcd in it.
    pub storage: bool,
    /// Whether `status` is written only through its own subresource.
    pub status_subresource: bool,
    /// The schema of a whole object.
    pub schema: Schema,
    pub(crate) compiled: Arc<Compiled>,
}

/// What is built from a version's schema on first use, and shared by its clones.
#[derive(Debug, Default)]
pub(crate) struct Compiled {
    pub(super) validator: OnceLock<Result<jsonschema::Validator, String>>,
    #[cfg(feature = "cel")]
    pub(crate) rules: OnceLock<crate::cel::RuleTree>,
}

/// A document is not a usable CRD.
#[derive(Clone, Debug, thiserror::Error)]
#[error("not a usable CustomResourceDefinition: {path} {problem}")]
#[non_exhaustive]
pub struct CrdError {
    /// The field of the CRD that is at fault.
    pub path: FieldPath,
    /// What is wrong with it.
    pub problem: String,
}

impl Crd {
    /// Reads an `apiextensions.k8s.io/v1` CRD, given as JSON or as k8s-openapi's type.
    pub fn new(manifest: impl Serialize) -> Result<Self, CrdError> {
        let manifest = serde_json::to_value(manifest).map_err(|error| fault("", &error.to_string()))?;
        let text = |path: FieldPath| match path.find(&manifest).and_then(Value::as_str) {
            Some(text) if !text.is_empty() => Ok(text.to_owned()),
            _ => Err(fault(path, "is missing or not text")),
        };
        for (field, expected) in [("kind", "CustomResourceDefinition"), ("apiVersion", "apiextensions.k8s.io/v1")] {
            if text(field.into())? != expected {
                return Err(fault(field, &format!("must be {expected}")));
            }
        }
        let group = text("spec.group".into())?;
        let mut versions: Vec<Version> = Vec::new();
        for (index, version) in manifest["spec"]["versions"].as_array().into_iter().flatten().enumerate() {
            let at = FieldPath::from("spec.versions").index(index);
            let name = text(at.field("name"))?;
            if versions.iter().any(|earlier| earlier.name == name) {
                return Err(fault(at.field("name"), "repeats an earlier version"));
            }
            let schema_path = at.field("schema").field("openAPIV3Schema");
            versions.push(Version {
                api_version: format!("{group}/{name}"),
                kind: text("spec.names.kind".into())?,
                name,
                served: version["served"] == true,
                storage: version["storage"] == true,
                status_subresource: version["subresources"]["status"].is_object(),
                schema: Schema::parse(&version["schema"]["openAPIV3Schema"], &schema_path)
                    .map_err(|(path, problem)| CrdError { path, problem })?,
                compiled: Arc::default(),
            });
        }
        let stored: Vec<usize> = (0..versions.len()).filter(|&index| versions[index].storage).collect();
        let [storage] = stored[..] else {
            return Err(fault("spec.versions", "must have exactly one version with storage: true"));
        };
        let plural = text("spec.names.plural".into())?;
        Ok(Self {
            name: format!("{plural}.{group}"),
            kind: text("spec.names.kind".into())?,
            namespaced: text("spec.scope".into())? == "Namespaced",
            group,
            plural,
            versions,
            storage,
            manifest,
        })
    }

    /// The version of that name; `v1` and `examples.com/v1` both work.
    pub fn version(&self, name: &str) -> Option<&Version> {
        self.versions.iter().find(|version| version.name == name || version.api_version == name)
    }

    /// The version that objects are written to etcd in.
    pub fn storage_version(&self) -> &Version {
        &self.versions[self.storage]
    }

    /// Whether the object's group and kind are this CRD's, whatever its version.
    pub fn defines(&self, object: &Value) -> bool {
        let group = object["apiVersion"].as_str().and_then(|text| text.split_once('/')).map(|(group, _)| group);
        group == Some(&self.group) && object["kind"] == *self.kind
    }
}

fn fault(path: impl Into<FieldPath>, problem: &str) -> CrdError {
    CrdError { path: path.into(), problem: problem.into() }
}
