//! The guard: the mutating hook that makes a write through one version exact in all of them, or refuses it.
//!
//! Conversion sees one object, and has to guess what was edited. The guard sees the object before and after, and both
//! sets of `managedFields`. It finishes what an apply could not prune, carries the edit over to every other version, and
//! writes the saved annotations anew, so that conversion is left with nothing to guess. It admits only what it can
//! prove: an item keeps its hidden fields by certain identity, and nothing is deleted on a guess.

mod audit;
mod clients;
mod create;
mod defaults;
mod generation;
mod keyless;
mod loss;
mod ownership;
mod releases;
mod stored;
mod update;
mod versions;
mod views;

use crdhook_schema::FieldPath;
use crdhook_schema::managed_fields::Entry;
use serde_json::Value;

use self::clients::apply::Apply;
use self::clients::last_applied::MovedManifest;
use self::clients::witness;
pub(crate) use self::defaults::spare_saved_data;
pub(crate) use self::loss::Loss;
use crate::conversion::Converter;

/// A write, in the version that the client used.
#[derive(Clone, Copy)]
pub(crate) struct Write<'a> {
    pub object: &'a Value,
    pub old: Option<&'a Value>,
    pub version: usize,
    /// `status` or `scale`, if it came through one. The objects are whole all the same.
    pub subresource: Option<&'static str>,
    /// The field manager, if the client named one. An applier always does.
    pub manager: Option<&'a str>,
    /// The `managedFields` of the object and of the old one.
    pub managed_fields: [&'a [Entry<'a>]; 2],
    /// The subtrees that have a placeholder. All versions have them in common.
    pub unread: &'a [&'a FieldPath],
}

#[derive(Default)]
pub(crate) struct Guarded {
    /// `None` if nothing is to change.
    pub object: Option<Value>,
    pub warnings: Vec<String>,
    pub losses: Vec<Loss>,
    /// Whether the write is of a kind that may be refused for its losses.
    pub is_refusable: bool,
    /// Whether the write is exact only once the stored object's annotations have been written anew, which it cannot do.
    pub has_stale_annotations: bool,
    /// The versions in which the stored object should be updated first, so that its saved status moves in. If a later hook
    /// patches this write in another version, conversion moves that status in, and the API server then discards it.
    pub update_first_in: Vec<usize>,
}

impl Write<'_> {
    fn is_status(&self) -> bool {
        self.subresource == Some("status")
    }
}

pub(crate) fn guard(converter: &Converter, write: Write) -> Guarded {
    let converter = &*converter.widened_for(write.old.filter(|old| old.is_object()).unwrap_or(write.object));
    match write.old {
        _ if !converter.has_mappings() || !write.object.is_object() => Guarded::default(),
        Some(old) if old.is_object() => {
            let guarded = update::guard(converter, write, old);
            let renewed = witness::renewed(converter, write, guarded.object.as_ref().unwrap_or(write.object));
            Guarded { object: renewed.or(guarded.object), ..guarded }
        }
        _ => create::guard(converter, write),
    }
}

/// Whether guarding this write may take a look into what all versions have in common: to remove what an applier has
/// dropped, or to give managers their fields back.
pub(crate) fn reads_every_field(converter: &Converter, write: Write) -> bool {
    let ([sent, stored], Some(old)) = (write.managed_fields, write.old) else { return false };
    converter.has_mappings()
        && ((sent.is_empty() && !stored.is_empty())
            || Apply::across_versions(converter, write).is_some_and(|apply| !apply.only_changes_values())
            || MovedManifest::may_be_in(converter, write, old))
}

/// Whether two objects differ in nothing but metadata and status.
pub(crate) fn same_content(a: &Value, b: &Value) -> bool {
    content(a).count() == content(b).count() && content(a).all(|(name, value)| b.get(name) == Some(value))
}

fn content(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten().filter(|(name, _)| !matches!(name.as_str(), "metadata" | "status"))
}

/// Gives `object` the field that `model` has, or takes it away.
fn copy_field(name: &str, object: &mut Value, model: &Value) {
    let Some(fields) = object.as_object_mut() else { return };
    match model.get(name) {
        Some(value) => _ = fields.insert(name.into(), value.clone()),
        None => _ = fields.remove(name),
    }
}
