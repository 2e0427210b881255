//! A small CRD behind `crdhook serve`, with one namespace to write in.

use serde_json::{Value, json};

use super::{ControlPlane, Definition, Output, Reply, Resource, Serving, Things, program, run, uninstall};

pub struct Served {
    pub plane: &'static ControlPlane,
    pub files: Things,
    pub namespace: String,
    pub serving: Option<Serving>,
}

impl Served {
    /// Writes the files, and neither installs nor serves them yet.
    pub async fn new(definition: &Definition) -> Self {
        let (plane, files) = (ControlPlane::shared(), Things::new(definition.crd["spec"]["group"].as_str().unwrap()));
        let served = Self { plane, files, namespace: plane.namespace("things").await, serving: None };
        served.write(definition);
        served
    }

    pub async fn start(definition: &Definition) -> Self {
        let mut served = Self::new(definition).await;
        served.serve(&[]).await;
        served
    }

    pub fn write(&self, definition: &Definition) {
        self.files.write(definition);
    }

    pub async fn serve(&mut self, flags: &[&str]) {
        let rules = format!("--rules={}", self.files.rules_file().display());
        self.serving = Some(Serving::start(self.plane, program("crdhook"), &[&[rules.as_str()], flags].concat()).await);
    }

    /// Replaces the server with one that has these files.
    pub async fn release(&mut self, definition: &Definition) {
        self.serving.as_mut().unwrap().process.kill();
        self.write(definition);
        self.serving.as_mut().unwrap().restart(self.plane).await;
    }

    pub fn crdhook(&self, args: &[&str]) -> Output {
        run(self.plane.command(program("crdhook")).args(args).arg("--rules").arg(self.files.rules_file()), "")
    }

    pub fn at(&self, version: &str) -> Resource {
        self.plane.resource(&format!("{}/{version}", self.files.group), "things").namespace(&self.namespace)
    }

    /// The object `a` with this spec.
    pub fn object(&self, version: &str, spec: Value) -> Value {
        self.files.object(version, "a", spec)
    }

    pub async fn create(&self, version: &str, spec: Value) -> Value {
        self.at(version).create(&self.object(version, spec)).await.unwrap()
    }

    pub async fn apply(&self, version: &str, manager: &str, spec: Value) -> Result<Value, Reply> {
        self.at(version).manager(manager).apply(&self.object(version, spec)).await
    }

    pub async fn label(&self, version: &str) {
        self.at(version).manager("other").patch("a", &json!({"metadata": {"labels": {version: "yes"}}})).await.unwrap();
    }

    pub async fn get(&self, version: &str) -> Value {
        self.at(version).get("a").await.unwrap()
    }

    pub async fn spec(&self, version: &str) -> Value {
        self.get(version).await["spec"].take()
    }

    pub async fn uninstall(self) {
        uninstall(self.plane, self.serving, &self.files.name()).await;
    }
}
