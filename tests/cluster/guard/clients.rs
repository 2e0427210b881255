//! What real clients do: edit `managedFields`, leave out what is empty, apply client-side, and try a dry run.

use serde_json::{Value, json};

use crate::support::{Served, with_shapes};

#[tokio::test]
async fn no_edit_of_managed_fields_changes_a_field() {
    let things = Served::start(&with_shapes("managers.example.com", &["own fields", "rename", "wrap"], false)).await;
    let v2 = things.at("v2").api_version().to_owned();
    let edits: [&dyn Fn(&mut Value); 4] = [
        &|entry| entry["apiVersion"] = v2.as_str().into(),
        &|entry| entry["fieldsV1"] = json!({"f:spec": {"f:size": {}}}),
        &|entry| entry["manager"] = "someone-else".into(),
        &|entry| *entry = json!({}),
    ];
    for (edit, version) in edits.iter().flat_map(|edit| [(edit, "v1"), (edit, "v2")]) {
        things.apply("v1", "flux", json!({"size": 1, "note": "n", "secret": "s", "legacy": "l"})).await.unwrap();
        things.label("v2").await;
        let before = [things.spec("v1").await, things.spec("v2").await];
        let mut entries = things.get(version).await["metadata"]["managedFields"].take();
        edit(entries.as_array_mut().unwrap().iter_mut().find(|entry| entry["manager"] == "flux").unwrap());
        let entries = if entries.as_array().unwrap().contains(&json!({})) { json!([{}]) } else { entries };
        things.at(version).manager("flux").patch("a", &json!({"metadata": {"managedFields": entries}})).await.unwrap();
        assert_eq!([things.spec("v1").await, things.spec("v2").await], before, "after {entries} in {version}");
        things.at("v2").delete("a").await.unwrap();
    }
    things.uninstall().await;
}

#[tokio::test]
async fn apply_prunes_an_object_too_large_for_an_annotation_on_each_field_and_giving_up_does_not() {
    let things = Served::start(&with_shapes("large.example.com", &["list type"], false)).await;
    let env =
        |count| json!({"env": Vec::from_iter((0..count).map(|n| json!({"name": format!("var-{n}"), "value": "x"})))});
    things.apply("v2", "git", env(1200)).await.unwrap();
    things.label("v1").await;
    assert_eq!(things.apply("v2", "git", env(1199)).await.unwrap()["spec"], env(1199));
    let before = things.get("v2").await;
    assert_eq!(things.apply("v2", "git", env(1199)).await.unwrap(), before);

    let give_up =
        json!([{"op": "remove", "path": r#"/metadata/managedFields/0/fieldsV1/f:spec/f:env/k:{"name":"var-7"}"#}]);
    assert_eq!(things.at("v2").manager("git").json_patch("a", &give_up).await.unwrap()["spec"], env(1199));
    things.uninstall().await;
}

#[tokio::test]
async fn a_careless_client_keeps_hidden_fields_and_the_cap_on_managers() {
    let things = Served::start(&with_shapes("typed.guard.example.com", &["map", "struct"], false)).await;
    things.create("v2", json!({"tls": {"on": false, "minVersion": "1.3"}})).await;
    for number in 0..14 {
        let mut seen = things.get("v1").await;
        seen["metadata"]["annotations"].take();
        seen["spec"].as_object_mut().unwrap().remove("tls");
        seen["spec"]["users"][format!("u{number}")] = json!({"role": "r"});
        things.at("v1").manager(&format!("m{number}")).replace(&seen).await.unwrap();
    }
    let stored = things.get("v2").await;
    assert_eq!(stored["spec"]["tls"], json!({"minVersion": "1.3"}));
    let entries = &stored["metadata"]["managedFields"];
    assert!(entries.as_array().unwrap().len() <= 11 && entries.to_string().contains("f:minVersion"), "{entries}");
    things.uninstall().await;
}

#[tokio::test]
async fn kubectl_apply_drops_what_a_moved_manifest_has_dropped() {
    let definition = with_shapes("kubectl.example.com", &["own fields", "rename", "wrap"], false);
    let things = Served::start(&definition).await;
    let apply = |object: Value| {
        let done = things.plane.kubectl(&["apply", "-n", &things.namespace, "-f", "-"], &object.to_string());
        assert_eq!((done.code, done.stderr.as_str()), (0, ""));
    };
    apply(things.object("v1", json!({"size": 1, "note": "n", "secret": "s", "legacy": "l"})));
    things.at("v2").manager("other").patch("a", &json!({"spec": {"secret": {"key": "k"}}})).await.unwrap();
    apply(things.object("v2", json!({"size": 2, "secret": {}})));
    assert_eq!(things.spec("v2").await, json!({"size": 2, "secret": {"key": "k"}, "retries": 3}));
    assert_eq!(things.spec("v1").await["legacy"], "l");
    things.apply("v2", "git", json!({"remark": "nobody claims this any more"})).await.unwrap();

    // A manifest that `convert` wrote has saved annotations, which the live object divides in another way.
    let manifest = things.object("v2", json!({"size": 3, "secret": {"name": "s", "key": "k"}}));
    let converted = definition.webhook().convert(manifest, "v1").unwrap();
    assert!(converted["metadata"]["annotations"].is_object());
    apply(converted);
    things.uninstall().await;
}

#[tokio::test]
async fn a_dry_run_of_an_apply_that_changes_nothing_shows_the_live_object() {
    for stored in ["v1", "v2"] {
        let definition = with_shapes(&format!("dry-{stored}.example.com"), &["own fields", "split", "struct"], false);
        let things = Served::start(&definition.storing(stored)).await;
        let manifests =
            [("v2", "ops", json!({"tls": {"minVersion": "1.3"}})), ("v1", "git", json!({"address": "db:1"}))];
        for (version, manager, spec) in manifests.iter().chain(&manifests) {
            things.apply(version, manager, spec.clone()).await.unwrap();
        }
        for (version, manager, spec) in manifests {
            let tried = things.at(version).manager(manager).dry_run().apply(&things.object(version, spec)).await;
            assert_eq!(tried.unwrap(), things.get(version).await, "in {version}, with {stored} stored");
        }
        things.uninstall().await;
    }
}

#[tokio::test]
async fn a_moved_manifest_takes_no_item_of_somebody_else_s_with_it() {
    let things = Served::start(&with_shapes("moved-list.example.com", &["divided list"], false)).await;
    let apply =
        |object: Value| things.plane.kubectl(&["apply", "-n", &things.namespace, "-f", "-"], &object.to_string());
    apply(things.object("v1", json!({"rules": [{"name": "mine", "direction": "out"}]}))).success();
    let theirs = json!({"egress": [{"name": "theirs"}]});
    things.at("v2").manager("other").patch("a", &json!({"spec": theirs})).await.unwrap();
    apply(things.object("v2", json!({}))).success();
    assert_eq!(things.spec("v2").await["egress"], theirs["egress"]);
    things.uninstall().await;
}

#[tokio::test]
async fn a_parent_that_stays_for_a_hidden_field_keeps_a_zero_that_has_a_default() {
    let things = Served::start(&with_shapes("zero.example.com", &["own fields"], false)).await;
    things.create("v1", json!({"legacy": "l"})).await;
    for spec in [json!({"retries": 0}), json!(null)] {
        things.at("v2").patch("a", &json!({"spec": spec})).await.unwrap();
    }
    assert_eq!((things.spec("v2").await, &things.spec("v1").await["legacy"]), (json!({"retries": 0}), &json!("l")));
    things.uninstall().await;
}
