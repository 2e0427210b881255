//! What every long-running program needs: logs, probes, metrics and signals.

mod process;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use axum::Router;
use crdhook_runtime::cluster::{self, ClusterError, SecureMetrics};
use crdhook_runtime::server::tls::Certificates;
use crdhook_runtime::server::{self, Lifecycle, Metrics};
use tokio::net::TcpListener;

use super::Failure;
use super::logging::LogArgs;

/// The flags for logs, probes and metrics, named as Kubebuilder names them.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct RuntimeArgs {
    /// Where /healthz and /readyz are served: PORT on loopback, :PORT on all interfaces, or IP:PORT; 0 is off
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8081", value_parser = parse_switchable)]
    health_probe_bind_address: Switchable,
    /// Where /metrics is served, written in the same way; 0 is off
    #[arg(long, value_name = "ADDRESS", default_value = "0", value_parser = parse_switchable)]
    metrics_bind_address: Switchable,
    /// Serve /metrics over TLS, and only to callers whom the cluster lets get that URL
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    metrics_secure: Option<bool>,
    /// With --metrics-secure, a folder with the certificate, which is reloaded on change [default: a self-signed one]
    #[arg(long, value_name = "FOLDER")]
    metrics_cert_path: Option<PathBuf>,
    /// The certificate's name in that folder
    #[arg(long, value_name = "FILE", default_value = "tls.crt")]
    metrics_cert_name: PathBuf,
    /// The key's name in that folder
    #[arg(long, value_name = "FILE", default_value = "tls.key")]
    metrics_cert_key: PathBuf,
    /// Kubebuilder's flag. Only HTTP/1.1 is served, which is all that the API server uses through a Service
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    enable_http2: Option<bool>,
    #[command(flatten)]
    logs: LogArgs,
}

#[derive(Clone, Copy, Debug)]
struct Switchable(Option<SocketAddr>);

impl RuntimeArgs {
    /// Starts logging, serves the probes and the metrics, and makes SIGTERM or SIGINT stop the lifecycle. A second
    /// SIGINT ends the process at once.
    pub async fn start(&self) -> Result<(Lifecycle, Metrics), Failure> {
        self.start_with(cluster::connect(None)).await
    }

    /// As [`start`](Self::start), with the cluster that reviews callers under `--metrics-secure`. Only then is
    /// `client` awaited.
    pub async fn start_with(
        &self,
        client: impl Future<Output = Result<kube::Client, ClusterError>>,
    ) -> Result<(Lifecycle, Metrics), Failure> {
        self.logs.install();
        let (lifecycle, metrics) = (Lifecycle::new(), Metrics::new());
        process::register(&metrics);
        watch_signals(lifecycle.clone())
            .map_err(|error| Failure::faults(format!("cannot watch for signals: {error}")))?;
        serve_plain("--health-probe-bind-address", self.health_probe_bind_address, lifecycle.probes()).await?;
        if let (Some(true), Switchable(Some(address))) = (self.metrics_secure, self.metrics_bind_address) {
            let certificates = match &self.metrics_cert_path {
                Some(folder) => Certificates::from_files(folder, &self.metrics_cert_name, &self.metrics_cert_key),
                None => Certificates::in_memory(vec!["localhost".into()], Duration::from_hours(24)),
            };
            let client = client.await.map_err(|error| Failure::faults(format!("--metrics-secure: {error}")))?;
            let secure = certificates.and_then(|certificates| SecureMetrics::new(&metrics, client, certificates));
            tokio::spawn(secure.map_err(Failure::faults)?.serve(listen("--metrics-bind-address", address).await?));
        } else {
            serve_plain("--metrics-bind-address", self.metrics_bind_address, metrics.router()).await?;
        }
        if self.enable_http2 == Some(true) {
            tracing::warn!("--enable-http2 does nothing: only HTTP/1.1 is served");
        }
        Ok((lifecycle, metrics))
    }
}

/// Reads `PORT` (on loopback), `:PORT` (on every interface), `localhost:PORT` or `IP:PORT`.
///
/// ```
/// assert_eq!(crdhook::cli::parse_address("8081").unwrap().to_string(), "127.0.0.1:8081");
/// assert!(crdhook::cli::parse_address(":8081").unwrap().ip().is_unspecified());
/// ```
pub fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let parsed = match text.rsplit_once(':').unwrap_or(("localhost", text)) {
        ("localhost", port) => port.parse().ok().map(|port| (Ipv4Addr::LOCALHOST, port).into()),
        ("", port) => port.parse().ok().map(|port| (Ipv6Addr::UNSPECIFIED, port).into()),
        _ => text.parse().ok(),
    };
    parsed.ok_or_else(|| "expected PORT, :PORT or IP:PORT, with a port up to 65535".into())
}

fn parse_switchable(text: &str) -> Result<Switchable, String> {
    (text != "0").then(|| parse_address(text)).transpose().map(Switchable)
}

async fn serve_plain(flag: &'static str, Switchable(address): Switchable, router: Router) -> Result<(), Failure> {
    let Some(address) = address else { return Ok(()) };
    let listener = listen(flag, address).await?;
    tokio::spawn(async move { axum::serve(listener, router).await });
    Ok(())
}

async fn listen(flag: &'static str, address: SocketAddr) -> Result<TcpListener, Failure> {
    let cannot = |error| Failure::faults(format!("cannot listen on {address}: {error}; choose another {flag}"));
    let listener = server::bind(address).await.map_err(cannot)?;
    tracing::info!(address = %listener.local_addr().map_err(cannot)?, "listening for {flag}");
    Ok(listener)
}

fn watch_signals(lifecycle: Lifecycle) -> std::io::Result<()> {
    const INTERRUPTED: i32 = 130;
    #[cfg(unix)]
    let (mut terminate, mut interrupt) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?)
    };
    #[cfg(windows)]
    let (mut terminate, mut interrupt) = (tokio::signal::windows::ctrl_close()?, tokio::signal::windows::ctrl_c()?);
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        lifecycle.stop();
        interrupt.recv().await;
        std::process::exit(INTERRUPTED);
    });
    Ok(())
}
