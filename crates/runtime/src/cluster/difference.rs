//! What one CRD has that another lacks. No I/O.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::api::{items, text};
use super::versions::{version, versions};

const FREE_FORM: &str = "x-kubernetes-preserve-unknown-fields";
static ANYTHING: LazyLock<Value> = LazyLock::new(|| json!({}));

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
    lost_fields_of(old, new).into_iter().next()
}

/// All such fields, with `[*]` for any item and `*` for any key.
pub(super) fn lost_fields_of(old: &Value, new: &Value) -> Vec<String> {
    lost_fields(schema(old), schema(new)).iter().map(|path| path.trim_start_matches('.').to_owned()).collect()
}

/// A field whose values in one entry of `spec.versions` may not have the type that another asks for.
pub(super) fn retyped_field_of(old: &Value, new: &Value) -> Option<String> {
    first_field_where(old, new, |old, new| !is_as_wide(old, new))
}

/// A field that is lost, or whose values may no longer be readable as they are stored: its type or format changes.
pub(super) fn narrowed_field_of(old: &Value, new: &Value) -> Option<String> {
    let is_reshaped = |old: &Value, new: &Value| !is_as_wide(old, new) || old["format"] != new["format"];
    lost_field_of(old, new).or_else(|| first_field_where(old, new, is_reshaped))
}

/// A served version, a subresource, a name or a value that clients of `old` may use, and those of `new` may not.
pub(super) fn first_withdrawal(old: &Value, new: &Value) -> Option<String> {
    let name = ["shortNames", "categories"].into_iter().find_map(|list| {
        let [old, new] = [old, new].map(|crd| &crd["spec"]["names"][list]);
        Some(format!("the name {}", items(old).find(|name| !holds(new, name))?))
    });
    name.or_else(|| {
        versions(old).filter(|old| old["served"] == true).find_map(|old| {
            let name = text(&old["name"]);
            let Some(new) = version(new, name).filter(|new| new["served"] == true) else {
                return Some(format!("the served version {name}"));
            };
            let is_gone = |it: &&str| old["subresources"][it].is_object() && !new["subresources"][it].is_object();
            if let Some(subresource) = ["status", "scale"].into_iter().find(is_gone) {
                return Some(format!("the subresource {subresource} of {name}"));
            }
            let (path, values) = first_change(schema(old), schema(new), "", &forbidden_values)?;
            Some(format!("{values} of {} in {name}", if path.is_empty() { "the root" } else { &path }))
        })
    })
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

fn lost_fields(old: &Value, new: &Value) -> Vec<String> {
    if !old.is_object() || (new[FREE_FORM] == true && new["properties"].is_null()) {
        return Vec::new();
    }
    if !new.is_object() {
        return vec![String::new()];
    }
    if old[FREE_FORM] == true && new[FREE_FORM] != true {
        return vec![".*".into()];
    }
    let beneath =
        |(step, old, new): (String, _, _)| lost_fields(old, new).into_iter().map(move |it| step.clone() + &it);
    children(old, new).flat_map(beneath).collect()
}

/// The first field of two entries of `spec.versions` whose schemas differ in this way.
fn first_field_where(old: &Value, new: &Value, differ: impl Fn(&Value, &Value) -> bool) -> Option<String> {
    let (path, ()) = first_change(schema(old), schema(new), "", &|old, new| differ(old, new).then_some(()))?;
    Some(path.trim_start_matches('.').to_owned())
}

/// The first place that both schemas have, and of which `change` has something to say.
fn first_change<T>(
    old: &Value,
    new: &Value,
    path: &str,
    change: &dyn Fn(&Value, &Value) -> Option<T>,
) -> Option<(String, T)> {
    if !old.is_object() || !new.is_object() {
        return None;
    }
    // A field that a map or a free-form object held may get a schema of its own.
    let unnamed = if old[FREE_FORM] == true { &ANYTHING } else { &old["additionalProperties"] };
    let named = new["properties"].as_object().into_iter().flatten();
    let named = named.filter(|(name, _)| old["properties"].get(name).is_none());
    let mut beneath = children(old, new).chain(named.map(|(name, new)| (format!(".{name}"), unnamed, new)));
    let own = change(old, new).map(|found| (path.to_owned(), found));
    own.or_else(|| beneath.find_map(|(step, old, new)| first_change(old, new, &format!("{path}{step}"), change)))
}

/// Whether every value of the old type is one of the new.
fn is_as_wide(old: &Value, new: &Value) -> bool {
    const EITHER: &str = "x-kubernetes-int-or-string";
    match (text(&old["type"]), text(&new["type"])) {
        (kind, _) if new[EITHER] == true => old[EITHER] == true || matches!(kind, "integer" | "string"),
        (old, new) => new.is_empty() || old == new || (old, new) == ("integer", "number"),
    }
}

/// Values that one node allows and the other may not. A changed pattern or rule counts, since it cannot be compared.
fn forbidden_values(old: &Value, new: &Value) -> Option<String> {
    if let Some(value) = items(&old["enum"]).find(|value| new["enum"].is_array() && !holds(&new["enum"], value)) {
        return Some(format!("the value {value}"));
    }
    if old["nullable"] == true && new["nullable"] != true {
        return Some("the value null".into());
    }
    let forbids = |keyword: &str, value: &Value| {
        let (before, now) = (old[keyword].as_f64(), value.as_f64());
        match keyword {
            _ if value.is_null() || *value == false => false,
            "type" | "x-kubernetes-int-or-string" => !is_as_wide(old, new),
            "enum" => !old["enum"].is_array(),
            "minimum" => before < now,
            "minLength" | "minItems" | "minProperties" => before.or(Some(0.0)) < now,
            "maximum" | "maxLength" | "maxItems" | "maxProperties" => before.is_none() || before > now,
            "multipleOf" => before != now,
            "required" => {
                let has_default = |name| !new["properties"][text(name)]["default"].is_null();
                items(value).any(|name| !holds(&old["required"], name) && !has_default(name))
            }
            "x-kubernetes-validations" => {
                items(value).any(|rule| items(&old[keyword]).all(|known| known["rule"] != rule["rule"]))
            }
            "pattern" | "format" | "exclusiveMinimum" | "exclusiveMaximum" => old[keyword] != *value,
            "allOf" | "anyOf" | "oneOf" | "not" => old[keyword].is_null() && new["x-kubernetes-int-or-string"] != true,
            _ => false,
        }
    };
    let (keyword, _) = new.as_object()?.iter().find(|(keyword, value)| forbids(keyword, value))?;
    Some(format!("values that `{keyword}` forbids"))
}

fn holds(list: &Value, value: &Value) -> bool {
    items(list).any(|item| item == value)
}

fn changed_keyword(live: &Value, ours: &Value, path: &str) -> Option<String> {
    let is_in_force = |keyword: &str, value: &Value| match (keyword, value) {
        ("properties" | "items" | "additionalProperties" | "description", _) => true,
        // The API server leaves out what is false.
        (_, Value::Bool(false)) if keyword != "default" => live[keyword] != true,
        (_, Value::Array(values)) if keyword != "default" => values.iter().all(|value| holds(&live[keyword], value)),
        (_, Value::Number(number)) => live[keyword].as_f64() == number.as_f64(),
        _ => live[keyword] == *value,
    };
    let own = ours.as_object()?.iter().find(|(keyword, value)| !is_in_force(keyword, value));
    own.map(|(keyword, _)| format!("`{keyword}` on {}", if path.is_empty() { "the root" } else { path })).or_else(
        || children(ours, live).find_map(|(step, ours, live)| changed_keyword(live, ours, &format!("{path}{step}"))),
    )
}
