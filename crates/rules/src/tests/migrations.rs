//! What the rules of large, real CRDs need.

use crdhook_core::conversion::Mapping;
use crdhook_model::verify::Verifier;
use crdhook_schema::Crd;
use serde_json::{Value, json};

use super::{Rules, crd, file, load, thing, yaml};

#[test]
fn rules_inside_an_object_see_what_a_rule_beside_it_takes() {
    let (older, newer) = ("{ready: integer, pod: {timeout: string}}", "{pod: {seconds: string, ready: integer}}");
    let inner = "{within: spec.pod, rules: [rename: {timeout: seconds}]}";
    let outer = "{within: spec, rules: [rename: {ready: pod.ready}]}";
    for rules in [[inner, outer], [outer, inner]] {
        Rules::new(older, newer, &rules)
            .both("{ready: 5}", "{pod: {ready: 5}}")
            .both("{ready: 5, pod: {timeout: a}}", "{pod: {ready: 5, seconds: a}}");
    }
    Rules::new(
        "{ready: integer, old: {a: string}}",
        "{pod: {a: string, ready: integer}}",
        &[outer, "rename: {spec.old: spec.pod}"],
    )
    .both("{ready: 5, old: {a: p}}", "{pod: {a: p, ready: 5}}");
    Rules::new(
        "{all: [{a: string, c: string}]}",
        "{all: [{b: string, d: string}]}",
        &["{within: spec, rules: [rename: {'all[*].a': 'all[*].b'}]}", "rename: {'spec.all[*].c': 'spec.all[*].d'}"],
    )
    .both("{all: [{a: p, c: q}]}", "{all: [{b: p, d: q}]}");
}

#[test]
fn conditions_and_supplied_values_inside_an_object_see_it_whole() {
    Rules::new(
        "{ref: {a: string, x: string}}",
        "{ref: {b: string, z: string, kind: string, size: integer}}",
        &[
            "rename: {spec.ref.a: spec.ref.b}",
            "{within: spec.ref, rules: [set: {newer: kind, value: K}, set: {newer: size, cel: size(self.a)},
            {when: {older: {has: a}, newer: {has: b}}, rules: [rename: {x: z}]}]}",
        ],
    )
    .both("{ref: {a: pq}}", "{ref: {b: pq, kind: K, size: 2}}")
    .both("{ref: {a: p, x: q}}", "{ref: {b: p, kind: K, size: 1, z: q}}")
    .both("{}", "{}");
}

#[test]
fn what_a_constant_overwrites_is_removed_on_the_way_back() {
    let spec = "{policy: string, after: string, plan: {kind: string, size: integer}}";
    Rules::new(
        spec,
        spec,
        &[
            "{when: {field: spec.policy, is: Idle}, rules: [set: {newer: spec.after, value: 0s}]}",
            "set: {newer: spec.plan, value: {kind: Rolling}}",
        ],
    )
    .backward("{policy: Idle, after: 9m}", "{policy: Idle}")
    .backward("{policy: Busy, after: 9m}", "{policy: Busy, after: 9m}")
    .backward("{plan: {kind: Other, size: 1}}", "{plan: {size: 1}}");
}

#[test]
fn a_list_is_filtered_in_place() {
    Rules::new(
        "{all: [{key: string}]}",
        "{all: [{pick: {key: string}, search: string}]}",
        &["move: {from: spec.all, to: spec.all, where: {newer: {has: pick}}, each: [rename: {key: pick.key}]}"],
    )
    .both("{all: [{key: a}, {key: b}]}", "{all: [{pick: {key: a}}, {pick: {key: b}}]}")
    .backward("{all: [{search: p}, {pick: {key: k}}]}", "{all: [{key: k}]}")
    .backward("{all: [{search: p}]}", "{all: []}")
    .both("{all: []}", "{all: []}")
    .both("{}", "{}");
    Rules::new(
        "{all: [{kind: string, a: string}]}",
        "{all: [{a: string}]}",
        &["move: {from: 'spec.all[kind=k]', to: spec.all}"],
    )
    .forward("{all: [{kind: j, a: p}, {kind: k, a: q}]}", "{all: [{a: q}]}");
}

