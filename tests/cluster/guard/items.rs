//! Hidden fields follow a list item by certain identity, or the write is refused.

use serde_json::{Value, json};

use super::export;
use crate::support::{Served, with_shapes};

fn replace(path: &str, value: impl Into<Value>) -> Value {
    json!({"op": "replace", "path": format!("/spec/{path}"), "value": value.into()})
}

#[tokio::test]
async fn an_edit_is_admitted_wherever_the_item_is_certain() {
    let shapes = ["declared", "first item", "hidden key", "platforms", "renamed key", "subjects", "wider key"];
    let things = Served::start(&with_shapes("certain.example.com", &shapes, false)).await;
    let platform = |os, arch| json!({"os": os, "arch": arch, "count": 1, "secret": format!("{os}-{arch}")});
    let mut expected = json!({
        "mirrors": [{"url": "a", "note": "x", "token": "A"}, {"url": "b", "note": "y", "token": "B"}],
        "backends": [{"host": "a", "weight": 9}, {"host": "b", "weight": 1}],
        "sockets": [{"id": "dns", "number": 53, "target": "a"}, {"id": "web", "number": 80, "target": "b"}],
        "platforms": [platform("linux", "amd64"), platform("linux", "arm64"), platform("windows", "amd64")],
        "volumes": [{"position": 1, "label": "a", "class": "fast"}, {"position": 2, "label": "b", "class": "slow"}],
        "subjects": [{"kind": "User", "name": "ci", "secret": "U"}, {"kind": "Group", "name": "ci", "secret": "G"}],
        "ports": [{"port": 53, "protocol": "UDP", "target": "a", "note": "n"}],
    });
    things.create("v2", expected.clone()).await;
    for (in_v1, in_v2, value) in [
        ("mirrors/1/note", "mirrors/1/note", json!("z")),
        ("backend/host", "backends/0/host", json!("z")),
        ("sockets/0/number", "sockets/0/number", json!(54)),
        ("platforms/1/count", "platforms/1/count", json!(5)),
        ("disks/0/label", "volumes/0/label", json!("z")),
        ("ports/0/target", "ports/0/target", json!("z")),
    ] {
        things.at("v1").json_patch("a", &json!([replace(in_v1, value.clone())])).await.unwrap();
        *expected.pointer_mut(&format!("/{in_v2}")).unwrap() = value;
        assert_eq!(things.spec("v2").await, expected, "after an edit of {in_v1}");
    }

    // Another kind of the same name, and another slot, are other items.
    let others = json!([
        replace("subjects", json!([{"kind": "Group", "name": "ci"}, {"kind": "User", "name": "ops"}])),
        replace("disks/1/slot", 3)
    ]);
    things.at("v1").json_patch("a", &others).await.unwrap();
    expected["subjects"] = json!([{"kind": "Group", "name": "ci", "secret": "G"}, {"kind": "User", "name": "ops"}]);
    expected["volumes"][1] = json!({"position": 3, "label": "b"});
    assert_eq!(things.spec("v2").await, expected);
    things.uninstall().await;
}

#[tokio::test]
async fn an_edit_that_leaves_the_item_open_is_refused_also_in_an_export() {
    let things =
        Served::start(&with_shapes("open.example.com", &["divided list", "hidden key", "routes"], false)).await;
    let spec = json!({
        "routes": [{"path": "/public", "backend": "web", "secret": "none"}, {"path": "/api", "backend": "api", "secret": "jwt"}],
        "ingress": [{"name": "a", "log": true}],
        "sockets": [{"id": "dns", "number": 53}],
    });
    things.create("v2", spec.clone()).await;
    let add = |path: &str, value: Value| json!({"op": "add", "path": format!("/spec/{path}"), "value": value});
    let settled_by = "`identities: {v2: [{list: spec.routes, by: [backend]}]}`";
    let remove = json!({"op": "remove", "path": "/spec/routes/0"});
    for (patch, words) in [
        (json!([remove, add("routes/-", json!({"path": "/admin", "backend": "web"}))]), settled_by),
        (json!([add("routes/0", json!({"path": "/api", "backend": "api"}))]), settled_by),
        (json!([replace("routes/0/path", "/admin")]), settled_by),
        (json!([replace("rules/0/direction", "out")]), ".log, which only v2 shows"),
        (json!([add("sockets/-", json!({"number": 80}))]), "no place for an item of spec.sockets without `id`"),
    ] {
        let denial = things.at("v1").json_patch("a", &patch).await.unwrap_err();
        assert!(denial.code == 422 && denial.message().contains(words), "{patch}: {denial:?}");

        let mut copy = export(&things.get("v1").await, "copy");
        json_patch::patch(&mut copy, &serde_json::from_value::<json_patch::Patch>(patch.clone()).unwrap()).unwrap();
        let denial = things.at("v1").create(&copy).await.unwrap_err();
        assert!(denial.code == 422 && denial.message().contains(words), "a copy with {patch}: {denial:?}");
    }
    things.at("v1").create(&export(&things.get("v1").await, "copy")).await.unwrap();
    assert_eq!(things.at("v2").get("copy").await.unwrap()["spec"], spec);
    things.uninstall().await;
}

#[tokio::test]
async fn neither_a_finalizer_nor_an_apply_lets_a_loss_through() {
    let things = Served::start(&with_shapes("held.example.com", &["first member"], false)).await;
    things.apply("v1", "git", json!({"size": 1, "host": "a"})).await.unwrap();
    things.apply("v2", "ops", json!({"hosts": ["b"]})).await.unwrap();
    assert_eq!(things.apply("v1", "git", json!({"size": 1})).await.unwrap_err().fields(), ["spec.hosts[1]"]);

    things.at("v2").patch("a", &json!({"metadata": {"finalizers": ["example.com/x"]}})).await.unwrap();
    let both = json!({"metadata": {"finalizers": null}, "spec": {"host": null}});
    assert_eq!(things.at("v1").patch("a", &both).await.unwrap_err().fields(), ["spec.hosts[1]"]);
    things.at("v2").delete("a").await.unwrap();
    things.at("v1").patch("a", &both).await.unwrap();
    assert_eq!(things.at("v2").get("a").await.unwrap_err().code, 404);
    things.uninstall().await;
}
