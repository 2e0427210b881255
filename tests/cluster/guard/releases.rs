//! Saved data prevails over a later release's defaults and tables.

use std::time::Duration;

use crdhook::conversion::Safeguards;
use crdhook::{Role, admission};
use serde_json::{Value, json};

use super::export;
use crate::support::{Definition, Served, admission_review, becomes};

#[tokio::test]
async fn a_later_default_takes_no_saved_value_from_an_object_or_its_backup() {
    let release = |v2: Value| {
        let v1 = json!({"size": "int", "retries": "int", "legacy": "text"});
        Definition::new("later.example.com", json!({"v1": {"spec": v1}, "v2": {"spec": v2}}), json!([]))
    };
    let (mut things, spec) =
        (Served::start(&release(json!({"size": "int"}))).await, json!({"size": 1, "retries": 9, "legacy": "l"}));
    things.create("v1", spec.clone()).await;
    let backup = export(&things.get("v2").await, "restored");
    things.release(&release(json!({"size": "int", "retries": "int=3", "legacy": "text"}))).await;
    assert_eq!(things.spec("v1").await, spec);
    things.label("v2").await;
    assert_eq!([things.spec("v1").await, things.spec("v2").await], [spec.clone(), spec.clone()]);
    assert_eq!(things.at("v2").create(&backup).await.unwrap()["spec"], spec);
    things.uninstall().await;
}

#[tokio::test]
async fn a_later_table_or_stand_in_takes_no_saved_value() {
    let release = |values: Value, stand_in: &str| {
        let spec = |modes| json!({"spec": {"mode": modes, "jobs": [{"name": "text", "mode": modes}]}});
        let table =
            |path| json!({"move": {"from": path, "to": path, "values": values, "otherwise": {"from": stand_in}}});
        let rules = json!([table("spec.mode"), {"within": "spec.jobs[*]", "rules": [table("mode")]}]);
        Definition::new(
            "tables.example.com",
            json!({"v1": spec("fast|safe|turbo"), "v2": spec("Fast|Safe|Turbo")}),
            rules,
        )
        .storing("v1")
    };
    let (two, spec) =
        (json!({"fast": "Fast", "safe": "Safe"}), json!({"mode": "Turbo", "jobs": [{"name": "a", "mode": "Turbo"}]}));
    let mut things = Served::start(&release(two.clone(), "fast")).await;
    things.create("v2", spec.clone()).await;
    let backup = export(&things.get("v1").await, "restored");
    for later in [release(two, "safe"), release(json!({"fast": "Fast", "safe": "Safe", "turbo": "Turbo"}), "fast")] {
        things.release(&later).await;
        assert_eq!(things.spec("v2").await, spec);
        things.label("v1").await;
        assert_eq!(things.spec("v2").await, spec);
        let denial = things.at("v1").create(&backup).await.unwrap_err();
        assert!(
            denial.message().contains("remove the annotation v2.things.tables.example.com/spec.mode"),
            "{denial:?}"
        );
    }
    assert_eq!(things.spec("v1").await["mode"], "turbo");
    things.uninstall().await;
}

