//! Requests to the API server in raw JSON, which keeps fields that our Kubernetes types do not know yet.

use std::collections::VecDeque;
use std::error::Error;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use crdhook_schema::Crd;
use crdhook_schema::json;
use http::header::{ACCEPT, CONNECTION, CONTENT_TYPE};
use http::{Method, Request};
use http_body_util::BodyExt;
use kube::Client;
use kube::core::{ApiResource, DynamicObject, GroupVersionKind, PartialObjectMeta};
use serde_json::Value;
use tokio::time::timeout;

use super::ClusterError;

/// The field manager that our writes are recorded under.
pub(super) const MANAGER: &str = "crdhook";

const JSON: &str = "application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
/// Longer than the 30 s that the API server gives a webhook, so that its own error is the one reported.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(40);

#[derive(Clone)]
pub(super) struct Api(Client);

impl Api {
    pub fn new(client: Client) -> Self {
        Self(client)
    }

    pub(super) async fn get_opt(&self, path: &str) -> Result<Option<Value>, ClusterError> {
        if_found(self.get(path).await)
    }

    pub(super) async fn get(&self, path: &str) -> Result<Value, ClusterError> {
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

    pub(super) async fn replace_dry_run(&self, path: &str, object: &Value) -> Result<Value, ClusterError> {
        self.send(Method::PUT, &format!("{path}?dryRun=All"), JSON, Some((JSON, object))).await
    }

    /// An object's metadata alone.
    pub(super) async fn get_metadata(&self, path: &str) -> Result<Value, ClusterError> {
        self.send(Method::GET, path, METADATA, None).await
    }

    pub(super) async fn merge(&self, path: &str, patch: &Value, dry_run: bool) -> Result<Value, ClusterError> {
        let path = format!("{path}?fieldManager={MANAGER}{}", if dry_run { "&dryRun=All" } else { "" });
        self.send(Method::PATCH, &path, METADATA, Some(("application/merge-patch+json", patch))).await
    }

    /// A merge patch that is recorded under this manager. It answers with the whole object.
    pub(super) async fn merge_as(
        &self,
        manager: &str,
        path: &str,
        patch: &Value,
        dry_run: bool,
    ) -> Result<Value, ClusterError> {
        let path = format!("{path}?fieldManager={}{}", encoded(manager), if dry_run { "&dryRun=All" } else { "" });
        self.send(Method::PATCH, &path, JSON, Some(("application/merge-patch+json", patch))).await
    }

    pub(super) async fn post(&self, path: &str, object: &Value, dry_run: bool) -> Result<Value, ClusterError> {
        let path = format!("{path}{}", if dry_run { "?dryRun=All" } else { "" });
        self.send(Method::POST, &path, JSON, Some((JSON, object))).await
    }

    /// Every group with its versions and resources, from `/api` or `/apis`.
    pub(super) async fn discover(&self, root: &str) -> Result<Value, ClusterError> {
        self.send(Method::GET, root, "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList", None).await
    }

    /// One page of objects' metadata. A token that has expired goes on from the same place in a newer snapshot.
    pub(super) async fn page(&self, collection: &str, size: u32, token: &str) -> Result<Value, ClusterError> {
        self.page_as(METADATA_LIST, collection, size, token).await
    }

    async fn page_as(&self, accept: &str, collection: &str, size: u32, token: &str) -> Result<Value, ClusterError> {
        let separator = if collection.contains('?') { '&' } else { '?' };
        let path = |token: &str| format!("{collection}{separator}limit={size}&continue={}", encoded(token));
        match self.send(Method::GET, &path(token), accept, None).await {
            Err(ClusterError::Refused { code: 410, status, .. }) => {
                self.send(Method::GET, &path(text(&status["metadata"]["continue"])), accept, None).await
            }
            outcome => outcome,
        }
    }

    pub(super) async fn delete(&self, path: &str) -> Result<(), ClusterError> {
        if_found(self.send(Method::DELETE, path, JSON, None).await).map(drop)
    }

    /// As [`get_opt`](Self::get_opt), on a connection that is not used again, so the next may reach another API server.
    pub(super) async fn get_and_close(&self, path: &str) -> Result<Option<Value>, ClusterError> {
        let request = Request::get(path).header(ACCEPT, JSON).header(CONNECTION, "close").body(Vec::new());
        if_found(self.answer(&Method::GET, path, request).await)
    }

    /// kube's typed access to the metadata of a collection, given as `/api/v1/…` or `/apis/GROUP/VERSION/…`.
    pub(super) fn metadata(&self, collection: &str) -> kube::Api<PartialObjectMeta<DynamicObject>> {
        let steps = Vec::from_iter(collection.split('/').skip(1));
        let (group, version, rest) = match &steps[..] {
            ["apis", group, version, rest @ ..] => (*group, *version, rest),
            [_, version, rest @ ..] => ("", *version, rest),
            _ => ("", "", &[][..]),
        };
        let kind = GroupVersionKind::gvk(group, version, "PartialObjectMetadata");
        let resource = ApiResource::from_gvk_with_plural(&kind, rest.last().unwrap_or(&""));
        match rest {
            ["namespaces", namespace, _] => kube::Api::namespaced_with(self.0.clone(), namespace, &resource),
            _ => kube::Api::all_with(self.0.clone(), &resource),
        }
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Value, ClusterError> {
        let request = Request::builder().method(&method).uri(path).header(ACCEPT, accept);
        let request = match body {
            Some((media_type, body)) => request.header(CONTENT_TYPE, media_type).body(body.to_string().into_bytes()),
            None => request.body(Vec::new()),
        };
        self.answer(&method, path, request).await
    }

    async fn answer(
        &self,
        method: &Method,
        path: &str,
        request: http::Result<Request<Vec<u8>>>,
    ) -> Result<Value, ClusterError> {
        let exchange = async {
            let (head, body) = self.0.send(request?.map(Into::into)).await?.into_parts();
            let bytes = body.collect().await?.to_bytes();
            let text = String::from_utf8_lossy(&bytes);
            let answer = match json::parse(&text) {
                Ok(object) if object.is_object() => object,
                Ok(_) if head.status.is_success() => return Err("the reply is not an object".into()),
                Err(error) if head.status.is_success() => return Err(error.into()),
                _ => serde_json::json!({"message": text.trim()}),
            };
            Ok::<_, Box<dyn Error + Send + Sync>>((head.status.as_u16(), answer))
        };
        let outcome = timeout(REQUEST_TIMEOUT, exchange).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
        match outcome {
            Ok((..300, answer)) => Ok(answer),
            Ok((code, status)) => {
                let message = text(&status["message"]).to_owned();
                Err(ClusterError::Refused { action: action(method, path), code, message, status: status.into() })
            }
            Err(source) => Err(ClusterError::Unreachable { action: action(method, path), source }),
        }
    }
}

/// The objects of a collection, which is read a page at a time.
pub(super) struct Pages<'a> {
    api: &'a Api,
    collection: String,
    accept: &'static str,
    size: u32,
    /// `None` after the last page.
    token: Option<String>,
    /// What is left of the current page.
    unread: VecDeque<Value>,
}

impl<'a> Pages<'a> {
    /// Objects may have a megabyte each, and a webhook's pod has little memory.
    const SIZE: u32 = 50;

