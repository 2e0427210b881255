//! A review of `/scale` holds a number of replicas, and not the object. Validators need the object, so it is read.

use std::error::Error;

use futures::future::BoxFuture;
use serde_json::Value;

use crate::schema::{Crd, Segment, Version, names};

/// Reads objects from the API server.
pub trait ObjectReader: Send + Sync {
    /// The object at a path such as `/apis/example.com/v1/namespaces/default/things/a`; `None` if there is none.
    fn get<'a>(&'a self, path: &'a str) -> BoxFuture<'a, Result<Option<Value>, Box<dyn Error + Send + Sync>>>;
}

/// The object that `scale` belongs to, in `version`. `None` if it has gone, and then the write fails by itself.
pub(super) async fn read_object(
    reader: &dyn ObjectReader,
    crd: &Crd,
    version: &Version,
    scale: &Value,
) -> Result<Option<Value>, Box<dyn Error + Send + Sync>> {
    let metadata = &scale["metadata"];
    // These come from the caller and go into a URL.
    let name = metadata["name"].as_str().unwrap_or_default();
    names::dns_subdomain(name).map_err(|problem| format!("its name {problem}"))?;
    let mut path = format!("/{}/{}", if crd.group.is_empty() { "api" } else { "apis" }, version.api_version);
    if crd.namespaced {
        let namespace = metadata["namespace"].as_str().unwrap_or_default();
        names::dns_label(namespace).map_err(|problem| format!("its namespace {problem}"))?;
        path += &format!("/namespaces/{namespace}");
    }
    let object = reader.get(&format!("{path}/{}/{name}", crd.plural)).await?;
    // The uid also keeps a caller who cannot read the object from learning about it through our messages.
    Ok(object.filter(|object| object["metadata"]["uid"] == metadata["uid"]))
}

/// The object as the write to `/scale` leaves it.
pub(super) fn scaled(mut object: Value, version: &Version, scale: &Value) -> Value {
    let path = version.replicas_path.iter().flat_map(|path| path.segments());
    let place = path.into_iter().try_fold(&mut object, |parent, segment| match segment {
        Segment::Field(name) if parent.is_object() || parent.is_null() => Some(&mut parent[name]),
        _ => None,
    });
    if let Some(replicas) = place.filter(|_| version.replicas_path.is_some()) {
        // A Scale leaves out a zero.
        *replicas = scale["spec"].get("replicas").cloned().unwrap_or(0.into());
    }
    object
}
