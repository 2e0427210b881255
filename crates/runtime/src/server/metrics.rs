use std::sync::{Arc, Mutex};

use axum::Router;
use axum::routing::get;
use http::header::CONTENT_TYPE;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::registry::{Metric, Registry};

use crate::panics::lock;

/// A program's Prometheus metrics. Clones share one registry.
#[derive(Clone, Debug, Default)]
pub struct Metrics {
    entries: Arc<Mutex<Vec<Entry>>>,
    /// Whether only authorised callers see what this handle renders.
    is_secure: bool,
}

#[derive(Debug)]
struct Entry {
    name: String,
    help: String,
    metric: Box<dyn Metric>,
    /// The same metric with users' names, which authorised callers get instead.
    by_user: Option<Box<dyn Metric>>,
}

impl Metrics {
    /// An empty registry.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a metric. A counter's name gets `_total` appended.
    pub fn register(&self, name: &str, help: &str, metric: impl Metric) {
        self.push(name, help, Box::new(metric), None);
    }

    /// Adds a metric, and gives it back for updating.
    pub(crate) fn registered<M: Metric + Clone>(&self, name: &str, help: &str, metric: M) -> M {
        self.register(name, help, metric.clone());
        metric
    }

    /// The same for one that needs no settings.
    pub(crate) fn new_metric<M: Metric + Clone + Default>(&self, name: &str, help: &str) -> M {
        self.registered(name, help, M::default())
    }

    /// Adds a metric in two forms, of which only authorised callers see the one that names users.
    pub(crate) fn register_with_users(&self, name: &str, help: &str, metric: impl Metric, by_user: impl Metric) {
        self.push(name, help, Box::new(metric), Some(Box::new(by_user)));
    }

    #[cfg(feature = "cluster")]
    pub(crate) fn for_authorised_callers(&self) -> Self {
        Self { is_secure: true, ..self.clone() }
    }

    /// Shows these metrics in a registry of your own, those that are registered later too.
    pub fn add_to(&self, registry: &mut Registry) {
        registry.register_collector(Box::new(self.clone()));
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

    fn push(&self, name: &str, help: &str, metric: Box<dyn Metric>, by_user: Option<Box<dyn Metric>>) {
        lock(&self.entries).push(Entry { name: name.into(), help: format!("{help}."), metric, by_user });
    }
}

/// A [`Registry`] can hold no other registry that is still being added to, but it can hold a collector.
impl Collector for Metrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        let entries = lock(&self.entries);
        entries.iter().filter(|entry| !entry.metric.is_empty()).try_for_each(|Entry { name, help, metric, by_user }| {
            let metric = by_user.as_ref().filter(|_| self.is_secure).unwrap_or(metric);
            metric.encode(encoder.encode_descriptor(name, help, None, metric.metric_type())?)
        })
    }
}
