//! Metrics under controller-runtime's names, so that existing dashboards work.

use std::time::Duration;

use crdhook::server::Metrics;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;

const CONTROLLER: (&str, &str) = ("controller", "hello");
const SECONDS: [f64; 13] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0];

type Labels = Vec<(&'static str, &'static str)>;

#[derive(Clone)]
pub(super) struct ReconcileMetrics {
    succeeded: Counter,
    failed: Counter,
    errors: Counter,
    time: Histogram,
}

impl ReconcileMetrics {
    pub fn register(registry: &Metrics) -> Self {
        let passes = Family::<Labels, Counter>::default();
        let errors = Family::<Labels, Counter>::default();
        let time = Family::<Labels, Histogram>::new_with_constructor(|| Histogram::new(SECONDS));
        let metrics = Self {
            succeeded: passes.get_or_create_owned(&vec![CONTROLLER, ("result", "success")]),
            failed: passes.get_or_create_owned(&vec![CONTROLLER, ("result", "error")]),
            errors: errors.get_or_create_owned(&vec![CONTROLLER]),
            time: time.get_or_create_owned(&vec![CONTROLLER]),
        };
        registry.register("controller_runtime_reconcile", "Passes over a Hello, by result", passes);
        registry.register("controller_runtime_reconcile_errors", "Passes that failed and will be tried again", errors);
        registry.register("controller_runtime_reconcile_time_seconds", "The length of a pass", time);
        metrics
    }

    pub fn record(&self, succeeded: bool, time: Duration) {
        if succeeded {
            self.succeeded.inc();
        } else {
            self.failed.inc();
            self.errors.inc();
        }
        self.time.observe(time.as_secs_f64());
    }
}
