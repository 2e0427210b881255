//! Choosing the next write of a sequence, given how the object now reads.

use std::collections::HashMap;

use crdhook_core::Webhook;
use crdhook_core::conversion::Converter;
use crdhook_schema::generate::{Shape, random_object, random_value};
use crdhook_schema::path::{find, find_mut, is_envelope};
use crdhook_schema::write::with_status_of;
use crdhook_schema::{FieldPath, Segment, Version};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::{Map, Value, json};

use super::clients;
use super::edit::{self, is_content, is_status};
use crate::apiserver::decoded;
use crate::judge::Judge;
use crate::scenario::{Client, Step, Verb, json_patched, merge_patch};

/// The annotation that generated objects may have besides those that the mappings name.
const USERS_ANNOTATION: &str = "example.com/team";
const KUBECTL: &str = "kubectl-client-side-apply";

/// What the mappings have said of themselves.
#[derive(Clone, Debug)]
pub(super) struct Hints {
    pub constants: Vec<Value>,
    /// Labels and annotations, as the name of the map and a key.
    pub metadata: Vec<(String, String)>,
    /// The sets of fields that the author says identify some list's items.
    pub identities: Vec<Vec<String>>,
}

impl Hints {
    pub fn of(webhook: &Webhook) -> Self {
        let converter = Converter::of(webhook);
        let in_metadata = |path: FieldPath| match path.segments() {
            [Segment::Field(root), Segment::Field(map), key] if root == "metadata" => {
                Some((map.to_string(), key.name()?.to_owned()))
            }
            _ => None,
        };
        let rewritten = converter.mappings().flat_map(|mapping| mapping.rewrites().unwrap_or_default());
        Self {
            constants: converter.mappings().flat_map(|mapping| mapping.constants()).collect(),
            metadata: rewritten.filter_map(in_metadata).collect(),
            identities: converter.declared_identities().map(<[_]>::to_vec).collect(),
        }
    }

    /// Whether generated writes may set this annotation. Any other is a webhook's.
    pub fn is_users_annotation(&self, key: &str) -> bool {
        key == USERS_ANNOTATION || self.metadata.iter().any(|(map, known)| map == "annotations" && known == key)
    }
}

pub(super) struct Writer<'a> {
    pub rng: &'a mut StdRng,
    pub hints: &'a Hints,
    /// Whether to write as clients that only a guard can stand up to: those that drop or forge annotations.
    pub is_careless: bool,
    /// Each applier's last step, by its name.
    pub manifests: HashMap<String, Step>,
    /// Whether to begin with a pruning across versions, which chance alone seldom brings about.
    pub opens_with_pruning: bool,
    /// How many hidden fields have been given a value of their own.
    pub marks: usize,
    /// The last step, if it went to a subresource.
    pub on_subresource: Option<Step>,
}

