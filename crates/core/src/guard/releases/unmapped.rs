//! Fields of the live CRD that the running release has no rule for, as after a rollback.

use crdhook_schema::Segment;
use crdhook_schema::path::{display, root};
use serde_json::Value;

use crate::conversion::Converter;
use crate::conversion::annotations::change::{Change, State};
use crate::conversion::annotations::diff::{Granularity, diff};
use crate::conversion::annotations::keys::saved_path;
use crate::guard::loss::{Loss, Reason};

/// Two such fields in two versions may be one. The release that maps them lets the saved value win, so the other must not
/// be written after it.
pub(in crate::guard) fn rival_write(
    converter: &Converter,
    version: usize,
    old: &Value,
    object: &Value,
) -> Option<Loss> {
    if !converter.differs_from_its_files(version) {
        return None;
    }
    let crd = converter.crd();
    let place = |version: usize, path: &[Segment]| crd.versions[version].schema.at(path);
    let mut changed = diff(&crd.versions[version].schema, object, old, |_| Some(Granularity::Subtrees));
    changed.retain(|change| root(&change.path) != "metadata" && !converter.knows(version, change));
    let stored = (!changed.is_empty()).then(|| converter.convert(old.clone(), version, crd.storage_index()))?;
    converter.saved_entries(&stored).find_map(|(key, text)| {
        let other = converter.version_index(converter.version_in_key(key)?).ok().filter(|&other| other != version)?;
        let saved = Change { path: saved_path(key, text)?, state: State::Present };
        // What both versions have under one name and type is copied, and so has one value.
        let rival = changed.iter().find(|change| place(other, &change.path) != place(version, &change.path))?;
        (!converter.knows(other, &saved)).then(|| Loss {
            version: crd.versions[other].name.clone(),
            path: display(&saved.path),
            reason: Reason::Unmapped(display(&rival.path)),
        })
    })
}
