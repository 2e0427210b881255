//! `crdhook diff` on files, folders and git revisions.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Output, program, repository, run};

/// A folder with the tutorial's CRD and rules.
fn release() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for name in ["crd.yaml", "rules.yaml"] {
        std::fs::copy(repository("examples/tutorial").join(name), folder.path().join(name)).unwrap();
    }
    folder
}

fn edit(file: &Path, old: &str, new: &str) {
    let text = std::fs::read_to_string(file).unwrap();
    assert!(text.contains(old), "no {old:?} in {text}");
    std::fs::write(file, text.replacen(old, new, 1)).unwrap();
}

fn diff(folder: &Path, args: &[&str]) -> Output {
    run(Command::new(program("crdhook")).current_dir(folder).arg("diff").args(args), "")
}

fn changes(old: &Path, new: &Path) -> Vec<Value> {
    let output = diff(Path::new("."), &["-o", "json", old.to_str().unwrap(), new.to_str().unwrap()]);
    serde_json::from_value(serde_json::from_str::<Value>(&output.stdout).expect(&output.stderr)["changes"].take())
        .unwrap()
}

#[test]
fn a_field_that_rules_move_is_safe_and_one_that_nothing_moves_is_lost() {
    let [before, crd, rules] =
        ["crd-before.yaml", "crd.yaml", "rules.yaml"].map(|name| repository("examples/tutorial").join(name));
    let about_size =
        |changes: Vec<Value>| changes.into_iter().find(|change| change["field"] == "spec.diskSize").unwrap();
    let with_rules = changes(&before, &rules);
    assert_eq!(with_rules[0]["severity"], "safe", "{with_rules:#?}");
    assert!(about_size(with_rules)["message"].as_str().unwrap().contains("move it to spec.disk.size"));

    let lost = about_size(changes(&before, &crd));
    assert!(lost["severity"] == "breaking" && !lost["example"]["spec"]["diskSize"].is_null(), "{lost}");
}

#[test]
fn rules_that_convert_or_admit_differently_are_shown_with_an_object() {
    let (old, new) = (release(), release());
    let rules = new.path().join("rules.yaml");
    edit(&rules, "{mysql: MySQL, postgres: Postgres}", "{mysql: Postgres, postgres: MySQL}");
    let swapped = changes(old.path(), new.path());
    assert!(swapped.iter().all(|change| change["severity"] == "breaking" && change["field"] == "spec.engine"));
    assert!(swapped[0]["message"].as_str().unwrap().contains("converts differently"), "{swapped:#?}");

    edit(
        &rules,
        "values: {mysql: Postgres, postgres: MySQL}",
        "values: [{from: mysql, to: MySQL}, {from: postgres, to: Postgres}]",
    );
    assert_eq!(
        Value::from_iter(changes(old.path(), new.path()).iter().map(|change| change["severity"].clone())),
        json!(["unknown"])
    );
    let code = |fail_on| diff(new.path(), &[old.path().to_str().unwrap(), ".", "--fail-on", fail_on]).code;
    assert_eq!([code("breaking"), code("unknown")], [0, 1]);

    edit(&rules, "conversions:", "validations: {v1: [{field: spec.listen.port, rule: self != 5432}]}\nconversions:");
    assert_eq!(changes(old.path(), new.path())[0]["example"]["spec"]["listen"]["port"], 5432);
}

#[test]
fn a_git_revision_stands_for_the_old_release_in_every_format() {
    let folder = release();
    let git = |args: &str| {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
        run(Command::new("git").current_dir(&folder).args(identity).args(args.split(' ')), "").success()
    };
    for args in ["init -q", "add .", "commit -qm first"] {
        git(args);
    }
    assert_eq!(diff(folder.path(), &["HEAD", "."]).success(), "0 breaking, 0 unknown, 0 safe\n");

    edit(&folder.path().join("crd.yaml"), "port: {", "port: {multipleOf: 2, ");
    let crd = std::fs::read_to_string(folder.path().join("crd.yaml")).unwrap();
    let line = crd.lines().position(|line| line.contains("multipleOf")).unwrap() + 1;
    for (args, expected) in [
        (["HEAD", ".", "-otext"], format!("crd.yaml:{line}\n  breaking: multipleOf 2 is added\n  example:\n")),
        (["HEAD", "rules.yaml", "-ogithub"], format!("::error file=crd.yaml,line={line},")),
        (["HEAD:crd.yaml", "crd.yaml", "-ojunit"], r#"<failure message="breaking: multipleOf 2 is added">"#.into()),
    ] {
        let output = diff(folder.path(), &args);
        assert!(output.code == 1 && output.stdout.contains(&expected), "{args:?}: {}{}", output.stdout, output.stderr);
    }
    assert_eq!(git("status --short"), " M crd.yaml\n");

    for (old, expected) in
        [("nowhere", "neither a file nor a git revision"), ("HEAD:gone.yaml", "has no \"gone.yaml\"")]
    {
        let output = diff(folder.path(), &[old, "."]);
        assert!(output.code == 2 && output.stderr.contains(expected), "{}", output.stderr);
    }
}