#[test]
fn a_version_that_is_out_of_use_needs_no_conversion() {
    let mut manifest = crd("{a: string}", "{b: string}").manifest;
    let mut retired = crd("{a: [string]}", "{}").manifest["spec"]["versions"][0].take();
    (retired["name"], retired["served"]) = (json!("v1alpha1"), json!(false));
    manifest["spec"]["versions"].as_array_mut().unwrap().push(retired);
    let rules = file(&["rename: {spec.a: spec.b}"]);
    let webhook = load(&rules, &Crd::new(&manifest).unwrap()).unwrap();

    let away = webhook.convert(thing("v2", "{b: p}"), "v1alpha1").unwrap();
    assert_eq!(away["spec"].get("a"), None);
    assert_eq!(webhook.convert(away, "v2").unwrap(), thing("v2", "{b: p}"));

    manifest["status"] = json!({"storedVersions": ["v1alpha1", "v2"]});
    assert!(load(&rules, &Crd::new(manifest).unwrap()).err().unwrap().message().starts_with("no conversion leads"));
}

#[test]
fn a_rule_that_can_have_no_effect_is_refused() {
    let crd = crd("{a: string, b: string}", "{a: string, b: string}");
    for rule in [
        "forward: [drop: {newer: spec.a}]",
        "forward: [backward: [rename: {spec.a: spec.b, spec.b: spec.a}]]",
        "choose: [{when: true}, {otherwise: [drop: {older: spec.a}]}]",
        "{within: spec, rules: [set: {newer: a, value: p}, fill: {newer: a, value: q}]}",
        "move: {from: spec.a, to: spec.a, cast: {to: base64, round: up}}",
    ] {
        let mistake = load(&file(&[rule]), &crd).err().unwrap_or_else(|| panic!("accepted: {rule}"));
        assert!(mistake.message().contains("can have no effect") && mistake.line() == Some(5), "{mistake}");
    }
    load(&(file(&["forward: [use: g]"]) + "groups: {g: [drop: {newer: spec.a}]}"), &crd).unwrap();
}

#[test]
fn a_cast_rounds_if_it_is_told_to() {
    for (round, seconds, whole) in [("down", 90, -2), ("up", 91, -3), ("nearest", 91, -2)] {
        Rules::new(
            "{wait: string, share: number}",
            "{wait: integer, share: integer}",
            &[
                &format!(
                    "move: {{from: spec.wait, to: spec.wait, cast: {{from: duration, to: seconds, round: {round}}}}}"
                ),
                &format!("move: {{from: spec.share, to: spec.share, cast: {{round: {round}}}}}"),
            ],
        )
        .forward("{wait: 90.5s, share: -2.4}", &format!("{{wait: {seconds}, share: {whole}}}"))
        .both("{wait: 1m30s, share: 2}", "{wait: 90, share: 2}");
    }
}

