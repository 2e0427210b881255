//! Lets the rules inside an object read it as it came.
//!
//! They run on the object after rules beside them have taken their fields out of it. One that needs such a field is
//! therefore lifted out, with longer paths, to stand beside them.

use crdhook_schema::{FieldPath, Segment};

use crate::path::related;
use crate::syntax::{Case, Cel, Field, Given, Move, Pair, Rule, Scope, Set, Side, Split, Test};

pub(super) fn lifted(rules: &[Rule], leaving: Side) -> Vec<Rule> {
    let mut rules = rules.to_vec();
    // A lifted rule takes fields in its turn, which others may need.
    loop {
        let taken: Vec<FieldPath> = rules.iter().flat_map(|rule| takes(rule, leaving)).collect();
        if !lift(&mut rules, &taken, leaving) {
            return rules;
        }
    }
}

/// Says whether any rule was lifted.
fn lift(rules: &mut Vec<Rule>, taken: &[FieldPath], leaving: Side) -> bool {
    let mut changed = false;
    for mut rule in std::mem::take(rules) {
        let mut raised = Vec::new();
        match &mut rule {
            Rule::Move(outer) => raised = raise(outer, taken, leaving),
            Rule::OneWay(side, inner) if *side == leaving => changed |= lift(inner, taken, leaving),
            Rule::Choose(cases) => cases.iter_mut().for_each(|case| changed |= lift(&mut case.rules, taken, leaving)),
            _ => {}
        }
        changed |= !raised.is_empty();
        rules.push(rule);
        rules.append(&mut raised);
    }
    changed
}

/// Takes the rules out of a move that would miss something there.
fn raise(outer: &mut Move, taken: &[FieldPath], leaving: Side) -> Vec<Rule> {
    let scope = &outer.fields;
    let Some((Scope::Object, inner)) = &mut outer.inner else { return Vec::new() };
    let rests = taken.iter().filter_map(|path| path.strip_prefix(&scope[leaving].path[..]));
    let gone: Vec<&[Segment]> = rests.filter(|rest| !rest.is_empty()).collect();
    let names_one_object = |field: &Field| field.path.iter().all(|step| matches!(step, Segment::Field(_)));
    // A rule for `.` replaces the object, which only works from the inside.
    let replaced = || {
        let mut paths = inner.iter().flat_map(|rule| [takes(rule, Side::Older), takes(rule, Side::Newer)]).flatten();
        paths.any(|path| path.is_empty())
    };
    if gone.is_empty() || !names_one_object(&scope.older) || !names_one_object(&scope.newer) || replaced() {
        return Vec::new();
    }
    let raised = inner.extract_if(.., |rule| misses(rule, &gone, leaving));
    raised.map(|rule| prefixed(rule, scope)).collect()
}

/// The paths that a rule removes from the object, each up to its first `[*]`.
fn takes(rule: &Rule, leaving: Side) -> Vec<FieldPath> {
    let all = |rules: &[Rule]| rules.iter().flat_map(|rule| takes(rule, leaving)).collect::<Vec<_>>();
    let fields = match rule {
        Rule::Move(rule) => vec![&rule.fields[leaving]],
        Rule::Split(rule) if rule.text_side == leaving => vec![&rule.text],
        Rule::Split(rule) => rule.fields.iter().collect(),
        Rule::Set(Set { side, field, .. }) | Rule::Drop(side, field) if *side == leaving => vec![field],
        Rule::Choose(cases) => return cases.iter().flat_map(|case| all(&case.rules)).collect(),
        Rule::OneWay(side, rules) if *side == leaving => return all(rules),
        _ => Vec::new(),
    };
    fields.iter().map(|field| field.path.iter().take_while(|step| **step != Segment::Each).cloned().collect()).collect()
}

