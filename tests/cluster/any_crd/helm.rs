//! Helm's records, with the real Helm 3 and 4.

use serde_json::json;

use super::{NEW, PLANE, RENAMING, Theirs, UNSERVED, says};
use crate::support::{pinned, run};

#[tokio::test]
async fn a_release_can_be_upgraded_and_rolled_back_once_its_version_is_gone() {
    for helm in [["helm3", "configmap"], ["helm4", "secret"]] {
        let theirs = Theirs::with_webhook(helm[0], &RENAMING).await;
        theirs.release(helm, "v1", json!({"size": 1, "note": "first"})).success();
        theirs.release(helm, "v1", json!({"size": 2, "note": "second"})).success();
        theirs.install(&["v1: size note UNSERVED", RENAMING[1]]).await;
        says(theirs.release(helm, "v2", json!({"size": 3})), 1, &["resource mapping not found"]);

        let moved =
            [1, 2].map(|revision| format!("moved revision {revision} of the Helm release {}/app", theirs.namespace));
        says(theirs.crdhook("migrate"), 0, &[&moved[0], &moved[1]]);
        theirs.install(&RENAMING[1..]).await;
        theirs.release(helm, "v2", json!({"size": 3})).success();
        assert_eq!(theirs.at("v2").get("b").await.unwrap()["spec"], json!({"size": 3}));
        theirs.helm(helm, "rollback app 1").success();
        assert_eq!(theirs.at("v2").get("b").await.unwrap()["spec"], json!({"size": 1, "remark": "first"}));
    }
}

#[tokio::test]
async fn a_busy_release_is_left_alone_and_a_mended_record_can_be_restored() {
    let (theirs, helm) = (Theirs::new("records", &NEW).await, ["helm4", "secret"]);
    theirs.release(helm, "v1", json!({"size": 1})).success();
    theirs.install(&UNSERVED).await;
    let (secrets, name) = (PLANE.resource("v1", "secrets").namespace(&theirs.namespace), "sh.helm.release.v1.app.v1");
    let set_status =
        async |status| secrets.patch(name, &json!({"metadata": {"labels": {"status": status}}})).await.unwrap();
    let data = set_status("pending-upgrade").await["data"].take();
    says(theirs.crdhook("migrate"), 1, &["it is pending-upgrade, so it was left alone"]);
    set_status("deployed").await;
    let before = secrets.list().await.unwrap();
    says(theirs.crdhook("migrate --dry-run"), 0, &["would move revision 1"]);
    assert_eq!(secrets.list().await.unwrap(), before);

    let said = says(theirs.crdhook("migrate"), 0, &[]);
    assert!(theirs.helm(helm, "get manifest app").success().contains("records.example.com/v2"));
    let undo = said.lines().find_map(|line| line.strip_prefix("  to undo: ")).unwrap();
    let path = format!("{}:/usr/bin:/bin", pinned("kubectl").parent().unwrap().display());
    run(PLANE.command("sh").env("PATH", path).args(["-c", undo]), "").success();
    assert_eq!(secrets.get(name).await.unwrap()["data"], data);
}
