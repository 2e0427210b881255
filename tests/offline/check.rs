//! What `check` prints and returns. Its verdicts are held against the real API server's in `tests/cluster`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Output, program, run};

const CRD: &str = r"
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: disks.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Disk, plural: disks}
  versions:
  - {name: v1alpha1, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}
  - name: v1beta1
    served: true
    storage: false
    deprecated: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {zone: {type: string}}}}}}
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, required: [phase], properties: {phase: {type: string}}}
          spec:
            type: object
            properties:
              size: {type: integer, format: int32, x-kubernetes-validations: [{rule: self >= oldSelf, message: cannot shrink}]}
              class: {type: string, enum: [Standard, Premium], default: Standard}
              label: {type: string, maxLength: 3}
              owner: {type: string, x-kubernetes-validations: [{rule: quantity('1e40').isInteger()}]}
";

fn disk(spec: &str) -> String {
    format!("apiVersion: example.com/v1\nkind: Disk\nmetadata: {{name: a}}\nspec:\n  {spec}\n")
}

fn hello(spec: &str) -> String {
    format!("apiVersion: examples.com/v1\nkind: Hello\nmetadata: {{name: a}}\nspec:\n  {spec}\n")
}

/// Runs a program's `check new.yaml` in a folder that has `old.yaml` and `crd.yaml` too.
fn check(name: &str, new: &str, old: &str, flags: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    for (file, text) in [("new.yaml", new), ("old.yaml", old), ("crd.yaml", CRD)] {
        std::fs::write(folder.path().join(file), text).unwrap();
    }
    let mut command = Command::new(program(name));
    command.current_dir(&folder).args(["check", "new.yaml"]).args(flags.split_whitespace());
    command.args(if name == "crdhook" { &["--crd", "crd.yaml"][..] } else { &[] });
    run(command.args(if old.is_empty() { &[][..] } else { &["--old", "old.yaml"] }), "")
}

#[track_caller]
fn expect(output: Output, code: i32, parts: &[&str]) {
    let found = parts.iter().all(|part| output.stdout.contains(part) || output.stderr.contains(part));
    assert!(
        output.code == code && found,
        "wanted {code} and {parts:?}, got {}:\n{}{}",
        output.code,
        output.stdout,
        output.stderr
    );
}

#[test]
fn every_fault_is_shown_with_its_place_and_path() {
    let output = check("hello-webhook", &hello("replcias: 2\n  greeting: {text: 1}"), "", "");
    let expected = r#"error: spec.replcias: unknown field
 --> new.yaml:5:3
  |
5 |   replcias: 2
  |   ^^^^^^^^^^^
  |
  = help: did you mean `replicas`?

error: spec.greeting.text: Invalid value: "integer": spec.greeting.text in body must be of type string: "integer"
 --> new.yaml:6:14
  |
6 |   greeting: {text: 1}
  |              ^^^^^^^
  |
  = help: this reads as 1; put it in quotes to make it text

0 valid, 1 invalid
"#;
    assert_eq!((output.code, &*output.stdout, &*output.stderr), (1, expected, ""));
}

#[test]
fn slips_get_advice() {
    for (new, advice) in [
        (disk("class: premium"), "did you mean `Premium`?"),
        (disk("size: '1'"), "leave out the quotes"),
        (disk("{}\nsize: 1"), "did you mean `spec.size`?"),
        (disk("{}\nlabels: {}"), "did you mean `metadata.labels`?"),
        (disk("{}").replace("name: a", "name: a, lables: {}"), "did you mean `labels`?"),
        (disk("{}").replace("name: a", "name: a, labels: {a: yes}"), "this reads as true"),
        (disk("{}").replace("Disk", "Disks"), "did you mean `Disk`?"),
        (disk("{}").replace("example.com/", ""), "did you mean `example.com/v1`?"),
        (disk("{}").replace("apiVersion", "apiversion"), "is `apiversion` a misspelling"),
        (disk("{}").replace("/v1", "/v1alpha1"), "does not serve version \"v1alpha1\""),
        (disk("{}").replace("/v1", "/v2"), "it serves v1beta1, v1"),
        (disk("{}").replace("name: a", ""), "name or generateName is required"),
        ("just text".into(), "a Kubernetes object is a map"),
        ("# nothing\n".into(), "holds no objects"),
    ] {
        expect(check("crdhook", &new, "", ""), 1, &[advice]);
    }
}

