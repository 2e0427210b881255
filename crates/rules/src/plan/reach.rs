//! The fields that rules look at or change. They copy all the others.

use crdhook_schema::{FieldPath, Segment};

use super::{Block, Formula, Read, Test, Transform};

/// Paths from the whole object, down to the first list. A rule within a field reaches all of it.
#[derive(Default)]
pub(crate) struct Reach(pub Vec<FieldPath>);

impl Reach {
    /// `at_root` says that the scope is the whole object. Any other lies in a field that has been added already.
    pub fn block(&mut self, block: &Block, at_root: bool) {
        block.formulas.iter().for_each(|(.., formula)| self.formula(formula, at_root));
        block.cases.iter().for_each(|case| self.tests(&case.tests, at_root));
        block.suspects.iter().for_each(|(path, _)| self.path(path, at_root));
        for read in &block.reads {
            let Read::Take(take) = read else { continue };
            self.path(&take.path, at_root);
            self.tests(&take.filter, false);
        }
        for write in block.writes.iter().chain(&block.last_writes) {
            self.path(&write.path, at_root);
            for transform in &write.transforms {
                match transform {
                    Transform::Cel(formula) => self.formula(formula, false),
                    Transform::Within(block) | Transform::Each(block) => self.block(block, false),
                    _ => {}
                }
            }
        }
    }

    pub fn tests(&mut self, tests: &[Test], at_root: bool) {
        for test in tests {
            match test {
                Test::Field { path, from_root, .. } => self.path(path, at_root || *from_root),
                Test::IsObject(path) => self.path(path, at_root),
                Test::Not(tests) => self.tests(tests, at_root),
                Test::Any(choices) => choices.iter().for_each(|tests| self.tests(tests, at_root)),
                Test::Cel(formula) => self.formula(formula, at_root),
            }
        }
    }

    pub fn formula(&mut self, Formula(expression, own): &Formula, at_root: bool) {
        expression.reads("self").for_each(|path| self.path(&own.join(path), at_root));
        expression.reads("object").for_each(|path| self.path(&path, true));
        // With no value for `self`, the expression is not evaluated.
        if expression.reads("self").next().is_none() && !own.is_empty() {
            self.path(own, at_root);
        }
    }

    pub fn path(&mut self, path: &[Segment], at_root: bool) {
        let fields = path.iter().take_while(|step| step.name().is_some()).map(Segment::to_static);
        self.0.extend(at_root.then(|| fields.collect()));
    }
}
