//! Upgrading a CRD that is someone else's, with no rules and no files.

mod diff;
mod doctor;
mod helm;
mod kills;
mod migrate;

use std::process::Command;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{ControlPlane, Output, Resource, Things, eventually, foreign_webhook, pinned, program, run};

/// Apart from the shared one, since these commands go through the whole cluster.
static PLANE: LazyLock<ControlPlane> = LazyLock::new(ControlPlane::start);

/// The versions of a CRD with no webhook, before and after its upgrade.
const OLD: [&str; 2] = ["v1: size note STORED", "v2: size note"];
const NEW: [&str; 2] = ["v1: size note", "v2: size note STORED"];
const UNSERVED: [&str; 2] = ["v1: size note UNSERVED", "v2: size note STORED"];
/// Those of one whose webhook renames `note` to `remark`.
const RENAMING: [&str; 2] = ["v1: size note", "v2: size remark STORED"];

/// A CRD `things.<name>.example.com`, with a namespace and a Helm chart.
struct Theirs {
    files: Things,
    namespace: String,
    chart: TempDir,
    conversion: Value,
}

impl Theirs {
    async fn new(name: &str, versions: &[&str]) -> Self {
        Self::converted_by(json!({"strategy": "None"}), name, versions).await
    }

    /// Its webhook renames `note` to `remark`, and writes out a zero size as Go would.
    async fn with_webhook(name: &str, versions: &[&str]) -> Self {
        let (url, ca) = foreign_webhook(|mut object, to| {
            let [from, into] = if to.as_str()?.ends_with("v2") { ["note", "remark"] } else { ["remark", "note"] };
            let text = object["spec"][from].take();
            object["spec"] = json!({"size": object["spec"]["size"].as_i64().unwrap_or(0)});
            if text.is_string() {
                object["spec"][into] = text;
            }
            object["apiVersion"] = to.clone();
            Some(object)
        });
        Self::converted_by(webhook_at(json!({"url": url, "caBundle": STANDARD.encode(ca)})), name, versions).await
    }

    async fn converted_by(conversion: Value, name: &str, versions: &[&str]) -> Self {
        let (files, namespace) = (Things::new(&format!("{name}.example.com")), PLANE.namespace(name).await);
        let theirs = Self { files, namespace, chart: tempfile::tempdir().unwrap(), conversion };
        theirs.install(versions).await;
        theirs
    }

    /// Writes the next release's file.
    fn define(&self, versions: &[&str]) -> Value {
        let mut crd = self.files.define(versions, json!({}));
        crd["spec"]["conversion"] = self.conversion.clone();
        self.files.write_crd(crd)
    }

    /// Returns once requests meet the new CRD. Its printer column shows that, since one handler serves all its versions.
    async fn install(&self, versions: &[&str]) {
        let (mut crd, column) = (self.define(versions), versions.join(" "));
        for version in crd["spec"]["versions"].as_array_mut().unwrap() {
            version["additionalPrinterColumns"] = json!([{"name": column, "type": "string", "jsonPath": ".kind"}]);
        }
        PLANE.crds().force().apply(&crd).await.unwrap();
        let served = versions.iter().rfind(|version| !version.contains("UNSERVED")).unwrap().split(':').next().unwrap();
        let path = format!("/apis/{}/{served}/namespaces/none/things", self.files.group);
        eventually("the new CRD to be served", async || {
            let request = http::Request::get(&path).header("accept", "application/json;as=Table;g=meta.k8s.io;v=v1");
            let table = PLANE.client().request_text(request.body(Vec::new()).unwrap()).await;
            if table.as_ref().is_ok_and(|table| table.contains(&column)) { Ok(()) } else { Err(table) }
        })
        .await;
    }

    fn at(&self, version: &str) -> Resource {
        PLANE.resource(&format!("{}/{version}", self.files.group), "things").namespace(&self.namespace)
    }

    /// Applies the object `a`, and gives its spec.
    async fn apply(&self, version: &str, manager: &str, spec: Value) -> Value {
        self.at(version).manager(manager).apply(&self.files.object(version, "a", spec)).await.unwrap()["spec"].take()
    }

    async fn stored_versions(&self) -> Value {
        PLANE.crds().get(&self.files.name()).await.unwrap()["status"]["storedVersions"].take()
    }

    fn command(&self, args: &str) -> Command {
        let mut command = PLANE.command(program("crdhook"));
        command.args(args.split(' ')).arg(format!("--only={}", self.files.name()));
        command
    }

    fn crdhook(&self, args: &str) -> Output {
        run(&mut self.command(args), "")
    }

    fn diff(&self) -> Output {
        run(PLANE.command(program("crdhook")).args(["diff", "--cluster"]).arg(self.files.crd_file()), "")
    }

    /// `helm` is `helm3` or `helm4`, then the driver.
    fn helm(&self, [helm, driver]: [&str; 2], args: &str) -> Output {
        let mut command = PLANE.command(pinned(helm));
        command.env("HELM_DRIVER", driver).current_dir(&self.chart);
        run(command.args(args.split(' ')).args(["--namespace", &self.namespace]), "")
    }

    /// Installs or upgrades the release `app`, which has the object `b` and a Secret.
    fn release(&self, helm: [&str; 2], version: &str, spec: Value) -> Output {
        let (chart, object) = (self.chart.path(), self.files.object(version, "b", spec));
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "b"}, "stringData": {"key": PASSWORD}});
        std::fs::create_dir_all(chart.join("templates")).unwrap();
        std::fs::write(chart.join("Chart.yaml"), "apiVersion: v2\nname: app\nversion: 1.0.0\n").unwrap();
        std::fs::write(chart.join("templates/all.yaml"), format!("{object:#}\n---\n{secret:#}\n")).unwrap();
        self.helm(helm, "upgrade --install app . --disable-openapi-validation")
    }

    /// A ConfigMap that `a` owns, applied by `operator`.
    async fn make_dependent(&self, version: &str) -> Resource {
        let owner = self.at(version).get("a").await.unwrap();
        let reference =
            json!({"apiVersion": owner["apiVersion"], "kind": "Thing", "name": "a", "uid": owner["metadata"]["uid"]});
        let maps = PLANE.resource("v1", "configmaps").namespace(&self.namespace).manager("operator");
        let metadata = json!({"name": "child", "ownerReferences": [reference]});
        maps.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})).await.unwrap();
        maps
    }
}

const PASSWORD: &str = "correct-horse";

fn webhook_at(config: Value) -> Value {
    json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": config}})
}

/// Checks the exit status, and that the output has each of the texts and no password.
#[track_caller]
fn says(output: Output, code: i32, texts: &[&str]) -> String {
    let said = output.stdout + &output.stderr;
    assert!(output.code == code && texts.iter().all(|text| said.contains(text)), "status {}:\n{said}", output.code);
    assert!(!said.contains(PASSWORD), "{said}");
    said
}

/// Each entry of `managedFields`, as its manager, operation and version.
fn managers(object: &Value) -> Vec<String> {
    let entry = |entry: &Value| {
        let [manager, operation, version] =
            ["manager", "operation", "apiVersion"].map(|key| entry[key].as_str().unwrap());
        format!("{manager} {operation} {}", version.rsplit('/').next().unwrap())
    };
    let mut all = Vec::from_iter(object["metadata"]["managedFields"].as_array().into_iter().flatten().map(entry));
    all.sort();
    all
}
