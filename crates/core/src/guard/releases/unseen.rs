//! Fields that a client leaves out because it was never shown them.
//!
//! Two releases may convert one object differently: the one shows a field, and the other can only save it. The client's
//! copy and the old object of its write may then come from different releases, in a rollout and also after it, since the
//! API server takes the old object from a cache of earlier conversions.

use crdhook_schema::path::{display, find, root};
use serde_json::Value;

use crate::conversion::Converter;
use crate::conversion::annotations::change::{Change, MissingItems, State, with_changes};
use crate::conversion::annotations::diff::{Granularity, diff};
use crate::conversion::annotations::keys::{is_index_key, is_true_of, saved_path};
use crate::guard::Write;

/// Puts such fields of `old` back into `object`, and returns their paths.
pub(in crate::guard) fn put_back(converter: &Converter, write: Write, old: &Value, object: &mut Value) -> Vec<String> {
    let (version, sent) = (write.version, || converter.saved_entries(write.object));
    let new = Vec::from_iter(sent().filter(|(key, _)| old["metadata"]["annotations"].get(key).is_none()));
    // An index is apply's, and so are the annotations beside it.
    if (new.is_empty() && !converter.differs_from_its_files(version)) || sent().any(|(key, _)| is_index_key(key)) {
        return Vec::new();
    }
    let (crd, sent_object) = (converter.crd(), object.clone());
    let is_absent =
        |change: &Change| matches!(change.state, State::Set(_)) && find(&sent_object, &change.path).is_none();
    let mut absent = diff(&crd.versions[version].schema, old, &sent_object, |_| Some(Granularity::Subtrees));
    absent.retain(|change| is_absent(change) && root(&change.path) != "metadata");

    // The client's copy holds in an annotation what the old object holds in this field.
    let was_sent_saved = |change: &Change| {
        let removal = Change { path: change.path.clone(), state: State::Absent };
        let without = with_changes(old.clone(), [&removal], MissingItems::StayDeleted);
        new.iter().any(|(key, text)| {
            let Some(other) = converter.version_in_key(key).and_then(|name| converter.version_index(name).ok()) else {
                return false;
            };
            let holds = |object: &Value| is_true_of(key, text, &converter.convert(object.clone(), version, other));
            holds(old) && !holds(&without)
        })
    };
    // These rules show it only if it was saved. Unless the client has sent the old annotations, it may not have been.
    let cannot_be_shown = |change: &Change| {
        let is_saved = || {
            let stored = converter.saved_annotations(&converter.convert(old.clone(), version, crd.storage_index()));
            let mut own =
                stored.iter().filter(|(key, _)| converter.version_in_key(key) == Some(&crd.versions[version].name));
            own.any(|(key, text)| saved_path(key, text).is_some_and(|path| change.path.starts_with(&path)))
        };
        (sent().next().is_none() || !new.is_empty()) && !converter.knows(version, change) && is_saved()
    };
    absent.retain(|change| was_sent_saved(change) || cannot_be_shown(change));
    *object = with_changes(object.take(), &absent, MissingItems::StayDeleted);
    absent.iter().map(|change| display(&change.path)).collect()
}
