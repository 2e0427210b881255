//! Saved data prevails over a later release's defaults and tables.

use serde_json::{Value, json};

use super::export;
use crate::support::{Definition, Served};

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
