//! Copies of the objects that registration reads, each fetched again only when a watch says that it has changed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use kube::ResourceExt;
use kube::runtime::watcher::{self, Event};
use serde_json::Value;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use crate::cluster::{Api, ClusterError};
use crate::panics::lock;

/// While a watch fails, as it does without the right to list, objects are read about this often each.
const POLL: Duration = Duration::from_secs(2);
const SLOWEST_POLL: Duration = Duration::from_secs(30);

/// Each watched object's resourceVersion, by name; `None` while the watch is not running.
type Versions = Arc<Mutex<Option<HashMap<String, String>>>>;

pub(super) struct Mirror {
    api: Api,
    /// One for each collection, so that the number of connections does not grow with the number of CRDs.
    watches: HashMap<String, Watch>,
    objects: HashMap<String, Option<Value>>,
    changed: Arc<Notify>,
}

struct Watch {
    names: BTreeSet<String>,
    versions: Versions,
    _task: AbortOnDropHandle<()>,
}

impl Mirror {
    pub fn new(api: Api) -> Self {
        Self { api, watches: HashMap::new(), objects: HashMap::new(), changed: Arc::default() }
    }

    /// Watches the objects at these paths, and no others.
    pub fn follow(&mut self, paths: &[String]) {
        let mut collections: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
        for (collection, name) in paths.iter().filter_map(|path| path.rsplit_once('/')) {
            collections.entry(collection).or_default().insert(name.to_owned());
        }
        self.objects.retain(|path, _| paths.contains(path));
        self.watches.retain(|collection, watch| collections.get(&**collection) == Some(&watch.names));
        for (collection, names) in collections {
            self.watches.entry(collection.to_owned()).or_insert_with(|| {
                let (api, changed, versions) = (self.api.clone(), self.changed.clone(), Versions::default());
                let task = watch(api, collection.to_owned(), names.clone(), versions.clone(), changed);
                Watch { names, versions, _task: AbortOnDropHandle::new(tokio::spawn(task)) }
            });
        }
    }

    pub async fn get(&mut self, path: &str) -> Result<Option<Value>, ClusterError> {
        if let Some(copy) = self.objects.get(path).filter(|copy| self.is_current(path, copy.as_ref())) {
            return Ok(copy.clone());
        }
        let object = self.api.get_opt(path).await?;
        self.objects.insert(path.to_owned(), object.clone());
        Ok(object)
    }

    /// Makes the next [`get`](Self::get) ask the API server, whatever the watch has told so far.
    pub fn forget(&mut self, path: &str) {
        self.objects.remove(path);
    }

    /// Resolves when an object may have changed.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    fn is_current(&self, path: &str, copy: Option<&Value>) -> bool {
        let (collection, name) = path.rsplit_once('/').unwrap_or_default();
        let Some(watch) = self.watches.get(collection) else { return false };
        let copied = copy.and_then(|copy| copy["metadata"]["resourceVersion"].as_str());
        let versions = lock(&watch.versions);
        versions.as_ref().is_some_and(|versions| versions.get(name).map(String::as_str) == copied)
    }
}

async fn watch(api: Api, collection: String, names: BTreeSet<String>, versions: Versions, changed: Arc<Notify>) {
    let mut config = watcher::Config::default().page_size(100);
    // RBAC's `resourceNames` allows a list or a watch only with this selector.
    if let (Some(only), 1) = (names.first(), names.len()) {
        config = config.fields(&format!("metadata.name={only}"));
    }
    let publish = |known| {
        *lock(&versions) = known;
        changed.notify_one();
    };
    loop {
        let mut events = pin!(watcher::watcher(api.metadata(&collection), config.clone()));
        let mut known = HashMap::new();
        while let Some(event) = events.next().await {
            let Ok(event) = event.inspect_err(|error| tracing::debug!(%error, collection, "a watch failed")) else {
                break;
            };
            let is_listing = matches!(event, Event::Init | Event::InitApply(_));
            match event {
                Event::Init => known.clear(),
                Event::InitDone => {}
                Event::InitApply(object) | Event::Apply(object) if names.contains(&object.name_any()) => {
                    known.insert(object.name_any(), object.resource_version().unwrap_or_default());
                }
                Event::Delete(object) if names.contains(&object.name_any()) => drop(known.remove(&object.name_any())),
                _ => continue,
            }
            if !is_listing {
                publish(Some(known.clone()));
            }
        }
        publish(None);
        tokio::time::sleep(SLOWEST_POLL.min(POLL * names.len().try_into().unwrap_or(u32::MAX))).await;
    }
}
