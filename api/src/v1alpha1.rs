//! `examples.com/v1alpha1`: served, and deprecated.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A Hello in v1alpha1.
pub type Hello = crate::Object<HelloSpec>;

/// What to serve. Fields that only v1 has are kept in annotations, and can be changed only through v1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("default" = {}))]
pub struct HelloSpec {
    /// The greeting: spec.greeting.text in v1. Defaults to "Hello, world!".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,

    /// How many pods serve the greeting. A number outside these bounds that was set through v1 is shown as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 10), extend("default" = crate::defaults::REPLICAS))]
    pub replicas: Option<i32>,
}

impl crate::Spec for HelloSpec {
    const VERSION: &str = "v1alpha1";
}
