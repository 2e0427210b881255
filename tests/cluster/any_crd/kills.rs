//! `make kill-trial`: `migrate` is killed at random points while two managers keep applying.

use std::cell::Cell;
use std::time::Duration;

use futures::future::join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{PLANE, RENAMING, Theirs, managers};
use crate::support::Process;

const OBJECTS: usize = 12;
const HELM: [&str; 2] = ["helm4", "secret"];

/// `RUNS` of them, from `SEED`.
#[tokio::test]
async fn no_write_owner_or_release_is_lost() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, runs, mut kills, mut writes) = (setting("SEED", 1), setting("RUNS", 1), 0, 0);
    // A run mostly waits, so several go on at once.
    for seeds in Vec::from_iter(first..first + runs).chunks(5) {
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let threads = seeds.iter().map(|&seed| tokio::task::spawn_blocking(move || runtime().block_on(one_run(seed))));
        for (killed, written) in join_all(threads).await.into_iter().map(Result::unwrap) {
            (kills, writes) = (kills + killed, writes + written);
        }
    }
    println!("{runs} runs lost nothing, with {kills} kills and {writes} acknowledged applies");
    assert!(kills >= runs, "the migrations ended before they were killed");
}

/// Gives how often the migration was killed, and how many applies were acknowledged.
async fn one_run(seed: u64) -> (u64, u64) {
    let theirs = Theirs::with_webhook(&format!("kills-{seed}"), &["v1: size note STORED", "v2: size remark"]).await;
    let names = Vec::from_iter((0..OBJECTS).map(|at| if at == 0 { "a".into() } else { format!("a{at}") }));
    let apply = async |version, manager, name: &str, spec| {
        theirs.at(version).manager(manager).force().apply(&theirs.files.object(version, name, spec)).await.unwrap();
    };
    for name in &names {
        apply("v1", "counter", name, json!({"size": 1})).await;
        apply("v1", "writer", name, json!({"note": "1"})).await;
    }
    let maps = theirs.make_dependent("v1").await;
    theirs.release(HELM, "v1", json!({"size": 1, "note": "first"})).success();
    theirs.release(HELM, "v1", json!({"size": 2, "note": "second"})).success();
    theirs.install(&["v1: size note UNSERVED", RENAMING[1]]).await;

    let (is_done, writes) = (Cell::new(false), Cell::new(0));
    // Each leaves some objects to the migration alone, and some to it and the other.
    let keep_applying = async |manager, every: usize, spec: fn(u64) -> Value| {
        let mut last = [1; OBJECTS];
        for at in (0..OBJECTS).step_by(every).cycle().take_while(|_| !is_done.get()) {
            last[at] += 1;
            apply("v2", manager, &names[at], spec(last[at])).await;
            writes.set(writes.get() + 1);
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        last
    };
    let migrate = async {
        let (mut rng, mut kills) = (StdRng::seed_from_u64(seed), 0);
        loop {
            let mut process = Process::spawn(&mut theirs.command("migrate --page-size=3 --concurrency=2"));
            // It prints a line for each change, so this falls among the writes, and not in the wait before them.
            let lines = if kills < 2 { rng.random_range(1..=OBJECTS) } else { usize::MAX };
            while process.exit_status().is_none() && process.log().lines().count() < lines {
                tokio::time::sleep(Duration::from_millis(rng.random_range(1..30))).await;
            }
            if let Some(status) = process.exit_status() {
                assert!(status.success(), "seed {seed}");
                is_done.set(true);
                return kills;
            }
            kills += 1;
        }
    };
    let (sizes, remarks, kills) = tokio::join!(
        keep_applying("counter", 2, |count| json!({"size": count})),
        keep_applying("writer", 3, |count| json!({"remark": count.to_string()})),
        migrate,
    );

    theirs.install(&RENAMING[1..]).await;
    for (at, name) in names.iter().enumerate() {
        let object = theirs.at("v2").get(name).await.unwrap();
        assert_eq!(
            object["spec"],
            json!({"size": sizes[at], "remark": remarks[at].to_string()}),
            "seed {seed}, {name}"
        );
        assert_eq!(managers(&object), ["counter Apply v2", "writer Apply v2"], "seed {seed}, {name}");
        for entry in object["metadata"]["managedFields"].as_array().unwrap() {
            let field = if entry["manager"] == "counter" { "f:size" } else { "f:remark" };
            assert_eq!(entry["fieldsV1"], json!({"f:spec": {field: {}}}), "seed {seed}, {name}");
        }
    }
    let child = maps.get("child").await.unwrap();
    assert_eq!(child["metadata"]["ownerReferences"][0]["apiVersion"], theirs.at("v2").api_version(), "seed {seed}");
    assert_eq!(managers(&child), ["operator Apply v1"], "seed {seed}");
    theirs.helm(HELM, "rollback app 1").success();
    assert_eq!(theirs.at("v2").get("b").await.unwrap()["spec"], json!({"size": 1, "remark": "first"}), "seed {seed}");
    PLANE.delete_crd(&theirs.files.name()).await;
    (kills, writes.get())
}
