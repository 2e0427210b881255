//! `convert`, on Hellos and on the corpus.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Output, corpus, program, projects, repository, run, yaml};

const OLD: &str = r#"# A greeting for the team.
apiVersion: examples.com/v1alpha1  # old
kind: Hello
metadata:
  name: team

spec:
  replicas: 0x2   # enough
  # Shown to everyone.
  message: '안녕, team' # short
---
apiVersion:   v1
kind:  "ConfigMap"   # not ours
data: {on: yes}
"#;

const NEW: &str = r#"# A greeting for the team.
apiVersion: examples.com/v1  # old
kind: Hello
metadata:
  name: team

spec:
  replicas: 0x2   # enough
  greeting:
    # Shown to everyone.
    text: '안녕, team' # short
---
apiVersion:   v1
kind:  "ConfigMap"   # not ours
data: {on: yes}
"#;

const RICH: &str = r#"apiVersion: examples.com/v1
kind: Hello
metadata:
  name: rich # its name
  labels: {}
spec:
  selector: &labels {app: rich}
  # What it says.
  greeting: # in any language
    translations:
      # Korean first.
      - {language: ko, text: "안녕"}

      - language: de
        text: |
          Guten
          Tag
    text: "hi" # English
  replicas:
  template:
    labels: *labels
  service: {port: 8080} # not 80
"#;

fn hello(args: &[&str], input: &str) -> Output {
    run(Command::new(program("hello-webhook")).arg("convert").args(args), input)
}

fn to(version: &str, input: &str) -> String {
    hello(&["--to", version, "-"], input).success()
}

fn in_folder(folder: &Path, args: &[&str]) -> Output {
    run(Command::new(program("hello-webhook")).current_dir(folder).arg("convert").args(args), "")
}

/// `crdhook convert` with one of our examples' rules, and all CRDs of a set in the corpus.
fn by_rules(example: &str, set: &Path, args: &[&str], input: &str) -> Output {
    let mut command = Command::new(program("crdhook"));
    command.arg("--rules").arg(repository("examples").join(example).join("rules.yaml"));
    run(command.arg("--crd").arg(set.join("crds")).arg("convert").args(args).arg("-"), input)
}

fn files_in(folder: PathBuf) -> Vec<(String, String)> {
    let read = |path: PathBuf| (path.file_stem().unwrap().to_str().unwrap().into(), fs::read_to_string(path).unwrap());
    fs::read_dir(folder).unwrap().map(|entry| read(entry.unwrap().path())).collect()
}

#[test]
fn only_what_must_change_changes() {
    for line_end in ["\n", "\r\n"] {
        let (old, new) = (OLD.replace('\n', line_end), NEW.replace('\n', line_end));
        assert_eq!(to("v1", &old), new);
        assert_eq!(to("examples.com/v1alpha1", &new), old);
        assert_eq!(to("v1", &new), new);
    }
}

#[test]
fn fields_with_no_place_are_named_and_come_back_byte_for_byte() {
    let Output { code: 0, stdout: there, stderr } = hello(&["--to", "v1alpha1", "-"], RICH) else { panic!() };
    assert!(stderr.starts_with("<stdin>:1: Hello rich: kept in annotations"), "{stderr}");
    for field in ["spec.service", "spec.selector", "spec.greeting.translations"] {
        assert!(stderr.contains(field), "{field} in {stderr}");
    }
    assert_eq!(yaml(&there)["spec"], json!({"message": "hi", "replicas": null}));
    assert_eq!(to("v1", &there), RICH);

    let edited = to("v1", &there.replace("message: \"hi\"", "message: \"bye\""));
    assert_eq!(edited, RICH.replace("\"hi\"", "\"bye\""));

    let bare = hello(&["--to", "v1alpha1", "--no-notes", "-"], RICH).success();
    assert!(!bare.contains("[was") && bare.contains("# Korean first."), "{bare}");
    assert_eq!(yaml(&to("v1", &bare))["spec"], yaml(RICH)["spec"]);
}

#[test]
fn json_output_is_one_object_or_a_list_with_exact_numbers() {
    let one = "{apiVersion: examples.com/v1alpha1, kind: Hello, metadata: {generation: 9007199254740993}, spec: {message: a}}";
    let printed = |input: &str| -> Value {
        serde_json::from_str(&hello(&["--to", "v1", "-o", "json", "-"], input).success()).unwrap()
    };
    let expected = json!({
        "apiVersion": "examples.com/v1",
        "kind": "Hello",
        "metadata": {"generation": 9007199254740993_i64},
        "spec": {"greeting": {"text": "a"}},
    });
    assert_eq!(printed(one), expected);
    let list = printed(OLD);
    assert_eq!((&list["kind"], &list["items"][1]["data"]), (&json!("List"), &json!({"true": true})));
    let as_yaml = hello(&["--to", "v1", "-o", "yaml", "-"], &expected.to_string()).success();
    assert!(as_yaml.starts_with("apiVersion: ") && yaml(&as_yaml) == expected, "{as_yaml}");
}

