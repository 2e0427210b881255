//! The four laws, checked on one object between two versions.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value};

use super::fields::{self, Field, Fields, Path, flatten, show};
use super::{Law, Observations, edit};
use crate::Webhook;
use crate::conversion::Purpose;
use crate::schema::{FieldPath, Schema, Segment, Version};
use crate::wire::panic_message;

/// An ordered pair of versions, which need not be neighbours.
pub(super) struct Step<'a> {
    pub webhook: &'a Webhook,
    pub from: usize,
    pub to: usize,
}

pub(super) fn unless_panicking<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| format!("a mapping panicked: {}", panic_message(&*panic)))
}

impl Step<'_> {
    pub fn source(&self) -> &Version {
        &self.webhook.crd().versions[self.from]
    }

    pub fn target(&self) -> &Version {
        &self.webhook.crd().versions[self.to]
    }

    /// How the object breaks the law, if it does. `seed` chooses the edit, the dropped fields or the damage.
    pub fn check(&self, law: Law, object: &Value, seed: u64) -> Option<String> {
        let rng = &mut StdRng::seed_from_u64(seed);
        let checked = unless_panicking(|| match law {
            Law::RoundTrip => self.round_trip(object),
            Law::EditsWin => self.edits_win(object, rng),
            Law::ApplyPrunes => self.apply_prunes(object, rng),
            Law::Total => self.total(object, rng),
        });
        checked.unwrap_or_else(Some)
    }

    fn round_trip(&self, object: &Value) -> Option<String> {
        let returned = self.back(&self.there(object));
        difference(&self.content(object), &self.content(&returned), "")
            .map(|change| format!("there and back, {change}"))
    }

    fn edits_win(&self, object: &Value, rng: &mut StdRng) -> Option<String> {
        let purpose = if rng.random() { Purpose::Reading } else { Purpose::FieldManagement };
        let shown = self.webhook.converter().convert(object.clone(), self.from, self.to, purpose);
        let edited = edit::edit(&self.target().schema, &shown, rng);
        let change = difference(&self.content(&shown), &self.content(&edited), "")?;
        let context = format!("after an edit in {} ({change})", self.target().name);
        let stored = self.back(&edited);
        if let Some(change) = difference(&self.content(&edited), &self.content(&self.there(&stored)), "") {
            return Some(format!("{context}, reading it back, {change}"));
        }

        let schema = &self.source().schema;
        let sound = |object: &Value| edit::keys_are_sound(schema, object);
        if !sound(&stored) && sound(object) && sound(&self.plain(&edited, self.to, self.from)) {
            return Some(format!("{context}, a list has one key twice"));
        }

        // A field must survive if the edit did not reach it, and having it would not change what the editor sees.
        let plainly = |view: &Value| flatten(schema, &self.plain(view, self.to, self.from));
        let (before, after) = (plainly(&shown), plainly(&edited));
        let reached = |path: &Path| (1..=path.len()).any(|end| before.get(&path[..end]) != after.get(&path[..end]));
        let (original, kept) = (flatten(schema, &self.stripped(object)), flatten(schema, &self.stripped(&stored)));
        let view = |object: &Value| self.content(&self.plain(object, self.from, self.to));
        let lost = original.iter().find(|(path, field)| {
            if **field == Field::Parent || kept.get(*path) == Some(field) || reached(path) {
                return false;
            }
            let mut with_it = stored.clone();
            fields::insert(schema, &mut with_it, path, &original).is_some() && view(&with_it) == view(&stored)
        });
        lost.map(|(path, _)| format!("{context}, {} is lost", show(path)))
    }

    /// Does as the API server does when an applier drops fields and another manager has used the other version.
    fn apply_prunes(&self, object: &Value, rng: &mut StdRng) -> Option<String> {
        let (schema, other_schema) = (&self.source().schema, &self.target().schema);
        let all = flatten(schema, object);
        let chance = rng.random_range(0.05..0.5);
        let ours = |path: &Path| path.last().is_some_and(|key| self.webhook.is_saved_key(key));
        // Objects that carry saved data show values that field management in this version does not own.
        // The API server refuses to apply a list whose keys are missing.
        if all.keys().any(ours) || !edit::keys_are_sound(schema, object) {
            return None;
        }
        let dropped: Vec<&Path> = all.keys().filter(|path| path.len() > 1 && rng.random_bool(chance)).collect();
        let pruned = fields::remove(schema, object, &|path| dropped.contains(&path));

        let convert = |object: &Value, from, to| {
            self.webhook.converter().convert(object.clone(), from, to, Purpose::FieldManagement)
        };
        let merged_there = convert(object, self.from, self.to);
        let had = flatten(other_schema, &merged_there);
        let has = flatten(other_schema, &convert(&pruned, self.from, self.to));
        let rest =
            fields::remove(other_schema, &merged_there, &|path| had.contains_key(path) && !has.contains_key(path));
        let (result, expected) = (flatten(schema, &convert(&rest, self.to, self.from)), flatten(schema, &pruned));

        let survives = |fields: &Fields, path: &Path| fields.contains_key(path);
        let (path, _) = all
            .iter()
            .find(|(path, field)| **field != Field::Parent && survives(&result, path) != survives(&expected, path))?;
        let dropped: Vec<String> = dropped.iter().map(|path| show(path)).collect();
        let fate = if survives(&result, path) { "stays" } else { "is pruned too" };
        Some(format!("when an apply drops {}, {} {fate}", dropped.join(", "), show(path)))
    }

    fn total(&self, object: &Value, rng: &mut StdRng) -> Option<String> {
        let mut damaged = self.there(object);
        edit::damage_annotations(&mut damaged, rng);
        self.back(&damaged);
        let garbled = edit::garble(&self.source().schema, object, rng);
        let change = difference(object, &garbled, "")?;
        let problem =
            unless_panicking(|| self.webhook.converts().then(|| self.round_trip(&garbled))?).unwrap_or_else(Some);
        problem.map(|problem| format!("with mistyped content ({change}): {problem}"))
    }

    /// Notes what is worth knowing though no law forbids it.
    pub fn observe(&self, object: &Value, observations: &mut Observations) {
        let (source, target) = (self.source(), self.target());
        let object = &self.stripped(object);
        let converted = self.there(object);
        let saved = self.webhook.saved_fields(&converted).into_iter().filter(|field| field.version == source.name);
        observations.saved.extend(saved.map(|field| general(&source.schema, &FieldPath::from(field.path.as_str()))));
        lost_status(&source.schema, &FieldPath::from("status"), object, &self.back(&converted), observations);

        let faults = |version: &Version, object: &Value| {
            let mut object = object.clone();
            version.schema.apply_defaults(&mut object);
            version.validate(&object)
        };
        let refusals = faults(target, &converted);
        if !refusals.is_empty() && faults(source, object).is_empty() {
            observations.refused_objects += 1;
            for fault in refusals {
                observations.refusals.entry(general(&target.schema, &fault.path)).or_insert_with(|| fault.message());
            }
        }
    }

    pub fn there(&self, object: &Value) -> Value {
        self.webhook.converter().convert(object.clone(), self.from, self.to, Purpose::Reading)
    }

    pub fn back(&self, object: &Value) -> Value {
        self.webhook.converter().convert(object.clone(), self.to, self.from, Purpose::Reading)
    }

    /// What the mappings alone make of an object.
    fn plain(&self, object: &Value, from: usize, to: usize) -> Value {
        self.stripped(&self.webhook.converter().convert(self.stripped(object), from, to, Purpose::Reading))
    }

    fn stripped(&self, object: &Value) -> Value {
        let mut object = object.clone();
        self.webhook.converter().replace_saved(&mut object, Map::new());
        object
    }

    /// What the laws are about: everything but status and saved annotations.
    fn content(&self, object: &Value) -> Value {
        let mut object = self.stripped(object);
        object.as_object_mut().map(|fields| fields.remove("status"));
        object
    }
}

