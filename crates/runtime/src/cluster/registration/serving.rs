//! Which webhooks the server answers with, and what it is told of the live cluster.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crdhook_core::Webhook;

use super::gate;
use super::target::Target;
use super::writer::Writer;
use crate::cluster::api::{items, text};
use crate::cluster::release::Release;
use crate::cluster::{ClusterError, Registration, definition};
use crate::server::Webhooks;
use crate::server::live::{Installation, Live};

pub(in crate::cluster) struct Serving {
    /// What the program asks to serve, which changes when its files do.
    pub offered: Webhooks,
    /// What the server answers with: the same, less any reload that could not convert a live version.
    pub served: Webhooks,
    pub live: Live,
}

impl Serving {
    /// Reads each offered webhook's CRD, and gives the releases to act on.
    pub(super) async fn releases(
        &self,
        offered: &[Webhook],
        writer: &mut Writer,
        registration: &Registration,
    ) -> Result<Vec<Arc<Release>>, ClusterError> {
        let (served, mut releases) = (self.served.current(), Vec::new());
        for webhook in offered {
            let path = definition::path(&webhook.crd().name);
            let live = if webhook.crd().is_foreign() { None } else { writer.mirror.get(&path).await? };
            let mut release = Release::new(webhook.clone(), live, registration.ownership);
            let earlier = served.iter().find(|each| each.crd().name == release.name() && !is_same(each, webhook));
            let refusal = earlier.zip(gate::unconvertible(&release, registration)).and_then(|(earlier, reason)| {
                let earlier = Release::new(earlier.clone(), release.live.clone(), registration.ownership);
                gate::unconvertible(&earlier, registration).is_none().then(|| {
                    release = earlier;
                    format!("keeping the last good rules: {reason}")
                })
            });
            writer.warn_once(&path, "reload", refusal);
            release.webhook.set_retired(|version| release.has_retired(version));
            releases.push(Arc::new(release));
        }
        Ok(releases)
    }

    /// Has the server answer with these releases, knowing which of their hooks the API server calls.
    pub(super) fn follow(&self, releases: &[Arc<Release>], targets: &[Target], registration: &Registration) {
        let entries =
            targets.iter().filter_map(|target| target.live.as_ref()).flat_map(|live| items(&live["webhooks"]));
        let called = entries.filter(|entry| registration.endpoint.is_target_of(&entry["clientConfig"]));
        let called = HashMap::<_, _>::from_iter(called.map(|entry| (text(&entry["name"]), &entry["rules"][0])));
        let installations = releases.iter().filter_map(|release| {
            let live = release.live.as_ref()?;
            let is_called = |name: &str| {
                let mut versions = called.get(name).into_iter().flat_map(|rule| items(&rule["apiVersions"]));
                versions.any(|version| definition::version(live, text(version)).is_some())
            };
            let names = release.webhook.hooks().iter().map(|hook| &hook.name);
            let versions = release.webhook.crd().versions.iter().map(|version| version.name.clone());
            let installation = Installation {
                retired: versions.filter(|name| release.has_retired(name)).collect(),
                storage: definition::storage(live).to_owned(),
                unregistered: BTreeSet::from_iter(names.filter(|name| !is_called(name)).cloned()),
                unwired: release.unwired(&registration.endpoint),
            };
            Some((release.name().to_owned(), Arc::new(installation)))
        });
        self.live.set_installations(installations.collect());

        let (served, webhooks) = (self.served.current(), releases.iter().map(|release| &release.webhook));
        if served.len() != releases.len() || !served.iter().zip(webhooks.clone()).all(|(old, new)| is_same(old, new)) {
            self.served.replace(webhooks.cloned().collect());
        }
    }
}

/// Whether one is a clone of the other.
fn is_same(left: &Webhook, right: &Webhook) -> bool {
    std::ptr::eq(left.crd(), right.crd())
}
