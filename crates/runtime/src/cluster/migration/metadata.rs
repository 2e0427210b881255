//! Changing an object's metadata without taking the changed fields from their managers.

use crdhook_schema::FieldSet;
use crdhook_schema::managed_fields::{Entry, entries_of, to_json};
use serde_json::{Value, json};

use crate::cluster::api::MANAGER;
use crate::cluster::{Api, ClusterError};

/// A busy object may change between our read and our write many times in a row.
pub(super) const CONFLICT_TRIES: usize = 10;

/// Merges `metadata` into the object, which has the managers `entries` and whose `changed` fields it alters.
///
/// The API server gives a changed field to whoever changes it, so the write is made in the name of the field's manager.
/// For an applier that makes a second entry of the same name, which a second write folds into its own.
pub(super) async fn patch(
    api: &Api,
    path: &str,
    metadata: Value,
    entries: &[Entry<'_>],
    changed: &FieldSet,
    dry_run: bool,
) -> Result<Value, ClusterError> {
    let share = |entry: &Entry| &entry.field_set() & changed;
    let owners = Vec::from_iter(entries.iter().filter(|entry| !share(entry).is_empty()));
    let manager = owners.first().map_or(MANAGER.into(), |owner| owner.manager());
    let mut object = api.merge_as(&manager, path, &json!({"metadata": metadata}), dry_run).await?;
    for _ in (0..CONFLICT_TRIES).filter(|_| !dry_run && !owners.is_empty()) {
        let mut now = entries_of(&object);
        let has_its_share =
            |owner: &&Entry| now.iter().any(|entry| entry.is_same_manager(owner) && share(entry) == share(owner));
        if owners.iter().all(has_its_share) {
            break;
        }
        for stand_in in now.iter_mut().filter(|entry| !entry.is_apply() && entry.manager() == manager) {
            stand_in.set_field_set(&(&stand_in.field_set() - changed));
        }
        now.retain(|entry| !entry.field_set().is_empty());
        for owner in &owners {
            let at = now.iter().position(|entry| entry.is_same_manager(owner));
            let mut entry = at.map_or_else(|| (*owner).clone(), |at| now.remove(at));
            entry.set_field_set(&if at.is_some() { &entry.field_set() | &share(owner) } else { share(owner) });
            now.push(entry);
        }
        let patch = json!({"metadata": {"resourceVersion": object["metadata"]["resourceVersion"], "managedFields": to_json(&now)}});
        object = match api.merge_as(MANAGER, path, &patch, false).await {
            Err(error) if error.code() == Some(409) => api.get(path).await?,
            outcome => return outcome,
        };
    }
    Ok(object)
}
