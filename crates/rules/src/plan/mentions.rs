//! The fields and the values that rules mention.

use crdhook_schema::{FieldPath, Segment};
use serde_json::Value;

use super::{Block, Fallback, Read, Source, Test, Transform};

#[derive(Default)]
pub(super) struct Mentions {
    /// From the whole object, down to the first list. Rules within a field count as rules for all of it.
    pub fields: Vec<FieldPath>,
    pub values: Vec<Value>,
}

impl Mentions {
    pub fn of(roots: [&Block; 2]) -> Self {
        let mut mentions = Self::default();
        roots.into_iter().for_each(|root| mentions.block(root, true));
        mentions
    }

    fn block(&mut self, block: &Block, at_root: bool) {
        block.cases.iter().for_each(|case| self.tests(&case.tests, at_root));
        block.formulas.iter().for_each(|(.., formula)| self.values.extend(formula.0.literals()));
        block.suspects.iter().for_each(|(path, _)| self.path(path, at_root));
        for read in &block.reads {
            let Read::Take(take) = read else { continue };
            self.path(&take.path, at_root);
            self.tests(&take.filter, false);
        }
        for write in block.writes.iter().chain(&block.last_writes) {
            self.path(&write.path, at_root);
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
            Transform::Cel(formula) => self.values.extend(formula.0.literals()),
            Transform::Within(block) | Transform::Each(block) => self.block(block, false),
            _ => {}
        }
    }

    fn tests(&mut self, tests: &[Test], at_root: bool) {
        for test in tests {
            match test {
                Test::Field { path, from_root, one_of } => {
                    self.path(path, at_root || *from_root);
                    self.values.extend(one_of.iter().flatten().cloned());
                }
                Test::IsObject(_) => {}
                Test::Not(tests) => self.tests(tests, at_root),
                Test::Any(choices) => choices.iter().for_each(|tests| self.tests(tests, at_root)),
                Test::Cel(formula) => self.values.extend(formula.0.literals()),
            }
        }
    }

    fn path(&mut self, path: &[Segment], at_root: bool) {
        self.fields.extend(
            at_root.then(|| path.iter().take_while(|step| step.name().is_some()).map(Segment::to_static).collect()),
        );
        for step in path {
            if let Segment::Item(selector) = step {
                self.values.extend(selector.keys.values().cloned());
            }
        }
    }
}
