//! What each package must carry when it is published alone.

use std::fs;

use crate::support::repository;

#[test]
fn each_package_has_the_licence_and_a_readme() {
    let crates = fs::read_dir(repository("crates")).unwrap().map(|entry| entry.unwrap().path());
    for package in crates.chain(["api", "webhooks"].map(repository)) {
        let read =
            |name| fs::read_to_string(package.join(name)).unwrap_or_else(|_| panic!("{package:?} has no {name}"));
        assert!(
            read("LICENSE") == fs::read_to_string(repository("LICENSE")).unwrap(),
            "{package:?} has another licence"
        );
        assert!(read("README.md").starts_with("# "), "{package:?}");
    }
}
