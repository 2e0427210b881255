//! A table of expressions, each as a rule of one CRD.

use serde_json::{Value, json};

use super::{check_with_crd, probe_crd, read, resource};
use crate::support::{ControlPlane, repository};

#[tokio::test]
async fn expressions_give_what_the_api_server_gives() {
    let lines = include_str!("cel_table.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let table: Vec<(&str, &str)> = lines.map(|line| line.split_once(' ').unwrap()).collect();
    let [mut schema, spec] = read([repository("tests/cluster/check/cel_table.yaml")]).try_into().unwrap();
    let rule =
        |(row, (_, source)): (usize, &(&str, &str))| json!({"rule": source.trim(), "message": format!("<{row}>")});
    schema["x-kubernetes-validations"] = table.iter().enumerate().map(rule).collect();
    let crd = probe_crd("cel.check.test", schema);
    let object = json!({"apiVersion": "cel.check.test/v1", "kind": "Probe", "metadata": {"name": "a"}, "spec": spec});

    let plane = ControlPlane::shared();
    plane.install_crd(&crd).await;
    let refusal = resource(plane, &crd).dry_run().create(&object).await.unwrap_err();
    let result = check_with_crd(&crd, &[object], &[]).remove(0);

    let mut wrong = Vec::new();
    for (row, (expected, source)) in table.iter().enumerate() {
        for (who, causes) in [("the API server", &refusal.body["details"]["causes"]), ("check", &result["findings"])] {
            let (outcome, message) = outcome(causes, row);
            wrong.extend((outcome != *expected).then(|| format!("{who} gives {outcome} for {source} {message}")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(result["findings"].as_array().unwrap().iter().all(|finding| finding["severity"] == "error"), "{result:#}");
    println!("{} rows agree", table.len());
}

fn outcome(causes: &Value, row: usize) -> (&'static str, &str) {
    let mut messages = causes.as_array().unwrap().iter().filter_map(|cause| cause["message"].as_str());
    match messages.find(|message| message.ends_with(&format!("<{row}>"))) {
        None => ("true", ""),
        Some(message) if message.contains(" rule: <") => ("error", message),
        Some(message) => ("false", message),
    }
}
