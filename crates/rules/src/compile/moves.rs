//! Compiles `move`.

use crdhook_schema::{FieldPath, Schema, Segment, Type};
use serde_json::Value;

use super::{Builder, Claims, Place, overlap, tests};
use crate::mistake::{At, Result};
use crate::path::Shown;
use crate::plan::{self, Guard, Mode, Source, Take, Transform};
use crate::syntax::{Change, Field, Move, Pair, Rule, Scope, Side};

/// A move whose fields have been looked up.
#[derive(Clone)]
pub(super) struct Found<'a> {
    pub(super) guard: Guard,
    position: usize,
    pub(super) rule: Move,
    pub(super) source: Place<'a>,
    pub(super) target: Place<'a>,
    /// The same two, but the whole list where a selector means every match.
    pub(super) taken: Place<'a>,
    pub(super) put: Place<'a>,
}

impl Found<'_> {
    /// The place to blame for the move as a whole.
    pub(super) fn at(&self) -> &At {
        &self.rule.fields.newer.at
    }
}

impl<'a> Builder<'a> {
    pub(super) fn compile_moves(&mut self) -> Result<()> {
        let waiting = std::mem::take(&mut self.moves).into_iter();
        let moves: Vec<_> =
            waiting.map(|(guard, rule, position)| self.look_up(guard, position, rule)).collect::<Result<_>>()?;
        let mut single = Vec::new();
        for found in &moves {
            let names = self.fields_to_move(found, &moves);
            if names.is_empty() {
                single.push(found.clone());
            }
            for name in names {
                let inside = |field: &Field| field.with(field.path.field(&name));
                let rule = Move::plain(inside(&found.rule.fields.older), inside(&found.rule.fields.newer));
                single.push(self.look_up(found.guard, found.position, rule)?);
            }
        }
        self.claims.read.extend(single.iter().map(|found| found.source.path.clone()));
        self.claims.written.extend(single.iter().map(|found| found.target.path.clone()));
        for (index, found) in single.iter().enumerate() {
            self.check_room(found, &single[..index])?;
            self.compile_move(found)?;
        }
        Ok(())
    }

