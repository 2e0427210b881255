//! Checks rules against the schemas of two versions and turns them into a [`Plan`].

mod arrange;
mod changes;
mod clash;
mod condition;
mod effect;
mod lift;
mod moves;
mod options;
mod order;
mod place;

use std::sync::Arc;

use crdhook_schema::{FieldPath, Segment, Type, Version};
use serde_json::Value;

pub(super) use self::clash::overlap;
pub(super) use self::condition::{formula, tests, typed};
pub(super) use self::place::{Place, described};
use super::mistake::{At, Result};
use super::path::Shown;
use super::plan::{self, Block, Cast, Guard, Mode, Plan, Slot, Source, Take, Transform, Usage, Usages, Write};
use super::syntax::{Case, Conversion, Field, Given, Literal, Move, Rule, Set, Side, Split, Test};

pub(super) fn plan(conversion: &Conversion, older: &Version, newer: &Version) -> Result<Plan> {
    let plan = blocks(&conversion.rules, &conversion.at, older, newer, &Claims::default())?;
    effect::check(&conversion.rules, &[Side::Older, Side::Newer])?;
    Ok(Plan { options: options::compile(conversion, older, newer)?, ..plan })
}

/// Copies what fits the other version, and leaves the rest to be saved.
pub(super) fn plan_without_rules(at: &At, older: &Version, newer: &Version) -> Result<Plan> {
    // With the whole object claimed, a field whose type has changed needs no rule.
    blocks(&[], at, older, newer, &Claims { read: vec![FieldPath::root()], written: Vec::new() })
}

fn blocks(rules: &[Rule], at: &At, older: &Version, newer: &Version, claims: &Claims) -> Result<Plan> {
    let usages = Usages::default();
    let block = |leaving, source, target| {
        Builder::new(leaving, Place::root(source), Place::root(target), claims.clone(), &usages).build(rules, at)
    };
    let (forward, backward) = (block(Side::Older, older, newer)?, block(Side::Newer, newer, older)?);
    Ok(Plan { forward, backward, options: None, usages: usages.into_list(), file: None })
}

/// The paths that rules read and write, and so are not simply copied.
#[derive(Clone, Default)]
struct Claims {
    read: Vec<FieldPath>,
    written: Vec<FieldPath>,
}

/// Compiles one scope's rules for one direction.
struct Builder<'a> {
    leaving: Side,
    source: Place<'a>,
    target: Place<'a>,
    claims: Claims,
    block: Block,
    takes: Vec<Take>,
    /// Takes whose value nothing wants.
    drops: Vec<Take>,
    /// Moves wait until every rule's claims are known. Each has the position that its write was given.
    moves: Vec<(Guard, Move, usize)>,
    writes: Vec<(usize, Write)>,
    position: usize,
    usages: &'a Usages,
    /// The rule that is being compiled.
    usage: Option<Arc<Usage>>,
}

impl<'a> Builder<'a> {
    fn new(leaving: Side, source: Place<'a>, target: Place<'a>, claims: Claims, usages: &'a Usages) -> Self {
        let (block, takes, drops, moves, writes) = Default::default();
        Self { leaving, source, target, claims, block, takes, drops, moves, writes, position: 0, usages, usage: None }
    }

    fn build(mut self, rules: &[Rule], at: &At) -> Result<Block> {
        self.rules(&lift::lifted(rules, self.leaving), None)?;
        self.compile_moves()?;
        self.check_copied_fields(at)?;
        Ok(self.in_order())
    }

    fn rules(&mut self, rules: &[Rule], guard: Guard) -> Result<()> {
        for rule in arrange::arrange(rules, self.leaving)? {
            self.position += 1;
            self.usage = self.usage_of(&rule);
            match rule {
                Rule::Move(rule) => self.moves.push((guard, *rule, self.position)),
                Rule::Split(rule) if rule.text_side == self.leaving => self.split(&rule, guard)?,
                Rule::Split(rule) => self.join(&rule, guard)?,
                Rule::Set(rule) if rule.side == self.leaving => self.unset(&rule, guard)?,
                Rule::Set(rule) => self.set(&rule, guard)?,
                Rule::Drop(side, field) if side == self.leaving => {
                    let path = self.source.find_writable(&field)?.path;
                    self.discard(guard, path, None);
                }
                Rule::Choose(cases) => self.choose(&cases, guard)?,
                Rule::Drop(..) | Rule::OneWay(..) => {}
            }
        }
        Ok(())
    }