/// The first place where two values differ, in words.
fn difference(before: &Value, after: &Value, at: &str) -> Option<String> {
    match (before, after) {
        _ if before == after => None,
        (Value::Object(old), Value::Object(new)) => old.keys().chain(new.keys()).find_map(|name| {
            let at = if at.is_empty() { name.clone() } else { format!("{at}.{name}") };
            match (old.get(name), new.get(name)) {
                (Some(old), Some(new)) => difference(old, new, &at),
                (Some(old), None) => Some(format!("{at}: {old} is removed")),
                (None, new) => Some(format!("{at}: {} is added", new?)),
            }
        }),
        (Value::Array(old), Value::Array(new))
            if old.len() == new.len() && old.iter().zip(new).filter(|(a, b)| a != b).count() == 1 =>
        {
            old.iter()
                .zip(new)
                .enumerate()
                .find_map(|(index, (old, new))| difference(old, new, &format!("{at}[{index}]")))
        }
        _ => Some(format!("{at}: {before} becomes {after}")),
    }
}

fn lost_status(schema: &Schema, path: &FieldPath, object: &Value, returned: &Value, observations: &mut Observations) {
    match (path.find(object), path.find(returned)) {
        (before, after) if before.is_none() || before == after => {}
        (Some(Value::Object(fields)), _) if !fields.is_empty() => {
            fields.keys().for_each(|name| lost_status(schema, &path.field(name), object, returned, observations));
        }
        (Some(Value::Array(items)), Some(Value::Array(others))) if items.len() == others.len() => {
            (0..items.len()).for_each(|index| lost_status(schema, &path.index(index), object, returned, observations));
        }
        (Some(Value::Object(_)), _) => {}
        _ => _ = observations.lost_status.insert(general(schema, path)),
    }
}

/// A path as the schema has it: `[]` for any item, `*` for any key, and nothing of what lies beneath free-form data.
fn general(root: &Schema, path: &FieldPath) -> String {
    let mut schema = root;
    let mut labels = Vec::new();
    for segment in path.segments() {
        let (label, child) = match (segment, &schema.items) {
            (_, Some(item)) => ("[]", Some(item.as_ref())),
            (Segment::Field(name), _) if labels.is_empty() && name == "metadata" => return path.to_string(),
            (Segment::Field(name) | Segment::Key(name), _) if schema.properties.contains_key(name) => {
                (name.as_str(), schema.child(name))
            }
            _ => ("*", schema.additional.as_deref()),
        };
        labels.push(label.to_owned());
        let Some(child) = child else { break };
        schema = child;
    }
    show(&labels)
}
