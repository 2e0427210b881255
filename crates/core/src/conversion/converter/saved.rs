//! Finding the saved annotations on an object.

use std::borrow::Cow;

use crdhook_schema::Segment;
use crdhook_schema::path::{display, root};
use crdhook_schema::write::metadata::{ANNOTATION_LIMIT, annotation_bytes};
use serde_json::{Map, Value};

use super::Converter;
use crate::conversion::annotations::format::{DRY_RUN, Format};
use crate::conversion::annotations::keys::{self, is_index_key, saved_path};
use crate::conversion::annotations::list::{Annotation, Annotations};
use crate::conversion::annotations::saved::Saved;
use crate::conversion::annotations::unpacked::{Mapped, with_annotations};

/// A field that an object carries in an annotation, because the object's own version has no place for it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SavedField {
    /// The annotation's key.
    pub key: String,
    /// The version that the field belongs to. The CRD may no longer have it.
    pub version: String,
    /// Its path in that version, such as `spec.ports[name=web].protocol`. What lies beneath it is saved with it.
    pub path: String,
}

#[allow(missing_docs, reason = "`crdhook` does not export it")]
impl Converter {
    /// Whether an annotation holds data of one of the CRD's versions, past, present or to come.
    pub fn is_saved_key(&self, key: &str) -> bool {
        self.has_mappings() && self.version_in_key(key).is_some()
    }

    pub(crate) fn version_in_key<'k>(&self, key: &'k str) -> Option<&'k str> {
        keys::version_in_key(self.crd(), key)
    }

    /// Whether a saved annotation fits its version's schema, if the CRD has that version.
    pub(crate) fn can_place(&self, key: &String, value: &Value) -> bool {
        let Some(side) = self.sides.iter().find(|side| side.format.owns(key)) else { return true };
        Saved::read(&side.format, side.schema(), &Annotations::borrowed([(key, value)])).carried.is_empty()
    }

    /// The indices of the versions whose data the object carries.
    pub(crate) fn versions_saved_on(&self, object: &Value) -> Vec<usize> {
        let Some(annotations) = object["metadata"]["annotations"].as_object() else { return Vec::new() };
        let carried = |format: &Format| annotations.keys().any(|key| format.owns(key));
        (0..self.sides.len()).filter(|&index| carried(&self.sides[index].format)).collect()
    }

    pub fn saved_annotations(&self, object: &Value) -> Map<String, Value> {
        self.saved_entries(object).map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    pub(crate) fn saved_entries<'o>(&self, object: &'o Value) -> impl Iterator<Item = (&'o String, &'o Value)> {
        object["metadata"]["annotations"].as_object().into_iter().flatten().filter(|(key, _)| self.is_saved_key(key))
    }

    pub(crate) fn has_saved(&self, object: &Value) -> bool {
        self.saved_entries(object).next().is_some()
    }

    /// The converter for this object. An earlier release may have saved a part of its status or metadata, which today's
    /// mappings are spared. Those must travel then, or the saved values would be lost.
    pub(crate) fn widened_for(&self, object: &Value) -> Cow<'_, Self> {
        let annotations = object["metadata"]["annotations"].as_object();
        self.widened_by(annotations.into_iter().flat_map(Map::keys).map(String::as_str))
    }

    /// The same for an object whose annotations have these keys.
    pub(crate) fn widened_by<'k>(&self, keys: impl Iterator<Item = &'k str>) -> Cow<'_, Self> {
        let needs = |key: &str| Some(keys::needs(key)).filter(|it| *it > self.mapped && self.is_saved_key(key));
        match keys.take_while(|_| self.mapped < Mapped::Everything).filter_map(needs).max() {
            Some(mapped) => Cow::Owned(Self { mapped, ..self.clone() }),
            None => Cow::Borrowed(self),
        }
    }

    /// Makes `saved` the object's only saved annotations.
    pub fn replace_saved(&self, object: &mut Value, mut saved: Map<String, Value>) {
        if self.saved_entries(object).eq(&saved) {
            return;
        }
        let Some(object) = object.as_object_mut() else { return };
        let Value::Object(metadata) = object.entry("metadata").or_insert_with(|| Map::new().into()) else { return };
        if let Some(Value::Object(annotations)) = metadata.remove("annotations") {
            saved.extend(annotations.into_iter().filter(|(key, _)| !self.is_saved_key(key)));
        }
        if !saved.is_empty() {
            metadata.insert("annotations".into(), saved.into());
        }
    }

    /// The key of the annotation whose removal shows that this manager has applied.
    pub(crate) fn witness_key(&self, manager: &str) -> String {
        self.sides[self.crd().storage_index()].format.witness_key(manager)
    }

    /// Tells the conversions that follow that the object is the answer to a dry run in this version.
    pub(crate) fn mark_dry_run(&self, object: &mut Value, version: usize) {
        let mark = self.dry_run_mark(version, annotation_bytes(object));
        *object = with_annotations((object.take(), mark.into_iter().collect()));
    }

    /// [That mark](Self::mark_dry_run), if it fits beside the annotations that have `used` this many bytes.
    pub(super) fn dry_run_mark(&self, version: usize, used: usize) -> Option<Annotation<'static>> {
        let key = self.sides[version].format.index_key();
        (used + key.len() + DRY_RUN.len() <= ANNOTATION_LIMIT).then(|| (key.into(), DRY_RUN.into()))
    }

    /// Removes that mark, and returns its version.
    pub(super) fn take_dry_run_mark(&self, saved: &mut Annotations) -> Option<usize> {
        let (key, _) = saved.iter().find(|(key, value)| *value == DRY_RUN && is_index_key(key))?;
        let (version, mark) = (self.sides.iter().position(|side| side.format.owns(key))?, key.to_owned());
        saved.retain(|key| key != mark);
        Some(version)
    }

    pub fn saved_fields(&self, object: &Value) -> Vec<SavedField> {
        let describe = |(key, value): (&String, &Value)| {
            let (version, path) = (self.version_in_key(key)?.into(), display(&saved_path(key, value)?));
            Some(SavedField { key: key.clone(), version, path })
        };
        self.saved_entries(object).filter_map(describe).collect()
    }
}

pub(crate) fn is_saved_annotation(converter: &Converter, path: &[Segment]) -> bool {
    root(path) == "metadata" && path.last().and_then(Segment::name).is_some_and(|key| converter.is_saved_key(key))
}
