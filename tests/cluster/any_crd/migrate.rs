//! `migrate` keeps each value, and who owns it.

use serde_json::json;

use super::{NEW, OLD, PLANE, RENAMING, Theirs, UNSERVED, managers, says};
use crate::support::{Definition, Served, eventually, moving, program, run};

#[tokio::test]
async fn it_must_be_told_what_to_migrate() {
    says(run(PLANE.command(program("crdhook")).arg("migrate"), ""), 2, &["--only", "--all"]);
}

#[tokio::test]
async fn a_field_that_the_stored_version_lacks_is_named_and_stays() {
    for theirs in [Theirs::new("prune", &OLD).await, Theirs::with_webhook("prune-hook", &OLD).await] {
        theirs.apply("v1", "flux", json!({"size": 1, "note": "keep"})).await;
        theirs.install(&["v1: size note", "v2: size STORED"]).await;
        for args in ["migrate --dry-run", "migrate"] {
            says(theirs.crdhook(args), 1, &[&format!("{}/a", theirs.namespace), "would drop spec.note"]);
        }
        assert_eq!(theirs.stored_versions().await, json!(["v1", "v2"]));
        theirs.install(&OLD).await;
        assert_eq!(theirs.at("v1").get("a").await.unwrap()["spec"], json!({"size": 1, "note": "keep"}));

        theirs.install(&["v1: size note", "v2: size STORED"]).await;
        theirs.crdhook("migrate --drop=spec.note").success();
        assert_eq!(theirs.stored_versions().await, json!(["v2"]));
    }
}

#[tokio::test]
async fn a_foreign_webhook_tells_where_owned_fields_went() {
    let theirs = Theirs::with_webhook("owners", &RENAMING).await;
    theirs.apply("v1", "flux", json!({"note": "x"})).await;
    theirs.at("v1").manager("edit").patch("a", &json!({"metadata": {"labels": {"a": "b"}}})).await.unwrap();
    theirs.at("v2").manager("edit").patch("a", &json!({"spec": {"size": 3}})).await.unwrap();
    let (things, namespace) = (theirs.at("v2"), &theirs.namespace);
    let apply = |version, spec| {
        PLANE.kubectl(&["apply", "-n", namespace, "-f-"], &theirs.files.object(version, "c", spec).to_string())
    };
    apply("v1", json!({"size": 1, "note": "x"})).success();
    let (maps, before) = (theirs.make_dependent("v1").await, things.list().await.unwrap());

    let changes = ["the fields of flux in", "the last applied manifest of", "the owner of ConfigMap"];
    says(
        theirs.crdhook("migrate --dry-run"),
        0,
        &changes.map(|change| format!("would move {change}")).each_ref().map(String::as_str),
    );
    assert_eq!(things.list().await.unwrap(), before);
    says(theirs.crdhook("migrate"), 0, &changes);
    says(theirs.crdhook("migrate"), 0, &["nothing to do"]);

    let (object, child) = (things.get("a").await.unwrap(), maps.get("child").await.unwrap());
    assert_eq!(managers(&object), ["edit Update v2", "flux Apply v2"]);
    assert_eq!(child["metadata"]["ownerReferences"][0]["apiVersion"], object["apiVersion"]);
    assert_eq!(managers(&child), ["operator Apply v1"]);
    theirs.install(&RENAMING[1..]).await;
    let conflict = things.manager("other").apply(&theirs.files.object("v2", "a", json!({"remark": "y"}))).await;
    assert!(conflict.unwrap_err().message().contains("flux"));
    assert_eq!(theirs.apply("v2", "flux", json!({})).await, json!({"size": 3}));
    apply("v2", json!({"size": 1})).success();
    assert_eq!(things.get("c").await.unwrap()["spec"], json!({"size": 1}));
}

#[tokio::test]
async fn managers_in_a_removed_version_are_mended_or_named() {
    let theirs = Theirs::with_webhook("removed", &RENAMING).await;
    theirs.apply("v1", "flux", json!({"size": 1, "note": "x"})).await;
    theirs.install(&RENAMING[1..]).await;
    says(theirs.crdhook("doctor"), 1, &["the manager flux", "server-side apply fails"]);
    says(theirs.crdhook("migrate"), 1, &["v1 is gone", "--disown 'spec.note'"]);
    assert_eq!(managers(&theirs.at("v2").get("a").await.unwrap()), ["flux Apply v1"]);
    theirs.crdhook("migrate --disown=spec.note").success();
    assert_eq!(theirs.apply("v2", "flux", json!({"size": 2})).await, json!({"size": 2, "remark": "x"}));
    theirs.crdhook("doctor").success();
}

