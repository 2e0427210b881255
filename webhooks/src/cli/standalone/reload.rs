//! Keeps a server's webhooks in step with its files.
//!
//! It polls. A mounted ConfigMap changes by swapping a link above its files, which notifications on them would miss.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, SystemTime};

use crdhook_manifest::{Diagnostic, real_paths};
use crdhook_rules::Loader;
use crdhook_runtime::server::Webhooks;

use super::Sources;
use crate::Webhook;

const INTERVAL: Duration = Duration::from_millis(500);

/// The real path of every file, with its size and time of change.
type Stamps = BTreeMap<PathBuf, (u64, Option<SystemTime>)>;

struct Watcher {
    sources: Sources,
    /// The CRD files that the rules name.
    named: Vec<PathBuf>,
}

/// Loads the webhooks, and replaces them whenever the files change and still load.
pub(super) fn follow(sources: Sources) -> Result<Webhooks, Diagnostic> {
    // A pipe cannot be read twice.
    let rereadable = sources.paths().all(|path| path.is_file() || path.is_dir());
    let mut watcher = Watcher { sources, named: Vec::new() };
    let before = watcher.stamps();
    let webhooks = Webhooks::new(watcher.load()?);
    // What was read just now must be compared with how it was before the reading.
    let loaded = watcher.stamps().into_iter().chain(before).collect();
    if rereadable {
        let webhooks = webhooks.clone();
        thread::spawn(move || watcher.watch(&webhooks, loaded));
    }
    Ok(webhooks)
}

impl Watcher {
    fn watch(&mut self, webhooks: &Webhooks, mut loaded: Stamps) {
        let mut previous = loaded.clone();
        loop {
            thread::sleep(INTERVAL);
            let now = self.stamps();
            // Half a rules file can be a valid one, so the files must first lie still for a while.
            if now != loaded && now == previous {
                let outcome = self.load();
                if self.stamps() == now {
                    loaded = now.clone();
                    match outcome {
                        Ok(new) => {
                            tracing::info!(crds = new.len(), "reloaded the rules");
                            webhooks.replace(new);
                        }
                        Err(mistake) => tracing::error!(
                            file = mistake.file(),
                            line = mistake.line(),
                            error = mistake.message(),
                            help = mistake.help(),
                            "the changed rules do not load; keeping the last good set"
                        ),
                    }
                }
            }
            previous = now;
        }
    }

    fn load(&mut self) -> Result<Vec<Webhook>, Diagnostic> {
        let mut loader = Loader::default();
        let outcome = loader.load(&self.sources.rules, &self.sources.crds);
        loader.warnings.iter().for_each(super::show);
        self.named = loader.named_files;
        outcome
    }

    /// Only of files that are read: a log in the same folder must not keep them from ever lying still.
    fn stamps(&self) -> Stamps {
        let stamp = |path: PathBuf| {
            let metadata = path.metadata().ok()?;
            Some((path, (metadata.len(), metadata.modified().ok())))
        };
        real_paths(&Vec::from_iter(self.sources.paths().chain(&self.named).cloned()))
            .into_iter()
            .filter_map(stamp)
            .collect()
    }
}
