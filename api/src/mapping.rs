//! The plain mappings between the versions. They drop what does not fit; crdhook's lossless layer saves that.

use crate::{GROUP, Object, Spec, v1, v1alpha1};

/// Maps a Hello from v1alpha1 to v1.
pub fn upgrade(hello: v1alpha1::Hello) -> v1::Hello {
    map_spec(hello, |spec| v1::HelloSpec {
        greeting: spec.message.map(|text| v1::Greeting { text: Some(text), translations: None }),
        replicas: spec.replicas,
        ..v1::HelloSpec::default()
    })
}

/// Maps a Hello from v1 to v1alpha1. Replicas are never clamped to its narrower bounds, which would hide edits.
pub fn downgrade(hello: v1::Hello) -> v1alpha1::Hello {
    map_spec(hello, |spec| v1alpha1::HelloSpec {
        message: spec.greeting.and_then(|greeting| greeting.text),
        replicas: spec.replicas,
    })
}

fn map_spec<From, To: Spec>(hello: Object<From>, map: impl FnOnce(From) -> To) -> Object<To> {
    let Object { api_version, kind, metadata, spec, status } = hello;
    let api_version = api_version.map(|_| format!("{GROUP}/{}", To::VERSION));
    Object { api_version, kind, metadata, spec: spec.map(map), status }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json, to_value};

    use super::*;

    #[test]
    fn shared_fields_map_both_ways_and_nothing_is_invented() {
        for (older, newer) in [
            (json!({}), json!({})),
            (json!({"spec": {}, "status": {"url": "u"}}), json!({"spec": {}, "status": {"url": "u"}})),
            (
                json!({"spec": {"message": "", "replicas": 50}}),
                json!({"spec": {"greeting": {"text": ""}, "replicas": 50}}),
            ),
        ] {
            assert_eq!(to_value(upgrade(from_value(older.clone()).unwrap())).unwrap(), newer);
            assert_eq!(to_value(downgrade(from_value(newer.clone()).unwrap())).unwrap(), older);
        }
    }

    #[test]
    fn fields_of_v1_alone_are_dropped() {
        let newer = json!({"spec": {"greeting": {"translations": []}, "service": {"port": 1}}});
        assert_eq!(downgrade(from_value(newer).unwrap()).spec, Some(v1alpha1::HelloSpec::default()));
    }
}
