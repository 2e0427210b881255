//! Objects that were stored before the rules tightened.

use http::Method;
use serde_json::json;

use crate::support::{ControlPlane, Serving, eventually, hello, program};

#[tokio::test]
async fn an_object_that_no_longer_passes_can_be_edited_finalized_and_deleted_with_its_namespace() {
    let plane = ControlPlane::start();
    let lenient = Serving::start(&plane, program("hello-webhook"), &["--allowed-image", "old/*"]).await;
    let namespace = plane.namespace("ratcheting").await;
    let new = plane.resource("examples.com/v1", "hellos").namespace(&namespace);
    let old = new.version("v1alpha1");
    let mut object = hello("held", json!({"template": {"image": "old/app"}}));
    object["metadata"]["finalizers"] = json!(["example.com/first", "example.com/second"]);
    new.create(&object).await.unwrap();
    drop(lenient);
    let _strict = Serving::start(&plane, program("hello-webhook"), &[]).await;
    plane.start_controller_manager();

    for resource in [&new, &old] {
        let patch = json!({"spec": {"replicas": if resource.api_version().ends_with("v1") { 2 } else { 3 }}});
        let reply = resource.send(Method::PATCH, "held", "application/merge-patch+json", Some(&patch)).await;
        let warned = reply.warnings.iter().any(|warning| warning.starts_with("already invalid: spec.template.image"));
        assert!(reply.code == 200 && warned, "{reply:?}");
    }
    let denial = new.patch("held", &json!({"spec": {"template": {"image": "old/other"}}})).await.unwrap_err();
    assert_eq!((denial.code, denial.fields()), (422, vec!["spec.template.image"]));

    let namespaces = plane.resource("v1", "namespaces");
    namespaces.delete(&namespace).await.unwrap();
    eventually("the Hello to be marked for deletion", async || {
        let held = new.get("held").await.unwrap();
        if held["metadata"]["deletionTimestamp"].is_string() { Ok(()) } else { Err(held) }
    })
    .await;
    for resource in [&new, &old] {
        resource.json_patch("held", &json!([{"op": "remove", "path": "/metadata/finalizers/0"}])).await.unwrap();
    }
    eventually("the namespace to go", async || match namespaces.get(&namespace).await {
        Err(reply) if reply.code == 404 => Ok(()),
        other => Err(other),
    })
    .await;
}
