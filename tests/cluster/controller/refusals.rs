//! What the controller will not or cannot do, and how it says so.

use serde_json::json;

use super::{Space, has_count, names, operator, shows};
use crate::support::{eventually, hello};

#[tokio::test]
async fn an_object_that_is_not_ours_is_never_taken_over() {
    let space = Space::new(operator().await).await;
    let config_map = json!({"metadata": {"name": "a"}, "data": {"password": "secret"}});
    let config_map = space.config_maps.create(&config_map).await.unwrap();
    let service =
        space.services.create(&json!({"metadata": {"name": "b"}, "spec": {"ports": [{"port": 1}]}})).await.unwrap();
    for (name, kind) in [("a", "ConfigMap"), ("b", "Service")] {
        space.hellos.create(&hello(name, json!({}))).await.unwrap();
        assert!(space.becomes(name, "Degraded", "NameTaken").await.contains(kind));
    }
    assert_eq!(space.config_maps.get("a").await.unwrap(), config_map);
    assert_eq!(space.services.get("b").await.unwrap(), service);
    assert_eq!(names(&space.deployments).await, ["b"], "no pod may serve somebody else's ConfigMap");
    has_count(&space.events.param("fieldSelector", "type=Warning,reason=NameTaken"), 2).await;

    space.config_maps.delete("a").await.unwrap();
    space.run_until_ready("a").await;
}

#[tokio::test]
async fn a_spec_that_policy_forbids_is_reported_and_not_acted_on() {
    let space = Space::new(operator().await).await;
    space.serving("a", json!({"template": {"image": "allowed/one"}})).await;
    space.edit("a", json!({"template": {"image": "forbidden/one"}, "replicas": 3})).await;
    let message = space.becomes("a", "Degraded", "InvalidSpec").await;
    assert!(message.starts_with("spec.template.image: Forbidden"), "{message}");
    assert_eq!(space.deployments.get("a").await.unwrap()["metadata"]["generation"], 1);

    space.edit("a", json!({"template": {"image": null}})).await;
    assert_eq!(space.run_until_ready("a").await["status"]["readyReplicas"], 3);
}

#[tokio::test]
async fn what_the_cluster_refuses_shows_in_the_status() {
    let plane = operator().await;
    let space = Space::new(plane).await;
    let without_limit = json!({"template": {"resources": {"requests": {"example.com/gpu": 1}}}});
    space.hellos.create(&hello("a", without_limit)).await.unwrap();
    assert!(space.becomes("a", "Degraded", "Refused").await.contains("the Deployment a"));

    let range =
        json!({"metadata": {"name": "small"}, "spec": {"limits": [{"type": "Container", "max": {"cpu": "1"}}]}});
    plane.resource("v1", "limitranges").namespace(&space.name).create(&range).await.unwrap();
    space.edit("a", json!({"template": {"resources": {"requests": null, "limits": {"cpu": 2}}}})).await;
    assert!(space.becomes("a", "Degraded", "RolloutStuck").await.contains("maximum cpu usage"));
}

#[tokio::test]
async fn a_protected_hello_holds_up_its_namespace() {
    let plane = operator().await;
    let space = Space::new(plane).await;
    let mut protected = hello("a", json!({"replicas": 0}));
    protected["metadata"]["labels"] = json!({"examples.com/protected": "true"});
    space.hellos.create(&protected).await.unwrap();
    let namespaces = plane.resource("v1", "namespaces");
    namespaces.delete(&space.name).await.unwrap();
    eventually("the namespace to name the obstacle", async || {
        let status = namespaces.get(&space.name).await.unwrap()["status"].to_string();
        if status.contains("this Hello is protected") { Ok(()) } else { Err(status) }
    })
    .await;
    shows(&space.hellos, "a", "/metadata/deletionTimestamp", &json!(null)).await;

    space.hellos.patch("a", &json!({"metadata": {"labels": null}})).await.unwrap();
    has_count(&namespaces.param("fieldSelector", &format!("metadata.name={}", space.name)), 0).await;
}
