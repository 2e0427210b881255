//! A real cluster as a scenario's backend, in a namespace of its own that is removed afterwards.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crdhook_model::scenario::{Backend, Rejection, Reply, Request, Verb};
use crdhook_schema::{Crd, Version, json};
use http::Method;
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};

use super::Failure;

const JSON: &str = "application/json";
/// The name of the objects that are made only to see how they read.
const PROBE: &str = "probe";

/// Every method blocks, so it belongs in [`tokio::task::block_in_place`].
pub(super) struct Sandbox<'a> {
    client: kube::Client,
    crd: &'a Crd,
    stored: String,
    /// The namespace, or for a cluster-scoped CRD the start of every object's name.
    name: String,
    objects: BTreeSet<String>,
    /// Says how a new object reads, which spares three requests and works for objects that the schema refuses.
    pub model: Option<Box<dyn Backend + 'a>>,
}

/// Turns true on Ctrl-C or SIGTERM, which then no longer end the program before it has cleaned up.
pub(super) fn interruption() -> Result<impl Fn() -> bool, Failure> {
    let interrupted = Arc::new(AtomicBool::new(false));
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signals, flag) = (signal(kind).map_err(Failure::faults)?, interrupted.clone());
        tokio::spawn(async move {
            signals.recv().await;
            flag.store(true, Ordering::Relaxed);
        });
    }
    Ok(move || interrupted.load(Ordering::Relaxed))
}

impl<'a> Sandbox<'a> {
    /// Refuses a CRD that has objects unless `despite_objects`: such a cluster is hardly a throwaway one.
    pub fn open(client: kube::Client, context: &str, crd: &'a Crd, despite_objects: bool) -> Result<Self, Failure> {
        let mut sandbox =
            Self { client, crd, stored: String::new(), name: String::new(), objects: BTreeSet::new(), model: None };
        let cannot =
            |what: &str, error: Rejection| Failure::faults(format!("cannot {what} in {context}: {}", error.message));
        let path = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{}", crd.name);
        let live = sandbox
            .call(Method::GET, &path, None)
            .map_err(|error| cannot(&format!("read the CRD {}", crd.name), error))?;
        let live = Crd::new(live.object)?;
        let served = |crd: &Crd| {
            let names = crd.versions.iter().filter(|version| version.served).map(|version| version.name.clone());
            Vec::from_iter(BTreeSet::from_iter(names))
        };
        let (theirs, ours) = (served(&live), served(crd));
        if theirs != ours {
            return Err(Failure::faults(format!(
                "{context} serves {} in {theirs:?}, and the files have {ours:?}",
                crd.name
            )));
        }
        sandbox.stored = live.storage_version().name.clone();

        let listed = ours.iter().find(|name| **name == sandbox.stored).or(ours.first()).map_or("", String::as_str);
        let list = sandbox.call(Method::GET, &format!("/apis/{}/{listed}/{}?limit=1", crd.group, crd.plural), None);
        if list.map_err(|error| cannot(&format!("list {}", crd.name), error))?.object["items"][0].is_object()
            && !despite_objects
        {
            let advice =
                "this is meant for throwaway clusters; pass --despite-objects to go on, which leaves them alone";
            return Err(Failure::usage(format!("{} has objects in {context}: {advice}", crd.name)));
        }
        let namespace = json!({"metadata": {"generateName": "crdhook-"}});
        let path = if crd.namespaced { "/api/v1/namespaces" } else { "/api/v1/namespaces?dryRun=All" };
        let made = sandbox
            .call(Method::POST, path, Some((JSON, &namespace)))
            .map_err(|error| cannot("create a namespace", error))?;
        sandbox.name = made.object["metadata"]["name"].as_str().unwrap_or_default().into();
        let place = if crd.namespaced { "in the namespace" } else { "whose names start with" };
        eprintln!("writing {} {place} {}, in {context}", crd.name, sandbox.name);
        Ok(sandbox)
    }

    fn collection(&self, version: &str) -> String {
        let namespace = if self.crd.namespaced { format!("/namespaces/{}", self.name) } else { String::new() };
        format!("/apis/{}/{version}{namespace}/{}", self.crd.group, self.crd.plural)
    }

    fn real_name(&self, name: &str) -> String {
        if self.crd.namespaced { name.into() } else { format!("{}-{name}", self.name) }
    }

    fn call(&self, method: Method, path: &str, body: Option<(&str, &Value)>) -> Result<Reply, Rejection> {
        self.call_as(&Value::Null, method, path, body)
    }

