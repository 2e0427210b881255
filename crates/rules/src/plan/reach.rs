//! Whether rules look at nothing of an object but its `spec`.

use crdhook_schema::Segment;
use crdhook_schema::path::root;

use super::{Block, Formula, Read, Test, Transform};

pub(super) fn stays_in_spec(root: &Block) -> bool {
    block_stays(root, true)
}

fn block_stays(block: &Block, at_root: bool) -> bool {
    let stays = |path: &[Segment]| !at_root || in_spec(path);
    let mut writes = block.writes.iter().chain(&block.last_writes);
    block.formulas.iter().all(|(.., formula)| formula_stays(formula, at_root))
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
        Transform::Cel(formula) => formula_stays(formula, false),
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
        Test::Cel(formula) => formula_stays(formula, at_root),
    })
}

/// Through `object`, or a `self` that is the whole object, an expression may look anywhere.
fn formula_stays(Formula(expression, path): &Formula, at_root: bool) -> bool {
    expression.variables().all(|name| name == "self") && (!at_root || in_spec(path))
}

fn in_spec(path: &[Segment]) -> bool {
    root(path) == "spec"
}