impl Writer<'_> {
    /// A write that the schema will most likely accept.
    pub fn next(&mut self, judge: &mut Judge) -> Option<Step> {
        const TRIES: usize = 5;
        // Saved annotations go stale over several such writes in a row.
        if let Some(mut step) = self.on_subresource.take().filter(|_| self.rng.random_bool(0.6)) {
            let version = judge.crd.version(&step.version)?;
            let content = without_identity(&judge.content(version, judge.views.get(&version.name)?));
            let earlier = judge.history.iter().rev().take(2).filter_map(|views| views.get(&version.name)).next_back();
            (step.verb, step.body) = match earlier.map(|view| without_identity(&judge.content(version, view))) {
                _ if step.verb == Verb::Scale => (Verb::Scale, self.rng.random_range(1..3).into()),
                Some(earlier) if self.rng.random() => {
                    (Verb::Patch, patch_between(&content, &with_status_of(content.clone(), Some(&earlier))))
                }
                _ => (Verb::Patch, patch_between(&content, &self.edited(version, &content, true))),
            };
            self.on_subresource = Some(step.clone());
            return Some(step);
        }
        let mut step = None;
        for _ in 0..TRIES {
            let version = self.any_version(judge)?;
            let (next, result) = self.any(judge, version);
            let version = judge.crd.version(&next.version)?;
            let had = judge.views.get(&version.name).map_or(0, |view| version.validate(view).len());
            let is_valid = result.is_none_or(|object| version.validate(&decoded(version, object)).len() <= had);
            step = Some(next);
            if is_valid {
                break;
            }
        }
        self.on_subresource =
            step.clone().filter(|step| step.verb == Verb::Scale || (step.status && step.verb == Verb::Patch));
        step
    }

    /// A write, and what it would leave if it stood alone.
    fn any<'c>(&mut self, judge: &mut Judge<'c>, version: &'c Version) -> (Step, Option<Value>) {
        let Some(view) = judge.views.get(&version.name).cloned() else {
            let body = self.generated(judge, version);
            let step = if self.opens_with_pruning || self.rng.random() {
                self.applied(version, "git", body.clone())
            } else if self.rng.random_bool(0.3) {
                by_kubectl(version, body.clone())
            } else {
                self.by_updater(Verb::Create, version, body.clone())
            };
            return (step, Some(body));
        };
        if let Some(step) = self.opening(judge) {
            return (step, None);
        }
        let content = without_identity(&judge.content(version, &view));
        let status = version.status_subresource
            && version.schema.properties.contains_key("status")
            && self.rng.random_bool(0.25);
        match self.rng.random_range(0..35) {
            20..=24 if let Some(patch) = clients::list_patch(&version.schema, &content, roots(status), self.rng) => {
                let result = json_patched(&view, &patch).ok();
                (Step { status, ..self.by_updater(Verb::Patch, version, patch) }, result)
            }
            25..=26 => {
                let mut typed = if self.rng.random() { self.edited(version, &content, status) } else { content };
                clients::omit_empty(&version.schema, &mut typed);
                let step = self.by_updater(Verb::Replace, version, typed.clone());
                (Step { status, keep_annotations: true, ..step }, Some(typed))
            }
            27..=28 => {
                let (version, body) = self.next_manifest(judge, KUBECTL, version, false);
                let result = merge_patch(&judge.views[&version.name], &body);
                (by_kubectl(version, body), Some(result))
            }
            29..=30 if self.manifests.contains_key("git") => {
                let edit = Client::EDITS_OF_MANAGERS.choose(self.rng).copied().into();
                (Step { manager: "git".into(), ..Step::by(Client::EditManagers, &version.name, edit) }, None)
            }
            // Where only some versions have the subresource, what becomes of status depends on the version.
            31..=34 if judge.served().all(|other| other.status_subresource == version.status_subresource) => {
                let edit = clients::list_patch(&version.schema, &content, is_content, self.rng);
                let edit = edit.filter(|_| self.rng.random_bool(0.75)).unwrap_or(json!([]));
                let result = json_patched(&view, &edit).ok();
                (Step::by(Client::Restore, &version.name, edit), result)
            }
            0..=1 => {
                let label = self.label();
                (self.by_updater(Verb::Patch, version, label), None)
            }
            2 | 4 if version.replicas_path.as_ref().is_some_and(|path| path.find(&view).is_some()) => {
                let replicas = self.rng.random_range(1..4).into();
                (self.by_updater(Verb::Scale, version, replicas), None)
            }
            3 if self.is_careless => {
                let forgery = self.forgery(judge, &view);
                (self.by_updater(Verb::Patch, version, forgery), None)
            }
            2..=9 => {
                let mut edited = self.edited(version, &content, status);
                self.mark_hidden_fields(judge, version, &content, &mut edited);
                let patch = patch_between(&content, &edited);
                (Step { status, ..self.by_updater(Verb::Patch, version, patch) }, Some(edited))
            }
            10..=11 => {
                let edited = self.edited(version, &content, status);
                let keep_annotations = !self.is_careless || self.rng.random();
                let step = self.by_updater(Verb::Replace, version, edited.clone());
                (Step { status, keep_annotations, ..step }, Some(edited))
            }
            _ => {
                let manager =
                    if status { "controller" } else { *["git", "git", "helm"].choose(self.rng).unwrap_or(&"git") };
                let (version, body) = self.next_manifest(judge, manager, version, status);
                let result = merge_patch(&judge.views[&version.name], &body);
                (Step { status, ..self.applied(version, manager, body) }, Some(result))
            }
        }
    }

    /// After the first apply, a label in another version, and then the same apply with less in it.
    fn opening(&mut self, judge: &Judge) -> Option<Step> {
        let mut applied = self.manifests.get("git").filter(|_| self.opens_with_pruning)?.clone();
        if judge.history.len() == 1 {
            let others = Vec::from_iter(judge.served().filter(|version| version.name != applied.version));
            let (other, label) = (others.choose(self.rng)?, self.label());
            return Some(self.by_updater(Verb::Patch, other, label));
        }
        self.opens_with_pruning = false;
        let (schema, whole) = (&judge.crd.version(&applied.version)?.schema, applied.body.clone());
        let mut is_thinner = |_| {
            edit::thin(schema, &mut applied.body, is_content, self.rng);
            applied.body != whole
        };
        (0..20).any(&mut is_thinner).then_some(applied)
    }

    /// What this manager applies next, and in which version: mostly its last manifest with a change.
    fn next_manifest<'c>(
        &mut self,
        judge: &mut Judge<'c>,
        manager: &str,
        mut version: &'c Version,
        status: bool,
    ) -> (&'c Version, Value) {
        let last =
            self.manifests.get(manager).and_then(|last| Some((last.body.clone(), judge.crd.version(&last.version)?)));
        let mut body = match last {
            Some((body, earlier)) if self.rng.random_bool(if manager == KUBECTL { 0.3 } else { 0.7 }) => {
                version = earlier;
                body
            }
            // The manifest moves to another version.
            Some((body, earlier)) if self.rng.random_bool(0.8) => {
                let whole = Step::new(Verb::Apply, "", body).whole_body(earlier, &judge.name);
                judge.fresh(&whole, version).map_or(json!({}), |moved| without_identity(&moved))
            }
            _ if self.rng.random_bool(0.2) => self.label(),
            _ if self.rng.random() => self.generated(judge, version),
            _ => without_identity(&judge.content(version, &judge.views[&version.name])),
        };
        match self.rng.random_range(0..4) {
            0 => {}
            1 => body = self.edited(version, &body, status),
            _ => edit::thin(&version.schema, &mut body, roots(status), self.rng),
        }
        if status {
            body = with_status_of(json!({}), Some(&body));
        } else if version.status_subresource {
            body = with_status_of(body, None);
        }
        (version, body)
    }

    /// Gives each new text that another version hides a value of its own, so that one which moves to another item shows.
    fn mark_hidden_fields(&mut self, judge: &mut Judge, version: &Version, old: &Value, object: &mut Value) {
        let whole = Step::new(Verb::Create, "", object.clone()).whole_body(version, &judge.name);
        let others = Vec::from_iter(judge.served().filter(|other| other.name != version.name));
        let through = |other: &Version| {
            let there = judge.fresh(&whole, other)?;
            judge.fresh(&there, version)
        };
        let shown = Vec::from_iter(others.into_iter().filter_map(through));
        for (at, schema) in edit::places(&version.schema, &whole, |name| !is_envelope(name)) {
            let is_free = schema.is_some_and(|schema| schema.keywords.is_empty());
            let is_hidden = shown.iter().any(|view| find(view, &at).is_none());
            if let Some(text) = find_mut(object, &at).filter(|it| it.is_string() && find(old, &at) != Some(it))
                && is_free
                && is_hidden
                && !old.to_string().contains(&text.to_string())
            {
                self.marks += 1;
                *text = format!("hidden-{}", self.marks).into();
            }
        }
    }

    fn generated(&mut self, judge: &mut Judge, version: &Version) -> Value {
        // Objects that began in another version have the values that its mapping gives meaning to.
        let origin = self.any_version(judge).filter(|_| self.rng.random_bool(0.6)).unwrap_or(version);
        let mut object = edit::planted_object(origin, &self.hints.constants, self.rng);
        if origin.name != version.name {
            object = judge.fresh(&object, version).unwrap_or_else(|| random_object(version, self.rng, Shape::Whole));
        }
        if self.rng.random_bool(0.04) {
            edit::lengthen(&version.schema, &mut object, self.rng);
        }
        self.mark_hidden_fields(judge, version, &Value::Null, &mut object);
        without_identity(&object)
    }

    fn edited(&mut self, version: &Version, content: &Value, status: bool) -> Value {
        let (mut edited, roots) = (content.clone(), roots(status));
        for (name, schema) in version.schema.properties.iter().filter(|(name, _)| roots(name)) {
            if edited.get(name).is_none_or(|field| *field == json!({})) {
                edited[name] = random_value(schema, self.rng, 16);
            }
        }
        for _ in 0..*[1, 1, 1, 2, 3].choose(self.rng).unwrap_or(&1) {
            edit::edit(&version.schema, &mut edited, roots, &self.hints.constants, self.rng);
        }
        if let Some((map, key)) = self.hints.metadata.choose(self.rng).filter(|_| !status && self.rng.random_bool(0.2))
        {
            let texts: Vec<&str> = self.hints.constants.iter().filter_map(Value::as_str).chain(["a", "b"]).collect();
            edited["metadata"][map][key] = texts.choose(self.rng).copied().into();
        }
        edited
    }

    fn any_version<'c>(&mut self, judge: &Judge<'c>) -> Option<&'c Version> {
        Vec::from_iter(judge.served()).choose(self.rng).copied()
    }

    fn label(&mut self) -> Value {
        json!({"metadata": {"labels": {"touched": self.rng.random_range(0..100).to_string()}}})
    }

    /// A patch that damages or removes the webhook's annotations.
    fn forgery(&mut self, judge: &Judge, view: &Value) -> Value {
        let mut own = view["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
        own.retain(|key, _| (judge.is_own_annotation)(key));
        let before = json!({"metadata": {"annotations": own}});
        let mut after = before.clone();
        edit::damage_annotations(&mut after, self.rng);
        patch_between(&before, &after)
    }

    fn by_updater(&mut self, verb: Verb, version: &Version, body: Value) -> Step {
        let manager = ["edit", "operator"].choose(self.rng).copied().unwrap_or_default().into();
        Step { manager, ..Step::new(verb, &version.name, body) }
    }

    fn applied(&mut self, version: &Version, manager: &str, body: Value) -> Step {
        let force = self.rng.random_bool(0.85);
        Step { manager: manager.into(), force, ..Step::new(Verb::Apply, &version.name, body) }
    }
}

