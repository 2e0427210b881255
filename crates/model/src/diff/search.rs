//! Builds small objects that one version accepts.

use std::cell::Cell;

use crdhook_schema::generate::{Generator, seeded_value};
use crdhook_schema::{Fault, FieldPath, Schema, Version};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::Value;

use super::cel;
use super::edits::{Edit, Editor, Vocabulary};
use super::write::{Written, is_valid};
use crate::places::with;

/// The keywords whose faults no value can be sure to avoid without knowing its neighbours.
pub(super) const COMBINATORS: [&str; 4] = ["allOf", "anyOf", "oneOf", "not"];

pub(super) struct Search<'a> {
    version: &'a Version,
    generator: &'a Generator<'static>,
    /// How many more objects may be tried. Counting them, and not the time, gives the same report on every machine.
    budget: Cell<usize>,
}

impl<'a> Search<'a> {
    pub fn new(version: &'a Version, generator: &'a Generator<'static>) -> Self {
        Self { version, generator, budget: Cell::new(2_000) }
    }

    /// For one of many tries, or for large objects.
    pub fn brief(version: &'a Version, generator: &'a Generator<'static>) -> Self {
        Self { version, generator, budget: Cell::new(30) }
    }

    /// A valid object with this value at the path, or with none.
    pub fn object_with(&self, path: &FieldPath, value: Option<Value>) -> Option<Value> {
        self.repaired(self.generator.object_with(self.version, path, value), path)
    }

    /// A valid object with any value at the path.
    pub fn object_at(&self, path: &FieldPath) -> Option<Value> {
        let schema = self.version.schema.at(path)?;
        let vocabulary = Vocabulary::of(&constraints(schema, None));
        let editor = Editor { generator: self.generator, vocabulary: &vocabulary, unnamed_too: false };
        let smallest = self.object_with(path, Some(self.generator.smallest(schema)));
        smallest.or_else(|| editor.values(schema).into_iter().find_map(|value| self.object_with(path, Some(value))))
    }

    /// Edits an object until it is valid, but neither replaces nor removes what is at `kept`.
    pub fn repaired(&self, mut object: Value, kept: &FieldPath) -> Option<Value> {
        const MAX_EDITS: usize = 8;
        let mut written = self.write(&object)?;
        let mut visited = Vec::new();
        while !written.found.is_valid() {
            let (fault, count) =
                (written.found.faults().next().filter(|_| visited.len() < MAX_EDITS)?, written.found.faults().count());
            // An edit that only trades one fault for another may still be the first of two that are needed.
            let mut best = None;
            for (path, value) in self.repairs(&object, fault) {
                let edited = with(&object, &path, value);
                if kept.starts_with(path.segments()) || visited.contains(&edited) {
                    continue;
                }
                let outcome = self.write(&edited)?;
                let left = outcome.found.faults().count();
                let is_progress = outcome.found.structural_faults().count()
                    <= written.found.structural_faults().count()
                    && !outcome.found.faults().any(|other| other == fault);
                if left < count || (best.is_none() && is_progress && left <= count + 1) {
                    best = Some((edited, outcome));
                }
                if left < count {
                    break;
                }
            }
            let (edited, outcome) = best?;
            visited.push(std::mem::replace(&mut object, edited));
            written = outcome;
        }
        Some(object)
    }

    /// The edits that may mend a fault: of the value itself, then of each one around it that has rules.
    fn repairs(&self, object: &Value, fault: &Fault) -> Vec<Edit> {
        let segments = fault.path.segments();
        let mut edits = Vec::new();
        for length in (0..=segments.len()).rev() {
            let path = FieldPath::from(&segments[..length]);
            let Some((schema, value)) = self.version.schema.at(&path).zip(path.find(object)) else { continue };
            let constraints = constraints(schema, Some(fault));
            if length == segments.len() || constraints.as_array().is_some_and(|all| !all.is_empty()) {
                let editor =
                    Editor { generator: self.generator, vocabulary: &Vocabulary::of(&constraints), unnamed_too: false };
                editor.edits(schema, value, &path, &mut edits);
            }
        }
        edits
    }

