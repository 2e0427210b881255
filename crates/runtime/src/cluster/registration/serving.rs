//! Which webhooks the server answers with, and what it is told of the live cluster.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crdhook_core::Webhook;
use crdhook_schema::panics;

use super::gate::{self, Gate};
use super::target::Target;
use super::writer::Writer;
use crate::cluster::api::{items, text};
use crate::cluster::release::Release;
use crate::cluster::trial::{Change, Harm};
use crate::cluster::{ClusterError, Registration, definition};
use crate::server::Webhooks;
use crate::server::live::{Installation, Live, Objection};

pub(in crate::cluster) struct Serving {
    /// What the program asks to serve, which changes when its files do.
    pub offered: Webhooks,
    /// What the server answers with: the same on the live CRDs, less any reload that could not run there.
    served: Webhooks,
    pub live: Live,
    /// What `served` was made of.
    releases: Vec<Arc<Release>>,
}

impl Serving {
    pub fn new(offered: Webhooks, served: Webhooks, live: Live) -> Self {
        Self { offered, served, live, releases: Vec::new() }
    }

    /// Reads each offered webhook's CRD, and gives the releases to act on.
    pub(super) async fn releases(
        &mut self,
        offered: &[Webhook],
        writer: &mut Writer,
        registration: &Registration,
    ) -> Result<Vec<Arc<Release>>, ClusterError> {
        let mut releases = Vec::new();
        for webhook in offered {
            let path = definition::path(&webhook.crd().name);
            let live = if webhook.crd().is_foreign() { None } else { writer.mirror.get(&path).await? };
            let mut release = Release::new(webhook.clone(), live, registration.ownership);
            let last = self.releases.iter().find(|last| last.name() == release.name());
            let earlier = last.map(|last| &last.webhook).filter(|earlier| !is_same(earlier, webhook));
            let refusal = earlier.zip(gate::unconvertible(&release, registration)).and_then(|(earlier, reason)| {
                let earlier = Release::new(earlier.clone(), release.live.clone(), registration.ownership);
                gate::unconvertible(&earlier, registration).is_none().then(|| {
                    release = earlier;
                    format!("keeping the last good rules: {reason}")
                })
            });
            writer.warn_once(&path, "reload", refusal);
            let versions = |release: &Release| release.live.as_ref().map(|live| live["spec"]["versions"].clone());
            if let Some(last) =
                last.filter(|last| is_same(&last.webhook, &release.webhook) && versions(last) == versions(&release))
            {
                release.serving = last.serving.clone();
            }
            release.webhook.set_retired(|version| release.has_retired(version));
            releases.push(Arc::new(release));
        }
        self.releases.clone_from(&releases);
        Ok(releases)
    }

    /// Has the server answer with these releases, knowing which of their hooks the API server calls.
    pub(super) fn follow(&self, targets: &[Target], gate: &Gate, registration: &Registration) {
        let releases = &self.releases;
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
                other_conversion: release.other_conversion(&registration.endpoint),
                objection: gate.imminent_change(release).map(objection),
            };
            Some((release.name().to_owned(), Arc::new(installation)))
        });
        self.live.set_installations(installations.collect());

        let (served, webhooks) = (self.served.current(), releases.iter().map(|release| &release.serving));
        if served.len() != releases.len() || !served.iter().zip(webhooks.clone()).all(|(old, new)| is_same(old, new)) {
            self.served.replace(webhooks.cloned().collect());
        }
    }
}

/// A value that is written between the objects' trial and the CRD's change would be lost unnoticed.
fn objection(change: Arc<Change>) -> Objection {
    Box::new(move |object, old| {
        // A mapping's panic is for the guard to report.
        let harms = panics::catch(|| change.harms_of_write(object, old)).ok()?;
        let harm = harms.into_iter().find(|harm| matches!(harm, Harm::Lost { .. } | Harm::Mistyped { .. }))?;
        Some(format!("the CRD {} is about to change, and then this object {harm}", change.live.name))
    })
}

/// Whether one is a clone of the other.
pub(super) fn is_same(left: &Webhook, right: &Webhook) -> bool {
    std::ptr::eq(left.crd(), right.crd())
}
