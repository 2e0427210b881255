//! Where to look for the fields that storing an object again would drop.

use crdhook_schema::Version;

use super::plan::Plan;
use crate::cluster::{ClusterError, definition, difference};

/// The served versions in which objects that etcd still holds the old way show all that they have.
///
/// Fails if such a field could be in a version that is not served, since then nothing can tell which objects have it.
pub(super) fn fuller_versions<'a>(plan: &Plan<'a>) -> Result<Vec<&'a Version>, ClusterError> {
    let (crd, storage) = (plan.crd, plan.crd.storage_version());
    let entry = |version: &Version| definition::version(&crd.manifest, &version.name).unwrap_or_default();
    let beyond_storage = |version: &Version| {
        let lacking = difference::lost_fields_of(entry(version), entry(storage)).into_iter();
        Vec::from_iter(lacking.filter(|path| !plan.is_dropped(&path.as_str().into())))
    };
    let stored = definition::stored_versions(&crd.manifest);
    let old = Vec::from_iter(crd.versions.iter().filter(|it| !it.storage && stored.contains(&it.name.as_str())));
    if !plan.translator.moves_nothing() {
        // What a webhook makes of an unserved version shows only in the others.
        let has_unserved = old.iter().any(|version| !version.served);
        let is_fuller =
            |it: &&Version| it.served && !it.storage && (has_unserved || stored.contains(&it.name.as_str()));
        return Ok(crd.versions.iter().filter(is_fuller).collect());
    }
    // Retiring has looked at the objects before it stopped serving the version.
    let mut unread = old.iter().filter(|it| !it.served && !definition::was_retired(&crd.manifest, &it.name));
    if let Some((name, fields)) =
        unread.find_map(|it| Some((&it.name, Some(beyond_storage(it)).filter(|all| !all.is_empty())?)))
    {
        let flags = Vec::from_iter(fields.iter().map(|path| format!("--drop '{path}'"))).join(" ");
        return Err(ClusterError::State(format!(
            "{}: objects may be stored in {name} with {}, which {} would drop; serve {name} so that they can be read, or pass {flags}",
            crd.name,
            fields.join(", "),
            storage.name
        )));
    }
    Ok(old.into_iter().filter(|it| it.served && !beyond_storage(it).is_empty()).collect())
}
