//! The whole webhook as one future: the server, its certificates, its registration and its drain.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use crdhook_core::conversion::OnLoss;
use kube::Client;

use super::registration::{Registrar, Serving};
use super::{Api, CertificateSource, ClusterError, Endpoint, FailurePolicy, Registration};
use crate::server::tls::TlsError;
use crate::server::{Handler, Lifecycle, Limits, Metrics, Overrides, Server, Webhooks};

const DEFAULT_PORT: u16 = 9443;
/// Long enough for kube-proxy to drop a terminating pod, and for the API server to be told to close its connections.
const SERVICE_DRAIN: Duration = Duration::from_secs(5);

/// Serves webhooks inside a program of your own: on its runtime, with its client, its metrics and its shutdown signal.
///
/// It installs no logger and no signal handler, and listens on the webhook's port alone.
///
/// ```no_run
/// # mod crdhook { pub use {crdhook_core::*, crdhook_runtime::*}; }
/// use crdhook::cluster::{Endpoint, Registration, Serve};
/// # async fn embed(webhook: crdhook::Webhook, client: kube::Client) -> Result<(), Box<dyn std::error::Error>> {
/// let registration = Registration::new(Endpoint::parse_service("backup-system/backup-webhook")?);
/// let shutdown = async { drop(tokio::signal::ctrl_c().await) };
/// Serve::new(webhook).register(client, registration).run(shutdown).await?;
/// # Ok(()) }
/// ```
#[must_use]
pub struct Serve {
    webhooks: Webhooks,
    cluster: Option<(Client, Registration)>,
    certificates: CertificateSource,
    client_ca: Option<PathBuf>,
    ip: Option<IpAddr>,
    port: Option<u16>,
    limits: Limits,
    safeguards: Overrides,
    drain: Option<Duration>,
    lifecycle: Lifecycle,
    metrics: Metrics,
    #[cfg(feature = "traces")]
    collector: Option<http::Uri>,
}

