//! Writing one object, with a warning where it cannot be done and a pause where it would be undone.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;

use serde_json::Value;

use super::contention::{self, Contention};
use super::mirror::Mirror;
use super::target::Target;
use crate::cluster::api::MANAGER;
use crate::cluster::{Api, ClusterError, definition};

pub(super) struct Writer {
    api: Api,
    pub mirror: Mirror,
    contention: Contention,
    /// By path and topic, the warning that was last logged.
    warnings: HashMap<(String, &'static str), String>,
}

impl Writer {
    pub fn new(api: Api) -> Self {
        Self { mirror: Mirror::new(api.clone()), api, contention: Contention::default(), warnings: HashMap::new() }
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
