//! Compiled rules, for one direction. Nothing here can fail: what does not fit is left out, and the lossless layer
//! saves it.
//!
//! A [`Block`] turns a copy of its scope into the other version in place. All reading comes before all writing, so
//! rules never see each other's results and may swap two fields.

mod cast;
mod condition;
pub(super) mod edit;
mod options;
mod parts;
mod predecessor;
mod reach;
mod refused;
mod transform;
mod usage;

use std::sync::Arc;

use crdhook_core::conversion::{Mapping, UnusedRule};
use crdhook_manifest::File;
use crdhook_schema::json::is_scalar;
use crdhook_schema::path::{find, find_mut, root};
use crdhook_schema::{FieldPath, Schema, Segment};
use serde_json::{Map, Value};

pub(super) use self::cast::{Cast, Form, Rounding};
pub(super) use self::condition::{Formula, Test, all};
pub(super) use self::options::Options;
pub(super) use self::parts::{End, Parts};
pub(super) use self::reach::Reach;
pub(super) use self::transform::{Fallback, Transform, fit};
pub(super) use self::usage::{Usage, Usages};

/// The rules between two neighbouring versions.
pub(super) struct Plan {
    pub(super) forward: Block,
    pub(super) backward: Block,
    /// Forward, then backward, if the conversion has any.
    pub(super) options: Option<[Options; 2]>,
    pub(super) usages: Vec<Arc<Usage>>,
    /// Where the rules are written.
    pub(super) file: Option<Arc<File>>,
}

/// The rules of one scope: the whole object, an object in it, or a list's item.
#[derive(Default)]
pub(super) struct Block {
    /// For the whole object: fields of `spec` that no rule reads and the target lacks, which need not be copied.
    pub(super) unused: Vec<String>,
    pub(super) cases: Vec<Case>,
    /// How many values are held between reading and writing.
    pub(super) slots: usize,
    pub(super) formulas: Vec<(Guard, Slot, Formula)>,
    /// Deepest first, so that a rule for a field goes before a rule for the object around it.
    pub(super) reads: Vec<Read>,
    /// Shallowest first.
    pub(super) writes: Vec<Write>,
    /// Parents that writes may fill again. They are looked at afterwards, so that list items keep their places.
    pub(super) shared_parents: Vec<Tidy>,
    /// Writes that depend on what the others have left.
    pub(super) last_writes: Vec<Write>,
    /// Copied fields whose type differs in the target version.
    pub(super) suspects: Vec<(FieldPath, Schema)>,
}

/// The index of the [`Case`] that must hold, if any.
pub(super) type Guard = Option<usize>;
pub(super) type Slot = usize;

pub(super) struct Case {
    pub(super) within: Guard,
    /// Earlier cases of the same `choose`.
    pub(super) unless: Vec<usize>,
    pub(super) tests: Vec<Test>,
}

pub(super) enum Read {
    Take(Take),
    Tidy(Tidy),
}

#[derive(Clone, Default)]
pub(super) struct Take {
    pub(super) guard: Guard,
    pub(super) slot: Slot,
    pub(super) path: FieldPath,
    /// The path ends in a selector, and means every item that matches.
    pub(super) many: bool,
    /// What selected items must also pass.
    pub(super) filter: Vec<Test>,
    /// The length of the path to a selected item that counts as emptied even if it lacks the value. Were the bare
    /// item to show up in the other version, apply could not prune the value without the item.
    pub(super) item: Option<usize>,
    /// Another rule reads the same place later.
    pub(super) leave: bool,
    pub(super) if_equal: Option<Value>,
    /// The rule, if taking the value is all that it does.
    pub(super) usage: Option<Arc<Usage>>,
}

/// Removes a parent if one of these slots was taken from it and nothing is left.
pub(super) struct Tidy {
    pub(super) path: FieldPath,
    pub(super) slots: Vec<Slot>,
    /// The target version needs it even if it is empty.
    pub(super) keep: bool,
}

