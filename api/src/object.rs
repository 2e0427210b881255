use std::borrow::Cow;

use kube::core::{NamespaceResourceScope, ObjectMeta};
use serde::{Deserialize, Serialize};

use crate::{GROUP, HelloStatus, KIND, PLURAL};

/// A whole Hello in the version of its spec. Unlike with kube's derive, the spec may be absent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Object<S> {
    /// Such as `examples.com/v1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    /// `Hello`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The name, labels and so on.
    #[serde(default, skip_serializing_if = "is_empty")]
    pub metadata: ObjectMeta,
    /// What the user wants.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec: Option<S>,
    /// What the controller last saw.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<HelloStatus>,
}

/// The spec of one version.
pub trait Spec {
    /// Such as `v1`.
    const VERSION: &str;
}

impl<S: Spec> Object<S> {
    /// A Hello that is ready to be created.
    pub fn new(name: impl Into<String>, spec: S) -> Self {
        Self {
            api_version: Some(format!("{GROUP}/{}", S::VERSION)),
            kind: Some(KIND.into()),
            metadata: ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() },
            spec: Some(spec),
            status: None,
        }
    }
}

impl<S: Spec> kube::Resource for Object<S> {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        KIND.into()
    }

    fn group((): &()) -> Cow<'_, str> {
        GROUP.into()
    }

    fn version((): &()) -> Cow<'_, str> {
        S::VERSION.into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        PLURAL.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

fn is_empty(metadata: &ObjectMeta) -> bool {
    *metadata == ObjectMeta::default()
}

#[cfg(test)]
mod tests {
    use serde_json::{json, to_value};

    use crate::{v1, v1alpha1};

    #[test]
    fn absent_and_empty_stay_apart() {
        for object in [
            json!({}),
            json!({"spec": {}, "status": {}}),
            json!({"spec": {"greeting": {}, "template": {}, "service": {}}, "status": {"conditions": [{}]}}),
            json!({"spec": {"greeting": {"text": "", "translations": []}, "replicas": 0, "selector": {}}}),
            json!({"spec": {"greeting": {"translations": [{}]}, "template": {"tolerations": [{}], "resources": {}}}}),
            json!({"spec": {"template": {"resources": {"limits": {"cpu": "2", "memory": 9007199254740993_i64}}}}}),
        ] {
            assert_eq!(to_value(serde_json::from_value::<v1::Hello>(object.clone()).unwrap()).unwrap(), object);
        }
        for object in [json!({"spec": {}}), json!({"spec": {"message": "", "replicas": 0}})] {
            assert_eq!(to_value(serde_json::from_value::<v1alpha1::Hello>(object.clone()).unwrap()).unwrap(), object);
        }
    }
}