    fn call_as(
        &self,
        user: &Value,
        method: Method,
        path: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Reply, Rejection> {
        let mut request = http::Request::builder().method(method).uri(path);
        let groups = user["groups"].as_array().into_iter().flatten().map(|group| ("impersonate-group", group.as_str()));
        let headers = [("content-type", body.map(|(kind, _)| kind)), ("impersonate-user", user["username"].as_str())];
        for (name, value) in headers.into_iter().chain(groups).filter_map(|(name, value)| Some((name, value?))) {
            request = request.header(name, value);
        }
        let bytes = body.map(|(_, body)| body.to_string().into_bytes()).unwrap_or_default();
        let request = request.body(bytes.into()).map_err(|error| Rejection::new(400, error.to_string()))?;
        let (head, bytes) = Handle::current()
            .block_on(exchange(&self.client, request))
            .map_err(|error| Rejection::new(503, crdhook_schema::message::with_sources(&error)))?;
        let text = String::from_utf8_lossy(&bytes);
        let object = json::parse(&text).unwrap_or_default();
        if !head.status.is_success() {
            return Err(Rejection::new(head.status.as_u16(), object["message"].as_str().unwrap_or(&text)));
        }
        let warnings = head
            .headers
            .get_all("warning")
            .iter()
            .map(|value| String::from_utf8_lossy(value.as_bytes()).replace("\\\"", "\""));
        Ok(Reply { object, warnings: warnings.collect() })
    }

    fn create_probe(&mut self, object: &Value, query: &str) -> Option<Value> {
        let version = self.crd.version(object["apiVersion"].as_str()?)?;
        let mut object = object.clone();
        object["metadata"]["name"] = self.real_name(PROBE).into();
        let path = format!("{}{query}", self.collection(&version.name));
        Some(self.call(Method::POST, &path, Some((JSON, &object))).ok()?.object)
    }
}

/// Sends a request and reads the whole reply, whatever its status.
pub(super) async fn exchange(
    client: &kube::Client,
    request: http::Request<kube::client::Body>,
) -> Result<(http::response::Parts, Vec<u8>), kube::Error> {
    let (head, body) = client.send(request).await?.into_parts();
    Ok((head, body.collect_bytes().await?.to_vec()))
}

impl Backend for Sandbox<'_> {
    fn send(&mut self, request: &Request) -> Result<Reply, Rejection> {
        let (name, collection) = (self.real_name(request.name), self.collection(request.version));
        let mut body = request.body.clone();
        if let Some(own_name) = body.pointer_mut("/metadata/name") {
            *own_name = name.as_str().into();
        }
        let subresource =
            if request.subresource().is_empty() { String::new() } else { format!("/{}", request.subresource()) };
        let manager: String = request.manager.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let path = format!("{collection}/{name}{subresource}?fieldManager={manager}");
        let (method, path) = match request.verb {
            Verb::Get => (Method::GET, format!("{collection}/{name}")),
            Verb::Delete => (Method::DELETE, format!("{collection}/{name}")),
            Verb::Create => (Method::POST, format!("{collection}?fieldManager={manager}")),
            Verb::Replace => (Method::PUT, path),
            Verb::Apply => (Method::PATCH, format!("{path}&force={}", request.force)),
            Verb::Patch | Verb::Scale => (Method::PATCH, path),
        };
        let kind = (!matches!(request.verb, Verb::Get | Verb::Delete)).then(|| request.content_type());
        if request.verb == Verb::Scale {
            body = json!({"spec": {"replicas": body}});
        }
        self.objects.insert(name.clone());
        let user = request.user.unwrap_or(&Value::Null);
        let mut reply = self.call_as(user, method, &path, kind.map(|kind| (kind, &body)))?;
        match request.verb {
            Verb::Scale => reply.object = self.call(Method::GET, &format!("{collection}/{name}"), None)?.object,
            // A controller's finalizer would keep the name from being used again.
            Verb::Delete if reply.object["metadata"]["finalizers"].is_array() => {
                let patch = json!({"metadata": {"finalizers": null}});
                let _ = self.call(Method::PATCH, &path, Some(("application/merge-patch+json", &patch)));
            }
            _ => {}
        }
        Ok(reply)
    }

    fn stored_version(&self) -> &str {
        &self.stored
    }

    fn fresh_view(&mut self, object: &Value, version: &Version) -> Option<Value> {
        if let Some(model) = &mut self.model {
            return model.fresh_view(object, version);
        }
        let own = self.crd.version(object["apiVersion"].as_str()?)?;
        self.objects.insert(self.real_name(PROBE));
        self.create_probe(object, "")?;
        let status = json!({"status": object["status"]});
        let mut patch = Request::new(Verb::Patch, &own.name, PROBE);
        (patch.status, patch.body) = (true, &status);
        let is_whole = !own.status_subresource || object.get("status").is_none() || self.send(&patch).is_ok();
        let view = self.send(&Request::new(Verb::Get, &version.name, PROBE));
        let _ = self.send(&Request::new(Verb::Delete, &own.name, PROBE));
        view.ok().filter(|_| is_whole).map(|reply| reply.object)
    }

    fn defaulted(&mut self, object: &Value) -> Option<Value> {
        self.create_probe(object, "?dryRun=All")
    }
}

impl Drop for Sandbox<'_> {
    fn drop(&mut self) {
        if self.name.is_empty() {
            return;
        }
        let served = || self.crd.versions.iter().filter(|version| version.served);
        let version = served().find(|version| version.name == self.stored).or_else(|| served().next());
        let collection = self.collection(version.map_or("", |version| &version.name));
        let objects = self.objects.iter().map(|name| format!("{collection}/{name}"));
        for path in objects.chain(self.crd.namespaced.then(|| format!("/api/v1/namespaces/{}", self.name))) {
            if let Some(error) = self.call(Method::DELETE, &path, None).err().filter(|error| error.code != 404) {
                eprintln!("warning: cannot delete {path}: {}", error.message);
            }
        }
    }
}
