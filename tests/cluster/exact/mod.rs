//! No write through any version is silently wrong, on CRDs unlike Hello, behind a real API server.

mod agreement;
mod shared_fields;
mod stand_ins;
mod trial;
mod typed;

use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{ControlPlane, Serving, eventually, program, repository, run, uninstall};

/// A copy of the small CRDs and their rules, in a group of its own.
struct Small {
    folder: tempfile::TempDir,
    group: String,
}

impl Small {
    /// `stored` takes the place of v2 as the stored version.
    fn new(group: &str, stored: &str) -> Self {
        let small = Self { folder: tempfile::tempdir().unwrap(), group: format!("{group}.example.com") };
        for name in ["crds.yaml", "rules.yaml", "scenarios.yaml"] {
            let mut text = std::fs::read_to_string(repository("tests/fixtures/small").join(name)).unwrap();
            if stored == "v1" {
                text = text.replace("v1, served: true, storage: false", "v1, served: true, storage: true");
                text = text.replace("v2, served: true, storage: true", "v2, served: true, storage: false");
            }
            std::fs::write(small.file(name), text.replace("small.example.com", &small.group)).unwrap();
        }
        small
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn rules(&self) -> String {
        format!("--rules={}", self.file("rules.yaml").display())
    }

    fn crdhook(&self, plane: &ControlPlane, args: &[&str]) -> Command {
        let mut command = plane.command(program("crdhook"));
        command.current_dir(self.folder.path()).args(args).arg(self.rules());
        command
    }

    async fn serve(&self, plane: &ControlPlane, flags: &[&str]) -> Serving {
        Serving::start(plane, program("crdhook"), &[&[self.rules().as_str()], flags].concat()).await
    }
}

#[test]
fn the_scenarios_hold_in_the_model() {
    let mut command = Command::new(program("crdhook"));
    command.current_dir(repository("tests/fixtures/small")).args(["test", "--rules=rules.yaml", "scenarios.yaml"]);
    assert_eq!(run(&mut command, "").success(), "scenarios: 21 passed, 0 failed\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn scenarios_and_generated_writes_are_exact_and_the_model_agrees() {
    const WRITES: usize = 25;
    let plane = ControlPlane::shared();
    for stored in ["v2", "v1"] {
        let small = Small::new(&format!("stored-{stored}"), stored);
        let serving = small.serve(plane, &[]).await;
        let report = run(&mut small.crdhook(plane, &["test", "--cluster", "scenarios.yaml"]), "").success();
        assert_eq!(report, "scenarios: 21 passed, 0 failed\n");

        let namespace = plane.namespace("exact").await;
        for webhook in crdhook::rules::load(&[small.file("rules.yaml")], &[]).unwrap() {
            let (outcome, disagreements) =
                tokio::task::block_in_place(|| agreement::verify(plane, &namespace, &webhook, WRITES, 1));
            println!("with {stored} stored: {}", outcome.summary());
            outcome.assert_passed();
            assert!(disagreements.is_empty(), "the model differs {}", disagreements.join("\nand "));
            assert!(outcome.writes * 2 > WRITES, "{outcome}");
        }
        uninstall(plane, serving, &small.group).await;
    }
}

#[tokio::test]
async fn a_loss_is_counted_and_may_be_a_warning_and_verify_cleans_up() {
    let (plane, small) = (ControlPlane::shared(), Small::new("lossy", "v2"));
    let name = format!("routers.{}", small.group);
    let routers = plane.resource(&format!("{}/v2", small.group), "routers").namespace(&plane.namespace("lossy").await);
    let router = json!({"apiVersion": routers.api_version(), "kind": "Router", "metadata": {"name": "a"}, "spec": {"hosts": ["a", "b"]}});
    let clear = json!({"spec": {"host": null}});
    let counted =
        |action| format!(r#"crdhook_lossy_writes_total{{crd="{name}",reason="Conflict",action="{action}"}} 1"#);

    let serving = small.serve(plane, &[]).await;
    routers.create(&router).await.unwrap();
    let denial = routers.version("v1").patch("a", &clear).await.unwrap_err();
    assert_eq!((denial.code, denial.fields()), (422, vec!["spec.hosts[1]"]));
    assert!(serving.metrics().contains(&counted("refused")), "{}", serving.metrics());

    // The CRD has an object now, so this is no throwaway cluster.
    let verify = ["verify", "--cluster", "--only", &name];
    let refusal = run(small.crdhook(plane, &verify).arg("--cases=5"), "");
    assert!(refusal.code == 2 && refusal.stderr.contains("--despite-objects"), "{refusal:?}");
    let done = run(small.crdhook(plane, &verify).args(["--cases=20", "--despite-objects"]), "");
    assert!(done.stderr.contains("in the context") && done.success().contains("all four laws hold"));

    let everywhere = plane.resource(routers.api_version(), "routers");
    let mut long = small.crdhook(plane, &verify);
    let child = long.args(["--cases=100000", "--despite-objects"]).stderr(Stdio::piped()).spawn().unwrap();
    let generated = eventually("verify to write", async || {
        everywhere.list().await.unwrap().into_iter().find(|object| object["metadata"]["name"] == "generated").ok_or(())
    });
    let namespace: Value = generated.await["metadata"]["namespace"].take();
    run(Command::new("kill").args(["-INT", &child.id().to_string()]), "").success();
    assert!(String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap().contains("interrupted"));
    let left = plane.resource("v1", "namespaces").get(namespace.as_str().unwrap()).await;
    assert!(left.is_err() || left.unwrap()["status"]["phase"] == "Terminating");
    assert_eq!(everywhere.list().await.unwrap().len(), 1);

    let port = serving.port.to_string();
    let address = [format!("--url={}", serving.url), format!("--webhook-port={port}")];
    drop(serving);
    let mut warning = small.crdhook(plane, &["serve", "--on-loss=warn", &address[0], &address[1]]);
    let metrics_port = crate::support::free_port();
    warning.args(["--health-probe-bind-address=0", &format!("--metrics-bind-address=127.0.0.1:{metrics_port}")]);
    let process = crate::support::Process::spawn(&mut warning);
    let admitted = eventually("the write to be admitted", async || {
        let reply =
            routers.version("v1").send(http::Method::PATCH, "a", "application/merge-patch+json", Some(&clear)).await;
        if reply.code == 200 { Ok(reply) } else { Err(reply) }
    });
    assert!(admitted.await.warnings[0].contains("would lose spec.hosts[1]"));
    assert!(crate::support::http_get(metrics_port, "/metrics").unwrap().1.contains(&counted("warned")));
    uninstall(plane, process, &small.group).await;
}
