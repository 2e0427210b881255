//! Converting the objects of a file, and making sure that the file loses nothing by it.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use crdhook_core::Webhook;
use crdhook_schema::compare::lost_fields;
use crdhook_schema::write::Write;
use crdhook_schema::write::metadata::{ANNOTATION_LIMIT, annotation_bytes};
use crdhook_schema::{Crd, Fault, FieldPath, Schema, Segment, Version, nearest};
use serde_json::Value;

use super::{Edits, UnknownVersion, defaults, placeholders, references};
use crate::repository::{Input, Purpose, is_encrypted};
use crate::{Diagnostic, Document, printable};

/// A conversion of files to one version.
pub struct Conversion<'a> {
    webhooks: &'a [Webhook],
    to: &'a str,
    has_placeholders: bool,
    pub(super) diagnostics: Vec<Diagnostic>,

    /// Whether any object was of a kind that we know.
    found: bool,
    /// A line for each object that has fields in annotations, or defaults written out.
    saved: Vec<String>,
    /// The warnings that are given only for the first object that they fit.
    said: HashSet<String>,
}

/// An object that goes to another version.
pub(super) struct Change<'a> {
    /// The real path of its file.
    pub file: &'a Path,
    pub webhook: &'a Webhook,
    pub from: &'a Version,
    pub to: &'a Version,
    pub old: &'a Value,
}

impl<'a> Conversion<'a> {
    /// `to` is a version such as `v1`, or `example.com/v1` to convert only that group. Without `has_placeholders`,
    /// `${VAR}` is plain text and not filled in later.
    pub fn new(webhooks: &'a [Webhook], to: &'a str, has_placeholders: bool) -> Result<Self, UnknownVersion> {
        if webhooks.iter().all(|webhook| webhook.crd().version(to).is_none()) {
            let known = webhooks.iter().map(|webhook| versions_of(webhook.crd())).collect();
            return Err(UnknownVersion { version: to.into(), known });
        }
        let (diagnostics, saved, said) = Default::default();
        Ok(Self { webhooks, to, has_placeholders, diagnostics, found: false, saved, said })
    }

    /// The object in the target version, unless it is to stay as it is.
    pub(super) fn convert(&mut self, object: &'a Document, file: &'a Path) -> Option<(Change<'a>, Value)> {
        let old = object.value();
        let (api_version, kind) = (old["apiVersion"].as_str().unwrap_or_default(), old["kind"].as_str()?);
        let Some((group, _)) = api_version.split_once('/') else {
            if self.webhooks.iter().any(|webhook| webhook.crd().kind == kind) {
                self.warn_once(object, format!("this {kind} has no apiVersion with a group, so it stays as it is"));
            }
            return None;
        };
        if self.to.split_once('/').is_some_and(|(only, _)| only != group) {
            return None;
        }
        let Some(webhook) = self.webhooks.iter().find(|webhook| webhook.crd().defines(old)) else {
            let sibling = self.webhooks.iter().any(|webhook| webhook.crd().group == group);
            if sibling && !api_version.ends_with(&format!("/{}", self.to)) && api_version != self.to {
                self.warn_once(object, format!("there is no CRD for the kind {kind}, so it stays in {api_version}"));
            }
            return None;
        };
        self.found = true;
        let crd = webhook.crd();
        let Some(to) = crd.version(self.to) else {
            self.warn_once(object, format!("{kind} stays in {api_version}: {}", versions_of(crd)));
            return None;
        };
        let Some(from) = crd.version(api_version) else {
            let message = format!("there is no version {api_version}: {}", versions_of(crd));
            self.diagnostics.push(object.diagnostic(&"apiVersion".into(), message));
            return None;
        };
        if from.name == to.name {
            return None;
        }
        if !to.served {
            self.warn_once(object, format!("{} does not serve {}", crd.name, to.name));
        }
        if is_encrypted(old) {
            let refusal =
                object.diagnostic(&"sops".into(), "this object is encrypted with SOPS, and any edit breaks its MAC");
            self.diagnostics.push(refusal.with_help("decrypt it, convert it and encrypt it again, or pass --exclude"));
            return None;
        }
        let change = Change { file, webhook, from, to, old };
        self.step(object, &change).map(|new| (change, new))
    }

