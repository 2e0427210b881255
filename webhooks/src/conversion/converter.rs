//! Routing an object through the chain of versions.

use std::sync::{Arc, OnceLock};

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::annotations::{Format, SavedField};
use super::carrier::{ANNOTATION_LIMIT, Carrier, annotation_bytes, settle_nulls};
use super::crossing::Crossing;
use super::{ConversionError, Mapping, Purpose, pruning};
use crate::schema::Crd;

/// A mapping, and the indices of the two versions that it joins.
pub(crate) struct Link {
    older: usize,
    newer: usize,
    mapping: Box<dyn Mapping>,
    /// Backward, then forward.
    only_moves: [OnceLock<bool>; 2],
}

impl Link {
    pub fn new(older: usize, newer: usize, mapping: Box<dyn Mapping>) -> Self {
        Self { older, newer, mapping, only_moves: Default::default() }
    }
}

/// Converts one CRD's objects. Its links form a tree over the versions, or there are none and objects are copied.
pub(crate) struct Converter {
    crd: Arc<Crd>,
    links: Vec<Link>,
    formats: Vec<Format>,
    /// Whether no mapping needs metadata or status, and every version has the same status.
    bare: bool,
    /// `toward[to][from]` is the link that leads from `from` one step nearer to `to`.
    toward: Vec<Vec<Option<usize>>>,
    /// Sabotage, to show that `verify` notices.
    #[cfg(test)]
    pub tamper: Option<fn(&mut Map<String, Value>)>,
}

impl Converter {
    pub fn new(crd: Arc<Crd>, links: Vec<Link>) -> Self {
        let count = crd.versions.len();
        let routes_to = |goal: usize| {
            let mut first_link = vec![None; count];
            let mut frontier = vec![goal];
            while let Some(reached) = frontier.pop() {
                for (index, link) in links.iter().enumerate() {
                    for (near, far) in [(link.older, link.newer), (link.newer, link.older)] {
                        if near == reached && far != goal && first_link[far].is_none() {
                            first_link[far] = Some(index);
                            frontier.push(far);
                        }
                    }
                }
            }
            first_link
        };
        let status = |version: usize| crd.versions[version].schema.properties.get("status");
        let bare = |link: &Link| link.mapping.ignores_metadata_and_status() && status(link.older) == status(link.newer);
        Self {
            bare: !links.is_empty() && links.iter().all(bare),
            toward: (0..count).map(routes_to).collect(),
            formats: crd.versions.iter().map(|version| Format::new(&crd, version)).collect(),
            links,
            crd,
            #[cfg(test)]
            tamper: None,
        }
    }

    pub fn has_mappings(&self) -> bool {
        !self.links.is_empty()
    }

    /// Whether conversion looks at nothing of an object's metadata but the annotations, and not at its status.
    pub fn is_bare(&self) -> bool {
        self.bare
    }

    pub fn connects(&self, from: usize, to: usize) -> bool {
        from == to || self.toward[to][from].is_some()
    }

    /// The index of the version with this name or `apiVersion`.
    pub fn version_index(&self, version: &str) -> Result<usize, ConversionError> {
        let versions = &self.crd.versions;
        versions.iter().position(|known| known.api_version == version || known.name == version).ok_or_else(|| {
            let known = versions.iter().map(|known| known.name.clone()).collect();
            ConversionError::UnknownVersion { crd: self.crd.name.clone(), version: version.into(), known }
        })
    }

    pub fn version_of(&self, object: &Value) -> Result<usize, ConversionError> {
        let text = |name: &str| object[name].as_str().unwrap_or_default();
        if !self.crd.defines(object) {
            let (api_version, kind) = (text("apiVersion").into(), text("kind").into());
            return Err(ConversionError::UnknownKind { crd: self.crd.name.clone(), api_version, kind });
        }
        self.version_index(text("apiVersion"))
    }

    pub fn convert(&self, mut object: Value, from: usize, to: usize, purpose: Purpose) -> Value {
        if from == to || !object.is_object() {
            return object;
        }
        if !self.has_mappings() {
            object["apiVersion"] = self.crd.versions[to].api_version.as_str().into();
            self.crd.versions[to].prune(&mut object);
            return object;
        }
        if purpose == Purpose::FieldManagement {
            // Marks are an aid, and must not be what makes a conversion fail.
            let marked = self.carry(object.clone(), from, to, purpose);
            if annotation_bytes(&marked) <= ANNOTATION_LIMIT {
                return marked;
            }
        }
        self.carry(object, from, to, Purpose::Reading)
    }

