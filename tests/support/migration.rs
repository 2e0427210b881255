//! A migration under concurrent edits that is killed halfway, at any size.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::{ControlPlane, HELLO_CRD, Process, Serving, eventually, hello_object, old_fixture, pinned, program, run};

/// Every Hello as etcd holds it, by name.
pub fn stored_hellos(plane: &ControlPlane) -> BTreeMap<String, Value> {
    let values = plane.etcdctl(&["get", "--prefix", "--print-value-only", "/registry/examples.com/hellos/"]);
    let hellos = serde_json::Deserializer::from_str(&values).into_iter::<Value>().map(Result::unwrap);
    hellos.map(|hello| (hello["metadata"]["name"].as_str().unwrap().to_owned(), hello)).collect()
}

pub async fn stored_versions(plane: &ControlPlane) -> Value {
    plane.crds().get(HELLO_CRD).await.unwrap()["status"]["storedVersions"].take()
}

/// Stores `count` Hellos under the old CRD, then starts the webhook, which upgrades it.
pub async fn upgraded_with_old_hellos(plane: &ControlPlane, count: usize) -> Serving {
    plane.install_crd(&old_fixture("crd")).await;
    let old = plane.resource("examples.com/v1alpha1", "hellos").namespace("default");
    let create = async |number| {
        old.create(&hello_object("v1alpha1", &format!("hello-{number:04}"), json!({"message": "old"}))).await.unwrap();
    };
    stream::iter(0..count).for_each_concurrent(8, create).await;
    Serving::start(plane, program("hello-webhook"), &[]).await
}

pub async fn migrate_killed_halfway_under_edits(plane: &ControlPlane, count: usize) {
    let is_old = |hello: &&Value| hello["apiVersion"] == "examples.com/v1alpha1";
    let migrate = || {
        let mut command = plane.command(program("hello-webhook"));
        Process::spawn(command.args(["migrate", &format!("--page-size={}", count / 20), "--concurrency=4"]))
    };
    let finished = AtomicBool::new(false);
    let migration = async {
        let mut first = migrate();
        eventually("half of the pages", async || match first.log().matches("to go").count() {
            8.. => Ok(()),
            pages => Err(pages),
        })
        .await;
        first.kill();
        assert!(stored_hellos(plane).values().any(|hello| is_old(&hello)), "it was killed too late");
        assert_eq!(stored_versions(plane).await, json!(["v1alpha1", "v1"]));

        let mut second = migrate();
        assert!(second.exited().await.success());
        assert!(second.log().contains("resuming after"), "{}", second.log());
        finished.store(true, Ordering::Relaxed);
    };
    // Only every fourth object is edited, so that it is the migration that rewrites the rest.
    let edits = async {
        let new = plane.resource("examples.com/v1", "hellos").namespace("default");
        let (old, mut acknowledged) = (new.version("v1alpha1"), BTreeMap::new());
        for edit in (0..).take_while(|_| !finished.load(Ordering::Relaxed)) {
            let (name, text) = (format!("hello-{:04}", edit * 148 % count), format!("edit {edit}"));
            match edit % 2 {
                0 => old.patch(&name, &json!({"spec": {"message": text}})).await.unwrap(),
                _ => new.patch(&name, &json!({"spec": {"greeting": {"text": text}}})).await.unwrap(),
            };
            acknowledged.insert(name, text);
        }
        acknowledged
    };
    let ((), acknowledged) = tokio::join!(migration, edits);

    let stored = stored_hellos(plane);
    println!("migrated {} objects while {} of them were edited", stored.len(), acknowledged.len());
    assert_eq!((stored.len(), stored.values().filter(is_old).count()), (count, 0));
    assert!(!acknowledged.is_empty());
    for (name, hello) in &stored {
        assert_eq!(hello["spec"]["greeting"]["text"], acknowledged.get(name).map_or("old", String::as_str), "{name}");
    }
    assert_eq!(stored_versions(plane).await, json!(["v1"]));
}
