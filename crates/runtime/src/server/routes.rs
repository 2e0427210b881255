//! The routes of a set of webhooks, each with its metrics looked up beforehand.
//!
//! Label values come from the CRDs and from this code alone, never from a request.

use std::sync::Arc;
use std::time::Duration;

use crdhook_core::Webhook;
use crdhook_core::review::conversion::Conversion;
use crdhook_schema::write::metadata::ANNOTATION_LIMIT;
use http::StatusCode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

use super::Metrics;
use super::admission::Target;
use super::live::Live;

pub(super) const CONVERT_PATH: &str = "/convert";

type Labels = Vec<(&'static str, String)>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

pub(super) struct Series {
    requests: Family<Labels, Counter>,
    latency: Histograms,
    in_flight: Family<Labels, Gauge>,
    denials: Family<Labels, Counter>,
    conversions: Family<Labels, Counter>,
    saved_bytes: Histograms,
    refusals: Family<Labels, Counter>,
    pub conversion_failures: Counter,
    pub panics: Counter,
}

pub(super) struct Routes {
    pub webhooks: Arc<[Webhook]>,
    pub all: Vec<Route>,
    pairs: Vec<Pair>,
}

pub(super) struct Route {
    pub path: String,
    /// `None` for conversion.
    pub admission: Option<Target>,
    pub in_flight: Gauge,
    answered: Counter,
    latency: Histogram,
}

struct Pair {
    names: [String; 3],
    count: Counter,
    saved_bytes: Histogram,
}

impl Series {
    pub fn new(metrics: &Metrics) -> Self {
        // controller-runtime's buckets, and below them some for the microseconds that most calls take.
        const SECONDS: [f64; 15] =
            [1e-4, 2.5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1., 2.5, 5., 10.];
        let latency: Histograms = Family::new_with_constructor(|| Histogram::new(SECONDS));
        let sizes: Histograms = Family::new_with_constructor(|| Histogram::new(exponential_buckets(256., 4., 6)));
        let webhook = |name| format!("controller_runtime_webhook_{name}");
        Self {
            requests: metrics.new_metric(&webhook("requests"), "Requests by route and HTTP status"),
            latency: metrics.registered(&webhook("latency_seconds"), "Time taken to answer", latency),
            in_flight: metrics.new_metric(&webhook("requests_in_flight"), "Requests being answered"),
            panics: metrics.new_metric(&webhook("panics"), "Requests that panicked"),
            denials: metrics.new_metric("crdhook_denials", "Denied requests by their first fault's reason"),
            conversions: metrics.new_metric("crdhook_conversions", "Converted objects by version pair"),
            conversion_failures: metrics.new_metric("crdhook_conversion_failures", "Failed conversion reviews"),
            saved_bytes: metrics.registered("crdhook_saved_bytes", "Saved annotations on a converted object", sizes),
            refusals: metrics.new_metric("crdhook_limit_refusals", "Calls refused at a limit"),
        }
    }

    pub fn answered(&self, route: &Route, status: StatusCode, took: Duration) {
        route.latency.observe(took.as_secs_f64());
        match status {
            StatusCode::OK => route.answered.inc(),
            other => self.requests.get_or_create(&labels([("webhook", &route.path), ("code", other.as_str())])).inc(),
        };
    }

    pub fn denied(&self, route: &Route, reason: &'static str) {
        self.denials.get_or_create(&labels([("webhook", &route.path), ("reason", reason)])).inc();
    }

    pub fn refused(&self, limit: &'static str) {
        self.refusals.get_or_create(&labels([("limit", limit)])).inc();
    }
}

impl Routes {
    pub fn new(webhooks: Arc<[Webhook]>, series: &Series) -> Self {
        let route = |path: &str, admission| {
            let requests = |code| series.requests.get_or_create_owned(&labels([("webhook", path), ("code", code)]));
            // A series that exists from the start lets an alert see its first increase.
            requests("500");
            requests("503");
            Route {
                path: path.into(),
                admission,
                in_flight: series.in_flight.get_or_create_owned(&labels([("webhook", path)])),
                answered: requests("200"),
                latency: series.latency.get_or_create_owned(&labels([("webhook", path)])),
            }
        };
        let mut all = vec![route(CONVERT_PATH, None)];
        let mut pairs = Vec::new();
        for webhook in webhooks.iter() {
            for target in Target::all(webhook) {
                if !all.iter().any(|known| known.path == target.hook.path) {
                    all.push(route(&target.hook.path.clone(), Some(target)));
                }
            }
            let crd = webhook.crd();
            let versions = || crd.versions.iter().map(|version| version.name.as_str());
            for (from, to) in versions().flat_map(|from| versions().map(move |to| (from, to))).filter(|(a, b)| a != b) {
                let pair = labels([("crd", &crd.name), ("from", from), ("to", to)]);
                pairs.push(Pair {
                    names: [&crd.name, from, to].map(String::from),
                    count: series.conversions.get_or_create_owned(&pair),
                    saved_bytes: series.saved_bytes.get_or_create_owned(&labels([("crd", &crd.name)])),
                });
            }
        }
        Self { webhooks, all, pairs }
    }

    /// Those that this release's own files call for.
    pub fn own(&self) -> impl Iterator<Item = &Route> {
        self.all.iter().filter(|route| route.admission.as_ref().is_none_or(|target| !target.is_spare))
    }

    pub fn converted(&self, conversion: Conversion, live: &Live) {
        let Conversion { crd, from, to, saved_bytes, annotation_bytes, .. } = conversion;
        if let Some(pair) = self.pairs.iter().find(|pair| pair.names == [crd, from, to]) {
            pair.count.inc();
            pair.saved_bytes.observe(saved_bytes as f64);
        }
        if annotation_bytes > ANNOTATION_LIMIT {
            live.saw_oversized(crd);
            tracing::warn!(
                crd,
                from,
                to,
                annotation_bytes,
                "the API server will refuse this object's annotations as too large"
            );
        }
    }
}

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.into_iter().map(|(name, value)| (name, value.to_owned())).collect()
}
