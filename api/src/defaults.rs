//! The values of absent fields.

use serde_json::{Map, Value};

/// The greeting of a Hello that names none.
pub const TEXT: &str = "Hello, world!";
/// The number of pods. The schema fills it in.
pub const REPLICAS: i32 = 1;
/// The Service's port. The controller applies it without storing it, so that v1alpha1 has nothing to save.
pub const PORT: i32 = 80;

/// Fills in the text and the selector of a v1 object. Anything mistyped is left for validation to report.
///
/// On an update, `selector_has_owner` says whether a field manager owns the selector, which makes it explicit.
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn defaulted(mut hello: Value) -> Value {
        apply(&mut hello, None, || false);
        hello
    }

    #[test]
    fn only_an_absent_text_is_filled_in() {
        for absent in [json!({}), json!({"spec": null}), json!({"spec": {"greeting": {"text": null}}})] {
            assert_eq!(defaulted(absent), json!({"spec": {"greeting": {"text": TEXT}}}));
        }
        for kept in [
            json!({"spec": {"greeting": {"text": ""}, "template": {"labels": {}}}}),
            json!({"spec": {"greeting": "hi", "template": {"labels": {"a": 1}}}}),
            json!({"spec": 7}),
            json!([]),
        ] {
            assert_eq!(defaulted(kept.clone()), kept);
        }
    }

    #[test]
    fn only_a_defaulted_selector_follows_the_labels() {
        let hello =
            |selector: &Value, labels: &Value| json!({"spec": {"selector": selector, "template": {"labels": labels}}});
        let (a, b, ab, none) = (json!({"a": "1"}), json!({"b": "2"}), json!({"a": "1", "b": "2"}), Value::Null);
        for (case, old, new, owned, expected) in [
            ("absent", None, hello(&none, &a), false, &a),
            ("empty", None, hello(&json!({}), &a), false, &json!({})),
            ("explicit at creation", None, hello(&a, &ab), false, &a),
            ("defaulted", Some(hello(&a, &a)), hello(&a, &b), false, &b),
            ("defaulted, labels removed", Some(hello(&a, &a)), hello(&a, &none), false, &none),
            ("owned", Some(hello(&a, &a)), hello(&a, &ab), true, &a),
            ("set by this update", Some(hello(&a, &a)), hello(&b, &ab), false, &b),
            ("explicit, managedFields wiped", Some(hello(&a, &ab)), hello(&a, &b), false, &a),
        ] {
            let mut new = new;
            apply(&mut new, old.as_ref(), || owned);
            assert_eq!(&new["spec"]["selector"], expected, "{case}");
        }
    }
}
