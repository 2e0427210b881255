//! The `crdhook` program's own flags and subcommands.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{Output, program, repository, run};

fn crdhook(folder: &Path, args: &[&str]) -> Output {
    run(Command::new(program("crdhook")).current_dir(folder).args(args), "")
}

/// A copy of the tutorial's files.
fn tutorial() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    run(Command::new("cp").arg("-R").arg(repository("examples/tutorial/.")).arg(folder.path()), "").success();
    folder
}

fn rewrite(folder: &Path, from: &str, to: &str, change: impl Fn(String) -> String) {
    fs::write(folder.join(to), change(fs::read_to_string(folder.join(from)).unwrap())).unwrap();
}

#[test]
fn a_draft_can_be_used_as_it_is() {
    let folder = tutorial();
    fs::write(folder.path().join("draft.yaml"), crdhook(folder.path(), &["init", "crd.yaml"]).success()).unwrap();
    // The CRD's path is taken from the rules file, not from where the program runs.
    let draft = folder.path().join("draft.yaml");
    crdhook(Path::new("/"), &["verify", "--cases", "50", "--rules", draft.to_str().unwrap()]).success();
}

#[test]
fn a_crd_on_the_command_line_overrides_the_one_that_the_rules_name() {
    let folder = tutorial();
    rewrite(folder.path(), "crd.yaml", "other.yaml", |crd| crd.replace("HOST:PORT", "overridden"));
    let printed = |args: &[&str]| crdhook(folder.path(), args).success();
    assert!(printed(&["crd", "--rules", "rules.yaml"]).contains("HOST:PORT"));
    assert!(printed(&["crd", "--rules", "rules.yaml", "--crd", "other.yaml"]).contains("overridden"));

    fs::remove_file(folder.path().join("crd.yaml")).unwrap();
    assert!(printed(&["crd", "--rules", "rules.yaml", "--crd", "other.yaml"]).contains("overridden"));
    let lost = crdhook(folder.path(), &["crd", "--rules", "rules.yaml"]);
    assert_eq!(lost.code, 1);
    assert!(lost.stderr.contains("rules.yaml:1") && lost.stderr.contains("--crd"), "{lost:?}");
}

#[test]
fn flags_before_and_after_the_subcommand_add_up() {
    let folder = tutorial();
    rewrite(folder.path(), "crd.yaml", "other.yaml", |crd| crd.replace("tutorial.example.com", "other.example.com"));
    let printed = crdhook(folder.path(), &["--crd", "crd.yaml", "crd", "--crd", "other.yaml", "-o", "json"]).success();
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap()["items"].as_array().unwrap().len(), 2);
}

#[test]
fn a_mistake_is_shown_in_place_and_a_wrong_call_exits_with_2() {
    let folder = tutorial();
    rewrite(folder.path(), "rules.yaml", "rules.yaml", |rules| rules.replace("spec.disk.size", "spec.disk.sise"));
    let mistake = crdhook(folder.path(), &["verify", "--rules", "rules.yaml"]);
    assert_eq!((mistake.code, &*mistake.stdout), (1, ""));
    for expected in ["rules.yaml:8:", "to: spec.disk.sise}", "did you mean `size`?"] {
        assert!(mistake.stderr.contains(expected), "{}", mistake.stderr);
    }
    for args in [&["verify"][..], &["verify", "--rules", "absent.yaml"], &["init"], &["init", "absent.yaml"]] {
        assert_eq!(crdhook(folder.path(), args).code, 2, "{args:?}");
    }
}

#[test]
fn the_json_schema_accepts_every_example() {
    let schema: Value = serde_json::from_str(&crdhook(Path::new("/"), &["schema"]).success()).unwrap();
    let schema = jsonschema::draft7::new(&schema).unwrap();
    for example in ["cert-manager", "cronjob", "hello", "shipwright", "tutorial"] {
        let file = crdhook::manifest::File::read(repository(&format!("examples/{example}/rules.yaml"))).unwrap();
        for document in file.documents() {
            schema.validate(document.value()).unwrap_or_else(|error| panic!("{example}: {error}"));
        }
    }
}

#[test]
fn hello_webhook_is_crdhook_under_that_name() {
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("crdhook");
    std::os::unix::fs::symlink(program("hello-webhook"), &link).unwrap();
    let [linked, real] = [link, program("crdhook")].map(|path| run(Command::new(path).arg("--help"), "").success());
    assert_eq!(linked, real);
    assert!(linked.contains("init"), "{linked}");
}
