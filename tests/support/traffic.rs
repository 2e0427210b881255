//! Steady reads and writes of Hellos in both versions, counting every call that fails.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde_json::json;

use super::{Resource, client_for, hello_object};

/// Writes are slow on a busy machine, so most callers only read, which keeps the rate up.
const WRITERS: usize = 3;
const CALLERS: usize = 8;
/// Each caller makes two calls in this time: up to 80 calls a second in all.
const PERIOD: Duration = Duration::from_millis(200);

/// Runs on a thread of its own, so that the test may block on commands.
pub struct Traffic {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<Tally>>,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub calls: usize,
    pub failures: Vec<String>,
    pub seconds: f64,
}

impl Traffic {
    pub async fn start(kubeconfig: &Path, namespace: &str) -> Self {
        Self::with_callers(kubeconfig, namespace, CALLERS).await
    }

    /// With more callers, all of which read, for a higher rate.
    pub async fn with_callers(kubeconfig: &Path, namespace: &str, callers: usize) -> Self {
        let (kubeconfig, namespace) = (kubeconfig.to_owned(), namespace.to_owned());
        let hellos = move || Resource::new(client_for(&kubeconfig), "examples.com/v1", "hellos").namespace(&namespace);
        for caller in 0..WRITERS {
            let spec = json!({"replicas": 0, "service": {"port": 8080}});
            hellos().apply(&hello_object("v1", &format!("traffic-{caller}"), spec)).await.unwrap();
        }
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = stop.clone();
        let thread = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                let (start, hellos) = (Instant::now(), hellos());
                let all = futures::future::join_all((0..callers).map(|caller| call(&hellos, caller, &stopped))).await;
                Tally {
                    calls: all.iter().map(|tally| tally.calls).sum(),
                    failures: all.into_iter().flat_map(|tally| tally.failures).collect(),
                    seconds: start.elapsed().as_secs_f64(),
                }
            })
        });
        Self { stop, thread: Some(thread) }
    }

    pub fn finish(mut self) -> Tally {
        self.stop.store(true, Ordering::Relaxed);
        self.thread.take().unwrap().join().unwrap()
    }

    /// Stops, and insists that no call failed.
    #[track_caller]
    pub fn assert_unbroken(self, across: &str) -> Tally {
        let tally = self.finish();
        println!("{across}: {} of {} calls failed in {:.0} s", tally.failures.len(), tally.calls, tally.seconds);
        assert!(tally.calls > 0 && tally.failures.is_empty(), "across {across}: {:#?}", tally.failures);
        tally
    }
}

impl Drop for Traffic {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}

/// Writes or reads through one version, then reads through the other. A lost edit or a lost v1 field counts as a failure.
async fn call(hellos: &Resource, caller: usize, stop: &AtomicBool) -> Tally {
    let (name, mut tally) = (format!("traffic-{}", caller % WRITERS), Tally::default());
    let mut versions = [hellos.clone(), hellos.version("v1alpha1")];
    let mut ticks = tokio::time::interval(PERIOD);
    while !stop.load(Ordering::Relaxed) {
        ticks.tick().await;
        versions.reverse();
        let count = json!(tally.calls.to_string());
        let (edit, writes) = (json!({"metadata": {"annotations": {"count": count}}}), caller < WRITERS);
        let first = if writes { versions[0].patch(&name, &edit).await } else { versions[0].get(&name).await };
        let second = versions[1].get(&name).await;
        tally.calls += 2;
        for answer in [&first, &second] {
            tally.failures.extend(match answer {
                Err(reply) => Some(format!("{} {}", reply.code, reply.message())),
                Ok(hello) => {
                    let lost_edit = writes && first.is_ok() && hello["metadata"]["annotations"]["count"] != count;
                    let lost_field =
                        hello["apiVersion"] == "examples.com/v1" && hello["spec"]["service"]["port"] != 8080;
                    (lost_edit || lost_field).then(|| format!("wrong answer: {hello}"))
                }
            });
        }
    }
    tally
}
