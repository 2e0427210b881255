//! What the commands say of a CRD itself. `tests/cluster/definitions` holds the verdicts to a real API server's.

use std::process::Command;

use crdhook::{Crd, Webhook};
use serde_json::{Value, json};

use crate::support::{Definition, Output, Things, program, run};

const UNIQUE: &str = "self.all(x, self.exists_one(y, x == y))";

fn crd(field: Value) -> Value {
    Definition::new("example.com", json!({"v1": {"spec": {"a": {"=": field}}}}), json!([])).crd
}

fn with_rule(mut schema: Value, rule: &str) -> Value {
    schema["x-kubernetes-validations"] = json!([{"rule": rule}]);
    crd(schema)
}

fn text(rule: &str) -> Value {
    with_rule(json!({"type": "string", "maxLength": 63}), rule)
}

fn names(most_items: Option<u64>, most_length: Option<u64>) -> Value {
    with_rule(
        json!({"type": "array", "maxItems": most_items, "items": {"type": "string", "maxLength": most_length}}),
        UNIQUE,
    )
}

/// `OLD` among the arguments is a file with `old`. The input is on standard input.
fn crdhook(args: &str, input: &Value, old: &Value) -> Output {
    let files = Things::new("example.com");
    files.write_crd(old.clone());
    let args = args.replace("OLD", files.crd_file().to_str().unwrap());
    run(Command::new(program("crdhook")).args(args.split(' ')), format!("{input:#}"))
}

#[track_caller]
fn says(args: &str, input: &Value, old: &Value, code: i32, expected: &str) {
    let output = crdhook(args, input, old);
    assert!(
        output.code == code && format!("{}{}", output.stdout, output.stderr).contains(expected),
        "{args}: {}{}",
        output.stdout,
        output.stderr
    );
}

#[test]
fn a_fault_has_its_line_and_what_mends_it() {
    for (manifest, code, expected) in [
        (crd(json!({"type": "string", "maxlength": 3})), 1, "\"maxlength\": 3"),
        (crd(json!({"type": "array", "items": {"type": "string", "maxlength": 3}})), 0, "drops in silence"),
        (crd(json!({"type": "integer", "default": "1"})), 1, "\"default\": \"1\""),
        (
            with_rule(json!({"type": "object", "properties": {"size": {"type": "integer"}}}), "self.szie > 0"),
            1,
            "did you mean `size`?",
        ),
        (text("self == 1"), 1, "no matching overload for '_==_' applied to (string, int)"),
        (names(None, None), 1, "set maxItems of spec.a and maxLength of spec.a[*]: at most"),
        (
            names(Some(1000), Some(253)),
            1,
            "lower maxItems of spec.a to at most 307, or maxLength of spec.a[*] to at most",
        ),
        (names(None, Some(253)), 1, "set maxItems of spec.a to at most 307"),
        (names(Some(308), Some(253)), 1, "1.0 times the 10000000"),
        (names(Some(307), Some(253)), 0, "1 valid"),
        (text("(self + string(size(self))) != ''"), 1, "no bound helps"),
    ] {
        says("check -", &manifest, &Value::Null, code, expected);
    }
    says("check --costs -", &names(Some(307), Some(253)), &Value::Null, 0, &format!("%  line 31, spec.a: {UNIQUE}"));
}

#[test]
fn the_release_chooses_the_libraries() {
    let (manifest, none) = (text("!format.dns1123Label().validate(self).hasValue()"), &Value::Null);
    says("check --kubernetes-version=v1.32.3-gke.1 -", &manifest, none, 0, "1 valid");
    says("check --kubernetes-version=1.31 -", &manifest, none, 1, "format.dns1123Label() needs Kubernetes 1.32");
    says("check --kubernetes-version=1.30-1.34 -", &manifest, none, 1, "the oldest Kubernetes that accepts it is 1.32");
    says("check --kubernetes-version=1.29 -", &manifest, none, 2, "from 1.30 to 1.34");
    // A rule that the cluster has already may use a library a release sooner.
    says("check --kubernetes-version=1.31 --old OLD -", &manifest, &manifest, 0, "1 valid");
    let object = Things::new("example.com").object("v1", "a", json!({"a": "b"}));
    says("check --kubernetes-version=1.30 --crd OLD -", &object, &manifest, 1, "Kubernetes 1.30 cannot run a rule");
    says("check --crd OLD -", &object, &manifest, 0, "1 valid");
}

#[test]
fn an_update_is_forgiven_what_the_old_crd_had() {
    let keyed = crd(json!({
        "type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["k"],
        "items": {"type": "object", "properties": {"k": {"type": "string"}}},
    }));
    for manifest in [keyed, names(Some(400), Some(253))] {
        says("check --old OLD -", &manifest, &text("true"), 1, "1 invalid");
        says("check --old OLD -", &manifest, &manifest, 0, "1 valid");
    }
}

#[test]
fn diff_serve_and_build_refuse_a_crd_that_cannot_be_installed() {
    let (broken, cause) = (text("self.size() > 'a'"), "no matching overload for '_>_'");
    says("diff OLD -", &broken, &broken, 1, "the CRD cannot be installed");
    says("serve --crd OLD", &Value::Null, &broken, 1, cause);
    let error = Webhook::builder(Crd::new(&broken).unwrap()).build().unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn a_hostile_rule_or_schema_is_refused() {
    let chain = |start: &str, step: &str| text(&format!("{start}{} != null", step.repeat(60)));
    let nested = (0..55).fold(
        json!({"type": "string"}),
        |inner, _| json!({"type": "object", "default": {}, "required": ["b"], "properties": {"a": inner}}),
    );
    for (manifest, expected) in [
        (chain("optional.of(self)", ".optMap(x, x)"), "too complex"),
        (chain("[self]", ".map(x, {x: x})"), "too complex"),
        (text(&format!("{}true{}", "(".repeat(5_000), ")".repeat(5_000))), "ecursion"),
        (text(&"true && ".repeat(20_000)), "longer than 100000"),
        (text("self.matches('((a{999}){999}){999}')"), "more than 1000 times"),
        (crd(nested), "Required value"),
        (crd(json!({"type": "string", "description": "a".repeat(4 << 20)})), "at most 3 MiB"),
    ] {
        says("check -", &manifest, &Value::Null, 1, expected);
    }
}

#[test]
fn a_rules_file_is_type_checked_and_evaluated_with_those_types() {
    let versions =
        json!({"v1": {"spec": {"ratio": {"=": {"type": "number"}}, "ports": [{"name": "text", "port": "int"}]}}});
    let files = Things::new("example.com");
    for (rule, code, expected) in [
        ("self.ports.all(p, p.prot > 0)", 1, "did you mean `port`?"),
        ("self.ports.all(p, p.name > 0)", 1, "no matching overload for '_>_' applied to (string, int)"),
        ("self.ports[0].port", 1, "must evaluate to a bool"),
        ("user.name != '' && has(object.metadata.labels)", 1, "undefined field `name`"),
        ("self.ratio / 2.0 == 1.5", 0, "1 valid"),
        ("self.ratio == 3 && 'ratio' in self && self['ports'] != null && [1, 'a'] != []", 0, "1 valid"),
    ] {
        let validations = json!({"v1": [{"field": "spec", "rule": rule}]});
        files.write(&Definition::new(&files.group, versions.clone(), json!([])).with("validations", validations));
        let object = files.object("v1", "a", json!({"ratio": 3, "ports": []}));
        says(&format!("check --rules {} -", files.rules_file().display()), &object, &Value::Null, code, expected);
    }
}
