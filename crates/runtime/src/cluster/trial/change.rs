//! One change of a CRD, and what it does to one object. No I/O.

use std::collections::BTreeSet;

use crdhook_core::Webhook;
use crdhook_core::conversion::Converter;
use crdhook_schema::panics;
use crdhook_schema::write::metadata::{ANNOTATION_LIMIT, annotation_bytes};
use crdhook_schema::{Crd, FieldPath, Version};
use json_patch::PatchOperation;
use serde_json::Value;

use super::harm::{Harm, any_item};
use crate::cluster::api::{items, text};
use crate::cluster::definition::{self, BYPASSED, CONVERSION_CONFIG, DROPPED};
use crate::cluster::difference::narrowed_field_of;

pub(in crate::cluster) struct Change {
    pub live: Crd,
    next: Crd,
    /// The webhook on each of the two.
    before: Webhook,
    after: Webhook,
    /// Retired versions that conversion stops passing through. Their saved data may be what another version shows.
    bypassed: BTreeSet<String>,
    /// The fields whose loss is meant.
    pub dropped: Vec<FieldPath>,
    /// The versions of the next CRD in which every object must be readable, and may not be.
    pub at_risk: BTreeSet<String>,
}

impl Change {
    pub fn new(webhook: &Webhook, live: &Value, next: &Value) -> Option<Self> {
        let (live, next) = (Crd::new(live).ok()?, Crd::new(next).ok()?);
        // `doctor` has no server to say so, and without the guard saved status would not be looked at.
        let webhook = webhook.with_safeguards(webhook.safeguards().guarded_by_default(true));
        let dropped = definition::listed(&webhook.crd().manifest, DROPPED);
        let is_new = |next: &Version| {
            live.version(&next.name).is_none_or(|live| (next.served && !live.served) || (next.storage && !live.storage))
        };
        let is_narrowing = live.versions.iter().any(|it| narrowed_field(&live, &next, &it.name).is_some());
        let is_risky = is_narrowing || may_place_saved_status(&live, &next);
        // A version in the middle of a chain narrows the view of those beyond it.
        let at_risk = next.versions.iter().filter(|it| (it.served || it.storage) && (is_risky || is_new(it)));
        Some(Self {
            before: webhook.for_live_crd(&live),
            after: webhook.for_live_crd(&next),
            bypassed: &definition::listed(&next.manifest, BYPASSED) - &definition::listed(&live.manifest, BYPASSED),
            dropped: dropped.iter().map(|path| path.as_str().into()).collect(),
            at_risk: at_risk.map(|version| version.name.clone()).collect(),
            live,
            next,
        })
    }

    /// Whether the two CRDs alone show that no object can be harmed.
    pub fn is_harmless(&self) -> bool {
        self.versions_to_read().is_empty() && self.unreadable().next().is_none()
    }

    pub fn versions_to_read(&self) -> BTreeSet<String> {
        let is_leaving = !self.bypassed.is_empty() || self.live.versions.iter().any(|it| self.is_leaving(&it.name));
        let access = self.access().map(|version| &version.name);
        let is_converted = |name: &String| self.after.converts() && Some(name) != access;
        let needs_conversions = is_leaving || self.at_risk.iter().any(is_converted);
        let stored = self.narrowed_stored_versions().filter(|(version, _)| version.served);
        stored.map(|(version, _)| &version.name).chain(access.filter(|_| needs_conversions)).cloned().collect()
    }

    /// What may befall objects that are stored in a version in which they cannot be read, and so not tried.
    pub fn unreadable(&self) -> impl Iterator<Item = Harm> {
        let unserved = self.narrowed_stored_versions().filter(|(version, _)| !version.served);
        unserved.map(|(version, path)| self.loss_from_storage(version, path)).filter(|harm| !self.is_meant(harm))
    }

