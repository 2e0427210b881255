//! A release whose files differ from the cluster's CRD converts for the cluster's, or stays unready.

use serde_json::json;

use super::{Installation, at_most_10};
use crate::support::{ControlPlane, eventually};

#[tokio::test]
async fn rules_that_cannot_run_on_the_live_crd_stay_unready() {
    let it = Installation::new(ControlPlane::shared(), "renamed");
    it.release(2, &["v1: a", "v2: c STORED"], &[("a", "c")]);
    drop(it.serve(&[]).await);

    // A rollback, and then a rename that forgets its revision.
    for revision in [1, 2] {
        it.release(revision, &["v1: a", "v2: b STORED"], &[("a", "b")]);
        it.stays_unready(&[], "cannot run on the live CRD: its v2 has no spec.b, which they map, and has spec.c").await;
        it.doctor_says(1, "cannot run on the live CRD: its v2 has no spec.b");
    }
}

#[tokio::test]
async fn a_release_that_knows_no_live_version_stays_unready() {
    let it = Installation::new(ControlPlane::shared(), "strangers");
    it.plane.install_crd(&it.release(2, &["v2: size STORED"], &[])).await;
    it.things.define(&["v1: size STORED"], at_most_10("v1"));
    it.stays_unready(&[], "the live CRD has v2, which this release cannot convert").await;
}

#[tokio::test]
async fn a_write_during_a_rollback_shows_in_every_version_once_there_is_a_rule() {
    let it = Installation::new(ControlPlane::shared(), "ahead");
    let second = || it.release(2, &["v1: a grade note", "v2: b tier note STORED"], &[("a", "b"), ("grade", "tier")]);
    second();
    drop(it.serve(&[]).await);

    it.release(1, &["v1: a", "v2: b STORED"], &[("a", "b")]);
    let rollback = it.serve(&[]).await;
    let written = json!({"a": "1", "grade": "silver", "note": "n"});
    assert_eq!(it.apply("v1", "one", written.clone()).await["spec"], written);
    it.shows("v2", "one", json!({"b": "1", "note": "n"})).await;
    let rival = it.version("v2").patch("one", &json!({"spec": {"tier": "gold"}})).await.unwrap_err();
    assert!(rival.message().contains("cannot tell whether spec.tier is spec.grade of v1"), "{rival:?}");
    drop(rollback);

    second();
    let _forward = it.serve(&[]).await;
    it.shows("v2", "one", json!({"b": "1", "tier": "silver", "note": "n"})).await;
    it.shows("v1", "one", written).await;
}

#[tokio::test]
async fn what_a_crd_that_is_behind_has_no_place_for_is_saved() {
    let it = Installation::new(ControlPlane::shared(), "behind");
    it.plane.install_crd(&it.release(1, &["v1: a grade", "v2: b STORED"], &[("a", "b")])).await;
    let next = it.release(2, &["v1: a grade", "v2: b tier STORED"], &[("a", "b"), ("grade", "tier")]);
    let _server = it.serve(&["--manage-crd=conversion"]).await;
    let written = json!({"a": "1", "grade": "silver"});
    it.apply("v1", "one", written.clone()).await;
    it.shows("v1", "one", written).await;

    eventually("the CRD's upgrade", async || it.plane.crds().force().apply(&next).await).await;
    it.shows("v2", "one", json!({"b": "1", "tier": "silver"})).await;
}

#[tokio::test]
async fn with_no_configuration_for_its_guard_a_server_stays_unready() {
    let it = Installation::new(ControlPlane::shared(), "unguarded");
    it.release(1, &["v1: a", "v2: a tier STORED"], &[]);
    let words = "the MutatingWebhookConfiguration unguarded does not exist";
    let mut server = it.stays_unready(&["--webhook-configuration=unguarded"], words).await;
    for role in ["mutating", "validating"] {
        it.configurations(role).create(&json!({"metadata": {"name": "unguarded"}})).await.unwrap();
    }
    server.ready(it.probes).await;
}

#[tokio::test]
async fn a_copy_that_another_release_converted_deletes_no_field_that_it_never_showed() {
    let it = Installation::new(ControlPlane::shared(), "unseen");
    let second = || it.release(2, &["v1: a grade", "v2: b tier STORED"], &[("a", "b"), ("grade", "tier")]);
    second();
    let server = it.serve(&[]).await;
    it.apply("v2", "one", json!({"b": "1", "tier": "gold"})).await;
    drop(server);
    it.release(1, &["v1: a", "v2: b STORED"], &[("a", "b")]);
    let rollback = it.serve(&[]).await;
    it.shows("v1", "one", json!({"a": "1"})).await;
    let mut copy = it.version("v1").get("one").await.unwrap();
    drop(rollback);

    second();
    let _forward = it.serve(&[]).await;
    copy["spec"]["a"] = "2".into();
    eventually("the replacement", async || it.version("v1").replace(&copy).await).await;
    it.shows("v2", "one", json!({"b": "2", "tier": "gold"})).await;
}

#[tokio::test]
async fn conversions_may_go_only_once_the_live_versions_are_equal() {
    let it = Installation::new(ControlPlane::shared(), "unconverted");
    let equal = ["v1: a note STORED", "v2: a note"];
    let without_conversions = || {
        it.release(2, &equal, &[]);
        std::fs::write(it.things.rules_file(), json!({"crd": "crd.json"}).to_string()).unwrap();
    };
    it.release(1, &["v1: a STORED", "v2: a note"], &[]);
    let serving = it.serve(&[]).await;
    it.apply("v2", "one", json!({"note": "keep"})).await;
    drop(serving);
    without_conversions();
    drop(it.stays_unready(&[], "the live CRD's v1 has no place for spec.note").await);

    it.release(2, &equal, &[]);
    let serving = it.serve(&[]).await;
    it.shows("v1", "one", json!({"note": "keep"})).await;
    drop(serving);
    without_conversions();
    let _serving = it.serve(&[]).await;
    it.shows("v2", "one", json!({"note": "keep"})).await;
}
