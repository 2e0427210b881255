//! Going through a cluster for whatever names a version. It only reads, a page at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use futures::{StreamExt, stream};
use kube::Client;
use serde_json::Value;

use super::helm::{self, Record};
use super::mentions::{Mentions, Place, Resource};
use crate::cluster::Api;
use crate::cluster::api::{Pages, items, object_name, text};
use crate::panics::lock;

/// How many resources are listed at once.
pub(in crate::cluster) const AT_ONCE: usize = 4;

const OWNERS: &str = "owner references";
const HELM: &str = "Helm releases";
const RULES: &str = "rules and targets";

/// Is told how many resources have been gone through, and how many there are.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) + Sync);

impl Mentions {
    /// Scans the cluster once for the migrations of all these CRDs, given by name.
    pub async fn scan(client: &Client, crds: &[String], progress: Progress<'_>) -> Self {
        Self::new(crds, true).with_cluster(&Api::new(client.clone()), &[], progress).await
    }

    /// With all that the cluster has, but for the objects of the resources that are `done`.
    pub(in crate::cluster) async fn with_cluster(mut self, api: &Api, done: &[String], progress: Progress<'_>) -> Self {
        let mut resources = self.discover(api).await;
        resources.retain(|resource| !done.contains(&resource.name()));
        self.add_objects(api, &resources, progress).await;
        self.add_releases(api).await;
        self.add_rules(api).await;
        self
    }

    /// Each resource whose objects can have owners, in the version that the cluster prefers.
    async fn discover(&mut self, api: &Api) -> Vec<Resource> {
        let mut resources = BTreeMap::new();
        for root in ["/api", "/apis"] {
            let groups = api.discover(root).await.inspect_err(|error| self.could_not_list(OWNERS, root.into(), error));
            for group in items(&groups.unwrap_or_default()["items"]) {
                for version in items(&group["versions"]) {
                    let (group, name) = (text(&group["metadata"]["name"]), text(&version["version"]));
                    if version["freshness"] == "Stale" {
                        self.could_not_see(OWNERS, format!("{group}/{name}"), "(its server does not answer)");
                    }
                    for resource in items(&version["resources"]) {
                        let can = |verb: &str| items(&resource["verbs"]).any(|it| it == verb);
                        let (plural, kind) = (text(&resource["resource"]), text(&resource["responseKind"]["kind"]));
                        // Events are many, and gone within the hour.
                        if can("list") && can("patch") && !(plural == "events" && matches!(group, "" | "events.k8s.io"))
                        {
                            let resource = Resource::new(&format!("{group}/{name}"), plural, kind);
                            resources.entry(resource.name()).or_insert(resource);
                        }
                    }
                }
            }
        }
        resources.into_values().collect()
    }

    async fn add_objects(&mut self, api: &Api, resources: &[Resource], progress: Progress<'_>) {
        let mentions = &Mutex::new(self);
        let listings = Vec::from_iter(resources.iter().map(|resource| async move {
            let all = Pages::of_metadata(api, resource.collection(None));
            if let Err(error) = all.for_each(|object| lock(mentions).add_object(resource, &object["metadata"])).await {
                lock(mentions).could_not_list(OWNERS, resource.name(), &error);
            }
        }));
        let mut listings = stream::iter(listings).buffer_unordered(AT_ONCE).enumerate();
        while let Some((index, ())) = listings.next().await {
            progress(index + 1, resources.len());
        }
    }

    async fn add_releases(&mut self, api: &Api) {
        for driver in helm::drivers() {
            let records =
                Pages::of_objects(api, format!("{}?labelSelector=owner%3Dhelm", driver.collection(None))).short();
            if let Err(error) = records.for_each(|record| self.add_release(&driver, &record)).await {
                self.could_not_list(HELM, driver.name(), &error);
            }
        }
    }

    fn add_release(&mut self, driver: &Resource, object: &Value) {
        let metadata = &object["metadata"];
        let Some(mut documents) = Record::decode(driver, object).and_then(|it| it.documents(self.groups.iter())) else {
            return self.could_not_see(HELM, helm::release_of(metadata), "(its record cannot be read)");
        };
        let is_current = !matches!(text(&metadata["labels"]["status"]), "superseded" | "uninstalled");
        let objects = documents.iter_mut().flat_map(|document| &*document.objects());
        for kind in BTreeSet::from_iter(objects.map(|object| [text(&object["apiVersion"]), text(&object["kind"])])) {
            self.add(kind, Place::HelmRelease { release: helm::release_of(metadata), is_current }, driver, metadata);
        }
    }

    async fn add_rules(&mut self, api: &Api) {
        const ADMISSION: &str = "admissionregistration.k8s.io/v1";
        let resources = [
            Resource::new(ADMISSION, "mutatingwebhookconfigurations", "MutatingWebhookConfiguration"),
            Resource::new(ADMISSION, "validatingwebhookconfigurations", "ValidatingWebhookConfiguration"),
            Resource::new(ADMISSION, "validatingadmissionpolicies", "ValidatingAdmissionPolicy"),
            Resource::new(ADMISSION, "validatingadmissionpolicybindings", "ValidatingAdmissionPolicyBinding"),
            Resource::new("autoscaling/v2", "horizontalpodautoscalers", "HorizontalPodAutoscaler"),
        ];
        for resource in resources {
            let all = Pages::of_objects(api, resource.collection(None));
            if let Err(error) = all.for_each(|object| self.add_holder(&resource, &object)).await {
                self.could_not_list(RULES, resource.name(), &error);
            }
        }
    }

    fn add_holder(&mut self, resource: &Resource, object: &Value) {
        let (metadata, spec) = (&object["metadata"], &object["spec"]);
        let holder = format!("{} {}", resource.kind, object_name(metadata));
        for target in [&spec["scaleTargetRef"], &spec["paramKind"]] {
            let kind = [text(&target["apiVersion"]), text(&target["kind"])];
            self.add(kind, Place::Target(holder.clone()), resource, metadata);
        }
        let of_policy =
            ["matchConstraints", "matchResources"].map(|field| (holder.clone(), &spec[field]["resourceRules"]));
        let of_webhooks =
            items(&object["webhooks"]).map(|hook| (format!("{} in {holder}", text(&hook["name"])), &hook["rules"]));
        for (holder, rules) in of_webhooks.chain(of_policy) {
            for ([group, plural], versions) in versions_by_resource(rules) {
                for version in versions.iter().filter(|version| *version != "*") {
                    let place = Place::Rule { holder: holder.clone(), versions: versions.clone() };
                    self.add([&format!("{group}/{version}"), plural], place, resource, metadata);
                }
            }
        }
    }
}

/// By group and resource, the versions that some admission rules name.
fn versions_by_resource(rules: &Value) -> BTreeMap<[&str; 2], BTreeSet<String>> {
    let mut found: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
    for rule in items(rules) {
        let plurals = items(&rule["resources"]).filter_map(|name| text(name).split('/').next());
        for key in plurals.flat_map(|plural| items(&rule["apiGroups"]).map(move |group| [text(group), plural])) {
            found.entry(key).or_default().extend(items(&rule["apiVersions"]).map(|version| text(version).to_owned()));
        }
    }
    found
}
