//! One CRD through several releases of its files, beside other programs, and out of a version.

mod crossing;
mod embedding;
mod lagging;
mod live_crd;
mod neighbours;
mod objects;
mod policy;
mod retirement;
mod rollouts;
mod trial;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{
    ControlPlane, Output, Process, Reply, Resource, Things, becomes, eventually, free_port, http_get, moving, program,
    run,
};

const REVISION: &str = "crdhook.dev/schema-revision";
const DROPPED: &str = "crdhook.dev/dropped-fields";

/// A CRD of the test's own, with `crdhook` to serve it.
struct Installation<'a> {
    plane: &'a ControlPlane,
    things: Things,
    port: u16,
    probes: u16,
}

impl<'a> Installation<'a> {
    fn new(plane: &'a ControlPlane, name: &str) -> Self {
        Self { plane, things: Things::new(&format!("{name}.example.com")), port: free_port(), probes: free_port() }
    }

    fn crdhook(&self, args: &[&str]) -> Command {
        let mut command = self.plane.command(program("crdhook"));
        command.args(args).arg("--rules").arg(self.things.rules_file());
        command
    }

    fn run(&self, args: &[&str]) -> Output {
        run(&mut self.crdhook(args), "")
    }

    /// Starts `serve --url`, which may or may not turn ready.
    fn start(&self, flags: &[&str]) -> Process {
        let url = format!("--url=https://127.0.0.1:{}", self.port);
        let probes = format!("--health-probe-bind-address={}", self.probes);
        Process::spawn(self.crdhook(&["serve", &url, &probes]).args(flags))
    }

    async fn serve(&self, flags: &[&str]) -> Process {
        let mut process = self.start(flags);
        process.ready(self.probes).await;
        process
    }

    /// Writes the files of a release with this revision. Each of `moves` is a field of v1 and its name in v2.
    fn release(&self, revision: u32, versions: &[&str], moves: &[(&str, &str)]) -> Value {
        let rule = |(from, to): &(&str, &str)| moving(from, to);
        let conversions = json!([{"from": "v1", "to": "v2", "rules": Value::from_iter(moves.iter().map(rule))}]);
        let rules = if moves.is_empty() { json!({}) } else { json!({"conversions": conversions}) };
        let mut crd = self.things.define(versions, rules);
        crd["metadata"]["annotations"] = json!({REVISION: revision.to_string()});
        self.things.write_crd(crd)
    }

    /// Starts `serve --url`, which must say in these words why it stays unready.
    async fn stays_unready(&self, flags: &[&str], words: &str) -> Process {
        let process = self.start(flags);
        logs(&process, words).await;
        assert!(process.log().contains("staying unready") && !self.is_ready(), "{}", process.log());
        process
    }

    async fn shows(&self, version: &str, name: &str, spec: Value) {
        becomes(Some(spec), async || Some(self.version(version).get(name).await.ok()?["spec"].take())).await;
    }

    fn is_ready(&self) -> bool {
        http_get(self.probes, "/readyz").unwrap().0 == 200
    }

    fn version(&self, version: &str) -> Resource {
        self.plane.resource(&format!("{}/{version}", self.things.group), "things").namespace("default")
    }

    /// Applies an object, as soon as the API server has caught up with the webhook.
    async fn apply(&self, version: &str, name: &str, spec: Value) -> Value {
        let thing = self.things.object(version, name, spec);
        eventually("an apply", async || self.version(version).apply(&thing).await).await
    }

    async fn try_create(&self, version: &str, spec: Value) -> Result<Value, Reply> {
        self.version(version).dry_run().create(&self.things.object(version, "tried", spec)).await
    }

    /// Waits until creating such an object is refused in these words.
    async fn refuses(&self, version: &str, spec: Value, words: &str) {
        eventually(words, async || match self.try_create(version, spec.clone()).await {
            Err(reply) if reply.code < 500 && reply.message().contains(words) => Ok(()),
            other => Err(other),
        })
        .await;
    }

    async fn crd(&self) -> Value {
        self.plane.crds().get(&self.things.name()).await.unwrap()
    }

    fn configurations(&self, role: &str) -> Resource {
        self.plane.resource("admissionregistration.k8s.io/v1", &format!("{role}webhookconfigurations"))
    }

    #[track_caller]
    fn doctor_says(&self, code: i32, words: &str) {
        let said = self.run(&["doctor"]);
        assert!(said.code == code && said.stdout.contains(words), "{}{}", said.stdout, said.stderr);
    }
}

fn at_most_10(version: &str) -> Value {
    json!({"validations": {version: [{"field": "spec.size", "rule": "self <= 10", "message": "at most 10"}]}})
}

async fn logs(process: &Process, words: &str) {
    eventually(words, async || Some(process.log()).filter(|log| !log.contains(words)).map_or(Ok(()), Err)).await;
}
