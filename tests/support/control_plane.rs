//! A real etcd and kube-apiserver, run by `hack/control-plane`.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use futures::FutureExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

use super::{Output, Resource, eventually, pinned, repository, run};

/// A control plane on loopback. It stops on drop, and also when the test binary dies.
pub struct ControlPlane {
    folder: PathBuf,
    script: Mutex<Script>,
}

struct Script {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl ControlPlane {
    /// A control plane of the caller's own. Starting one costs several seconds of CPU: share where you can.
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// [`Self::start`] with more flags for kube-apiserver.
    pub fn start_with(flags: &[&str]) -> Self {
        pinned("etcd");
        pinned("kube-apiserver");
        // Only the unique name is wanted: the script makes the folder and removes it.
        let folder = tempfile::Builder::new().prefix("control-plane-").tempdir().unwrap().path().to_owned();
        let mut child = Command::new(repository("hack/control-plane"))
            .arg(&folder)
            .args(flags)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut script = Script { replies: BufReader::new(child.stdout.take().unwrap()), child };
        script.expect_ok();
        Self { folder, script: Mutex::new(script) }
    }

    /// The one that tests share. Keep to your own namespaces and CRDs there, and never restart it.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<ControlPlane> = LazyLock::new(ControlPlane::start);
        &SHARED
    }

    /// An administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.join("kubeconfig")
    }

    /// A kubeconfig that acts as `user`, who has only the rights that the test binds to that name.
    pub fn kubeconfig_as(&self, user: &str) -> PathBuf {
        let mut config = super::yaml(&std::fs::read_to_string(self.kubeconfig()).unwrap());
        config["users"][0]["user"]["as"] = user.into();
        let file = tempfile::NamedTempFile::new_in(&self.folder).unwrap();
        std::fs::write(&file, config.to_string()).unwrap();
        file.keep().unwrap().1
    }

    pub fn etcd_url(&self) -> String {
        std::fs::read_to_string(self.folder.join("etcd-url")).unwrap().trim_end().to_owned()
    }

    /// Runs etcdctl, and returns what it prints.
    pub fn etcdctl(&self, args: &[&str]) -> String {
        let mut etcdctl = Command::new(pinned("etcdctl"));
        etcdctl.env("NO_PROXY", "127.0.0.1").args(["--endpoints", &self.etcd_url(), "--command-timeout=60s"]);
        run(etcdctl.args(args), "").success()
    }

    /// A new administrator's client on the current runtime. It never retries, so tests see every failure.
    pub fn client(&self) -> kube::Client {
        client_for(&self.kubeconfig())
    }

    /// Raw JSON requests, such as `plane.resource("apps/v1", "deployments").namespace(&namespace)`.
    pub fn resource(&self, api_version: &str, plural: &str) -> Resource {
        Resource::new(self.client(), api_version, plural)
    }

    /// A command whose `KUBECONFIG` is this control plane's.
    pub fn command(&self, program: impl Into<PathBuf>) -> Command {
        let mut command = Command::new(program.into());
        command.env("KUBECONFIG", self.kubeconfig()).env("KUBECACHEDIR", self.folder.join("kubectl-cache"));
        command.env("NO_PROXY", "127.0.0.1,localhost");
        command
    }

    pub fn kubectl(&self, args: &[&str], stdin: &str) -> Output {
        run(self.command(pinned("kubectl")).args(args), stdin)
    }

    /// Makes a namespace whose name starts with `prefix`, and returns the name.
    pub async fn namespace(&self, prefix: &str) -> String {
        let namespace = json!({"metadata": {"generateName": format!("{prefix}-")}});
        let created = self.resource("v1", "namespaces").create(&namespace).await.unwrap();
        created["metadata"]["name"].as_str().unwrap().to_owned()
    }

    /// Applies a CRD by force and waits until each of its served versions can be listed.
    pub async fn install_crd(&self, crd: &Value) {
        self.crds().force().apply(crd).await.unwrap();
        self.crd_served(crd).await;
    }

    /// Makes these pods the endpoints of a Service, in name only.
    pub async fn set_endpoints(&self, namespace: &str, service: &str, pods: &[&str]) {
        // A slice may not hold a loopback address. Nothing connects to this one.
        let endpoint = |pod| json!({"addresses": ["192.0.2.1"], "targetRef": {"kind": "Pod", "name": pod}});
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"name": service, "labels": {"kubernetes.io/service-name": service}},
            "addressType": "IPv4",
            "endpoints": Value::from_iter(pods.iter().map(endpoint)),
        });
        self.resource("discovery.k8s.io/v1", "endpointslices").namespace(namespace).apply(&slice).await.unwrap();
    }

    pub fn crds(&self) -> Resource {
        self.resource("apiextensions.k8s.io/v1", "customresourcedefinitions")
    }

    /// Deletes a CRD with its objects, and waits until it is gone.
    pub async fn delete_crd(&self, name: &str) {
        self.crds().delete(name).await.unwrap();
        eventually("the CRD to go", async || self.crds().get(name).await.map_or(Ok(()), Err)).await;
    }

    /// Waits until each served version of the CRD can be listed, and returns those versions' resources.
    pub async fn crd_served(&self, crd: &Value) -> Vec<Resource> {
        let text = |pointer| crd.pointer(pointer).and_then(Value::as_str).unwrap();
        let mut resources = Vec::new();
        for version in crd["spec"]["versions"].as_array().unwrap().iter().filter(|version| version["served"] == true) {
            let api_version = format!("{}/{}", text("/spec/group"), version["name"].as_str().unwrap());
            let resource = self.resource(&api_version, text("/spec/names/plural"));
            let first = resource.param("limit", "1");
            eventually(&format!("{api_version} to be served"), async || first.list().await).await;
            resources.push(resource);
        }
        resources
    }

    /// Adds garbage collection, namespace deletion, service accounts, Deployments and ReplicaSets, once.
    /// The collector notices CRDs that are installed later only every 30 seconds.
    pub fn start_controller_manager(&self) {
        self.order("start-controller-manager");
    }

    /// Kills the API server.
    pub fn stop_api_server(&self) {
        self.order("stop-api-server");
    }

    /// Starts the stopped API server at its old address, and waits until it is ready.
    pub fn start_api_server(&self) {
        self.order("start-api-server");
    }

    pub fn restart_api_server(&self) {
        self.stop_api_server();
        self.start_api_server();
    }

    fn order(&self, command: &str) {
        let mut script = self.script.lock().unwrap();
        writeln!(script.child.stdin.as_mut().unwrap(), "{command}").unwrap();
        script.expect_ok();
    }
}

/// [`ControlPlane::client`] for any cluster.
pub fn client_for(kubeconfig: &Path) -> kube::Client {
    let (kubeconfig, options) = (Kubeconfig::read_from(kubeconfig).unwrap(), KubeConfigOptions::default());
    let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &options).now_or_never().unwrap().unwrap();
    config.proxy_url = None;
    config.default_retry = false;
    config.try_into().unwrap()
}

impl Script {
    fn expect_ok(&mut self) {
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        assert_eq!(line, "ok\n", "the control plane failed; hack/control-plane said why above");
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        // Waiting closes the script's input, which tells it to stop everything.
        self.child.wait().ok();
    }
}
