use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde_json::Value;

use crate::{FieldPath, Schema};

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
    foreign: bool,
}

/// A whole number that the CRD's author raises with each change of the CRD.
pub const REVISION: &str = "crdhook.dev/schema-revision";

/// A CRD's revision, or 0 if it has none. The error is what stands there instead of a whole number.
pub fn revision_of(manifest: &Value) -> Result<u64, &Value> {
    let Some(given) = manifest["metadata"]["annotations"].get(REVISION) else { return Ok(0) };
    // The admission policy reads it too, as one of CEL's signed numbers.
    let is_plain = |text: &&str| text.len() <= 18 && text.bytes().all(|byte| byte.is_ascii_digit());
    given.as_str().map(str::trim).filter(is_plain).and_then(|text| text.parse().ok()).ok_or(given)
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
    /// The field that `/scale` writes, if the version has that subresource.
    pub replicas_path: Option<FieldPath>,
    /// The schema of a whole object.
    pub schema: Schema,
    pub(crate) namespaced: bool,
    /// The paths of the scale subresource, or null.
    pub scale: Value,
    pub(crate) compiled: Arc<Compiled>,
}

/// What is built from a version's schema on first use, and shared by its clones.
#[derive(Debug, Default)]
pub(crate) struct Compiled {
    pub(crate) validator: OnceLock<Result<jsonschema::Validator, jsonschema::ValidationError<'static>>>,
    pub(crate) keyed_lists: OnceLock<Schema>,
    /// The version without what we cannot evaluate, if there is any such thing.
    pub(crate) evaluable: OnceLock<Option<Box<Version>>>,
    /// The `cel` module's compiled rules. That module stands above this one, so their type is not named here.
    #[cfg(feature = "cel")]
    pub(crate) rules: OnceLock<Box<dyn std::any::Any + Send + Sync>>,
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
    source: Option<Arc<serde_json::Error>>,
}

impl Crd {
    /// Reads an `apiextensions.k8s.io/v1` CRD, given as JSON or as k8s-openapi's type.
    pub fn new(manifest: impl Serialize) -> Result<Self, CrdError> {
        let manifest = serde_json::to_value(manifest).map_err(|error| CrdError {
            problem: error.to_string(),
            source: Some(error.into()),
            ..fault("", "")
        })?;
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
                replicas_path: version["subresources"]["scale"]["specReplicasPath"].as_str().map(FieldPath::from),
                schema: Schema::parse(&version["schema"]["openAPIV3Schema"], &schema_path)
                    .map_err(|(path, problem)| fault(path, &problem))?,
                namespaced: manifest["spec"]["scope"] == "Namespaced",
                scale: version["subresources"]["scale"].clone(),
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
            foreign: false,
        })
    }

    /// Stands for a kind that is defined elsewhere, with one version whose schema allows anything.
    pub fn foreign(name: &str, api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Self {
        const SCALABLE: [(&str, &str); 4] =
            [("apps", "Deployment"), ("apps", "ReplicaSet"), ("apps", "StatefulSet"), ("", "ReplicationController")];
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let version = Version {
            name: version.into(),
            api_version: api_version.into(),
            kind: kind.into(),
            served: true,
            storage: true,
            status_subresource: false,
            replicas_path: SCALABLE.contains(&(group, kind)).then(|| "spec.replicas".into()),
            schema: Schema { kind: super::Type::Object, preserve_unknown: true, ..Schema::default() },
            namespaced,
            scale: Value::Null,
            compiled: Arc::default(),
        };
        Self {
            name: name.into(),
            group: group.into(),
            kind: kind.into(),
            plural: plural.into(),
            namespaced,
            versions: vec![version],
            manifest: Value::Null,
            storage: 0,
            foreign: true,
        }
    }

    /// Whether it only stands for a kind that is defined elsewhere, such as Pod. Then there is no CRD to install,
    /// convert or migrate: [`manifest`](Self::manifest) is null, and [`name`](Self::name) is the webhook's own.
    pub fn is_foreign(&self) -> bool {
        self.foreign
    }

    /// The version of that name; `v1` and `examples.com/v1` both work.
    pub fn version(&self, name: &str) -> Option<&Version> {
        self.versions.iter().find(|version| version.name == name || version.api_version == name)
    }

    /// The entry of `spec.versions` with this name, as the manifest has it, or null.
    pub fn version_entry(&self, name: &str) -> &Value {
        let mut entries = self.manifest["spec"]["versions"].as_array().into_iter().flatten();
        entries.find(|entry| entry["name"] == name).unwrap_or(&Value::Null)
    }

    /// The version that objects are written to etcd in.
    pub fn storage_version(&self) -> &Version {
        &self.versions[self.storage]
    }

    /// Where [that version](Self::storage_version) stands in `versions`.
    pub fn storage_index(&self) -> usize {
        self.storage
    }

    /// This CRD with each version as `live` has it, if `live` has it; `None` if that changes nothing.
    pub fn with_versions_of(&self, live: &Self) -> Option<Self> {
        let storage = self.versions.iter().position(|own| own.name == live.storage_version().name);
        let storage = storage.unwrap_or(self.storage);
        let adopt = |(index, own): (usize, &Version)| {
            let version = live.version(&own.name).unwrap_or(own);
            Version { served: version.served || own.served, storage: index == storage, ..version.clone() }
        };
        let versions = Vec::from_iter(self.versions.iter().enumerate().map(adopt));
        let is_same = |(live, own): (&Version, &Version)| {
            (live.served, live.storage, live.status_subresource, &live.replicas_path, &live.schema)
                == (own.served, own.storage, own.status_subresource, &own.replicas_path, &own.schema)
        };
        (!versions.iter().zip(&self.versions).all(is_same)).then(|| Self { versions, storage, ..self.clone() })
    }

    /// Whether the object's group and kind are this CRD's, whatever its version.
    pub fn defines(&self, object: &Value) -> bool {
        let group = object["apiVersion"].as_str().map(|text| text.split_once('/').map_or("", |(group, _)| group));
        group == Some(&self.group) && object["kind"] == *self.kind
    }
}

impl Version {
    /// Whether both give status the same schema.
    pub fn has_status_like(&self, other: &Self) -> bool {
        self.schema.child("status") == other.schema.child("status")
    }

    /// The same version with another schema.
    #[must_use]
    pub fn with_schema(&self, schema: Schema) -> Self {
        Self { schema, compiled: Arc::default(), ..self.clone() }
    }
}

fn fault(path: impl Into<FieldPath>, problem: &str) -> CrdError {
    CrdError { path: path.into(), problem: problem.into(), source: None }
}