    /// Names a patch or a template that is still written for an old version.
    pub(super) fn warn_of_leftovers(&mut self, input: &Input, edits: &Edits) {
        let mut old_versions = self.old_versions().map(|(_, old, _)| old);
        let reason = match (input.purpose, &input.file) {
            (Purpose::Patch, Ok(file)) => {
                let mut left = file.objects().filter(|patch| !edits.contains_key(&std::ptr::from_ref(*patch)));
                let is_for = |patch: &Value, version: &Version| {
                    patch["apiVersion"] == *version.api_version && patch["kind"] == *version.kind
                };
                left.find_map(|patch| old_versions.clone().find(|version| is_for(patch.value(), version)))
                    .map(|version| (version, "a patch is converted only together with the object that it is for"))
            }
            (Purpose::HelmTemplate, _) => {
                let text = std::fs::read_to_string(&input.real_path).unwrap_or_default();
                let has = |word: &str| text.split([' ', '"', '\r', '\n']).any(|found| found == word);
                old_versions
                    .find(|version| has(&version.api_version) && has(&version.kind))
                    .map(|version| (version, "a Helm template must be edited by hand"))
            }
            _ => None,
        };
        if let Some((version, reason)) = reason {
            let message = format!("its {} stays in {}: {reason}", version.kind, version.api_version);
            self.diagnostics.push(Diagnostic::new(&input.name, message).warning());
        }
    }

    /// Names each field that still refers to an old version. Whatever reads it may also expect that version's fields, so it
    /// is not rewritten.
    pub(super) fn warn_of_references(&mut self, object: &Document, edits: &Edits) {
        let value = edits.get(&std::ptr::from_ref(object)).unwrap_or(object.value());
        for (crd, old, to) in self.old_versions().filter(|_| value["kind"] != "CustomResourceDefinition") {
            for path in references::to(crd, old, value) {
                let message = format!("{path} still names {} in {}", crd.kind, old.api_version);
                let help = format!("name {} here before {} is retired", to.name, old.name);
                self.diagnostics.push(object.diagnostic(&path, message).warning().with_help(help));
            }
        }
    }

