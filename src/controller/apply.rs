//! Writing one Hello's objects, and nobody else's.

use std::sync::Arc;

use hello_api::IDENTITY_LABEL;
use kube::Api;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, Preconditions};
use serde_json::Value;

use super::child::{Child, Kind, Live};
use super::hello::Hello;
use super::status::Problem;
use super::{NAME, describe, has_code, reclaim};

/// Why a pass stopped early.
#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    /// Somebody has to act; the status says so.
    #[error("{}", .0.reason)]
    Degraded(Problem),
    /// Trying again should help.
    #[error("{}", describe(.0))]
    Api(#[from] kube::Error),
    #[error("the API server did not answer in time")]
    TimedOut,
    /// What was planned without those objects may no longer fit, so the pass starts again.
    #[error("objects from a backup were taken back")]
    Reclaimed,
}

/// The objects of one Hello during one pass: the cache's view, updated by what the pass reads and writes.
pub(super) struct Children<'a> {
    client: &'a kube::Client,
    hello: &'a Hello,
    known: Vec<Arc<Child>>,
}

impl<'a> Children<'a> {
    pub fn new(client: &'a kube::Client, hello: &'a Hello, cached: Vec<Arc<Child>>) -> Self {
        Self { client, hello, known: cached }
    }

    pub fn deployments(&self) -> impl Iterator<Item = &Arc<Child>> {
        self.known.iter().filter(|child| child.kind == Kind::Deployment)
    }

    pub fn find(&self, kind: Kind, name: &str) -> Option<&Arc<Child>> {
        self.known.iter().find(|child| child.kind == kind && child.name == name)
    }

    /// Asks the API server for an object that the cache lacks, as it may be new or have lost our label.
    pub async fn look_up(&mut self, kind: Kind, name: &str) -> Result<(), Error> {
        if let Some(live) = self.api(kind).get_opt(name).await? {
            self.remember(kind, live);
        }
        Ok(())
    }

    /// Makes the object what is desired. Returns its resourceVersion if that took a write.
    pub async fn ensure(&mut self, kind: Kind, mut desired: Value) -> Result<Option<String>, Error> {
        let name = &desired["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        if self.find(kind, name).is_none() {
            match self.create(kind, name, desired.clone()).await {
                Err(error) if has_code(&error, 409) => {
                    let live = self.api(kind).get(name).await?;
                    if reclaim::former_uid(&live.metadata, self.hello).is_some() {
                        self.reclaim(kind, live).await?;
                        return Err(Error::Reclaimed);
                    }
                    self.remember(kind, live);
                }
                created => return self.written(kind, name, created),
            }
        }
        let Some(child) = self.find(kind, name) else {
            let message =
                format!("a {kind:?} named {name} exists and is not this Hello's; delete it, or use another name");
            return Err(Error::Degraded(Problem { reason: "NameTaken", message }));
        };
        if child.satisfies(&desired) {
            return Ok(None);
        }
        // The uid makes the write fail if somebody has replaced the object with their own.
        desired["metadata"]["uid"] = child.uid.as_str().into();
        let updated = self.update(kind, name, &desired).await;
        self.written(kind, name, updated)
    }

    pub async fn delete(&mut self, child: &Child) -> Result<(), Error> {
        let preconditions = Preconditions { uid: Some(child.uid.clone()), resource_version: None };
        let params = DeleteParams::background().preconditions(preconditions);
        match self.api(child.kind).delete(&child.name, &params).await {
            Err(error) if !has_code(&error, 404) => return Err(error.into()),
            _ => self.known.retain(|other| other.uid != child.uid),
        }
        Ok(())
    }

    /// Takes back a restored object, and first the Deployments that came with it, whose names cannot be guessed.
    async fn reclaim(&mut self, kind: Kind, live: Live) -> Result<(), Error> {
        let former = reclaim::former_uid(&live.metadata, self.hello).unwrap_or_default();
        let with_label = ListParams::default().labels(&format!("{IDENTITY_LABEL}={former}"));
        let mut deployments = self.api(Kind::Deployment).list(&with_label).await?.items;
        deployments.retain(|other| {
            other.metadata.uid != live.metadata.uid && reclaim::former_uid(&other.metadata, self.hello).is_some()
        });
        let params = PatchParams { field_manager: Some(NAME.into()), ..PatchParams::default() };
        for (kind, object) in deployments.into_iter().map(|other| (Kind::Deployment, other)).chain([(kind, live)]) {
            let name = object.metadata.name.as_deref().unwrap_or_default();
            let patch = Patch::Merge(reclaim::patch(&object.metadata, self.hello));
            let patched = self.api(kind).patch(name, &params, &patch).await;
            self.written(kind, name, patched)?;
            tracing::info!(?kind, name, namespace = self.hello.namespace(), "took back a restored object");
        }
        Ok(())
    }

    /// An apply that only creates: the API server ignores the resourceVersion of a new object, and no existing
    /// one has this one. Reading first would leave a moment in which to take over somebody else's.
    async fn create(&self, kind: Kind, name: &str, mut desired: Value) -> kube::Result<Live> {
        desired["metadata"]["resourceVersion"] = "1".into();
        self.apply(kind, name, &desired).await
    }

    /// Apply leaves others' additions alone. Two sorts cannot stay, and a merge patch removes them: a list item
    /// that clashes with ours (an edited port is a new item), and a key of the ConfigMap, which would be served.
    async fn update(&self, kind: Kind, name: &str, desired: &Value) -> kube::Result<Live> {
        let mut patch = desired.clone();
        // Others may have added owners of their own.
        patch["metadata"].as_object_mut().map(|metadata| metadata.remove("ownerReferences"));
        match self.apply(kind, name, desired).await {
            Err(error) if has_code(&error, 422) => {}
            Ok(live) if live.data != desired["data"] => {
                for key in live.data.as_object().into_iter().flat_map(|data| data.keys()) {
                    patch["data"][key] = desired["data"][key].clone();
                }
            }
            result => return result,
        }
        let params = PatchParams { field_manager: Some(NAME.into()), ..PatchParams::default() };
        self.api(kind).patch(name, &params, &Patch::Merge(patch)).await?;
        self.apply(kind, name, desired).await
    }

    async fn apply(&self, kind: Kind, name: &str, desired: &Value) -> kube::Result<Live> {
        self.api(kind).patch(name, &PatchParams::apply(NAME).force(), &Patch::Apply(desired)).await
    }

    fn written(&mut self, kind: Kind, name: &str, result: kube::Result<Live>) -> Result<Option<String>, Error> {
        let mut live = result.map_err(|error| match &error {
            kube::Error::Api(status) if matches!(status.code, 400 | 403 | 413 | 422) => {
                let message = format!("the cluster refused the {kind:?} {name}: {}", status.message);
                Error::Degraded(Problem { reason: "Refused", message })
            }
            _ => error.into(),
        })?;
        tracing::debug!(?kind, name, "applied");
        let version = live.metadata.resource_version.take();
        self.remember(kind, live);
        Ok(version)
    }

    fn remember(&mut self, kind: Kind, live: Live) {
        let child = Child::new(kind, live);
        self.known.retain(|other| other.kind != kind || other.name != child.name);
        if child.is_owned_by(self.hello.uid()) {
            self.known.push(Arc::new(child));
        }
    }

    fn api(&self, kind: Kind) -> Api<Live> {
        Api::namespaced_with(self.client.clone(), self.hello.namespace(), &kind.resource())
    }
}
