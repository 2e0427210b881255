//! kustomize's other ways to name a field: replacements, variables, and the field specs of transformers.

use crdhook_schema::{Typed, Version};
use serde_json::{Value, json};

use super::scope::Scope;
use crate::convert::objects::Change;
use crate::repository::selects;
use crate::{Diagnostic, Document};

/// A refusal for each reference to a version or a field that a converted object no longer has.
pub(super) fn broken(holder: &Document, scope: &Scope) -> Vec<Diagnostic> {
    let mut refusals = Vec::new();
    Typed::untyped(holder.value()).walk(&mut |place, Typed { value, .. }| {
        if let Some(message) = why_broken(value, scope) {
            let refusal = holder.diagnostic(&place.to_static(), message);
            refusals.push(refusal.with_help("first rewrite it by hand for the new version"));
        }
        true
    });
    refusals
}

fn why_broken(value: &Value, scope: &Scope) -> Option<String> {
    let (selector, fields) = reference(value)?;
    scope.select(&selector).into_iter().find_map(|&Change { from, to, .. }| {
        if !selects(&selector["version"], &to.name) {
            return Some(format!("this names {} of {}, and would match nothing in {}", from.name, from.kind, to.name));
        }
        let moved = fields.iter().find(|field| has_field(from, field) && !has_field(to, field))?;
        Some(format!("this names {moved}, which {} lacks in {}", to.kind, to.name))
    })
}

/// The selector of objects and the fields that a value names, if it is a reference.
fn reference<'a>(value: &'a Value) -> Option<(Value, Vec<&'a str>)> {
    let texts = |value: &'a Value| value.as_array().into_iter().flatten().chain([value]).filter_map(Value::as_str);
    if value["select"].is_object() {
        Some((value["select"].clone(), texts(&value["fieldPaths"]).collect()))
    } else if let Some(object) = value.get("objref") {
        let version = object["apiVersion"].as_str().and_then(|text| text.rsplit('/').next());
        let selector = json!({"kind": object["kind"], "name": object["name"], "version": version});
        Some((selector, texts(&value["fieldref"]["fieldPath"]).chain(texts(&value["fieldref"]["fieldpath"])).collect()))
    } else if value["kind"].is_string() && (value["fieldPath"].is_string() || value["path"].is_string()) {
        Some((value.clone(), texts(&value["fieldPath"]).chain(texts(&value["path"])).collect()))
    } else {
        None
    }
}

/// Takes `spec.ports.0.name`, `spec.ports.[name=http].port`, `spec.ports[0].name` or `spec/ports[]/name`.
fn has_field(version: &Version, path: &str) -> bool {
    let outside_brackets = path.split('[').map(|part| part.split_once(']').map_or(part, |(_, rest)| rest));
    let names = outside_brackets.flat_map(|part| part.split(['.', '/']));
    let mut names = names.filter(|name| !name.is_empty() && *name != "*" && name.parse::<usize>().is_err());
    path.starts_with("metadata")
        || names
            .try_fold(&version.schema, |schema, name| schema.items.as_deref().unwrap_or(schema).child(name))
            .is_some()
}