    /// Each version that objects are to leave, between its CRD and the version that they go to.
    fn old_versions(&self) -> impl Iterator<Item = (&'a Crd, &'a Version, &'a Version)> + Clone + use<'a> {
        let name = self.to;
        let crds = self.webhooks.iter().map(Webhook::crd).filter_map(move |crd| Some((crd, crd.version(name)?)));
        crds.flat_map(|(crd, to)| crd.versions.iter().filter(|old| old.name != to.name).map(move |old| (crd, old, to)))
    }

    /// What is worth saying once every file has been converted.
    pub(super) fn remarks(&mut self) -> Vec<String> {
        if self.found {
            return std::mem::take(&mut self.saved);
        }
        let kinds: Vec<&str> = self.webhooks.iter().map(|webhook| webhook.crd().kind.as_str()).collect();
        vec![printable(&format!("warning: found no {} to convert", kinds.join(" or ")))]
    }

    fn step(&mut self, object: &Document, change: &Change) -> Option<Value> {
        let &Change { webhook, from, to, .. } = change;
        let mut old = object.value().clone();
        let unknown = from.prune(&mut old);
        if !unknown.is_empty() {
            self.diagnostics.extend(unknown.iter().map(|path| unknown_field(object, from, path)));
            return None;
        }
        let harmed = if self.has_placeholders { placeholders::harmed(change, &old) } else { Vec::new() };
        self.diagnostics.extend(harmed.iter().map(|(path, placeholder)| {
            let message = format!("{path} cannot go to {} before {placeholder} is filled in", to.name);
            object
                .diagnostic(path, message)
                .with_help("convert this field by hand, or pass --no-placeholders if it is plain text")
        }));
        if !harmed.is_empty() {
            return None;
        }
        let (old, pinned) = defaults::pin(change, &old);
        let both_ways =
            webhook.convert(old.clone(), &to.name).and_then(|new| Ok((webhook.convert(new.clone(), &from.name)?, new)));
        let refusal =
            |error: crdhook_core::conversion::ConversionError| object.diagnostic(&FieldPath::root(), error.to_string());
        let (back, mut new) = both_ways.map_err(|error| self.diagnostics.push(refusal(error))).ok()?;

        let is_ours =
            |path: &FieldPath| path.last().and_then(Segment::name).is_some_and(|key| webhook.is_saved_key(key));
        let is_users_value = |path: &FieldPath| !is_ours(path) && path.find(&old) != Some(&Value::Null);
        for path in lost_fields(&old, &back).into_iter().filter(is_users_value) {
            let message = format!("{} has no place for {path}", to.name);
            self.diagnostics.push(match path.first() {
                Some(Segment::Field(first)) if first == "status" => {
                    object.diagnostic(&path, message + ", and status is never kept in annotations").warning()
                }
                _ if webhook.converts() => object.diagnostic(&path, message + ", so it would be lost"),
                _ => object.diagnostic(&path, message).with_help("give conversion rules for this CRD with --rules"),
            });
        }
        if annotation_bytes(&new) > ANNOTATION_LIMIT {
            let message = format!("in {} its annotations would pass the limit of 256 KiB", to.name);
            self.diagnostics.push(object.diagnostic(&FieldPath::root(), message));
        }
        let faults =
            |version, object| Vec::from_iter(Write::new(version, None).try_out(object).1.content_faults().cloned());
        let new_faults = faults(to, &new);
        if !new_faults.is_empty() && faults(from, &old).is_empty() {
            let warning = |fault: &Fault| {
                object
                    .diagnostic(&fault.path, format!("the cluster would refuse this in {}: {fault}", to.name))
                    .warning()
            };
            self.diagnostics.extend(new_faults.iter().map(warning));
        }
        if !pinned.is_empty() {
            let fields = Vec::from_iter(pinned.iter().map(ToString::to_string)).join(", ");
            self.note(object, format!("wrote out {}'s defaults, since {} has others: {fields}", from.name, to.name));
        }
        self.note_saved(object, webhook, &new, to);
        keep_blanks(object.value(), &mut new, Some(&to.schema));

        Some(new)
    }

    fn note_saved(&mut self, object: &Document, webhook: &Webhook, new: &Value, to: &Version) {
        let paths: BTreeSet<String> = webhook.saved_fields(new).into_iter().map(|field| field.path).collect();
        if paths.is_empty() {
            return;
        }
        // A parent is saved too, but naming its fields says it all.
        let is_parent = |path: &String| {
            let has_below =
                |start: String| paths.range(start.clone()..).next().is_some_and(|next| next.starts_with(&start));
            has_below(format!("{path}.")) || has_below(format!("{path}["))
        };
        let fields: Vec<&str> = paths.iter().filter(|path| !is_parent(path)).map(String::as_str).collect();
        self.note(object, format!("kept in annotations, since {} cannot express them: {}", to.name, fields.join(", ")));
    }

    fn note(&mut self, object: &Document, text: String) {
        let place = object.diagnostic(&FieldPath::root(), "");
        let kind = object.value()["kind"].as_str().unwrap_or_default();
        let name = object.value()["metadata"]["name"].as_str().unwrap_or("with no name");
        self.saved.push(printable(&format!("{}:{}: {kind} {name}: {text}", place.file(), place.line().unwrap_or(1))));
    }

    fn warn_once(&mut self, object: &Document, message: String) {
        if self.said.insert(message.clone()) {
            self.diagnostics.push(object.diagnostic(&"apiVersion".into(), message).warning());
        }
    }
}

fn versions_of(crd: &Crd) -> String {
    let names: Vec<&str> = crd.versions.iter().map(|version| version.name.as_str()).collect();
    format!("{} has {}", crd.name, names.join(", "))
}

fn unknown_field(object: &Document, version: &Version, path: &FieldPath) -> Diagnostic {
    let diagnostic = object.diagnostic(path, format!("unknown field {path}, which converting would drop"));
    let meant = path.split_last().and_then(|(last, parents)| {
        nearest(last.name()?, version.schema.at(parents)?.properties.keys().map(String::as_str))
    });
    diagnostic.with_help(meant.map_or("correct it or remove it".into(), |name| format!("did you mean {name:?}?")))
}

/// Puts back a `key:` with no value and an `annotations: {}`. They mean nothing, so conversion drops them.
fn keep_blanks(old: &Value, new: &mut Value, schema: Option<&Schema>) {
    let Some((old, new)) = old.as_object().zip(new.as_object_mut()) else { return };
    for (key, value) in old {
        let child = schema.and_then(|schema| schema.child(key)).filter(|_| key != "metadata");
        let blank = match (schema, child) {
            (None, _) => {
                matches!(key.as_str(), "labels" | "annotations")
                    && value.as_object().map_or(value.is_null(), |all| all.is_empty())
            }
            (_, child) => value.is_null() && child.is_some_and(|child| !child.nullable),
        };
        match new.get_mut(key) {
            Some(inner) if child.is_some() || key == "metadata" => keep_blanks(value, inner, child),
            None if blank => drop(new.insert(key.clone(), value.clone())),
            _ => {}
        }
    }
}
