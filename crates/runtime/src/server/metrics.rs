use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;
use axum::routing::get;
use http::header::CONTENT_TYPE;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::registry::{Metric, Registry};

/// A program's Prometheus metrics. Clones share one registry.
#[derive(Clone, Debug, Default)]
pub struct Metrics(Arc<Mutex<Vec<Entry>>>);

#[derive(Debug)]
struct Entry {
    name: String,
    help: String,
    metric: Box<dyn Metric>,
}

/// Shows a [`Metrics`] in a [`Registry`], which can hold no other registry that is still being added to.
#[derive(Debug)]
struct View(Metrics);

impl Metrics {
    /// An empty registry.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a metric. A counter's name gets `_total` appended.
    pub fn register(&self, name: &str, help: &str, metric: impl Metric) {
        self.entries().push(Entry { name: name.into(), help: format!("{help}."), metric: Box::new(metric) });
    }

    /// Shows these metrics in a registry of your own, those that are registered later too.
    pub fn add_to(&self, registry: &mut Registry) {
        registry.register_collector(Box::new(View(self.clone())));
    }

    /// Every metric, as OpenMetrics text.
    pub fn render(&self) -> String {
        let (mut text, mut registry) = (String::new(), Registry::default());
        self.add_to(&mut registry);
        prometheus_client::encoding::text::encode(&mut text, &registry).expect("writing to a String cannot fail");
        text
    }

    /// `/metrics`.
    pub fn router(&self) -> Router {
        const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
        let metrics = self.clone();
        Router::new().route("/metrics", get(move || async move { ([(CONTENT_TYPE, OPEN_METRICS)], metrics.render()) }))
    }

    fn entries(&self) -> MutexGuard<'_, Vec<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Collector for View {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        let entries = self.0.entries();
        entries.iter().filter(|entry| !entry.metric.is_empty()).try_for_each(|Entry { name, help, metric }| {
            metric.encode(encoder.encode_descriptor(name, help, None, metric.metric_type())?)
        })
    }
}