    fn look_up(&self, guard: Guard, position: usize, rule: Move) -> Result<Found<'a>> {
        let source = self.source.find_writable(&rule.fields[self.leaving])?;
        let target = self.target.find_writable(&rule.fields[self.leaving.other()])?;
        let taken = whole_list(&self.source, &source, &target, &rule)?;
        let put = whole_list(&self.target, &target, &source, &rule)?;
        Ok(Found { guard, position, rule, source, target, taken, put })
    }

    /// An object that both versions have cannot move as a whole. Then the fields that are on both ends of the move do,
    /// except those that stay where they are or have a rule of their own.
    fn fields_to_move(&self, found: &Found, all: &[Found]) -> Vec<String> {
        let Found { rule, source, target, .. } = found;
        let is_object = |schema: &&Schema| !schema.properties.is_empty();
        let plain = rule.change.is_none() && rule.inner.is_none() && source.path != target.path;
        if !plain || !is_object(&source.schema) || !is_object(&target.schema) {
            return Vec::new();
        }
        let others = || all.iter().filter(|other| self.apply_together(other, found));
        let read =
            |path: &FieldPath| self.claims.read.contains(path) || others().any(|other| other.source.path == *path);
        let written =
            |path: &FieldPath| self.claims.written.contains(path) || others().any(|other| other.target.path == *path);
        // Each end as the other version has it, unless a rule sees to that.
        let left = self.target.property(&source.path).filter(is_object).filter(|_| !written(&source.path));
        let met = self.source.property(&target.path).filter(is_object).filter(|_| !read(&target.path));
        let moves = |name: &&String| {
            let [from, to] = [source, target].map(|place| place.path.field(name.to_string()));
            let has = |schema: Option<&Schema>| schema.is_some_and(|schema| schema.properties.contains_key(*name));
            let stays = (has(left) && !written(&from)) || (has(met) && !read(&to));
            has(Some(target.schema)) && !stays && !read(&from) && !written(&to)
        };
        if left.or(met).is_some() {
            source.schema.properties.keys().filter(moves).cloned().collect()
        } else {
            Vec::new()
        }
    }

    /// Refuses a move whose result would silently compete with a copied field, or with other rules for the same value.
    fn check_room(&self, found: &Found, earlier: &[Found]) -> Result<()> {
        let (at, path) = (&found.rule.fields[self.leaving.other()].at, &found.target.path);
        let copied = self.source.property(path).filter(|schema| overlap(schema.kind, found.target.schema.kind));
        let claimed = self.claims.read.iter().any(|claim| path.starts_with(claim));
        if found.guard.is_none()
            && !claimed
            && !selects_from(&found.source, &found.target)
            && copied.is_some_and(|schema| schema.properties.is_empty())
        {
            let (key, version) = (if self.leaving == Side::Older { "from" } else { "to" }, &self.source.version.name);
            let (path, source) = (Shown(path), Shown(&found.source.path));
            let mistake =
                at.mistake(format!("{version} has `{path}` too, so two values would become {}", found.target));
            let help =
                format!("move or drop that field, or write `{key}: [{source}, {path}]`: the first that is set wins");
            return Err(mistake.help(help));
        }
        let twin = earlier.iter().find(|other| other.source.path == found.source.path && other.target.path == *path);
        if !is_filtered(&found.source) && twin.is_some_and(|other| self.apply_together(other, found)) {
            let help = "keep its rules together, and put any `when` inside them (`$.spec…` names a field outside)";
            return Err(at.mistake(format!("another rule already converts {}", found.source)).help(help));
        }
        Ok(())
    }

    fn apply_together(&self, one: &Found, other: &Found) -> bool {
        self.encloses(one.guard, other.guard) || self.encloses(other.guard, one.guard)
    }

    fn encloses(&self, outer: Guard, inner: Guard) -> bool {
        outer == inner || inner.is_some_and(|case| self.encloses(outer, self.block.cases[case].within))
    }

    fn compile_move(&mut self, found: &Found<'a>) -> Result<()> {
        let Found { guard, rule, taken, put, .. } = found;
        self.position = found.position;
        let Pair { older, newer } = &rule.fields;
        // A move that only holds rules is used as far as they are.
        self.usage = (rule.inner.is_none() || rule.change.is_some()).then(|| {
            self.usages.of([&older.at, &newer.at], format!("move {} to {}", Shown(&older.path), Shown(&newer.path)))
        });
        let (takes_many, puts_many) = (taken.path != found.source.path, put.path != found.target.path);

        let mut transforms = Vec::new();
        if !put.schema.nullable || rule.change.is_some() {
            transforms.push(Transform::OmitNull);
        }
        transforms.extend(rule.omit_empty.then_some(Transform::OmitEmpty));
        match (&rule.change, &rule.inner) {
            (Some(Change::KeyBy { key, value }), _) => transforms.extend(self.key_by(found, key, value.as_ref())?),
            (Some(_), Some(_)) => {
                let help = "only `keyBy` can be combined with rules for what is inside";
                let mistake = found.at().mistake(format!("{taken} is both changed as a whole and has rules inside"));
                return Err(mistake.help(help));
            }
            (Some(change), None) => {
                transforms.push(self.change(found, change)?);
                transforms.push(Transform::Fit(put.schema.clone()));
            }
            (None, _) => transforms.extend(self.contents(found)?),
        }
        transforms.extend(rule.omit_empty.then_some(Transform::OmitEmpty));
        if put.in_metadata() {
            transforms = super::fitted(transforms, put);
        }
        let (path, filter) = (found.source.path.clone(), tests(&rule.filters[self.leaving], &found.source)?);
        let slot = self.take(Take { guard: *guard, path, many: takes_many, filter, ..Take::default() });
        self.write(*guard, Source::Slot(slot), transforms, &found.target, Mode::default());
        if let Some((_, write)) = self.writes.last_mut() {
            write.many = puts_many;
        }
        if takes_many && selects_from(&found.source, &found.target) {
            self.discard(*guard, taken.path.clone(), None);
            self.keep_list(found);
        } else if puts_many && selects_from(&found.target, &found.source) {
            self.keep_list(found);
        }
        Ok(())
    }

    /// A list that is filtered in place is still there when no item is left.
    fn keep_list(&mut self, Found { guard, rule, put, .. }: &Found) {
        if !rule.omit_empty {
            let present = plan::Test::Field { path: put.path.clone(), from_root: false, one_of: None };
            let guard = Some(self.case(*guard, Vec::new(), vec![present]));
            let mode = Mode { existing: None, if_absent: true };
            self.write(guard, Source::Constant(Value::Array(Vec::new())), Vec::new(), put, mode);
        }
    }

    /// The transform for what is inside a value that is not changed as a whole.
    fn contents(&self, found: &Found<'a>) -> Result<Vec<Transform>> {
        let (Found { rule, taken, put, .. }, at) = (found, found.at());
        if !overlap(taken.schema.kind, put.schema.kind) && !matches!(rule.inner, Some((Scope::Object, _))) {
            let mistake = at.mistake(format!("{taken} is {}, but {put} is {}", taken.kind(), put.kind()));
            return Err(mistake.help(hint(taken.schema, put.schema)));
        }
        if let Some((Scope::Items, _)) = rule.inner {
            let each = self.each(found, taken.step(&Segment::Each, at)?, put.step(&Segment::Each, at)?)?;
            let fit = (taken.schema.kind != put.schema.kind).then(|| Transform::Fit(put.schema.clone()));
            return Ok([each].into_iter().chain(fit).collect());
        }
        if taken.schema.kind == Type::Array && rule.inner_rules().iter().any(names_a_field) {
            let help = "for rules within each item, add `[*]` or use `each`";
            return Err(at.mistake(format!("{taken} is a list")).help(help));
        }
        let builder = Builder::new(self.leaving, taken.clone(), put.clone(), self.claims.beneath(found), self.usages);
        let block = builder.build(rule.inner_rules(), at)?;
        Ok(Vec::from_iter((rule.inner.is_some() || !block.suspects.is_empty()).then_some(Transform::Within(block))))
    }

    /// Applies a move's inner rules to each of its items.
    pub(super) fn each(&self, found: &Found, source: Place<'a>, target: Place<'a>) -> Result<Transform> {
        let builder = Builder::new(self.leaving, source, target, Claims::default(), self.usages);
        builder.build(found.rule.inner_rules(), found.at()).map(Transform::Each)
    }
}

