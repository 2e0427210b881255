//! The cluster under test, which one test at a time has to itself.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::{Mutex, MutexGuard};

use crate::manual;
use crate::support::{
    HELLO_CRD, Output, Resource, Traffic, client_for, eventually, hello_object, old_fixture, pinned, program,
    repository, run,
};

/// On every namespace that the tests make.
const OURS: &str = "crdhook.dev/e2e=true";
const SYSTEM_NAMESPACES: [&str; 3] = ["hello-system", "elsewhere", "crdhook-system"];

pub struct Cluster {
    pub client: kube::Client,
    /// A fresh one, for the test's objects.
    pub namespace: String,
    /// Where commands run: it has a copy of the charts, and the programs under the names that the docs use.
    pub folder: TempDir,
    pub kubeconfig: PathBuf,
    _turn: MutexGuard<'static, ()>,
}

impl Cluster {
    /// Waits for its turn and clears away whatever an earlier test left. `helm` is `helm3` or `helm4`.
    pub async fn take(helm: &str) -> Self {
        static TURN: Mutex<()> = Mutex::const_new(());
        let turn = TURN.lock().await;
        let kubeconfig = std::env::var_os("KUBECONFIG").expect("KUBECONFIG must name a cluster to throw away");
        let kubeconfig = std::fs::canonicalize(kubeconfig).expect("KUBECONFIG must be one file");
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("bin")).unwrap();
        for (name, path) in
            [("helm", pinned(helm)), ("kubectl", pinned("kubectl")), ("hello-webhook", program("hello-webhook"))]
        {
            symlink(path, folder.path().join("bin").join(name)).unwrap();
        }
        run(Command::new("cp").arg("-R").arg(repository("charts")).arg(folder.path()), "").success();

