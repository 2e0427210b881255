//! Making the API server store one object again, with its managers and its last applied manifest in the target version.
//!
//! No content is sent, and every write is conditional, so no concurrent edit can be undone.

use std::collections::BTreeSet;

use crdhook_schema::compare::losses;
use crdhook_schema::json::is_blank;
use crdhook_schema::managed_fields::to_json;
use crdhook_schema::path::root;
use crdhook_schema::write::metadata::LAST_APPLIED;
use crdhook_schema::{FieldPath, FieldSet, Version};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::checkpoint::Checkpoint;
use super::plan::Plan;
use super::translator::without_keys;
use super::{Event, Migration, metadata, patiently, stored};
use crate::cluster::ClusterError;
use crate::cluster::api::{MANAGER, collection, items, object_name, object_path, text};
use crate::cluster::upgrade::mentions::last_applied;

struct Rewriter<'a> {
    plan: &'a Plan<'a>,
    /// Whether every object is written, and not only those with something to move.
    writes_all: bool,
    /// The served versions that may show a field which storing the object again would drop.
    fuller_versions: Vec<&'a Version>,
}

impl Migration<'_> {
    /// Gives how many objects were rewritten, and how many could not be.
    pub(super) async fn rewrite_all(&self, plan: &Plan<'_>, writes_all: bool) -> Result<(u64, u64), ClusterError> {
        let (crd, version) = (plan.crd, plan.target());
        let fuller_versions = if self.webhook.converts() { Vec::new() } else { stored::fuller_versions(plan)? };
        let rewriter = Rewriter { plan, writes_all, fuller_versions };
        // While a version to retire is still served, an object that was clean an hour ago may not be now.
        let can_resume = writes_all
            && !self.dry_run
            && !crd.versions.iter().any(|each| each.served && self.retire.contains(&each.name));
        let mut at = Checkpoint::start(crd, &self.retire);
        if can_resume && at.resume(crd) && at.done > 0 {
            (self.report)(Event::Resumed { done: at.done });
        }
        let (all, mut failed) = (collection(crd, &version.name, None), 0);
        loop {
            let page = patiently(|| self.api.page(&all, self.page_size, &at.token)).await?;
            let rewrites = Vec::from_iter(items(&page["items"]).map(|item| rewriter.rewrite(&item["metadata"])));
            let mut results = stream::iter(rewrites).buffer_unordered(self.concurrency.max(1));
            let mut rewritten = 0;
            while let Some(result) = results.next().await {
                match result {
                    Ok(is_written) => rewritten += u64::from(is_written),
                    Err((object, error)) => {
                        failed += 1;
                        (self.report)(Event::Failed { object: &object, error: &error });
                    }
                }
            }
            at.done += rewritten;
            at.token = text(&page["metadata"]["continue"]).to_owned();
            // Never past a failure, so that the next run meets that object again.
            if can_resume && failed == 0 && !at.token.is_empty() {
                patiently(|| at.save(&self.api, crd)).await?;
            }
            let remaining = if at.token.is_empty() { Some(0) } else { page["metadata"]["remainingItemCount"].as_u64() };
            if writes_all || rewritten > 0 {
                (self.report)(Event::Page { rewritten, done: at.done, remaining });
            }
            if at.token.is_empty() {
                return Ok((at.done, failed));
            }
        }
    }
}

