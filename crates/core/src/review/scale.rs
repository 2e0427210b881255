//! What a review needs from the cluster. One of `/scale` holds a number of replicas and not the object, so that is read.
//! And where a write cannot change both the annotations and what they speak of, the stored object is rewritten first.

use std::error::Error;

use crdhook_schema::path::find_or_make;
use crdhook_schema::{Crd, Version, names};
use futures::future::BoxFuture;
use serde_json::Value;

type Failure = Box<dyn Error + Send + Sync>;

/// Reads objects from the API server.
pub trait ObjectReader: Send + Sync {
    /// The object at a path such as `/apis/example.com/v1/namespaces/default/things/a`; `None` if there is none.
    fn get<'a>(&'a self, path: &'a str) -> BoxFuture<'a, Result<Option<Value>, Failure>>;

    /// Sends the object at this path a patch that changes nothing, so that the guard writes its saved annotations anew.
    /// Returns its resourceVersion afterwards.
    fn rewrite<'a>(&'a self, _path: &'a str) -> BoxFuture<'a, Result<Value, Failure>> {
        Box::pin(async { Err("the webhook's client only reads".into()) })
    }
}

/// The object that `scale` belongs to, in `version`. `None` if it has gone, and then the write fails by itself.
pub(super) async fn read_object(
    reader: &dyn ObjectReader,
    crd: &Crd,
    version: &Version,
    scale: &Value,
) -> Result<Option<Value>, Failure> {
    let object = reader.get(&path(crd, version, scale)?).await?;
    // The uid also keeps a caller who cannot read the object from learning about it through our messages.
    Ok(object.filter(|object| object["metadata"]["uid"] == scale["metadata"]["uid"]))
}

/// Has the annotations of `old` written anew, and fails unless the stored object is another by now. The write under
/// review then conflicts: the API server tries a patch again by itself, and a client that replaces does.
pub(super) async fn rewrite_object(
    reader: Option<&dyn ObjectReader>,
    crd: &Crd,
    version: &Version,
    old: &Value,
) -> Result<(), Failure> {
    let reader = reader.ok_or("the webhook has no client")?;
    let Some(stored) = read_object(reader, crd, version, old).await? else { return Ok(()) };
    let revision = &old["metadata"]["resourceVersion"];
    let is_another = stored["metadata"]["resourceVersion"] != *revision
        || reader.rewrite(&path(crd, version, old)?).await? != *revision;
    if is_another { Ok(()) } else { Err("they stayed as they were".into()) }
}

fn path(crd: &Crd, version: &Version, object: &Value) -> Result<String, Failure> {
    let metadata = &object["metadata"];
    // These come from the caller and go into a URL.
    let name = metadata["name"].as_str().unwrap_or_default();
    names::dns_subdomain(name).map_err(|problem| format!("its name {problem}"))?;
    let mut path = format!("/{}/{}", if crd.group.is_empty() { "api" } else { "apis" }, version.api_version);
    if crd.namespaced {
        let namespace = metadata["namespace"].as_str().unwrap_or_default();
        names::dns_label(namespace).map_err(|problem| format!("its namespace {problem}"))?;
        path += &format!("/namespaces/{namespace}");
    }
    Ok(format!("{path}/{}/{name}", crd.plural))
}

/// The object as the write to `/scale` leaves it.
pub(super) fn scaled(mut object: Value, version: &Version, scale: &Value) -> Value {
    if let Some(replicas) = version.replicas_path.as_ref().and_then(|path| find_or_make(&mut object, path)) {
        // A Scale leaves out a zero.
        *replicas = scale["spec"].get("replicas").cloned().unwrap_or(0.into());
    }
    object
}