fn misses(rule: &Rule, gone: &[&[Segment]], leaving: Side) -> bool {
    let any = |rules: &[Rule]| rules.iter().any(|rule| misses(rule, gone, leaving));
    match rule {
        // A value is only supplied to an object that is still there, and an emptied one is not.
        Rule::Set(rule) if rule.side != leaving => true,
        Rule::Choose(cases) => cases.iter().any(|case| tests_miss(&case.when[leaving], gone) || any(&case.rules)),
        Rule::OneWay(side, rules) => *side == leaving && any(rules),
        _ => takes(rule, leaving).iter().any(|path| {
            let looks_inside = matches!(rule, Rule::Move(rule) if rule.inner.is_some());
            gone.iter().any(|gone| path.starts_with(gone) || (looks_inside && gone.starts_with(path)))
        }),
    }
}

fn tests_miss(tests: &[Test], gone: &[&[Segment]]) -> bool {
    tests.iter().any(|test| match test {
        Test::Has(field) | Test::Is(field, _) | Test::In(field, _) => {
            !field.from_root && gone.iter().any(|gone| related(gone, &field.path))
        }
        Test::Not(tests) => tests_miss(tests, gone),
        Test::Any(choices) => choices.iter().any(|tests| tests_miss(tests, gone)),
        Test::Cel(_) => true,
    })
}

/// The same rule, as it is written outside the scope.
fn prefixed(rule: Rule, scope: &Pair<Field>) -> Rule {
    let all = |rules: Vec<Rule>| rules.into_iter().map(|rule| prefixed(rule, scope)).collect();
    let if_scope_exists = |rule| {
        let when = Pair { older: vec![Test::Has(scope.older.clone())], newer: vec![Test::Has(scope.newer.clone())] };
        Rule::Choose(vec![Case { when, rules: vec![rule] }])
    };
    match rule {
        Rule::Move(rule) => {
            let Pair { older, newer } = &rule.fields;
            let fields = Pair { older: beneath(&scope.older, older), newer: beneath(&scope.newer, newer) };
            Move { fields, ..*rule }.into()
        }
        Rule::Split(rule) => Rule::Split(Split {
            text: beneath(&scope[rule.text_side], &rule.text),
            fields: rule.fields.iter().map(|field| beneath(&scope[rule.text_side.other()], field)).collect(),
            ..rule
        }),
        Rule::Set(rule) => {
            let field = beneath(&scope[rule.side], &rule.field);
            match &rule.value {
                // With `[*]` in the path, `self` is the item wherever the rule stands.
                Given::Cel(cel) if !field.path.contains(&Segment::Each) => {
                    let value = Given::Cel(cel_beneath(&scope[rule.side.other()], cel));
                    if_scope_exists(Rule::Set(Set { field, value, ..rule }))
                }
                _ => Rule::Set(Set { field, ..rule }),
            }
        }
        Rule::Drop(side, field) => Rule::Drop(side, beneath(&scope[side], &field)),
        Rule::OneWay(side, rules) => Rule::OneWay(side, all(rules)),
        Rule::Choose(cases) => {
            let case = |Case { when, rules }| {
                let (older, newer) =
                    (tests_beneath(&scope.older, &when.older), tests_beneath(&scope.newer, &when.newer));
                Case { when: Pair { older, newer }, rules: all(rules) }
            };
            if_scope_exists(Rule::Choose(cases.into_iter().map(case).collect()))
        }
    }
}

fn tests_beneath(scope: &Field, tests: &[Test]) -> Vec<Test> {
    let test = |test: &Test| match test {
        Test::Has(field) => Test::Has(beneath(scope, field)),
        Test::Is(field, value) => Test::Is(beneath(scope, field), value.clone()),
        Test::In(field, values) => Test::In(beneath(scope, field), values.clone()),
        Test::Not(tests) => Test::Not(tests_beneath(scope, tests)),
        Test::Any(choices) => Test::Any(choices.iter().map(|tests| tests_beneath(scope, tests)).collect()),
        Test::Cel(cel) => Test::Cel(cel_beneath(scope, cel)),
    };
    tests.iter().map(test).collect()
}

fn beneath(scope: &Field, field: &Field) -> Field {
    if field.from_root { field.clone() } else { field.with(scope.path.join(&field.path)) }
}

fn cel_beneath(scope: &Field, cel: &Cel) -> Cel {
    Cel { this: scope.path.join(&cel.this), ..cel.clone() }
}
