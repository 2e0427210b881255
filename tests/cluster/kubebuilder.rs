//! docs/kubebuilder.md, in a project of that layout. A `crdhook serve` that registers nothing plays the Go manager.

use std::fs;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use crate::rules::tutorial;
use crate::support::{ControlPlane, Process, follow_tutorial, free_port, program, repository, run, tls_files, yaml};

#[tokio::test(flavor = "multi_thread")]
async fn the_page_works_as_written() {
    let (plane, project, group) = (ControlPlane::shared(), tempfile::tempdir().unwrap(), "kubebuilder.example.com");
    let (port, probe_port, tls) = (free_port(), free_port(), tls_files("127.0.0.1"));
    let page = fs::read_to_string(repository("docs/kubebuilder.md")).unwrap().replace("9443", &port.to_string());
    let files = [
        ("page.md", page),
        ("config/crd/bases/databases.yaml", tutorial("crd.yaml", group)),
        ("config/crd/kustomization.yaml", "resources: [bases/databases.yaml]\n".into()),
        ("config/samples/orders.yaml", tutorial("orders.yaml", group)),
        ("rules.yaml", tutorial("rules.yaml", group).replace("crd: crd.yaml\n\n", "")),
    ];
    for (name, text) in files.iter().chain(&tls) {
        let path = project.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let release =
        "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a && git tag v1.0.0";
    run(Command::new("sh").args(["-c", release]).current_dir(&project), "").success();

    let mut manager = Command::new(program("crdhook"));
    manager.current_dir(&project).args([
        "serve",
        "--rules=rules.yaml",
        "--crd=config/crd/bases",
        "--webhook-cert-path=.",
    ]);
    manager.args([format!("--webhook-port={port}"), format!("--health-probe-bind-address=127.0.0.1:{probe_port}")]);
    let mut manager = Process::spawn(manager.arg("--metrics-bind-address=0"));
    manager.ready(probe_port).await;
    let mut crd = yaml(&tutorial("crd.yaml", group));
    let client = json!({"url": format!("https://127.0.0.1:{port}/convert"), "caBundle": STANDARD.encode(&tls[0].1)});
    crd["spec"]["conversion"] =
        json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}});
    plane.install_crd(&crd).await;
    let old = plane.resource(&format!("{group}/v1alpha1"), "databases").namespace("default");
    old.create(&yaml(&tutorial("orders.yaml", group))).await.unwrap();

    tokio::task::block_in_place(|| {
        follow_tutorial(&project.path().join("page.md"), project.path(), &program("crdhook"))
    });
    let name = format!("databases.{group}");
    let served = plane.crds().get(&name).await.unwrap();
    assert_ne!(served["spec"]["conversion"]["webhook"]["clientConfig"]["url"], client["url"]);
    // The page's server has stopped, and the shared control plane must not be left calling it.
    plane.crds().force().apply(&crd).await.unwrap();
    plane.delete_crd(&name).await;
}
