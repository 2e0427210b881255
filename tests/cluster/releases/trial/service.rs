//! A Service whose pods are processes on loopback. The API server follows an ExternalName, and the pods read its slice.

use std::time::Duration;

use serde_json::json;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::support::{ControlPlane, Definition, Process, Things, free_port, http_get, program};

pub struct Service {
    plane: &'static ControlPlane,
    namespace: String,
    port: u16,
    route: watch::Sender<u16>,
    started: u32,
    _relay: AbortOnDropHandle<()>,
}

pub struct Pod {
    pub process: Process,
    pub files: Things,
    name: String,
    port: u16,
    probes: u16,
}

impl Pod {
    pub fn is_ready(&self) -> bool {
        http_get(self.probes, "/readyz").is_ok_and(|(status, _)| status == 200)
    }
}

impl Service {
    pub async fn new(plane: &'static ControlPlane, namespace: &str) -> Self {
        let (port, route) = (free_port(), watch::Sender::new(0));
        let service =
            json!({"metadata": {"name": "webhook"}, "spec": {"type": "ExternalName", "externalName": "localhost"}});
        plane.resource("v1", "services").namespace(namespace).create(&service).await.unwrap();
        let (listener, routes) = (TcpListener::bind(("127.0.0.1", port)).await.unwrap(), route.clone());
        let relay = tokio::spawn(async move {
            while let Ok((mut caller, _)) = listener.accept().await {
                let mut route = routes.subscribe();
                let port = *route.borrow_and_update();
                tokio::spawn(async move {
                    let Ok(mut pod) = TcpStream::connect(("127.0.0.1", port)).await else { return };
                    [&caller, &pod].into_iter().for_each(|socket| drop(socket.set_nodelay(true)));
                    tokio::select! {
                        _ = copy_bidirectional(&mut caller, &mut pod) => {}
                        _ = route.changed() => {}
                    }
                });
            }
        });
        Self { plane, namespace: namespace.into(), port, route, started: 0, _relay: AbortOnDropHandle::new(relay) }
    }

    /// Starts a pod from a template of its own. It gets no calls yet.
    pub fn start(&mut self, definition: &Definition) -> Pod {
        let files = Things::new(definition.crd["spec"]["group"].as_str().unwrap());
        files.write(definition);
        self.started += 1;
        let (name, port, probes) = (format!("webhook-{}-aaaaa", self.started), free_port(), free_port());
        let mut command = self.plane.command(program("crdhook"));
        command.arg("serve").arg("--rules").arg(files.rules_file()).args([
            format!("--service={}/webhook:{}", self.namespace, self.port),
            format!("--webhook-bind-address=127.0.0.1:{port}"),
            format!("--health-probe-bind-address=127.0.0.1:{probes}"),
            format!("--pod-name={name}"),
        ]);
        Pod { process: Process::spawn(&mut command), files, name, port, probes }
    }

    pub async fn set_endpoints(&self, pods: &[&Pod]) {
        let names = Vec::from_iter(pods.iter().map(|pod| pod.name.as_str()));
        self.plane.set_endpoints(&self.namespace, "webhook", &names).await;
    }

    /// Closes the connections to any other pod, and sends the next calls to this one.
    pub async fn route_to(&self, pod: &Pod) {
        if self.route.send_if_modified(|port| std::mem::replace(port, pod.port) != pod.port) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}