    fn carry(&self, object: Value, from: usize, to: usize, purpose: Purpose) -> Value {
        let Value::Object(fields) = object else { return object };
        let mut carrier = Carrier::new(fields, self.bare, |key| self.is_saved_key(key));
        let refill = purpose == Purpose::FieldManagement || !carrier.saved.is_empty();
        settle_nulls(&self.crd.versions[from].schema, &mut carrier.content, refill);
        for crossing in self.crossings(from, to) {
            crossing.carry(&mut carrier, purpose);
            #[cfg(test)]
            self.tamper.inspect(|tamper| tamper(&mut carrier.saved));
        }
        carrier.into_object(&self.crd.versions[to].api_version)
    }

    /// What converting an object with these `managedFields` may be for.
    pub fn purpose(&self, managed_fields: Option<&RawValue>, from: usize, to: usize) -> Purpose {
        let relevant = managed_fields.filter(|_| self.crossings(from, to).any(|step| pruning::needs_marks(&step)));
        relevant.map_or(Purpose::Reading, |entries| Purpose::of(entries, &self.crd.versions[to].api_version))
    }

    fn crossings(&self, from: usize, to: usize) -> impl Iterator<Item = Crossing<'_>> {
        self.route(from, to).map(|(near, far, link)| Crossing {
            from: &self.crd.versions[near],
            to: &self.crd.versions[far],
            from_format: &self.formats[near],
            to_format: &self.formats[far],
            mapping: link.mapping.as_ref(),
            forward: link.older == near,
            bare: self.bare,
            only_moves: &link.only_moves[usize::from(link.older == near)],
        })
    }

    /// Each step on the way: the version left, the version reached, and the link between them.
    fn route(&self, from: usize, to: usize) -> impl Iterator<Item = (usize, usize, &Link)> {
        let step = move |near: usize| {
            let link = &self.links[self.toward[to][near]?];
            Some((near, if link.older == near { link.newer } else { link.older }, link))
        };
        std::iter::successors(step(from), move |&(_, far, _)| step(far))
    }

    /// Brings an object's saved annotations up to date with its content, so that what an edit has overridden cannot
    /// come back later, and removes any that are damaged or forged.
    pub fn refresh_saved(&self, object: &mut Value, version: usize, managed_fields: Option<&RawValue>) {
        let mut pending = self.versions_saved_on(object);
        if pending.is_empty() {
            return;
        }
        settle_nulls(&self.crd.versions[version].schema, object, true);
        pending.sort_by_key(|&other| self.route(version, other).count());
        let mut travelled = object.clone();
        while let Some(farthest) = pending.pop() {
            travelled = self.convert(travelled, version, farthest, Purpose::Reading);
            travelled = self.convert(travelled, farthest, version, self.purpose(managed_fields, farthest, version));
            pending.retain(|&other| !self.route(version, farthest).any(|(_, passed, _)| passed == other));
        }
        let mut saved = self.saved_annotations(&travelled);
        saved.retain(|key, _| !key.starts_with(&self.formats[version].prefix));
        self.replace_saved(object, saved);
    }

    /// The indices of the versions whose data the object carries.
    pub fn versions_saved_on(&self, object: &Value) -> Vec<usize> {
        let Some(annotations) = object["metadata"]["annotations"].as_object() else { return Vec::new() };
        let carried = |format: &Format| annotations.keys().any(|key| key.starts_with(&format.prefix));
        (0..self.formats.len()).filter(|&index| self.has_mappings() && carried(&self.formats[index])).collect()
    }

    pub fn is_saved_key(&self, key: &str) -> bool {
        self.has_mappings() && self.formats.iter().any(|format| key.starts_with(&format.prefix))
    }

    pub fn saved_annotations(&self, object: &Value) -> Map<String, Value> {
        let annotations = object["metadata"]["annotations"].as_object().into_iter().flatten();
        annotations.filter(|(key, _)| self.is_saved_key(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// Makes `saved` the object's only saved annotations.
    pub fn replace_saved(&self, object: &mut Value, mut saved: Map<String, Value>) {
        if self.saved_annotations(object) == saved {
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

    pub fn saved_fields(&self, object: &Value) -> Vec<SavedField> {
        let describe = |(key, value): (String, Value)| {
            let (format, version) =
                self.formats.iter().zip(&self.crd.versions).find(|(format, _)| key.starts_with(&format.prefix))?;
            Some(SavedField { path: format.describe(&key, value.as_str()?)?, version: version.name.clone(), key })
        };
        self.saved_annotations(object).into_iter().filter_map(describe).collect()
    }
}
