//! Releases that change the API, or the program itself, under traffic. Run by `make e2e-releases`.

use std::time::Instant;

use serde_json::{Value, json};

use crate::callers::Callers;
use crate::cluster::Cluster;
use crate::support::{Things, Traffic, eventually, hello_object, repository};

/// The last release, as in `hack/released-image`.
const RELEASED: &str = "00a9cc3";

#[tokio::test]
#[ignore = "takes minutes: make e2e-releases"]
async fn one_crd_goes_through_its_whole_life_and_no_call_fails() {
    let cluster = Cluster::take("helm4").await;
    let things = Things::new("life.example.com");
    let version =
        |name: &str| cluster.resource(&format!("{}/{name}", things.group), "things").namespace(&cluster.namespace);
    let release = |step: &str, versions: &[&str], validated: &str, options: &str| {
        let mut rules =
            json!({"validations": {validated: [{"field": "spec.size", "rule": "self <= 10", "message": "too large"}]}});
        if versions.len() > 1 {
            rules["conversions"] =
                json!([{"from": "v1", "to": "v2", "rules": [{"move": {"from": "spec.a", "to": "spec.b"}}]}]);
        }
        let mut crd = things.define(versions, rules);
        crd["metadata"]["labels"] = json!({"crdhook.dev/e2e": "true"});
        things.write_crd(crd);
        let start = Instant::now();
        cluster.sh(&format!(
            "helm upgrade --install crdhook charts/crdhook -n crdhook-system --wait $IMAGE {options} \
               --set-file rules.things={},crds.files.things={}",
            things.rules_file().display(),
            things.crd_file().display()
        ));
        println!("{step}: {:.0} s", start.elapsed().as_secs_f64());
    };
    let crd = async || cluster.crds().get(&things.name()).await.unwrap();
    let callers = |object, edited| Callers::start(&cluster.kubeconfig, &cluster.namespace, object, edited);
    let (v1, v2) = ("v1: a size legacy", "v2: b size tier");
    let (stored_v1, stored_v2) = (&*format!("{v1} STORED"), &*format!("{v2} STORED"));

    release("install", &[stored_v1], "v1", "");
    let old = things.object("v1", "old", json!({"a": "0", "size": 1, "legacy": "kept"}));
    version("v1").create(&old).await.unwrap();
    version("v1").create(&things.object("v1", "idle", json!({"a": "idle", "legacy": "kept"}))).await.unwrap();
    let old_callers = callers(old, "a");

    release("add a version", &[stored_v1, v2], "v1", "");
    let new = things.object("v2", "new", json!({"b": "0", "size": 1, "tier": "gold"}));
    version("v2").create(&new).await.unwrap();
    let new_callers = callers(new, "b");
    version("v1").patch("new", &json!({"spec": {"legacy": "kept"}})).await.unwrap();
    for name in ["old", "idle"] {
        version("v2").patch(name, &json!({"spec": {"tier": "gold"}})).await.unwrap();
    }
    let all_have = async |name: &str, field: &str, value: &str| {
        let all = version(name).list().await.unwrap();
        assert_eq!(Vec::from_iter(all.iter().map(|thing| &thing["spec"][field])), [value; 3], "{all:#?}");
    };

    release("move the validations", &[stored_v1, v2], "v2", "");
    release("change the stored version", &[v1, stored_v2], "v2", "");
    assert_eq!(crd().await["status"]["storedVersions"], json!(["v1", "v2"]));

    assert_ne!(cluster.try_sh("helm rollback crdhook 1 -n crdhook-system --wait --timeout=20s").code, 0);
    eventually("the rolled-back pod's reason", async || {
        let logs = cluster.sh("kubectl -n crdhook-system logs -l app.kubernetes.io/component=webhook --tail=20");
        if logs.contains("the live CRD has v2, which this release cannot convert") { Ok(()) } else { Err(logs) }
    })
    .await;

    release("roll forward and migrate", &[v1, stored_v2], "v2", "--set migration.enabled=true");
    assert_eq!(crd().await["status"]["storedVersions"], json!(["v2"]));
    all_have("v1", "legacy", "kept").await;
    all_have("v2", "tier", "gold").await;
    old_callers.assert_unbroken();

    let retire = "--set migration.enabled=true --set 'migration.retire={v1},migration.drop={spec.legacy}'";
    release("retire", &[v1, stored_v2], "v2", retire);
    assert_eq!(crd().await["spec"]["versions"].as_array().unwrap().len(), 1);
    release("delete the old version from the files", &[stored_v2], "v2", retire);
    cluster.settled_pods("crdhook-system", 2).await;
    new_callers.assert_unbroken();
    all_have("v2", "tier", "gold").await;
    let idle = version("v2").get("idle").await.unwrap();
    assert!(idle["spec"]["b"] == "idle" && idle["metadata"]["annotations"].to_string().contains("kept"), "{idle}");
}

