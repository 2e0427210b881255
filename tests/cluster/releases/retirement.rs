//! Taking a version away.

use serde_json::json;

use super::{Installation, at_most_10, becomes};
use crate::support::{ControlPlane, eventually, free_port, http_get};

#[tokio::test]
async fn retiring_names_who_is_left_keeps_the_rules_lifts_the_cap_and_can_be_repeated() {
    let it = Installation::new(ControlPlane::shared(), "retiring");
    let mut rules = at_most_10("v1");
    rules["defaults"] = json!({"v1": [{"field": "spec.size", "value": 3}]});
    it.things.define(&["v1: size legacy", "v2: size text STORED"], rules);
    let metrics = free_port();
    let process = it.serve(&[&format!("--metrics-bind-address={metrics}")]).await;
    let large = || json!({"text": "x".repeat(300_000)});
    it.refuses("v2", large(), "metadata.annotations").await;
    let old = it.things.object("v1", "one", json!({"legacy": "kept"}));
    it.version("v1").manager("nightly-sync").apply(&old).await.unwrap();
    let series = r#"crdhook_last_write_timestamp_seconds{crd="things.retiring.example.com",version="v1"}"#;
    let open = http_get(metrics, "/metrics").unwrap().1;
    assert!(open.contains(series) && !open.contains("admin"), "{open}");
    becomes(true, async || it.crd().await["metadata"]["annotations"]["crdhook.dev/writers"].is_string()).await;

    let refused = it.run(&["migrate", "--retire=v1", "--if-unused"]);
    for words in [
        "the manager nightly-sync has fields in 1 object, last written 20",
        "admission saw admin write it",
        "spec.legacy would have no version left; it is saved on 1 object, such as default/one",
        "v1 is still in use",
    ] {
        assert!(refused.code == 1 && refused.stderr.contains(words), "{refused:?}");
    }
    assert_eq!(it.crd().await["spec"]["versions"][0]["served"], true);

    let refused = it.run(&["migrate", "--retire=v1"]);
    let words = "nothing was changed, because default/one would lose spec.legacy of v1";
    assert!(refused.code == 1 && refused.stderr.contains(words) && refused.stderr.contains("--drop 'spec.legacy'"));
    assert_eq!(it.crd().await["spec"]["versions"][0]["served"], true);

    assert!(it.run(&["migrate", "--retire=v1", "--drop=spec.legacy"]).success().contains("retired v1"));
    assert_eq!(it.try_create("v2", json!({"size": 50})).await.unwrap_err().fields(), ["spec.size"]);
    let made = eventually("the cap to be lifted", async || it.try_create("v2", large()).await).await;
    assert_eq!((&made["spec"]["size"], &made["metadata"]["annotations"]), (&json!(3), &json!(null)));
    it.doctor_says(0, "faults: 0");

    let edit = async |patch| it.version("v2").patch("one", &patch).await.unwrap()["metadata"]["annotations"].take();
    assert!(
        edit(json!({"spec": {"text": "edited"}})).await.to_string().contains("kept"),
        "it stays until it is removed"
    );
    assert_eq!(edit(json!({"metadata": {"annotations": null}})).await, json!(null));

    drop(process);
    it.things.define(&["v2: size text STORED"], json!({}));
    assert!(it.run(&["migrate", "--retire=v1", "--if-unused"]).success().contains("nothing to do"));
    assert_eq!(it.run(&["migrate", "--retire=v0"]).code, 2);
}