/// Whether or not status still differs afterwards, which decides whether conversion looks at it.
#[tokio::test]
async fn saved_status_stays_when_the_stored_version_gains_its_place() {
    for (group, still_differs) in [("gains-all.example.com", false), ("gains-some.example.com", true)] {
        let conditions = json!([{"type": "text", "status": "text", "reason": "text"}, "type"]);
        let full = json!({"phase": "text", "url": "text", "sync": {"at": "text"}, "conditions": conditions});
        let release = |spec: Value, status: &Value| {
            let mut v2 = json!({"spec": {"size": "int", "tier": "text"}, "status": full});
            if still_differs {
                v2["status"]["extra"] = "text".into();
            }
            Definition::new(group, json!({"v1": {"spec": spec, "status": status}, "v2": v2}), json!([])).storing("v1")
        };
        let narrow = json!({"phase": "text", "conditions": [{"type": "text", "status": "text"}, "type"]});
        let mut things = Served::start(&release(json!({"size": "int"}), &narrow)).await;
        things.create("v2", json!({"size": 1, "tier": "gold"})).await;
        let ready = json!({"type": "Ready", "status": "True", "reason": "Up"});
        let mut status = json!({"phase": "a", "url": "u", "sync": {"at": "noon"}, "conditions": [ready]});
        things.at("v2").subresource("status").patch("a", &json!({"status": status})).await.unwrap();
        let saved = things.get("v1").await;
        things.at("v2").create(&export(&things.get("v2").await, "idle")).await.unwrap();
        things.at("v2").subresource("status").patch("idle", &json!({"status": status})).await.unwrap();

        let later = release(json!({"size": "int", "tier": "text"}), &full);
        // In the cluster the webhook may move the status in before any of the writes below.
        let guarded = later.webhook().with_safeguards(Safeguards::default().guarded(true));
        let updated = guarded.mutate(saved.clone(), Some(&saved)).unwrap();
        assert_eq!(
            (&updated["status"], &guarded.convert(updated.clone(), "v2").unwrap()["status"]),
            (&saved["status"], &status)
        );

        things.release(&later).await;
        let whole = status.clone();
        assert_eq!(things.get("v2").await["status"], status);
        for (in_status, patch) in [
            (false, json!({"spec": {"size": 2}})),
            (true, json!({"status": {"phase": "b"}})),
            (false, json!({"metadata": {"labels": {"a": "b"}}})),
            (true, json!({"status": {"url": "other"}})),
            (true, json!({"status": {"url": null}})),
            (false, json!({"spec": {"size": 3}})),
        ] {
            let resource = if in_status { things.at("v1").subresource("status") } else { things.at("v1") };
            resource.patch("a", &patch).await.unwrap();
            patch.get("status").into_iter().for_each(|edit| json_patch::merge(&mut status, edit));
            assert_eq!(things.get("v2").await["status"], status, "after {patch}");
        }
        things.label("v2").await;
        let moved_in = things.get("v1").await;
        assert_eq!((&moved_in["status"], &moved_in["spec"]), (&status, &json!({"size": 3, "tier": "gold"})));
        assert_eq!(moved_in["metadata"].get("annotations"), None);
        becomes(whole, async || things.at("v1").get("idle").await.unwrap()["status"].take()).await;
        things.uninstall().await;
    }
}

#[tokio::test]
async fn saved_status_stays_when_a_new_rule_places_a_part_of_it_and_goes_when_that_is_removed() {
    let (host, peer) = (json!({"host": "text"}), json!({"host": "text", "zone": "text"}));
    let versions = json!({
        "v1": {"spec": {"size": "int"}, "status": {"phase": "text", "hosts": [host], "nodes": [host, "host"], "speed": "fast|safe"}},
        "v2": {"spec": {"size": "int"}, "status": {"phase": "text", "peers": [peer], "members": [peer, "host"], "mode": "Fast|Turbo"}},
    });
    let release = |rules| Definition::new("parts.example.com", versions.clone(), rules).storing("v1");
    let mut things = Served::start(&release(json!([]))).await;
    let peers = json!([{"host": "a", "zone": "z"}, {"host": "b"}]);
    let mut status = json!({"phase": "a", "peers": peers, "members": peers, "mode": "Turbo"});
    things.create("v2", json!({"size": 1})).await;
    things.at("v2").create(&export(&things.get("v2").await, "idle")).await.unwrap();
    for name in ["a", "idle"] {
        things.at("v2").subresource("status").patch(name, &json!({"status": status})).await.unwrap();
    }
    let table = json!({"from": "status.speed", "to": "status.mode", "values": {"fast": "Fast"}, "otherwise": {"from": "fast", "to": "Fast"}});
    let rules =
        json!([{"rename": {"status.hosts": "status.peers", "status.nodes": "status.members"}}, {"move": table}]);
    things.release(&release(rules)).await;
    assert_eq!(things.get("v2").await["status"], status);
    things.at("v1").patch("a", &json!({"spec": {"size": 2}})).await.unwrap();
    assert_eq!(things.get("v2").await["status"], status);
    things.at("v1").subresource("status").patch("a", &json!({"status": {"phase": "b"}})).await.unwrap();
    things.label("v1").await;
    status["phase"] = "b".into();
    assert_eq!(things.get("v2").await["status"], status);

    let hosts = json!([{"host": "a"}, {"host": "b"}]);
    for (name, phase) in [("a", "b"), ("idle", "a")] {
        let moved_in = json!({"phase": phase, "hosts": hosts, "nodes": hosts, "speed": "fast"});
        becomes(moved_in, async || things.at("v1").get(name).await.unwrap()["status"].take()).await;
    }
    assert_eq!(things.get("v2").await["status"], status);
    let removal = json!({"status": {"hosts": null, "nodes": null, "speed": null}});
    things.at("v1").subresource("status").patch("a", &removal).await.unwrap();
    for _ in 0..2 {
        assert_eq!(things.get("v2").await["status"], json!({"phase": "b"}));
        things.label("v1").await;
    }
    things.uninstall().await;
}