    /// The harm to an object as it reads in one of the [versions to read](Self::versions_to_read).
    pub fn harms(&self, object: &Value) -> BTreeSet<Harm> {
        let (mut harms, mut pruned) = (BTreeSet::new(), object.clone());
        let Some(version) = self.live.version(text(&object["apiVersion"])) else { return harms };
        if self.is_stored_in(version) {
            for next in self.homes_of(version) {
                let lost = next.prune(&mut pruned).into_iter();
                harms.extend(lost.map(|path| self.loss_from_storage(version, any_item(&path.to_string()))));
                harms.extend(newly_mistyped((next, &pruned), Some((version, object))));
            }
        }
        if self.access().is_some_and(|access| access.name == version.name) {
            harms.extend(self.of_leaving_versions(object));
            let others = self.at_risk.iter().filter(|name| **name != version.name && self.after.converts());
            for next in others.filter_map(|name| self.next.version(name)) {
                let tried = panics::catch(|| self.in_version(&pruned, next)).ok();
                harms.extend(tried.unwrap_or_else(|| vec![Harm::Panics { version: next.name.clone() }]));
            }
        }
        harms.retain(|harm| !self.is_meant(harm));
        harms
    }

    /// The harm that a write brings, and that the old object would not have come to.
    pub fn harms_of_write(&self, object: &Value, old: &Value) -> BTreeSet<Harm> {
        let harms = |object: &Value| {
            let access = self.access().and_then(|access| self.before.convert(object.clone(), &access.name).ok());
            access.map(|object| self.harms(&object)).unwrap_or_default()
        };
        &harms(object) - &harms(old)
    }

    /// What the clients of a version would no longer see, other than a field that it gives up to the stored version.
    fn in_version(&self, object: &Value, next: &Version) -> Vec<Harm> {
        let name = || next.name.clone();
        let Ok(after) = self.after.convert(self.after.with_saved_data_moved_in(object), &next.name) else {
            return Vec::new();
        };
        let mut harms =
            Vec::from_iter((annotation_bytes(&after) > ANNOTATION_LIMIT).then(|| Harm::Oversized { version: name() }));
        let view = |object: Value| self.before.convert(object, &next.name).unwrap_or_default();
        let before = self.live.version(&next.name).map(|live| (live, view(object.clone())));
        harms.extend(newly_mistyped((next, &after), before.as_ref().map(|(live, view)| (*live, view))));
        let Some((_, mut before)) = before else { return harms };

        let mut unsaved = object.clone();
        Converter::of(&self.before).replace_saved(&mut unsaved, Default::default());
        let (whole, unsaved) = (before.clone(), view(unsaved));
        let is_only_saved = |path: &FieldPath| path.find(&whole) != path.find(&unsaved);
        let pruned = next.prune(&mut before).into_iter().filter(is_only_saved);
        // A value that the mapping gives may change with its type. A saved one has no other copy.
        let changed = changed_paths(&before, &after).into_iter();
        let lost = pruned.chain(changed.filter(|path| path.find(&after).is_none() || is_only_saved(path)));
        harms.extend(lost.map(|path| Harm::Lost { version: name(), path: any_item(&path.to_string()) }));
        harms
    }

    fn of_leaving_versions(&self, object: &Value) -> Vec<Harm> {
        let managers = items(&object["metadata"]["managedFields"]).filter_map(|entry| {
            let version = self.live.version(text(&entry["apiVersion"])).filter(|it| self.is_leaving(&it.name))?;
            Some(Harm::Managed { version: version.name.clone(), manager: text(&entry["manager"]).into() })
        });
        // `migrate --retire` has been told of what only a retired version shows.
        let is_unasked = |name: &str| {
            self.bypassed.contains(name)
                || (self.is_leaving(name) && !definition::was_retired(&self.live.manifest, name))
        };
        let stranded = || Converter::of(&self.after).stranded_fields(object, &self.live, is_unasked);
        // A mapping that panics on this object shows nothing of it, in any version.
        let stranded = panics::catch(stranded).unwrap_or_default().into_iter();
        managers.chain(stranded.map(|it| Harm::Lost { version: it.version, path: any_item(&it.path) })).collect()
    }

