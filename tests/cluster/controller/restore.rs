//! A namespace that comes back from a backup.

use serde_json::{Value, json};

use super::{Space, has_count, name_of, operator, shows};
use crate::support::hello;

/// The object as a backup tool creates it again: with no uid, status, owners or cluster addresses.
fn as_restored(object: &Value) -> Value {
    let metadata = &object["metadata"];
    let mut restored = object.clone();
    restored["metadata"] =
        json!({"name": metadata["name"], "labels": metadata["labels"], "annotations": metadata["annotations"]});
    restored.as_object_mut().unwrap().remove("status");
    if let Some(spec) = restored.get_mut("spec").and_then(Value::as_object_mut) {
        spec.retain(|field, _| !field.starts_with("clusterIP"));
    }
    restored
}

#[tokio::test]
async fn restored_objects_are_taken_back() {
    let plane = operator().await;
    let (before, after) = (Space::new(plane).await, Space::new(plane).await);
    before.serving("plain", json!({})).await;
    // A change of selector leaves this one's Deployment under a name with a hash.
    before.serving("edited", json!({})).await;
    before.edit("edited", json!({"template": {"labels": {"a": "b"}}})).await;
    before.run_until_ready("edited").await;
    has_count(&before.deployments, 2).await;

    for (from, to) in [
        (&before.config_maps, &after.config_maps),
        (&before.deployments, &after.deployments),
        (&before.services, &after.services),
        (&before.hellos, &after.hellos),
    ] {
        for object in from.param("fieldSelector", "metadata.name!=kube-root-ca.crt").list().await.unwrap() {
            to.create(&as_restored(&object)).await.unwrap();
        }
    }
    let address = after.services.get("plain").await.unwrap()["spec"]["clusterIP"].take();
    let mut uids = Vec::new();
    for name in ["plain", "edited"] {
        let uid = after.run_until_ready(name).await["metadata"]["uid"].take();
        shows(&after.config_maps, name, "/metadata/ownerReferences/0/uid", &uid).await;
        shows(&after.services, name, "/spec/selector/examples.com~1hello-uid", &uid).await;
        uids.push(uid);
    }
    has_count(&after.deployments, 2).await;
    for deployment in after.deployments.list().await.unwrap() {
        let selected = &deployment["spec"]["selector"]["matchLabels"]["examples.com/hello-uid"];
        assert!(uids.contains(selected), "{} still runs the former Hello's pods", name_of(&deployment));
    }
    assert_eq!(after.services.get("plain").await.unwrap()["spec"]["clusterIP"], address);
    has_count(&after.events.param("fieldSelector", "reason=NameTaken"), 0).await;
}

#[tokio::test]
async fn an_object_with_our_labels_and_another_controller_is_left_alone() {
    let space = Space::new(operator().await).await;
    let uid = space.serving("owner", json!({"replicas": 0})).await["metadata"]["uid"].take();
    let mut copy = space.config_maps.get("owner").await.unwrap();
    copy["metadata"] = json!({"name": "a", "labels": copy["metadata"]["labels"], "ownerReferences": copy["metadata"]["ownerReferences"]});
    space.config_maps.create(&copy).await.unwrap();
    space.hellos.create(&hello("a", json!({}))).await.unwrap();
    space.becomes("a", "Degraded", "NameTaken").await;
    shows(&space.config_maps, "a", "/metadata/ownerReferences/0/uid", &uid).await;
}

#[tokio::test]
async fn only_a_selector_that_was_a_default_follows_its_labels_after_a_restore() {
    let plane = operator().await;
    let (before, after) = (Space::new(plane).await, Space::new(plane).await);
    let (first, second, third) = (json!({"a": "1"}), json!({"a": "1", "b": "2"}), json!({"a": "1", "b": "3"}));
    for (name, selector, expected) in [("defaulted", &Value::Null, [&second, &third]), ("written", &first, [&first; 2])]
    {
        let spec = json!({"replicas": 0, "selector": selector, "template": {"labels": first}});
        let mut original = hello(name, spec);
        original["spec"].as_object_mut().unwrap().retain(|_, field| !field.is_null());
        after.hellos.create(&as_restored(&before.hellos.create(&original).await.unwrap())).await.unwrap();
        for (labels, expected) in [&second, &third].into_iter().zip(expected) {
            let edited = after.hellos.patch(name, &json!({"spec": {"template": {"labels": labels}}})).await.unwrap();
            assert_eq!(&edited["spec"]["selector"], expected, "{name}");
        }
    }
    after.edit("defaulted", json!({"selector": {"b": null}})).await;
    after.edit("defaulted", json!({"template": {"labels": {"b": null}}})).await;
    after.edit("defaulted", json!({"template": {"labels": second}})).await;
    shows(&after.hellos, "defaulted", "/spec/selector", &first).await;
}
