//! What an administrator chooses about a registration.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Serialize;
use serde_json::Value;

use super::Endpoint;
use crate::server::selection::Selection;

/// What [`Serve`](super::Serve) writes to the cluster. Make one with [`new`](Self::new), then change its fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Registration {
    /// Where the API server reaches the webhook.
    pub endpoint: Endpoint,
    /// How much of each CRD to write.
    pub ownership: Ownership,
    /// The name of a mutating and a validating configuration that an installer has made, to be filled. By default each
    /// CRD gets two of its own.
    pub configuration: Option<String>,
    /// What the API server does when it cannot call an admission hook.
    pub failure_policy: FailurePolicy,
    /// How long the API server waits for an admission hook, from 1 to 30; 10 by default.
    pub timeout_seconds: u8,
    /// Default and validate only in the namespaces that match.
    pub namespace_selector: Option<LabelSelector>,
    /// Default and validate only the objects that match.
    pub object_selector: Option<LabelSelector>,
    /// Take the CRDs even from another installation that still answers.
    pub take_over: bool,
    /// This pod's name, by which it tells its own rollout's pods from others behind the Service. By default it is the
    /// environment variable `POD_NAME`.
    pub pod: Option<String>,
}

/// How much of each CRD is the webhook's to write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ownership {
    /// It creates the CRD and upgrades it.
    #[default]
    All,
    /// Only the conversion block of a CRD that someone else installs.
    Conversion,
    /// Only the caBundle of a conversion block that someone else writes.
    CaBundle,
}

/// What the API server does when it cannot call an admission hook.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum FailurePolicy {
    /// It refuses the write.
    #[default]
    Fail,
    /// It lets the write through, with no defaults, validation or guard.
    Ignore,
}

impl Registration {
    /// Registers the whole CRD and all hooks at this endpoint.
    pub fn new(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            ownership: Ownership::default(),
            configuration: None,
            failure_policy: FailurePolicy::default(),
            timeout_seconds: 10,
            namespace_selector: None,
            object_selector: None,
            take_over: false,
            pod: std::env::var("POD_NAME").ok(),
        }
    }

    /// `None` if the selectors leave nothing out.
    pub(super) fn selection(&self) -> Option<Selection> {
        let mut selectors = [&self.namespace_selector, &self.object_selector].into_iter().flatten();
        // The API server refuses a selector that cannot be parsed, so no call comes of one.
        let selector = self.object_selector.clone().and_then(|it| Selector::try_from(it).ok()).unwrap_or_default();
        let selects = move |object: &Value| {
            selector.matches(&serde_json::from_value(object["metadata"]["labels"].clone()).unwrap_or_default())
        };
        selectors.any(|it| *it != LabelSelector::default()).then(|| Box::new(selects) as Selection)
    }
}
