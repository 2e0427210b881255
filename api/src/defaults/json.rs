//! The defaults on JSON, for programs that were written against them.

use serde_json::{Map, Value};

use super::TEXT;

/// Fills in the text and the selector of a v1 object. Anything mistyped is left for validation to report.
///
/// On an update, `selector_has_owner` says whether a field manager owns the selector, which makes it explicit.
#[deprecated(note = "use `set`")]
pub fn apply(hello: &mut Value, old: Option<&Value>, selector_has_owner: impl FnOnce() -> bool) {
    let Some(spec) = hello.as_object_mut().and_then(|hello| object_at(hello, "spec")) else { return };
    if let Some(greeting) = object_at(spec, "greeting")
        && greeting.get("text").is_none_or(Value::is_null)
    {
        greeting.insert("text".into(), TEXT.into());
    }

    let labels = spec.get("template").and_then(labels_of);
    let follows_labels = match spec.get("selector") {
        None | Some(Value::Null) => true,
        Some(selector) => {
            labels != Some(selector) && old.is_some_and(|old| could_be_default(selector, old)) && !selector_has_owner()
        }
    };
    if follows_labels {
        match labels.cloned() {
            Some(labels) => spec.insert("selector".into(), labels),
            None => spec.remove("selector"),
        };
    }
}

/// A defaulted selector always equals the labels, which tells most explicit ones apart even without managedFields.
fn could_be_default(selector: &Value, old: &Value) -> bool {
    old["spec"]["selector"] == *selector && labels_of(&old["spec"]["template"]) == Some(selector)
}

fn labels_of(template: &Value) -> Option<&Value> {
    let usable = |labels: &Map<String, Value>| !labels.is_empty() && labels.values().all(Value::is_string);
    template.get("labels").filter(|labels| labels.as_object().is_some_and(usable))
}

fn object_at<'a>(parent: &'a mut Map<String, Value>, field: &str) -> Option<&'a mut Map<String, Value>> {
    if parent.get(field).is_none_or(Value::is_null) {
        parent.insert(field.into(), Map::new().into());
    }
    parent.get_mut(field)?.as_object_mut()
}
