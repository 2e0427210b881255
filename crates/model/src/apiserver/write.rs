//! One write, from the request to the object that is stored.

use crdhook_schema::path::find_or_make;
use crdhook_schema::{FieldPath, Version};
use serde_json::{Value, json};

use super::ApiServer;
use super::managers::{FieldManager, Manager, after_scale};
use crate::scenario::{Rejection, Request, Verb, json_patched, merge_patch};

impl ApiServer<'_> {
    /// The object as it goes to storage, in the request's version.
    pub(super) fn written(
        &self,
        request: &Request,
        version: &Version,
        warnings: &mut Vec<String>,
    ) -> Result<Value, Rejection> {
        let old = match (request.verb, self.read(request.name, version)) {
            (Verb::Create, Ok(_)) => return Err(Rejection::new(409, format!("{:?} already exists", request.name))),
            (Verb::Create | Verb::Apply, Err(absent)) if absent.code == 404 && !request.status => None,
            (_, old) => Some(old?),
        };
        if (request.status && !version.status_subresource)
            || (request.verb == Verb::Scale && version.replicas_path.is_none())
        {
            return Err(Rejection::new(404, format!("{} has no such subresource", version.name)));
        }
        let object = self.managed(request, version, old.as_ref())?;
        let object = self.mutate_with_hooks(request, version, object, old.as_ref(), warnings)?;
        let mut object = prepared(request, version, object, old.as_ref());
        if old.is_none() {
            object["metadata"]["uid"] = format!("uid-{}", self.revision).into();
            if self.crd.namespaced && object["metadata"]["namespace"].is_null() {
                object["metadata"]["namespace"] = "default".into();
            }
        }
        validate(version, &object, old.as_ref(), request.status)?;
        self.validate_with_hooks(request, version, Some(&object), old.as_ref(), warnings)?;
        Ok(object)
    }

    /// The request's object with its defaults and its `managedFields`.
    fn managed(&self, request: &Request, version: &Version, old: Option<&Value>) -> Result<Value, Rejection> {
        let convert = |object: &Value, api_version: &str| self.convert(object, api_version);
        let reset = if request.status { Some("spec") } else { version.status_subresource.then_some("status") };
        let field_manager = FieldManager { schemas: &self.schemas, convert: &convert, reset };
        let subresource = request.subresource();
        let writer = Manager {
            name: request.manager.into(),
            applies: request.verb == Verb::Apply,
            subresource: subresource.into(),
            api_version: version.api_version.clone(),
            owns: Default::default(),
        };
        let nothing = json!({"apiVersion": version.api_version, "kind": version.kind, "metadata": {}});
        let live = old.unwrap_or(&nothing);
        let managers = Manager::all_of(live);
        let is_untracked = old.is_some() && managers.is_empty();
        let mut object = match request.verb {
            Verb::Apply => {
                let first = Manager { name: "before-first-apply".into(), applies: false, ..writer.clone() };
                let tracked = is_untracked.then(|| field_manager.update(&nothing, live.clone(), first)).transpose()?;
                let live = tracked.as_ref().unwrap_or(live);
                let mut object = field_manager.apply(live, request.body, writer, request.force)?;
                version.schema.apply_defaults(&mut object);
                return Ok(object);
            }
            Verb::Patch if request.body.is_array() => decoded(version, json_patched(live, request.body)?),
            Verb::Patch => decoded(version, merge_patch(live, request.body)),
            Verb::Scale => scaled(version, live, request.body),
            _ => decoded(version, request.body.clone()),
        };
        let mut live = live.clone();
        // A write to the main resource may bring entries of its own. One empty entry resets them.
        if let Some(sent) = object["metadata"].get("managedFields").filter(|_| subresource.is_empty()) {
            if *sent == json!([{}]) {
                object["metadata"].as_object_mut().map(|metadata| metadata.remove("managedFields"));
                return Ok(object);
            }
            live["metadata"]["managedFields"] = sent.clone();
        }
        // An update of something that nobody owns is not recorded, and a Scale has only the replicas to own.
        if is_untracked || (request.verb == Verb::Scale && !managers.iter().any(|it| it.owns_replicas(self.crd))) {
            return Ok(object);
        }
        match request.verb {
            Verb::Scale => Ok(after_scale(self.crd, version, [&live, &object], writer)),
            _ => field_manager.update(&live, object, writer),
        }
    }
}