    /// The version to read objects in. The stored one needs the least conversion, and a new one cannot be read yet.
    fn access(&self) -> Option<&Version> {
        let is_usable = |it: &&Version| it.served && self.after.crd().version(&it.name).is_some();
        self.live.versions.iter().filter(is_usable).max_by_key(|it| (it.storage, !self.is_leaving(&it.name)))
    }

    /// The schemas by which the API server will prune an object that etcd holds in this version: its own as it reads
    /// it, and where no webhook converts, the stored version's as it writes it again.
    fn homes_of(&self, version: &Version) -> impl Iterator<Item = &Version> {
        let storage = self.next.storage_version();
        let is_copied = !self.after.converts() && self.next.manifest.pointer(CONVERSION_CONFIG).is_none();
        let is_moved = is_copied && storage.name != version.name && (version.storage || self.is_leaving(&version.name));
        self.next.version(&version.name).into_iter().chain(is_moved.then_some(storage))
    }

    /// The versions that etcd may hold objects in, each with a field that one of its homes lacks or reshapes.
    fn narrowed_stored_versions(&self) -> impl Iterator<Item = (&Version, String)> {
        self.live.versions.iter().filter(|version| self.is_stored_in(version)).filter_map(|version| {
            let old = definition::version(&self.live.manifest, &version.name)?;
            let mut homes = self.homes_of(version).filter_map(|it| definition::version(&self.next.manifest, &it.name));
            Some((version, homes.find_map(|home| narrowed_field_of(old, home))?))
        })
    }

    fn loss_from_storage(&self, version: &Version, path: String) -> Harm {
        match version.storage || !self.after.converts() {
            true => Harm::Lost { version: version.name.clone(), path },
            false => Harm::LostUnlessMigrated { version: version.name.clone(), path },
        }
    }

    fn is_stored_in(&self, version: &Version) -> bool {
        version.storage || definition::stored_versions(&self.live.manifest).contains(&version.name.as_str())
    }

    fn is_leaving(&self, version: &str) -> bool {
        self.live.version(version).is_some() && self.next.version(version).is_none()
    }

    fn is_meant(&self, harm: &Harm) -> bool {
        harm.lost_path().is_some_and(|path| self.dropped.iter().any(|dropped| dropped.covers(&FieldPath::from(path))))
    }
}

/// Whether a status changes that has a subresource and differs from another version's. A list that was saved for the other,
/// and now fits in part, looks like one that a write to `/status` has removed.
fn may_place_saved_status(live: &Crd, next: &Crd) -> bool {
    live.versions.iter().filter(|own| own.status_subresource).any(|own| {
        next.version(&own.name).is_some_and(|next| !own.has_status_like(next))
            && live.versions.iter().any(|other| !own.has_status_like(other))
    })
}

fn narrowed_field(live: &Crd, next: &Crd, version: &str) -> Option<String> {
    narrowed_field_of(definition::version(&live.manifest, version)?, definition::version(&next.manifest, version)?)
}

/// Field management fails on a value of the wrong type, and ratcheting is no help.
fn newly_mistyped((next, after): (&Version, &Value), before: Option<(&Version, &Value)>) -> Vec<Harm> {
    let mistyped = |(version, object): (&Version, &Value)| {
        BTreeSet::from_iter(version.mistyped_fields(object).iter().map(|path| any_item(&path.to_string())))
    };
    let new = &mistyped((next, after)) - &before.map(mistyped).unwrap_or_default();
    new.into_iter().map(|path| Harm::Mistyped { version: next.name.clone(), path }).collect()
}

/// The fields outside the metadata that `after` lacks, or has with another value.
fn changed_paths(before: &Value, after: &Value) -> Vec<FieldPath> {
    let changes = json_patch::diff(before, after).0.into_iter().filter(|it| !matches!(it, PatchOperation::Add(_)));
    let path = |change: PatchOperation| FieldPath::from_pointer(change.path().as_str(), before);
    changes.map(path).filter(|path| !FieldPath::from("metadata").covers(path)).collect()
}
