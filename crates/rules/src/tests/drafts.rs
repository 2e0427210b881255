use super::{Rules, crd};
use crate::draft;

#[test]
fn a_draft_guesses_the_usual_changes_and_loads() {
    let older = "{keyAlgorithm: rsa|ecdsa, host: string, timeoutSeconds: integer, port: string, secret: string,
        env: [{name: string, value: string}], steps: [{clouddns: {a: string, b: string}}], schedule: string, gone: boolean}";
    let newer = "{privateKey: {algorithm: RSA|ECDSA, added: boolean}, hosts: [string], timeout: string, port: integer,
        secret: {name: string, key: string}, env: {'*': string}, steps: [{cloudDNS: {a: string, b: string}}],
        schedule: {hour: string, minute: string}}";
    let text = draft(&crd(older, newer), Some("crd.yaml"));
    Rules::from_file(older, newer, &text).both(
        "{keyAlgorithm: rsa, host: a, port: '1', secret: s, env: [{name: k, value: v}], steps: [{clouddns: {a: p}}]}",
        "{privateKey: {algorithm: RSA}, hosts: [a], port: 1, secret: {name: s}, env: {k: v}, steps: [{cloudDNS: {a: p}}]}",
    );
    for expected in ["# TODO: a string became an object", "#   spec.gone\n", "#   spec.privateKey.added\n"] {
        assert!(text.contains(expected), "no {expected:?} in:\n{text}");
    }
    assert_eq!(text.matches("- move").count(), text.matches("# GUESS").count());
}

#[test]
fn a_description_can_name_the_successor() {
    let mut manifest = crd("{message: string}", "{greeting: {text: string}, image: string}").manifest;
    let message =
        manifest.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/message").unwrap();
    message["description"] = "Shown beside the image. Use spec.greeting.text.".into();
    let text = draft(&crdhook_schema::Crd::new(manifest).unwrap(), None);
    assert!(text.contains("- move: {from: spec.message, to: spec.greeting.text}"), "{text}");
}

#[test]
fn equal_versions_need_no_rules() {
    let text = draft(&crd("{a: string}", "{a: string}"), None);
    assert_eq!(text, "name: things.example.com\n\nconversions:\n  - from: v1\n    to: v2\n    rules: []\n");
}

#[test]
fn a_draft_casts_only_where_the_values_survive() {
    let older = "{drainTimeout: string, waitMinutes: integer, syncPeriod: string, memory: string, mode: Fast|Slow}";
    let newer = "{drainTimeoutSeconds: integer, wait: string, syncPeriod: integer, memory: integer, mode: boolean}";
    let text = draft(&crd(older, newer), None);
    Rules::from_file(older, newer, &text)
        .both("{drainTimeout: 10m0s, waitMinutes: 2}", "{drainTimeoutSeconds: 600, wait: 2m0s}")
        .forward("{drainTimeout: 500ms}", "{drainTimeoutSeconds: 1}");
    assert_eq!((text.matches("cast:").count(), text.matches("# TODO").count()), (2, 3), "{text}");
}

#[test]
fn a_draft_reports_changed_values_and_defaults() {
    let mut manifest = crd("{policy: Empty|Idle, tier: a|b}", "{policy: Empty|EmptyOrIdle, tier: a|c|d}").manifest;
    manifest["spec"]["versions"][1]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["tier"]["default"] =
        "a".into();
    let text = draft(&crdhook_schema::Crd::new(manifest).unwrap(), None);
    for expected in [
        "values: {Idle: EmptyOrIdle}",
        r#"spec.tier allows "c", "d" in place of "b""#,
        r#"the default of spec.tier was none and is "a""#,
    ] {
        assert!(text.contains(expected), "no {expected:?} in:\n{text}");
    }
}

#[test]
fn a_draft_pairs_renamed_lists_and_looks_inside_their_items() {
    let older = "{logins: [{name: string, tokenEndpoint: string, rank: string, issuer: string, audience: string}],
        sinks: [{url: string, format: string}]}";
    let newer = "{providers: {'*': {tokenURL: string, rank: integer, issuer: string, audience: string}},
        outputs: [{url: string, format: string}]}";
    Rules::from_file(older, newer, &draft(&crd(older, newer), None)).both(
        "{logins: [{name: a, tokenEndpoint: t, rank: '1', issuer: i}], sinks: [{url: u}]}",
        "{providers: {a: {tokenURL: t, rank: 1, issuer: i}}, outputs: [{url: u}]}",
    );
}

/// Between any two of these shapes, a draft must load.
#[test]
fn every_draft_loads() {
    let shapes = [
        "string",
        "integer",
        "intOrString",
        "any",
        "a|b",
        "A|B",
        "[string]",
        "[integer]",
        "[[string]]",
        "{'*': string}",
        "{'*': {x: integer}}",
        "[{name: string, x: string}]",
        "{name: string}",
        "{x: [integer], name: integer}",
        "{'a.b': string}",
    ];
    for (older, newer) in shapes.iter().flat_map(|older| shapes.iter().map(move |newer| (older, newer))) {
        for (before, after) in [("{item: @}", "{item: @}"), ("{item: @}", "{items: @}"), ("{a: [@]}", "{b: [@]}")] {
            let crd = crd(&before.replace('@', older), &after.replace('@', newer));
            let text = draft(&crd, None);
            super::load(&text, &crd).unwrap_or_else(|mistake| panic!("{older} to {newer}:\n{text}\n{mistake}"));
        }
    }
}
