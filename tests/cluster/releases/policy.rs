//! Other writers of the CRD itself.

use serde_json::{Value, json};

use super::{Installation, REVISION, logs};
use crate::support::{ControlPlane, Process, eventually};

const MOVED: [&str; 2] = ["v1: a", "v2: b STORED"];

impl Installation<'_> {
    /// Waits until the policy refuses to replace the CRD with this, and gives its message.
    async fn refuses_replacing(&self, edit: impl Fn(&mut Value)) -> String {
        eventually("the policy's refusal", async || {
            let mut crd = self.crd().await;
            edit(&mut crd);
            match self.plane.crds().dry_run().replace(&crd).await {
                Err(reply) if reply.code == 403 => Ok(reply.message().to_owned()),
                other => Err(other.map(drop)),
            }
        })
        .await
    }

    /// Runs the command that a refusal ends with.
    fn lift(&self, refusal: &str) {
        let (_, command) = refusal.split_once("first run: kubectl ").unwrap();
        self.plane.kubectl(&Vec::from_iter(command.split(' ')), "").success();
    }
}

fn remove_conversion(crd: &mut Value) {
    crd["spec"]["conversion"] = json!({"strategy": "None"});
}

#[tokio::test]
async fn a_harmful_update_of_the_crd_is_refused_with_no_webhook_running_until_it_is_meant() {
    let it = Installation::new(ControlPlane::shared(), "policy");
    let older = it.release(1, &["v1: a", "v2: a", "v3: a STORED"], &[]);
    let file = it.release(2, &["v1: a", "v2: a", "v3: a tier STORED"], &[]);
    let server = it.serve(&[]).await;
    let kubectl = |command: &str, crd: &Value| it.plane.kubectl(&Vec::from_iter(command.split(' ')), &crd.to_string());
    assert!(it.refuses_replacing(remove_conversion).await.contains("removes the conversion webhook"));
    for apply in ["apply -f -", "apply --server-side --force-conflicts -f -"] {
        kubectl(apply, &file).success();
        assert!(kubectl(apply, &older).stderr.contains(&format!("lowers {REVISION} from 2 to 1")));
    }
    it.run(&["migrate", "--retire=v1"]).success();
    drop(server);

    assert!(kubectl("apply -f -", &file).stderr.contains("brings back the retired version v1"));
    let lower = |crd: &mut Value| crd["metadata"]["annotations"][REVISION] = "1.5".into();
    it.lift(&it.refuses_replacing(lower).await);
    let mut crd = it.crd().await;
    lower(&mut crd);
    crd["spec"]["names"]["shortNames"] = json!(["policed"]);
    it.plane.crds().replace(&crd).await.unwrap();
    it.refuses_replacing(remove_conversion).await;
    it.plane.delete_crd(&it.things.name()).await;
}

#[tokio::test]
async fn migrate_rewrites_only_while_the_cluster_converts_by_its_rules() {
    let it = Installation::new(ControlPlane::shared(), "converter");
    it.plane.install_crd(&it.release(1, &["v1: a STORED"], &[])).await;
    it.apply("v1", "one", json!({"a": "keep"})).await;
    for number in 0..100 {
        it.apply("v1", &format!("other-{number}"), json!({})).await;
    }
    it.plane.install_crd(&it.release(2, &MOVED, &[("a", "b")])).await;
    let refuses = |words: &str| {
        let said = it.run(&["migrate"]);
        assert!(said.code == 1 && said.stderr.contains(words), "{said:?}");
    };
    refuses("its conversion calls no webhook");

    // The webhook that runs has no rule for the field.
    let running = Installation::new(it.plane, "converter");
    running.release(2, &MOVED, &[]);
    let server = running.serve(&["--manage-crd=conversion"]).await;
    it.shows("v2", "one", json!({})).await;
    refuses("converts default/one between v2 and v1 otherwise than these rules do");
    drop(server);

    let mut server = it.serve(&["--manage-crd=conversion"]).await;
    it.shows("v2", "one", json!({"b": "keep"})).await;
    it.lift(&it.refuses_replacing(remove_conversion).await);
    // With the webhook stopped, the migration cannot finish before the CRD changes.
    let mut migration = Process::spawn(&mut it.crdhook(&["migrate", "--page-size=1"]));
    logs(&migration, "1 done").await;
    server.signal("STOP");
    let remove = json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}});
    it.plane.crds().patch(&it.things.name(), &remove).await.unwrap();
    assert_eq!(migration.exited().await.code(), Some(1));
    assert!(
        migration.log().contains("its conversion has changed, so the migration has stopped"),
        "{}",
        migration.log()
    );
    assert_eq!(it.crd().await["status"]["storedVersions"], json!(["v1", "v2"]));
    drop(server);
    it.plane.delete_crd(&it.things.name()).await;
}
