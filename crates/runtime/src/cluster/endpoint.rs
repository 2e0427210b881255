//! Where the API server reaches the webhook, and which pods answer there.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use crdhook_schema::names;
use serde_json::{Value, json};
use url::{Host, Url};

use super::api::{items, text};
use super::{Api, ClusterError};
use crate::server::tls::Bundle;

/// A namespaced object's name, parsed from `NAMESPACE/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectName {
    pub(super) namespace: String,
    pub(super) name: String,
}

/// Where the API server reaches the webhook: through a Service, or at a URL outside the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint(Address);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Address {
    Url(Url),
    Service { service: ObjectName, port: u16 },
}

/// Text is not an [`Endpoint`] or an [`ObjectName`] that the API server would accept.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(String);

/// A pod behind a Service.
#[derive(Debug)]
pub(super) struct Replica {
    pub pod: String,
    /// Whether it is sent new connections.
    pub ready: bool,
    /// Whether it may be answering calls, as it does while it drains too.
    pub serving: bool,
}

impl Endpoint {
    /// Reads `https://HOST:PORT`, perhaps with a path that goes before every route.
    pub fn parse_url(text: &str) -> Result<Self, ParseError> {
        let url = Url::parse(text).ok().filter(|url| url.scheme() == "https").ok_or("expected https://HOST:PORT")?;
        if url.query().is_some() || url.fragment().is_some() || !url.username().is_empty() || url.password().is_some() {
            return Err("the API server allows no user, query or fragment in a webhook's URL".into());
        }
        if url.port() == Some(0) {
            return Err("the API server cannot call port 0".into());
        }
        Ok(Self(Address::Url(url)))
    }

    /// Reads `NAMESPACE/NAME` or `NAMESPACE/NAME:PORT`.
    pub fn parse_service(text: &str) -> Result<Self, ParseError> {
        let (service, port) = text.split_once(':').unwrap_or((text, "443"));
        let port = port.parse().ok().filter(|&port| port > 0).ok_or("the port must be a number from 1 to 65535")?;
        let service: ObjectName = service.parse()?;
        names::dns_label(&service.name).map_err(|problem| ParseError(format!("the name {problem}")))?;
        Ok(Self(Address::Service { service, port }))
    }

    pub(super) fn service(&self) -> Option<&ObjectName> {
        match &self.0 {
            Address::Service { service, .. } => Some(service),
            Address::Url(_) => None,
        }
    }

    pub(super) fn url_port(&self) -> Option<u16> {
        match &self.0 {
            Address::Url(url) => url.port(),
            Address::Service { .. } => None,
        }
    }

    /// The name that the API server looks for in the certificate.
    pub(super) fn host(&self) -> String {
        match &self.0 {
            Address::Url(url) => match url.host() {
                Some(Host::Ipv6(address)) => address.to_string(),
                _ => url.host_str().unwrap_or_default().to_owned(),
            },
            Address::Service { service, .. } => format!("{}.{}.svc", service.name, service.namespace),
        }
    }

    /// A `clientConfig` for one route. An empty bundle is left out: the API server refuses a placeholder.
    pub(super) fn client_config(&self, route: &str, bundle: &Bundle) -> Value {
        let mut config = match &self.0 {
            Address::Url(url) => json!({"url": format!("{}{route}", url.as_str().trim_end_matches('/'))}),
            Address::Service { service: ObjectName { namespace, name }, port } => {
                json!({"service": {"namespace": namespace, "name": name, "port": port, "path": route}})
            }
        };
        if !bundle.is_empty() {
            set_bundle(&mut config, bundle);
        }
        config
    }

    /// Whether a `clientConfig` leads here. A Service's port may differ, as it does while an upgrade changes it.
    pub(super) fn is_target_of(&self, config: &Value) -> bool {
        match &self.0 {
            Address::Url(url) => Url::parse(text(&config["url"])).is_ok_and(|other| other.origin() == url.origin()),
            Address::Service { service, .. } => service_of(config).is_some_and(|(other, _)| other == *service),
        }
    }
}

pub(super) async fn replicas(api: &Api, service: &ObjectName) -> Result<Vec<Replica>, ClusterError> {
    let ObjectName { namespace, name } = service;
    let selector = format!("labelSelector=kubernetes.io%2Fservice-name%3D{name}");
    let slices =
        api.get(&format!("/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices?{selector}")).await?;
    let mut replicas: Vec<Replica> = items(&slices["items"])
        .flat_map(|slice| items(&slice["endpoints"]))
        .map(|endpoint| {
            let conditions = &endpoint["conditions"];
            let ready = conditions["ready"] != false;
            let pod = text(&endpoint["targetRef"]["name"]).to_owned();
            Replica { pod, ready, serving: ready || conditions["serving"] == true }
        })
        .collect();
    // A dual-stack Service lists each pod twice.
    replicas.sort_by(|left, right| left.pod.cmp(&right.pod));
    replicas.dedup_by(|left, right| !left.pod.is_empty() && left.pod == right.pod);
    Ok(replicas)
}

/// The Service that a `clientConfig` names, and its port.
pub(super) fn service_of(config: &Value) -> Option<(ObjectName, u64)> {
    let service = config.get("service")?;
    let name = ObjectName { namespace: text(&service["namespace"]).into(), name: text(&service["name"]).into() };
    Some((name, service["port"].as_u64().unwrap_or(443)))
}

/// Where a `clientConfig` leads, whatever its route.
pub(super) fn destination(config: &Value) -> String {
    let url = text(&config["url"]);
    let origin = || Url::parse(url).map_or(url.to_owned(), |url| url.origin().ascii_serialization());
    service_of(config).map_or_else(origin, |(service, _)| format!("the Service {service}"))
}

pub(super) fn bundle_of(config: &Value) -> Bundle {
    Bundle::from_pem(&STANDARD.decode(text(&config["caBundle"])).unwrap_or_default())
}

pub(super) fn set_bundle(config: &mut Value, bundle: &Bundle) {
    config["caBundle"] = STANDARD.encode(bundle.to_pem()).into();
}

impl FromStr for ObjectName {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (namespace, name) = text.split_once('/').ok_or("expected NAMESPACE/NAME")?;
        names::dns_label(namespace).map_err(|problem| ParseError(format!("the namespace {problem}")))?;
        names::dns_subdomain(name).map_err(|problem| ParseError(format!("the name {problem}")))?;
        Ok(Self { namespace: namespace.into(), name: name.into() })
    }
}

impl From<&str> for ParseError {
    fn from(problem: &str) -> Self {
        Self(problem.into())
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.namespace, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_keeps_its_prefix_and_is_known_again() {
        let endpoint = Endpoint::parse_url("https://[::1]:9443/hooks/").unwrap();
        let config = endpoint.client_config("/convert", &Bundle::default());
        assert_eq!(config, json!({"url": "https://[::1]:9443/hooks/convert"}));
        assert_eq!(endpoint.host(), "::1");
        assert!(endpoint.is_target_of(&config));
        assert!(!endpoint.is_target_of(&json!({"url": "https://[::1]:9444/hooks/convert"})));
    }

    #[test]
    fn what_the_api_server_would_refuse_is_refused_first() {
        for url in ["http://localhost", "localhost:9443", "https://me@host", "https://host?a=b", "https://host:0"] {
            Endpoint::parse_url(url).unwrap_err();
        }
        for service in ["name", "a/b/c", "a/", "A/b", "a/b.c", "a/b:0", "a/b:https"] {
            Endpoint::parse_service(service).unwrap_err();
        }
    }
}
