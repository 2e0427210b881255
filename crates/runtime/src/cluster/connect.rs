//! From a kubeconfig to a client, with kubectl's reading of it where kube's differs.

use std::error::Error;
use std::net::IpAddr;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use http::header::AUTHORIZATION;
use http::{HeaderValue, Request, Uri};
use kube::client::{Body, ClientBuilder};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use tower::util::MapRequestLayer;

use super::ClusterError;

/// Makes a client from the given kubeconfig, else from `KUBECONFIG`, `~/.kube/config` or the pod's service account.
pub async fn connect(kubeconfig: Option<&Path>) -> Result<Client, ClusterError> {
    connect_with_context(kubeconfig, None).await
}

/// As [`connect`], in a context other than the kubeconfig's current one.
pub async fn connect_with_context(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Client, ClusterError> {
    client(kubeconfig, context).await.map_err(ClusterError::Config)
}

async fn client(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Client, Box<dyn Error + Send + Sync>> {
    let options = KubeConfigOptions { context: context.map(String::from), ..KubeConfigOptions::default() };
    let mut config = match (kubeconfig, context) {
        (None, None) => Config::infer().await?,
        (None, Some(_)) => Config::from_kubeconfig(&options).await?,
        (Some(path), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
    };
    config.proxy_url = proxy(&config)?;
    // kube would send the line break that ends the file as part of the token.
    let Some(path) = config.auth_info.token_file.take() else { return Ok(Client::try_from(config)?) };
    config.auth_info.token = None;
    let last_good = Arc::new(Mutex::new(bearer(&path)?));
    let authorize = MapRequestLayer::new(move |mut request: Request<Body>| {
        let mut token = last_good.lock().unwrap_or_else(PoisonError::into_inner);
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
