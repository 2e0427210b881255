//! What one CRD has that another lacks. No I/O.

use serde_json::Value;

use super::api::{items, text};
use super::versions::{version, versions};

const FREE_FORM: &str = "x-kubernetes-preserve-unknown-fields";

/// A version or field of `old` that `new` lacks. The API server would prune it from each object at its next write.
pub(super) fn first_loss(old: &Value, new: &Value) -> Option<String> {
    versions(old).find_map(|old| {
        let name = text(&old["name"]);
        let Some(new) = version(new, name) else { return Some(format!("the version {name}")) };
        Some(format!("the field .{} of {name}", lost_field_of(old, new)?))
    })
}

/// A field of one entry of `spec.versions` that another lacks.
pub(super) fn lost_field_of(old: &Value, new: &Value) -> Option<String> {
    lost_field(schema(old), schema(new)).map(|path| path.trim_start_matches('.').to_owned())
}

/// A version that `ours` serves or stores and `live` does not, or the other way round.
pub(super) fn first_role_change(live: &Value, ours: &Value) -> Option<String> {
    versions(ours).find_map(|ours| {
        let (name, live) = (text(&ours["name"]), version(live, text(&ours["name"]))?);
        let flag = ["served", "storage"].into_iter().find(|flag| (live[flag] == true) != (ours[flag] == true))?;
        Some(format!("`{flag}: {}` on {name}", ours[flag] == true))
    })
}

/// A constraint or default that `ours` sets on a field, and `live` does not.
pub(super) fn first_keyword_change(live: &Value, ours: &Value) -> Option<String> {
    versions(ours).find_map(|ours| {
        let name = text(&ours["name"]);
        Some(format!("{} in {name}", changed_keyword(schema(version(live, name)?), schema(ours), "")?))
    })
}

fn schema(version: &Value) -> &Value {
    &version["schema"]["openAPIV3Schema"]
}

/// Each schema beneath `old`, with the step to it and the schema in its place beneath `new`.
fn children<'a>(old: &'a Value, new: &'a Value) -> impl Iterator<Item = (String, &'a Value, &'a Value)> {
    let named = old["properties"].as_object().into_iter().flatten().map(|(name, schema)| {
        (format!(".{name}"), schema, new["properties"].get(name).unwrap_or(&new["additionalProperties"]))
    });
    named.chain(
        [("[*]", "items"), (".*", "additionalProperties")].map(|(step, key)| (step.into(), &old[key], &new[key])),
    )
}

fn lost_field(old: &Value, new: &Value) -> Option<String> {
    if !old.is_object() || (new[FREE_FORM] == true && new["properties"].is_null()) {
        return None;
    }
    if !new.is_object() {
        return Some(String::new());
    }
    if old[FREE_FORM] == true && new[FREE_FORM] != true {
        return Some(".*".into());
    }
    children(old, new).find_map(|(step, old, new)| Some(step + &lost_field(old, new)?))
}

fn changed_keyword(live: &Value, ours: &Value, path: &str) -> Option<String> {
    let is_in_force = |keyword: &str, value: &Value| match (keyword, value) {
        ("properties" | "items" | "additionalProperties" | "description", _) => true,
        // The API server leaves out what is false.
        (_, Value::Bool(false)) if keyword != "default" => live[keyword] != true,
        (_, Value::Array(values)) if keyword != "default" => {
            values.iter().all(|value| items(&live[keyword]).any(|other| other == value))
        }
        (_, Value::Number(number)) => live[keyword].as_f64() == number.as_f64(),
        _ => live[keyword] == *value,
    };
    let own = ours.as_object()?.iter().find(|(keyword, value)| !is_in_force(keyword, value));
    own.map(|(keyword, _)| format!("`{keyword}` on {}", if path.is_empty() { "the root" } else { path })).or_else(
        || children(ours, live).find_map(|(step, ours, live)| changed_keyword(live, ours, &format!("{path}{step}"))),
    )
}
