//! The fuzz targets' checks, on their seeds and on every input that once broke them.

#[path = "../../fuzz/src/lib.rs"]
mod checks;

use crate::support::{program, repository, run};

fn replay(target: &str, check: fn(&[u8])) {
    let cases: Vec<_> = std::fs::read_dir(repository("fuzz/cases").join(target)).unwrap().collect();
    assert!(!cases.is_empty());
    for path in cases.into_iter().map(|entry| entry.unwrap().path()) {
        println!("{}", path.display());
        check(&std::fs::read(path).unwrap());
    }
}

#[test]
fn manifests() {
    replay("manifests", checks::manifests::check);
}

#[test]
fn reviews() {
    replay("reviews", checks::reviews::check);
}

#[test]
fn rules_files() {
    replay("rules_files", checks::rules_files::check);
}

#[test]
fn saved_annotations() {
    replay("saved_annotations", checks::saved_annotations::check);
}

#[test]
fn the_writes_that_fuzzing_found_wrong_are_exact() {
    let mut command = std::process::Command::new(program("crdhook"));
    command.current_dir(repository("fuzz/fixture")).args([
        "test",
        "--rules=rules.yaml",
        "--crd=crd.yaml",
        "scenarios.yaml",
    ]);
    assert_eq!(run(&mut command, "").success(), "scenarios: 6 passed, 0 failed\n");
}
