//! One write, step by step in the API server's order.

use std::collections::HashSet;

use crdhook_core::Webhook;
use crdhook_schema::ratchet::Ratchet;
use crdhook_schema::{Fault, FaultKind, FieldPath, Type, Version};
use serde_json::{Value, json};

use super::decode::{decode, schema_at, unknown_field};
use super::finding::did_you_mean;
use super::previous::{is_export, presumed_managed_fields};
use super::{CheckFinding, Severity, metadata, server_rules};

/// A served version of a CRD: where a write goes.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    webhook: &'a Webhook,
    version: &'a Version,
}

pub struct Outcome {
    pub findings: Vec<CheckFinding>,
    /// The object with its defaults, unless it is refused.
    pub accepted: Option<Value>,
}

impl<'a> Target<'a> {
    pub(super) fn new(webhook: &'a Webhook, version: &'a Version) -> Self {
        Self { webhook, version }
    }

    /// Creates the object, or replaces `old` with it. Unknown fields are reported with that severity, if any.
    pub async fn write(self, mut object: Value, old: Option<&Value>, unknown: Option<Severity>) -> Outcome {
        let mut findings: Vec<CheckFinding> =
            self.deprecation().into_iter().chain(server_rules::size(&object)).collect();
        let old = old.and_then(|old| self.held(old).map_err(|finding| findings.push(finding)).ok());
        let old = old.as_ref();

        let written = object.clone();
        let decoded = decode(self.version, &mut object);
        let unknown_field = |path| unknown.map(|severity| unknown_field(&self.version.schema, path, severity));
        findings.extend(decoded.unknown.into_iter().filter_map(unknown_field));
        findings.extend(decoded.malformed.into_iter().map(|fault| self.explain(fault, &written)));
        self.place(&mut object, old);

        match self.webhook.mutate(object.clone(), old) {
            Ok(mutated) => object = mutated,
            Err(faults) => findings.extend(faults.into_iter().map(CheckFinding::from)),
        }
        self.version.schema.apply_defaults(&mut object);
        self.prepare(&mut object, old);

        if self.validate(&object, old, &mut findings) {
            let report = self.webhook.validate(&object, old).await;
            findings.extend(report.faults.into_iter().map(CheckFinding::from));
            findings.extend(report.warnings.into_iter().map(|text| webhook_warning(text, &object)));
            findings.extend(metadata::warnings(&object, old));
            findings.extend(self.lost_in_storage(&object));
            server_rules::check_newer_formats(&self.version.schema, &object, &mut findings);
        }
        Outcome { accepted: (!findings.iter().any(CheckFinding::is_error)).then_some(object), findings }
    }

    /// An accepted object as the cluster would return it, with the stored version's defaults: even for `status`.
    pub fn read_back(self, mut object: Value) -> Value {
        self.version.prune(&mut object);
        let storage = self.webhook.crd().storage_version();
        if !self.version.storage && !self.can_convert() {
            return object;
        }
        let there_and_back = self.webhook.convert(object.clone(), &storage.name).and_then(|mut stored| {
            storage.schema.apply_defaults(&mut stored);
            self.webhook.convert(stored, &self.version.name)
        });
        there_and_back.unwrap_or(object)
    }

    /// The old object as the API server would have it at hand: stored, then read in the request's version.
    fn held(self, old: &Value) -> Result<Value, CheckFinding> {
        let not_checked = |problem: String| {
            CheckFinding::new(
                Severity::NotChecked,
                "OldObjectUnusable",
                "",
                format!("checked as a create, since {problem}"),
            )
        };
        let api_version = old["apiVersion"].as_str().unwrap_or_default();
        let version = self.webhook.crd().version(api_version);
        let source =
            Self { version: version.ok_or_else(|| not_checked(format!("the CRD has no {api_version}")))?, ..self };
        let mut held = old.clone();
        decode(source.version, &mut held);
        if !is_export(old) {
            source.place(&mut held, None);
            // If our webhooks refuse the old object, it got in before they did.
            held = self.webhook.mutate(held.clone(), None).unwrap_or(held);
            source.version.schema.apply_defaults(&mut held);
            held = source.read_back(held);
        }
        if held["metadata"]["managedFields"].is_null() {
            held["metadata"]["managedFields"] = presumed_managed_fields(old);
        }
        if source.version.name == self.version.name {
            return Ok(held);
        }
        if !self.can_convert() {
            return Err(not_checked(format!(
                "only the CRD's own webhook can convert the old object from {api_version}"
            )));
        }
        self.webhook.convert(held, &self.version.name).map_err(|error| not_checked(error.to_string()))
    }