fn roots(status: bool) -> fn(&str) -> bool {
    if status { is_status } else { is_content }
}

fn by_kubectl(version: &Version, manifest: Value) -> Step {
    let manifest = if version.status_subresource { with_status_of(manifest, None) } else { manifest };
    Step { manager: KUBECTL.into(), ..Step::by(Client::KubectlApply, &version.name, manifest) }
}

/// An object as a step's body: with no `apiVersion` and `kind`, and of its metadata only labels and annotations.
pub(super) fn without_identity(object: &Value) -> Value {
    let mut fields = object.as_object().cloned().unwrap_or_default();
    fields.retain(|name, _| !is_envelope(name));
    let used =
        |name: &'static str| Some((name, object["metadata"].get(name).filter(|map| **map != json!({}))?.clone()));
    let metadata: Value = ["labels", "annotations"].into_iter().filter_map(used).collect();
    fields.extend((metadata != json!({})).then(|| ("metadata".into(), metadata)));
    fields.into()
}

fn patch_between(before: &Value, after: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (before, after) else { return after.clone() };
    let removed = old.keys().filter(|name| !new.contains_key(*name)).map(|name| (name.clone(), Value::Null));
    let changed = new.iter().filter(|(name, value)| old.get(*name) != Some(value));
    let changed =
        changed.map(|(name, value)| (name.clone(), patch_between(old.get(name).unwrap_or(&Value::Null), value)));
    removed.chain(changed).collect::<Map<_, _>>().into()
}
