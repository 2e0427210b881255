//! docs/tutorial.md, from a checkout.

use std::process::Command;

use crate::support::{follow_tutorial, program, repository, run};

#[test]
fn the_tutorial_works_as_written() {
    let folder = tempfile::tempdir().unwrap();
    run(Command::new("cp").arg("-R").arg(repository("examples/tutorial/.")).arg(folder.path()), "").success();
    follow_tutorial(&repository("docs/tutorial.md"), folder.path(), &program("crdhook"));
}
