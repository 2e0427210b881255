//! Routing an object through the chain of versions, one hop at a time.
//!
//! Invariant: converting there and back gives the object that went in, and no content makes a conversion fail.

mod carry;
pub(crate) mod identities;
mod link;
pub(crate) mod restore;
pub(crate) mod saved;
mod settle;
mod size;
pub(crate) mod stranded;

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crdhook_schema::managed_fields::Entry;
use crdhook_schema::write::metadata::{ANNOTATION_LIMIT, annotation_bytes};
use crdhook_schema::{Crd, FieldPath, Schema, Version};
use serde_json::{Map, Value};

pub(crate) use self::link::Link;
use self::restore::Options;
use crate::conversion::annotations::change::{Change, State};
use crate::conversion::annotations::diff::Granularity;
use crate::conversion::annotations::list::Annotations;
use crate::conversion::annotations::retired;
use crate::conversion::annotations::unpacked::{Mapped, Unpacked, settle_nulls, take_annotations, with_annotations};
use crate::conversion::apply::purpose::Purpose;
use crate::conversion::lens::hop::Hop;
use crate::conversion::lens::side::{ItemIdentity, Side};
use crate::conversion::{Common, ConversionError, Mapping, Safeguards};

/// An object without its saved annotations, and those.
type Apart<'a> = (Value, Annotations<'a>);

/// Converts one CRD's objects. Its links form a tree over the versions, or there are none and objects are copied.
#[derive(Clone)]
pub struct Converter {
    crd: Arc<Crd>,
    links: Arc<[Link]>,
    identities: Arc<[ItemIdentity]>,
    pub(crate) sides: Arc<[Side]>,
    pub(crate) mapped: Mapped,
    /// What need not be parsed.
    pub(crate) common: Arc<Common>,
    /// `toward[to][from]` is the link that leads from `from` one hop nearer to `to`.
    toward: Vec<Vec<Option<usize>>>,
    pub(crate) safeguards: Safeguards,
    /// By version, whether the live CRD has retired it. Clones share this.
    pub(crate) retired: Arc<[AtomicBool]>,
}

#[allow(missing_docs, reason = "`crdhook` does not export it")]
impl Converter {
    pub(crate) fn new(crd: Arc<Crd>, links: Vec<Link>, identities: &[ItemIdentity]) -> Self {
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
        let touched = Vec::from_iter(links.iter().map(|link| link.mapping.touches()));
        let is_touched = |field: &FieldPath| {
            touched.iter().any(|paths| paths.as_ref().is_none_or(|paths| paths.iter().any(|it| it.overlaps(field))))
                || links.iter().any(|link| link.rewritten.includes(field))
        };
        let schemas = Vec::from_iter(crd.versions.iter().map(|version| &version.schema));
        Self {
            common: Arc::new(Common::of(&schemas, &is_touched)),
            mapped: links.iter().map(|link| link.mapped(&crd)).max().unwrap_or(Mapped::Everything),
            toward: (0..count).map(routes_to).collect(),
            sides: if links.is_empty() { Arc::default() } else { Side::all(&crd, identities).into() },
            links: links.into(),
            identities: identities.into(),
            retired: (0..count).map(|_| false.into()).collect(),
            crd,
            safeguards: Safeguards::default(),
        }
    }

    /// The same mappings between the schemas of `live`, which has the same versions in the same order. With
    /// `is_upgrade`, this converter's own CRD is to replace it. A version that `is_new` is not in the cluster yet.
    pub(crate) fn for_crd(&self, live: Crd, is_upgrade: bool, is_new: impl Fn(&Version) -> bool) -> Self {
        let relink =
            |link: &Link| Link::rewriting(&live, [link.older, link.newer], link.declared.clone(), link.mapping.clone());
        let links = self.links.iter().map(relink).collect();
        let identities = Vec::from_iter(self.identities.iter().filter(|it| it.problem(&live).is_none()).cloned());
        let is_changed = live.versions.iter().zip(&self.crd.versions).any(|(live, own)| live.schema != own.schema);
        let mut converter = Self::new(Arc::new(live), links, &identities);
        for (side, own) in Arc::get_mut(&mut converter.sides).into_iter().flatten().zip(&self.crd.versions) {
            side.mapped_for = is_changed.then(|| own.clone());
            side.is_new = is_new(own);
            side.differs_from_its_files = own.schema != *side.schema();
            side.upcoming = (is_upgrade && !side.version.storage && side.differs_from_its_files).then(|| own.clone());
        }
        // Between two CRDs, a value has a place only if both agree, even on its enum.
        let common = if is_changed { Arc::default() } else { self.common.clone() };
        Self { common, safeguards: self.safeguards, retired: self.retired.clone(), ..converter }
    }

    /// Whether the version's live schema is not the one that the mappings were written for.
    pub(crate) fn differs_from_its_files(&self, version: usize) -> bool {
        self.sides.get(version).is_some_and(|side| side.differs_from_its_files)
    }