#[tokio::test]
async fn objects_are_stored_again_and_the_crd_is_left_to_its_owner() {
    let theirs = Theirs::new("plain", &OLD).await;
    theirs.apply("v1", "flux", json!({"size": 1, "note": "x"})).await;
    theirs.install(&UNSERVED).await;
    says(theirs.crdhook("migrate --dry-run"), 0, &["would change storedVersions from v1, v2 to v2"]);
    assert_eq!(theirs.stored_versions().await, json!(["v1", "v2"]));
    theirs.crdhook("migrate").success();
    assert_eq!(PLANE.crds().get(&theirs.files.name()).await.unwrap()["spec"]["versions"][0]["name"], "v1");
    theirs.install(&NEW[1..]).await;
    assert_eq!(theirs.apply("v2", "flux", json!({"size": 2})).await, json!({"size": 2}));
}

#[tokio::test]
async fn retiring_a_version_of_ours_keeps_who_owns_a_field() {
    let ports = |key: &str| json!([{key: "count", "name": "text"}, key]);
    let versions = json!({
        "v1": {"spec": {"size": "int", "note": "text", "ports": ports("port")}},
        "v2": {"spec": {"disk": {"size": "int"}, "note": "text", "listeners": ports("number")}},
    });
    let each =
        json!({"move": {"from": "spec.ports", "to": "spec.listeners", "each": [{"rename": {"port": "number"}}]}});
    let served =
        Served::start(&Definition::new("kept.example.com", versions, json!([moving("size", "disk.size"), each]))).await;
    served.apply("v1", "flux", json!({"size": 1, "note": "x", "ports": [{"port": 1, "name": "a"}]})).await.unwrap();
    served.apply("v1", "other", json!({"ports": [{"port": 2, "name": "b"}]})).await.unwrap();
    served.crdhook(&["migrate", "--retire=v1"]).success();
    let applied = eventually("v1 to go", async || served.apply("v2", "flux", json!({"disk": {"size": 2}})).await).await;
    assert_eq!(applied["spec"], json!({"disk": {"size": 2}, "listeners": [{"number": 2, "name": "b"}]}));
    served.uninstall().await;
}

#[tokio::test]
async fn a_manager_moves_to_the_version_that_has_its_fields_or_nothing_is_retired() {
    let spec = |names: &[&str]| json!({"spec": serde_json::Value::from_iter(names.iter().map(|name| (*name, "text")))});
    let versions = json!({"v1": spec(&["a", "b"]), "v2": spec(&["a", "b", "c"]), "v3": spec(&["a", "c"])});
    let served = Served::start(&Definition::new("third.example.com", versions, json!([])).storing("v1")).await;
    served.apply("v2", "flux", json!({"b": "x", "c": "x"})).await.unwrap();
    says(served.crdhook(&["migrate", "--retire=v2"]), 1, &["nothing was changed", "--disown 'spec.c'"]);

    served.apply("v2", "flux", json!({"a": "x", "c": "x"})).await.unwrap();
    says(served.crdhook(&["migrate", "--retire=v2"]), 0, &["from v2 to v3"]);
    let applied = eventually("v2 to go", async || served.apply("v3", "flux", json!({"a": "y"})).await).await;
    assert_eq!(applied["spec"], json!({"a": "y"}));
    served.uninstall().await;
}

/// The API server refuses a CRD whose versions all have the same `selectableFields`, unless they share a schema too.
/// 1.30 drops that field, so there both runs succeed.
#[tokio::test]
async fn a_dry_run_fails_where_the_real_one_would() {
    let (plain, richer) = (json!({"spec": {"note": "text"}}), json!({"spec": {"note": "text", "size": "int"}}));
    let mut definition =
        Definition::new("selectable.example.com", json!({"v1": plain, "v2": plain, "v3": richer}), json!([]));
    for at in [1, 2] {
        definition.crd["spec"]["versions"][at]["selectableFields"] = json!([{"jsonPath": ".spec.note"}]);
    }
    let served = Served::start(&definition).await;
    served.create("v1", json!({"note": "x"})).await;
    let (code, texts, kept) = match PLANE.client().apiserver_version().await.unwrap().minor.as_str() {
        "30" => (0, &["from v1 to v3"][..], "v3"),
        _ => (1, &["nothing was changed", "selectableFields"][..], "v1"),
    };
    for args in [&["migrate", "--retire=v1", "--dry-run"][..], &["migrate", "--retire=v1"]] {
        says(served.crdhook(args), code, texts);
    }
    assert_eq!(served.spec(kept).await, json!({"note": "x"}));
    served.uninstall().await;
}
