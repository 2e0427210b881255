//! Scenarios: writes and reads of one object, in any version and by named managers, run against a backend.

mod backend;
mod clients;
mod file;

use crdhook_schema::Version;
use serde::ser::SerializeMap;
use serde_json::{Value, json};

pub(crate) use self::backend::BAD_MANIFEST;
pub use self::backend::{Backend, Rejection, Reply, Request, Verb};
pub use self::clients::Client;
pub(crate) use self::clients::{json_patched, last_applied, merge_patch, with_deletions};
pub use self::file::{Expected, Pair, Scenario, ScenarioError};

/// One request of a scenario. It serialises as a step of a scenario file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// What to do.
    pub verb: Verb,
    /// The client that works out the request, if the body is not sent as it is.
    pub client: Option<Client>,
    /// Such as `v1`.
    pub version: String,
    /// The object or the patch, which needs no `apiVersion`, `kind` or name; or a number of replicas.
    pub body: Value,
    /// The field manager.
    pub manager: String,
    /// Whether it goes to `/status`.
    pub status: bool,
    /// Whether an apply takes over fields that others own.
    pub force: bool,
    /// Whether a replacement keeps the annotations that the webhook has put on the object, as most clients do.
    pub keep_annotations: bool,
    /// The user to act as, with `username` and `groups`.
    pub user: Option<Value>,
}

impl Verb {
    /// Every verb, with its name in a scenario file.
    pub const NAMES: [(&str, Self); 7] = [
        ("get", Self::Get),
        ("create", Self::Create),
        ("patch", Self::Patch),
        ("replace", Self::Replace),
        ("apply", Self::Apply),
        ("scale", Self::Scale),
        ("delete", Self::Delete),
    ];
}

impl Step {
    /// The manager of a step that names none.
    pub const MANAGER: &str = "test";

    /// A step on the main resource.
    pub fn new(verb: Verb, version: impl Into<String>, body: Value) -> Self {
        let (version, manager) = (version.into(), Self::MANAGER.into());
        let (client, status, force, keep_annotations, user) = Default::default();
        Self { verb, client, version, body, manager, status, force, keep_annotations, user }
    }

    /// A step that this client takes.
    pub fn by(client: Client, version: impl Into<String>, body: Value) -> Self {
        Self { client: Some(client), ..Self::new(client.verb(), version, body) }
    }

    /// Makes the request for the object of this name. `is_own_annotation` tells the webhook's annotations from users'.
    pub fn send(
        &self,
        backend: &mut dyn Backend,
        version: &Version,
        name: &str,
        is_own_annotation: &dyn Fn(&str) -> bool,
    ) -> Result<Reply, Rejection> {
        if let Some(client) = self.client {
            return client.send(self, backend, version, name);
        }
        let mut body = self.whole_body(version, name);
        if self.verb == Verb::Replace {
            let live = backend.send(&Request::new(Verb::Get, &self.version, name))?.object;
            for field in ["resourceVersion", "uid"] {
                body["metadata"][field] = live["metadata"][field].clone();
            }
            let annotations = live["metadata"]["annotations"].as_object().into_iter().flatten();
            for (key, value) in annotations.filter(|(key, _)| self.keep_annotations && is_own_annotation(key)) {
                body["metadata"]["annotations"][key] = value.clone();
            }
        }
        let Self { verb, status, force, .. } = *self;
        let (manager, user) = (&self.manager, self.user.as_ref());
        backend.send(&Request { verb, version: &self.version, name, status, manager, force, user, body: &body })
    }

    /// The body, with what every object must have.
    pub(crate) fn whole_body(&self, version: &Version, name: &str) -> Value {
        let mut body = self.body.clone();
        let is_whole = matches!(self.verb, Verb::Create | Verb::Replace | Verb::Apply);
        if self.client.map_or(is_whole, |client| client == Client::KubectlApply) {
            let identity = json!({"apiVersion": version.api_version, "kind": version.kind, "metadata": {"name": name}});
            json_patch::merge(&mut body, &identity);
        }
        body
    }
}

impl serde::Serialize for Step {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("version", &self.version)?;
        if self.manager != Self::MANAGER {
            map.serialize_entry("manager", &self.manager)?;
        }
        if self.status {
            map.serialize_entry("subresource", "status")?;
        }
        for (name, flag) in [("force", self.force), ("keepAnnotations", self.keep_annotations)] {
            flag.then(|| map.serialize_entry(name, &true)).transpose()?;
        }
        self.user.iter().try_for_each(|user| map.serialize_entry("user", user))?;
        let client = Client::NAMES.iter().find(|(_, client)| Some(*client) == self.client).map(|(name, _)| name);
        let verb = Verb::NAMES.iter().find(|(_, verb)| *verb == self.verb).map(|(name, _)| name);
        client.or(verb).into_iter().try_for_each(|name| map.serialize_entry(name, &self.body))?;
        map.end()
    }
}
