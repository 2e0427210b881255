//! Requests to the API server in raw JSON, which keeps fields that our Kubernetes types do not know yet.

use std::error::Error;
use std::pin::pin;
use std::time::Duration;

use futures::{AsyncBufReadExt, StreamExt};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, Request};
use http_body_util::BodyExt;
use kube::Client;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::ClusterError;
use crate::Crd;
use crate::json::Literal;

/// The field manager that our writes are recorded under.
pub(super) const MANAGER: &str = "crdhook";

const JSON: &str = "application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
/// Longer than the 30 s that the API server gives a webhook, so that its own error is the one reported.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(40);
/// A watch is started afresh this often, in case its connection has died in silence.
const WATCH_LIFETIME: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub(crate) struct Api(Client);

impl Api {
    pub(crate) fn new(client: Client) -> Self {
        Self(client)
    }

    pub(crate) fn default_namespace(&self) -> &str {
        self.0.default_namespace()
    }

    pub(super) async fn get(&self, path: &str) -> Result<Option<Value>, ClusterError> {
        match self.list(path).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }

    pub(super) async fn list(&self, path: &str) -> Result<Value, ClusterError> {
        self.send(Method::GET, path, JSON, None).await
    }

    /// Creates by a server-side apply, which unlike a POST can be confined by RBAC's `resourceNames`.
    /// It conflicts if another manager got there first with other contents.
    pub(super) async fn create(&self, path: &str, manager: &str, object: &Value) -> Result<Value, ClusterError> {
        let path = format!("{path}?fieldManager={manager}");
        self.send(Method::PATCH, &path, JSON, Some(("application/apply-patch+yaml", object))).await
    }

    /// Conflicts if the object has changed since it was read.
    pub(super) async fn replace(&self, path: &str, object: &Value) -> Result<Value, ClusterError> {
        self.send(Method::PUT, &format!("{path}?fieldManager={MANAGER}"), JSON, Some((JSON, object))).await
    }

    pub(super) async fn merge(&self, path: &str, patch: &Value, dry_run: bool) -> Result<Value, ClusterError> {
        let path = format!("{path}?fieldManager={MANAGER}{}", if dry_run { "&dryRun=All" } else { "" });
        self.send(Method::PATCH, &path, METADATA, Some(("application/merge-patch+json", patch))).await
    }

    pub(super) async fn create_dry_run(&self, collection: &str, object: &Value) -> Result<Value, ClusterError> {
        self.send(Method::POST, &format!("{collection}?dryRun=All"), JSON, Some((JSON, object))).await
    }

    /// One page of objects' metadata. A token that has expired goes on from the same place in a newer snapshot.
    pub(super) async fn page(&self, collection: &str, size: u32, token: &str) -> Result<Value, ClusterError> {
        let path = |token: &str| {
            let token: String = url::form_urlencoded::byte_serialize(token.as_bytes()).collect();
            format!("{collection}?limit={size}&continue={token}")
        };
        match self.exchange(&Method::GET, &path(token), METADATA_LIST, None).await? {
            (..300, page) => Ok(page),
            (410, gone) => {
                self.send(Method::GET, &path(text(&gone["metadata"]["continue"])), METADATA_LIST, None).await
            }
            (code, status) => Err(refusal(&Method::GET, collection, code, &status)),
        }
    }

    pub(super) async fn delete(&self, path: &str) -> Result<(), ClusterError> {
        match self.send(Method::DELETE, path, JSON, None).await {
            Err(error) if error.code() != Some(404) => Err(error),
            _ => Ok(()),
        }
    }

    /// Calls `changed` whenever the object may have changed, for as long as it is polled.
    pub(super) async fn watch(&self, path: &str, changed: impl Fn()) {
        let (collection, name) = path.rsplit_once('/').unwrap_or_default();
        let uri = format!("{collection}?watch=true&fieldSelector=metadata.name%3D{name}");
        loop {
            let watch = async {
                let request = Request::get(&uri).header(ACCEPT, METADATA).body(Vec::new()).ok()?;
                let mut events = pin!(self.0.request_stream(request).await.ok()?.lines());
                // No event would tell of an object that was deleted between two watches.
                changed();
                while let Some(Ok(_)) = events.next().await {
                    changed();
                }
                Some(())
            };
            if timeout(WATCH_LIFETIME, watch).await == Ok(None) {
                changed();
            }
            sleep(Duration::from_secs(1)).await;
        }
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Value, ClusterError> {
        let (code, answer) = self.exchange(&method, path, accept, body).await?;
        if code < 300 { Ok(answer) } else { Err(refusal(&method, path, code, &answer)) }
    }

    async fn exchange(
        &self,
        method: &Method,
        path: &str,
        accept: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<(u16, Value), ClusterError> {
        let exchange = async {
            let request = Request::builder().method(method).uri(path).header(ACCEPT, accept);
            let request = match body {
                Some((media_type, body)) => request.header(CONTENT_TYPE, media_type).body(serde_json::to_vec(body)?),
                None => request.body(Vec::new()),
            };
            let (head, body) = self.0.send(request?.map(Into::into)).await?.into_parts();
            let bytes = body.collect().await?.to_bytes();
            let answer = match serde_json::from_slice(&bytes) {
                Ok(Literal(object)) if object.is_object() => object,
                Ok(_) if head.status.is_success() => return Err("the reply is not an object".into()),
                Err(error) if head.status.is_success() => return Err(error.into()),
                _ => serde_json::json!({"message": String::from_utf8_lossy(&bytes).trim()}),
            };
            Ok::<_, Box<dyn Error + Send + Sync>>((head.status.as_u16(), answer))
        };
        let outcome = timeout(REQUEST_TIMEOUT, exchange).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
        outcome.map_err(|error| ClusterError::Unreachable { action: action(method, path), cause: describe(&*error) })
    }
}

/// The path of a CRD's objects in one version: those of a namespace, or all.
pub(super) fn collection(crd: &Crd, version: &str, namespace: Option<&str>) -> String {
    let scope = namespace.filter(|_| crd.namespaced).map(|name| format!("/namespaces/{name}")).unwrap_or_default();
    format!("/apis/{}/{version}{scope}/{}", crd.group, crd.plural)
}

/// The items of a JSON list; none if it is absent.
pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A JSON string; empty if it is absent.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// An error with those of its causes that its own message leaves out.
pub(super) fn describe(error: &dyn Error) -> String {
    let mut message = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()).map(ToString::to_string) {
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    message
}

fn refusal(method: &Method, path: &str, code: u16, status: &Value) -> ClusterError {
    ClusterError::Refused { action: action(method, path), code, message: text(&status["message"]).to_owned() }
}

fn action(method: &Method, path: &str) -> String {
    let verb = match *method {
        Method::GET => "read",
        Method::DELETE => "delete",
        _ => "write",
    };
    format!("{verb} {}", path.split('?').next().unwrap_or(path))
}
