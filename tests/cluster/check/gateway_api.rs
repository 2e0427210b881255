//! Gateway API's own examples of valid and invalid objects.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;

use super::comparison::difference;
use super::{read, resource, resource_for};
use crate::support::{ControlPlane, corpus, program, run};

#[tokio::test]
async fn valid_examples_pass_and_invalid_ones_fail_for_the_api_servers_causes() {
    let Some(folder) = corpus().map(|corpus| corpus.join("gateway-api")) else { return };
    let plane = ControlPlane::shared();
    let mut kinds = BTreeMap::new();
    for crd in read([folder.join("crds")]) {
        plane.install_crd(&crd).await;
        kinds.insert(crd["spec"]["names"]["kind"].to_string(), (resource(plane, &crd).dry_run(), crd));
    }
    for (examples, files, status) in [("valid", 79, 0), ("invalid", 32, 1)] {
        let mut command = Command::new(program("crdhook"));
        command.current_dir(&folder).args(["check", "--crd", "crds", "-o", "json", examples]);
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
