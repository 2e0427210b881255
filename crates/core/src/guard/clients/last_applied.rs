//! Finishing `kubectl apply`, client-side, whose manifest has moved to another version.
//!
//! kubectl deletes the paths that the last manifest had and the new one lacks. The last one is in another version, so it
//! misses every field that is spelt otherwise there.

use crdhook_schema::json;
use crdhook_schema::write::metadata::last_applied_text;
use serde_json::{Map, Value};

use crate::conversion::Converter;
use crate::conversion::rebase::origins::covers;
use crate::guard::Write;
use crate::sabotage::Step;

pub(in crate::guard) struct MovedManifest {
    /// The last manifest: as it was written, and in the version of the write.
    last: Value,
    converted: Value,
    manifest: Value,
}

impl MovedManifest {
    /// `false` for most other writes, by no more than the first field of each manifest: kubectl writes the version there.
    /// `kubectl apply set-last-applied` changes the annotation too, but names no manager.
    pub fn may_be_in(converter: &Converter, write: Write, old: &Value) -> bool {
        let [Some(was), Some(is)] = [old, write.object].map(last_applied_text) else { return false };
        let api_version = &converter.crd().versions[write.version].api_version;
        write.manager.is_some()
            && write.subresource.is_none()
            && Step::FinishClientSideApply.is_on()
            && was != is
            && !was.starts_with(&format!(r#"{{"apiVersion":"{api_version}","#))
    }

    /// `None` for any other write.
    pub fn of(converter: &Converter, write: Write, old: &Value) -> Option<Self> {
        let manager = write.manager.filter(|_| Self::may_be_in(converter, write, old))?;
        let (last, manifest) =
            (json::parse(last_applied_text(old)?).ok()?, json::parse(last_applied_text(write.object)?).ok()?);
        let (from, to) = (converter.version_of(&last).ok()?, converter.version_of(&manifest).ok()?);
        let is_server_side = write.managed_fields[0].iter().any(|entry| entry.is_apply() && entry.manager() == manager);
        if from == to || to != write.version || is_server_side {
            return None;
        }
        let mut converted = converter.convert(last.clone(), from, to);
        converter.replace_saved(&mut converted, Map::new());
        Some(Self { last, converted, manifest })
    }

    /// Removes from `object` what the last manifest set and the new one does not.
    pub fn drop_from(&self, object: &mut Value, old: &Value, has_status_subresource: bool) {
        put_back_namesakes(object, old, [&self.last, &self.converted]);
        for map in ["labels", "annotations"] {
            let [last, converted, old] = [&self.last, &self.converted, old].map(|object| &object["metadata"][map]);
            let namesakes = last.as_object().into_iter().flatten().filter(|(key, _)| converted.get(key).is_none());
            for (key, value) in namesakes.filter_map(|(key, _)| Some((key, old.get(key)?))) {
                if object["metadata"][map].get(key).is_none() {
                    object["metadata"][map][key] = value.clone();
                }
            }
        }
        let Some(fields) = object.as_object_mut() else { return };
        for (name, field) in fields.iter_mut().filter(|(name, _)| *name == "metadata") {
            for map in ["labels", "annotations"] {
                let [had, has] = [&self.converted, &self.manifest].map(|object| object[name].get(map));
                field.get_mut(map).zip(had).into_iter().for_each(|(live, had)| _ = drop_beneath(live, had, has));
            }
        }
        fields.retain(|name, live| match self.converted.get(name) {
            Some(had) if name != "metadata" && !(name == "status" && has_status_subresource) => {
                drop_beneath(live, had, self.manifest.get(name))
            }
            _ => true,
        });
    }
}

/// kubectl has deleted every path of the last manifest that the new one lacks, even where this version means another field
/// by it.
fn put_back_namesakes(object: &mut Value, old: &Value, [last, converted]: [&Value; 2]) {
    let Some(fields) = object.as_object_mut() else { return };
    for (name, was) in last.as_object().into_iter().flatten().filter(|(name, _)| *name != "metadata") {
        match (fields.get_mut(name), old.get(name), converted.get(name)) {
            (Some(field), Some(old), Some(converted)) => put_back_namesakes(field, old, [was, converted]),
            (None, Some(old), None) => _ = fields.insert(name.clone(), old.clone()),
            _ => {}
        }
    }
}

/// Returns whether anything of `live` stays. What others have added to an object or a list that was dropped does.
fn drop_beneath(live: &mut Value, had: &Value, has: Option<&Value>) -> bool {
    match (live, had) {
        (Value::Object(fields), Value::Object(set)) => {
            fields.retain(|name, field| {
                set.get(name).is_none_or(|had| drop_beneath(field, had, has.and_then(|has| has.get(name))))
            });
            has.is_some() || !fields.is_empty()
        }
        (Value::Array(items), Value::Array(set)) if has.is_none() => {
            for applied in set {
                items.iter().position(|item| covers(item, applied)).into_iter().for_each(|at| drop(items.remove(at)));
            }
            !items.is_empty()
        }
        _ => has.is_some(),
    }
}