pub(super) struct Write {
    pub(super) guard: Guard,
    pub(super) source: Source,
    pub(super) transforms: Vec<Transform>,
    pub(super) path: FieldPath,
    pub(super) many: bool,
    pub(super) mode: Mode,
    /// An earlier write of the same list has the same path, and wins.
    pub(super) rivals: Vec<usize>,
    pub(super) usage: Option<Arc<Usage>>,
}

pub(super) enum Source {
    Slot(Slot),
    Constant(Value),
    /// One part of a text; with no index, an empty object if the text can be split at all.
    Part(Slot, Parts, Option<usize>),
    /// The guard says whether the parts' object was there, in which case placeholders alone make a text.
    Joined(Vec<Slot>, Parts, Guard),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Mode {
    /// This many steps of the path must exist already. A value that the rules supply must not conjure up parents in
    /// the partial objects that server-side apply sends.
    pub(super) existing: Option<usize>,
    pub(super) if_absent: bool,
}

#[derive(Clone, Default)]
struct Held {
    taken: bool,
    value: Option<Value>,
}

impl Mapping for Plan {
    fn forward(&self, older: &Value) -> Value {
        match &self.options {
            Some([options, _]) => options.convert(older, &self.forward, &self.backward),
            None => self.forward.convert(older),
        }
    }

    fn backward(&self, newer: &Value) -> Value {
        match &self.options {
            Some([_, options]) => options.convert(newer, &self.backward, &self.forward),
            None => self.backward.convert(newer),
        }
    }

    fn ignores_metadata_and_status(&self) -> bool {
        self.reach().fields.iter().all(|path| root(path) == "spec")
            && self.options.iter().flatten().all(Options::stays_in_spec)
    }

    fn touches(&self) -> Option<Vec<FieldPath>> {
        // Options bear on the whole object.
        self.options.is_none().then(|| self.reach().fields)
    }

    fn rewrites(&self) -> Option<Vec<FieldPath>> {
        let mut fields = self.reach().named;
        // Options bear on the whole object.
        fields.extend(self.options.is_some().then(FieldPath::root));
        Some(fields)
    }

    fn constants(&self) -> Vec<Value> {
        let mut values = self.reach().values;
        values.retain(|value| value.is_string() || value.is_number());
        values
    }

    fn without_unsaved(&self, object: &Value, returned: &Value, forward: bool) -> Option<Value> {
        self.options.as_ref()?[usize::from(!forward)].without_unsaved(object, returned)
    }

    fn unsaved(&self) -> Vec<FieldPath> {
        self.options.iter().flatten().flat_map(Options::unsaved_fields).collect()
    }

    fn unused_rules(&self) -> Vec<UnusedRule> {
        let Some(file) = &self.file else { return Vec::new() };
        let locate = |usage: &Arc<Usage>| {
            let line = usage.at.mistake("").in_file(file).line();
            UnusedRule::new(&usage.description, file.name(), line)
        };
        let mut unused: Vec<_> = self.usages.iter().filter(|usage| !usage.is_used()).map(locate).collect();
        unused.sort_by_key(|rule| rule.line);
        unused
    }
}

impl Plan {
    fn reach(&self) -> Reach {
        let mut reach = Reach::default();
        [&self.forward, &self.backward].into_iter().for_each(|block| reach.block(block, true));
        reach
    }
}

impl Block {
    fn convert(&self, object: &Value) -> Value {
        let Value::Object(fields) = object else { return object.clone() };
        let mut copy = Map::new();
        for (name, value) in fields {
            let value = match value {
                Value::Object(spec) if name == "spec" && !self.unused.is_empty() => {
                    let mut used = Map::new();
                    used.extend(
                        spec.iter()
                            .filter(|(name, _)| !self.unused.contains(name))
                            .map(|(name, value)| (name.clone(), value.clone())),
                    );
                    used.into()
                }
                _ => value.clone(),
            };
            copy.insert(name.clone(), value);
        }
        let mut result = Value::Object(copy);
        self.run(&mut result, Some(object), object);
        result
    }