/// Two versions with the same fields, of which v1 is stored and one has a default.
fn with_defaults_in(version: &str) -> Definition {
    let fields = json!({"spec": {"size": "int", "tier": "text"}, "status": {"phase": "text", "url": "text"}});
    Definition::new(&format!("waits-{version}.example.com"), json!({"v1": fields, "v2": fields}), json!([]))
        .with("defaults", json!({version: [{"field": "spec.tier", "value": "basic"}]}))
        .storing("v1")
}

/// The object as a release whose v1 had no `status.url` stores it.
fn with_saved_url(mut object: Value) -> Value {
    let (group, _) = object["apiVersion"].as_str().unwrap().split_once('/').unwrap();
    object["metadata"]["annotations"] = json!({format!("v2.things.{group}/status.url"): r#""u""#});
    object["metadata"].as_object_mut().unwrap().remove("resourceVersion");
    object["status"] = json!({"phase": "a"});
    object
}

#[tokio::test]
async fn status_that_waits_to_move_in_is_neither_lost_nor_brought_back_where_one_version_has_defaults() {
    for defaulted in ["v1", "v2"] {
        let things = Served::start(&with_defaults_in(defaulted)).await;
        let earlier = with_saved_url(things.create("v1", json!({"size": 1})).await);
        // A webhook that has just started would move the status in by itself.
        tokio::time::sleep(Duration::from_millis(1500)).await;
        let mut finalized = earlier.clone();
        (finalized["metadata"]["name"], finalized["metadata"]["finalizers"]) = ("b".into(), json!(["example.com/b"]));
        for (name, object) in [("a", earlier), ("b", finalized)] {
            let key = format!("/registry/{}/things/{}/{name}", things.files.group, things.namespace);
            things.plane.etcdctl(&["put", &key, &object.to_string()]);
        }
        let mut status = json!({"phase": "a", "url": "u"});
        assert_eq!(things.get("v2").await["status"], status);
        let released = things.at("v1").patch("b", &json!({"metadata": {"finalizers": null}})).await.unwrap();
        assert_eq!((&released["status"], released["metadata"].get("finalizers")), (&status, None));
        if defaulted == "v2" {
            things.at("v1").patch("a", &json!({"spec": {"size": 2, "tier": null}})).await.unwrap();
            assert_eq!(things.spec("v2").await, json!({"size": 2, "tier": "basic"}));
        } else {
            for url in [json!("other"), Value::Null] {
                things.at("v1").subresource("status").patch("a", &json!({"status": {"url": url}})).await.unwrap();
            }
            status = json!({"phase": "a"});
        }
        assert_eq!(things.get("v2").await["status"], status, "with defaults in {defaulted}");
        things.uninstall().await;
    }
}

#[tokio::test]
async fn with_no_client_to_move_status_in_only_a_write_that_a_defaulter_would_take_it_from_is_refused() {
    for (defaulted, size, is_refused) in [("v1", 2, false), ("v2", 2, true), ("v2", 1, false)] {
        let webhook = with_defaults_in(defaulted).webhook();
        let webhook = webhook.with_safeguards(Safeguards::default().guarded(true));
        let api_version = &webhook.crd().storage_version().api_version;
        let [old, new] = [1, size].map(|size| {
            with_saved_url(
                json!({"apiVersion": api_version, "kind": "Thing", "metadata": {"name": "a"}, "spec": {"size": size}}),
            )
        });
        let request = json!({"uid": "1", "operation": "UPDATE", "object": new, "oldObject": old});
        let body = admission_review(&request);
        let guard = webhook.hooks().iter().find(|hook| hook.role == Role::Mutate && hook.version == "v1").unwrap();
        let reply = admission::review(&webhook, guard, body.as_bytes()).await.unwrap().body;
        let reply = String::from_utf8(reply).unwrap();
        assert_eq!(reply.contains("send the object an empty patch in v2"), is_refused, "{reply}");
        assert_eq!(reply.contains(r#""allowed":true"#), !is_refused, "{reply}");
    }
}

#[tokio::test]
async fn saved_replicas_stay_when_the_stored_version_gains_a_scale() {
    let scaled = json!({"spec": {"replicas": "count"}, "status": {"replicas": "count"}});
    let release =
        |v1: &Value| Definition::new("scales.example.com", json!({"v1": v1, "v2": scaled}), json!([])).storing("v1");
    let mut things = Served::start(&release(&json!({"spec": {"size": "int"}, "status": {"phase": "text"}}))).await;
    things.create("v2", json!({"replicas": 4})).await;
    let mut wider = scaled.clone();
    json_patch::merge(&mut wider, &json!({"spec": {"size": "int"}, "status": {"phase": "text"}}));
    things.release(&release(&wider)).await;
    assert_eq!(things.spec("v2").await, json!({"replicas": 4}));
    things.label("v1").await;
    assert_eq!([things.spec("v1").await, things.spec("v2").await], [json!({"replicas": 4}), json!({"replicas": 4})]);
    things.uninstall().await;
}

#[tokio::test]
async fn a_saved_field_stays_when_a_new_rule_moves_it_between_spec_and_status() {
    let versions = json!({
        "v1": {"spec": {"size": "int", "url": "text"}, "status": {"phase": "text", "tier": "text"}},
        "v2": {"spec": {"size": "int", "tier": "text"}, "status": {"phase": "text", "url": "text"}},
    });
    let release = |rules| Definition::new("crosses.example.com", versions.clone(), rules).storing("v1");
    let mut things = Served::start(&release(json!([]))).await;
    things.create("v2", json!({"size": 1, "tier": "gold"})).await;
    things.at("v2").subresource("status").patch("a", &json!({"status": {"phase": "a", "url": "u"}})).await.unwrap();
    let before = things.get("v2").await;
    things.release(&release(json!([{"rename": {"status.tier": "spec.tier", "spec.url": "status.url"}}]))).await;
    for _ in 0..2 {
        let now = things.get("v2").await;
        assert_eq!((&now["spec"], &now["status"]), (&before["spec"], &before["status"]));
        things.label("v1").await;
    }
    things.uninstall().await;
}

#[tokio::test]
async fn a_saved_label_stays_when_its_rule_goes() {
    let versions = json!({"v1": {"spec": {"size": "int"}}, "v2": {"spec": {"size": "int"}}});
    let release = |rules| Definition::new("labels.example.com", versions.clone(), rules).storing("v1");
    let mut things = Served::start(&release(json!([{"drop": {"newer": "metadata.labels[tier]"}}]))).await;
    let mut object = things.object("v2", json!({"size": 1}));
    object["metadata"]["labels"] = json!({"tier": "gold"});
    things.at("v2").create(&object).await.unwrap();
    assert_eq!(things.get("v1").await["metadata"].get("labels"), None);
    things.release(&release(json!([]))).await;
    assert_eq!(things.get("v2").await["metadata"]["labels"], json!({"tier": "gold"}));
    things.label("v1").await;
    assert_eq!(things.get("v2").await["metadata"]["labels"], json!({"tier": "gold", "v1": "yes"}));
    things.uninstall().await;
}
