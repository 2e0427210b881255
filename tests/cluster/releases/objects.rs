//! A change of the CRD waits for the stored objects.

use serde_json::{Value, json};

use super::{DROPPED, Installation, REVISION, logs};
use crate::support::{ControlPlane, Definition, Process};

impl Installation<'_> {
    /// Starts the release, and requires that the log and `doctor` both hold its change back in these words.
    async fn holds_back(&self, words: &str) -> Process {
        let (before, process) = (self.crd().await["spec"]["versions"].take(), self.start(&[]));
        logs(&process, &format!("the change is held back: {words}")).await;
        self.doctor_says(1, words);
        assert_eq!(self.crd().await["spec"]["versions"], before);
        process
    }
}

#[tokio::test]
async fn a_field_that_objects_hold_is_dropped_only_by_its_path() {
    let it = Installation::new(ControlPlane::shared(), "dropping");
    it.release(1, &["v1: a note legacy", "v2: a note unused STORED"], &[]);
    let first = it.serve(&[]).await;
    it.apply("v1", "one", json!({"a": "1", "note": "keep", "legacy": "keep"})).await;
    drop(first);

    it.release(2, &["v1: a note legacy", "v2: a STORED"], &[]);
    drop(it.holds_back("default/one would lose spec.note of v2").await);
    let mut crd = it.release(2, &["v1: a", "v2: a note STORED"], &[]);
    let mut held = it.holds_back("default/one would lose spec.legacy of v1").await;
    held.ready(it.probes).await;
    // The API server may stop taking `note` in v1 at any moment, so there it travels in an annotation already.
    it.shows("v1", "one", json!({"a": "1", "legacy": "keep"})).await;
    it.shows("v2", "one", json!({"a": "1", "note": "keep"})).await;
    drop(held);

    crd["metadata"]["annotations"][DROPPED] = "spec.legacy".into();
    it.things.write_crd(crd);
    let _second = it.serve(&[]).await;
    it.shows("v1", "one", json!({"a": "1"})).await;
    it.shows("v2", "one", json!({"a": "1", "note": "keep"})).await;
}

#[tokio::test]
async fn a_value_of_the_old_type_holds_a_new_type_back_with_no_conversion_too() {
    let it = Installation::new(ControlPlane::shared(), "retyping");
    it.plane.install_crd(&it.release(1, &["v1: a STORED"], &[])).await;
    it.apply("v1", "one", json!({"a": "text"})).await;
    let mut crd = it.release(2, &["v1: a STORED"], &[]);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["a"]["type"] =
        "integer".into();
    it.things.write_crd(crd);
    let mut server = it.holds_back("default/one would not fit the type of spec.a in v1").await;
    it.version("v1").patch("one", &json!({"spec": {"a": null}})).await.unwrap();
    server.ready(it.probes).await;
    it.refuses("v1", json!({"a": "text"}), "must be of type integer").await;
}

#[tokio::test]
async fn a_version_stays_while_etcd_or_a_manager_needs_it() {
    let it = Installation::new(ControlPlane::shared(), "needed");
    it.plane.install_crd(&it.release(1, &["v1: a STORED"], &[])).await;
    it.version("v1").manager("git").apply(&it.things.object("v1", "one", json!({"a": "keep"}))).await.unwrap();
    let second = || it.release(2, &["v1: a", "v2: b STORED"], &[("a", "b")]);
    second();
    drop(it.serve(&[]).await);

    // The API server would prune the old name as it reads the object, before any conversion.
    it.release(3, &["v1: x", "v2: b STORED"], &[("x", "b")]);
    drop(it.holds_back("default/one would lose spec.a if it is stored in v1").await);

    second();
    let server = it.serve(&[]).await;
    it.run(&["migrate"]).success();
    drop(server);
    it.release(3, &["v2: b STORED"], &[]);
    let _held = it.holds_back("default/one has the manager \"git\" in v1, which goes").await;
    assert!(!it.is_ready());
}

#[tokio::test]
async fn a_retired_version_stays_in_the_files_while_another_shows_its_saved_data() {
    let it = Installation::new(ControlPlane::shared(), "bypassed");
    let rename = json!([{"move": {"from": "spec.x", "to": "spec.y"}}]);
    let steps = json!([{"from": "v1", "to": "v2", "rules": []}, {"from": "v2", "to": "v3", "rules": rename}]);
    it.things.define(&["v1: a STORED", "v2: a x", "v3: a y"], json!({"conversions": steps}));
    let server = it.serve(&[]).await;
    it.apply("v3", "one", json!({"y": "keep"})).await;
    it.run(&["migrate", "--retire=v2"]).success();
    drop(server);

    it.release(1, &["v1: a STORED", "v3: a y"], &[]);
    it.holds_back("default/one would lose spec.x of v2").await;
}

#[tokio::test]
async fn a_saved_status_list_that_would_fit_only_in_part_holds_a_release_back() {
    let it = Installation::new(ControlPlane::shared(), "partly");
    let release = |revision: &str, v1: Value| {
        let v2 = json!({"phase": "text", "peers": [{"host": "text", "zone": "text"}]});
        let versions = json!({"v1": {"spec": {}, "status": v1}, "v2": {"spec": {}, "status": v2}});
        let mut definition = Definition::new(&it.things.group, versions, json!([])).storing("v1");
        definition.crd["metadata"]["annotations"] = json!({REVISION: revision});
        it.things.write(&definition);
    };
    release("1", json!({"phase": "text"}));
    let serving = it.serve(&[]).await;
    it.apply("v2", "one", json!({})).await;
    let status = json!({"peers": [{"host": "a", "zone": "z"}]});
    it.version("v2").subresource("status").patch("one", &json!({"status": status})).await.unwrap();
    drop(serving);
    release("2", json!({"phase": "text", "peers": [{"host": "text"}]}));
    let _held = it.holds_back("default/one would lose status.peers of v2").await;
    assert_eq!(it.version("v2").get("one").await.unwrap()["status"], status);
}
