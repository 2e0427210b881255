//! `serve`: answers the API server, and with `--url` or `--service` also registers with it.

mod certificates;
mod registration;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use self::certificates::CertificateArgs;
use self::registration::RegistrationArgs;
use super::{Failure, LimitArgs, RuntimeArgs, parse_address};
use crate::cluster::{self, Api, Endpoint, Registrar};
use crate::server::{Handler, Server, Webhooks};

const DEFAULT_PORT: u16 = 9443;
/// Long enough for kube-proxy to drop a terminating pod, and for the API server to be told to close its connections.
const SERVICE_DRAIN: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(super) struct Args {
    /// The port for HTTPS [default: the one in --url, else 9443]
    #[arg(long, value_name = "PORT")]
    webhook_port: Option<u16>,
    /// The IP address to listen on, or HOST:PORT, or :PORT for every address
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1", value_parser = parse_bind_address)]
    webhook_bind_address: (IpAddr, Option<u16>),
    /// How long to go on serving after SIGTERM, with readiness failing [default: 5s with --service, else 0s]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    shutdown_delay: Option<Duration>,
    /// The cluster to register with [default: KUBECONFIG, ~/.kube/config, or the pod's own]
    #[arg(long, value_name = "FILE", requires = "endpoint")]
    kubeconfig: Option<PathBuf>,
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

pub(super) async fn run(args: Args, webhooks: Webhooks) -> Result<(), Failure> {
    let registration = args.registration.resolve();
    let endpoint = registration.as_ref().map(|registration| &registration.endpoint);
    let address = args.address(endpoint);
    let in_cluster = matches!(endpoint, Some(Endpoint::Service { .. }));
    let drain = args.shutdown_delay.unwrap_or(if in_cluster { SERVICE_DRAIN } else { Duration::ZERO });

    let (lifecycle, metrics) = args.runtime.start().await?;
    let (certificates, trust) = args.certificates.load(endpoint, address.ip()).map_err(Failure::faults)?;
    let client_ca = args.certificates.client_ca_file.as_deref();
    let tls = certificates.server_config(client_ca).map_err(Failure::faults)?;
    certificates.register_metrics(&metrics);
    let handler = Handler::new(webhooks.clone(), &metrics, args.limits.into());
    let handler = handler.require_client_certificate(client_ca.is_some());
    #[cfg(feature = "traces")]
    let traces = args.otlp_endpoint.as_ref().map(crate::server::Traces::new).transpose().map_err(Failure::usage)?;
    #[cfg(feature = "traces")]
    let handler = handler.traced(traces.clone());
    let server = Server::bind(address).await.map_err(|error| {
        Failure::faults(format!("cannot listen on {address}: {error}; choose another --webhook-port"))
    })?;

    tracing::info!(address = %server.local_addr(), "listening for webhook calls");

    let register = async {
        let Some(registration) = registration else {
            lifecycle.set_ready(true);
            return std::future::pending().await;
        };
        match cluster::connect(args.kubeconfig.as_deref()).await {
            Ok(client) => {
                let registrar = Registrar::new(Api::new(client), registration, certificates.clone(), trust);
                registrar.run(webhooks, &lifecycle, &metrics).await
            }
            Err(error) => error,
        }
    };
    tokio::select! {
        () = server.serve(tls, handler, &lifecycle, drain) => {
            #[cfg(feature = "traces")]
            if let Some(traces) = traces {
                traces.flush().await;
            }
            Ok(())
        }
        () = certificates.clone().keep_fresh() => Ok(()),
        error = register => Err(Failure::faults(error)),
    }
}

impl Args {
    fn address(&self, endpoint: Option<&Endpoint>) -> SocketAddr {
        let (ip, port) = self.webhook_bind_address;
        let url_port = match endpoint {
            Some(Endpoint::Url(url)) => url.port(),
            _ => None,
        };
        SocketAddr::new(ip, self.webhook_port.or(port).or(url_port).unwrap_or(DEFAULT_PORT))
    }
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
