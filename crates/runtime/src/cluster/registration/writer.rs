//! Writing one object, with a warning where it cannot be done and a pause where it would be undone.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;

use serde_json::Value;

use super::SETTLE;
use super::contention::{self, Contention};
use super::mirror::Mirror;
use super::target::{Kind, Target};
use crate::cluster::api::MANAGER;
use crate::cluster::{Api, ClusterError, definition};

/// On a webhook configuration, the resourceVersion of the change that [`Writer::confirm`] has followed up.
const CONFIRMED: &str = "crdhook.dev/confirmed";

pub(super) struct Writer {
    api: Api,
    pub mirror: Mirror,
    contention: Contention,
    /// By path, when each webhook configuration was changed that has not been confirmed since.
    unconfirmed: HashMap<String, Instant>,
    /// By path and topic, the warning that was last logged.
    warnings: HashMap<(String, &'static str), String>,
}

impl Writer {
    pub fn new(api: Api) -> Self {
        let (contention, unconfirmed, warnings) = Default::default();
        Self { mirror: Mirror::new(api.clone()), api, contention, unconfirmed, warnings }
    }

    /// Stores the object and notes it in the target. Says whether it did, as opposed to backing off.
    pub async fn write(&mut self, target: &mut Target, object: &Value, deed: &str) -> Result<bool, ClusterError> {
        let mut hasher = DefaultHasher::new();
        [&object["spec"], &object["webhooks"]].hash(&mut hasher);
        let digest = hasher.finish();
        if self.contention.must_wait(&target.path, digest, Instant::now()) {
            let rival = contention::rival(target.live.as_ref().unwrap_or(&Value::Null));
            let warning = format!("{rival} keeps undoing our writes, so they are repeated ever less often; stop it");
            self.warn_once(&target.path, "contention", Some(warning));
            return Ok(false);
        }
        self.mirror.forget(&target.path);
        let stored = match &target.live {
            None => self.api.create(&target.path, MANAGER, object).await?,
            Some(_) => self.api.replace(&target.path, object).await?,
        };
        if stored["metadata"]["resourceVersion"] != object["metadata"]["resourceVersion"] {
            self.contention.record(&target.path, digest, Instant::now());
            if matches!(target.kind, Kind::Configuration { .. }) {
                self.unconfirmed.insert(target.path.clone(), Instant::now());
            }
            tracing::info!(object = target.path, "{deed}");
        }
        let is_injected = |object: &Value, key| !definition::annotation(object, key).is_empty();
        for key in definition::INJECTORS {
            if target.live.as_ref().is_some_and(|live| is_injected(live, key)) && !is_injected(&stored, key) {
                tracing::warn!(object = target.path, "removed the annotation {key}: this webhook writes the caBundle");
            }
        }
        target.live = Some(stored);
        Ok(true)
    }

    /// Annotates each webhook configuration a moment after it has changed.
    ///
    /// If a change arrives while the API server is loading the configurations, it can cache the one from before, with the
    /// old hooks and caBundle, until the next write to it. Whichever of our two writes it has then, the hooks are right.
    pub async fn confirm(&mut self, targets: &mut [Target]) -> Result<(), ClusterError> {
        self.unconfirmed.retain(|path, _| targets.iter().any(|it| it.path == *path && it.live.is_some()));
        for Target { path, live, .. } in targets {
            let is_due = self.unconfirmed.get(path).is_some_and(|changed| changed.elapsed() >= SETTLE);
            let Some(mut object) = live.as_ref().filter(|_| is_due).cloned() else { continue };
            object["metadata"]["annotations"][CONFIRMED] = object["metadata"]["resourceVersion"].clone();
            self.mirror.forget(path);
            *live = Some(self.api.replace(path, &object).await?);
            self.unconfirmed.remove(path);
        }
        Ok(())
    }

    pub fn is_confirmed(&self) -> bool {
        self.unconfirmed.is_empty()
    }

    /// Logs a warning unless it is the last one on that topic. `None` says that the matter is over.
    pub fn warn_once(&mut self, path: &str, topic: &'static str, warning: Option<String>) {
        let key = (path.to_owned(), topic);
        match warning {
            Some(warning) if self.warnings.get(&key) != Some(&warning) => {
                tracing::warn!(object = path, "{warning}");
                self.warnings.insert(key, warning);
            }
            Some(_) => {}
            None => drop(self.warnings.remove(&key)),
        }
    }
}