impl Rewriter<'_> {
    /// Says whether the object was written. An error comes with the object's name.
    async fn rewrite(&self, listed: &Value) -> Result<bool, (String, ClusterError)> {
        if !self.writes_all && !self.has_something_to_move(listed) {
            return Ok(false);
        }
        let (api, path) = (self.plan.api, object_path(self.plan.crd, &self.plan.target().name, listed));
        let outcome = patiently(|| async {
            let mut outcome = self.write(&path, listed).await;
            for _ in 0..metadata::CONFLICT_TRIES {
                if !matches!(outcome, Err(ClusterError::Refused { code: 409, .. })) {
                    break;
                }
                let Some(object) = api.get_opt(&path).await? else { return Ok(()) };
                outcome = self.write(&path, &object["metadata"]).await;
            }
            match outcome {
                // A 404 may also be about a subresource or a namespace, with the object still stored the old way.
                Err(error) if error.code() == Some(404) && api.get_opt(&path).await?.is_none() => Ok(()),
                other => other,
            }
        });
        outcome.await.map(|()| true).map_err(|error| (object_name(listed), error))
    }

    fn has_something_to_move(&self, metadata: &Value) -> bool {
        items(&metadata["managedFields"])
            .chain(&last_applied(metadata))
            .any(|it| self.plan.is_old(text(&it["apiVersion"])))
    }

    async fn write(&self, path: &str, metadata: &Value) -> Result<(), ClusterError> {
        let Plan { api, dry_run, .. } = *self.plan;
        for version in &self.fuller_versions {
            self.refuse_loss(metadata, version).await?;
        }
        if !self.has_something_to_move(metadata) {
            return self.touch(metadata, self.plan.target(), dry_run).await.map(drop);
        }
        let (object, name) = (api.get(path).await?, object_name(metadata));
        let mut patch = json!({"resourceVersion": object["metadata"]["resourceVersion"]});
        let (entries, mut changes) = self.plan.moved_managers(&object).await?;
        // An empty list means "leave them alone"; one empty entry clears them.
        patch["managedFields"] = if entries.is_empty() { json!([{}]) } else { to_json(&entries) };
        let mut changed = FieldSet::default();
        if let Some(manifest) = last_applied(&object["metadata"]).filter(|it| self.plan.is_old(text(&it["apiVersion"])))
        {
            let (converted, lost) = self.plan.translator.manifest(&manifest).await?;
            let (version, what) = (text(&manifest["apiVersion"]), format!("the last applied manifest of {name}"));
            // kubectl only looks in it for fields to delete, and one that is known to have no place needs no deleting.
            let lost = if self.plan.translator.source(version).is_some() { Vec::new() } else { lost };
            if self.plan.may_move(&what, version, &lost, "--disown")? {
                patch["annotations"] = json!({LAST_APPLIED: format!("{converted}\n")});
                changed.insert(FieldPath::from("metadata.annotations").field(LAST_APPLIED));
                changes.push(self.plan.moving(&what, version));
            }
        }
        metadata::patch(api, path, patch, &entries, &changed, dry_run).await?;
        changes.iter().for_each(|change| self.plan.tell(change, None));
        Ok(())
    }

    /// The answer to a dry run has been to the stored version and back, so it lacks what storing would drop.
    async fn refuse_loss(&self, metadata: &Value, version: &Version) -> Result<(), ClusterError> {
        let Plan { api, crd, .. } = *self.plan;
        let object = api.get(&object_path(crd, &version.name, metadata)).await?;
        let mut stored = object.clone();
        match self.plan.translator.moves_nothing() {
            true => drop(crd.storage_version().prune(&mut stored)),
            false => stored = self.touch(&object["metadata"], version, true).await?,
        }
        let is_lost = |path: &FieldPath| {
            let is_default = || version.schema.at(path).and_then(|it| it.default.as_ref()) == path.find(&object);
            root(path) != "metadata"
                && path.find(&stored).is_none()
                && !path.find(&object).is_none_or(Value::is_null)
                && !is_default()
                && (self.plan.translator.moves_nothing() || !path.find(&object).is_some_and(is_blank))
        };
        let lost =
            losses(&object, &stored).into_iter().filter(is_lost).map(|path| without_keys(&version.schema, &path));
        let lost = BTreeSet::from_iter(lost.filter(|path| !self.plan.is_dropped(path)).map(|path| path.to_string()));
        let Some(first) = lost.first() else { return Ok(()) };
        Err(ClusterError::State(format!(
            "storing it in {} would drop {} of {}; give that a place in the CRD, or pass --drop '{first}'",
            crd.storage_version().name,
            Vec::from_iter(lost.iter().cloned()).join(", "),
            version.name,
        )))
    }

    /// A write that changes nothing, but has the object stored again.
    async fn touch(&self, metadata: &Value, version: &Version, dry_run: bool) -> Result<Value, ClusterError> {
        let (api, path) = (self.plan.api, object_path(self.plan.crd, &version.name, metadata));
        let patch = json!({"metadata": {"resourceVersion": metadata["resourceVersion"]}});
        // The status route meets no defaulter and no validator, which might change the object or refuse it.
        if version.status_subresource {
            match api.merge_as(MANAGER, &format!("{path}/status"), &patch, dry_run).await {
                // Before Kubernetes 1.33, only the main route forgives the faults that an object already has. What an
                // admission policy or webhook has denied is not ours to get round.
                Err(error) if error.code() == Some(422) && !error.to_string().contains(" denied ") => {}
                outcome => return outcome,
            }
        }
        api.merge_as(MANAGER, &path, &patch, dry_run).await
    }
}