#[test]
fn json_has_findings_and_defaults() {
    let generated = hello("template: {labels: {app: a}}").replace("name: a", "generateName: a-");
    let output = check("hello-webhook", &format!("{generated}---\n{}", hello("replicas: 101")), "", "-o json");
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!((output.code, &report["passed"]), (1, &json!(false)));
    assert_eq!(report["summary"], json!({"valid": 1, "invalid": 1, "incomplete": 0, "skipped": 0, "warnings": 0}));
    let spec = &report["results"][0]["object"]["spec"];
    assert_eq!(
        json!([spec["replicas"], spec["greeting"], spec["selector"]]),
        json!([1, {"text": "Hello, world!"}, {"app": "a"}])
    );
    let finding = json!({
        "severity": "error", "field": "spec.replicas", "reason": "FieldValueInvalid", "help": null,
        "message": "Invalid value: 101: spec.replicas in body should be less than or equal to 100",
        "line": 11, "column": 3, "snippet": "  replicas: 101",
    });
    let expected = json!({
        "file": "new.yaml", "line": 7, "apiVersion": "examples.com/v1", "kind": "Hello", "namespace": null, "name": "a",
        "operation": "create", "verdict": "invalid", "findings": [finding], "object": null,
    });
    assert_eq!(report["results"][1], expected);
}

