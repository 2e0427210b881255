//! Which admission webhooks a write reaches, and what they are sent.

use crdhook_core::{Call, Role};
use crdhook_schema::Version;
use serde_json::{Value, json};

use super::{ApiServer, webhooks};
use crate::scenario::{Rejection, Request, Verb};

impl ApiServer<'_> {
    /// Calls the hooks of one role, and returns the object as they leave it. A deletion has none.
    pub(super) fn admit(
        &self,
        role: Role,
        request: &Request,
        version: &Version,
        [object, old]: [Option<&Value>; 2],
        warnings: &mut Vec<String>,
    ) -> Result<Option<Value>, Rejection> {
        let mut object = object.cloned();
        let Some((webhook, _)) = self.admission.filter(|&(_, validates)| validates || role == Role::Mutate) else {
            return Ok(object);
        };
        let operation = match (&object, old) {
            (None, _) => "DELETE",
            (_, None) => "CREATE",
            _ => "UPDATE",
        };
        let differs =
            |pointer| object.as_ref().and_then(|it| it.pointer(pointer)) != old.and_then(|it| it.pointer(pointer));
        let saves_status = |old| webhook.saved_fields(old).iter().any(|field| field.path.starts_with("status"));
        let changes_the_rest =
            differs("/spec") || differs("/metadata/annotations") || (request.status && old.is_some_and(saves_status));
        let call = Call { operation, version: &version.name, subresource: request.subresource(), changes_the_rest };
        let client = webhooks::Client { object: old, rewritten_in: &self.rewritten_in };
        for hook in call.chain(webhook.hooks(), role) {
            let Some(own) = self.crd.version(&hook.version) else { continue };
            let review = self.review(operation, request, [version, own], [object.as_ref(), old])?;
            if let Some(mut patched) = webhooks::admit(webhook, hook, review, &client, warnings)? {
                own.schema.apply_defaults(&mut patched);
                object = Some(self.convert(&patched, &version.api_version)?);
            }
        }
        Ok(object)
    }

    /// The `request` of the review for a write in `version`, to a hook of the version `own`.
    fn review(
        &self,
        operation: &str,
        request: &Request,
        [version, own]: [&Version; 2],
        objects: [Option<&Value>; 2],
    ) -> Result<Value, Rejection> {
        let sent = |object: &Value| match request.verb {
            Verb::Scale => {
                let replicas = version.replicas_path.as_ref().and_then(|path| path.find(object));
                Ok(json!({"metadata": object["metadata"], "spec": {"replicas": replicas}}))
            }
            _ => self.convert(object, if request.status { &version.api_version } else { &own.api_version }),
        };
        let [object, old] = objects.map(|object| object.map(sent).transpose());
        Ok(json!({
            "uid": "1",
            "operation": operation,
            "requestKind": {"version": version.name},
            "requestResource": {"version": version.name},
            "subResource": request.subresource(),
            "userInfo": request.user.cloned().unwrap_or_else(|| json!({})),
            "options": {"fieldManager": request.manager},
            "object": object?,
            "oldObject": old?,
        }))
    }
}