    fn can_convert(self) -> bool {
        self.webhook.converts() || self.webhook.crd().manifest["spec"]["conversion"]["strategy"] != "Webhook"
    }

    /// Gives the object its namespace, drops repeated owners, and on a create takes out what only the cluster may set.
    fn place(self, object: &mut Value, old: Option<&Value>) {
        let Some(fields) = object.as_object_mut() else { return };
        let Some(metadata) = fields.entry("metadata").or_insert(json!({})).as_object_mut() else { return };
        if self.webhook.crd().namespaced {
            let held = old.and_then(|old| old["metadata"].get("namespace")).cloned();
            metadata.entry("namespace").or_insert(held.unwrap_or("default".into()));
        } else {
            metadata.remove("namespace");
        }
        if let Some(Value::Array(owners)) = metadata.get_mut("ownerReferences") {
            let mut seen = HashSet::new();
            owners.retain(|owner| seen.insert(owner.clone()));
        }
        if old.is_none() {
            const SYSTEM_FIELDS: &str = "uid resourceVersion generation selfLink creationTimestamp deletionTimestamp deletionGracePeriodSeconds";
            SYSTEM_FIELDS.split(' ').for_each(|field| _ = metadata.remove(field));
        }
    }

    /// What the API server settles between the mutating webhooks and validation.
    fn prepare(self, object: &mut Value, old: Option<&Value>) {
        if let Some(fields) = object.as_object_mut().filter(|_| self.version.status_subresource) {
            fields.remove("status");
            fields.extend(old.and_then(|old| old.get("status")).map(|status| ("status".into(), status.clone())));
        }
        let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return };
        if let Some(prefix) = metadata.get("generateName").and_then(Value::as_str) {
            // Any five letters stand in for the random ones.
            let name = format!("{}xxxxx", &prefix[..prefix.floor_char_boundary(58)]);
            metadata.entry("name").or_insert(name.into());
        }
        for (field, value) in old.and_then(|old| old["metadata"].as_object()).into_iter().flatten() {
            match field.as_str() {
                "creationTimestamp" | "deletionTimestamp" | "generation" => {
                    _ = metadata.insert(field.clone(), value.clone())
                }
                "uid" | "deletionGracePeriodSeconds" => _ = metadata.entry(field).or_insert(value.clone()),
                _ => {}
            }
        }
    }

    /// The API server's own validation. Returns whether the object passes it.
    fn validate(self, object: &Value, old: Option<&Value>, findings: &mut Vec<CheckFinding>) -> bool {
        let version = self.version;
        let mut faults = metadata::faults(&version.schema, object, old);
        let mut ratchet = old.map(|old| Ratchet::new(&version.schema, object, old));
        let is_ratcheted = |fault: &Fault| ratchet.as_mut().is_some_and(|ratchet| ratchet.forgives(&fault.path));
        let (mut ratcheted, fresh): (Vec<_>, Vec<_>) = version.value_faults(object).into_iter().partition(is_ratcheted);
        faults.extend(fresh);
        // A replica count that the schema has refused need not be refused twice.
        let mut scale = server_rules::scale_faults(self.declared(), object);
        scale.retain(|again| faults.iter().all(|fault| fault.path != again.path));
        faults.extend(scale);
        // One duplicate anywhere in the old object excuses all in the new.
        let excused = old.is_some_and(|old| !version.list_faults(old).is_empty());
        if excused { &mut ratcheted } else { &mut faults }.extend(version.list_faults(object));

        // Rules count on the schema's types and sizes, so the API server runs none where those are wrong.
        if faults
            .iter()
            .all(|fault| matches!(fault.kind, FaultKind::Invalid | FaultKind::Duplicate | FaultKind::Forbidden))
        {
            let outcome = version.validate_rules(object, old);
            faults.extend(outcome.faults);
            ratcheted.extend(outcome.ratcheted);
            findings.extend(outcome.unchecked.into_iter().map(|unchecked| {
                let rule = unchecked.rule.split_whitespace().collect::<Vec<_>>().join(" ");
                CheckFinding::new(
                    Severity::NotChecked,
                    "RuleNotChecked",
                    unchecked.path,
                    format!("the rule `{rule}`: {}", unchecked.reason),
                )
            }));
        }
        let passes = faults.is_empty();
        findings.extend(faults.into_iter().map(|fault| self.explain(fault, object)));
        findings.extend(ratcheted.into_iter().map(CheckFinding::ratcheted));
        passes
    }

    /// Adds advice to the faults that are mostly slips of the pen.
    fn explain(self, fault: Fault, object: &Value) -> CheckFinding {
        let schema = schema_at(&self.version.schema, fault.path.segments());
        let help =
            schema.zip(fault.path.find(object)).and_then(|(schema, value)| match (fault.kind, schema.kind, value) {
                (FaultKind::NotSupported, _, Value::String(text)) => {
                    did_you_mean(text, schema.keywords.get("enum")?.as_array()?.iter().filter_map(Value::as_str))
                }
                (FaultKind::TypeInvalid, Type::String, Value::Bool(_) | Value::Number(_)) => {
                    Some(format!("this reads as {value}; put it in quotes to make it text"))
                }
                (FaultKind::TypeInvalid, Type::Integer | Type::Number | Type::Boolean, Value::String(text)) => {
                    serde_json::from_str(text)
                        .is_ok_and(|bare| schema.accepts_type(&bare))
                        .then(|| "leave out the quotes".into())
                }
                _ => None,
            });
        CheckFinding::from(fault).with_help(help)
    }

    /// Without a conversion webhook, a field that the stored version lacks is dropped with no word from the cluster.
    fn lost_in_storage(self, object: &Value) -> Vec<CheckFinding> {
        if self.version.storage || self.webhook.converts() || !self.can_convert() {
            return Vec::new();
        }
        let storage = self.webhook.crd().storage_version();
        let message = format!("would be lost: the CRD stores {}, which lacks it, and converts nothing", storage.name);
        let lost = storage.prune(&mut object.clone());
        lost.into_iter().map(|path| CheckFinding::new(Severity::Warning, "LostInStorage", path, &message)).collect()
    }

    fn deprecation(self) -> Option<CheckFinding> {
        let declared = Some(self.declared()).filter(|declared| declared["deprecated"] == true)?;
        let standard = || format!("{} {} is deprecated", self.version.api_version, self.webhook.crd().kind);
        let message = declared["deprecationWarning"].as_str().map_or_else(standard, String::from);
        Some(CheckFinding::new(Severity::Warning, "Deprecated", "apiVersion", message))
    }

    /// The CRD's entry for the version.
    fn declared(self) -> &'a Value {
        let mut versions = self.webhook.crd().manifest["spec"]["versions"].as_array().into_iter().flatten();
        versions.find(|declared| declared["name"] == *self.version.name).unwrap_or(&Value::Null)
    }
}

/// A warning is only text, but by custom names the field that it is about before its first or second colon.
fn webhook_warning(text: String, object: &Value) -> CheckFinding {
    let mut parts: Vec<&str> = text.splitn(3, ": ").collect();
    let named = parts[..parts.len() - 1].iter().position(|part| FieldPath::from(*part).find(object).is_some());
    let path = named.map_or("", |place| parts.remove(place));
    CheckFinding::new(Severity::Warning, "Warning", path, parts.join(": "))
}