    /// `original` is what conditions and formulas see, if `scope` is not a full copy of it.
    fn run(&self, scope: &mut Value, original: Option<&Value>, root: &Value) {
        let original = original.unwrap_or(scope);
        let mut holds: Vec<bool> = Vec::with_capacity(self.cases.len());
        for case in &self.cases {
            let reached = case.within.is_none_or(|outer| holds[outer]) && !case.unless.iter().any(|&case| holds[case]);
            holds.push(reached && all(&case.tests, original, root));
        }
        let active = |guard: Guard| guard.is_none_or(|case| holds[case]);

        let mut slots = vec![Held::default(); self.slots];
        for (_, slot, formula) in self.formulas.iter().filter(|(guard, ..)| active(*guard)) {
            slots[*slot].value = formula.evaluate(original, root);
        }
        for read in &self.reads {
            match read {
                Read::Take(take) if active(take.guard) => {
                    let value = take.run(scope, root);
                    if value.is_some() {
                        Usage::record(&take.usage);
                    }
                    let in_item = || take.item.is_some_and(|steps| find(scope, &take.path[..steps]).is_some());
                    slots[take.slot] = Held { taken: value.is_some() || in_item(), value };
                }
                Read::Take(_) => {}
                Read::Tidy(tidy) => tidy.run(scope, &slots),
            }
        }
        write_all(&self.writes, scope, root, &mut slots, active);
        self.shared_parents.iter().for_each(|tidy| tidy.run(scope, &slots));
        for (path, schema) in &self.suspects {
            if find_mut(scope, path).is_some_and(|value| !fit(value, schema)) {
                edit::take(scope, path);
            }
        }
        write_all(&self.last_writes, scope, root, &mut slots, active);
    }
}

fn write_all(writes: &[Write], scope: &mut Value, root: &Value, slots: &mut [Held], active: impl Fn(Guard) -> bool) {
    let mut written = vec![false; writes.len()];
    for (index, write) in writes.iter().enumerate() {
        if !active(write.guard) || write.rivals.iter().any(|&rival| written[rival]) || !write.may_write(scope) {
            continue;
        }
        let value = match &write.source {
            Source::Slot(slot) => slots[*slot].value.take(),
            Source::Constant(value) => Some(value.clone()),
            Source::Part(slot, parts, index) => slots[*slot].value.as_ref().and_then(|text| parts.pick(text, *index)),
            Source::Joined(from, parts, parent) => {
                let values: Vec<_> = from.iter().map(|&slot| slots[slot].value.as_ref()).collect();
                parts.join(&values, parent.is_some() && active(*parent))
            }
        };
        let changed = |value| write.transforms.iter().try_fold(value, |value, transform| transform.apply(value, root));
        let Some(value) = value.and_then(changed) else { continue };
        Usage::record(&write.usage);
        // Objects merge, so they do not shut out a later rule.
        written[index] = !value.is_object();
        match value {
            Value::Array(items) if write.many => items.into_iter().for_each(|item| edit::put(scope, &write.path, item)),
            value => edit::put(scope, &write.path, value),
        }
    }
}

impl Take {
    fn run(&self, scope: &mut Value, root: &Value) -> Option<Value> {
        if self.if_equal.as_ref().is_some_and(|value| find(scope, &self.path) != Some(value)) {
            return None;
        }
        if !matches!(self.path.last(), Some(Segment::Item(_))) {
            return if self.leave { find(scope, &self.path).cloned() } else { edit::take(scope, &self.path) };
        }
        let wanted = edit::matches(scope, &self.path)?.filter(|item| all(&self.filter, item, root));
        let mut taken = wanted.map(|item| if self.leave { item.clone() } else { item.take() }).peekable();
        taken.peek()?;
        if self.many { Some(taken.collect()) } else { taken.next() }
    }
}

impl Tidy {
    fn run(&self, scope: &mut Value, slots: &[Held]) {
        if self.slots.iter().any(|&slot| slots[slot].taken) {
            edit::tidy(scope, &self.path, self.keep);
        }
    }
}

impl Write {
    fn may_write(&self, scope: &Value) -> bool {
        let Mode { existing, if_absent } = self.mode;
        let parent = |steps| find(scope, &self.path[..steps]);
        existing.is_none_or(|steps| parent(steps).is_some_and(|parent| !is_scalar(parent)))
            && (!if_absent || find(scope, &self.path).is_none_or(Value::is_null))
    }
}
