//! A running `hello-controller`, with only the rights that its documentation lists.

use std::process::Command;

use serde_json::{Value, json};

use super::{ControlPlane, Process, free_port, http_get, program};

pub const ECHO_IMAGE: &str = "example.com/echo:1";
/// The user that the controller acts as.
pub const CONTROLLER_USER: &str = "hello-controller";

pub struct Controller {
    pub process: Process,
    pub probe_port: u16,
    metrics_port: u16,
    command: Command,
}

impl Controller {
    /// Starts one, and does not wait for it.
    pub async fn start(plane: &ControlPlane, args: &[&str]) -> Self {
        grant_rights(plane).await;
        let (probe_port, metrics_port) = (free_port(), free_port());
        let mut command = plane.command(program("hello-controller"));
        command.arg("--kubeconfig").arg(plane.kubeconfig_as(CONTROLLER_USER)).args(["--echo-image", ECHO_IMAGE]);
        command.args(["--health-probe-bind-address", &format!("127.0.0.1:{probe_port}")]);
        command.args(["--metrics-bind-address", &format!("127.0.0.1:{metrics_port}")]).args(args);
        Self { process: Process::spawn(&mut command), probe_port, metrics_port, command }
    }

    pub async fn ready(&mut self) {
        self.process.ready(self.probe_port).await;
    }

    /// Kills it if it still runs, and starts it again.
    pub fn restart(&mut self) {
        self.process.kill();
        self.process = Process::spawn(&mut self.command);
    }

    /// The sum of the samples whose lines start so, or `None` while it does not answer.
    pub fn metric(&self, prefix: &str) -> Option<f64> {
        let (_, text) = http_get(self.metrics_port, "/metrics").ok()?;
        let samples = text.lines().filter(|line| line.starts_with(prefix));
        samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).reduce(|sum, value| sum + value)
    }

    pub fn passes(&self) -> f64 {
        self.metric("controller_runtime_reconcile_total{").unwrap_or_default()
    }

    pub fn leads(&self) -> bool {
        self.metric("leader_election_master_status{") == Some(1.0)
    }
}

/// A v1 Hello.
pub fn hello(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "examples.com/v1", "kind": "Hello", "metadata": {"name": name}, "spec": spec})
}

async fn grant_rights(plane: &ControlPlane) {
    let rule = |group, resources: &[&str], verbs: &[&str]| json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
    let everywhere = json!([
        rule("examples.com", &["hellos"], &["list", "watch"]),
        rule("examples.com", &["hellos/status"], &["patch"]),
        rule("examples.com", &["hellos/finalizers"], &["update"]),
        rule("", &["configmaps", "services"], &["get", "list", "watch", "create", "patch", "delete"]),
        rule("apps", &["deployments"], &["get", "list", "watch", "create", "patch", "delete"]),
        rule("", &["pods"], &["list", "patch"]),
        rule("events.k8s.io", &["events"], &["create"]),
    ]);
    let at_home = json!([
        rule("examples.com", &["hellos"], &["create"]),
        rule("coordination.k8s.io", &["leases"], &["get", "create", "update"]),
    ]);
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    for (kind, rules) in [("ClusterRole", everywhere), ("Role", at_home)] {
        let metadata = json!({"name": CONTROLLER_USER});
        let role = json!({"apiVersion": RBAC, "kind": kind, "metadata": metadata, "rules": rules});
        let binding = json!({
            "apiVersion": RBAC,
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": CONTROLLER_USER},
            "subjects": [{"kind": "User", "name": CONTROLLER_USER}],
        });
        for object in [role, binding] {
            let resource = plane.resource(RBAC, &format!("{}s", object["kind"].as_str().unwrap().to_lowercase()));
            let resource = if kind == "Role" { resource.namespace("default") } else { resource };
            resource.apply(&object).await.unwrap();
        }
    }
}
