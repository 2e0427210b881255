//! `crdhook diff`, beside a real API server.

mod mutations;
mod trial;

use serde_json::{Value, json};

use crate::support::{ControlPlane, corpus, program, repository, run, yaml};

const UNIONS: &str = "tests/fixtures/unions.yaml";

#[tokio::test]
async fn the_api_server_agrees_with_each_verdict() {
    let read = |path| yaml(&std::fs::read_to_string(repository(path)).unwrap());
    let crds = ["tests/fixtures/route/crds/routes.yaml", "charts/hello-crds/files/hellos.yaml", UNIONS].map(read);
    let tally = trial::try_changes("diff", &crds, 1, 40).await;
    assert!(tally.contradictions == 0, "{tally:#?}");
    assert!(tally.examples >= 5 && tally.objects >= 20, "too little was tried: {tally:#?}");
}

/// `make diff-trial` asks for more changes, with `DIFF_CHANGES`; `DIFF_SEED` picks others.
#[tokio::test]
#[ignore = "needs the corpus"]
async fn the_api_server_agrees_on_the_corpus() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let crds = crdhook::manifest::load_crds(&[corpus(), repository(UNIONS)]).unwrap();
    let crds = Vec::from_iter(crds.into_iter().map(|crd| crd.manifest));
    let tally = trial::try_changes("corpus", &crds, setting("DIFF_SEED", 1) as u64, setting("DIFF_CHANGES", 20)).await;
    println!("{tally:#?}");
    assert!(tally.contradictions == 0 && tally.examples > 0 && tally.objects > 0);
    let (all, unknown) = (tally.changes.values().sum::<usize>(), tally.unknown_kinds.values().sum::<usize>());
    // A share means little in a small sample.
    assert!(all < 500 || unknown * 50 <= all, "over 2% are unknown");
}

#[tokio::test]
async fn the_cluster_stands_for_the_old_release_and_names_what_is_hit() {
    let crd = |most: u32| {
        let spec =
            json!({"type": "object", "properties": {"size": {"type": "integer", "minimum": 1, "maximum": most}}});
        trial::definition("diff-live.example.com", &json!({"type": "object", "properties": {"spec": spec}}))
    };
    let plane = ControlPlane::shared();
    plane.install_crd(&crd(100)).await;
    let things = plane.resource("diff-live.example.com/v1", "things");
    for (name, size) in [("small", 5), ("large", 50)] {
        let thing = json!({"apiVersion": things.api_version(), "kind": "Thing", "metadata": {"name": name}, "spec": {"size": size}});
        things.create(&thing).await.unwrap();
    }
    let diff = |new: Value| {
        let output = run(
            plane.command(program("crdhook")).args(["diff", "--cluster", "--live", "-o", "json", "-"]),
            new.to_string(),
        );
        (output.code, serde_json::from_str::<Value>(&output.stdout).expect(&output.stderr)["changes"].take())
    };
    assert_eq!(diff(crd(100)), (0, json!([])));
    let (code, changes) = diff(crd(10));
    assert_eq!((code, &changes[0]["field"], &changes[0]["objects"]), (1, &json!("spec.size"), &json!(["large"])));
}
