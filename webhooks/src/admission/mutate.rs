//! The mutating hook: the guard over saved annotations, then defaults.

use serde_json::Value;

use super::{Request, same_content};
use crate::Webhook;
use crate::conversion::Converter;

#[derive(Default)]
pub(crate) struct Mutation {
    /// `None` if nothing is to change.
    pub object: Option<Value>,
    pub warnings: Vec<String>,
}

pub(crate) fn mutate(webhook: &Webhook, request: &Request) -> Mutation {
    if request.deleting {
        return Mutation::default();
    }
    // A converted request's annotations have just been written by conversion itself.
    let mut mutation =
        if request.version == request.requested { guard(webhook.converter(), request) } else { Mutation::default() };
    if request.old.is_some_and(|old| same_content(mutation.object.as_ref().unwrap_or(request.object), old)) {
        return mutation;
    }
    let version = &webhook.crd().versions[request.version];
    for defaulter in &webhook.handlers(request.version).defaulters {
        let object = mutation.object.as_ref().unwrap_or(request.object);
        if let Some(defaulted) = defaulter(version, &Request { object, ..*request }) {
            mutation.object = Some(defaulted);
        }
    }
    mutation
}

/// Conversion cannot tell a client that drops or replays saved annotations from one that means to, so an update gets
/// the stored object's, whatever it sent. Creation keeps what it sent, which lets an export be restored.
fn guard(converter: &Converter, request: &Request) -> Mutation {
    let sent = converter.saved_annotations(request.object);
    let stored = request.old.map(|old| converter.saved_annotations(old));
    if sent.is_empty() && stored.as_ref().is_none_or(|stored| stored.is_empty()) {
        return Mutation::default();
    }
    let mut object = request.object.clone();
    let mut warnings = Vec::new();
    if let Some(stored) = stored {
        let ignored =
            converter.saved_fields(&object).into_iter().find(|field| stored.get(&field.key) != sent.get(&field.key));
        warnings.extend(ignored.map(|field| {
            format!(
                "saved annotations are read-only, and changes to them were ignored: edit {} in {}",
                field.path, field.version
            )
        }));
        converter.replace_saved(&mut object, stored);
    }
    converter.refresh_saved(&mut object, request.version, request.managed_fields[0]);
    if let (Some(managed_fields), Some(Value::Object(metadata))) =
        (disown(converter, request), object.get_mut("metadata"))
    {
        metadata.insert("managedFields".into(), managed_fields);
    }
    Mutation { object: Some(object), warnings }
}

/// The request's `managedFields` without its claims on saved annotations, if it has any. An owned annotation would
/// make applying the field itself, in its own version, a conflict.
fn disown(converter: &Converter, request: &Request) -> Option<Value> {
    let raw = request.managed_fields[0].filter(|raw| raw.get().contains("f:annotations"))?;
    let mut entries: Vec<Value> = serde_json::from_str(raw.get()).ok()?;
    let mut changed = false;
    for entry in &mut entries {
        let Some(Value::Object(metadata)) = entry.pointer_mut("/fieldsV1/f:metadata") else { continue };
        let Some(Value::Object(owned)) = metadata.get_mut("f:annotations") else { continue };
        let before = owned.len();
        owned.retain(|key, _| !key.strip_prefix("f:").is_some_and(|key| converter.is_saved_key(key)));
        if owned.len() == before {
            continue;
        }
        changed = true;
        // An empty set would claim the whole map.
        if owned.keys().all(|key| key == ".") {
            metadata.remove("f:annotations");
        }
        if metadata.is_empty()
            && let Some(fields) = entry["fieldsV1"].as_object_mut()
        {
            fields.remove("f:metadata");
        }
    }
    changed.then_some(Value::Array(entries))
}
