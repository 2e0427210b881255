//! `hello-controller` with the real Deployment, ReplicaSet and garbage controllers. The tests play the kubelet.

mod lifecycle;
mod objects;
mod refusals;
mod restore;

use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::support::{ControlPlane, Controller, Resource, Serving, eventually, hello, program};

/// A namespace at the restricted Pod Security level, and requests into it.
struct Space {
    name: String,
    hellos: Resource,
    config_maps: Resource,
    deployments: Resource,
    services: Resource,
    pods: Resource,
    events: Resource,
}

/// The control plane that these tests share. Its webhook allows any image; its controller only `allowed/*`.
async fn operator() -> &'static ControlPlane {
    static OPERATOR: OnceCell<(ControlPlane, Serving, Controller)> = OnceCell::const_new();
    let start = async || {
        let plane = ControlPlane::start();
        let policy = |images| ["--allowed-pod-annotation=example.com/*", "--allowed-service-type=NodePort", images];
        let webhook = Serving::start(&plane, program("hello-webhook"), &policy("--allowed-image=*")).await;
        let mut controller = Controller::start(&plane, &policy("--allowed-image=allowed/*")).await;
        plane.start_controller_manager();
        controller.ready().await;
        (plane, webhook, controller)
    };
    &OPERATOR.get_or_init(start).await.0
}

impl Space {
    async fn new(plane: &ControlPlane) -> Self {
        let name = plane.namespace("controller").await;
        let level = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
        plane.resource("v1", "namespaces").patch(&name, &level).await.unwrap();
        let client = plane.client();
        let resource = |version, plural| Resource::new(client.clone(), version, plural).namespace(&name);
        Self {
            hellos: resource("examples.com/v1", "hellos"),
            config_maps: resource("v1", "configmaps"),
            deployments: resource("apps/v1", "deployments"),
            services: resource("v1", "services"),
            pods: resource("v1", "pods"),
            events: resource("events.k8s.io/v1", "events"),
            name,
        }
    }

    /// Creates a Hello and brings it to Ready.
    async fn serving(&self, name: &str, spec: Value) -> Value {
        self.hellos.create(&hello(name, spec)).await.unwrap();
        self.run_until_ready(name).await
    }

    async fn edit(&self, name: &str, spec: Value) {
        self.hellos.patch(name, &json!({"spec": spec})).await.unwrap();
    }

    /// Reports every pod as ready, as a kubelet would, until the Hello is.
    async fn run_until_ready(&self, name: &str) -> Value {
        let running = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
        eventually("the Hello to be Ready", async || {
            for pod in self.pods.param("fieldSelector", "status.phase=Pending").list().await.unwrap() {
                // It may have been deleted meanwhile.
                self.pods.subresource("status").patch(name_of(&pod), &running).await.ok();
            }
            self.state(name, "Ready").await
        })
        .await
    }

    /// Waits until the condition is true for this reason, and returns its message.
    async fn becomes(&self, name: &str, kind: &str, reason: &str) -> String {
        eventually(reason, async || {
            let hello = self.state(name, kind).await?;
            let condition = condition(&hello, kind);
            if condition["reason"] == reason {
                Ok(condition["message"].as_str().unwrap().to_owned())
            } else {
                Err(hello)
            }
        })
        .await
    }

    /// The Hello, if its status is up to date and that condition is true.
    async fn state(&self, name: &str, kind: &str) -> Result<Value, Value> {
        let mut hello = self.hellos.get(name).await.unwrap();
        hello["metadata"]["managedFields"].take();
        let current = hello["status"]["observedGeneration"] == hello["metadata"]["generation"];
        if current && condition(&hello, kind)["status"] == "True" { Ok(hello) } else { Err(hello) }
    }
}

fn condition<'a>(hello: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = hello["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

async fn names(resource: &Resource) -> Vec<String> {
    resource.list().await.unwrap().iter().map(|object| name_of(object).to_owned()).collect()
}

/// Waits until the object has this value at that JSON pointer; null stands for absent.
async fn shows(resource: &Resource, name: &str, pointer: &str, expected: &Value) {
    eventually(&format!("{pointer} of {name} to be {expected}"), async || {
        let object = resource.get(name).await.map_err(|reply| reply.body)?;
        let found = object.pointer(pointer).cloned().unwrap_or_default();
        if found == *expected { Ok(()) } else { Err(found) }
    })
    .await;
}

async fn has_count(resource: &Resource, count: usize) -> Vec<String> {
    eventually(&format!("{count} objects"), async || {
        let names = names(resource).await;
        if names.len() == count { Ok(names) } else { Err(names) }
    })
    .await
}
