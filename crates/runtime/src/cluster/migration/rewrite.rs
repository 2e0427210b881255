//! Makes the API server store one object again. No content is sent, so no concurrent edit can be undone.

use std::collections::BTreeSet;

use crdhook_schema::{Crd, Version};
use serde_json::{Value, json};

use super::patiently;
use crate::cluster::api::{items, object_name, object_path, text};
use crate::cluster::{Api, ClusterError};

/// A busy object may change between our read and our write many times in a row.
const CONFLICT_TRIES: usize = 10;

pub(super) struct Rewriter<'a> {
    pub api: &'a Api,
    pub crd: &'a Crd,
    /// The version that requests are made in.
    pub version: &'a Version,
    pub retire: &'a BTreeSet<String>,
    pub dry_run: bool,
}

impl Rewriter<'_> {
    /// An error comes with the object's name.
    pub async fn rewrite(&self, listed: &Value) -> Result<(), (String, ClusterError)> {
        let path = object_path(self.crd, &self.version.name, listed);
        let outcome = patiently(|| async {
            let mut outcome = self.write(&path, listed).await;
            for _ in 0..CONFLICT_TRIES {
                if !matches!(outcome, Err(ClusterError::Refused { code: 409, .. })) {
                    break;
                }
                let Some(object) = self.api.get(&path).await? else { return Ok(()) };
                outcome = self.write(&path, &object["metadata"]).await;
            }
            match outcome {
                // A 404 may also be about a subresource or a namespace, with the object still stored the old way.
                Err(error) if error.code() == Some(404) && self.api.get(&path).await?.is_none() => Ok(()),
                other => other,
            }
        });
        outcome.await.map_err(|error| (object_name(listed), error))
    }

    async fn write(&self, path: &str, metadata: &Value) -> Result<(), ClusterError> {
        let patch = match self.cleaned_managers(metadata) {
            Some(kept) => json!({"metadata": {"resourceVersion": metadata["resourceVersion"], "managedFields": kept}}),
            // The status route meets no defaulter and no validator, which might change the object or refuse it.
            None if self.version.status_subresource => {
                match self.api.merge(&format!("{path}/status"), &json!({}), self.dry_run).await {
                    // Before Kubernetes 1.33, only the main route forgives the faults that an object already has. What
                    // an admission policy or webhook has denied is not ours to get round.
                    Err(error) if error.code() == Some(422) && !error.to_string().contains(" denied ") => json!({}),
                    other => return other.map(drop),
                }
            }
            None => json!({}),
        };
        self.api.merge(path, &patch, self.dry_run).await.map(drop)
    }

    /// The object's managedFields less those in a retired version, which would break every apply once it is gone.
    fn cleaned_managers(&self, metadata: &Value) -> Option<Value> {
        let is_retired = |entry: &&Value| {
            text(&entry["apiVersion"]).rsplit_once('/').is_some_and(|(_, version)| self.retire.contains(version))
        };
        let (retired, kept): (Vec<&Value>, Vec<&Value>) = items(&metadata["managedFields"]).partition(is_retired);
        // An empty list means "leave them alone"; one empty entry clears them.
        (!retired.is_empty()).then(|| if kept.is_empty() { json!([{}]) } else { json!(kept) })
    }
}
