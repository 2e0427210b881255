//! A Hello's ConfigMap, Deployment or Service as the controller sees it, and whether it has drifted.

use std::borrow::Cow;

use hello_api::v1::{Quantity, StringMap};
use k8s_openapi::api::apps::v1::{Deployment, DeploymentStatus};
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use kube::core::{ApiResource, DynamicResourceScope, ObjectMeta};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::hello::Metadata;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    ConfigMap,
    Deployment,
    Service,
}

/// An object of any [`Kind`], as the API server sends it.
#[derive(Clone, Debug, Deserialize)]
pub(super) struct Live {
    #[serde(deserialize_with = "lean_metadata")]
    pub metadata: ObjectMeta,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    pub data: Value,
    /// A Service's status has none of these fields but `conditions`, which has the same shape.
    #[serde(default)]
    status: DeploymentStatus,
}

/// What is worth caching of a [`Live`] object: about a tenth of it.
#[derive(Debug)]
pub(super) struct Child {
    pub kind: Kind,
    pub name: String,
    pub uid: String,
    /// The Hello that controls it.
    pub owner: Option<Owner>,
    pub deleting: bool,
    pub rollout: Rollout,
    /// A Deployment's selector.
    pub selector: Vec<(String, String)>,
    /// [`content`] as JSON text, which is several times smaller than a tree.
    content: Box<str>,
}

#[derive(Debug)]
pub(super) struct Owner {
    pub name: String,
    pub uid: String,
}

/// How far a Deployment has come.
#[derive(Debug, Default)]
pub(super) struct Rollout {
    /// Whether the counts describe the present spec.
    pub observed: bool,
    pub replicas: i32,
    pub updated: i32,
    pub ready: i32,
    pub available: i32,
    /// Why it cannot go on: a quota, say, or its progress deadline.
    pub stuck: Option<String>,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::ConfigMap, Self::Deployment, Self::Service];

    pub fn resource(self) -> ApiResource {
        match self {
            Self::ConfigMap => ApiResource::erase::<ConfigMap>(&()),
            Self::Deployment => ApiResource::erase::<Deployment>(&()),
            Self::Service => ApiResource::erase::<Service>(&()),
        }
    }
}

impl Child {
    pub fn new(kind: Kind, live: Live) -> Self {
        let Live { metadata, spec, data, status } = live;
        let owner = metadata.owner_references.into_iter().flatten().find(|owner| owner.controller == Some(true));
        let selector = StringMap::deserialize(&spec["selector"]["matchLabels"]).unwrap_or_default();
        Self {
            kind,
            name: metadata.name.unwrap_or_default(),
            uid: metadata.uid.unwrap_or_default(),
            owner: owner.map(|owner| Owner { name: owner.name, uid: owner.uid }),
            deleting: metadata.deletion_timestamp.is_some(),
            rollout: Rollout::new(status, metadata.generation),
            selector: selector.into_iter().collect(),
            content: content(json!(metadata.labels), spec, &data).to_string().into(),
        }
    }

    pub fn is_owned_by(&self, uid: &str) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.uid == uid)
    }

    pub fn selects(&self, selector: &StringMap) -> bool {
        self.selector.iter().map(|(key, value)| (key, value)).eq(selector)
    }

    /// Whether applying `desired` would change nothing. The API server's defaults and others' additions do not count.
    /// A field that is no longer desired shows as a change of the hash among the labels.
    pub fn satisfies(&self, desired: &Value) -> bool {
        let desired = content(desired["metadata"]["labels"].clone(), desired["spec"].clone(), &desired["data"]);
        serde_json::from_str(&self.content).is_ok_and(|live| covers(&live, &desired, ""))
    }
}

impl Rollout {
    fn new(status: DeploymentStatus, generation: Option<i64>) -> Self {
        let stuck = status.conditions.into_iter().flatten().find(|condition| {
            matches!((&*condition.type_, &*condition.status), ("ReplicaFailure", "True") | ("Progressing", "False"))
        });
        Self {
            observed: status.observed_generation >= generation,
            replicas: status.replicas.unwrap_or(0),
            updated: status.updated_replicas.unwrap_or(0),
            ready: status.ready_replicas.unwrap_or(0),
            available: status.available_replicas.unwrap_or(0),
            stuck: stuck.map(|condition| condition.message.unwrap_or_default()),
        }
    }

    /// Whether there are just so many pods, all up to date and available.
    pub fn is_complete(&self, wanted: i32) -> bool {
        self.observed && [self.replicas, self.updated, self.available] == [wanted; 3]
    }
}

/// A short, stable digest that is legal in names and labels.
pub(super) fn digest(value: &Value) -> String {
    Sha256::digest(value.to_string())[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Data is compared whole, since any added key is a greeting; so its digest is enough.
fn content(labels: Value, spec: Value, data: &Value) -> Value {
    Value::Array(vec![labels, spec, digest(data).into()])
}

fn covers(live: &Value, desired: &Value, field: &str) -> bool {
    match (live, desired) {
        // Atomic maps: an addition changes their meaning.
        _ if matches!(field, "selector" | "nodeSelector") => live == desired,
        (Value::Object(live), Value::Object(desired)) if matches!(field, "requests" | "limits") => {
            desired.iter().all(|(name, amount)| live.get(name).and_then(thousandths) == thousandths(amount))
        }
        (Value::Object(live), Value::Object(desired)) => {
            desired.iter().all(|(field, desired)| covers(live.get(field).unwrap_or(&Value::Null), desired, field))
        }
        (Value::Array(live), Value::Array(desired)) => {
            live.len() == desired.len() && live.iter().zip(desired).all(|(live, desired)| covers(live, desired, ""))
        }
        _ => live == desired,
    }
}

/// The API server respells amounts, and rounds them up to thousandths.
fn thousandths(amount: &Value) -> Option<u128> {
    Some(Quantity::deserialize(amount).ok()?.billionths()?.div_ceil(1_000_000))
}

fn lean_metadata<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    Metadata::deserialize(deserializer).map(ObjectMeta::from)
}

impl kube::Resource for Live {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_and_respelling_are_not_drift() {
        let desired =
            json!({"selector": {"a": "1"}, "ports": [{"port": 80}], "limits": {"cpu": "0.5", "memory": 1024}});
        let live = json!({
            "selector": {"a": "1"},
            "ports": [{"port": 80, "protocol": "TCP"}],
            "limits": {"cpu": "500m", "memory": "1Ki"},
            "clusterIP": "10.0.0.1",
        });
        assert!(covers(&live, &desired, ""));
        for (field, drifted) in [
            ("selector", json!({"a": "1", "b": "2"})),
            ("ports", json!([{"port": 81}])),
            ("ports", json!([])),
            ("limits", json!({"cpu": "501m", "memory": "1Ki"})),
            ("limits", Value::Null),
        ] {
            let mut live = live.clone();
            live[field] = drifted;
            assert!(!covers(&live, &desired, ""), "{live}");
        }
    }
}
