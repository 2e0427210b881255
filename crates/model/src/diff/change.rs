//! One difference between two releases, and the verdict on it.

use crdhook_core::finding::{Finding, Verdict};
use crdhook_schema::{Crd, FieldPath, Segment, Version};
use serde::Serialize;
use serde_json::Value;

/// What a change does to users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Whatever worked before still does.
    Safe,
    /// Neither shown to be safe, nor to break anything.
    Unknown,
    /// Something that worked before no longer does.
    Breaking,
}

/// One difference between two releases.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The verdict.
    pub severity: Severity,
    /// The CRD's name.
    pub crd: String,
    /// The version, unless it is about the whole CRD.
    pub version: Option<String>,
    /// The field of its objects, with `[*]` for any item or key.
    pub field: Option<String>,
    /// What changed, and what follows.
    pub message: String,
    /// An object that the old release takes, and that the new one refuses or does not keep as it was.
    pub example: Option<Value>,
    /// In place of an example, where only an update shows the break.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub update: Option<Update>,
    /// The stored objects that are hit, as `namespace/name`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<String>,
    /// Where the new CRD's manifest shows the change, or nothing if it is in the rules.
    #[serde(skip)]
    pub source: Option<FieldPath>,
}

/// An update that the old release takes and the new one refuses.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Update {
    /// The stored object.
    pub from: Value,
    /// What replaces it.
    pub to: Value,
    /// Whether two managers apply them, in which case the old release merges the two.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub applied: bool,
}

impl Change {
    pub(super) fn new(severity: Severity, crd: &Crd, message: impl Into<String>) -> Self {
        let (crd, message, source) = (crd.name.clone(), message.into(), Some(FieldPath::root()));
        let (version, field, example, update, objects) = Default::default();
        Self { severity, crd, version, field, message, example, update, objects, source }
    }

    /// A change to a version as a whole. `crd` is the new one.
    pub(super) fn of_version(severity: Severity, crd: &Crd, version: &Version, message: impl Into<String>) -> Self {
        Self::at(severity, crd, version, &FieldPath::root(), message.into())
    }

    /// A change to a version, or to the field at a path that is not empty. `crd` is the new one.
    pub(super) fn at(severity: Severity, crd: &Crd, version: &Version, path: &FieldPath, message: String) -> Self {
        let mut source = FieldPath::from("spec.versions");
        if let Some(index) = crd.versions.iter().position(|other| other.name == version.name) {
            source = source.index(index);
            if !path.is_empty() {
                source = path.iter().fold(source.field("schema").field("openAPIV3Schema"), schema_source);
            }
        }
        let (version, field) =
            (Some(version.name.clone()), Some(path.generalized().to_string()).filter(|field| !field.is_empty()));
        Self { version, field, source: Some(source), ..Self::new(severity, crd, message) }
    }

    /// What is in doubt is a break once an object shows it.
    pub(super) fn shown_by(self, example: Option<Value>) -> Self {
        Self { severity: if example.is_some() { Severity::Breaking } else { self.severity }, example, ..self }
    }

    pub(super) fn hitting<'a>(mut self, objects: impl IntoIterator<Item = &'a Value>) -> Self {
        let name = |object: &Value| {
            let parts = ["namespace", "name"].map(|part| object["metadata"][part].as_str());
            parts.into_iter().flatten().collect::<Vec<_>>().join("/")
        };
        self.objects.extend(objects.into_iter().map(name));
        self.objects.sort();
        self.objects.dedup();
        self
    }
}

fn schema_source(source: FieldPath, segment: &Segment) -> FieldPath {
    match segment {
        Segment::Field(name) => source.field("properties").field(name.as_ref()),
        Segment::Key(_) => source.field("additionalProperties"),
        _ => source.field("items"),
    }
}

/// What a change does to one cluster. A warning, or something that could not be checked, is not shown to be safe.
impl From<Finding> for Change {
    fn from(Finding { crd, verdict, check, message, advice, .. }: Finding) -> Self {
        let severity = if verdict == Verdict::Fault { Severity::Breaking } else { Severity::Unknown };
        let advice = advice.map(|advice| format!("; to do: {advice}")).unwrap_or_default();
        let (crd, message) = if crd.is_empty() {
            ("the cluster".into(), format!("{check}: {message}"))
        } else {
            (crd, message + &advice)
        };
        let (version, field, example, update, objects, source) = Default::default();
        Self { severity, crd, version, field, message, example, update, objects, source }
    }
}
