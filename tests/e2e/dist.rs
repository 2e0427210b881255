//! With nothing but `dist/` and the image: no checkout and no cargo.

use std::process::Command;

use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::manual;
use crate::support::{
    Process, eventually, follow_tutorial, free_port, hello_object, http_get, pinned, repository, run,
};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[tokio::test]
async fn the_tutorial_runs_and_both_charts_and_the_plain_manifest_install() {
    let cluster = Cluster::take("helm4").await;
    cluster.sh(&format!("rm -r charts bin/hello-webhook; cp -R {} .", repository("dist").display()));
    let sh = |script: &str| cluster.sh(&format!("export HOME=$PWD PATH=$PWD/bin:/usr/bin:/bin\n{script}"));
    sh(&manual::steps("releases", "The programs"));
    let (home, namespace) = (cluster.folder.path(), &cluster.namespace);

    sh(&format!("kubectl apply -f crdhook-*/tutorial/crd-before.yaml\n{}", manual::steps("releases", "The charts")));
    cluster.assert_works_at_once().await;
    sh(&format!("kubectl -n {namespace} apply -f crdhook-*/tutorial/orders.yaml"));
    let databases = cluster.resource("tutorial.example.com/v1", "databases").namespace(namespace);
    assert_eq!(databases.get("orders").await.unwrap()["spec"]["disk"]["size"], "10Gi");

    sh("helm uninstall hello -n hello-system --wait");
    sh(&manual::steps("releases", "Without Helm"));
    cluster.hellos("v1alpha1").create(&hello_object("v1alpha1", "plain", json!({}))).await.unwrap();
    sh(&format!("kubectl -n {namespace} wait hello/plain --for=condition=Ready --timeout=3m"));

    let tutorial = home.join(sh("echo crdhook-*/tutorial").trim());
    follow_tutorial(&tutorial.join("README.md"), &tutorial, &home.join(".local/bin/crdhook"));
}

#[tokio::test]
async fn publishing_pushes_one_image_for_two_processors_and_the_charts() {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    let settings = json!({
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": folder.path().join("store")}},
        "http": {"addr": format!("127.0.0.1:{port}")},
    });
    std::fs::write(folder.path().join("registry.json"), settings.to_string()).unwrap();
    let _registry =
        Process::spawn(Command::new(pinned("registry")).arg("serve").arg(folder.path().join("registry.json")));
    eventually("the registry", async || http_get(port, "/v2/")).await;

    // Only one processor's programs can be built here, so both archives hold a line of text instead.
    let script = format!(
        r#"cp "$CHECKOUT"/dist/*.tgz .
           for name in hello-operator-{VERSION}-{{x86_64,aarch64}}-unknown-linux-gnu; do
             mkdir -p $name/bin && echo $name >$name/bin/hello-webhook && tar -czf $name.tar.gz $name
           done
           image=127.0.0.1:{port}/hello:1
           trap 'docker rmi $image-amd64 $image-arm64 >&2' EXIT
           DIST=$PWD "$CHECKOUT/hack/publish" $image 127.0.0.1:{port}/charts
           "$HELM" template hello oci://127.0.0.1:{port}/charts/hello --version {VERSION} --plain-http >/dev/null"#
    );
    let mut bash = Command::new("bash");
    bash.current_dir(&folder).env("CHECKOUT", repository("")).env("HELM", pinned("helm4"));
    let digest = run(bash.args(["-euc", &script]), "").success();
    let (_, list) = http_get(port, &format!("/v2/hello/manifests/{}", digest.trim())).unwrap();
    let list: Value = serde_json::from_str(&list).unwrap();
    let processors = list["manifests"].as_array().unwrap().iter().map(|image| &image["platform"]["architecture"]);
    assert_eq!(Vec::from_iter(processors), ["amd64", "arm64"]);
}
