//! `examples.com/v1`: the stored version. The doc comments are also what `kubectl explain` shows.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::quantity::Quantity;

pub(crate) const DEFAULT_REPLICAS: i32 = 1;
pub(crate) const GREETING_BYTES: usize = 64 * 1024;

/// A Hello in v1.
pub type Hello = crate::Object<HelloSpec>;

/// Labels, annotations or a selector.
pub type StringMap = BTreeMap<String, String>;

/// What to serve, and how.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("default" = {}))]
pub struct HelloSpec {
    /// What the pods answer. A change reaches them without a restart. All texts together may take 64 KiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub greeting: Option<Greeting>,

    /// How many pods serve the greeting.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100), extend("default" = DEFAULT_REPLICAS))]
    pub replicas: Option<i32>,

    /// The labels that a pod must keep to count as one of this Hello's; each must be among template.labels.
    /// Defaults to template.labels, and then follows them. A change replaces the Deployment.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic", "maxProperties" = 64, "additionalProperties" = text(63)))]
    pub selector: Option<StringMap>,

    /// How the pods are made. A change rolls them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<Template>,

    /// The Service in front of the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<Service>,
}

/// A greeting and its translations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Greeting {
    /// The answer where no translation fits. Defaults to "Hello, world!"; an empty text stays empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = GREETING_BYTES))]
    pub text: Option<String>,

    /// Other answers, chosen by the request's Accept-Language header.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["language"]))]
    pub translations: Option<Vec<Translation>>,
}

/// The greeting in one language.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("required" = ["language"]))]
pub struct Translation {
    /// A BCP 47 tag, such as ko or pt-BR. It must be unique in any letter case.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub language: Option<String>,

    /// The answer in that language. Without it the translation is not served.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = GREETING_BYTES))]
    pub text: Option<String>,
}

/// The parts of a pod that a Hello may choose.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Template {
    /// Labels for the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("maxProperties" = 64, "additionalProperties" = text(63)))]
    pub labels: Option<StringMap>,

    /// Annotations for the pods. Only the keys that the operator's policy allows can be used.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("maxProperties" = 64, "additionalProperties" = text(16 * 1024)))]
    pub annotations: Option<StringMap>,

    /// An image to run in place of the echo server, if the operator's policy allows it. It must listen on port 8080.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    pub image: Option<String>,

    /// The container's CPU, memory and other resources.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,

    /// The labels that a node must have to run the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("maxProperties" = 64, "additionalProperties" = text(63)))]
    pub node_selector: Option<StringMap>,

    /// The node taints that the pods tolerate. Each must name a key, and not one of the control plane's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "atomic"))]
    pub tolerations: Option<Vec<Toleration>>,
}

/// Amounts of resources, by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Resources {
    /// What is set aside for the container. No request may exceed its limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("maxProperties" = 16))]
    pub requests: Option<BTreeMap<String, Quantity>>,

    /// The most that the container may use.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("maxProperties" = 16))]
    pub limits: Option<BTreeMap<String, Quantity>>,
}

/// Lets the pods run on nodes with a matching taint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Toleration {
    /// The taint's key.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 317))]
    pub key: Option<String>,

    /// Equal, the default, matches the taint's value; Exists matches any value.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["Equal", "Exists"]))]
    pub operator: Option<String>,

    /// The taint's value.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub value: Option<String>,

    /// The taint's effect. Without it, every effect matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["NoSchedule", "PreferNoSchedule", "NoExecute"]))]
    pub effect: Option<String>,

    /// How long a pod stays on a node after a NoExecute taint appears. Without it, the pod stays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub toleration_seconds: Option<i64>,
}

/// How clients reach the pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Service {
    /// The Service's type; ClusterIP if absent. The others need the operator's policy to allow them.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<ServiceType>,

    /// The Service's port; 80 if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 65535))]
    pub port: Option<i32>,
}

/// Kubernetes' Service types, but for ExternalName.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "schemars would turn documented variants into a oneOf")]
pub enum ServiceType {
    #[default]
    ClusterIP,
    NodePort,
    LoadBalancer,
}

impl crate::Spec for HelloSpec {
    const VERSION: &str = "v1";
}

impl Template {
    /// The image that the Hello asks for; an empty one counts as absent.
    pub fn custom_image(&self) -> Option<&str> {
        self.image.as_deref().filter(|image| !image.is_empty())
    }
}

impl fmt::Display for ServiceType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

fn text(max_length: usize) -> serde_json::Value {
    serde_json::json!({"type": "string", "maxLength": max_length})
}
