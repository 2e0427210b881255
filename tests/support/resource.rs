//! Raw JSON requests to the API server, so that tests see exactly what it answers.

use http::{Method, Request, header};
use http_body_util::BodyExt;
use serde_json::Value;

/// One resource in one version. Each option returns a changed copy that shares the connection:
/// `hellos.version("v1alpha1").subresource("status").manager("other").apply(&object).await`.
#[derive(Clone)]
pub struct Resource {
    client: kube::Client,
    api_version: String,
    plural: String,
    namespace: Option<String>,
    subresource: Option<String>,
    query: Vec<(String, String)>,
}

/// An answer of any status.
#[derive(Clone, Debug)]
pub struct Reply {
    /// The HTTP status, or 0 where no answer came.
    pub code: u16,
    pub body: Value,
    pub warnings: Vec<String>,
}

impl Resource {
    pub fn new(client: kube::Client, api_version: &str, plural: &str) -> Self {
        Self {
            client,
            api_version: api_version.into(),
            plural: plural.into(),
            namespace: None,
            subresource: None,
            query: vec![("fieldManager".into(), "test".into())],
        }
    }

    pub fn api_version(&self) -> &str {
        &self.api_version
    }

    pub fn namespace(&self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self.clone() }
    }

    /// The same resource in another version of its group.
    pub fn version(&self, version: &str) -> Self {
        let (group, _) = self.api_version.split_once('/').expect("the core group has one version");
        Self { api_version: format!("{group}/{version}"), ..self.clone() }
    }

    pub fn subresource(&self, name: &str) -> Self {
        Self { subresource: Some(name.into()), ..self.clone() }
    }

    /// Sets a query parameter, such as `labelSelector`.
    pub fn param(&self, name: &str, value: &str) -> Self {
        let mut changed = self.clone();
        changed.query.retain(|(other, _)| other != name);
        changed.query.push((name.into(), value.into()));
        changed
    }

    /// Sets the field manager, which is `test` otherwise.
    pub fn manager(&self, name: &str) -> Self {
        self.param("fieldManager", name)
    }

    /// Makes [`Self::apply`] take over conflicting fields.
    pub fn force(&self) -> Self {
        self.param("force", "true")
    }

    pub fn dry_run(&self) -> Self {
        self.param("dryRun", "All")
    }

    pub async fn get(&self, name: &str) -> Result<Value, Reply> {
        self.send(Method::GET, name, "application/json", None).await.into_result()
    }

    pub async fn list(&self) -> Result<Vec<Value>, Reply> {
        let mut list = self.get("").await?;
        Ok(list["items"].as_array_mut().map(std::mem::take).unwrap_or_default())
    }

    pub async fn create(&self, object: &Value) -> Result<Value, Reply> {
        self.send(Method::POST, "", "application/json", Some(object)).await.into_result()
    }

    pub async fn replace(&self, object: &Value) -> Result<Value, Reply> {
        self.send(Method::PUT, name_of(object), "application/json", Some(object)).await.into_result()
    }

    /// Server-side apply.
    pub async fn apply(&self, object: &Value) -> Result<Value, Reply> {
        self.send(Method::PATCH, name_of(object), "application/apply-patch+yaml", Some(object)).await.into_result()
    }

    /// A JSON merge patch.
    pub async fn patch(&self, name: &str, patch: &Value) -> Result<Value, Reply> {
        self.send(Method::PATCH, name, "application/merge-patch+json", Some(patch)).await.into_result()
    }

    pub async fn json_patch(&self, name: &str, operations: &Value) -> Result<Value, Reply> {
        self.send(Method::PATCH, name, "application/json-patch+json", Some(operations)).await.into_result()
    }

    /// Deletes one object, or with an empty name all of them.
    pub async fn delete(&self, name: &str) -> Result<Value, Reply> {
        self.send(Method::DELETE, name, "application/json", None).await.into_result()
    }

    /// Any request, for when the warnings or the status of a success matter. An empty name means the collection.
    pub async fn send(&self, method: Method, name: &str, content_type: &str, body: Option<&Value>) -> Reply {
        let request = Request::builder()
            .method(method)
            .uri(self.uri(name))
            .header(header::CONTENT_TYPE, content_type)
            .body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default().into())
            .unwrap();
        let answer = async {
            let (head, body) = self.client.send(request).await?.into_parts();
            let bytes = body.collect().await?.to_bytes();
            Ok::<_, kube::Error>(Reply {
                code: head.status.as_u16(),
                body: serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into()),
                warnings: head.headers.get_all(header::WARNING).iter().map(warning_text).collect(),
            })
        };
        answer.await.unwrap_or_else(|error| Reply { code: 0, body: error.to_string().into(), warnings: Vec::new() })
    }

    fn uri(&self, name: &str) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let namespace = self.namespace.as_ref().map(|namespace| format!("namespaces/{namespace}")).unwrap_or_default();
        let subresource = self.subresource.as_deref().unwrap_or_default();
        let parts = [root, &self.api_version, &namespace, &self.plural, name, subresource];
        let path: Vec<&str> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish();
        format!("/{}?{query}", path.join("/"))
    }
}

impl Reply {
    pub fn into_result(self) -> Result<Value, Self> {
        if (200..300).contains(&self.code) { Ok(self.body) } else { Err(self) }
    }

    /// The message of a failure.
    pub fn message(&self) -> &str {
        self.body["message"].as_str().or(self.body.as_str()).unwrap_or_default()
    }

    /// The field paths of a failure's causes, sorted.
    pub fn fields(&self) -> Vec<&str> {
        let causes = self.body["details"]["causes"].as_array().into_iter().flatten();
        let mut fields: Vec<&str> = causes.filter_map(|cause| cause["field"].as_str()).collect();
        fields.sort_unstable();
        fields
    }
}

fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().expect("the object has no name")
}

/// The header reads `299 - "text"`.
fn warning_text(header: &header::HeaderValue) -> String {
    let header = String::from_utf8_lossy(header.as_bytes());
    let quoted = header.trim_start_matches("299 - ");
    serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned())
}
