//! A webhook program that runs beside a control plane and is called by it.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{ControlPlane, Process, eventually, free_port, http_get, program};

/// A running `PROGRAM serve --url`. Dropping it kills the program and leaves its registration behind.
pub struct Serving {
    pub process: Process,
    pub url: String,
    pub port: u16,
    pub probe_port: u16,
    pub metrics_port: u16,
    command: Command,
}

/// The shared control plane with `hello-webhook` installed under its default policy. No controller runs there.
pub async fn hello_plane() -> &'static ControlPlane {
    static WEBHOOK: OnceCell<Serving> = OnceCell::const_new();
    let plane = ControlPlane::shared();
    WEBHOOK.get_or_init(async || Serving::start(plane, program("hello-webhook"), &[]).await).await;
    plane
}

impl Serving {
    /// Runs `PROGRAM serve --url ... ARGS` on free ports, and waits until the API server calls it.
    pub async fn start(plane: &ControlPlane, program: impl AsRef<Path>, args: &[&str]) -> Self {
        let (port, probe_port, metrics_port) = (free_port(), free_port(), free_port());
        let url = format!("https://127.0.0.1:{port}");
        let mut command = plane.command(program.as_ref());
        command.args(["serve", "--url", &url, "--webhook-port", &port.to_string()]);
        command.args(["--health-probe-bind-address", &format!("127.0.0.1:{probe_port}")]);
        command.args(["--metrics-bind-address", &format!("127.0.0.1:{metrics_port}")]).args(args);
        let mut serving = Self { process: Process::spawn(&mut command), url, port, probe_port, metrics_port, command };
        serving.called_by(plane).await;
        serving
    }

    /// Kills the program if it still runs, and starts it again on the same ports.
    pub async fn restart(&mut self, plane: &ControlPlane) {
        self.process.kill();
        self.process = Process::spawn(&mut self.command);
        self.called_by(plane).await;
    }

    /// The text of `/metrics`.
    pub fn metrics(&self) -> String {
        http_get(self.metrics_port, "/metrics").unwrap().1
    }

    async fn called_by(&mut self, plane: &ControlPlane) {
        self.process.ready(self.probe_port).await;
        called_by(plane, &self.url).await;
    }
}

/// Stops a server, and then deletes the CRDs whose names end in `suffix`: a running one would install them again.
///
/// The shared control plane must be left with no CRD whose webhook is gone.
pub async fn uninstall<Server>(plane: &ControlPlane, server: Server, suffix: &str) {
    drop(server);
    let crds = plane.crds().list().await.unwrap();
    for name in crds.iter().filter_map(|crd| crd["metadata"]["name"].as_str()).filter(|name| name.ends_with(suffix)) {
        plane.delete_crd(name).await;
    }
}

/// Waits until the API server calls the webhook that has registered this URL.
pub async fn called_by(plane: &ControlPlane, url: &str) {
    let converts = |crd: &Value| {
        let registered = crd["spec"]["conversion"]["webhook"]["clientConfig"]["url"].as_str();
        registered.is_some_and(|registered| registered.starts_with(&format!("{url}/")))
    };
    for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
        configurations_loaded(plane, kind).await;
    }
    let crds = plane.crds().list().await.unwrap();
    for crd in crds.iter().filter(|crd| converts(crd)) {
        for resource in plane.crd_served(crd).await {
            let resource = if crd["spec"]["scope"] == "Namespaced" { resource.namespace("default") } else { resource };
            let kind = &crd["spec"]["names"]["kind"];
            let probe = json!({"apiVersion": resource.api_version(), "kind": kind, "metadata": {"name": "probe"}});
            // A bare object may well be invalid; only a failed call means "not yet".
            eventually("the API server to reach the webhook", async || match resource.dry_run().create(&probe).await {
                Err(reply) if !matches!(reply.code, 400 | 403 | 409 | 422) => Err(reply),
                _ => Ok(()),
            })
            .await;
        }
    }
}

/// The API server loads configurations in the order of their writing. So once a new one of ours, which
/// refuses one labelled ConfigMap, takes effect, all earlier ones have too.
async fn configurations_loaded(plane: &ControlPlane, kind: &str) {
    let name = format!("marker-{}.example.com", free_port());
    let configurations = plane.resource("admissionregistration.k8s.io/v1", &format!("{}s", kind.to_lowercase()));
    let marker = json!({
        "metadata": {"name": name},
        "webhooks": [{
            "name": name,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"service": {"namespace": "default", "name": "no-such-service"}},
            "objectSelector": {"matchLabels": {"marker": name}},
            "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}],
        }],
    });
    configurations.create(&marker).await.unwrap();
    let config_maps = plane.resource("v1", "configmaps").namespace("default").dry_run();
    let probe = json!({"metadata": {"name": "probe", "labels": {"marker": name}}});
    eventually("webhook configurations to load", async || match config_maps.create(&probe).await {
        Err(reply) if reply.message().contains(&name) => Ok(()),
        other => Err(other),
    })
    .await;
    configurations.delete(&name).await.unwrap();
}
