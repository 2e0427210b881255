//! One pass over one Hello.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use hello_api::v1::{HelloSpec, StringMap};
use hello_api::{GREETING_ANNOTATION, IDENTITY_LABEL, Policy, validation};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ListParams, Patch, PatchParams};
use kube::core::PartialObjectMeta;
use kube::runtime::controller::Action;
use kube::{Api, ResourceExt};
use serde_json::json;

use super::apply::{Children, Error};
use super::cache::Cache;
use super::child::Kind;
use super::desired::{Desired, EchoArgs};
use super::hello::Hello;
use super::metrics::ReconcileMetrics;
use super::status::{self, Problem, Progress};
use super::{NAME, events, has_code};

/// A connection that hangs must not hold a worker for ever.
const PASS_LIMIT: Duration = Duration::from_secs(60);
/// A kubelet must learn of the new ConfigMap before it learns of the annotation; they come by separate watches.
const KUBELET_HEAD_START: Duration = Duration::from_millis(250);
const PODS_AT_ONCE: usize = 8;

pub(super) struct Reconciler {
    pub client: kube::Client,
    pub cache: Cache,
    policy: Policy,
    echo: EchoArgs,
    metrics: ReconcileMetrics,
    /// By Hello uid, the ConfigMap version that its pods have not been told of yet. If the controller stops
    /// before it tells them, the kubelet's own refresh brings the greeting within two minutes.
    untold: Mutex<HashMap<String, String>>,
}

impl Reconciler {
    pub fn new(client: kube::Client, policy: Policy, echo: EchoArgs, metrics: ReconcileMetrics) -> Self {
        Self { client, cache: Cache::default(), policy, echo, metrics, untold: Mutex::default() }
    }

    /// Makes a pass, and says when to make the next. A settled Hello has none until something changes.
    pub async fn run(&self, hello: &Hello) -> Result<Action, Infallible> {
        let start = Instant::now();
        let result = tokio::time::timeout(PASS_LIMIT, self.pass(hello)).await.unwrap_or(Err(Error::TimedOut));
        self.metrics.record(result.is_ok(), start.elapsed());
        let Err(error) = result else {
            hello.forget_failures();
            return Ok(Action::await_change());
        };
        let pause = hello.back_off();
        let (namespace, name, error) = (hello.namespace(), hello.name(), error.to_string());
        // With no parent, since kube's span would say the name again at length.
        tracing::warn!(parent: None, namespace, name, error, "trying again in {pause:?}");
        Ok(Action::requeue(pause))
    }

    pub fn forget(&self, hello: &Hello) {
        self.untold().remove(hello.uid());
    }

    async fn pass(&self, hello: &Hello) -> Result<(), Error> {
        // The garbage collector removes its objects, by their owner references.
        if hello.metadata.deletion_timestamp.is_some() {
            return Ok(());
        }
        let mut children = Children::new(&self.client, hello, self.cache.children_of(hello.uid()));
        let spec = match self.valid_spec(hello) {
            Ok(spec) => spec,
            // Only an edit can help, so there is no retry.
            Err(problem) => return self.report(hello, &children, &Err(problem)).await,
        };
        let outcome = loop {
            match self.converge(hello, &Desired::new(hello, spec), &mut children).await {
                Ok(progress) => break Ok(progress),
                Err(Error::Degraded(problem)) => break Err(problem),
                Err(Error::Reclaimed) => {}
                Err(error) => return Err(error),
            }
        };
        self.report(hello, &children, &outcome).await?;
        outcome.map(drop).map_err(Error::Degraded)
    }

