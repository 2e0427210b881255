//! From an HTTP request to the review functions, and back.

use std::fmt;
use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock, PoisonError, RwLock};
use std::time::Instant;

use axum::Router;
use bytes::Bytes;
use crdhook_core::NotAReview;
use crdhook_core::review::admission::{ObjectReader, Verdict};
use crdhook_core::review::conversion;
use futures::FutureExt;
use http::header::{ALLOW, CONTENT_TYPE, RETRY_AFTER, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{HeaderValue, Method, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Body;
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::Semaphore;

use super::body::{self, BodyUnread, Received, Refusal, Share};
use super::cohort::Cohorts;
use super::live::Live;
use super::routes::{Routes, Series};
use super::{Limits, Metrics, Overrides, Webhooks};

/// How many large bodies are worked on at once, each on a thread of its own.
const LARGE_WORKERS: usize = 2;

/// Answers reviews on `/convert` and on each [`Hook`](crdhook_core::Hook)'s path. Clones share one state.
///
/// ```
/// # mod crdhook { pub use {crdhook_core::*, crdhook_runtime::*}; }
/// use crdhook::server::{Handler, Limits, Metrics};
/// # fn mount(webhook: crdhook::Webhook) -> axum::Router {
/// let handler = Handler::new(webhook.into(), &Metrics::new(), Limits::default());
/// axum::Router::new().route("/version", axum::routing::get("1.0")).merge(handler.into_router())
/// # }
/// ```
#[derive(Clone)]
pub struct Handler {
    shared: Arc<Shared>,
    needs_client_certificate: bool,
    #[cfg(feature = "traces")]
    traces: Option<super::Traces>,
}

struct Shared {
    webhooks: Webhooks,
    routes: RwLock<Arc<Routes>>,
    series: Series,
    live: Live,
    limits: Limits,
    bytes_in_flight: Arc<AtomicUsize>,
    large_workers: Arc<Semaphore>,
    cohorts: Cohorts,
    reader: OnceLock<Box<dyn ObjectReader>>,
}

impl Handler {
    /// A handler that registers its metrics with `metrics`. It takes every [hook](crdhook_core::Webhook::hooks) to be
    /// registered, unless a webhook's [safeguards](crdhook_core::Webhook::with_safeguards) say otherwise.
    pub fn new(webhooks: Webhooks, metrics: &Metrics, limits: Limits) -> Self {
        webhooks.override_safeguards(Overrides { guarded_by_default: true, ..Overrides::default() });
        let (series, live) = (Series::new(metrics), Live::default());
        live.register_losses(metrics);
        let shared = Shared {
            routes: RwLock::new(Arc::new(Routes::new(webhooks.current(), &series))),
            webhooks,
            series,
            live,
            limits,
            bytes_in_flight: Arc::default(),
            large_workers: Arc::new(Semaphore::new(LARGE_WORKERS)),
            cohorts: Cohorts::default(),
            reader: OnceLock::new(),
        };
        Self {
            shared: Arc::new(shared),
            needs_client_certificate: false,
            #[cfg(feature = "traces")]
            traces: None,
        }
    }

    /// Makes [`Server`](super::Server) answer admission calls with 401 unless the caller showed a certificate that its
    /// TLS configuration accepted. The API server never shows one for conversion, so `/convert` stays open.
    #[must_use]
    pub fn require_client_certificate(self, required: bool) -> Self {
        Self { needs_client_certificate: required, ..self }
    }

    /// Lets it validate writes to `/scale`, whose reviews lack the object. The first reader that it is given stays.
    #[must_use]
    pub fn with_reader(self, reader: impl ObjectReader + 'static) -> Self {
        self.shared.reader.get_or_init(|| Box::new(reader));
        self
    }

    /// The routes of the current webhooks, for a server of your own. TLS, client certificates and the limits on
    /// connections are then that server's concern.
    pub fn into_router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        self.routes().own().fold(Router::new(), |router, route| {
            let (handler, path) = (self.clone(), route.path.clone());
            let answer = move |request: axum::extract::Request| async move {
                let (head, body) = request.into_parts();
                handler.handle(&head, &path, body, true).await
            };
            router.route(&route.path, axum::routing::any(answer))
        })
    }

    #[cfg(feature = "traces")]
    pub(crate) fn traced(self, traces: Option<super::Traces>) -> Self {
        Self { traces, ..self }
    }

    pub(crate) fn live(&self) -> Live {
        self.shared.live.clone()
    }

    pub(super) fn limits(&self) -> &Limits {
        &self.shared.limits
    }

    pub(super) async fn handle<B>(&self, head: &Parts, path: &str, body: B, identified: bool) -> Response<Full<Bytes>>
    where
        B: Body<Data = Bytes, Error: fmt::Display>,
    {
        let routes = self.routes();
        let Some((index, route)) = routes.all.iter().enumerate().find(|(_, route)| route.path == path) else {
            let known: Vec<&str> = routes.own().map(|route| route.path.as_str()).collect();
            return self
                .refuse(Refusal::new(StatusCode::NOT_FOUND, format!("no such route; there are {}", known.join(", "))));
        };
        let started = Instant::now();
        #[cfg(feature = "traces")]
        let span = self.traces.as_ref().and_then(|traces| traces.begin(path, &head.headers)).map(Box::new);
        let _in_flight = InFlight::enter(&route.in_flight);
        let answer = if head.method != Method::POST {
            Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes a review by POST"))
        } else if self.needs_client_certificate && route.admission.is_some() && !identified {
            Err(Refusal::new(StatusCode::UNAUTHORIZED, "admission calls need a client certificate"))
        } else {
            self.answer(&routes, index, body).await
        };
        let response =
            answer.map_or_else(|refusal| self.refuse(refusal), |body| reply(StatusCode::OK, "application/json", body));
        self.shared.series.answered(route, response.status(), started.elapsed());
        #[cfg(feature = "traces")]
        span.into_iter().for_each(|span| super::Traces::end(*span, response.status()));
        response
    }

    async fn answer<B>(&self, routes: &Arc<Routes>, route: usize, body: B) -> Result<Bytes, Refusal>
    where
        B: Body<Data = Bytes, Error: fmt::Display>,
    {
        let not_a_review =
            |error: NotAReview| Refusal { is_read: true, ..Refusal::new(StatusCode::BAD_REQUEST, error.to_string()) };
        let Received { bytes: body, share, is_large } =
            body::read(body, self.limits(), &self.shared.bytes_in_flight).await?;
        if !is_large {
            let has_company = || routes.all[route].in_flight.get() > 1;
            let reply = self.shared.cohorts.run(has_company, || self.shared.review(routes, route, &body)).await;
            return reply.map(|reply| held(reply, share)).map_err(not_a_review);
        }
        // A large review would hold up every small one that shares its thread.
        let worker = self.shared.large_workers.clone().acquire_owned().await;
        let (shared, routes, runtime) = (self.shared.clone(), routes.clone(), tokio::runtime::Handle::current());
        let work = tokio::task::spawn_blocking(move || {
            let mut review = pin!(shared.review(&routes, route, &body));
            let at_once = review.as_mut().now_or_never();
            // A review that waits may be waiting for another: the API server converts an object that we read or patch.
            drop(worker);
            at_once.unwrap_or_else(|| runtime.block_on(review)).map(|reply| held(reply, share))
        });
        let stopped = |_| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the review did not finish");
        work.await.map_err(stopped)?.map_err(not_a_review)
    }

    pub(super) fn refuse(&self, refusal: Refusal) -> Response<Full<Bytes>> {
        self.note(&refusal);
        let mut response = reply(refusal.status, "text/plain; charset=utf-8", (refusal.message + "\n").into());
        if !refusal.is_read {
            response.extensions_mut().insert(BodyUnread);
        }
        let headers = response.headers_mut();
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        match refusal.status {
            // Only with this header does the API server try again.
            StatusCode::SERVICE_UNAVAILABLE => headers.insert(RETRY_AFTER, HeaderValue::from_static("1")),
            StatusCode::METHOD_NOT_ALLOWED => headers.insert(ALLOW, HeaderValue::from_static("POST")),
            _ => None,
        };
        response
    }

    pub(super) fn note(&self, refusal: &Refusal) {
        if let Some(limit) = refusal.limit {
            self.shared.series.refused(limit);
            tracing::warn!(status = refusal.status.as_u16(), "refused a call: {}", refusal.message);
        }
    }

    fn routes(&self) -> Arc<Routes> {
        let Shared { webhooks, routes, series, .. } = &*self.shared;
        let (current, known) = (webhooks.current(), routes.read().unwrap_or_else(PoisonError::into_inner).clone());
        if Arc::ptr_eq(&current, &known.webhooks) {
            return known;
        }
        let fresh = Arc::new(Routes::new(current, series));
        *routes.write().unwrap_or_else(PoisonError::into_inner) = fresh.clone();
        fresh
    }
}

impl Shared {
    async fn review(&self, routes: &Routes, route: usize, body: &[u8]) -> Result<Vec<u8>, NotAReview> {
        let route = &routes.all[route];
        let Some(target) = &route.admission else {
            let reviewed =
                conversion::review(&routes.webhooks, body, |conversion| routes.converted(conversion, &self.live))?;
            if let Some(reason) = reviewed.failure {
                self.series.conversion_failures.inc();
                self.series.panics.inc_by(reviewed.panicked.into());
                tracing::error!(reason, "a conversion failed");
            }
            return Ok(reviewed.body);
        };
        let (reply, verdict) = target.answer(body, &self.live, self.reader.get().map(Box::as_ref)).await?;
        match verdict {
            Verdict::Allowed => {}
            Verdict::Denied(kind) => self.series.denied(route, kind.reason()),
            Verdict::Malformed => self.series.denied(route, "BadRequest"),
            Verdict::Panicked => {
                self.series.panics.inc();
                self.series.denied(route, "InternalError");
            }
            _ => self.series.denied(route, "Unknown"),
        }
        tracing::debug!(route = route.path, ?verdict, "answered a review");
        Ok(reply)
    }
}

impl fmt::Debug for Handler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handler").field("limits", self.limits()).finish_non_exhaustive()
    }
}

fn reply(status: StatusCode, content_type: &'static str, body: Bytes) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// The reply to a body that had a share of the memory budget counts against that until it has been sent.
fn held(reply: Vec<u8>, share: Option<Share>) -> Bytes {
    let Some(mut share) = share else { return reply.into() };
    share.shrink_to(reply.len());
    Bytes::from_owner(HeldReply { reply, _share: share })
}

struct HeldReply {
    reply: Vec<u8>,
    _share: Share,
}

impl AsRef<[u8]> for HeldReply {
    fn as_ref(&self) -> &[u8] {
        &self.reply
    }
}

/// Counts a request as in flight until it is answered, or dropped because its caller has gone.
struct InFlight<'a>(&'a Gauge);

impl<'a> InFlight<'a> {
    fn enter(gauge: &'a Gauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.dec();
    }
}