#[test]
fn cel_reads_and_writes_json() {
    Rules::new(
        "{text: string}",
        "{size: integer}",
        &["move: {from: spec.text, to: spec.size,
            cel: {forward: 'json.decode(self).sizes[0] + 1', backward: 'json.encode({\"sizes\": [self - 1]})'}}"],
    )
    .both(r#"{text: '{"sizes":[9007199254740993]}'}"#, "{size: 9007199254740994}")
    .forward("{text: '{'}", "{}");
}

#[test]
fn zero_values_that_the_other_version_refuses_are_left_out() {
    let spec = "{name: string, note: string, wait: integer, ref: {name: string}, all: [{mode: string}], free: {}}";
    let mut manifest = crd(spec, &spec.replace("{name: string}", "{'name!': string}")).manifest;
    let newer = &mut manifest["spec"]["versions"][1]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"];
    newer["name"]["minLength"] = json!(1);
    newer["wait"]["minimum"] = json!(1);
    newer["ref"]["properties"]["name"]["x-kubernetes-validations"] = json!([{"rule": "self != ''"}]);
    newer["all"]["items"]["properties"]["mode"]["enum"] = json!(["fast"]);
    let rules = "conversions: [{from: v1, to: v2, omitZero: true}]";
    let webhook = load(rules, &Crd::new(manifest).unwrap()).unwrap();

    let old = thing("v1", "{name: '', note: '', wait: 0, ref: {name: ''}, all: [{mode: ''}, {mode: slow}], free: {}}");
    let new = webhook.convert(old.clone(), "v2").unwrap();
    assert_eq!(new["spec"], yaml("{note: '', all: [{}, {mode: slow}], free: {}}"));
    assert_eq!(webhook.convert(new, "v1").unwrap(), old);
}

#[test]
fn rules_that_no_object_has_met_are_named() {
    let text = file(&["rename: {spec.a: spec.b}", "{within: 'spec.all[*]', rules: [drop: {older: c}]}"]);
    let crd = crd("{a: string, all: [{c: string}]}", "{b: string, all: [{c: string}]}");
    let plan = super::plan(&text, &crd);
    let unused = || Vec::from_iter(plan.unused_rules().iter().map(ToString::to_string));
    assert_eq!(unused(), ["rules.yaml:5: move spec.a to spec.b", "rules.yaml:6: drop c"]);
    plan.backward(&thing("v2", "{b: p, all: [{c: q}]}"));
    assert_eq!(unused(), ["rules.yaml:6: drop c"]);
    plan.forward(&thing("v1", "{all: [{c: q}]}"));
    assert!(unused().is_empty());
}

const PREDECESSOR: &str = "conversions:
  - {from: v1, to: v2, predecessor: {older: example.com/data}, rules: [rename: {spec.a: spec.b}]}";

fn annotated(spec: &str, data: &str) -> Value {
    let mut object = thing("v1", spec);
    object["metadata"]["annotations"] = json!({"example.com/data": data});
    object
}

#[test]
fn a_predecessors_annotation_gives_only_what_the_object_cannot_show() {
    let older = "{a: string, all: [{name: string, size: integer}]}";
    let newer = "{b: string, ready: integer, mode: p|q, all: [{name: string, size: integer, extra: string}]}";
    let plan = super::plan(PREDECESSOR, &crd(older, newer));
    for (spec, kept, expected) in [
        ("{a: p}", "{ready: 30}", "{b: p, ready: 30}"),
        ("{a: edited}", "{b: stale, ready: 30}", "{b: edited, ready: 30}"),
        ("{}", "{b: deleted, ready: 30}", "{ready: 30}"),
        ("{a: p}", "{ready: text, mode: refused, unknown: 1}", "{b: p}"),
        (
            "{all: [{name: new}, {name: k, size: 1}]}",
            "{all: [{name: gone, extra: p}, {name: k, extra: q}]}",
            "{all: [{name: new}, {name: k, size: 1, extra: q}]}",
        ),
    ] {
        let result = plan.forward(&annotated(spec, &json!({"spec": yaml(kept)}).to_string()));
        assert_eq!((&result["spec"], &result["metadata"]["annotations"]), (&yaml(expected), &json!({})), "{kept}");
    }
    let damaged = annotated("{}", "{\"spec\":");
    assert_eq!(plan.forward(&damaged)["metadata"], damaged["metadata"]);
}

#[test]
fn a_predecessors_annotation_is_read_once() {
    let webhook = load(PREDECESSOR, &crd("{a: string}", "{b: string, ready: integer}")).unwrap();
    let old = annotated("{a: p}", r#"{"spec": {"ready": 30}}"#);
    let mut new = webhook.convert(old.clone(), "v2").unwrap();
    assert_eq!(new, thing("v2", "{b: p, ready: 30}"));

    new["spec"] = yaml("{b: p}");
    assert_eq!(webhook.convert(new, "v1").unwrap(), thing("v1", "{a: p}"));
    Verifier::new(&webhook).cases(0).objects(vec![old]).run().assert_passed();
}

#[test]
fn an_unsaved_field_or_spelling_comes_back_as_the_rules_give_it() {
    let text = file(&["move: {from: 'spec.all[*].wait', to: 'spec.all[*].wait', cast: {from: duration, to: seconds}}"])
        + "    unsaved: {older: [spec.legacy, 'spec.all[*].wait']}";
    let older = "{legacy: string, kept: string, all: [{name: string, wait: string}]}";
    let webhook = Rules::from_file(older, "{all: [{name: string, wait: integer}]}", &text).webhook;
    let old = thing("v1", "{legacy: p, kept: q, all: [{name: a, wait: 10m}, {name: b, wait: 90s}]}");
    let new = webhook.convert(old, "v2").unwrap();
    assert_eq!(Vec::from_iter(webhook.saved_fields(&new).into_iter().map(|field| field.path)), ["spec.kept"]);
    assert_eq!(
        webhook.convert(new, "v1").unwrap(),
        thing("v1", "{kept: q, all: [{name: a, wait: 10m0s}, {name: b, wait: 1m30s}]}")
    );
}

#[test]
fn verify_names_the_rules_that_its_cases_never_used() {
    let never = "{when: {cel: 'size(self.spec.c) > 100000'}, rules: [drop: {older: spec.c}]}";
    let webhook =
        Rules::new("{a: string, c: string}", "{b: string, c: string}", &["rename: {spec.a: spec.b}", never]).webhook;
    let report = Verifier::new(&webhook).cases(20).run().to_string();
    assert!(report.contains("rules that no case used:\n  rules.yaml:6: drop spec.c\n"), "{report}");
}
