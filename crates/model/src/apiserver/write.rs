//! One write, from the request to the object that is stored.

use crdhook_core::Role;
use crdhook_schema::path::find_or_make;
use crdhook_schema::write::Write;
use crdhook_schema::{Fault, Version};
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
        let write = Write { is_status: request.status, ..Write::new(version, old.as_ref()) };
        let mut object = self.managed(request, version, old.as_ref())?;
        write.place(&mut object);
        let mutated = self.admit(Role::Mutate, request, version, [Some(&object), write.old], warnings)?;
        let mut object = write.prepare(&mutated.unwrap_or(object));
        object["metadata"]["generation"] = generation(write, &object).into();
        let uid = write.old.map(|old| old["metadata"]["uid"].clone());
        object["metadata"]["uid"] = uid.unwrap_or_else(|| format!("uid-{}", self.revision).into());
        refuse(422, write.validate(&object).faults())?;
        self.admit(Role::Validate, request, version, [Some(&object), write.old], warnings)?;
        Ok(object)
    }

    /// The request's object with its defaults and its `managedFields`.
    fn managed(&self, request: &Request, version: &Version, old: Option<&Value>) -> Result<Value, Rejection> {
        // Between two other versions, the field manager goes by way of the request's.
        let convert = |object: &Value, api_version: &str| match object["apiVersion"] == api_version {
            true => Ok(object.clone()),
            false => self.convert(&self.convert(object, &version.api_version)?, api_version),
        };
        let reset = if request.status { Some("spec") } else { version.status_subresource.then_some("status") };
        let visits_in_reverse = self.revision % 2 == 1;
        let field_manager = FieldManager { schemas: &self.schemas, convert: &convert, reset, visits_in_reverse };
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
            Verb::Patch if request.body.is_array() => json_patched(live, request.body)?,
            Verb::Patch => merge_patch(live, request.body),
            Verb::Scale => scaled(version, live, request.body),
            _ => request.body.clone(),
        };
        refuse(400, Write::new(version, old).decode(&mut object).malformed.iter())?;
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

/// An object as the API server reads it from a request.
pub(crate) fn decoded(version: &Version, mut object: Value) -> Value {
    Write::new(version, None).decode(&mut object);
    object
}

/// The generation rises with any change outside the metadata, unless that is made through `/status`.
fn generation(write: Write, object: &Value) -> u64 {
    let content = |object: &Value| object.as_object().cloned().map(|mut all| all.remove("metadata").map(|_| all));
    let is_edit = !write.is_status && write.old.is_none_or(|old| content(old) != content(object));
    write.old.and_then(|old| old["metadata"]["generation"].as_u64()).unwrap_or(0) + u64::from(is_edit)
}

fn refuse<'f>(code: u16, faults: impl Iterator<Item = &'f Fault>) -> Result<(), Rejection> {
    let listed = Vec::from_iter(faults.map(ToString::to_string)).join(", ");
    if listed.is_empty() { Ok(()) } else { Err(Rejection::new(code, format!("the object is invalid: {listed}"))) }
}

pub(crate) fn scaled(version: &Version, live: &Value, replicas: &Value) -> Value {
    let mut scaled = live.clone();
    let place = version.replicas_path.as_ref().and_then(|path| find_or_make(&mut scaled, path));
    place.into_iter().for_each(|place| place.clone_from(replicas));
    scaled
}
