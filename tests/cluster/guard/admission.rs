//! No way round admission, and no disagreement with the API server.

use serde_json::{Value, json};

use crate::support::{Definition, Served, eventually, moving, schema};

fn ruled(short: Value, rule: &str) -> Value {
    let mut schema = schema(&short);
    schema["x-kubernetes-validations"] = json!([{"rule": rule, "message": "breaks its rule"}]);
    json!({"=": schema})
}

#[tokio::test]
async fn selectors_leave_out_defaults_and_validations_and_nothing_else() {
    let version = |spec: Value| json!({"spec": spec, "status": {"replicas": "int"}});
    let versions = json!({
        "v1": version(json!({"replicas": "int", "zone": "text"})),
        "v2": version(json!({"replicas": "int", "zone": "text", "tier": "text"})),
    });
    let definition = Definition::new("selected.example.com", versions, json!([]))
        .with("defaults", json!({"v1": [{"field": "spec.zone", "value": "east"}]}))
        .with("validations", json!({"v1": [{"field": "spec.replicas", "rule": "self <= 5"}]}));
    let mut things = Served::new(&definition).await;
    things.serve(&[r#"--object-selector={"matchLabels": {"team": "db"}}"#]).await;
    things.create("v2", json!({"replicas": 1, "tier": "gold"})).await;
    let mut seen = things.get("v1").await;
    (seen["metadata"]["annotations"], seen["spec"]["replicas"]) = (Value::Null, 8.into());
    things.at("v1").replace(&seen).await.unwrap();
    assert_eq!(things.spec("v2").await, json!({"replicas": 8, "tier": "gold"}));
    let huge = things.at("v2").create(&things.files.object("v2", "huge", json!({"tier": "x".repeat(300_000)}))).await;
    assert!(huge.unwrap_err().message().contains("262144"));

    let scale = async |replicas: u8| {
        things.at("v2").subresource("scale").patch("a", &json!({"spec": {"replicas": replicas}})).await
    };
    scale(9).await.unwrap();
    let selected = json!({"metadata": {"labels": {"team": "db"}}, "spec": {"replicas": 2}});
    assert_eq!(things.at("v1").patch("a", &selected).await.unwrap()["spec"]["zone"], "east");
    assert_eq!(scale(9).await.unwrap_err().fields(), ["spec.replicas"]);
    things.uninstall().await;
}

#[tokio::test]
async fn the_stored_versions_rules_hold_for_a_write_in_another() {
    let mut stored =
        json!({"engine": ruled(json!("text"), "self == oldSelf"), "role": ruled(json!("text"), "self != 'root'")});
    stored["size"] = "small|large".into();
    let versions = json!({"v1": {"spec": {"kind": "text", "size": "text"}}, "v2": {"spec": stored}});
    let things =
        Served::start(&Definition::new("frozen.example.com", versions, json!([moving("kind", "engine")]))).await;
    // v2's enum is tolerated in a write through v1, and in the API server such a fault keeps every rule from running.
    things.create("v1", json!({"kind": "postgres", "size": "odd"})).await;
    let changed = things.at("v1").patch("a", &json!({"spec": {"kind": "mysql"}})).await;
    assert_eq!(changed.unwrap_err().fields(), ["spec.engine"]);
    let mut forged = things.files.object("v1", "forged", json!({"size": "odd"}));
    forged["metadata"]["annotations"] = json!({"v2.things.frozen.example.com/spec.role": "\"root\""});
    assert_eq!(things.at("v1").create(&forged).await.unwrap_err().fields(), ["spec.role"]);
    things.uninstall().await;
}

#[tokio::test]
async fn an_object_with_old_duplicates_stays_editable_in_every_version() {
    let item = json!({"name": "text", "port": "int"});
    let version = |list: Value| json!({"spec": {"ports": list}});
    let ports = |port: u8| json!({"ports": [{"name": "a", "port": 1}, {"name": "a", "port": port}]});
    let before = Definition::new("duplicates.example.com", json!({"v1": version(json!([item]))}), json!([]));
    let mut things = Served::new(&before).await;
    things.plane.install_crd(&before.crd).await;
    things.create("v1", ports(2)).await;
    let keyed = version(json!([item, "name"]));
    let mut after = Definition::new("duplicates.example.com", json!({"v1": keyed, "v2": keyed}), json!([]));
    after.crd["metadata"]["annotations"] = json!({"crdhook.dev/schema-revision": "1"});
    // The API server may convert the object, and cache that, before the webhook has heard that the CRD has changed.
    let lagging = after.webhook().for_live_crd(&crdhook::Crd::new(before.crd.clone()).unwrap());
    assert_eq!(lagging.convert(things.object("v1", ports(2)), "v2").unwrap()["spec"], ports(2));

    things.write(&after);
    things.serve(&[]).await;
    for (version, port) in [("v2", 3), ("v1", 4)] {
        things.at(version).patch("a", &json!({"spec": ports(port)})).await.unwrap();
        assert_eq!([things.spec("v1").await, things.spec("v2").await], [ports(port), ports(port)]);
    }
    things.uninstall().await;
}

#[tokio::test]
async fn cel_sums_no_numbers_and_reads_escaped_names() {
    let mut weights = schema(&json!([{"weight": {"=": {"type": "number"}}}]));
    weights["maxItems"] = 9.into();
    let spec = json!({
        "weights": ruled(json!({"=": weights}), "self.map(it, it.weight).sum() + 0.5 <= 1.0"),
        "max-size": "int",
        "namespace": "text",
    });
    let rule = json!({"field": "spec", "rule": "!has(self.max__dash__size) || has(self.__namespace__)"});
    let definition = Definition::new("cel.example.com", json!({"v1": {"spec": spec}, "v2": {"spec": spec}}), json!([]));
    let things = Served::start(&definition.with("validations", json!({"v2": [rule]}))).await;
    let file = things.files.rules_file().with_file_name("object.json");
    for (spec, is_valid) in [
        (json!({"weights": []}), true),
        (json!({"max-size": 1}), false),
        (json!({"max-size": 1, "namespace": "n"}), true),
    ] {
        let object = things.object("v1", spec);
        std::fs::write(&file, object.to_string()).unwrap();
        let verdicts = [
            things.at("v1").dry_run().create(&object).await.is_ok(),
            things.crdhook(&["check", file.to_str().unwrap()]).code == 0,
        ];
        assert_eq!(verdicts, [is_valid; 2], "{object}");
    }
    things.uninstall().await;
}

#[tokio::test]
async fn no_embedded_resource_breaks_a_list_or_loses_metadata() {
    let mut embedded = schema(&json!("any"));
    embedded["x-kubernetes-embedded-resource"] = true.into();
    let versions = json!({"v1": {"spec": {"template": "any"}}, "v2": {"spec": {"template": {"=": embedded}}}});
    for stored in ["v1", "v2"] {
        let definition = Definition::new(&format!("embedded-{stored}.example.com"), versions.clone(), json!([]));
        let things = Served::start(&definition.storing(stored)).await;
        for template in [
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"annotations": {"owner": "me", "port": 9090}}}),
            json!({"apiVersion": 1, "kind": ["Pod"], "metadata": "none"}),
            json!({"metadata": {"unknown": 1, "labels": {}, "creationTimestamp": "soon", "ownerReferences": [{"uid": 1}]}}),
        ] {
            things.create("v1", json!({"template": template})).await;
            assert_eq!(things.at("v2").list().await.unwrap().len(), 1);
            assert_eq!(things.spec("v1").await["template"], template);
            things.at("v1").delete("a").await.unwrap();
        }
        things.uninstall().await;
    }
}