        let mut cluster =
            Self { client: client_for(&kubeconfig), namespace: String::new(), folder, kubeconfig, _turn: turn };
        let has_run_before = !cluster.sh(&format!("kubectl get namespaces -l {OURS} -o name")).is_empty();
        let in_use = cluster.sh(&format!(
            "kubectl get --ignore-not-found -o name crd/{HELLO_CRD} namespace/{}",
            SYSTEM_NAMESPACES.join(" namespace/")
        ));
        assert!(has_run_before || in_use.is_empty(), "these tests would destroy {in_use}; use an empty cluster");
        cluster.clear().await;
        for name in SYSTEM_NAMESPACES {
            cluster.make_namespace(name).await;
        }
        cluster.namespace = format!("e2e-{}", std::time::UNIX_EPOCH.elapsed().unwrap().as_secs());
        cluster.make_namespace(&cluster.namespace).await;
        cluster
    }

    /// Runs a script that must succeed, and gives its output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = self.try_sh(script);
        assert_eq!(output.code, 0, "{script}\n{}\n{}", output.stdout, output.stderr);
        output.stdout
    }

    pub fn try_sh(&self, script: &str) -> Output {
        let image = std::env::var("IMG").expect("IMG must name the image, as REPOSITORY:TAG");
        let (repository, tag) = image.rsplit_once(':').expect("IMG must be REPOSITORY:TAG");
        let mut bash = Command::new("bash");
        bash.args(["-euo", "pipefail", "-c", script]).current_dir(&self.folder);
        bash.env("PATH", format!("{}/bin:{}", self.folder.path().display(), std::env::var("PATH").unwrap()));
        bash.env("KUBECONFIG", &self.kubeconfig).env("REPOSITORY", repository).env("TAG", tag);
        run(bash.env("IMAGE", format!("--set image.repository={repository} --set-string image.tag={tag}")), "")
    }

    /// Runs the commands under a heading of the docs.
    #[track_caller]
    pub fn follow(&self, page: &str, heading: &str) -> String {
        let start = Instant::now();
        let output = self.sh(&manual::steps(page, heading));
        println!("{heading}: {:.0} s", start.elapsed().as_secs_f64());
        output
    }

    pub fn install(&self, options: &str) {
        self.sh(&format!("helm install hello charts/hello -n hello-system --wait $IMAGE {options}"));
    }

    pub fn upgrade(&self, options: &str) {
        self.sh(&format!("helm upgrade hello charts/hello -n hello-system --reuse-values --wait {options}"));
    }

    pub fn resource(&self, api_version: &str, plural: &str) -> Resource {
        Resource::new(self.client.clone(), api_version, plural)
    }

    pub fn crds(&self) -> Resource {
        self.resource("apiextensions.k8s.io/v1", "customresourcedefinitions")
    }

    pub fn hellos(&self, version: &str) -> Resource {
        self.resource(&format!("examples.com/{version}"), "hellos").namespace(&self.namespace)
    }

    pub async fn traffic(&self) -> Traffic {
        Traffic::start(&self.kubeconfig, &self.namespace).await
    }

    /// Installs the v1alpha1-only CRD as its users did, with one object in it.
    pub async fn install_old_crd(&self) {
        self.sh(&format!("kubectl apply -f {}", repository("tests/fixtures/v1alpha1/crd.yaml").display()));
        eventually("the old CRD", async || self.hellos("v1alpha1").create(&old_fixture("hello")).await).await;
    }

    /// With no second try: both versions take an object and default it, and a bad one is denied.
    pub async fn assert_works_at_once(&self) {
        for version in ["v1alpha1", "v1"] {
            let made = self.hellos(version).dry_run().create(&hello_object(version, "first", json!({}))).await.unwrap();
            assert!(made["spec"].to_string().contains("Hello, world!"), "not defaulted: {made}");
        }
        let bad = hello_object("v1", "bad", json!({"template": {"image": "not-allowed"}}));
        assert_eq!(self.hellos("v1").create(&bad).await.unwrap_err().fields(), ["spec.template.image"]);
    }

    /// The name, uid and spec of each of the test's Hellos, read in both versions.
    pub async fn inventory(&self) -> Vec<Value> {
        let mut all = self.hellos("v1").list().await.unwrap();
        all.extend(self.hellos("v1alpha1").list().await.unwrap());
        Vec::from_iter(
            all.iter().map(|hello| json!([hello["metadata"]["name"], hello["metadata"]["uid"], hello["spec"]])),
        )
    }

    /// The webhook's pods, once there are that many and none is on its way in or out.
    pub async fn settled_pods(&self, namespace: &str, count: usize) -> Vec<String> {
        let pods = self.resource("v1", "pods").namespace(namespace);
        let pods = pods.param("labelSelector", "app.kubernetes.io/component=webhook");
        eventually(&format!("{count} webhook pods"), async || {
            let all = pods.list().await.unwrap();
            let is_steady = |pod: &Value| {
                pod["metadata"]["deletionTimestamp"].is_null() && pod["status"]["containerStatuses"][0]["ready"] == true
            };
            let names = Vec::from_iter(all.iter().map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned()));
            if all.len() == count && all.iter().all(is_steady) { Ok(names) } else { Err(names) }
        })
        .await
    }

    /// Every namespace enforces the restricted level, which so holds for all our pods and the echo pods.
    async fn make_namespace(&self, name: &str) {
        let labels = json!({"crdhook.dev/e2e": "true", "pod-security.kubernetes.io/enforce": "restricted"});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}});
        self.resource("v1", "namespaces").force().apply(&namespace).await.unwrap();
    }

    async fn clear(&self) {
        let chart = "'app.kubernetes.io/name in (hello, crdhook)'";
        self.sh(&format!(
            "kubectl delete -l {chart} mutatingwebhookconfigurations,validatingwebhookconfigurations,clusterrolebindings,clusterroles
             for namespace in {}; do
               kubectl -n $namespace delete --all --wait=false \
                 deployments,jobs,services,secrets,configmaps,roles,rolebindings,poddisruptionbudgets
               kubectl -n $namespace delete -l {chart} serviceaccounts
             done",
            SYSTEM_NAMESPACES.join(" ")
        ));
        self.sh(&format!("kubectl delete -l {chart} validatingadmissionpolicies,validatingadmissionpolicybindings"));
        for crd in self.crds().list().await.unwrap() {
            let service = &crd["spec"]["conversion"]["webhook"]["clientConfig"]["service"];
            let name = crd["metadata"]["name"].as_str().unwrap();
            let is_stand_in = crd["metadata"]["labels"]["crdhook.dev/e2e"] == "true";
            if name == HELLO_CRD || is_stand_in || service["namespace"] == "crdhook-system" {
                let no_webhook = json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}});
                eventually("the policy to lapse", async || self.crds().patch(name, &no_webhook).await).await;
                self.sh(&format!("kubectl delete crd {name}"));
            }
        }
        self.sh(&format!(
            "kubectl delete namespaces --wait=false -l '{OURS},kubernetes.io/metadata.name notin ({})'
             for namespace in {}; do kubectl -n $namespace delete pods --all --now; done",
            SYSTEM_NAMESPACES.join(","),
            SYSTEM_NAMESPACES.join(" ")
        ));
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let report = format!(
                "kubectl get pods --all-namespaces
                 for namespace in {}; do kubectl -n $namespace logs -l app.kubernetes.io/name --prefix --tail=12; done",
                SYSTEM_NAMESPACES.join(" ")
            );
            eprintln!("{}", self.try_sh(&report).stdout);
        }
    }
}
