//! Anybody's conversion webhook, called over HTTPS.

use std::cell::Cell;
use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use crdhook_model::apiserver::ConversionWebhook;
use crdhook_runtime::cluster::webhook_client::{self, Trust};
use crdhook_schema::message::with_sources;
use tokio::runtime::Handle;

use crate::cli::Failure;
use crate::cli::sandbox::exchange;

#[derive(clap::Args)]
pub(super) struct RemoteArgs {
    /// Test the conversion webhook at this URL, with no cluster
    #[arg(long, value_name = "https://HOST:PORT/PATH", conflicts_with = "cluster")]
    webhook: Option<http::Uri>,
    /// The PEM file of the CA that signed its certificate
    #[arg(long, value_name = "FILE", requires = "webhook")]
    webhook_ca: Option<PathBuf>,
    /// Accept any certificate from it
    #[arg(long, requires = "webhook", conflicts_with = "webhook_ca")]
    insecure_skip_tls_verify: bool,
    /// How long to wait for each of its answers; the API server waits 30s
    #[arg(long, value_name = "DURATION", default_value = "10s", requires = "webhook", value_parser = humantime::parse_duration)]
    webhook_timeout: Duration,
}

pub(super) struct Remote {
    client: kube::Client,
    path: String,
    timeout: Duration,
    timeouts: Cell<usize>,
}

impl RemoteArgs {
    /// `None` without `--webhook`. A webhook that cannot be reached at all is a wrong call, and no finding.
    pub async fn connect(&self) -> Result<Option<Remote>, Failure> {
        let Some(url) = &self.webhook else { return Ok(None) };
        let trust = match &self.webhook_ca {
            Some(file) => Trust::Bundle(
                std::fs::read(file).map_err(|error| Failure::usage(format!("cannot read {file:?}: {error}")))?,
            ),
            None if self.insecure_skip_tls_verify => Trust::Anyone,
            None => Trust::System,
        };
        let client = webhook_client::client(url, trust)
            .map_err(|error| Failure::usage(format!("cannot call {url}: {error}")))?;
        let path = url.path_and_query().map_or("/", |path| path.as_str()).to_owned();
        let remote = Remote { client, path, timeout: self.webhook_timeout, timeouts: Cell::new(0) };
        match remote.post(b"{}").await {
            Some(Err(error)) => {
                let error = with_sources(&*error);
                let advice =
                    if error.contains("ertificate") { "; pass --webhook-ca or --insecure-skip-tls-verify" } else { "" };
                Err(Failure::usage(format!("cannot call {url}: {error}{advice}")))
            }
            _ => Ok(Some(remote)),
        }
    }
}

impl Remote {
    /// Each timeout takes as long as thousands of answers, so a run ends after a few.
    pub fn is_stalled(&self) -> bool {
        self.timeouts.get() >= 3
    }

    /// `None` after the timeout.
    async fn post(
        &self,
        body: &[u8],
    ) -> Option<Result<(http::response::Parts, Vec<u8>), Box<dyn Error + Send + Sync>>> {
        let request = http::Request::post(&self.path).header("content-type", "application/json");
        let answer = async { Ok(exchange(&self.client, request.body(body.to_vec().into())?).await?) };
        tokio::time::timeout(self.timeout, answer).await.ok()
    }
}

impl ConversionWebhook for Remote {
    fn review(&self, body: &[u8]) -> Result<Vec<u8>, Box<dyn Error + Send + Sync>> {
        let answer = if self.is_stalled() { None } else { Handle::current().block_on(self.post(body)) };
        let Some(answer) = answer else {
            self.timeouts.set(self.timeouts.get() + 1);
            return Err(format!("timeout: no answer in {}", humantime::format_duration(self.timeout)).into());
        };
        match answer? {
            (head, body) if head.status.is_success() => Ok(body),
            (head, body) => Err(format!("HTTP {}: {}", head.status, String::from_utf8_lossy(&body).trim()).into()),
        }
    }
}
