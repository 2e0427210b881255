//! Folders of valid and invalid objects: Gateway API's own examples, and ours in their style.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::comparison::difference;
use super::{read, resource, resource_for};
use crate::support::{ControlPlane, corpus, program, repository, run};

#[tokio::test]
#[ignore = "needs the corpus"]
async fn gateway_apis_examples() {
    valid_ones_pass_and_invalid_ones_fail_for_the_api_servers_causes(&corpus().join("gateway-api"), [79, 32]).await;
}

#[tokio::test]
async fn our_examples() {
    valid_ones_pass_and_invalid_ones_fail_for_the_api_servers_causes(&repository("tests/fixtures/route"), [2, 3]).await;
}

async fn valid_ones_pass_and_invalid_ones_fail_for_the_api_servers_causes(folder: &Path, [valid, invalid]: [usize; 2]) {
    let plane = ControlPlane::shared();
    let mut kinds = BTreeMap::new();
    for crd in read([folder.join("crds")]) {
        plane.install_crd(&crd).await;
        kinds.insert(crd["spec"]["names"]["kind"].to_string(), (resource(plane, &crd).dry_run(), crd));
    }
    for (examples, files, status) in [("valid", valid, 0), ("invalid", invalid, 1)] {
        let mut command = Command::new(program("crdhook"));
        command.current_dir(folder).args(["check", "--crd", "crds", "-o", "json", examples]);
        let output = run(&mut command, "");
        assert_eq!(output.code, status, "{output:?}");
        let report: Value = serde_json::from_str(&output.stdout).unwrap();
        let results = report["results"].as_array().unwrap();
        assert_eq!(results.chunk_by(|a, b| a["file"] == b["file"]).count(), files);

        for (object, result) in read([folder.join(examples)]).iter().zip(results) {
            let Some((base, crd)) = kinds.get(&object["kind"].to_string()) else {
                assert_eq!((&object["kind"], &result["verdict"]), (&"Namespace".into(), &"skipped".into()));
                continue;
            };
            if let Some(name) = object["metadata"]["namespace"].as_str() {
                let namespace =
                    serde_json::json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
                plane.resource("v1", "namespaces").apply(&namespace).await.unwrap();
            }
            let answer = resource_for(base, crd, object).create(object).await;
            assert_eq!(result["verdict"], examples, "{result:#}");
            assert_eq!(difference(result, &answer), None, "{}", result["file"]);
        }
    }
    for (_, crd) in kinds.values() {
        plane.crds().delete(crd["metadata"]["name"].as_str().unwrap()).await.unwrap();
    }
}