    /// Whether the mappings were written for a schema that has a place for this value.
    pub(crate) fn knows(&self, version: usize, change: &Change) -> bool {
        let Some(own) = self.sides.get(version).and_then(|side| side.mapped_for.as_ref()) else { return true };
        let place = |root| Schema::at(root, &change.path);
        match (place(&own.schema), &change.state) {
            (Some(own), State::Set(value)) => own.accepts_type(value),
            (own, _) => own.is_some() || place(self.sides[version].schema()).is_none(),
        }
    }

    /// Whether a mapping to or from this version may do more to the field than copy or drop it.
    pub fn may_rewrite(&self, version: &str, field: &FieldPath) -> bool {
        let Ok(version) = self.version_index(version) else { return false };
        let mut links = self.links.iter().filter(|link| link.older == version || link.newer == version);
        links.any(|link| link.declared.as_ref().is_none_or(|paths| paths.iter().any(|path| path.overlaps(field))))
    }

    pub fn crd(&self) -> &Crd {
        &self.crd
    }

    pub fn has_mappings(&self) -> bool {
        !self.links.is_empty()
    }

    pub fn mappings(&self) -> impl Iterator<Item = &dyn Mapping> {
        self.links.iter().map(|link| link.mapping.as_ref())
    }

    /// Each set of fields that the author says identifies some list's items.
    pub fn declared_identities(&self) -> impl Iterator<Item = &[String]> {
        self.identities.iter().map(|identity| &identity.keys[..])
    }

    /// Whether conversion looks at nothing of an object's metadata but the annotations, and not at its status.
    pub fn is_spec_only(&self) -> bool {
        self.mapped == Mapped::Spec
    }

    pub(crate) fn is_retired(&self, version: usize) -> bool {
        self.retired[version].load(Ordering::Relaxed)
    }

    /// Whether any client can read the version of this name.
    pub(crate) fn is_served(&self, name: &str) -> bool {
        self.version_index(name).is_ok_and(|index| self.crd.versions[index].served && !self.is_retired(index))
    }

    /// Whether the version of this name is retired or unknown. An unknown one that stood between two others is not gone
    /// for good: a release that converts through it may still be serving.
    pub(crate) fn is_gone(&self, name: &str) -> bool {
        self.version_index(name).map_or_else(|_| !self.stood_between(name), |index| self.is_retired(index))
    }

    /// Whether a version of this name comes between two neighbours, in the order of release.
    pub fn stood_between(&self, name: &str) -> bool {
        let ends = |link: &Link| [link.older, link.newer].map(|end| self.crd.versions[end].name.as_str());
        self.links.iter().any(|link| retired::lies_between(name, ends(link)))
    }