    pub fn of_objects(api: &'a Api, collection: String) -> Self {
        Self { api, collection, accept: JSON, size: Self::SIZE, token: Some(String::new()), unread: VecDeque::new() }
    }

    /// A CRD's objects in one version, from all namespaces.
    pub fn of_crd(api: &'a Api, crd: &Crd, version: &str) -> Self {
        Self::of_objects(api, collection(crd, version, None))
    }

    /// Each item has only its `metadata`.
    pub fn of_metadata(api: &'a Api, collection: String) -> Self {
        Self { accept: METADATA_LIST, size: 5 * Self::SIZE, ..Self::of_objects(api, collection) }
    }

    /// For objects that are often large.
    pub fn short(self) -> Self {
        Self { size: Self::SIZE / 5, ..self }
    }

    pub async fn for_each(mut self, mut visit: impl FnMut(Value)) -> Result<(), ClusterError> {
        while let Some(object) = self.next().await? {
            visit(object);
        }
        Ok(())
    }

    pub async fn next(&mut self) -> Result<Option<Value>, ClusterError> {
        while self.unread.is_empty()
            && let Some(token) = self.token.take()
        {
            // The API server says 429 while it fills a resource's cache, as on the first request for it.
            let read = || self.api.page_as(self.accept, &self.collection, self.size, &token);
            let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_max_times(6);
            let mut page = read.retry(pauses).when(|error| error.code() == Some(429)).await?;
            self.token = Some(text(&page["metadata"]["continue"]).to_owned()).filter(|token| !token.is_empty());
            self.unread = page["items"].as_array_mut().map(std::mem::take).unwrap_or_default().into();
        }
        Ok(self.unread.pop_front())
    }
}

/// `NAMESPACE/NAME`, or the name alone.
pub(super) fn object_name(metadata: &Value) -> String {
    let name = text(&metadata["name"]);
    metadata["namespace"].as_str().map_or(name.to_owned(), |namespace| format!("{namespace}/{name}"))
}

/// The path of a CRD's objects in one version: those of a namespace, or all.
pub(super) fn collection(crd: &Crd, version: &str, namespace: Option<&str>) -> String {
    let scope = namespace.filter(|_| crd.namespaced).map(|name| format!("/namespaces/{name}")).unwrap_or_default();
    format!("/apis/{}/{version}{scope}/{}", crd.group, crd.plural)
}

/// The path of the object that has this metadata, in one version.
pub(super) fn object_path(crd: &Crd, version: &str, metadata: &Value) -> String {
    format!("{}/{}", collection(crd, version, metadata["namespace"].as_str()), text(&metadata["name"]))
}

/// The items of a JSON list; none if it is absent.
pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A JSON string; empty if it is absent.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

fn if_found(outcome: Result<Value, ClusterError>) -> Result<Option<Value>, ClusterError> {
    match outcome {
        Err(error) if error.code() == Some(404) => Ok(None),
        other => other.map(Some),
    }
}

fn action(method: &Method, path: &str) -> String {
    let verb = match *method {
        Method::GET => "read",
        Method::DELETE => "delete",
        _ => "write",
    };
    format!("{verb} {}", path.split('?').next().unwrap_or(path))
}
