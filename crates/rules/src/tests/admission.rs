use crdhook_core::Webhook;
use futures::FutureExt;

use super::{crd, load, thing, yaml};

const SPEC: &str = "{min: integer, max: integer, tls: {port: integer}, ports: [{name!: string, port: integer, target: integer}, name]}";

fn webhook(text: &str) -> Webhook {
    load(text, &crd(SPEC, SPEC)).unwrap_or_else(|mistake| panic!("{mistake}"))
}

#[test]
fn defaults_fill_only_what_is_absent() {
    let webhook = webhook(
        "defaults:
          v2:
            - {field: spec.min, value: 1}
            - {field: spec.max, cel: self.spec.min * 2}
            - {field: spec.tls.port, value: 443, when: {has: spec.tls}}
            - {field: 'spec.ports[*].target', cel: self.port}",
    );
    for (sent, expected) in [
        ("{}", "{min: 1, max: 2}"),
        ("null", "{min: 1, max: 2}"),
        ("{min: 0, tls: {}}", "{min: 0, max: 0, tls: {port: 443}}"),
        (
            "{max: 5, ports: [{name: a, port: 8}, {name: b}]}",
            "{min: 1, max: 5, ports: [{name: a, port: 8, target: 8}, {name: b}]}",
        ),
    ] {
        assert_eq!(webhook.mutate(thing("v2", sent), None).unwrap()["spec"], yaml(expected));
    }
}

#[test]
fn validations_name_each_field_at_fault() {
    let webhook = webhook(
        "validations:
          v2:
            - {field: spec, rule: '!has(self.max) || self.min <= self.max', message: min is above max}
            - {field: 'spec.ports[*].port', rule: self > 1024, warn: true, messageExpression: 'string(self) + \" is low\"'}
            - {field: 'spec.ports[*].target', rule: self == oldSelf}",
    );
    let check = |spec, old: Option<&str>| {
        let report =
            webhook.validate(&thing("v2", spec), old.map(|old| thing("v2", old)).as_ref()).now_or_never().unwrap();
        (report.faults.iter().map(ToString::to_string).collect::<Vec<_>>(), report.warnings)
    };
    assert_eq!(check("{min: 1, max: 2, ports: [{name: a, target: 1}]}", None), (vec![], vec![]));
    let (faults, warnings) = check("{min: 3, max: 2, ports: [{name: a, port: 80}]}", None);
    assert_eq!(faults, ["spec: Invalid value: min is above max"]);
    assert_eq!(warnings, ["spec.ports[0].port: 80 is low"]);
    assert!(check("{max: 2}", None).0[0].contains("evaluating rule"), "a rule that cannot be evaluated denies");

    let old = "{ports: [{name: a, target: 1}, {name: b, target: 2}]}";
    let (faults, _) = check("{ports: [{name: b, target: 2}, {name: a, target: 3}]}", Some(old));
    assert_eq!(faults, ["spec.ports[1].target: Invalid value: failed rule: self == oldSelf"]);
}

#[test]
fn only_a_rule_about_the_user_that_does_not_choose_draws_a_warning() {
    for (options, warnings) in [("", 1), (", ratchet: true", 0), (", ratchet: false", 0), (", onDelete: true", 0)] {
        let text =
            format!("validations: {{v2: [{{rule: \"'dba' in user.groups\"{options}}}, {{rule: has(self.spec)}}]}}");
        let documents = crate::syntax::parse(&crdhook_manifest::File::parse("rules.yaml", text).unwrap()).unwrap();
        assert_eq!(crate::admission::warnings(&documents[0]).count(), warnings, "{options}");
    }
}
