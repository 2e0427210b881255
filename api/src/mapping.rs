//! The plain mappings between the versions. They drop what does not fit; crdhook's lossless layer saves that.
//!
//! They work on JSON rather than on the types, because a conversion must also pass mistyped values along.

use serde_json::{Map, Value};

/// Maps a v1alpha1 object to v1.
pub fn to_v1(older: &Value) -> Value {
    with_spec(older, |from, to| {
        if let Some(message) = from.get("message") {
            to.insert("greeting".into(), Map::from_iter([("text".into(), message.clone())]).into());
        }
    })
}

/// Maps a v1 object to v1alpha1.
pub fn to_v1alpha1(newer: &Value) -> Value {
    with_spec(newer, |from, to| {
        if let Some(text) = from.get("greeting").and_then(|greeting| greeting.get("text")) {
            to.insert("message".into(), text.clone());
        }
    })
}

/// Copies what the versions share. Replicas are never clamped, which would hide edits.
fn with_spec(object: &Value, move_greeting: impl FnOnce(&Map<String, Value>, &mut Map<String, Value>)) -> Value {
    let mut mapped = pick(object, &["metadata", "status"]);
    if let Some(spec) = object.get("spec") {
        let spec = spec.as_object().map_or_else(
            || spec.clone(),
            |from| {
                let mut to = pick(spec, &["replicas"]);
                move_greeting(from, &mut to);
                to.into()
            },
        );
        mapped.insert("spec".into(), spec);
    }
    mapped.into()
}

fn pick(object: &Value, fields: &[&str]) -> Map<String, Value> {
    let mut picked = Map::new();
    picked.extend(fields.iter().filter_map(|&field| Some((field.to_owned(), object.get(field)?.clone()))));
    picked
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn shared_fields_map_both_ways_and_nothing_is_invented() {
        for (older, newer) in [
            (json!({}), json!({})),
            (json!({"spec": null}), json!({"spec": null})),
            (json!({"spec": {}, "status": {"url": "u"}}), json!({"spec": {}, "status": {"url": "u"}})),
            (
                json!({"spec": {"message": "", "replicas": 50}}),
                json!({"spec": {"greeting": {"text": ""}, "replicas": 50}}),
            ),
            (json!({"spec": {"message": [1]}}), json!({"spec": {"greeting": {"text": [1]}}})),
        ] {
            assert_eq!(to_v1(&older), newer);
            assert_eq!(to_v1alpha1(&newer), older);
        }
    }

    #[test]
    fn fields_of_v1_alone_are_dropped() {
        let newer = json!({"spec": {"greeting": {"translations": []}, "service": {"port": 1}}});
        assert_eq!(to_v1alpha1(&newer), json!({"spec": {}}));
    }
}
