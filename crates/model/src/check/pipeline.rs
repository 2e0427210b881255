//! One manifest, taken through the API server's steps and our webhooks.

use crdhook_core::Webhook;
use crdhook_core::finding::{Finding, Verdict};
use crdhook_schema::write::Write;
use crdhook_schema::{Fault, FaultKind, FieldPath, Type, Unchecked, Version};
use serde_json::Value;

use super::previous::{is_export, presumed_managed_fields};
use super::server_rules;
use super::unknown_fields::{did_you_mean, schema_at, unknown_field};

/// A served version of a CRD: where a write goes.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub(super) webhook: &'a Webhook,
    pub(super) version: &'a Version,
}

pub struct Outcome {
    pub findings: Vec<Finding>,
    /// The object with its defaults, unless it is refused.
    pub accepted: Option<Value>,
}

impl Target<'_> {
    /// Creates the object, or replaces `old` with it. Unknown fields are reported with that verdict, if any.
    pub async fn write(self, mut object: Value, old: Option<&Value>, unknown: Option<Verdict>) -> Outcome {
        let mut findings: Vec<Finding> = self.deprecation().into_iter().chain(server_rules::size(&object)).collect();
        let not_checked = |why| {
            Finding::new(Verdict::NotChecked, "OldObjectUnusable", "", format!("checked as a create, since {why}"))
        };
        let old = old.and_then(|old| self.held(old).map_err(|why| findings.push(not_checked(why))).ok());
        let old = old.as_ref();

        let (write, written) = (Write::new(self.version, old), object.clone());
        let decoded = write.decode(&mut object);
        let unknown_field = |path| unknown.map(|verdict| unknown_field(&self.version.schema, path, verdict));
        findings.extend(decoded.unknown.into_iter().filter_map(unknown_field));
        findings.extend(decoded.malformed.into_iter().map(|fault| self.explain(fault, &written)));
        write.place(&mut object);

        match self.webhook.mutate(object.clone(), old) {
            Ok(mutated) => object = mutated,
            Err(faults) => findings.extend(faults.into_iter().map(Finding::from)),
        }
        self.version.schema.apply_defaults(&mut object);
        let object = write.prepare(&object);

        if self.validate(write, &object, &mut findings) {
            let report = self.webhook.validate(&object, old).await;
            findings.extend(report.faults.into_iter().map(Finding::from));
            findings.extend(report.warnings.into_iter().map(|text| webhook_warning(text, &object)));
            findings.extend(server_rules::finalizer_warnings(&object, old));
            findings.extend(self.lost_in_storage(&object));
            server_rules::check_newer_formats(&self.version.schema, &object, &mut findings);
        }
        let is_accepted = findings.iter().all(|finding| finding.verdict != Verdict::Fault);
        Outcome { findings, accepted: is_accepted.then_some(object) }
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
    fn held(self, old: &Value) -> Result<Value, String> {
        let api_version = old["apiVersion"].as_str().unwrap_or_default();
        let version = self.webhook.crd().version(api_version);
        let source = Self { version: version.ok_or_else(|| format!("the CRD has no {api_version}"))?, ..self };
        let mut held = old.clone();
        let creation = Write::new(source.version, None);
        creation.decode(&mut held);
        if !is_export(old) {
            creation.place(&mut held);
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
            return Err(format!("only the CRD's own webhook can convert the old object from {api_version}"));
        }
        self.webhook.convert(held, &self.version.name).map_err(|error| error.to_string())
    }

    fn can_convert(self) -> bool {
        self.webhook.converts() || self.webhook.crd().manifest["spec"]["conversion"]["strategy"] != "Webhook"
    }

    /// The API server's own validation. Returns whether the object passes it.
    fn validate(self, write: Write, object: &Value, findings: &mut Vec<Finding>) -> bool {
        let validation = write.validate(object);
        findings.extend(validation.unchecked.iter().map(|Unchecked { path, rule, reason, .. }| {
            let message = format!("the rule `{}`: {reason}", Vec::from_iter(rule.split_whitespace()).join(" "));
            Finding::new(Verdict::NotChecked, "RuleNotChecked", path.clone(), message)
        }));
        findings.extend(validation.faults().map(|fault| self.explain(fault.clone(), object)));
        findings.extend(validation.ratcheted.iter().cloned().map(ratcheted));
        validation.faults().next().is_none()
    }

    fn explain(self, fault: Fault, object: &Value) -> Finding {
        let advice = self.advice(&fault, object);
        Finding::from(fault).with_advice(advice)
    }

    /// For the faults that are mostly slips of the pen.
    fn advice(self, fault: &Fault, object: &Value) -> Option<String> {
        let (schema, value) = (schema_at(&self.version.schema, &fault.path)?, fault.path.find(object)?);
        match (fault.kind, schema.kind, value) {
            (FaultKind::NotSupported, _, Value::String(text)) => {
                did_you_mean(text, schema.choices()?.iter().filter_map(Value::as_str))
            }
            (FaultKind::TypeInvalid, Type::String, Value::Bool(_) | Value::Number(_)) => {
                Some(format!("this reads as {value}; put it in quotes to make it text"))
            }
            (FaultKind::TypeInvalid, Type::Integer | Type::Number | Type::Boolean, Value::String(text)) => {
                schema.accepts_type(&serde_json::from_str(text).ok()?).then(|| "leave out the quotes".into())
            }
            _ => None,
        }
    }

    /// Without a conversion webhook, a field that the stored version lacks is dropped with no word from the cluster.
    fn lost_in_storage(self, object: &Value) -> Vec<Finding> {
        if self.version.storage || self.webhook.converts() || !self.can_convert() {
            return Vec::new();
        }
        let storage = self.webhook.crd().storage_version();
        let message = format!("would be lost: the CRD stores {}, which lacks it, and converts nothing", storage.name);
        let lost = storage.prune(&mut object.clone());
        lost.into_iter().map(|path| Finding::new(Verdict::Warning, "LostInStorage", path, &message)).collect()
    }

    fn deprecation(self) -> Option<Finding> {
        let declared =
            Some(self.webhook.crd().version_entry(&self.version.name)).filter(|it| it["deprecated"] == true)?;
        let standard = || format!("{} {} is deprecated", self.version.api_version, self.webhook.crd().kind);
        let message = declared["deprecationWarning"].as_str().map_or_else(standard, String::from);
        Some(Finding::new(Verdict::Warning, "Deprecated", "apiVersion", message))
    }
}

/// A warning is only text, but by custom names the field that it is about before its first or second colon.
fn webhook_warning(text: String, object: &Value) -> Finding {
    let mut parts: Vec<&str> = text.splitn(3, ": ").collect();
    let named = parts[..parts.len() - 1].iter().position(|part| FieldPath::from(*part).find(object).is_some());
    let path = named.map_or("", |place| parts.remove(place));
    Finding::new(Verdict::Warning, "Warning", path, parts.join(": "))
}

fn ratcheted(fault: Fault) -> Finding {
    let advice = String::from("the old object is no better here, so the update is allowed");
    Finding::from(fault).judged(Verdict::Warning).with_advice(advice)
}
