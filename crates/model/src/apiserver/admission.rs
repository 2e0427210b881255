//! Which admission webhooks a write reaches, and what they are sent.

use crdhook_core::{Hook, Role, Subresource};
use crdhook_schema::Version;
use serde_json::{Value, json};

use super::{ApiServer, webhooks};
use crate::scenario::{Rejection, Request, Verb};

impl ApiServer<'_> {
    pub(super) fn mutate_with_hooks(
        &self,
        request: &Request,
        version: &Version,
        mut object: Value,
        old: Option<&Value>,
        warnings: &mut Vec<String>,
    ) -> Result<Value, Rejection> {
        let Some((webhook, _)) = self.admission else { return Ok(object) };
        for hook in webhook.hooks().iter().filter(|hook| hook.role == Role::Mutate) {
            let Some((review, own)) = self.review_for(hook, request, version, Some(&object), old)? else { continue };
            if let Some(mut patched) = webhooks::admit(webhook, hook, review, &self.client(old), warnings)? {
                own.schema.apply_defaults(&mut patched);
                object = self.convert(&patched, &version.api_version)?;
            }
        }
        Ok(object)
    }

    pub(super) fn validate_with_hooks(
        &self,
        request: &Request,
        version: &Version,
        object: Option<&Value>,
        old: Option<&Value>,
        warnings: &mut Vec<String>,
    ) -> Result<(), Rejection> {
        let Some((webhook, true)) = self.admission else { return Ok(()) };
        for hook in webhook.hooks().iter().filter(|hook| hook.role == Role::Validate) {
            if let Some((review, _)) = self.review_for(hook, request, version, object, old)? {
                webhooks::admit(webhook, hook, review, &self.client(old), warnings)?;
            }
        }
        Ok(())
    }

    fn client<'s>(&'s self, object: Option<&'s Value>) -> webhooks::Client<'s> {
        webhooks::Client { object, asks_for_rewrite: &self.asks_for_rewrite }
    }

    /// The review's request and the hook's version, if the write reaches the hook.
    fn review_for(
        &self,
        hook: &Hook,
        request: &Request,
        version: &Version,
        object: Option<&Value>,
        old: Option<&Value>,
    ) -> Result<Option<(Value, &Version)>, Rejection> {
        let operation = match (object, old) {
            (None, _) => "DELETE",
            (_, None) => "CREATE",
            _ => "UPDATE",
        };
        let differs =
            |pointer: &str| object.and_then(|it| it.pointer(pointer)) != old.and_then(|it| it.pointer(pointer));
        let is_wanted = |it: &Subresource| {
            it.versions.contains(&version.name)
                && (!it.only_if_the_rest_differs || differs("/spec") || differs("/metadata/annotations"))
        };
        let watches = |name: &str| hook.subresources.iter().any(|it| it.name == name && is_wanted(it));
        let reaches = match request.verb {
            _ if request.status => watches("status"),
            Verb::Scale => watches("scale"),
            _ => hook.operations.contains(&operation) && (!hook.exact || hook.version == version.name),
        };
        let Some(own) = self.crd.version(&hook.version).filter(|_| reaches) else { return Ok(None) };
        let sent = |object: &Value| match request.verb {
            Verb::Scale => {
                let replicas = version.replicas_path.as_ref().and_then(|path| path.find(object));
                Ok(json!({"metadata": object["metadata"], "spec": {"replicas": replicas}}))
            }
            _ => self.convert(object, if request.status { &version.api_version } else { &own.api_version }),
        };
        let [object, old] = [object, old].map(|object| object.map(sent).transpose());
        let review = json!({
            "uid": "1",
            "operation": operation,
            "requestKind": {"version": version.name},
            "requestResource": {"version": version.name},
            "subResource": request.subresource(),
            "userInfo": request.user.cloned().unwrap_or_else(|| json!({})),
            "options": {"fieldManager": request.manager},
            "object": object?,
            "oldObject": old?,
        });
        Ok(Some((review, own)))
    }
}
