//! Making, changing, repairing and removing a Hello's objects.

use serde_json::{Value, json};

use super::{Space, condition, has_count, name_of, names, operator, shows};
use crate::support::{ECHO_IMAGE, hello};

const CONTAINER: &str = "/spec/template/spec/containers/0";

#[tokio::test]
async fn objects_are_made_scaled_and_removed() {
    let space = Space::new(operator().await).await;
    let greeting = json!({"text": "hi", "translations": [{"language": "ko", "text": "안녕"}]});
    space.hellos.create(&hello("a", json!({"greeting": greeting, "replicas": 2}))).await.unwrap();
    space.becomes("a", "Progressing", "RollingOut").await;
    let ready = space.run_until_ready("a").await;

    let status = &ready["status"];
    assert_eq!((&status["replicas"], &status["readyReplicas"]), (&json!(2), &json!(2)));
    assert_eq!(status["url"], format!("http://a.{}.svc:80", space.name));
    assert_eq!([&condition(&ready, "Progressing")["status"], &condition(&ready, "Degraded")["status"]], ["False"; 2]);
    assert_eq!(names(&space.pods.param("labelSelector", status["selector"].as_str().unwrap())).await.len(), 2);
    assert_eq!(ready["metadata"]["finalizers"], Value::Null);
    shows(&space.config_maps, "a", "/data", &json!({"greeting": "hi", "greeting.ko": "안녕"})).await;
    shows(&space.deployments, "a", &format!("{CONTAINER}/image"), &json!(ECHO_IMAGE)).await;
    shows(&space.services, "a", "/spec/type", &json!("ClusterIP")).await;
    let events = space.events.param("fieldSelector", "regarding.kind=Hello");
    has_count(&events, 2).await;
    let mut reasons: Vec<String> =
        events.list().await.unwrap().iter().map(|event| event["reason"].to_string()).collect();
    reasons.sort();
    assert_eq!(reasons, [r#""Available""#, r#""RollingOut""#]);

    for (version, replicas) in [("v1alpha1", 3), ("v1", 0), ("v1", 1)] {
        let scale = space.hellos.version(version).subresource("scale");
        scale.patch("a", &json!({"spec": {"replicas": replicas}})).await.unwrap();
        assert_eq!(space.run_until_ready("a").await["status"]["readyReplicas"], replicas);
        has_count(&space.pods, replicas).await;
    }

    space.hellos.delete("a").await.unwrap();
    for resource in [&space.config_maps, &space.deployments, &space.services, &space.pods] {
        has_count(resource, 0).await;
    }
}

#[tokio::test]
async fn drift_is_repaired() {
    let space = Space::new(operator().await).await;
    space.serving("a", json!({"template": {"nodeSelector": {"disk": "ssd"}}})).await;
    let Space { config_maps, deployments, services, .. } = &space;
    for (resource, pointer, drifted) in [
        (config_maps, "/data/greeting", json!("changed")),
        (config_maps, "/data/greeting.fr", json!("added")),
        (deployments, "/spec/replicas", json!(5)),
        (deployments, &format!("{CONTAINER}/image"), json!("other")),
        (deployments, &format!("{CONTAINER}/ports/0/containerPort"), json!(9)),
        (deployments, "/spec/template/spec/nodeSelector/zone", json!("added")),
        (services, "/spec/ports/0/port", json!(81)),
        (services, "/spec/selector/extra", json!("added")),
        (services, "/spec/type", json!("NodePort")),
    ] {
        let before = resource.get("a").await.unwrap().pointer(pointer).cloned().unwrap_or_default();
        resource.json_patch("a", &json!([{"op": "add", "path": pointer, "value": drifted}])).await.unwrap();
        shows(resource, "a", pointer, &before).await;
    }
    for resource in [config_maps, deployments, services] {
        resource.patch("a", &json!({"metadata": {"labels": null}})).await.unwrap();
        shows(resource, "a", "/metadata/labels/app.kubernetes.io~1managed-by", &json!("hello-controller")).await;
        resource.delete("a").await.unwrap();
        shows(resource, "a", "/metadata/ownerReferences/0/name", &json!("a")).await;
    }
    space.run_until_ready("a").await;
}

#[tokio::test]
async fn a_deleted_or_relabelled_pod_is_replaced() {
    let space = Space::new(operator().await).await;
    let ready = space.serving("a", json!({"template": {"labels": {"app": "kubia"}}})).await;
    let selected = space.pods.param("labelSelector", ready["status"]["selector"].as_str().unwrap());
    let first = has_count(&selected, 1).await.remove(0);

    space.pods.delete(&first).await.unwrap();
    let second = has_count(&selected, 1).await.remove(0);
    assert_ne!(second, first);

    space.pods.patch(&second, &json!({"metadata": {"labels": {"app": "debugging"}}})).await.unwrap();
    assert_ne!(has_count(&selected, 1).await, [second]);
    // The Service lets go of the relabelled pod too.
    shows(&space.services, "a", "/spec/selector/app", &json!("kubia")).await;
}

#[tokio::test]
async fn a_greeting_annotates_the_pods_and_a_template_rolls_them() {
    let space = Space::new(operator().await).await;
    space.serving("a", json!({"greeting": {"translations": [{"language": "de", "text": "Hallo"}]}})).await;
    let pod = names(&space.pods).await.remove(0);

    for text in ["second", ""] {
        space.edit("a", json!({"greeting": {"text": text, "translations": null}})).await;
        shows(&space.config_maps, "a", "/data", &json!({"greeting": text})).await;
        let version = &space.config_maps.get("a").await.unwrap()["metadata"]["resourceVersion"];
        shows(&space.pods, &pod, "/metadata/annotations/examples.com~1greeting-version", version).await;
    }
    assert_eq!(space.deployments.get("a").await.unwrap()["metadata"]["generation"], 1);

    let template = json!({
        "image": "allowed/own:1",
        "annotations": {"example.com/note": "x"},
        "resources": {"limits": {"cpu": "0.5"}},
        "tolerations": [{"key": "spot", "operator": "Exists"}],
    });
    space.edit("a", json!({"template": template, "service": {"type": "NodePort", "port": 8080}})).await;
    space.run_until_ready("a").await;
    let rolled = space.pods.get(&has_count(&space.pods, 1).await[0]).await.unwrap();
    assert_ne!(name_of(&rolled), pod);
    let container = &rolled["spec"]["containers"][0];
    assert_eq!([&container["image"], &container["command"]], [&json!("allowed/own:1"), &Value::Null]);
    assert_eq!(container["resources"]["limits"]["cpu"], "500m");
    assert_eq!(rolled["metadata"]["annotations"]["example.com/note"], "x");
    assert_eq!(rolled["spec"]["tolerations"][0]["key"], "spot");
    shows(&space.services, "a", "/spec/ports/0/port", &json!(8080)).await;

    // Removing a field changes nothing that is still desired, and must be noticed all the same.
    space.edit("a", json!({"template": {"tolerations": null}, "service": null})).await;
    shows(&space.deployments, "a", "/spec/template/spec/tolerations", &Value::Null).await;
    let port = json!([{"name": "http", "protocol": "TCP", "port": 80, "targetPort": "http"}]);
    shows(&space.services, "a", "/spec/ports", &port).await;
}

#[tokio::test]
async fn a_new_selector_replaces_the_deployment_once_the_new_one_is_available() {
    let space = Space::new(operator().await).await;
    space.serving("a", json!({"template": {"labels": {"app": "first"}}})).await;
    for app in ["second", "third"] {
        let old = names(&space.deployments).await;
        space.edit("a", json!({"template": {"labels": {"app": app}}})).await;
        space.becomes("a", "Progressing", "ReplacingDeployment").await;
        has_count(&space.pods, 2).await;
        assert_eq!(names(&space.deployments).await.len(), 2);
        let selector = space.services.get("a").await.unwrap()["spec"]["selector"].take();
        assert_eq!(selector.as_object().unwrap().keys().collect::<Vec<_>>(), ["examples.com/hello-uid"]);

        space.run_until_ready("a").await;
        assert_ne!(has_count(&space.deployments, 1).await, old);
        shows(&space.services, "a", "/spec/selector/app", &json!(app)).await;
        has_count(&space.pods, 1).await;
    }
    assert_eq!(names(&space.deployments).await, ["a"]);
}

#[tokio::test]
async fn hellos_with_any_names_and_the_same_labels_share_nothing() {
    let space = Space::new(operator().await).await;
    let hellos = ["a-b", "a.b", "1st", &"long.".repeat(51)[..253]].map(String::from);
    for name in &hellos {
        space.hellos.create(&hello(name, json!({"template": {"labels": {"app": "same"}}}))).await.unwrap();
    }
    for name in &hellos {
        let ready = space.run_until_ready(name).await;
        let selector = ready["status"]["selector"].as_str().unwrap();
        assert_eq!(names(&space.pods.param("labelSelector", selector)).await.len(), 1, "{name}");
    }
    has_count(&space.services, hellos.len()).await;
    has_count(&space.events.param("fieldSelector", "reason=Available"), hellos.len()).await;
}