#[test]
fn in_place_keeps_modes_links_and_encodings() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let utf16 = |text: &str| format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    fs::create_dir(path("all")).unwrap();
    fs::write(path("real.yaml"), OLD).unwrap();
    fs::set_permissions(path("real.yaml"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("../real.yaml", path("all/link.yaml")).unwrap();
    fs::write(path("all/windows.yaml"), utf16(OLD)).unwrap();
    fs::write(path("all/done.yaml"), NEW).unwrap();
    let modified = || fs::metadata(path("all/done.yaml")).unwrap().modified().unwrap();
    let before = modified();

    assert_eq!(in_folder(folder.path(), &["--to", "v1", "all"]).success(), [NEW; 3].join("---\n"));
    let output = in_folder(folder.path(), &["--to", "v1", "--in-place", "all", "real.yaml"]);
    assert_eq!((output.code, &*output.stdout, &*output.stderr), (0, "", "converted 2 objects in 2 files\n"));
    assert_eq!(fs::read_to_string(path("real.yaml")).unwrap(), NEW);
    assert_eq!(fs::metadata(path("real.yaml")).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(path("all/link.yaml").is_symlink());
    assert_eq!(fs::read(path("all/windows.yaml")).unwrap(), utf16(NEW));
    assert_eq!((modified(), fs::read_dir(path("all")).unwrap().count()), (before, 3));
}

#[test]
fn one_bad_file_stops_every_change() {
    let cases = [
        (OLD.replace("message", "mesage"), "b.yaml:10:3", "did you mean \"message\"?"),
        (OLD.replace("v1alpha1", "v9"), "b.yaml:2:1", "hellos.examples.com has v1"),
        (OLD.replace("  name", "\tname"), "b.yaml:5:1", "indented with a tab"),
    ];
    for (bad, place, cause) in cases {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("a.yaml"), OLD).unwrap();
        fs::write(folder.path().join("b.yaml"), &bad).unwrap();
        for mode in ["--in-place", "--diff", "--output=json"] {
            let output = in_folder(folder.path(), &["--to", "v1", mode, "a.yaml", "b.yaml"]);
            assert!(output.code == 1 && output.stdout.is_empty(), "{output:?}");
            assert!(output.stderr.contains(place) && output.stderr.contains(cause), "{}", output.stderr);
        }
        let mut left = files_in(folder.path().into());
        left.sort();
        assert_eq!(left, [("a".into(), OLD.into()), ("b".into(), bad)]);
    }
}

#[test]
fn diff_previews_and_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.yaml"), OLD).unwrap();
    fs::write(folder.path().join("b.yaml"), NEW).unwrap();
    let diff = in_folder(folder.path(), &["--to", "v1", "--diff", "a.yaml", "b.yaml"]).success();
    let side = |other: char| -> String {
        diff.lines().skip(3).filter(|line| !line.starts_with(other)).map(|line| format!("{}\n", &line[1..])).collect()
    };
    assert!(diff.starts_with("--- a.yaml\n+++ a.yaml\n@@ -1,13 +1,14 @@\n"), "{diff}");
    assert!(OLD.starts_with(&side('+')) && NEW.starts_with(&side('-')), "{diff}");
    assert_eq!(fs::read_to_string(folder.path().join("a.yaml")).unwrap(), OLD);
}

#[test]
fn doubtful_results_are_warned_of() {
    let cases = [
        (NEW.replace("0x2", "50"), "the cluster would refuse this in v1alpha1: spec.replicas"),
        (NEW.replace("Hello", "Helo"), "there is no CRD for the kind Helo"),
        (NEW.replace("examples.com/", ""), "this Hello has no apiVersion with a group"),
        ("a: 1\n".into(), "found no Hello to convert"),
    ];
    for (input, warning) in cases {
        let output = hello(&["--to", "v1alpha1", "-"], &input);
        assert!(output.code == 0 && output.stderr.contains(&format!("warning: {warning}")), "{output:?}");
    }
}

#[test]
fn wrong_calls_exit_with_2() {
    let calls: [&[&str]; 4] =
        [&["--to", "v9", "-"], &["--to", "v1"], &["--to", "v1", "-i", "-"], &["--to", "v1", "-i", "--diff", "a"]];
    for args in calls {
        assert_eq!(hello(args, OLD).code, 2, "{args:?}");
    }
}

