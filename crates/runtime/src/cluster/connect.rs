//! From a kubeconfig to a client, with kubectl's reading of it where kube's differs.

use std::error::Error;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{HeaderValue, Request, Uri};
use kube::client::{Body, ClientBuilder};
use kube::config::{AuthInfo, KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tower::util::MapRequestLayer;

use super::ClusterError;
use crate::panics::lock;

/// Makes a client from the given kubeconfig, else from `KUBECONFIG`, `~/.kube/config` or the pod's service account.
pub async fn connect(kubeconfig: Option<&Path>) -> Result<Client, ClusterError> {
    connect_with_context(kubeconfig, None).await
}

/// As [`connect`], in a context other than the kubeconfig's current one.
pub async fn connect_with_context(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Client, ClusterError> {
    Connection {
        kubeconfig: kubeconfig.map(Path::to_owned),
        context: context.map(String::from),
        ..Connection::default()
    }
    .client()
    .await
}

/// Which cluster to talk to, and as whom. Each field overrides the kubeconfig as kubectl's flag of that name does.
#[derive(Clone, Default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub server: Option<Uri>,
    pub certificate_authority: Option<PathBuf>,
    pub insecure_skip_tls_verify: bool,
    pub tls_server_name: Option<String>,
    pub token: Option<String>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    pub as_user: Option<String>,
    pub as_groups: Vec<String>,
    pub request_timeout: Option<Duration>,
}

impl Connection {
    /// A client for that cluster.
    pub async fn client(self) -> Result<Client, ClusterError> {
        async { client(self.config().await?) }.await.map_err(ClusterError::Config)
    }

    async fn config(self) -> Result<Config, Box<dyn Error + Send + Sync>> {
        let is_chosen = self.context.is_some() || self.cluster.is_some() || self.user.is_some();
        let options = KubeConfigOptions { context: self.context, cluster: self.cluster, user: self.user };
        let mut config = match (self.kubeconfig, &self.server) {
            (Some(path), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
            (None, _) if is_chosen => Config::from_kubeconfig(&options).await?,
            (None, Some(server)) => Config::infer().await.unwrap_or_else(|_| Config::new(server.clone())),
            (None, None) => Config::infer().await?,
        };
        config.cluster_url = self.server.unwrap_or(config.cluster_url);
        if let Some(path) = self.certificate_authority {
            let pem = std::fs::read(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            let certificates = CertificateDer::pem_slice_iter(&pem).map(|der| der.map(|der| der.to_vec()));
            config.root_cert = Some(certificates.collect::<Result<_, _>>()?);
        }
        config.accept_invalid_certs |= self.insecure_skip_tls_verify;
        config.tls_server_name = self.tls_server_name.or(config.tls_server_name);
        config.read_timeout = self.request_timeout.filter(|limit| !limit.is_zero()).or(config.read_timeout);
        if self.token.is_some() || self.client_certificate.is_some() {
            let (client_certificate, client_key) = (self.client_certificate, self.client_key);
            config.auth_info =
                AuthInfo { token: self.token.map(Into::into), client_certificate, client_key, ..AuthInfo::default() };
        }
        if self.as_user.is_some() {
            (config.auth_info.impersonate, config.auth_info.impersonate_groups) = (self.as_user, Some(self.as_groups));
        }
        Ok(config)
    }
}

fn client(mut config: Config) -> Result<Client, Box<dyn Error + Send + Sync>> {
    config.proxy_url = proxy(&config)?;
    // kube would send the line break that ends the file as part of the token.
    let Some(path) = config.auth_info.token_file.take() else { return Ok(Client::try_from(config)?) };
    config.auth_info.token = None;
    let last_good = Arc::new(Mutex::new(bearer(&path)?));
    let authorize = MapRequestLayer::new(move |mut request: Request<Body>| {
        let mut token = lock(&last_good);
        if let Ok(renewed) = bearer(&path) {
            *token = renewed;
        }
        request.headers_mut().insert(AUTHORIZATION, token.clone());
        request
    });
    Ok(ClientBuilder::try_from(config)?.with_layer(&authorize).build())
}

/// kubectl never takes the environment's proxy to a loopback address, and reads a bare `HOST:PORT` as HTTP.
fn proxy(config: &Config) -> Result<Option<Uri>, http::uri::InvalidUri> {
    let Some(proxy) = &config.proxy_url else { return Ok(None) };
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    let from_environment =
        ["HTTPS_PROXY", "https_proxy"].iter().any(|name| std::env::var(name).is_ok_and(|value| *proxy == *value));
    match proxy.scheme() {
        _ if is_loopback && from_environment => Ok(None),
        None => format!("http://{proxy}").parse().map(Some),
        Some(_) => Ok(Some(proxy.clone())),
    }
}

#[derive(Debug, thiserror::Error)]
enum TokenError {
    #[error("cannot read the token file {0}")]
    Unreadable(String, #[source] std::io::Error),
    #[error("the token file {0} must hold one token, on one line")]
    Malformed(String),
}

fn bearer(path: &str) -> Result<HeaderValue, TokenError> {
    let token = std::fs::read_to_string(path).map_err(|error| TokenError::Unreadable(path.into(), error))?;
    let header = HeaderValue::from_str(&format!("Bearer {}", token.trim())).ok().filter(|_| !token.trim().is_empty());
    let mut header = header.ok_or_else(|| TokenError::Malformed(path.into()))?;
    header.set_sensitive(true);
    Ok(header)
}
