//! `serve`: answers the API server, and with `--url` or `--service` also registers with it.

mod certificates;
mod registration;

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use crdhook_core::conversion::OnLoss;
use crdhook_runtime::cluster::{Serve, ServeError};
use crdhook_runtime::server::Webhooks;

use self::certificates::CertificateArgs;
use self::registration::RegistrationArgs;
use super::{ClusterClient, Failure, KubeconfigArgs, LimitArgs, RuntimeArgs, parse_address};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The port for HTTPS [default: the one in --url, else 9443]
    #[arg(long, value_name = "PORT")]
    webhook_port: Option<u16>,
    /// The IP address to listen on, or HOST:PORT, or :PORT for every address [default: every address with --service,
    /// else 127.0.0.1]
    #[arg(long, value_name = "ADDRESS", value_parser = parse_bind_address)]
    webhook_bind_address: Option<(IpAddr, Option<u16>)>,
    /// How long to go on serving after SIGTERM, with readiness failing [default: 5s with --service, else 0s]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    shutdown_delay: Option<Duration>,
    /// What to do about a write that would lose a field of another version [default: refuse]
    #[arg(long, value_name = "ACTION", value_parser = ["refuse", "warn"])]
    on_loss: Option<String>,
    /// Whether every write reaches the mutating hooks. Only then is status saved, since they keep it from being forged
    /// [default: true with --url or --service, unless the failure policy is Ignore]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    guarded: Option<bool>,
    /// Kubebuilder's flag, which a webhook has no use for
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    leader_elect: Option<bool>,
    #[command(flatten)]
    kubeconfig: KubeconfigArgs,
    #[command(flatten, next_help_heading = "Registration")]
    registration: RegistrationArgs,
    #[command(flatten, next_help_heading = "Certificates")]
    certificates: CertificateArgs,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten, next_help_heading = "Probes, metrics and logs")]
    runtime: RuntimeArgs,
    /// Send a span for each call that the API server traces to this OTLP/HTTP collector, as in http://collector:4318
    #[cfg(feature = "traces")]
    #[arg(long, value_name = "URL", value_parser = parse_collector)]
    otlp_endpoint: Option<http::Uri>,
}

pub(super) async fn run(args: Args, webhooks: Webhooks, client: &ClusterClient) -> Result<(), Failure> {
    client.use_cluster(args.kubeconfig);
    let (lifecycle, metrics) = args.runtime.start_with(client.get()).await?;
    if args.leader_elect == Some(true) {
        tracing::warn!("--leader-elect does nothing: every replica serves, and none needs to lead");
    }
    let (ip, port) = args.webhook_bind_address.unzip();
    let mut serve = Serve::new(webhooks)
        .ip(ip)
        .port(args.webhook_port.or(port.flatten()))
        .certificates(args.certificates.source())
        .client_ca(args.certificates.client_ca_file)
        .limits(args.limits.into())
        .guarded(args.guarded)
        .drain(args.shutdown_delay)
        .lifecycle(&lifecycle)
        .metrics(&metrics);
    if let Some(action) = args.on_loss {
        serve = serve.on_loss(if action == "warn" { OnLoss::Warn } else { OnLoss::Refuse });
    }
    #[cfg(feature = "traces")]
    {
        serve = serve.traces(args.otlp_endpoint);
    }
    if let Some(registration) = args.registration.resolve() {
        serve = serve.register(client.get().await.map_err(Failure::faults)?, registration);
    }
    serve.run(lifecycle.stopping()).await.map_err(|error| match error {
        ServeError::Listen { .. } => Failure::faults(format!("{error}; choose another --webhook-port")),
        ServeError::Traces(_) => Failure::usage(error),
        _ => Failure::faults(error),
    })
}

fn parse_bind_address(text: &str) -> Result<(IpAddr, Option<u16>), String> {
    match text {
        "localhost" => Ok((Ipv4Addr::LOCALHOST.into(), None)),
        _ => text.parse().map(|ip| (ip, None)).or_else(|_| parse_address(text).map(|at| (at.ip(), Some(at.port())))),
    }
}

#[cfg(feature = "traces")]
fn parse_collector(text: &str) -> Result<http::Uri, &'static str> {
    let url = text.parse().ok().filter(|url: &http::Uri| url.scheme_str() == Some("http"));
    url.ok_or("expected http://HOST:PORT; spans are sent without TLS")
}
