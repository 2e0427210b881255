//! Rewriting a patch for the new version.
//!
//! A translation is used only if it is seen to be right: applied to the converted object, it must give what converting
//! the patched object gives.

use crdhook_schema::json::is_scalar;
use json_patch::PatchOperation;
use serde_json::{Value, json};

use crate::convert::defaults;
use crate::convert::objects::Change;

/// The patch for the new version, which must be the same for every object that it applies to.
pub(super) fn patch(body: &Value, objects: &[&Change]) -> Result<Value, String> {
    let mut agreed = None;
    for object in objects {
        let new = match body {
            Value::Array(operations) => json_patch(operations, object)?,
            _ => merge_patch(body, object)?,
        };
        if agreed.get_or_insert_with(|| new.clone()) != &new {
            return Err("the objects that it applies to would each need another patch".into());
        }
    }
    Ok(agreed.unwrap_or_else(|| body.clone()))
}

/// With no schema for a custom kind, kustomize applies a strategic merge patch as a JSON merge patch.
fn merge_patch(patch: &Value, object: &Change) -> Result<Value, String> {
    let is_content = |field: &str| !matches!(field, "apiVersion" | "kind" | "metadata" | "$patch" | "sops");
    let part = |value: &Value, content: bool| -> Value {
        let fields = value.as_object().into_iter().flatten().filter(|(field, _)| is_content(field) == content);
        Value::Object(fields.map(|(field, value)| (field.clone(), value.clone())).collect())
    };
    let merged = |object: &Value, patch: &Value| {
        let mut merged = object.clone();
        json_patch::merge(&mut merged, patch);
        merged
    };
    let (mut head, content) = (part(patch, false), part(patch, true));
    if head["apiVersion"] == *object.from.api_version {
        head["apiVersion"] = object.to.api_version.as_str().into();
    }
    let Some(wanted) = convert(&merged(object.old, &content), object) else {
        return Err(format!("it has a field that {} lacks, or a directive", object.from.name));
    };
    let alone = |content: &Value| {
        let typed = json!({"apiVersion": object.from.api_version, "kind": object.from.kind, "metadata": {}});
        object.webhook.convert(merged(&typed, content), &object.to.name).map(|new| part(&new, true)).unwrap_or_default()
    };
    // Conversion may fill in fields that the patch never set. They also come from a patch that sets nothing.
    let mut lean = alone(&content);
    subtract(&mut lean, &alone(&without_values(&content)));
    let new = convert(object.old, object).unwrap_or_default();
    let mut fitting = [content.clone(), lean, alone(&content)].into_iter().filter(|each| merged(&new, each) == wanted);
    let fitting = fitting.next().ok_or_else(|| format!("no patch has the same effect in {}", object.to.name))?;
    head.as_object_mut().into_iter().for_each(|head| head.extend(fitting.as_object().cloned().unwrap_or_default()));
    Ok(head)
}

fn json_patch(operations: &[Value], object: &Change) -> Result<Value, String> {
    let (mut old, mut translated) = (object.old.clone(), Vec::new());
    for operation in operations {
        let path = operation["path"].as_str().unwrap_or_default();
        // Metadata is the same in every version, and often has fields that only kustomize adds.
        if path.starts_with("/metadata/") && operation.get("from").is_none() {
            translated.push(operation.clone());
            continue;
        }
        let unfit = || format!("its operation on {path} does not fit the object as its file has it");
        let before = convert(&old, object).ok_or_else(unfit)?;
        old = applied(&old, operation).ok_or_else(unfit)?;
        let after = convert(&old, object).ok_or_else(unfit)?;
        let like = operations_like(operation, &before, &after);
        translated
            .extend(like.ok_or_else(|| format!("its operation on {path} has no counterpart in {}", object.to.name))?);
    }
    Ok(translated.into())
}

/// What takes `before` to `after`, and disturbs no more than `operation` did of what other patches may have set.
fn operations_like(operation: &Value, before: &Value, after: &Value) -> Option<Vec<Value>> {
    let works = |candidate: &Value| applied(before, candidate).as_ref() == Some(after);
    if works(operation) {
        return Some(vec![operation.clone()]);
    }
    let difference = json_patch::diff(before, after).0;
    if difference.iter().any(|change| change.path().as_str().starts_with("/metadata")) {
        return None;
    }
    let removed = |path: &str| before.pointer(path).unwrap_or_default();
    // The field has only moved, if the same operation works at the place of a difference or above it.
    let first = difference.first()?.path().as_str();
    let places = first.rmatch_indices('/').map(|(at, _)| &first[..at]).filter(|place| !place.is_empty());
    let end = if operation["path"].as_str()?.ends_with("/-") { "/-" } else { "" };
    let moved = [first].into_iter().chain(places).filter(|_| operation["op"] != "remove").find_map(|place| {
        let mut moved = operation.clone();
        moved["path"] = format!("{place}{end}").into();
        works(&moved).then_some(moved)
    });
    let touches_scalars_only = difference.iter().all(|change| match change {
        PatchOperation::Add(add) => is_scalar(&add.value),
        PatchOperation::Replace(replace) => is_scalar(&replace.value),
        other => is_scalar(removed(other.path().as_str())),
    });
    let by_difference = || difference.iter().map(|change| json!(change)).collect();
    moved
        .map(|moved| vec![moved])
        .or_else(|| (touches_scalars_only && is_scalar(&operation["value"])).then(by_difference))
}

fn applied(object: &Value, operation: &Value) -> Option<Value> {
    let (mut object, mut operation) = (object.clone(), operation.clone());
    // As in kustomize, `replace` also sets a key that is absent.
    if operation["op"] == "replace" && object.pointer(operation["path"].as_str()?).is_none() {
        operation["op"] = "add".into();
    }
    json_patch::patch(&mut object, &[serde_json::from_value(operation).ok()?]).ok()?;
    Some(object)
}

/// A patched object in the new version, unless the patch gave it a field that the old one lacks.
fn convert(patched: &Value, object: &Change) -> Option<Value> {
    let mut patched = patched.clone();
    object.from.prune(&mut patched).is_empty().then_some(())?;
    let (pinned, _) = defaults::pin(object, &patched);
    object.webhook.convert(pinned, &object.to.name).ok()
}

fn without_values(value: &Value) -> Value {
    let maps = value.as_object().into_iter().flatten().filter(|(_, field)| field.is_object());
    Value::Object(maps.map(|(name, field)| (name.clone(), without_values(field))).collect())
}

/// Removes the fields that `other` has alike.
fn subtract(value: &mut Value, other: &Value) {
    let Some(fields) = value.as_object_mut() else { return };
    fields.retain(|name, field| other.get(name) != Some(field));
    fields.iter_mut().for_each(|(name, field)| subtract(field, &other[name]));
}