/// An object as the API server reads it from a request: without unknown fields, and with defaults.
pub(crate) fn decoded(version: &Version, mut object: Value) -> Value {
    version.prune(&mut object);
    version.schema.apply_defaults(&mut object);
    for name in ["labels", "annotations"] {
        if let Some(metadata) = object["metadata"].as_object_mut()
            && metadata.get(name).is_some_and(|map| map.as_object().is_none_or(|map| map.is_empty()))
        {
            metadata.remove(name);
        }
    }
    object
}

pub(crate) fn scaled(version: &Version, live: &Value, replicas: &Value) -> Value {
    let mut scaled = live.clone();
    let place = version.replicas_path.as_ref().and_then(|path| find_or_make(&mut scaled, path));
    place.into_iter().for_each(|place| place.clone_from(replicas));
    scaled
}

/// `object`, with the status of `model` in place of its own.
pub(crate) fn with_status_of(object: &Value, model: Option<&Value>) -> Value {
    let mut fields = object.as_object().cloned().unwrap_or_default();
    fields.remove("status");
    fields.extend(model.and_then(|model| model.get("status")).map(|status| ("status".into(), status.clone())));
    fields.into()
}

/// What happens between the mutating webhooks and validation.
fn prepared(request: &Request, version: &Version, object: Value, old: Option<&Value>) -> Value {
    if let Some(old) = old.filter(|_| request.status) {
        let mut prepared = with_status_of(old, Some(&object));
        if let Some(metadata) = prepared["metadata"].as_object_mut() {
            metadata.remove("managedFields");
            metadata.extend(object["metadata"].get("managedFields").map(|all| ("managedFields".into(), all.clone())));
        }
        return prepared;
    }
    let mut object = if version.status_subresource { with_status_of(&object, old) } else { object };
    let content =
        |object: &Value| object.as_object().cloned().map(|mut fields| fields.remove("metadata").map(|_| fields));
    let generation = old.and_then(|old| old["metadata"]["generation"].as_u64()).unwrap_or(0);
    object["metadata"]["generation"] =
        (generation + u64::from(old.is_none_or(|old| content(old) != content(&object)))).into();
    if let Some(old) = old {
        for field in ["uid", "namespace"].into_iter().filter(|field| old["metadata"].get(field).is_some()) {
            object["metadata"][field] = old["metadata"][field].clone();
        }
    }
    object
}

fn validate(version: &Version, object: &Value, old: Option<&Value>, is_status: bool) -> Result<(), Rejection> {
    let mut faults = version.value_faults(object);
    // A write to `/status` is checked against that field's schema alone.
    let status = FieldPath::root().field("status");
    faults.retain(|fault| !is_status || fault.path.starts_with(status.segments()));
    #[cfg(feature = "cel")]
    if let Some(old) = old {
        let mut ratchet = crdhook_schema::ratchet::Ratchet::new(&version.schema, object, old);
        faults.retain(|fault| !ratchet.forgives(&fault.path));
    }
    #[cfg(not(feature = "cel"))]
    old.map(|old| version.value_faults(old)).inspect(|earlier| faults.retain(|fault| !earlier.contains(fault)));
    if old.is_none_or(|old| version.list_faults(old).is_empty()) {
        faults.extend(version.list_faults(object));
    }
    #[cfg(feature = "cel")]
    if faults.is_empty() {
        faults = version.validate_rules(object, old).faults;
    }
    let listed: Vec<String> = faults.iter().map(ToString::to_string).collect();
    if listed.is_empty() {
        Ok(())
    } else {
        Err(Rejection::new(422, format!("the object is invalid: {}", listed.join(", "))))
    }
}