/// Before Kubernetes 1.33, the API server holds a write to `/status` to the whole schema.
#[tokio::test]
async fn an_object_whose_status_no_longer_fits_is_migrated() {
    let version = |phase: &str| json!({"spec": {"size": "int"}, "status": {"phase": phase}});
    let before = Definition::new("older.example.com", json!({"v1": version("text")}), json!([]));
    let mut things = Served::new(&before).await;
    things.plane.install_crd(&before.crd).await;
    things.create("v1", json!({})).await;
    things.at("v1").subresource("status").patch("a", &json!({"status": {"phase": "old"}})).await.unwrap();
    let versions = json!({"v1": version("Up|Down"), "v2": version("Up|Down")});
    let mut narrowed = Definition::new("older.example.com", versions, json!([]));
    narrowed.crd["metadata"]["annotations"] = json!({"crdhook.dev/schema-revision": "1"});
    things.write(&narrowed);
    things.serve(&[]).await;
    things.crdhook(&["migrate"]).success();
    eventually("v1 to be gone from storage", async || {
        let stored = things.plane.crds().get(&things.files.name()).await.unwrap()["status"]["storedVersions"].take();
        if stored == json!(["v2"]) { Ok(()) } else { Err(stored) }
    })
    .await;
    things.uninstall().await;
}
