//! `diff --cluster`, against what the cluster holds.

use serde_json::json;

use super::{NEW, OLD, Theirs, UNSERVED, says};

#[tokio::test]
async fn a_release_fails_until_the_cluster_is_ready_for_it() {
    let theirs = Theirs::new("next", &OLD).await;
    theirs.apply("v1", "flux", json!({"size": 1})).await;
    theirs.make_dependent("v1").await;
    theirs.release(["helm3", "secret"], "v1", json!({"size": 1})).success();
    theirs.install(&UNSERVED).await;

    theirs.define(&NEW[1..]);
    let breaks = ["storedVersions has v1", "server-side apply fails", "helm upgrade fails", "never garbage collected"];
    says(theirs.diff(), 1, &breaks);
    theirs.crdhook("migrate").success();
    says(theirs.diff(), 0, &["0 breaking"]);
    theirs.install(&NEW[1..]).await;
    assert_eq!(theirs.apply("v2", "flux", json!({"note": "x"})).await, json!({"note": "x"}));
}

/// With no webhook, apply reads the object by the schema of each manager's version.
#[tokio::test]
async fn a_new_field_breaks_apply_for_a_manager_in_the_old_version() {
    let theirs = Theirs::new("new-field", &NEW).await;
    theirs.apply("v1", "flux", json!({"size": 1})).await;
    theirs.install(&UNSERVED).await;
    let next = [UNSERVED[0], "v2: size note mode STORED"];
    theirs.define(&next);
    says(theirs.diff(), 1, &["the manager flux", "lacks spec.mode"]);
    theirs.crdhook("migrate").success();
    theirs.diff().success();
    theirs.install(&next).await;
    assert_eq!(theirs.apply("v2", "other", json!({"mode": "x"})).await, json!({"size": 1, "mode": "x"}));
}

#[tokio::test]
async fn an_update_that_the_api_server_refuses_fails() {
    let theirs = Theirs::new("refused", &NEW).await;
    let mut crd = theirs.define(&NEW);
    crd["spec"]["versions"][1]["selectableFields"] = json!([{"jsonPath": ".spec.absent"}]);
    theirs.files.write_crd(crd);
    says(theirs.diff(), 1, &["the API server would refuse it", "selectableFields"]);
}
