//! The fields that rules look at or change, and the values that they mention. They copy all other fields.

use crdhook_schema::{FieldPath, Segment};
use serde_json::Value;

use super::{Block, Fallback, Formula, Read, Source, Test, Transform};

/// Paths are from the whole object, down to the first list. A rule within a field reaches all of it.
#[derive(Default)]
pub(crate) struct Reach {
    /// All that rules read or write.
    pub fields: Vec<FieldPath>,
    /// Those of them that a rule moves, writes or tests by name.
    pub named: Vec<FieldPath>,
    pub values: Vec<Value>,
}

impl Reach {
    /// `at_root` says that the scope is the whole object. Any other lies in a field that has been added already.
    pub fn block(&mut self, block: &Block, at_root: bool) {
        block.cases.iter().for_each(|case| self.tests(&case.tests, at_root));
        block.formulas.iter().for_each(|(.., formula)| self.formula(formula, at_root));
        block.suspects.iter().for_each(|(path, _)| self.named(path, at_root));
        for read in &block.reads {
            let Read::Take(take) = read else { continue };
            self.named(&take.path, at_root);
            self.tests(&take.filter, false);
        }
        for write in block.writes.iter().chain(&block.last_writes) {
            self.named(&write.path, at_root);
            write.transforms.iter().for_each(|transform| self.transform(transform));
            match &write.source {
                Source::Constant(value) => self.values.push(value.clone()),
                Source::Joined(_, parts, _) => {
                    self.values.push(vec!["1"; parts.count].join(&parts.separator).into());
                    self.values.extend(parts.placeholder.clone().map(Value::from));
                }
                Source::Slot(_) | Source::Part(..) => {}
            }
        }
    }

    fn transform(&mut self, transform: &Transform) {
        match transform {
            Transform::Table(rows, fallback) => {
                self.values.extend(rows.iter().map(|(from, _)| from.clone()));
                if let Fallback::Become(value) = fallback {
                    self.values.push(value.clone());
                }
            }
            Transform::Split(separator, _) => self.values.push(["1", "2"].join(separator).into()),
            Transform::Cel(formula) => self.formula(formula, false),
            Transform::Within(block) | Transform::Each(block) => self.block(block, false),
            _ => {}
        }
    }

    pub fn tests(&mut self, tests: &[Test], at_root: bool) {
        for test in tests {
            match test {
                Test::Field { path, from_root, one_of } => {
                    self.named(path, at_root || *from_root);
                    self.values.extend(one_of.iter().flatten().cloned());
                }
                Test::IsObject(path) => self.path(path, at_root),
                Test::Not(tests) => self.tests(tests, at_root),
                Test::Any(choices) => choices.iter().for_each(|tests| self.tests(tests, at_root)),
                Test::Cel(formula) => self.formula(formula, at_root),
            }
        }
    }

    pub fn formula(&mut self, Formula(expression, own): &Formula, at_root: bool) {
        self.values.extend(expression.literals());
        expression.reads("self").for_each(|path| self.path(&own.join(path), at_root));
        expression.reads("object").for_each(|path| self.path(&path, true));
        // With no value for `self`, the expression is not evaluated.
        if expression.reads("self").next().is_none() && !own.is_empty() {
            self.path(own, at_root);
        }
    }

    fn named(&mut self, path: &[Segment], at_root: bool) {
        self.path(path, at_root);
        self.named.extend(self.fields.last().filter(|_| at_root).cloned());
        for step in path {
            if let Segment::Item(selector) = step {
                self.values.extend(selector.keys.values().cloned());
            }
        }
    }

    pub fn path(&mut self, path: &[Segment], at_root: bool) {
        let fields = path.iter().take_while(|step| step.name().is_some()).map(Segment::to_static);
        self.fields.extend(at_root.then(|| fields.collect()));
    }
}
