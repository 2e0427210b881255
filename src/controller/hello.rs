//! A Hello as the controller keeps it: small, and readable whatever the stored object holds.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use crdhook::{Context, Crd, Fault};
use hello_api::v1::{self, HelloSpec};
use hello_api::{GROUP, HelloStatus, KIND, defaults};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{OwnerReference, Time};
use kube::Resource;
use kube::core::ObjectMeta;
use serde::Deserialize;
use serde_json::{Value, json};

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// Decoding never fails on spec or status: one ill-fitting object would break the list and watch of all.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = v1::Hello)]
#[serde(from = "Stored")]
pub(super) struct Hello {
    pub metadata: ObjectMeta,
    /// With defaults filled in, as admission may have been absent; or how it breaks the schema.
    pub spec: Result<HelloSpec, Vec<Fault>>,
    /// Empty if it does not fit the type; the next pass then overwrites it.
    pub status: HelloStatus,
    /// Failed passes in a row. An edit makes a new `Hello`, and so a fresh start.
    failures: Arc<AtomicU32>,
}

/// The part of `metadata` that the controller reads. The rest, managedFields above all, is skipped unparsed.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Metadata {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    generation: Option<i64>,
    deletion_timestamp: Option<Time>,
    owner_references: Option<Vec<OwnerReference>>,
    labels: Option<v1::StringMap>,
}

#[derive(Deserialize)]
struct Stored {
    metadata: Metadata,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: Value,
}

impl Hello {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    /// What marks an object as controlled by this Hello.
    pub fn owner_reference(&self) -> OwnerReference {
        OwnerReference {
            api_version: format!("{GROUP}/v1"),
            kind: KIND.into(),
            name: self.name().into(),
            uid: self.uid().into(),
            controller: Some(true),
            block_owner_deletion: Some(true),
        }
    }

    /// Counts a failed pass, and says how long to wait before the next.
    pub fn back_off(&self) -> Duration {
        let earlier = self.failures.fetch_add(1, Ordering::Relaxed);
        FIRST_RETRY.saturating_mul(2_u32.saturating_pow(earlier)).min(LONGEST_RETRY)
    }

    pub fn forget_failures(&self) {
        self.failures.store(0, Ordering::Relaxed);
    }
}

impl From<Stored> for Hello {
    fn from(stored: Stored) -> Self {
        Self {
            metadata: ObjectMeta { labels: None, owner_references: None, ..stored.metadata.into() },
            spec: read_spec(stored.spec),
            status: serde_json::from_value(stored.status).unwrap_or_default(),
            failures: Arc::default(),
        }
    }
}

impl From<Metadata> for ObjectMeta {
    fn from(metadata: Metadata) -> Self {
        Self {
            name: metadata.name,
            namespace: metadata.namespace,
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            generation: metadata.generation,
            deletion_timestamp: metadata.deletion_timestamp,
            owner_references: metadata.owner_references,
            labels: metadata.labels,
            ..Self::default()
        }
    }
}

fn read_spec(spec: Value) -> Result<HelloSpec, Vec<Fault>> {
    static CRD: LazyLock<Crd> = LazyLock::new(|| Crd::new(hello_api::crd()).expect("the built-in CRD is valid"));
    let mut object = json!({});
    object["spec"] = if spec.is_null() { json!({}) } else { spec };
    let faults = CRD.storage_version().validate(&object);
    if !faults.is_empty() {
        return Err(faults);
    }
    let mut hello = v1::Hello::deserialize(object).map_err(|error| vec![Fault::invalid("spec", error.to_string())])?;
    defaults::set(&mut hello, &Context::create());
    Ok(hello.spec.unwrap_or_default())
}