/// A selector at the end of a path means every match if the other end holds many values, and else the first.
fn whole_list<'a>(scope: &Place<'a>, end: &Place<'a>, other: &Place, rule: &Move) -> Result<Place<'a>> {
    let selects = matches!(other.path.last(), Some(Segment::Item(_)));
    let many = other.schema.kind == Type::Array
        || (selects && (is_filtered(end) || is_filtered(other)))
        || matches!(rule.change, Some(Change::KeyBy { .. }))
        || matches!(rule.inner, Some((Scope::Items, _)));
    match end.path.split_last() {
        Some((Segment::Item(_), list)) if many => scope.find(&rule.fields.newer.with(list)),
        _ => Ok(end.clone()),
    }
}

impl Claims {
    /// What other rules claim inside a moved value, as seen from that value.
    fn beneath(&self, found: &Found) -> Self {
        let inside = |claims: &[FieldPath], outer: &FieldPath| {
            let rests = claims.iter().filter_map(|claim| claim.strip_prefix(&outer[..]));
            rests.filter(|rest| !rest.is_empty()).map(FieldPath::from).collect()
        };
        Self { read: inside(&self.read, &found.source.path), written: inside(&self.written, &found.target.path) }
    }
}

/// Whether `items` are some of those in the list that the other version has at the same path.
fn selects_from(items: &Place, list: &Place) -> bool {
    list.schema.kind == Type::Array
        && matches!(items.path.split_last(), Some((Segment::Item(_), rest)) if *rest == *list.path)
}

/// Whether `where` chooses the items.
fn is_filtered(place: &Place) -> bool {
    matches!(place.path.last(), Some(Segment::Item(selector)) if selector.keys.is_empty())
}

fn names_a_field(rule: &Rule) -> bool {
    matches!(rule, Rule::Move(rule) if matches!(rule.fields.older.path.first(), Some(Segment::Field(_))))
}

fn hint(one: &Schema, other: &Schema) -> &'static str {
    let either = |kind| one.kind == kind || other.kind == kind;
    match (either(Type::Array), either(Type::Object)) {
        (true, true) => "name one item with `[0]` or `[field=value]`, or turn the list into a map with `keyBy`",
        (true, false) => "name one item with `[0]`, or give a separator with `split` or `join`",
        (false, true) => "name a field of the object, or use `cast: json` or a `split` rule",
        (false, false) => "add `cast`, or a table of `values`",
    }
}
