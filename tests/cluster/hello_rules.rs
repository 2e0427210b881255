//! Hello's own defaults, rules, policy and CRD, behind the real API server.

use http::Method;
use serde_json::{Value, json};

use crate::support::{Resource, hello, hello_plane, repository};

async fn fresh() -> (Resource, String) {
    let plane = hello_plane().await;
    let namespace = plane.namespace("hello-api").await;
    (plane.resource("examples.com/v1", "hellos").namespace(&namespace), namespace)
}

#[tokio::test]
async fn defaults_fill_only_what_is_absent() {
    let (hellos, _) = fresh().await;
    let labels = json!({"labels": {"app": "a"}});
    let world = json!({"text": "Hello, world!"});
    for (version, spec, expected) in [
        ("v1", Value::Null, json!({"greeting": world, "replicas": 1})),
        ("v1", json!({"greeting": {"text": ""}, "replicas": 0}), json!({"greeting": {"text": ""}, "replicas": 0})),
        (
            "v1",
            json!({"template": labels}),
            json!({"greeting": world, "replicas": 1, "selector": {"app": "a"}, "template": labels}),
        ),
        ("v1alpha1", Value::Null, json!({"message": "Hello, world!", "replicas": 1})),
        ("v1alpha1", json!({"message": ""}), json!({"message": "", "replicas": 1})),
    ] {
        let resource = hellos.version(version).dry_run();
        let mut object = hello("a", spec);
        object["apiVersion"] = resource.api_version().into();
        let created = resource.create(&object).await.unwrap();
        assert_eq!(created["spec"], expected);
        let mark = expected.get("selector").map(|_| json!({"examples.com/selector-defaulted": "true"}));
        assert_eq!(created["metadata"]["annotations"], json!(mark));
    }
}

#[tokio::test]
async fn a_defaulted_selector_follows_the_labels_and_an_explicit_one_does_not() {
    let (hellos, _) = fresh().await;
    let (one, two) = (json!({"app": "a"}), json!({"app": "a", "tier": "web"}));
    let apply = async |name, selector: Option<&Value>, labels: &Value| {
        let mut object = hello(name, json!({"template": {"labels": labels}}));
        if let Some(selector) = selector {
            object["spec"]["selector"] = selector.clone();
        }
        let reply = hellos.send(Method::PATCH, name, "application/apply-patch+yaml", Some(&object)).await;
        let warned = reply.warnings.iter().any(|warning| warning.starts_with("spec.selector changed"));
        (reply.into_result().unwrap()["spec"]["selector"].take(), warned)
    };

    assert_eq!(apply("defaulted", None, &one).await, (one.clone(), false));
    assert_eq!(apply("defaulted", None, &two).await, (two.clone(), true));
    hellos.version("v1alpha1").patch("defaulted", &json!({"spec": {"message": "edited"}})).await.unwrap();
    let patched = hellos.patch("defaulted", &json!({"spec": {"template": {"labels": {"tier": null}}}})).await.unwrap();
    assert_eq!(patched["spec"]["selector"], one);
    // Naming the value that it already has makes it explicit.
    assert_eq!(apply("defaulted", Some(&one), &two).await, (one.clone(), false));

    assert_eq!(apply("explicit", Some(&one), &one).await, (one.clone(), false));
    assert_eq!(apply("explicit", Some(&one), &two).await, (one.clone(), false));
    let denial = hellos.patch("explicit", &json!({"spec": {"template": {"labels": {"app": "b"}}}})).await.unwrap_err();
    assert_eq!(denial.fields(), ["spec.selector"]);
    assert_eq!(apply("explicit", None, &two).await, (two, true));
}

#[tokio::test]
async fn every_broken_rule_and_policy_is_named_at_once() {
    let (hellos, _) = fresh().await;
    let half = "a".repeat(33 * 1024);
    let spec = json!({
        "greeting": {"text": half, "translations": [{"language": "de", "text": half}, {"language": "DE"}, {"language": "en_US"}]},
        "selector": {"app": "other"},
        "template": {
            "labels": {"app": "a b", "examples.com/hello-uid": "x"},
            "annotations": {"sidecar.example.com/inject": "true"},
            "image": "nginx",
            "resources": {"requests": {"cpu": 2}, "limits": {"cpu": "1500m"}},
            "tolerations": [{"operator": "Exists"}, {"key": "node-role.kubernetes.io/control-plane"}],
        },
        "service": {"type": "LoadBalancer"},
    });
    let denial = hellos.create(&hello("a", spec)).await.unwrap_err();
    assert_eq!(denial.code, 422);
    let expected = [
        "spec.greeting",
        "spec.greeting.translations[1].language",
        "spec.greeting.translations[2].language",
        "spec.selector",
        "spec.service.type",
        "spec.template.annotations[sidecar.example.com/inject]",
        "spec.template.image",
        "spec.template.labels[app]",
        "spec.template.labels[examples.com/hello-uid]",
        "spec.template.resources.requests[cpu]",
        "spec.template.tolerations[0].key",
        "spec.template.tolerations[1].key",
    ];
    assert_eq!(denial.fields(), expected);
}

#[tokio::test]
async fn a_protected_hello_cannot_be_deleted_in_any_way() {
    let (hellos, _) = fresh().await;
    let mut object = hello("a", json!({}));
    object["metadata"]["labels"] = json!({"examples.com/protected": "true"});
    hellos.create(&object).await.unwrap();
    for (version, name) in [("v1", "a"), ("v1alpha1", "a"), ("v1", "")] {
        let denial = hellos.version(version).delete(name).await.unwrap_err();
        assert!(denial.message().contains("remove the label"), "{denial:?}");
    }
    hellos.patch("a", &json!({"metadata": {"labels": {"examples.com/protected": "false"}}})).await.unwrap();
    hellos.delete("a").await.unwrap();
}

#[tokio::test]
async fn kubectl_applies_lists_selects_and_explains_the_examples() {
    let (_, namespace) = fresh().await;
    let plane = hello_plane().await;
    let kubectl = |args: &[&str]| plane.kubectl(&[args, &["--namespace", &namespace]].concat(), "");
    let applied = kubectl(&["apply", "--filename", repository("examples").to_str().unwrap()]);
    assert!(applied.stderr.contains("examples.com/v1alpha1 Hello is deprecated; use examples.com/v1"), "{applied:?}");
    assert_eq!(applied.success().lines().count(), 3);

    // Kubernetes 1.30 has selectable fields turned off.
    let selectable = plane.client().apiserver_version().await.unwrap().minor != "30";
    for (resource, field, column) in
        [("hellos.v1", "spec.greeting.text", "GREETING"), ("hellos.v1alpha1", "spec.message", "MESSAGE")]
    {
        let fields =
            if selectable { format!("{field}=Good morning,spec.replicas=2") } else { "metadata.name=kubia".into() };
        let selector = format!("--field-selector={fields}");
        let table = kubectl(&["get", &format!("{resource}.examples.com"), &selector]).success();
        let words: Vec<&str> = table.split_whitespace().take(10).collect();
        assert_eq!(words, ["NAME", column, "REPLICAS", "AVAILABLE", "READY", "AGE", "kubia", "Good", "morning", "2"]);
        assert_eq!(table.lines().count(), 2);
    }
    assert!(kubectl(&["explain", "hello.spec.greeting.translations.language"]).success().contains("BCP 47"));
}