    /// Moves are looked at later, and conditions are no rules of their own.
    fn usage_of(&self, rule: &Rule) -> Option<Arc<Usage>> {
        let (verb, field) = match rule {
            Rule::Split(rule) => (if rule.text_side == Side::Older { "split" } else { "join" }, &rule.text),
            Rule::Set(rule) if rule.side != self.leaving => (if rule.if_absent { "fill" } else { "set" }, &rule.field),
            Rule::Drop(side, field) if *side == self.leaving => ("drop", field),
            _ => return None,
        };
        Some(self.usages.of([&field.at; 2], format!("{verb} {}", Shown(&field.path))))
    }

    fn choose(&mut self, cases: &[Case], guard: Guard) -> Result<()> {
        let mut earlier = Vec::new();
        for case in cases {
            let (tested, implied) = (&case.when[self.leaving], &case.when[self.leaving.other()]);
            let index = self.case(guard, earlier.clone(), tests(tested, &self.source)?);
            earlier.push(index);
            self.usage = None;
            for (field, _) in tags(tested) {
                let path = self.source.find_writable(field)?.path;
                if self.target.find(field).is_err() {
                    self.discard(Some(index), path, None);
                }
            }
            for (field, value) in tags(implied) {
                let place = self.target.find_writable(field)?;
                // A tag makes its own parents, but not a whole spec.
                let existing =
                    Some(usize::from(self.target.full.is_empty() && place.path.len() > 1 && !place.in_metadata()));
                let source = Source::Constant(place.read(value)?);
                self.write(Some(index), source, Vec::new(), &place, Mode { existing, if_absent: false });
            }
            self.rules(&case.rules, Some(index))?;
        }
        Ok(())
    }

    fn set(&mut self, rule: &Set, guard: Guard) -> Result<()> {
        let place = self.target.find_writable(&rule.field)?;
        match &rule.value {
            Given::Literal(literal) => self.supply(guard, place.read(literal)?, &place, rule.if_absent),
            Given::Cel(cel) => {
                let slot = self.slot();
                self.block.formulas.push((guard, slot, formula(cel, &self.source, None)?));
                let mode = Mode { existing: None, if_absent: rule.if_absent };
                self.write(guard, Source::Slot(slot), fitted(Vec::new(), &place), &place, mode);
            }
        }
        Ok(())
    }

    /// On the way back, what a constant would overwrite is removed, whatever it holds now, and so is saved.
    fn unset(&mut self, rule: &Set, guard: Guard) -> Result<()> {
        let place = self.source.find_writable(&rule.field)?;
        match &rule.value {
            Given::Literal(literal) if !rule.if_absent => {
                self.discard_constant(guard, place.path.clone(), place.read(literal)?)
            }
            _ if self.target.find(&rule.field).is_err() => self.discard(guard, place.path, None),
            _ => {}
        }
        Ok(())
    }

    /// An object is merged into the one that is there, so only its own fields go.
    fn discard_constant(&mut self, guard: Guard, path: FieldPath, constant: Value) {
        match constant {
            Value::Object(fields) if !fields.is_empty() && matches!(path.last(), Some(Segment::Field(_))) => {
                self.claims.read.push(path.clone());
                for (name, field) in fields {
                    self.discard_constant(guard, path.field(name.to_string()), field);
                }
            }
            // Items are added to a list, and overwrite none.
            _ if constant.is_object() || !matches!(path.last(), Some(Segment::Field(_))) => {
                self.discard(guard, path, Some(constant));
            }
            _ => self.discard(guard, path, None),
        }
    }

    fn split(&mut self, rule: &Split, guard: Guard) -> Result<()> {
        let text = text_field(&self.source, &rule.text)?;
        let slot = self.take(Take { guard, path: text.path, ..Take::default() });
        if let Some(parent) = parts_parent(rule) {
            let source = Source::Part(slot, rule.parts.clone(), None);
            self.write(guard, source, Vec::new(), &self.target.find(&parent)?, Mode::default());
        }
        for (index, field) in rule.fields.iter().enumerate() {
            let place = part_field(&self.target, field)?;
            let cast = vec![Transform::Cast(Cast::text_to(place.schema.kind))];
            let source = Source::Part(slot, rule.parts.clone(), Some(index));
            self.write(guard, source, fitted(cast, &place), &place, Mode::default());
        }
        Ok(())
    }

