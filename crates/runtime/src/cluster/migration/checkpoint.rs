//! How far a migration has come, kept on the CRD so that any later run can go on from there.

use std::collections::BTreeSet;

use crdhook_schema::Crd;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cluster::api::text;
use crate::cluster::{Api, ClusterError, definition};

const ANNOTATION: &str = "crdhook.dev/migration";

/// One that cannot be read, or is from another migration, only means starting from the first object.
#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    crd: String,
    retire: BTreeSet<String>,
    /// The list's continue token.
    pub token: String,
    pub done: u64,
}

impl Checkpoint {
    pub fn start(crd: &Crd, retire: &BTreeSet<String>) -> Self {
        Self { crd: identity(&crd.manifest), retire: retire.clone(), token: String::new(), done: 0 }
    }

    /// Moves on to the saved checkpoint, if it is from this same migration.
    pub fn resume(&mut self, crd: &Crd) -> bool {
        let saved = serde_json::from_str::<Self>(definition::annotation(&crd.manifest, ANNOTATION)).ok();
        saved.filter(|saved| saved.crd == self.crd && saved.retire == self.retire).map(|saved| *self = saved).is_some()
    }

    pub async fn save(&self, api: &Api, crd: &Crd) -> Result<(), ClusterError> {
        let patch = json!({"metadata": {"annotations": {ANNOTATION: json!(self).to_string()}}});
        api.merge(&definition::path(&crd.name), &patch, false).await.map(drop)
    }

    pub fn clear(crd: &mut Value) {
        if let Some(Value::Object(annotations)) = crd.pointer_mut("/metadata/annotations") {
            annotations.remove(ANNOTATION);
        }
    }
}

/// The same for as long as the CRD's spec, and so its storage version, has not changed.
pub(super) fn identity(crd: &Value) -> String {
    format!("{}/{}", text(&crd["metadata"]["uid"]), crd["metadata"]["generation"])
}