    pub(crate) fn connects(&self, from: usize, to: usize) -> bool {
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

    /// Converts an object as it is: it gains no defaults, and its annotations are as few as can be.
    pub fn convert(&self, object: Value, from: usize, to: usize) -> Value {
        self.convert_managed(object, &[], from, to)
    }

    /// The same for an object whose edits its `managers` are known to show.
    pub(crate) fn convert_managed(&self, object: Value, managers: &[Entry], from: usize, to: usize) -> Value {
        let converter = self.widened_for(&object);
        with_annotations(converter.convert_for(Purpose::default(), managers, self.apart(object), 0, [from, to]))
    }

    /// `unseen_bytes` is the size of the annotations that the caller has kept back.
    pub(crate) fn convert_for<'a>(
        &self,
        mut purpose: Purpose,
        managers: &[Entry],
        (mut object, mut saved): Apart<'a>,
        unseen_bytes: usize,
        [from, to]: [usize; 2],
    ) -> Apart<'a> {
        if from == to || !object.is_object() {
            return (object, saved);
        }
        if !self.has_mappings() {
            object["apiVersion"] = self.crd.versions[to].api_version.as_str().into();
            self.crd.versions[to].prune(&mut object);
            return (object, saved);
        }
        // The answer to a dry run goes to the stored version and back, with the resourceVersion that marks a pruning.
        let dry_run = self.take_dry_run_mark(&mut saved).filter(|_| purpose.mid_write);
        if dry_run.is_some() {
            purpose = Purpose { in_cluster: true, ..Purpose::of(managers, false, &self.crd.versions[to].api_version) };
        }
        let saved_data_wins = self.safeguards.guarded && purpose.is_storage();
        let fine = if purpose.needs_field_annotations() { Granularity::Fields } else { Granularity::Subtrees };
        let goal = &self.crd.versions[to].api_version;
        let options = Options { purpose, fine, saved_data_wins, managers, goal, unseen_bytes };
        let (object, mut saved) = self.carry((object, saved), from, to, options);
        let used = || annotation_bytes(&object) + saved.bytes() + unseen_bytes;
        saved.extend(dry_run.filter(|&version| version != to).and_then(|version| self.dry_run_mark(version, used())));
        (object, saved)
    }

    fn carry<'a>(&self, (object, saved): Apart<'a>, from: usize, to: usize, mut options: Options) -> Apart<'a> {
        let Value::Object(fields) = object else { return (object, saved) };
        let mut unpacked = Unpacked::new(fields, saved, self.mapped);
        let refill = options.purpose.prunes_content || options.purpose.prunes_status || !unpacked.saved.is_empty();
        unpacked.has_emptied_parents = settle_nulls(&self.crd.versions[from].schema, &mut unpacked.content, refill);
        loop {
            let retry = options.fine.coarser().map(|coarser| (coarser, unpacked.saved.clone()));
            let sources = self.hops(from, to).map(|hop| hop.carry(&mut unpacked, options, hop.destination == to));
            // Fine annotations are an aid to apply, and must not be what makes a conversion fail. The guard finishes a
            // pruning that coarse ones leave undone.
            match sources.reduce(|first, _| first).zip(retry) {
                Some((content, (coarser, saved)))
                    if unpacked.annotation_bytes() + options.unseen_bytes > ANNOTATION_LIMIT =>
                {
                    (unpacked.content, unpacked.saved, options.fine) = (content, saved, coarser);
                }
                _ => return unpacked.into_parts(&self.crd.versions[to].api_version),
            }
        }
    }

    /// Whether an annotation for each field would fit, with room to spare. If not, apply cannot prune through `to` exactly.
    pub(crate) fn fits_field_by_field(&self, object: &Value, from: usize, to: usize) -> bool {
        let mut unpacked = self.unpack(object.clone());
        let options = Options { purpose: Purpose::STRIPPED, fine: Granularity::Fields, ..Options::plain(&[]) };
        self.hops(from, to).for_each(|hop| drop(hop.carry(&mut unpacked, options, false)));
        unpacked.annotation_bytes() <= ANNOTATION_LIMIT * 3 / 4
    }

    fn apart(&self, mut object: Value) -> Apart<'static> {
        let saved = take_annotations(&mut object, |key| self.is_saved_key(key));
        (object, saved)
    }

    pub(crate) fn unpack(&self, object: Value) -> Unpacked<'static> {
        match self.apart(object) {
            (Value::Object(fields), saved) => Unpacked::new(fields, saved, self.mapped),
            (_, saved) => Unpacked::new(Map::new(), saved, self.mapped),
        }
    }

    /// What mappings see of an object.
    pub(crate) fn content(&self, object: &Value) -> Value {
        let fields = object.as_object().into_iter().flatten();
        let seen = fields.filter(|(name, _)| self.mapped.includes(name));
        self.unpack(seen.map(|(name, field)| (name.clone(), field.clone())).collect()).content
    }

    /// The hops that lead on from `version`, away from `origin`.
    pub(crate) fn hops_away(&self, version: usize, origin: usize) -> impl Iterator<Item = Hop<'_>> {
        let leaving = self.links.iter().enumerate().filter(move |(index, link)| {
            (link.older == version || link.newer == version) && self.toward[origin][version] != Some(*index)
        });
        leaving.map(move |(_, link)| self.hop(version, link))
    }

    /// The hop that leads to each other version, from `origin`.
    pub(crate) fn all_hops_from(&self, origin: usize) -> impl Iterator<Item = Hop<'_>> {
        (0..self.sides.len()).flat_map(move |version| self.hops_away(version, origin))
    }

    /// The mappings on the way between two versions, each with whether it is used forward.
    pub fn mappings_between(&self, from: usize, to: usize) -> impl Iterator<Item = (&dyn Mapping, bool)> {
        self.hops(from, to).map(|hop| (hop.mapping, hop.forward))
    }

    pub(crate) fn hops(&self, from: usize, to: usize) -> impl Iterator<Item = Hop<'_>> {
        let next = move |near: usize| Some(self.hop(near, &self.links[self.toward[to][near]?]));
        std::iter::successors(next(from), move |hop| next(hop.destination))
    }

    fn hop<'a>(&'a self, near: usize, link: &'a Link) -> Hop<'a> {
        let far = if link.older == near { link.newer } else { link.older };
        Hop {
            from: &self.sides[near],
            to: &self.sides[far],
            destination: far,
            leads_to_storage: self.toward[self.crd.storage_index()][near]
                .is_some_and(|it| ptr::eq(&self.links[it], link)),
            versions: &self.sides,
            mapping: link.mapping.as_ref(),
            forward: link.older == near,
            rewritten: &link.rewritten,
            only_copies: link.only_copies && self.sides[near].mapped_for.is_none(),
            may_lack_keys: link.may_lack_keys[usize::from(link.older == near)] || self.sides[far].mapped_for.is_some(),
            mapped: self.mapped,
            saves_status: self.saves_status(),
            guarded: self.safeguards.guarded,
        }
    }

    /// Where status has a subresource, only the guard keeps those who may write annotations from forging it.
    pub fn saves_status(&self) -> bool {
        self.safeguards.guarded || self.crd.versions.iter().all(|version| !version.status_subresource)
    }
}
