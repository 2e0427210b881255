//! The values of absent fields.

use crdhook::Context;

use crate::v1::{Hello, HelloSpec, StringMap};

/// The greeting of a Hello that names none.
pub const TEXT: &str = "Hello, world!";
/// The number of pods. The schema fills it in.
pub const REPLICAS: i32 = crate::v1::DEFAULT_REPLICAS;
/// The Service's port. The controller applies it without storing it, so that v1alpha1 has nothing to save.
pub const PORT: i32 = 80;

/// Marks a Hello whose selector is a default. Unlike managedFields, it survives a backup.
pub const SELECTOR_ANNOTATION: &str = "examples.com/selector-defaulted";

/// Fills in the text and the selector.
pub fn set(hello: &mut Hello, context: &Context<Hello>) {
    let arrives_marked = is_marked(hello);
    let spec = hello.spec.get_or_insert_default();
    spec.greeting.get_or_insert_default().text.get_or_insert_with(|| TEXT.into());
    let is_default = match &context.old {
        _ if spec.selector.is_none() => true,
        None => arrives_marked && spec.selector.as_ref() == labels(spec),
        Some(old) => keeps_default(spec, old, context),
    };
    if is_default {
        spec.selector = labels(spec).cloned();
    }
    let annotations = &mut hello.metadata.annotations;
    if is_default && spec.selector.is_some() {
        annotations.get_or_insert_default().insert(SELECTOR_ANNOTATION.into(), "true".into());
    } else if let Some(annotations) = annotations {
        annotations.remove(SELECTOR_ANNOTATION);
    }
}

/// Whether an update leaves in place a selector that is an earlier default, and so has to follow the labels.
///
/// A default always equals the labels, and has no field manager. After a restore it has one, which then manages the
/// annotation too.
fn keeps_default(spec: &HelloSpec, old: &Hello, context: &Context<Hello>) -> bool {
    let is_restored = || is_marked(old) && context.is_managed(&["metadata", "annotations", SELECTOR_ANNOTATION]);
    old.spec.as_ref().is_some_and(|old| old.selector == spec.selector && old.selector.as_ref() == labels(old))
        && (!context.is_managed(&["spec", "selector"]) || is_restored())
}

fn is_marked(hello: &Hello) -> bool {
    hello.metadata.annotations.as_ref().is_some_and(|annotations| annotations.contains_key(SELECTOR_ANNOTATION))
}

fn labels(spec: &HelloSpec) -> Option<&StringMap> {
    spec.template.as_ref()?.labels.as_ref().filter(|labels| !labels.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn defaulted(hello: Value, old: Option<Value>, owned: bool) -> Value {
        let context = old.map_or_else(Context::create, |old| Context::update(from_value(old).unwrap()));
        let mut typed: Hello = from_value(hello).unwrap();
        set(&mut typed, &context.with_managed_fields(if owned { &[&["spec", "selector"]] } else { &[] }));
        json!({"spec": typed.spec})
    }

    #[test]
    fn only_an_absent_text_is_filled_in() {
        for absent in [json!({}), json!({"spec": null}), json!({"spec": {"greeting": {"text": null}}})] {
            assert_eq!(defaulted(absent, None, false), json!({"spec": {"greeting": {"text": TEXT}}}));
        }
        let kept = json!({"spec": {"greeting": {"text": ""}, "template": {"labels": {}}}});
        assert_eq!(defaulted(kept.clone(), None, false), kept);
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
            assert_eq!(&defaulted(new, old, owned)["spec"]["selector"], expected, "{case}");
        }
    }
}