/// The objects in a stream, without the marks of Go's serialiser.
fn unmarked(text: &str) -> Vec<Value> {
    let documents = text.replace("h0m0s", "h");
    let documents = documents.split("\n---\n").map(yaml).filter(|document| !document.is_null());
    let mut objects: Vec<Value> =
        documents.flat_map(|document| document["items"].as_array().cloned().unwrap_or(vec![document])).collect();
    for object in &mut objects {
        object.as_object_mut().unwrap().retain(|key, value| key != "status" || *value != json!({}));
        object["metadata"].as_object_mut().unwrap().retain(|key, value| key != "creationTimestamp" || !value.is_null());
    }
    objects
}

/// The text with a comment above every key, and one after every value.
fn commented(text: &str) -> String {
    let comment = |(number, line): (usize, &str)| match line.trim_start() {
        rest if rest.is_empty() || rest.starts_with("---") || rest.starts_with('#') => format!("{line}\n"),
        rest => format!("{}# above {number}.\n{line} # beside {number}.\n", &line[..line.len() - rest.len()]),
    };
    text.lines().enumerate().map(comment).collect()
}

/// Converts there and back, as it is and with comments all over.
#[track_caller]
fn assert_comes_back(example: &str, set: &Path, text: &str, home: &str, away: &str) {
    for text in [text.to_owned(), commented(text)] {
        let there = by_rules(example, set, &["--to", away], &text).success();
        assert!(there.contains(&format!("/{away}")), "{there}");
        assert!(text.lines().filter_map(|line| line.split_once('#')).all(|(_, comment)| there.contains(comment)));
        assert_eq!(by_rules(example, set, &["--to", home], &there).success(), text, "by way of\n{there}");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn cert_manager_gives_upstreams_outputs() {
    let set = corpus().join("cert-manager");
    let (inputs, outputs) = (files_in(set.join("input")), files_in(set.join("output")));
    let input = |name: &str| &inputs.iter().find(|(stem, _)| stem.trim_end_matches("_v1alpha2") == name).unwrap().1;
    assert_eq!(outputs.len(), 13);
    for (stem, expected) in outputs {
        let (name, version) = stem.rsplit_once('_').unwrap();
        let converted = by_rules("cert-manager", &set, &["--to", version], input(name)).success();
        assert_eq!(unmarked(&converted), unmarked(&expected), "{stem}");
    }

    // Upstream refuses this file for its Namespace, which we keep as it is.
    let mixed = input("resource3");
    let converted = by_rules("cert-manager", &set, &["--to", "v1"], mixed).success();
    assert_eq!(converted, mixed.replace("cert-manager.io/v1alpha2", "cert-manager.io/v1"));
}

#[test]
#[ignore = "needs the corpus"]
fn the_corpus_comes_back_byte_for_byte() {
    let corpus = corpus();
    for (_, text) in files_in(corpus.join("cert-manager/input")) {
        assert_comes_back("cert-manager", &corpus.join("cert-manager"), &text, "v1alpha2", "v1");
    }
    let set = corpus.join("kubebuilder-cronjob");
    for (name, text) in files_in(set.join("samples")) {
        let (home, away) = if name.contains("v1") { ("v1", "v2") } else { ("v2", "v1") };
        assert_comes_back("cronjob", &set, &text, home, away);
    }
    let set = corpus.join("shipwright-build");
    for (home, away) in [("v1alpha1", "v1beta1"), ("v1beta1", "v1alpha1")] {
        let all: Vec<_> = files_in(set.join(home)).into_iter().map(|(_, text)| text).collect();
        assert_comes_back("shipwright", &set, &all.join("\n---\n"), home, away);
    }
}

const OLD_CERTIFICATE: &str = "apiVersion: cert-manager.io/v1alpha2
kind: Certificate
metadata:
  name: shop
spec:
  secretName: shop-tls
  issuerRef:
    name: ca
  # As it is registered.
  organization:
    - Example
  keyAlgorithm: rsa  # for old clients
";

#[test]
fn files_come_back_byte_for_byte_through_the_example_rules() {
    assert_comes_back("cert-manager", &projects().join("cert-manager"), OLD_CERTIFICATE, "v1alpha2", "v1");
    let set = projects().join("kubebuilder-cronjob");
    for (name, text) in files_in(set.join("samples")) {
        let (home, away) = if name.contains("v1") { ("v1", "v2") } else { ("v2", "v1") };
        assert_comes_back("cronjob", &set, &text, home, away);
    }
}

#[test]
fn without_rules_a_field_with_no_place_is_an_error() {
    let set = projects().join("cert-manager");
    let mut command = Command::new(program("crdhook"));
    command.arg("--crd").arg(set.join("crds")).args(["convert", "--to", "v1"]);
    let output = run(command.arg("-"), OLD_CERTIFICATE);
    assert!(output.code == 1 && output.stderr.contains("v1 has no place for spec.organization"), "{output:?}");
}