    /// Objects can be stored while admission is absent, so its rules are applied here again.
    fn valid_spec<'a>(&self, hello: &'a Hello) -> Result<&'a HelloSpec, Problem> {
        let spec = hello.spec.as_ref().map_err(|faults| Problem::invalid(faults))?;
        let faults = validation::faults(spec, &self.policy);
        if faults.is_empty() { Ok(spec) } else { Err(Problem::invalid(&faults)) }
    }

    async fn converge(
        &self,
        hello: &Hello,
        desired: &Desired<'_>,
        children: &mut Children<'_>,
    ) -> Result<Progress, Error> {
        // The ConfigMap comes first: if its name is taken, no pod of ours may serve what is in it.
        let written = children.ensure(Kind::ConfigMap, desired.config_map()).await?;
        if let Some(version) = written
            && children.deployments().next().is_some()
        {
            self.untold().insert(hello.uid().into(), version);
        }

        let name = deployment_name(hello, desired, children).await?;
        children.ensure(Kind::Deployment, desired.deployment(&name, &self.echo)).await?;
        let (current, older): (Vec<_>, Vec<_>) = children.deployments().cloned().partition(|child| child.name == name);
        let rollout = current.first().map(|current| &current.rollout);
        if rollout.is_some_and(|rollout| rollout.available >= desired.replicas()) {
            for old in older.iter().filter(|old| !old.deleting) {
                children.delete(old).await?;
            }
        }

        let selector = common_selector(desired, children);
        children.ensure(Kind::Service, desired.service(&selector)).await?;
        self.tell_pods(hello).await?;

        Ok(Progress {
            wanted: desired.replicas(),
            complete: rollout.is_some_and(|rollout| rollout.is_complete(desired.replicas())),
            replacing: children.deployments().count() > 1,
            stuck: rollout.filter(|rollout| rollout.observed).and_then(|rollout| rollout.stuck.clone()),
            selector,
            url: desired.url(),
        })
    }

    /// Any change to a pod makes its kubelet refresh the mounted ConfigMap at once, and restarts nothing.
    async fn tell_pods(&self, hello: &Hello) -> Result<(), Error> {
        let Some(version) = self.untold().get(hello.uid()).cloned() else { return Ok(()) };
        let pods = &Api::<PartialObjectMeta<Pod>>::namespaced(self.client.clone(), hello.namespace());
        let listed = pods.list(&ListParams::default().labels(&format!("{IDENTITY_LABEL}={}", hello.uid()))).await?;
        if !listed.items.is_empty() {
            tokio::time::sleep(KUBELET_HEAD_START).await;
        }
        let patch = &Patch::Merge(json!({"metadata": {"annotations": {GREETING_ANNOTATION: version}}}));
        let params = &PatchParams { field_manager: Some(NAME.into()), ..PatchParams::default() };
        let annotate = |pod: PartialObjectMeta<Pod>| async move {
            match pods.patch(&pod.name_any(), params, patch).await {
                Err(error) if !has_code(&error, 404) => Err(error),
                _ => Ok(()),
            }
        };
        stream::iter(listed.items).map(Ok).try_for_each_concurrent(PODS_AT_ONCE, annotate).await?;
        self.forget(hello);
        Ok(())
    }

    async fn report(
        &self,
        hello: &Hello,
        children: &Children<'_>,
        outcome: &Result<Progress, Problem>,
    ) -> Result<(), Error> {
        let status = status::next(hello, children.deployments().map(|child| &child.rollout), outcome);
        if status == hello.status {
            return Ok(());
        }
        // A merge patch, since apply fails on an object that does not fit its schema. The resourceVersion keeps a
        // pass over a stale copy from repeating a transition and its Event.
        let mut patch = json!({"metadata": {"resourceVersion": hello.metadata.resource_version}, "status": status});
        patch["status"]["selector"] = json!(status.selector);
        patch["status"]["url"] = json!(status.url);
        let params = PatchParams { field_manager: Some(NAME.into()), ..PatchParams::default() };
        let hellos = Api::<Hello>::namespaced(self.client.clone(), hello.namespace());
        match hellos.patch_status(hello.name(), &params, &Patch::Merge(patch)).await {
            Ok(_) => events::announce(&self.client, hello, &status).await,
            // The change that we have not seen yet will bring another pass.
            Err(error) if has_code(&error, 409) || has_code(&error, 404) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    fn untold(&self) -> MutexGuard<'_, HashMap<String, String>> {
        self.untold.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The Deployment that has the desired selector; failing that the plain name, unless an older one holds it.
async fn deployment_name(hello: &Hello, desired: &Desired<'_>, children: &mut Children<'_>) -> Result<String, Error> {
    let selector = desired.selector();
    let matching = |children: &Children<'_>| {
        children.deployments().filter(|child| child.selects(&selector)).map(|child| child.name.clone()).min()
    };
    // Only a Hello that has been edited can have an older selector, or a Deployment under the second name.
    if matching(children).is_none() && hello.metadata.generation > Some(1) {
        children.look_up(Kind::Deployment, &desired.name).await?;
        children.look_up(Kind::Deployment, &desired.second_name()).await?;
    }
    Ok(matching(children).unwrap_or_else(|| match children.find(Kind::Deployment, &desired.name) {
        Some(_) => desired.second_name(),
        None => desired.name.clone(),
    }))
}

/// What all the Deployments' selectors share, so that the Service keeps the old pods until they are replaced.
fn common_selector(desired: &Desired<'_>, children: &Children<'_>) -> StringMap {
    let mut selector = desired.selector();
    // Restored pods carry the Hello's former uid, so no selector covers them and the new ones. They serve until replaced.
    let identity = (IDENTITY_LABEL.to_owned(), selector[IDENTITY_LABEL].clone());
    let serving_restored =
        children.deployments().find(|child| child.rollout.available > 0 && !child.selector.contains(&identity));
    if let Some(restored) = serving_restored.filter(|restored| !restored.deleting) {
        return restored.selector.iter().cloned().collect();
    }
    for deployment in children.deployments() {
        selector
            .retain(|key, value| key == IDENTITY_LABEL || deployment.selector.contains(&(key.clone(), value.clone())));
    }
    selector
}
