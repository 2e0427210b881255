//! Steady reads and writes of Things in one version, counting every call that fails and every field that is lost.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Resource, client_for};

/// Writes are slow on a busy machine, so the readers keep the rate up.
const READERS: usize = 4;
const PERIOD: Duration = Duration::from_millis(125);
const LEAST_RATE: f64 = 20.0;

/// Runs on a thread of its own, so that the test may block on commands.
pub struct Callers {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<(usize, Vec<String>)>>,
    api_version: String,
    start: Instant,
}

impl Callers {
    /// Keeps editing the field `edited` of an object that exists. Its other fields must stay as they are in `object`,
    /// and a `size` of 50 must always be refused.
    pub fn start(kubeconfig: &Path, namespace: &str, object: Value, edited: &'static str) -> Self {
        let (kubeconfig, namespace) = (kubeconfig.to_owned(), namespace.to_owned());
        let (stop, api_version) = (Arc::new(AtomicBool::new(false)), object["apiVersion"].as_str().unwrap().to_owned());
        let (stopped, version) = (stop.clone(), api_version.clone());
        let thread = std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let things = Resource::new(client_for(&kubeconfig), &version, "things").namespace(&namespace);
                let callers = (0..=READERS).map(|caller| call(&things, &object, edited, caller == 0, &stopped));
                let (calls, failures): (Vec<_>, Vec<_>) = futures::future::join_all(callers).await.into_iter().unzip();
                (calls.into_iter().sum(), failures.concat())
            })
        });
        Self { stop, thread: Some(thread), api_version, start: Instant::now() }
    }

    /// Stops, and insists that no call failed.
    pub fn assert_unbroken(mut self) {
        self.stop.store(true, Ordering::Relaxed);
        let (calls, failures) = self.thread.take().unwrap().join().unwrap();
        let seconds = self.start.elapsed().as_secs_f64();
        println!("{}: {} of {calls} calls failed in {seconds:.0} s", self.api_version, failures.len());
        assert!(failures.is_empty(), "{failures:#?}");
        assert!(calls as f64 >= LEAST_RATE * seconds, "too few calls to tell");
    }
}

impl Drop for Callers {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}

async fn call(
    things: &Resource,
    object: &Value,
    edited: &str,
    writes: bool,
    stop: &AtomicBool,
) -> (usize, Vec<String>) {
    let (name, mut calls, mut failures) = (object["metadata"]["name"].as_str().unwrap(), 0, Vec::new());
    let mut ticks = tokio::time::interval(PERIOD);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    while !stop.load(Ordering::Relaxed) {
        ticks.tick().await;
        calls += 1;
        let mut expected = object["spec"].clone();
        expected[edited] = calls.to_string().into();
        let is_invalid = writes && calls % 3 == 0;
        let answer = match writes {
            true if is_invalid => things.patch(name, &json!({"spec": {"size": 50}})).await,
            // Like `kubectl replace`, it drops the annotations that hold the other version's fields.
            true => things.patch(name, &json!({"metadata": {"annotations": null}, "spec": expected})).await,
            false => things.get(name).await,
        };
        let is_right = match &answer {
            Err(reply) => is_invalid && reply.fields() == ["spec.size"],
            Ok(thing) if writes => !is_invalid && thing["spec"] == expected,
            Ok(thing) => {
                expected[edited] = thing["spec"][edited].clone();
                thing["spec"] == expected
            }
        };
        failures.extend((!is_right).then(|| format!("{:?}: {answer:?}", std::time::UNIX_EPOCH.elapsed())));
    }
    (calls, failures)
}
