//! How each of a CRD's versions stands, and what follows for whatever names it. No I/O.

use std::collections::BTreeMap;

use crdhook_core::finding::{Finding, Verdict};
use crdhook_schema::Crd;

use super::mentions::{Holders, Mention, Mentions, Place, Resource};
use crate::cluster::api::text;
use crate::cluster::definition::{self, CONVERSION_CONFIG};
use crate::cluster::difference;
use crate::cluster::examples::some_of;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cluster) enum Standing {
    Current,
    Deprecated,
    Unserved,
    Gone,
}

/// The little of a CRD that judging its mentions takes. Hundreds of whole CRDs would not fit in memory.
pub(in crate::cluster) struct Versions {
    pub name: String,
    resource: Resource,
    pub storage: String,
    standings: BTreeMap<String, Standing>,
    /// Where no webhook converts: by version, a field that it lacks and that the stored version has.
    lacking: BTreeMap<String, String>,
}

/// What a mention of a version does to its holder.
pub(in crate::cluster) struct Effect {
    pub verdict: Verdict,
    check: &'static str,
    /// The version, and what is wrong with it.
    cause: String,
    consequence: &'static str,
}

impl Versions {
    pub fn of(crd: &Crd) -> Self {
        let (mut standings, mut lacking, storage) =
            (BTreeMap::new(), BTreeMap::new(), crd.storage_version().name.clone());
        let copied_from =
            definition::version(&crd.manifest, &storage).filter(|_| crd.manifest.pointer(CONVERSION_CONFIG).is_none());
        for version in definition::versions(&crd.manifest) {
            let standing = match (version["served"] == true, version["deprecated"] == true) {
                (false, _) => Standing::Unserved,
                (true, true) => Standing::Deprecated,
                (true, false) => Standing::Current,
            };
            let name = text(&version["name"]).to_owned();
            lacking.extend(
                copied_from.and_then(|stored| difference::lost_field_of(stored, version)).map(|it| (name.clone(), it)),
            );
            standings.insert(name, standing);
        }
        Self { name: crd.name.clone(), resource: Resource::of(crd, crd.storage_version()), storage, standings, lacking }
    }

    pub fn standing(&self, version: &str) -> Standing {
        self.standings.get(version).copied().unwrap_or(Standing::Gone)
    }

    pub fn mentions<'a>(&'a self, all: &'a Mentions) -> impl Iterator<Item = (&'a Mention, &'a Holders)> {
        // crdhook's own hooks, such as `guard-v1.things.example.com`, follow the CRD by themselves.
        let is_own = |holder: &str| {
            let (hook, _) = holder.split_once(' ').unwrap_or_default();
            ["guard-", "default-", "validate-"].iter().any(|job| hook.starts_with(job))
                && hook.ends_with(&format!(".{}", self.name))
        };
        let all = all.of(&self.resource);
        all.filter(move |(mention, _)| !matches!(&mention.place, Place::Rule { holder, .. } if is_own(holder)))
    }

    /// A finding for each mention that is harmful, or about to be.
    pub fn findings(&self, all: &Mentions) -> Vec<Finding> {
        let finding = |(mention, holders)| Some(self.describe(mention, holders, self.effect(mention)?));
        self.mentions(all).filter_map(finding).collect()
    }

    /// `None` if the mention is harmless under this CRD.
    pub fn effect(&self, Mention { version, place, .. }: &Mention) -> Option<Effect> {
        let standing = self.standing(version);
        let lacking = self.lacking.get(version).filter(|_| matches!(place, Place::Manager(_)));
        let is_unusable = |version: &String| version != "*" && self.standing(version) >= Standing::Unserved;
        let (check, breaks, consequence) = match place {
            Place::Manager(_) => {
                let breaks = standing == Standing::Gone || (standing == Standing::Unserved && lacking.is_some());
                ("managers", breaks, "server-side apply fails")
            }
            Place::LastApplied => ("last applied", false, "kubectl apply may leave dropped fields behind"),
            Place::HelmRelease { is_current: true, .. } => ("helm", is_unusable(version), "helm upgrade fails"),
            Place::HelmRelease { .. } => ("helm", false, "helm rollback to them fails"),
            Place::OwnerReference(_) => ("owners", is_unusable(version), "they are never garbage collected"),
            Place::Rule { versions, .. } if versions.iter().all(is_unusable) => ("rules", true, "it matches nothing"),
            Place::Rule { .. } => ("rules", false, "that entry matches nothing"),
            Place::Target(_) => ("targets", is_unusable(version), "it finds nothing"),
        };
        let cause = match (standing, lacking) {
            (Standing::Current, None) => return None,
            (Standing::Gone, _) => format!("{version}, which the CRD does not have, so"),
            (Standing::Unserved, Some(field)) => format!("{version}, which is not served and lacks {field}, so"),
            (_, Some(field)) => format!("{version}, which lacks {field}; once an object has that,"),
            (Standing::Unserved, None) if matches!(place, Place::Manager(_)) => {
                format!("{version}, which is not served; once it is removed,")
            }
            (Standing::Unserved, None) => format!("{version}, which is not served, so"),
            (Standing::Deprecated, None) => format!("{version}, which is deprecated; once it is removed,"),
        };
        Some(Effect { verdict: if breaks { Verdict::Fault } else { Verdict::Warning }, check, cause, consequence })
    }

    pub fn lacks_a_stored_field(&self, version: &str) -> bool {
        self.lacking.contains_key(version)
    }

    /// Says who is hit, and what mends it in a cluster that has this CRD.
    pub fn describe(&self, Mention { version, place, .. }: &Mention, holders: &Holders, effect: Effect) -> Finding {
        let objects = some_of(&holders.objects.names, holders.objects.count);
        let (who, verb) = match place {
            Place::Manager(manager) => (format!("the manager {manager}"), format!("has fields of {objects} in")),
            Place::LastApplied => (format!("the last applied manifest of {objects}"), "is in".into()),
            Place::HelmRelease { release, is_current: true } => (format!("the Helm release {release}"), "names".into()),
            Place::HelmRelease { release, .. } => {
                (format!("earlier revisions of the Helm release {release}"), "name".into())
            }
            Place::OwnerReference(resource) => (format!("the {resource} {objects}"), "have owners in".into()),
            Place::Rule { holder, .. } => (holder.clone(), "has a rule for".into()),
            Place::Target(holder) => (holder.clone(), "names".into()),
        };
        let (migrate, storage) = (format!("crdhook migrate --only {}", self.name), &self.storage);
        let advice = match place {
            Place::Rule { .. } | Place::Target(_) if version == storage => {
                "change its version where it is defined".into()
            }
            Place::Rule { .. } | Place::Target(_) => {
                format!("name {storage} instead, in the file or chart that it comes from")
            }
            _ if version == storage => {
                format!("install a release that serves {version} and stores its successor, then run `{migrate}`")
            }
            _ if self.standing(version) == Standing::Current => format!("{migrate} --retire {version}"),
            _ => migrate,
        };
        let message = format!("{who} {verb} {} {}", effect.cause, effect.consequence);
        let mut finding = Finding::about(&self.name, who, effect.verdict, message).with_advice(advice);
        finding.check = effect.check;
        finding
    }
}
