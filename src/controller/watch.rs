//! The watches, which keep the caches current and queue the Hellos that need a pass.

use std::fmt::Debug;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use futures::channel::mpsc::UnboundedSender;
use hello_api::IDENTITY_LABEL;
use kube::Api;
use kube::runtime::reflector::ObjectRef;
use kube::runtime::reflector::store::Writer;
use kube::runtime::watcher::{self, Event, watcher};
use serde::de::DeserializeOwned;

use super::child::{Child, Kind, Live};
use super::hello::Hello;
use super::reconcile::Reconciler;

type Queue = UnboundedSender<ObjectRef<Hello>>;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// Short, because at an install the CRD comes a moment after the controller.
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

pub(super) async fn hellos(reconciler: &Reconciler, namespace: Option<&str>, mut writer: Writer<Hello>, queue: &Queue) {
    let store = writer.as_reader();
    let enqueue = |hello: &Hello| queue.unbounded_send(ObjectRef::new(hello.name()).within(hello.namespace())).ok();
    let client = || reconciler.client.clone();
    let api = namespace.map_or_else(|| Api::all(client()), |namespace| Api::namespaced(client(), namespace));
    follow(api, watcher::Config::default(), |event| {
        writer.apply_watcher_event(&event);
        match event {
            Event::Apply(hello) => drop(enqueue(&hello)),
            Event::Delete(hello) => reconciler.forget(&hello),
            // Only now does the store show what was listed.
            Event::InitDone => {
                tracing::info!(namespace, hellos = store.len(), "reconciling");
                store.state().iter().for_each(|hello| _ = enqueue(hello));
            }
            Event::Init | Event::InitApply(_) => {}
        }
    })
    .await;
}

/// Watches only the objects that carry our label.
pub(super) async fn children(reconciler: &Reconciler, namespace: Option<&str>, kind: Kind, queue: &Queue) {
    let cache = &reconciler.cache;
    let api = match namespace {
        Some(namespace) => Api::<Live>::namespaced_with(reconciler.client.clone(), namespace, &kind.resource()),
        None => Api::all_with(reconciler.client.clone(), &kind.resource()),
    };
    follow(api, watcher::Config::default().labels(IDENTITY_LABEL), |event| {
        let affected = match event {
            Event::Apply(mut live) | Event::InitApply(mut live) => {
                cache.insert(live.metadata.namespace.take().unwrap_or_default(), Child::new(kind, live)).collect()
            }
            Event::Delete(live) => live.metadata.uid.and_then(|uid| cache.remove(&uid)).into_iter().collect(),
            Event::Init => return cache.begin_listing(kind),
            Event::InitDone => cache.end_listing(kind),
        };
        // The first listing is followed by a pass over every Hello anyway.
        if cache.is_listed(kind) {
            for (namespace, name) in affected {
                queue.unbounded_send(ObjectRef::new(&name).within(&namespace)).ok();
            }
        }
    })
    .await;
}

/// Lists and watches for ever, through any failure.
async fn follow<K>(api: Api<K>, config: watcher::Config, mut handle: impl FnMut(Event<K>))
where
    K: kube::Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let resource = api.resource_url().to_owned();
    let mut events = pin!(watcher(api, config));
    let mut pause = FIRST_PAUSE;
    while let Some(event) = events.next().await {
        match event {
            Ok(event) => {
                if matches!(event, Event::InitDone | Event::Apply(_) | Event::Delete(_)) {
                    pause = FIRST_PAUSE;
                }
                handle(event);
                tokio::task::coop::consume_budget().await;
            }
            Err(error) => {
                let error = match &error {
                    watcher::Error::InitialListFailed(cause)
                    | watcher::Error::WatchStartFailed(cause)
                    | watcher::Error::WatchFailed(cause) => super::describe(cause),
                    watcher::Error::WatchError(status) => status.message.clone(),
                    other => other.to_string(),
                };
                tracing::warn!(resource, error, "cannot watch; trying again");
                tokio::time::sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        }
    }
}
