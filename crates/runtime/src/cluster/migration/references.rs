//! Mending what names an old version from outside the CRD's objects: Helm's records and owner references.

use std::collections::{BTreeMap, BTreeSet};

use crdhook_schema::managed_fields::entries_of;
use crdhook_schema::{FieldPath, FieldSet, Segment};
use futures::{StreamExt, stream};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::plan::Plan;
use super::{Event, metadata, patiently};
use crate::cluster::ClusterError;
use crate::cluster::api::{Pages, encoded, object_name, text};
use crate::cluster::upgrade::helm::{self, Record};
use crate::cluster::upgrade::mentions::{Mentions, Place, Resource};

impl Plan<'_> {
    /// Gives how many records and objects were mended, and how many could not be.
    pub async fn mend_references(&self, mentions: &Mentions) -> (u64, u64) {
        let mut holders = BTreeMap::new();
        for (mention, found) in
            self.versions.mentions(mentions).filter(|(it, _)| self.is_old(&format!("{}/{}", it.group, it.version)))
        {
            let release = if let Place::HelmRelease { release, .. } = &mention.place { Some(release) } else { None };
            holders.extend(found.paths.iter().map(|path| ((path, release.is_some()), release)));
        }
        let attempts = Vec::from_iter(holders.iter().map(|(&(path, _), release)| self.mend(path, *release)));
        let concurrency = self.migration.concurrency.max(1);
        let outcomes: Vec<Option<bool>> = stream::iter(attempts).buffer_unordered(concurrency).collect().await;
        let count = |wanted| outcomes.iter().filter(|outcome| **outcome == wanted).count() as u64;
        (count(Some(true)), count(None))
    }

    /// Whether there was something to mend; `None` after a failure.
    async fn mend(&self, path: &str, release: Option<&String>) -> Option<bool> {
        let attempt = || async {
            let Some(object) = self.api.get_opt(path).await? else { return Ok(false) };
            if release.is_some() {
                self.mend_record(path, &object).await
            } else {
                self.mend_owners(path, &object).await
            }
        };
        let name = release.map_or_else(|| path.to_owned(), |release| format!("the Helm release {release}"));
        patiently(attempt).await.inspect_err(|error| (self.report)(Event::Failed { object: &name, error })).ok()
    }

    async fn mend_owners(&self, path: &str, object: &Value) -> Result<bool, ClusterError> {
        let (mut owners, mut changed, mut changes) =
            (object["metadata"]["ownerReferences"].clone(), FieldSet::default(), Vec::new());
        let what = format!("the owner of {} {}", text(&object["kind"]), object_name(&object["metadata"]));
        for owner in owners.as_array_mut().into_iter().flatten() {
            if owner["kind"] == *self.crd.kind && self.is_old(text(&owner["apiVersion"])) {
                changes.push(self.moving(&what, text(&owner["apiVersion"])));
                owner["apiVersion"] = self.target().api_version.as_str().into();
                let item = Segment::item(Map::from_iter([("uid".into(), owner["uid"].clone())]));
                changed.insert(FieldPath::from("metadata.ownerReferences").join([item]));
            }
        }
        if changes.is_empty() {
            return Ok(false);
        }
        let entries = entries_of(object);
        let patch = json!({"resourceVersion": object["metadata"]["resourceVersion"], "ownerReferences": owners});
        // Any write clears the managers of an object that has one in a version which its own CRD has lost.
        let tried = metadata::patch(self.api, path, patch.clone(), &entries, &changed, true).await?;
        if !entries.is_empty() && entries_of(&tried).is_empty() {
            return Err(ClusterError::State("a write would clear its managers; migrate its own CRD first".into()));
        }
        if !self.dry_run {
            metadata::patch(self.api, path, patch, &entries, &changed, false).await?;
        }
        changes.iter().for_each(|change| self.tell(change, None));
        Ok(true)
    }

    async fn mend_record(&self, path: &str, object: &Value) -> Result<bool, ClusterError> {
        let (metadata, unreadable) = (&object["metadata"], || ClusterError::State("its record cannot be read".into()));
        let driver =
            helm::drivers().into_iter().find(|driver| object["kind"] == *driver.kind).ok_or_else(unreadable)?;
        let mut record = Record::decode(&driver, object).ok_or_else(unreadable)?;
        let what = format!(
            "revision {} of the Helm release {}",
            text(&metadata["labels"]["version"]),
            helm::release_of(metadata)
        );
        let mut moved = BTreeSet::new();
        for mut document in record.documents([&self.crd.group].into_iter()).ok_or_else(unreadable)? {
            let mut is_changed = false;
            for manifest in
                document.objects().iter_mut().filter(|it| self.crd.defines(it) && self.is_old(text(&it["apiVersion"])))
            {
                let (converted, lost) = self.translator.manifest(manifest).await?;
                if !self.may_move(&what, text(&manifest["apiVersion"]), &lost, "--drop")? {
                    return Ok(false);
                }
                moved.insert(self.moving(&what, text(&manifest["apiVersion"])));
                (*manifest, is_changed) = (converted, true);
            }
            if is_changed {
                record.replace(document);
            }
        }
        if moved.is_empty() {
            return Ok(false);
        }
        self.refuse_if_busy(&driver, metadata).await?;
        let undo = self.back_up(&driver, object).await?;
        let data = json!({"release": record.encode().map_err(|_| unreadable())?});
        let patch = json!({"metadata": {"resourceVersion": metadata["resourceVersion"]}, "data": data});
        self.api.merge(path, &patch, self.dry_run).await?;
        moved.iter().for_each(|change| self.tell(change, Some(&undo)));
        Ok(true)
    }

    /// Helm holds a release's records in memory while it works, and writes them back whole.
    async fn refuse_if_busy(&self, driver: &Resource, metadata: &Value) -> Result<(), ClusterError> {
        let selector = encoded(&format!("owner=helm,name={}", text(&metadata["labels"]["name"])));
        let collection = driver.collection(metadata["namespace"].as_str());
        let mut records = Pages::of_metadata(self.api, format!("{collection}?labelSelector={selector}"));
        let mut latest = (0, String::new());
        while let Some(record) = records.next().await? {
            let labels = &record["metadata"]["labels"];
            latest = latest.max((text(&labels["version"]).parse().unwrap_or(0_u64), text(&labels["status"]).into()));
        }
        let (_, status) = latest;
        if status.starts_with("pending") || status == "uninstalling" {
            let why = format!("it is {status}, so it was left alone; migrate again once Helm is done");
            return Err(ClusterError::State(why));
        }
        Ok(())
    }

    /// Copies a record to an object that goes when the record does. Returns the command that puts it back.
    async fn back_up(&self, driver: &Resource, record: &Value) -> Result<String, ClusterError> {
        let (metadata, kind) = (&record["metadata"], driver.kind.to_lowercase());
        let (name, namespace) = (text(&metadata["name"]), text(&metadata["namespace"]));
        let digest = Sha256::digest(text(&record["data"]["release"]));
        let copy =
            format!("crdhook.{name}.{}", String::from_iter(digest[..4].iter().map(|byte| format!("{byte:02x}"))));
        let undo = format!(
            r#"kubectl -n {namespace} get {kind} {copy} -o go-template='{{"data":{{"release":"{{{{.data.release}}}}"}}}}' | kubectl -n {namespace} patch {kind} {name} --patch-file /dev/stdin"#
        );
        let owner = json!({"apiVersion": "v1", "kind": driver.kind, "name": name, "uid": metadata["uid"]});
        let metadata = json!({
            "name": copy, "labels": {"crdhook.dev/backup": "helm"}, "annotations": {"crdhook.dev/restore": undo}, "ownerReferences": [owner],
        });
        let backup = json!({"apiVersion": "v1", "kind": driver.kind, "metadata": metadata, "data": record["data"], "immutable": true});
        match self.api.post(&driver.collection(Some(namespace)), &backup, self.dry_run).await {
            // A run that was killed has made it.
            Err(error) if error.code() != Some(409) => Err(error),
            _ => Ok(undo),
        }
    }
}