    fn join(&mut self, rule: &Split, guard: Guard) -> Result<()> {
        let mut slots = Vec::new();
        for field in &rule.fields {
            let path = part_field(&self.source, field)?.path;
            slots.push(self.take(Take { guard, path, ..Take::default() }));
        }
        let parent = parts_parent(rule).map(|parent| self.source.find(&parent)).transpose()?;
        let parent = parent.map(|parent| self.case(guard, Vec::new(), vec![plan::Test::IsObject(parent.path)]));
        let text = text_field(&self.target, &rule.text)?;
        let source = Source::Joined(slots, rule.parts.clone(), parent);
        self.write(guard, source, fitted(Vec::new(), &text), &text, Mode::default());
        Ok(())
    }

    /// Writes a value of the rules' own, where its parent exists.
    fn supply(&mut self, guard: Guard, value: Value, place: &Place, if_absent: bool) {
        let existing = place.path.len().checked_sub(1).filter(|_| !place.in_metadata());
        self.write(guard, Source::Constant(value), Vec::new(), place, Mode { existing, if_absent });
    }

    fn case(&mut self, within: Guard, unless: Vec<usize>, tests: Vec<plan::Test>) -> usize {
        self.block.cases.push(plan::Case { within, unless, tests });
        self.block.cases.len() - 1
    }

    fn slot(&mut self) -> Slot {
        self.block.slots += 1;
        self.block.slots - 1
    }

    fn take(&mut self, take: Take) -> Slot {
        let slot = self.slot();
        self.claims.read.push(take.path.clone());
        self.takes.push(Take { slot, ..take });
        slot
    }

    fn discard(&mut self, guard: Guard, path: FieldPath, if_equal: Option<Value>) {
        let (slot, many) = (self.slot(), if_equal.is_none() && matches!(path.last(), Some(Segment::Item(_))));
        self.claims.read.push(path.clone());
        self.drops.push(Take { guard, slot, path, many, if_equal, usage: self.usage.clone(), ..Take::default() });
    }

    fn write(&mut self, guard: Guard, source: Source, transforms: Vec<Transform>, place: &Place, mode: Mode) {
        let (path, usage) = (place.path.clone(), self.usage.clone());
        self.claims.written.push(path.clone());
        let write = Write { guard, source, transforms, path, many: false, mode, rivals: Vec::new(), usage };
        self.writes.push((self.position, write));
    }
}

/// The `is` tests that a case makes true in the version it converts to.
fn tags(condition: &[Test]) -> impl Iterator<Item = (&Field, &Literal)> {
    let fixed = |field: &Field| matches!(&field.path[..], [Segment::Field(top), _] if top == "metadata");
    condition.iter().filter_map(move |test| match test {
        Test::Is(field, value) if !field.from_root && !fixed(field) => Some((field, value)),
        _ => None,
    })
}

/// Ends a list of transforms with the checks that the result can be stored there.
fn fitted(mut transforms: Vec<Transform>, place: &Place) -> Vec<Transform> {
    transforms.push(if place.is_label() { Transform::LabelValue } else { Transform::Fit(place.schema.clone()) });
    transforms
}

fn text_field<'a>(scope: &Place<'a>, field: &Field) -> Result<Place<'a>> {
    let place = scope.find_writable(field)?;
    if !overlap(place.schema.kind, Type::String) {
        return Err(field.at.mistake(format!("{place} is {}, not a string", place.kind())));
    }
    Ok(place)
}

fn part_field<'a>(scope: &Place<'a>, field: &Field) -> Result<Place<'a>> {
    let place = scope.find_writable(field)?;
    if matches!(place.schema.kind, Type::Object | Type::Array) {
        return Err(field.at.mistake(format!("{place} is {}, so it cannot be part of a text", place.kind())));
    }
    Ok(place)
}

/// The object that holds the parts. With a placeholder, it means something even when it is empty.
fn parts_parent(rule: &Split) -> Option<Field> {
    let first = rule.fields.first().filter(|_| rule.parts.placeholder.is_some())?;
    let (Segment::Field(_), parent) = first.path.split_last()? else { return None };
    rule.fields.iter().all(|field| field.path.starts_with(parent)).then(|| first.with(parent))
}