#[tokio::test]
#[ignore = "needs RELEASED_IMG: make e2e-releases"]
async fn the_last_release_is_upgraded_and_rolled_back_and_no_call_fails() {
    let image =
        std::env::var("RELEASED_IMG").expect("RELEASED_IMG must name the image that `make released-image` builds");
    let (image, tag) = image.rsplit_once(':').expect("RELEASED_IMG must be REPOSITORY:TAG");
    let cluster = Cluster::take("helm4").await;
    cluster.install_old_crd().await;
    cluster.sh(&format!(
        "mkdir released && git -C {} archive {RELEASED} charts | tar -x -C released
         helm install hello released/charts/hello -n hello-system --wait --set image.repository={image} --set-string image.tag={tag}",
        repository("").display()
    ));
    let spec = json!({"replicas": 0, "greeting": {"text": "kept"}, "service": {"port": 81}});
    cluster.hellos("v1").create(&hello_object("v1", "kept", spec)).await.unwrap();
    cluster.hellos("v1alpha1").patch("kept", &json!({"spec": {"message": "edited"}})).await.unwrap();
    let traffic = Traffic::with_callers(&cluster.kubeconfig, &cluster.namespace, 20).await;
    let inventory: Vec<Value> = cluster.inventory().await;

    for command in ["upgrade hello charts/hello --reuse-values $IMAGE", "rollback hello"] {
        cluster.sh(&format!("helm {command} -n hello-system --wait"));
        cluster.settled_pods("hello-system", 2).await;
        cluster.sh("helm test hello -n hello-system");
        cluster.assert_works_at_once().await;
        assert_eq!(cluster.inventory().await, inventory);
    }
    let tally = traffic.assert_unbroken("an upgrade from the last release, and its rollback");
    assert!(tally.calls as f64 >= 2.0 * 20.0 * tally.seconds, "too few calls in each version to tell: {tally:?}");
}

#[tokio::test]
#[ignore = "takes minutes: make e2e-releases"]
async fn a_second_release_takes_the_crd_only_from_a_dead_one() {
    let cluster = Cluster::take("helm3").await;
    cluster.install("");
    let traffic = cluster.traffic().await;
    let second = "helm install other charts/hello -n elsewhere $IMAGE";
    cluster.sh(second);
    eventually("the second release's reason", async || {
        let logs = cluster.try_sh("kubectl -n elsewhere logs -l app.kubernetes.io/component=webhook --tail=20").stdout;
        if logs.contains("it belongs to the webhook that answers at the Service hello-system/") {
            Ok(())
        } else {
            Err(logs)
        }
    })
    .await;
    cluster.sh("helm uninstall other -n elsewhere --wait");
    traffic.assert_unbroken("a second release's coming and going");

    // As when its namespace is deleted: the two configurations stay, and fail every write.
    cluster.sh("kubectl -n hello-system delete deployments,services --all --cascade=foreground");
    cluster.sh(&format!("{second} && kubectl -n elsewhere rollout status deployment/other-hello-webhook"));
    let commands = eventually("doctor's advice", async || {
        let said = cluster.try_sh("hello-webhook doctor").stdout;
        let advice = said.lines().find_map(|line| line.split_once("a dead installation has left: "));
        advice.map(|(_, commands)| commands.to_owned()).ok_or_else(|| said.clone())
    })
    .await;
    cluster.sh(&commands);
    cluster.sh("kubectl -n elsewhere rollout status deployment/other-hello-controller && helm test other -n elsewhere");
    cluster.assert_works_at_once().await;
}
