//! Whether rules look at nothing of an object but its `spec`. CEL may look anywhere.

use super::{Block, Read, Test, Transform};
use crate::rules::path::Step;

pub(super) fn stays_in_spec(root: &Block) -> bool {
    block_stays(root, true)
}

fn block_stays(block: &Block, at_root: bool) -> bool {
    let stays = |path: &[Step]| !at_root || in_spec(path);
    let mut writes = block.writes.iter().chain(&block.last_writes);
    block.formulas.is_empty()
        && block.cases.iter().all(|case| tests_stay(&case.tests, at_root))
        && block.suspects.iter().all(|(path, _)| stays(path))
        && writes.all(|write| stays(&write.path) && write.transforms.iter().all(transform_stays))
        && block.reads.iter().all(|read| match read {
            Read::Take(take) => stays(&take.path) && tests_stay(&take.filter, false),
            Read::Tidy(tidy) => stays(&tidy.path),
        })
}

fn transform_stays(transform: &Transform) -> bool {
    match transform {
        Transform::Cel(_) => false,
        Transform::Within(block) | Transform::Each(block) => block_stays(block, false),
        _ => true,
    }
}

fn tests_stay(tests: &[Test], at_root: bool) -> bool {
    tests.iter().all(|test| match test {
        Test::Field { path, from_root, .. } => !(at_root || *from_root) || in_spec(path),
        Test::IsObject(path) => !at_root || in_spec(path),
        Test::Not(tests) => tests_stay(tests, at_root),
        Test::Any(choices) => choices.iter().all(|tests| tests_stay(tests, at_root)),
        Test::Cel(_) => false,
    })
}

fn in_spec(path: &[Step]) -> bool {
    matches!(path.first(), Some(Step::Field(name)) if name == "spec")
}
