//! Which CRD, and which of its versions, an object belongs to.

use serde_json::Value;

use super::{Finding, Severity, Target};
use crate::Webhook;
use crate::schema::{Crd, Fault, nearest, shown};

/// Kubernetes' own groups that have a dot. Those without one are all its own, since a CRD's group needs a dot.
const BUILT_IN_GROUPS: &str = "admissionregistration apiextensions apiregistration authentication authorization \
    certificates coordination discovery events flowcontrol.apiserver internal.apiserver networking node \
    rbac.authorization resource scheduling storage storagemigration";

/// Kubernetes' own kinds whose names CRDs are apt to use too.
const BUILT_IN_KINDS: &str = "Binding ClusterRole ClusterRoleBinding ConfigMap CronJob DaemonSet Deployment DeviceClass \
    EndpointSlice Endpoints Event HorizontalPodAutoscaler IPAddress Ingress IngressClass Job Lease LimitRange Namespace \
    NetworkPolicy Node PersistentVolume PersistentVolumeClaim Pod PodDisruptionBudget PodTemplate PriorityClass \
    ReplicaSet ResourceClaim ResourceQuota Role RoleBinding RuntimeClass Secret Service ServiceAccount StatefulSet \
    StorageClass VolumeAttachment Workload";

/// The CRDs that objects can be checked against, each with its webhooks.
pub(crate) struct Catalogue(Vec<Webhook>);

pub(crate) enum Lookup<'a> {
    Found(Target<'a>),
    /// One of Kubernetes' own kinds, whose rules we do not have.
    BuiltIn,
    NoCrd(Finding),
    /// No cluster with these CRDs would take the object.
    Refused(Finding),
}

impl Catalogue {
    pub(crate) fn new(webhooks: &[Webhook]) -> Self {
        Self(webhooks.to_vec())
    }

    /// Adds a CRD that has no webhooks of ours, unless one of that name is known.
    pub(crate) fn add(&mut self, manifest: &Value) -> Result<(), Finding> {
        let unusable = |path, message| Finding::new(Severity::Error, "UnusableCRD", path, message);
        let crd = Crd::new(manifest).map_err(|error| unusable(error.path, error.problem))?;
        if self.crds().all(|known| known.name != crd.name) {
            self.0.push(Webhook::builder(crd).build().map_err(|error| unusable("".into(), error.to_string()))?);
        }
        Ok(())
    }

    pub(crate) fn find(&self, object: &Value) -> Lookup<'_> {
        let (api_version, kind) = match (type_field(object, "apiVersion"), type_field(object, "kind")) {
            (Ok(api_version), Ok(kind)) => (api_version, kind),
            (Err(finding), _) | (_, Err(finding)) => return Lookup::Refused(finding),
        };
        let group = api_version.split_once('/').map_or(api_version, |(group, _)| group);
        if let Some(webhook) = self.0.iter().find(|webhook| webhook.crd().defines(object)) {
            return served(webhook, api_version);
        }
        let namesake = self.crds().find(|crd| crd.kind == kind);
        let listed = |list: &str, name: &str| list.split(' ').any(|listed| listed == name);
        let built_in =
            !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|name| listed(BUILT_IN_GROUPS, name));
        if built_in && (namesake.is_none() || listed(BUILT_IN_KINDS, kind)) {
            return Lookup::BuiltIn;
        }
        let message = format!("no CRD defines the kind {} in {}", shown(&kind.into()), shown(&api_version.into()));
        let finding = |field, help| Finding::new(Severity::Error, "NoCRD", field, message).with_help(help);
        let siblings = self.crds().filter(|crd| crd.group == group).map(|crd| crd.kind.as_str());
        let otherwise = "supply its CRD, or pass --ignore-missing-crds";
        Lookup::NoCrd(match (namesake, nearest(kind, siblings)) {
            (Some(crd), _) => finding(
                "apiVersion",
                format!("did you mean `{}`? If not, {otherwise}", crd.storage_version().api_version),
            ),
            (_, Some(near)) => finding("kind", format!("did you mean `{near}`? If not, {otherwise}")),
            _ => finding("kind", otherwise.into()),
        })
    }

    fn crds(&self) -> impl Iterator<Item = &Crd> {
        self.0.iter().map(Webhook::crd)
    }
}

fn type_field<'a>(object: &'a Value, name: &str) -> Result<&'a str, Finding> {
    let Some(fields) = object.as_object() else {
        return Err(Fault::invalid("", "a Kubernetes object is a map with an apiVersion and a kind").into());
    };
    match &object[name] {
        Value::String(text) if !text.is_empty() => Ok(text),
        Value::Null => {
            let misspelt = nearest(name, fields.keys().map(String::as_str).filter(|key| *key != name));
            let help = misspelt.map(|misspelt| format!("is `{misspelt}` a misspelling of it?"));
            Err(Finding::from(Fault::required(name, "every Kubernetes object has one")).with_help(help))
        }
        other => Err(Fault::invalid(name, format!("{}: must be text that is not empty", shown(other))).into()),
    }
}

fn served<'a>(webhook: &'a Webhook, api_version: &str) -> Lookup<'a> {
    let crd = webhook.crd();
    let problem = match crd.version(api_version) {
        Some(version) if version.served => return Lookup::Found(Target::new(webhook, version)),
        Some(_) => "does not serve",
        None => "has no",
    };
    let name = api_version.split_once('/').map_or("", |(_, name)| name);
    let names: Vec<&str> = crd.versions.iter().filter(|version| version.served).map(|version| &*version.name).collect();
    let message = format!("the CRD {} {problem} version {}", crd.name, shown(&name.into()));
    let help = if names.is_empty() { "it serves no version".into() } else { format!("it serves {}", names.join(", ")) };
    Lookup::Refused(Finding::new(Severity::Error, "VersionNotServed", "apiVersion", message).with_help(help))
}
