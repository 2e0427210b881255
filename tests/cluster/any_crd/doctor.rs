//! `doctor` with no rules.

use serde_json::json;

use super::{NEW, OLD, PLANE, RENAMING, Theirs, UNSERVED, says, webhook_at};
use crate::support::{program, run};

#[tokio::test]
async fn each_place_that_names_an_unserved_version_is_found_with_who_is_hit() {
    let theirs = Theirs::new("places", &OLD).await;
    let (name, group, namespace) = (theirs.files.name(), &theirs.files.group, &theirs.namespace);
    theirs.apply("v1", "flux", json!({"size": 1})).await;
    theirs.make_dependent("v1").await;
    theirs.release(["helm4", "secret"], "v1", json!({"note": "x"})).success();
    PLANE.kubectl(&["apply", "-n", namespace, "-f-"], &theirs.files.object("v1", "c", json!({})).to_string()).success();
    let target = json!({"apiVersion": format!("{group}/v1"), "kind": "Thing", "name": "a"});
    let autoscaler = json!({"metadata": {"name": "grow"}, "spec": {"maxReplicas": 2, "scaleTargetRef": target}});
    PLANE
        .resource("autoscaling/v2", "horizontalpodautoscalers")
        .namespace(namespace)
        .create(&autoscaler)
        .await
        .unwrap();
    let rule = json!({"operations": ["CONNECT"], "apiGroups": [group], "apiVersions": ["v1"], "resources": ["things"]});
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "true"}]});
    let policies = PLANE.resource("admissionregistration.k8s.io/v1", "validatingadmissionpolicies");
    policies.create(&json!({"metadata": {"name": "strict"}, "spec": spec})).await.unwrap();
    says(theirs.crdhook("doctor"), 0, &[&format!("{name}: ok\n")]);

    theirs.install(&UNSERVED).await;
    let left = [&format!("HorizontalPodAutoscaler {namespace}/grow names v1"), "ValidatingAdmissionPolicy strict"];
    let mended = [
        "storedVersions still has v1",
        &format!("the manager flux has fields of {namespace}/a"),
        &format!("the Helm release {namespace}/app names v1"),
        &format!("the configmaps {namespace}/child have owners in v1"),
        &format!("the last applied manifest of {namespace}/c"),
        &format!("crdhook migrate --only {name}"),
    ];
    says(theirs.crdhook("doctor"), 1, &[&left[..], &mended].concat());
    says(theirs.crdhook("migrate"), 0, &left);
    let said = says(theirs.crdhook("doctor"), 1, &[left[0], left[1], "faults: 2, warnings: 0"]);
    assert!(!mended.iter().any(|text| said.contains(text)), "{said}");
}

#[tokio::test]
async fn a_dead_webhook_is_found_among_the_crds_of_a_group() {
    let service = json!({"service": {"namespace": "default", "name": "long-gone"}});
    let theirs = Theirs::converted_by(webhook_at(service), "dead", &RENAMING).await;
    for args in [&["doctor"][..], &["doctor", "--only=dead.example.com"]] {
        let output = run(PLANE.command(program("crdhook")).args(args), "");
        says(output, 1, &[&theirs.files.name(), "default/long-gone does not exist"]);
    }
    says(run(PLANE.command(program("crdhook")).args(["doctor", "--only=nowhere.io"]), ""), 2, &["no CRD or group"]);
    PLANE.delete_crd(&theirs.files.name()).await;
}

#[tokio::test]
async fn an_object_that_no_longer_fits_is_named() {
    let theirs = Theirs::new("misfit", &NEW).await;
    theirs.apply("v2", "flux", json!({"size": 9})).await;
    let path = "/spec/versions/1/schema/openAPIV3Schema/properties/spec/properties/size/maximum";
    PLANE.crds().json_patch(&theirs.files.name(), &json!([{"op": "add", "path": path, "value": 5}])).await.unwrap();
    says(theirs.crdhook("doctor"), 1, &[&format!("{}/a would be refused by v2 today, at spec.size", theirs.namespace)]);
}

#[tokio::test]
async fn what_it_may_not_read_is_not_checked() {
    let theirs = Theirs::new("rights", &NEW).await;
    for command in [
        "create clusterrole crd-reader --verb=get,list --resource=customresourcedefinitions",
        "create clusterrolebinding crd-reader --clusterrole=crd-reader --user=visitor",
    ] {
        PLANE.kubectl(&Vec::from_iter(command.split(' ')), "").success();
    }
    let output = crate::support::eventually("the role to count", async || {
        Some(theirs.crdhook("doctor --as=visitor")).filter(|output| output.code == 0).ok_or("refused")
    });
    let said = says(output.await, 0, &["not checked in configmaps, secrets, for want of the right", "not checked: "]);
    assert!(!said.contains(": ok"), "{said}");
}
