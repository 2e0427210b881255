//! kustomize's other ways to name a field: replacements, variables, and the field specs of transformers.

use crdhook_schema::{FieldPath, Version};
use serde_json::{Value, json};

use super::scope::Scope;
use crate::repository::selects;
use crate::{Diagnostic, Document};

/// A refusal for each reference to a version or a field that a converted object no longer has.
pub(super) fn broken(holder: &Document, scope: &Scope) -> Vec<Diagnostic> {
    let mut references = Vec::new();
    find(holder.value(), &FieldPath::root(), &mut references);
    let refusal = |(place, selector, fields): (FieldPath, Value, Vec<&str>)| {
        let message = scope.select(&selector).into_iter().find_map(|object| {
            let (from, to) = (object.from, object.to);
            if !selects(&selector["version"], &to.name) {
                return Some(format!(
                    "this names {} of {}, and would match nothing in {}",
                    from.name, from.kind, to.name
                ));
            }
            let moved = fields.iter().find(|field| has_field(from, field) && !has_field(to, field))?;
            Some(format!("this names {moved}, which {} lacks in {}", to.kind, to.name))
        })?;
        Some(holder.diagnostic(&place, message).with_help("first rewrite it by hand for the new version"))
    };
    references.into_iter().filter_map(refusal).collect()
}

/// Collects each reference's place, its selector of objects and its fields.
fn find<'a>(value: &'a Value, path: &FieldPath, found: &mut Vec<(FieldPath, Value, Vec<&'a str>)>) {
    let texts = |value: &'a Value| value.as_array().into_iter().flatten().chain([value]).filter_map(Value::as_str);
    if value["select"].is_object() {
        found.push((path.clone(), value["select"].clone(), texts(&value["fieldPaths"]).collect()));
    } else if let Some(object) = value.get("objref") {
        let version = object["apiVersion"].as_str().and_then(|text| text.rsplit('/').next());
        let selector = json!({"kind": object["kind"], "name": object["name"], "version": version});
        let fields = texts(&value["fieldref"]["fieldPath"]).chain(texts(&value["fieldref"]["fieldpath"]));
        found.push((path.clone(), selector, fields.collect()));
    } else if value["kind"].is_string() && (value["fieldPath"].is_string() || value["path"].is_string()) {
        found.push((path.clone(), value.clone(), texts(&value["fieldPath"]).chain(texts(&value["path"])).collect()));
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        find(field, &path.field(name), found);
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        find(item, &path.index(index), found);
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
