//! `/metrics` over TLS, for callers that the cluster authorises, as Kubebuilder serves it.

use std::collections::HashMap;
use std::convert::Infallible;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use k8s_openapi::api::authentication::v1::TokenReview;
use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use kube::api::PostParams;
use serde_json::{from_value, json};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::panics::lock;
use crate::server::Metrics;
use crate::server::tls::{Certificates, TlsError};

/// How long a caller stays allowed without another review. It is also how late a revocation can take effect.
const REMEMBERED_FOR: Duration = Duration::from_secs(60);
/// Each connection makes one request, so this also bounds the reviews that strangers can cause at once.
const CONNECTIONS: usize = 32;
/// Prometheus' own default limit for a scrape.
const CONNECTION_LIMIT: Duration = Duration::from_secs(10);

/// Serves metrics to callers whose bearer token may `get` the non-resource URL `/metrics`.
///
/// The client needs the rights to create TokenReviews and SubjectAccessReviews.
pub struct SecureMetrics {
    router: axum::Router,
    tls: TlsAcceptor,
    certificates: Certificates,
}

struct Reviewer {
    client: kube::Client,
    /// When each token, by its digest, was last found to be allowed.
    allowed: Mutex<HashMap<[u8; 32], Instant>>,
}

impl SecureMetrics {
    /// Fails if the certificates cannot be served.
    pub fn new(metrics: &Metrics, client: kube::Client, certificates: Certificates) -> Result<Self, TlsError> {
        let reviewer = Arc::new(Reviewer { client, allowed: Mutex::default() });
        let router = metrics.for_authorised_callers().router().route_layer(from_fn_with_state(reviewer, authorise));
        Ok(Self { router, tls: certificates.server_config(None)?.into(), certificates })
    }

    /// Answers, and keeps the certificate fresh, for as long as it is polled.
    pub async fn serve(self, listener: TcpListener) {
        tokio::select! {
            () = self.certificates.clone().keep_fresh() => {}
            never = self.accept(listener) => match never {},
        }
    }

    async fn accept(&self, listener: TcpListener) -> Infallible {
        let mut connections = JoinSet::new();
        loop {
            if connections.len() >= CONNECTIONS {
                connections.join_next().await;
            }
            let Ok((socket, _)) = listener.accept().await else {
                sleep(Duration::from_millis(50)).await;
                continue;
            };
            let (handshake, service) = (self.tls.accept(socket), TowerToHyperService::new(self.router.clone()));
            connections.spawn(timeout(CONNECTION_LIMIT, async move {
                let stream = TokioIo::new(handshake.await.ok()?);
                http1::Builder::new().keep_alive(false).serve_connection(stream, service).await.ok()
            }));
        }
    }
}

async fn authorise(State(reviewer): State<Arc<Reviewer>>, request: Request, next: Next) -> Response {
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let token =
        header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or("", |(_, token)| token.trim());
    match reviewer.review(token).await {
        Ok(StatusCode::OK) => next.run(request).await,
        Ok(status @ StatusCode::UNAUTHORIZED) => {
            (status, [(WWW_AUTHENTICATE, "Bearer")], "send a bearer token that the cluster knows\n").into_response()
        }
        Ok(status) => (status, "this user may not get the non-resource URL /metrics\n").into_response(),
        Err(error) => {
            tracing::warn!(%error, "cannot review a caller of /metrics");
            (StatusCode::INTERNAL_SERVER_ERROR, "the cluster could not review this caller; see the log\n")
                .into_response()
        }
    }
}

impl Reviewer {
    async fn review(&self, token: &str) -> Result<StatusCode, Box<dyn std::error::Error + Send + Sync>> {
        if token.is_empty() {
            return Ok(StatusCode::UNAUTHORIZED);
        }
        let digest: [u8; 32] = Sha256::digest(token).into();
        if self.allowed().contains_key(&digest) {
            return Ok(StatusCode::OK);
        }
        let (client, params) = (|| self.client.clone(), PostParams::default());
        let review: TokenReview = from_value(json!({"spec": {"token": token}}))?;
        let identity = json!(kube::Api::all(client()).create(&params, &review).await?.status);
        if identity["authenticated"] != true {
            return Ok(StatusCode::UNAUTHORIZED);
        }
        let user = &identity["user"];
        let review: SubjectAccessReview = from_value(json!({"spec": {
            "user": user["username"], "uid": user["uid"], "groups": user["groups"], "extra": user["extra"],
            "nonResourceAttributes": {"verb": "get", "path": "/metrics"},
        }}))?;
        if !kube::Api::all(client()).create(&params, &review).await?.status.is_some_and(|status| status.allowed) {
            return Ok(StatusCode::FORBIDDEN);
        }
        self.allowed().insert(digest, Instant::now());
        Ok(StatusCode::OK)
    }

    /// Without those that have expired.
    fn allowed(&self) -> MutexGuard<'_, HashMap<[u8; 32], Instant>> {
        let mut allowed = lock(&self.allowed);
        allowed.retain(|_, since| since.elapsed() < REMEMBERED_FOR);
        allowed
    }
}

impl fmt::Debug for SecureMetrics {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SecureMetrics").finish_non_exhaustive()
    }
}
