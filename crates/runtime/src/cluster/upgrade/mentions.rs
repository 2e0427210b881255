//! What names a version of a custom kind, counted by place.

use std::collections::{BTreeMap, BTreeSet};

use crdhook_core::finding::{Finding, Verdict};
use crdhook_schema::write::metadata::LAST_APPLIED;
use crdhook_schema::{Crd, Version, json};
use serde_json::Value;

use crate::cluster::ClusterError;
use crate::cluster::api::{encoded, items, text};
use crate::cluster::examples::{Examples, NAMED, some_of};

/// What a scan of a cluster found.
#[derive(Default)]
pub struct Mentions {
    /// The API groups that matter.
    pub(super) groups: BTreeSet<String>,
    /// Whether to keep the path of everything that a migration may mend, and not only a few examples.
    keeps_paths: bool,
    found: BTreeMap<Mention, Holders>,
    /// By what was looked for and why it could not be seen: where.
    unseen: BTreeMap<(&'static str, String), BTreeSet<String>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cluster) struct Mention {
    pub group: String,
    /// The kind, or in a rule the resource.
    pub kind: String,
    pub version: String,
    pub place: Place,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cluster) enum Place {
    /// An entry of this manager in `managedFields`.
    Manager(String),
    LastApplied,
    /// A record of this release, as `namespace/name`. An upgrade reads the current one, and a rollback an earlier one.
    HelmRelease {
        release: String,
        is_current: bool,
    },
    /// An owner reference in objects of this resource.
    OwnerReference(String),
    /// A rule of this admission webhook or policy, whose rules name these versions in all.
    Rule {
        holder: String,
        versions: BTreeSet<String>,
    },
    /// An autoscaler's target or a policy's parameters, as `KIND NAME`.
    Target(String),
}

#[derive(Default)]
pub(in crate::cluster) struct Holders {
    pub objects: Examples,
    /// Where the API server has each, if paths are kept.
    pub paths: Vec<String>,
}

/// The objects of one resource, in the version that they are listed in.
#[derive(Clone)]
pub(in crate::cluster) struct Resource {
    pub group: String,
    pub version: String,
    pub plural: String,
    pub kind: String,
}

impl Mentions {
    /// An empty one that looks for the groups of these CRDs, given by name.
    pub(in crate::cluster) fn new(crds: &[String], keeps_paths: bool) -> Self {
        let groups = crds.iter().filter_map(|name| Some(name.split_once('.')?.1.to_owned())).collect();
        Self { groups, keeps_paths, ..Self::default() }
    }

    /// Notes that the object with this metadata names `api_version` of `kind`.
    pub(super) fn add(&mut self, [api_version, kind]: [&str; 2], place: Place, resource: &Resource, metadata: &Value) {
        let Some((group, version)) = api_version.split_once('/').filter(|(group, _)| self.groups.contains(*group))
        else {
            return;
        };
        let keeps_path = self.keeps_paths && matches!(place, Place::HelmRelease { .. } | Place::OwnerReference(_));
        let mention = Mention { group: group.into(), kind: kind.into(), version: version.into(), place };
        let holders = self.found.entry(mention).or_default();
        holders.objects.add(metadata);
        holders.paths.extend(keeps_path.then(|| resource.path_of(metadata)));
    }

    /// Notes an object's owners, and if it is of a group that matters its managers and its last applied manifest.
    pub(in crate::cluster) fn add_object(&mut self, resource: &Resource, metadata: &Value) {
        let owners =
            items(&metadata["ownerReferences"]).map(|owner| [text(&owner["apiVersion"]), text(&owner["kind"])]);
        for owner in BTreeSet::from_iter(owners) {
            self.add(owner, Place::OwnerReference(resource.name()), resource, metadata);
        }
        if !self.groups.contains(&resource.group) {
            return;
        }
        let managers =
            items(&metadata["managedFields"]).map(|entry| (text(&entry["apiVersion"]), text(&entry["manager"])));
        for (api_version, manager) in BTreeSet::from_iter(managers) {
            self.add([api_version, &resource.kind], Place::Manager(manager.into()), resource, metadata);
        }
        if let Some(manifest) = last_applied(metadata) {
            self.add([text(&manifest["apiVersion"]), &resource.kind], Place::LastApplied, resource, metadata);
        }
    }

    /// Notes that `what` could not be looked for in a place.
    pub(super) fn could_not_see(&mut self, what: &'static str, place: String, why: &str) {
        self.unseen.entry((what, why.into())).or_default().insert(place);
    }

    /// The same after a failed request. A place that is gone has nothing in it.
    pub(super) fn could_not_list(&mut self, what: &'static str, place: String, error: &ClusterError) {
        match error.code() {
            Some(404) => {}
            Some(401 | 403) => self.could_not_see(what, place, "for want of the right to list"),
            _ => self.could_not_see(what, place, &format!("({error})")),
        }
    }

    /// The mentions of a resource or its kind, in any version.
    pub(super) fn of<'a>(&'a self, resource: &'a Resource) -> impl Iterator<Item = (&'a Mention, &'a Holders)> {
        let Resource { group, kind, plural, .. } = resource;
        self.found.iter().filter(move |(it, _)| it.group == *group && (it.kind == *kind || it.kind == *plural))
    }

    /// One finding for each thing that the scan could not look at.
    pub fn not_checked(&self) -> Vec<Finding> {
        let finding = |((what, why), places): (&(&'static str, String), &BTreeSet<String>)| {
            let places = some_of(places.iter().take(NAMED), places.len());
            Finding::new(Verdict::NotChecked, what, "", format!("not checked in {places}, {why}"))
        };
        self.unseen.iter().map(finding).collect()
    }
}

impl Resource {
    pub fn new(api_version: &str, plural: &str, kind: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self { group: group.into(), version: version.into(), plural: plural.into(), kind: kind.into() }
    }

    pub fn of(crd: &Crd, version: &Version) -> Self {
        Self::new(&version.api_version, &crd.plural, &crd.kind)
    }

    /// As kubectl takes it, such as `deployments.apps`. For a custom resource that is its CRD's name.
    pub fn name(&self) -> String {
        format!("{}.{}", self.plural, self.group).trim_end_matches('.').into()
    }

    pub fn collection(&self, namespace: Option<&str>) -> String {
        let root = if self.group.is_empty() { "/api".into() } else { format!("/apis/{}", self.group) };
        let scope = namespace.map(|name| format!("/namespaces/{name}")).unwrap_or_default();
        format!("{root}/{}{scope}/{}", self.version, self.plural)
    }

    pub fn path_of(&self, metadata: &Value) -> String {
        // A query has `+` for a space, and a path does not.
        let name = encoded(text(&metadata["name"])).replace('+', "%20");
        format!("{}/{name}", self.collection(metadata["namespace"].as_str()))
    }
}

pub(in crate::cluster) fn last_applied(metadata: &Value) -> Option<Value> {
    json::parse(metadata["annotations"][LAST_APPLIED].as_str()?).ok()
}
