//! A model of the API server for one CRD: defaulting, field management, admission, conversion and storage.
//!
//! It follows Kubernetes 1.34, and a test runs the same writes through both.

mod admission;
pub(crate) mod managers;
mod webhooks;
mod write;

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use crdhook_core::{Role, Webhook};
use crdhook_schema::{Crd, Schema, Version};
use serde_json::{Value, json};

pub use self::webhooks::ConversionWebhook;
pub(crate) use self::write::{decoded, scaled};
use crate::scenario::{Backend, Rejection, Reply, Request, Verb, merge_patch};

/// The API server's stand-in. It holds objects in memory.
pub struct ApiServer<'a> {
    crd: &'a Crd,
    stored: &'a Version,
    /// `None` is the strategy `None`.
    conversion: Option<&'a dyn ConversionWebhook>,
    /// The mutating hooks to call, and whether to call the validating ones too.
    admission: Option<(&'a Webhook, bool)>,
    /// By apiVersion, with metadata.
    schemas: BTreeMap<String, Schema>,
    objects: HashMap<String, (u64, Value)>,
    revision: u64,
    is_foreign: bool,
    rewritten_in: OnceLock<String>,
}

impl<'a> ApiServer<'a> {
    /// A server with this CRD, and no admission webhook.
    pub fn new(crd: &'a Crd, conversion: Option<&'a dyn ConversionWebhook>) -> Self {
        let schemas = crd.versions.iter().map(|it| (it.api_version.clone(), managers::managed_schema(it))).collect();
        Self {
            crd,
            stored: crd.storage_version(),
            conversion,
            admission: None,
            schemas,
            objects: HashMap::new(),
            revision: 0,
            is_foreign: false,
            rewritten_in: OnceLock::new(),
        }
    }

    /// A server that calls somebody else's conversion webhook, and no admission webhook.
    pub fn calling(crd: &'a Crd, conversion: &'a dyn ConversionWebhook) -> Self {
        Self { is_foreign: true, ..Self::new(crd, Some(conversion)) }
    }

    /// A server with the webhook's CRD, conversion and mutating hooks.
    pub fn serving(webhook: &'a Webhook) -> Self {
        let conversion = webhook.converts().then_some(webhook as &dyn ConversionWebhook);
        Self { admission: Some((webhook, false)), ..Self::new(webhook.crd(), conversion) }
    }

    /// Calls the webhook's validating hooks too.
    #[must_use]
    pub fn validating(self) -> Self {
        Self { admission: self.admission.map(|(webhook, _)| (webhook, true)), ..self }
    }

    /// Stores objects in this version, whichever the CRD names.
    #[must_use]
    pub fn storing(self, stored: &'a Version) -> Self {
        Self { stored, ..self }
    }

    /// Converts an object as the field manager does, with no pruning and no defaults.
    pub fn convert(&self, object: &Value, api_version: &str) -> Result<Value, Rejection> {
        match self.conversion.filter(|_| object["apiVersion"] != api_version) {
            Some(webhook) => webhooks::convert(webhook, object, api_version),
            None => Ok(merge_patch(object, &json!({"apiVersion": api_version}))),
        }
    }

    fn to_storage(&self, object: &Value) -> Result<Value, Rejection> {
        let mut object = object.clone();
        object["metadata"].as_object_mut().map(|metadata| metadata.remove("resourceVersion"));
        let mut stored = self.convert(&object, &self.stored.api_version)?;
        self.stored.prune(&mut stored);
        Ok(stored)
    }

    fn out_of_storage(&self, stored: &Value, version: &Version) -> Result<Value, Rejection> {
        let mut stored = stored.clone();
        self.stored.schema.apply_defaults(&mut stored);
        let mut object = self.convert(&stored, &version.api_version)?;
        version.prune(&mut object);
        Ok(object)
    }

    /// The webhook has patched the object while it reviewed this request, which so finds another resourceVersion.
    fn retry_after_rewrite(
        &mut self,
        request: &Request,
        version: &str,
        rejection: Option<Rejection>,
    ) -> Result<Reply, Rejection> {
        let (revision, nothing) = (self.revision, json!({}));
        self.send(&Request { body: &nothing, ..Request::new(Verb::Patch, version, request.name) })?;
        match rejection {
            _ if self.revision == revision => Err(Rejection::new(500, "the webhook's patch has rewritten nothing")),
            Some(rejection) => Err(rejection),
            None if request.verb == Verb::Replace => Err(Rejection::new(409, "the object has been modified")),
            None => self.send(request),
        }
    }

    fn read(&self, name: &str, version: &Version) -> Result<Value, Rejection> {
        let (revision, stored) =
            self.objects.get(name).ok_or_else(|| Rejection::new(404, format!("{name:?} not found")))?;
        let mut object = self.out_of_storage(stored, version)?;
        object["metadata"]["resourceVersion"] = revision.to_string().into();
        Ok(object)
    }
}

impl Backend for ApiServer<'_> {
    fn send(&mut self, request: &Request) -> Result<Reply, Rejection> {
        let version = self.crd.version(request.version).filter(|version| version.served);
        let version = version.ok_or_else(|| Rejection::new(404, format!("{} is not served", request.version)))?;
        let mut warnings = Vec::new();
        let object = match request.verb {
            Verb::Get => self.read(request.name, version)?,
            Verb::Delete => {
                let old = self.read(request.name, version)?;
                self.admit(Role::Validate, request, version, [None, Some(&old)], &mut warnings)?;
                self.objects.remove(request.name);
                old
            }
            _ => {
                let written = self.written(request, version, &mut warnings);
                if let Some(rewritten_in) = self.rewritten_in.take() {
                    return self.retry_after_rewrite(request, &rewritten_in, written.err());
                }
                let stored = self.to_storage(&written?)?;
                if self.objects.get(request.name).is_none_or(|(_, old)| *old != stored) {
                    self.revision += 1;
                    self.objects.insert(request.name.into(), (self.revision, stored));
                }
                self.read(request.name, version)?
            }
        };
        Ok(Reply { object, warnings })
    }

    fn stored_version(&self) -> &str {
        &self.stored.name
    }

    fn may_have_go_types(&self) -> bool {
        self.is_foreign
    }

    fn fresh_view(&mut self, object: &Value, version: &Version) -> Option<Value> {
        let mut object = object.clone();
        object["metadata"]["uid"] = "fresh".into();
        self.out_of_storage(&self.to_storage(&object).ok()?, version).ok()
    }

    fn defaulted(&mut self, object: &Value) -> Option<Value> {
        let mut object = object.clone();
        self.crd.version(object["apiVersion"].as_str()?)?.schema.apply_defaults(&mut object);
        self.admission.map_or(Ok(object.clone()), |(webhook, _)| webhook.mutate(object, None)).ok()
    }
}