    /// Wanders among valid objects by editing what is at the path, until `wanted` holds for a step from one to the next.
    pub fn explore(
        &self,
        path: &FieldPath,
        vocabulary: &Vocabulary,
        wanted: impl Fn(&Value, &Value) -> bool,
    ) -> Option<[Value; 2]> {
        const STEPS: usize = 8;
        let (schema, start) = (self.version.schema.at(path)?, self.object_at(path)?);
        let editor = Editor { generator: self.generator, vocabulary, unnamed_too: true };
        let edits = |object: &Value| {
            let mut edits = Vec::new();
            path.find(object).into_iter().for_each(|value| editor.edits(schema, value, path, &mut edits));
            edits
        };
        let step = |object: &Value, (path, value): Edit| self.repaired(with(object, &path, value), &path);
        let mut neighbours =
            [start.clone()].into_iter().chain(edits(&start).into_iter().filter_map(|edit| step(&start, edit)));
        if let Some(found) = neighbours.find(|object| wanted(&start, object)) {
            return Some([start.clone(), found]);
        }
        let mut random = StdRng::seed_from_u64(0);
        for walk in 0..200 {
            let elsewhere = (walk % 4 == 3).then(|| self.object_with(path, Some(seeded_value(schema, walk)))).flatten();
            let mut here = elsewhere.unwrap_or_else(|| start.clone());
            for _ in 0..STEPS {
                self.budget.get().checked_sub(1)?;
                let edits = edits(&here);
                // Each field is as likely as any other, however many values it has.
                let mut paths: Vec<&FieldPath> = edits.iter().map(|(path, _)| path).collect();
                paths.dedup();
                let chosen = *paths.choose(&mut random)?;
                let edits: Vec<&Edit> = edits.iter().filter(|(path, _)| path == chosen).collect();
                // The first value is the plainest, and so makes the best example if it will do.
                let edit = if walk < 4 { edits.first() } else { edits.choose(&mut random) };
                let Some(next) = step(&here, (*edit?).clone()) else { continue };
                if wanted(&here, &next) {
                    return Some([here, next]);
                }
                here = next;
            }
        }
        None
    }

    /// Removes whatever the object can do without, and stay valid and `wanted`.
    pub fn shrunk(&self, mut object: Value, wanted: impl Fn(&Value) -> bool) -> Value {
        let mut pending = vec![FieldPath::root()];
        while let Some(path) = pending.pop() {
            let smaller = with(&object, &path, None);
            let is_envelope = matches!(path.to_string().as_str(), "" | "apiVersion" | "kind");
            if !is_envelope && smaller != object && is_valid(self.version, &smaller) && wanted(&smaller) {
                object = smaller;
                continue;
            }
            // The last item comes off the stack first, so the others keep their places.
            match path.find(&object) {
                Some(Value::Object(fields)) => pending.extend(fields.keys().map(|name| path.field(name))),
                Some(Value::Array(items)) if items.len() <= 64 => {
                    pending.extend((0..items.len()).map(|index| path.index(index)))
                }
                _ => {}
            }
        }
        object
    }

    fn write(&self, object: &Value) -> Option<Written> {
        self.budget.set(self.budget.get().checked_sub(1)?);
        Some(Written::new(self.version, object, None))
    }
}

/// A schema's combinators and CEL rules; of the rules, with a fault, only those that may have given it.
pub(super) fn constraints(schema: &Schema, fault: Option<&Fault>) -> Value {
    let rules = rules(schema).iter().filter(|rule| fault.is_none_or(|fault| may_give(rule, fault)));
    rules.chain(COMBINATORS.iter().filter_map(|keyword| schema.keywords.get(*keyword))).cloned().collect()
}

pub(super) fn rules(schema: &Schema) -> &[Value] {
    schema.keywords.get("x-kubernetes-validations").and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

pub(super) fn may_give(rule: &Value, fault: &Fault) -> bool {
    let message = rule["message"].as_str().map(str::trim).filter(|message| !message.is_empty());
    rule["messageExpression"].is_string() || fault.detail.ends_with(message.unwrap_or(cel::source(rule)))
}