/// Why [`Serve::run`] gave up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// The port is taken, or the address is not this host's.
    #[error("cannot listen on {address}: {source}")]
    #[non_exhaustive]
    Listen {
        /// What was tried.
        address: SocketAddr,
        /// Why it failed.
        source: io::Error,
    },
    /// The certificate could not be made or loaded.
    #[error(transparent)]
    Tls(#[from] TlsError),
    /// The first registration of a URL was refused. Behind a Service it is tried until it works.
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    /// Spans cannot be sent to the collector.
    #[error("cannot send traces: {0}")]
    Traces(#[source] Box<dyn std::error::Error + Send + Sync>),
}

impl Serve {
    /// Serves one [`Webhook`](crdhook_core::Webhook) or a set of [`Webhooks`]: on loopback, with a certificate made in
    /// memory, and touching no cluster.
    pub fn new(webhooks: impl Into<Webhooks>) -> Self {
        Self {
            webhooks: webhooks.into(),
            cluster: None,
            certificates: CertificateSource::default(),
            client_ca: None,
            ip: None,
            port: None,
            limits: Limits::default(),
            safeguards: Overrides::default(),
            drain: None,
            lifecycle: Lifecycle::new(),
            metrics: Metrics::new(),
            #[cfg(feature = "traces")]
            collector: None,
        }
    }

    /// Keeps the cluster's CRDs, webhook configurations and caBundles pointing at this server.
    pub fn register(self, client: Client, registration: Registration) -> Self {
        Self { cluster: Some((client, registration)), ..self }
    }

    /// Where the certificate comes from. By default it is issued here, from a CA that a Service's replicas share.
    pub fn certificates(self, source: impl Into<CertificateSource>) -> Self {
        Self { certificates: source.into(), ..self }
    }

    /// Answers admission calls only from callers with a certificate from a CA in this PEM file.
    pub fn client_ca(self, file: impl Into<Option<PathBuf>>) -> Self {
        Self { client_ca: file.into(), ..self }
    }

    /// The address to listen on. By default it is every interface behind a Service, and otherwise loopback.
    pub fn ip(self, ip: impl Into<Option<IpAddr>>) -> Self {
        Self { ip: ip.into(), ..self }
    }

    /// The port to listen on. By default it is the one in the registered URL, and otherwise 9443.
    pub fn port(self, port: impl Into<Option<u16>>) -> Self {
        Self { port: port.into(), ..self }
    }

    /// What it takes from its callers.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// How long it goes on serving after the shutdown signal. By default it is 5 s behind a Service, and otherwise 0.
    pub fn drain(self, drain: impl Into<Option<Duration>>) -> Self {
        Self { drain: drain.into(), ..self }
    }

    /// Where it says whether it is ready, for your readiness probe. Stopping the lifecycle begins the shutdown too.
    pub fn lifecycle(self, lifecycle: &Lifecycle) -> Self {
        Self { lifecycle: lifecycle.clone(), ..self }
    }

    /// Where it registers its metrics. [`Metrics::add_to`] shows them in a registry of your own.
    pub fn metrics(self, metrics: &Metrics) -> Self {
        Self { metrics: metrics.clone(), ..self }
    }

    /// Sends a span for each call that the API server traces to this OTLP/HTTP collector.
    #[cfg(feature = "traces")]
    pub fn traces(self, collector: impl Into<Option<http::Uri>>) -> Self {
        Self { collector: collector.into(), ..self }
    }

    /// What to do about a write that would lose a field of another version. By default it is refused.
    pub fn on_loss(self, on_loss: OnLoss) -> Self {
        Self { safeguards: Overrides { on_loss: Some(on_loss), ..self.safeguards }, ..self }
    }

    /// Whether every write reaches the mutating hooks, on which [saving status](crdhook_core::conversion::Safeguards)
    /// depends. By default that is taken to hold if this server registers them, with the failure policy `Fail`.
    pub fn guarded(self, guarded: impl Into<Option<bool>>) -> Self {
        Self { safeguards: Overrides { guarded: guarded.into(), ..self.safeguards }, ..self }
    }

    /// Serves until `shutdown` resolves, then drains, finishes the requests under way and returns.
    pub async fn run(self, shutdown: impl Future<Output = ()>) -> Result<(), ServeError> {
        let (address, lifecycle, metrics) = (self.address(), &self.lifecycle, &self.metrics);
        let drain = self.drain.unwrap_or(if self.is_behind_service() { SERVICE_DRAIN } else { Duration::ZERO });
        if self.is_behind_service() && address.ip().is_loopback() {
            tracing::warn!(%address, "listening on loopback, which a Service cannot reach");
        }
        let (certificates, trust) = self.certificates.load(self.endpoint(), address.ip())?;
        let tls = certificates.server_config(self.client_ca.as_deref())?;
        certificates.register_metrics(metrics);
        let registers_guard =
            self.cluster.as_ref().is_some_and(|(_, it)| matches!(it.failure_policy, FailurePolicy::Fail));
        let guarded = self.safeguards.guarded.or(registers_guard.then_some(true));
        self.webhooks.override_safeguards(Overrides { guarded, ..self.safeguards });
        // Registration passes a reload on to the server only if it fits the live CRD.
        let offered = self.webhooks.clone();
        let served = if self.cluster.is_some() { offered.current().to_vec().into() } else { offered.clone() };
        let handler = Handler::new(served.clone(), metrics, self.limits);
        let serving = Serving::new(offered, served, handler.live());
        self.cluster.iter().flat_map(|(_, it)| it.selection()).for_each(|it| serving.live.set_selection(it));
        let handler = handler.require_client_certificate(self.client_ca.is_some());
        let handler = self.cluster.iter().fold(handler, |handler, (client, _)| handler.with_client(client.clone()));
        #[cfg(feature = "traces")]
        let traces = self.collector.as_ref().map(crate::server::Traces::new).transpose();
        #[cfg(feature = "traces")]
        let traces = traces.map_err(|error| ServeError::Traces(error.into()))?;
        #[cfg(feature = "traces")]
        let handler = handler.traced(traces.clone());
        let server = Server::bind(address).await.map_err(|source| ServeError::Listen { address, source })?;
        tracing::info!(address = %server.local_addr(), "listening for webhook calls");

        let register = async {
            let Some((client, registration)) = self.cluster else {
                lifecycle.set_ready(true);
                return std::future::pending().await;
            };
            let registrar = Registrar::new(Api::new(client), registration, serving, certificates.clone(), trust);
            registrar.run(lifecycle, metrics).await
        };
        let stop = async {
            shutdown.await;
            lifecycle.stop();
            std::future::pending().await
        };
        tokio::select! {
            () = server.serve(tls, handler, lifecycle, drain) => {}
            () = certificates.clone().keep_fresh() => {}
            () = stop => {}
            error = register => return Err(error.into()),
        }
        #[cfg(feature = "traces")]
        if let Some(traces) = traces {
            traces.flush().await;
        }
        Ok(())
    }

    fn endpoint(&self) -> Option<&Endpoint> {
        self.cluster.as_ref().map(|(_, registration)| &registration.endpoint)
    }

    fn is_behind_service(&self) -> bool {
        self.endpoint().and_then(Endpoint::service).is_some()
    }

    fn address(&self) -> SocketAddr {
        let ip = if self.is_behind_service() { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::LOCALHOST.into() };
        let port = self.port.or_else(|| self.endpoint()?.url_port()).unwrap_or(DEFAULT_PORT);
        SocketAddr::new(self.ip.unwrap_or(ip), port)
    }
}
