//! The guard: the mutating hook that makes a write through one version exact in all of them, or refuses it.
//!
//! Conversion sees one object, and has to guess what was edited. The guard sees the object before and after, and both
//! sets of `managedFields`. It finishes what apply could not prune, carries the edit over to every other version, and
//! writes the saved annotations anew, so that conversion is left with nothing to guess.

mod apply;
mod create;
mod defaults;
mod generation;
mod loss;
mod order;
mod ownership;
mod update;
mod versions;

use serde_json::Value;

pub(crate) use self::defaults::spare_saved_data;
pub(crate) use self::loss::Loss;
use crate::conversion::Converter;
use crate::managed_fields::Entry;

/// A write, in the version that the client used.
#[derive(Clone, Copy)]
pub(crate) struct Write<'a> {
    pub object: &'a Value,
    pub old: Option<&'a Value>,
    pub version: usize,
    /// Whether it came through `/status`.
    pub is_status: bool,
    /// The field manager, if the client named one. An applier always does.
    pub manager: Option<&'a str>,
    /// The `managedFields` of the object and of the old one.
    pub managed_fields: [&'a [Entry<'a>]; 2],
}

#[derive(Default)]
pub(crate) struct Guarded {
    /// `None` if nothing is to change.
    pub object: Option<Value>,
    pub warnings: Vec<String>,
    pub losses: Vec<Loss>,
    /// Whether the write is of a kind that may be refused for its losses.
    pub is_refusable: bool,
}

pub(crate) fn guard(converter: &Converter, write: Write) -> Guarded {
    match write.old {
        _ if !converter.has_mappings() || !write.object.is_object() => Guarded::default(),
        Some(old) if old.is_object() => update::guard(converter, write, old),
        _ => create::guard(converter, write),
    }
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
