//! Clients whose one action takes several requests.

use crdhook_schema::write::metadata::{LAST_APPLIED, last_applied_text};
use crdhook_schema::{FieldSet, Version};
use serde_json::{Map, Value, json};

use super::{Backend, Rejection, Reply, Request, Step, Verb};

/// A client that reads the object and works out its own request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Client {
    /// `kubectl apply`, client-side. The step's body is the manifest.
    KubectlApply,
    /// A tool that edits the manager's entry in `managedFields`. The body is one of [`Client::EDITS_OF_MANAGERS`].
    EditManagers,
    /// Exports the object, deletes it and creates it again. The body is a JSON patch for the export.
    Restore,
}

impl Client {
    /// Every client, with its name in a scenario file.
    pub const NAMES: [(&str, Self); 3] =
        [("kubectlApply", Self::KubectlApply), ("editManagers", Self::EditManagers), ("restore", Self::Restore)];

    /// What tools do to an applier's entry.
    pub const EDITS_OF_MANAGERS: [&str; 5] = ["relabel", "merge", "giveUp", "remove", "reset"];

    /// The verb of the request that writes.
    pub(super) fn verb(self) -> Verb {
        if self == Self::Restore { Verb::Create } else { Verb::Patch }
    }

    pub(super) fn send(
        self,
        step: &Step,
        backend: &mut dyn Backend,
        version: &Version,
        name: &str,
    ) -> Result<Reply, Rejection> {
        let request = |verb| Request { manager: &step.manager, ..Request::new(verb, &step.version, name) };
        let live = backend.send(&request(Verb::Get)).map(|reply| reply.object);
        let (verb, body) = match self {
            Self::KubectlApply => {
                let mut manifest = step.whole_body(version, name);
                manifest["metadata"]["annotations"][LAST_APPLIED] = manifest.to_string().into();
                match live {
                    Err(absent) if absent.code == 404 => (Verb::Create, manifest),
                    live => (Verb::Patch, with_deletions(manifest, &last_applied(&live?).unwrap_or_default())),
                }
            }
            Self::EditManagers => {
                (Verb::Patch, json!({"metadata": {"managedFields": edited_managers(step, version, &live?)}}))
            }
            Self::Restore => {
                let mut export = live?;
                let kept = |field: &String, _: &mut Value| matches!(&**field, "name" | "labels" | "annotations");
                export["metadata"].as_object_mut().into_iter().for_each(|metadata| metadata.retain(kept));
                let export = json_patched(&export, &step.body)?;
                backend.send(&request(Verb::Delete))?;
                (Verb::Create, export)
            }
        };
        backend.send(&Request { body: &body, ..request(verb) })
    }
}

/// The manifest that `kubectl apply` last applied to the object.
pub(crate) fn last_applied(object: &Value) -> Option<Value> {
    crdhook_schema::json::parse(last_applied_text(object)?).ok().filter(Value::is_object)
}

/// kubectl's merge patch: the manifest, and `null` for each field that only the last one had.
pub(crate) fn with_deletions(manifest: Value, last: &Value) -> Value {
    let (Value::Object(fields), Value::Object(earlier)) = (&manifest, last) else { return manifest };
    let dropped = earlier.keys().filter(|name| !fields.contains_key(*name)).map(|name| (name.clone(), Value::Null));
    let kept = fields.iter().map(|(name, field)| (name.clone(), with_deletions(field.clone(), &last[name])));
    dropped.chain(kept).collect::<Map<_, _>>().into()
}

/// RFC 6902.
pub(crate) fn json_patched(object: &Value, operations: &Value) -> Result<Value, Rejection> {
    let patch: json_patch::Patch =
        serde_json::from_value(operations.clone()).map_err(|error| Rejection::new(400, error.to_string()))?;
    let mut patched = object.clone();
    json_patch::patch(&mut patched, &patch).map_err(|error| Rejection::new(422, error.to_string()))?;
    let is_object = patched["metadata"].is_object();
    is_object.then_some(patched).ok_or_else(|| Rejection::new(400, "the patch leaves no object with metadata"))
}

fn edited_managers(step: &Step, version: &Version, live: &Value) -> Vec<Value> {
    let mut entries = live["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
    let is_main = |entry: &Value| entry["subresource"].is_null();
    let is_own =
        |entry: &mut Value| entry["manager"] == *step.manager && entry["operation"] == "Apply" && is_main(entry);
    let own = entries.extract_if(.., is_own).next();
    let Some(mut own) = own else { return entries };
    let mut owned = FieldSet::from_fields_v1(&own["fieldsV1"]);
    match step.body.as_str().unwrap_or_default() {
        "relabel" => own["apiVersion"] = version.api_version.as_str().into(),
        // Flux takes over what kubectl has written, so that its next apply prunes it.
        "merge" => {
            let merged = entries.extract_if(.., |entry| entry["operation"] == "Update" && is_main(entry));
            owned.extend(merged.flat_map(|entry| FieldSet::from_fields_v1(&entry["fieldsV1"])));
        }
        "giveUp" => owned = owned.into_iter().skip(1).step_by(2).collect::<FieldSet>(),
        "remove" => owned.clear(),
        _ => return vec![json!({})],
    }
    own["fieldsV1"] = owned.to_fields_v1();
    entries.extend((!owned.is_empty()).then_some(own));
    // An empty list would mean "leave them alone".
    if entries.is_empty() { vec![json!({})] } else { entries }
}

/// RFC 7386.
pub(crate) fn merge_patch(live: &Value, patch: &Value) -> Value {
    let mut patched = live.clone();
    json_patch::merge(&mut patched, patch);
    patched
}