#[test]
fn users_text_stays_text_in_every_format() {
    let new = disk(r#""<a>&\e[2J\n::error::100%": 1"#);
    let github = check("crdhook", &new, "", "-o github").stdout;
    let annotation =
        r"::error file=new.yaml,line=5,col=3,title=Disk a::spec.<a>&\u{1b}[2J\n::error::100%25: unknown field";
    assert_eq!(github.lines().collect::<Vec<_>>(), [annotation, "0 valid, 1 invalid"]);
    let junit = [
        r#"<testsuite name="check" tests="1" skipped="0" errors="0" failures="1">"#,
        r#"<testcase name="Disk a" classname="new.yaml" file="new.yaml" line="1">"#,
        r#"<failure message="spec.&lt;a&gt;&amp;\u{1b}[2J\n::error::100%: unknown field">"#,
    ];
    expect(check("crdhook", &new, "", "-o junit"), 1, &junit);
    assert!(!check("crdhook", &new, "", "").stdout.contains('\x1b'));
}

#[test]
fn a_rule_that_cannot_be_evaluated_is_never_passed_in_silence() {
    let new = disk("owner: me");
    expect(
        check("crdhook", &new, "", ""),
        0,
        &["not checked: spec.owner", "more than 29 digits", "0 valid, 0 invalid, 1 not fully"],
    );
    expect(check("crdhook", &new, "", "-o json"), 0, &[r#""verdict": "incomplete""#]);
    expect(check("crdhook", &new, "", "-o junit"), 0, &[r#"<skipped message="not checked"#]);
    expect(check("crdhook", &new, "", "-o github"), 0, &["::warning file=new.yaml,line=5"]);
    expect(check("crdhook", &new, "", "--fail-on not-checked"), 1, &[]);
}

#[test]
fn old_objects_make_updates() {
    let in_namespace =
        |namespace: &str| disk("size: 2").replace("name: a", &format!("name: a, namespace: {namespace}"));
    expect(check("crdhook", &disk("size: 1"), &disk("size: 2"), ""), 1, &["cannot shrink"]);
    expect(check("crdhook", &disk("size: 1"), &in_namespace("one"), ""), 1, &["cannot shrink"]);
    expect(
        check("crdhook", &disk("size: 1"), &format!("{}---\n{}", in_namespace("one"), in_namespace("two")), ""),
        0,
        &["several namespaces"],
    );
    expect(check("crdhook", &in_namespace("one"), &in_namespace("two"), ""), 0, &["no update was checked"]);
    expect(
        check("crdhook", &disk("{label: long, size: 1}"), &disk("label: long"), ""),
        0,
        &["warning: spec.label: Too long"],
    );
    expect(check("crdhook", &disk("label: longer"), &disk("label: long"), ""), 1, &["error: spec.label: Too long"]);
    expect(check("crdhook", &disk("size: 1"), "a: [", ""), 1, &["old.yaml:1"]);
}

#[test]
fn an_old_manifest_tells_a_written_selector_from_a_defaulted_one() {
    let (before, after) = ("template: {labels: {app: a}}", "template: {labels: {app: b}}");
    expect(check("hello-webhook", &hello(after), &hello(before), ""), 0, &["1 valid"]);
    let selected = |template| hello(&format!("selector: {{app: a}}\n  {template}"));
    expect(check("hello-webhook", &selected(after), &selected(before), ""), 1, &["spec.selector"]);
}

#[test]
fn a_webhooks_warning_points_at_its_field() {
    let forbidden = hello("template: {image: other}");
    expect(check("hello-webhook", &forbidden, "", ""), 1, &["error: spec.template.image: Forbidden"]);
    expect(check("hello-webhook", &forbidden, "", "--allowed-image other"), 0, &["1 valid"]);
    expect(check("hello-webhook", &forbidden, &forbidden, ""), 0, &["warning: spec.template.image: ", "new.yaml:5:14"]);
}

#[test]
fn an_object_being_deleted_takes_no_new_finalizer() {
    let with = |metadata: &str| disk("{}").replace("name: a", &format!("name: a, {metadata}"));
    let old = with("uid: b, deletionTimestamp: '2026-01-01T00:00:00Z', finalizers: [a.b/c]");
    expect(check("crdhook", &disk("{}"), &old, ""), 0, &["1 valid"]);
    expect(check("crdhook", &with("finalizers: [a.b/d]"), &old, ""), 1, &["no new finalizers"]);
    expect(check("crdhook", &with("uid: c"), &old, ""), 1, &["metadata.uid", "immutable"]);
}

#[test]
fn an_old_object_in_another_version_is_converted() {
    let old = hello("replicas: 50");
    let new = |replicas| hello(&format!("{{message: hi, replicas: {replicas}}}")).replace("/v1", "/v1alpha1");
    expect(check("hello-webhook", &new(50), &old, ""), 0, &["deprecated"]);
    expect(check("hello-webhook", &new(51), &old, ""), 1, &["less than or equal to 10"]);
}

#[test]
fn other_kinds_are_skipped_or_named() {
    let other = |api_version, kind| format!("{}---\n{{apiVersion: {api_version}, kind: {kind}}}", disk("{}"));
    expect(
        check("crdhook", &other("rbac.authorization.k8s.io/v1", "Role"), "", ""),
        0,
        &["1 skipped (built in: Role)"],
    );
    let custom = other("gateway.networking.k8s.io/v1", "Gateway");
    expect(check("crdhook", &custom, "", ""), 1, &["no CRD defines the kind \"Gateway\"", "new.yaml:7"]);
    expect(check("crdhook", &custom, "", "--ignore-missing-crds"), 0, &["1 skipped (no CRD: Gateway)"]);
    expect(check("hello-webhook", &format!("{}---{CRD}", disk("label: long")), "", ""), 1, &["Too long"]);
}

#[test]
fn warnings_fail_only_on_request() {
    let lossy = disk("zone: a").replace("/v1", "/v1beta1");
    expect(check("crdhook", &lossy, "", ""), 0, &["v1beta1 Disk is deprecated", "spec.zone: would be lost"]);
    expect(check("crdhook", &lossy, "", "--fail-on warning"), 1, &[]);
    expect(check("crdhook", &disk("size: 2147483648"), "", ""), 0, &["does not fit the format int32"]);
    expect(check("crdhook", &disk("colour: red"), "", "--validate warn"), 0, &["warning: spec.colour: unknown field"]);
    expect(check("crdhook", &disk("colour: red"), "", "--validate ignore --fail-on warning"), 0, &[]);
}

#[test]
fn what_the_cluster_sets_is_ignored_on_a_create() {
    let exported = disk("{}\nstatus: {}").replace("name: a", "name: a, uid: b, resourceVersion: '1', generation: 3");
    expect(check("crdhook", &exported, "", "--fail-on warning"), 0, &["1 valid"]);
}

#[test]
fn sizes_are_held_to_the_clusters_limits() {
    let annotated = disk("{}").replace("name: a", &format!("name: a, annotations: {{a: {}}}", "a".repeat(256 << 10)));
    expect(check("crdhook", &annotated, "", ""), 1, &["metadata.annotations: Too long"]);
    expect(check("crdhook", &disk(&format!("owner: {}", "a".repeat(3 << 20))), "", ""), 1, &["at most 3 MiB"]);
}

#[test]
fn a_wrong_call_has_status_2() {
    for (flags, message) in [("absent.yaml", "absent.yaml"), ("- --old -", "not both"), ("-o xml", "junit")] {
        expect(check("crdhook", &disk("{}"), "", flags), 2, &[message]);
    }
}
