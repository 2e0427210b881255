//! The model of the API server gives what the real one gives.

use crdhook::Webhook;
use crdhook::apiserver::ApiServer;
use crdhook::scenario::{Backend, Rejection, Reply, Request, Verb};
use crdhook::schema::Version;
use crdhook::verify::{Outcome, Verifier};
use http::Method;
use serde_json::{Value, json};
use tokio::runtime::Handle;

use crate::support::{ControlPlane, Resource};

/// Sends each request to both, and notes where they differ.
struct Both<'a> {
    real: Resource,
    model: ApiServer<'a>,
    /// The writes to the present object; `None` once the two have parted over it.
    log: Option<Vec<String>>,
    disagreements: Vec<String>,
}

/// Judges generated writes on the real API server, and says where the model gave something else.
pub fn verify(
    plane: &ControlPlane,
    namespace: &str,
    webhook: &Webhook,
    writes: usize,
    seed: u64,
) -> (Outcome, Vec<String>) {
    let (crd, guarded) = (webhook.crd(), webhook.with_safeguards(webhook.safeguards().guarded(true)));
    let real = plane.resource(&crd.storage_version().api_version, &crd.plural);
    let real = if crd.namespaced { real.namespace(namespace) } else { real };
    let model = ApiServer::serving(&guarded).validating();
    let mut both = Both { real, model, log: Some(Vec::new()), disagreements: Vec::new() };
    (Verifier::new(webhook).seed(seed).cases(writes).run_on(&mut both, &mut |_| true), both.disagreements)
}

impl Both<'_> {
    async fn really(&self, request: &Request<'_>) -> Result<Reply, Rejection> {
        const MERGE: &str = "application/merge-patch+json";
        let main = self.real.version(request.version);
        let mut resource = main.manager(request.manager);
        resource = if request.status { resource.subresource("status") } else { resource };
        let (name, body, scale) = (request.name, Some(request.body), json!({"spec": {"replicas": request.body}}));
        let reply = match request.verb {
            Verb::Get => main.send(Method::GET, name, MERGE, None).await,
            Verb::Delete => main.send(Method::DELETE, name, "application/json", None).await,
            Verb::Create => resource.send(Method::POST, "", "application/json", body).await,
            Verb::Replace => resource.send(Method::PUT, name, "application/json", body).await,
            Verb::Patch => resource.send(Method::PATCH, name, request.content_type(), body).await,
            Verb::Scale => resource.subresource("scale").send(Method::PATCH, name, MERGE, Some(&scale)).await,
            Verb::Apply => {
                let resource = resource.param("force", &request.force.to_string());
                resource.send(Method::PATCH, name, "application/apply-patch+yaml", body).await
            }
        };
        match reply.code {
            ..300 => Ok(Reply { object: reply.body, warnings: reply.warnings }),
            code => Err(Rejection::new(code, reply.message())),
        }
    }
}

fn managers(metadata: &Value) -> Vec<[String; 4]> {
    let entry =
        |entry: &Value| ["manager", "operation", "apiVersion", "subresource"].map(|field| entry[field].to_string());
    let mut managers = Vec::from_iter(metadata["managedFields"].as_array().into_iter().flatten().map(entry));
    managers.sort();
    managers
}

/// All that does not depend on the clock or on chance.
fn comparable(reply: &Result<Reply, Rejection>) -> Result<Value, u16> {
    let mut object = reply.as_ref().map_err(|rejection| rejection.code)?.object.clone();
    let metadata = object["metadata"].take();
    let map = |name: &str| metadata[name].as_object().cloned().unwrap_or_default();
    object["metadata"] = json!([map("labels"), map("annotations"), metadata["generation"], managers(&metadata)]);
    Ok(object)
}

impl Backend for Both<'_> {
    fn send(&mut self, request: &Request) -> Result<Reply, Rejection> {
        let (real, model) = (Handle::current().block_on(self.really(request)), self.model.send(request));
        if request.verb == Verb::Delete {
            // Two that have parted need not agree on the deletion, but they start the next object together.
            if self.log.replace(Vec::new()).is_none() {
                return real;
            }
        }
        let Some(log) = &mut self.log else { return real };
        if !matches!(request.verb, Verb::Get | Verb::Delete) {
            let Request { verb, version, manager, status, force, body, .. } = request;
            log.push(format!("{verb:?} in {version} by {manager} (status {status}, force {force}): {body}"));
        }
        // The real answer to a deletion or to /scale is not the object.
        if !matches!(request.verb, Verb::Delete | Verb::Scale) || real.is_err() || model.is_err() {
            let errors = [&real, &model].map(|reply| reply.as_ref().err());
            let [real, model] = [&real, &model].map(|reply| comparable(reply).map(|object| object.to_string()));
            if real != model {
                self.disagreements
                    .push(format!("after\n{}\nreal: {real:?}\nmodel: {model:?}\n{errors:?}", log.join("\n")));
                self.log = None;
            }
        }
        // Of a manager's two entries, the real server keeps the one that it happens to read last.
        if real
            .as_ref()
            .is_ok_and(|reply| managers(&reply.object["metadata"]).windows(2).any(|pair| pair[0] == pair[1]))
        {
            self.log = None;
        }
        real
    }

    fn stored_version(&self) -> &str {
        self.model.stored_version()
    }

    fn fresh_view(&mut self, object: &Value, version: &Version) -> Option<Value> {
        self.model.fresh_view(object, version)
    }

    fn defaulted(&mut self, object: &Value) -> Option<Value> {
        self.model.defaulted(object)
    }
}
