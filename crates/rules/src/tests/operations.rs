use crdhook_core::conversion::Mapping;
use serde_json::json;

use super::{Rules, file, thing};

#[test]
fn a_move_makes_and_removes_parents_only_as_needed() {
    let rules = Rules::new(
        "{size: integer, other: string}",
        "{key: {size: integer, policy: string}, other: string}",
        &["move: {from: spec.size, to: spec.key.size}"],
    );
    rules.both("{size: 9007199254740993, other: a}", "{key: {size: 9007199254740993}, other: a}");
    rules.both("{}", "{}").both("null", "null").both("5", "5");
    rules.forward("{size: null}", "{}").backward("{key: null}", "{}").backward("{key: [1]}", "{}");

    let shared =
        Rules::new("{a: string, p: {x: string}}", "{p: {a: string, x: string}}", &["rename: {spec.a: spec.p.a}"]);
    shared.both("{a: b}", "{p: {a: b}}").both("{p: {}}", "{p: {}}").both("{a: b, p: {x: c}}", "{p: {a: b, x: c}}");
    let required =
        Rules::new("{a: string, p!: {x: string}}", "{p: {a: string, x: string}}", &["rename: {spec.a: spec.p.a}"]);
    required.both("{a: b, p: {}}", "{p: {a: b}}");
}

#[test]
fn rules_do_not_see_each_others_results() {
    let spec = "{a: string, b: string}";
    Rules::new(spec, spec, &["rename: {spec.a: spec.b, spec.b: spec.a}"])
        .both("{a: p, b: q}", "{a: q, b: p}")
        .both("{a: p}", "{b: p}");
}

#[test]
fn a_rule_for_a_field_goes_before_one_for_its_object() {
    let rules = Rules::new(
        "{a: {x: string, z: integer, out: string}}",
        "{b: {x: string, z: string}, out: string}",
        &[
            "move: {from: spec.a, to: spec.b}",
            "move: {from: spec.a.z, to: spec.b.z, cast: string}",
            "rename: {spec.a.out: spec.out}",
        ],
    );
    rules.both("{a: {x: p, z: 1, out: q}}", "{b: {x: p, z: '1'}, out: q}").both("{a: {out: q}}", "{out: q}");
}

#[test]
fn fields_are_wrapped_and_hoisted() {
    let (flat, deep) = ("{a: string, b: string, stays: string}", "{inner: {a: string, b: string}, stays: string}");
    let (small, large) = ("{a: p, stays: q}", "{inner: {a: p}, stays: q}");
    Rules::new(flat, deep, &["move: {from: spec, to: spec.inner}"]).both(small, large).both("{}", "{}");
    Rules::new(flat, deep, &["move: {from: spec, to: spec.inner, fields: [a, b]}"]).both(small, large);
    Rules::new(deep, flat, &["move: {from: spec.inner, to: spec}"]).both(large, small);
    Rules::new("{ref: string}", "{ref: {name: string, namespace: string}}", &["rename: {spec.ref: spec.ref.name}"])
        .both("{ref: a}", "{ref: {name: a}}")
        .backward("{ref: {name: a, namespace: b}}", "{ref: a}")
        .backward("{ref: {namespace: b}}", "{}");
}

#[test]
fn a_deprecated_field_yields_to_its_successor() {
    Rules::new("{old: string, new: string}", "{new: string}", &["move: {from: [spec.new, spec.old], to: spec.new}"])
        .both("{new: a}", "{new: a}")
        .forward("{old: a}", "{new: a}")
        .forward("{old: a, new: b}", "{new: b}");
}

#[test]
fn one_field_can_feed_two() {
    Rules::new("{a: string}", "{b: string, c: string}", &["rename: {spec.a: spec.b}", "rename: {spec.a: spec.c}"])
        .both("{a: p}", "{b: p, c: p}")
        .backward("{b: p, c: q}", "{a: p}")
        .backward("{c: q}", "{a: q}");
}

#[test]
fn tables_translate_values() {
    let table = |older, newer, options: &str| {
        let rule = format!("move: {{from: spec.a, to: spec.b, {options}}}");
        Rules::new(&format!("{{a: {older}}}"), &format!("{{b: {newer}}}"), &[&rule])
    };
    table("string", "string", "values: {rsa: RSA}").both("{a: rsa}", "{b: RSA}").both("{a: ed}", "{b: ed}");
    table("string", "string", "values: {rsa: RSA}, otherwise: drop").forward("{a: ed}", "{}");
    table("boolean", "string", "values: {true: Always, false: Never}")
        .both("{a: false}", "{b: Never}")
        .backward("{b: Maybe}", "{}");
    table("string", "integer", "values: [{from: hi, to: 2}, {from: high, to: 2}], otherwise: {to: 0}")
        .both("{a: hi}", "{b: 2}")
        .forward("{a: high}", "{b: 2}")
        .forward("{a: low}", "{b: 0}")
        .backward("{b: 7}", "{}");
    table("string", "string", "values: [{from: Auto, to: null}, {from: '', to: None}]")
        .both("{a: Auto}", "{}")
        .both("{a: ''}", "{b: None}")
        .both("null", "null");
}

#[test]
fn casts_are_exact_or_give_nothing() {
    let cast = |older, newer, cast: &str| {
        let rule = format!("move: {{from: spec.a, to: spec.a, cast: {cast}}}");
        Rules::new(&format!("{{a: {older}}}"), &format!("{{a: {newer}}}"), &[&rule])
    };
    cast("string", "integer", "integer")
        .both("{a: '9223372036854775807'}", "{a: 9223372036854775807}")
        .both("{a: '-9007199254740993'}", "{a: -9007199254740993}")
        .forward("{a: '007'}", "{a: 7}")
        .forward("{a: '9223372036854775808'}", "{}")
        .forward("{a: '1.5'}", "{}")
        .forward("{a: [1]}", "{}");
    cast("string", "number", "number").both("{a: '0.25'}", "{a: 0.25}").forward("{a: NaN}", "{}");
    cast("number", "integer", "integer").both("{a: 3}", "{a: 3}").forward("{a: 3.5}", "{}");
    cast("string", "boolean", "boolean").both("{a: 'true'}", "{a: true}").forward("{a: 'yes'}", "{}");
    cast("intOrString", "string", "string").both("{a: 80}", "{a: '80'}").both("{a: http}", "{a: http}");
    cast("integer", "string", "{from: seconds, to: duration}")
        .both("{a: 5400}", "{a: 1h30m0s}")
        .both("{a: 0}", "{a: 0s}")
        .backward("{a: 24h}", "{a: 86400}")
        .backward("{a: 1500ms}", "{}")
        .forward("{a: 9223372036854775807}", "{}");
    cast("integer", "string", "{from: milliseconds, to: duration}")
        .both("{a: -250}", "{a: -250ms}")
        .both("{a: 61500}", "{a: 1m1.5s}");
    cast("integer", "integer", "{from: minutes, to: seconds}").both("{a: 2}", "{a: 120}").backward("{a: 90}", "{}");
    cast("string", "string", "base64").both("{a: 안녕}", "{a: 7JWI64WV}").backward("{a: '!'}", "{}");
    cast("string", "{x: integer}", "{from: json}")
        .both(r#"{a: '{"x":1}'}"#, "{a: {x: 1}}")
        .forward(r#"{a: '{"x":"1"}'}"#, "{a: {}}");
}

#[test]
fn a_copied_value_of_the_wrong_type_is_left_out() {
    Rules::new("{port: integer, all: [{p: integer}]}", "{port: intOrString, all: [{p: intOrString}]}", &[])
        .both("{port: 80}", "{port: 80}")
        .backward("{port: http, all: [{p: http}, {p: 1}]}", "{all: [{}, {p: 1}]}");
}

#[test]
fn texts_are_split_and_joined() {
    let split = |options: &str| {
        let rule = format!("split: {{from: spec.at, to: [spec.at.host, spec.at.port], separator: ':'{options}}}");
        Rules::new("{at: string}", "{at: {host: string, port: integer}}", &[&rule])
    };
    split("")
        .both("{at: 'a:80'}", "{at: {host: a, port: 80}}")
        .forward("{at: a}", "{}")
        .backward("{at: {host: a}}", "{}");
    split(", placeholder: '*'")
        .both("{at: '*:80'}", "{at: {port: 80}}")
        .both("{at: '*:*'}", "{at: {}}")
        .both("{}", "{}");
    split(", optional: last").both("{at: a}", "{at: {host: a}}").forward("{at: 'a:1:2'}", "{}");
    split(", optional: first").both("{at: '80'}", "{at: {port: 80}}");
    split(", rest: first, optional: last")
        .both("{at: '::1:80'}", "{at: {host: '::1', port: 80}}")
        .both("{at: a}", "{at: {host: a}}");

    let join = "join: {from: ['spec.all[*].k', 'spec.all[*].v'], to: 'spec.all[*]', separator: '=', rest: last}";
    Rules::new("{all: [{k: string, v: string}]}", "{all: [string]}", &[join])
        .both("{all: [{k: a, v: b=c}]}", "{all: [a=b=c]}")
        .backward("{all: [a, b=c]}", "{all: [{k: b, v: c}]}");
    Rules::new("{a: string}", "{a: [integer]}", &["move: {from: spec.a, to: spec.a, split: ','}"])
        .both("{a: '1,2'}", "{a: [1, 2]}")
        .both("{a: ''}", "{a: []}")
        .forward("{a: '1,x'}", "{}");
}

#[test]
fn one_value_becomes_a_list() {
    Rules::new("{host: string}", "{host: [string]}", &["rename: {spec.host: 'spec.host[0]'}"])
        .both("{host: a}", "{host: [a]}")
        .backward("{host: [a, b]}", "{host: a}")
        .backward("{host: []}", "{}");
    Rules::new(
        "{main: string, more: [string]}",
        "{all: [string]}",
        &["rename: {spec.main: 'spec.all[0]', spec.more: spec.all}"],
    )
    .both("{main: a, more: [b, c]}", "{all: [a, b, c]}")
    .both("{main: a}", "{all: [a]}");
    let pair = "rename: {spec.a: 'spec.all[0].a', spec.b: 'spec.all[0].b'}";
    Rules::new("{a: string, b: string}", "{all: [{a: string, b: string}]}", &[pair])
        .both("{a: p, b: q}", "{all: [{a: p, b: q}]}")
        .backward("{all: [{a: p}, {b: q}]}", "{a: p}");
}

#[test]
fn lists_and_maps_are_keyed() {
    let pairs = "move: {from: spec.env, to: spec.env, keyBy: {key: name, value: value}}";
    Rules::new("{env: [{name!: string, value: string}, name]}", "{env: {'*': string}}", &[pairs])
        .both("{env: [{name: a, value: p}, {name: b, value: q}]}", "{env: {a: p, b: q}}")
        .forward("{env: [{name: b, value: q}, {name: a}]}", "{env: {b: q}}");
    Rules::new(
        "{ports: {'*': {proto: string}}}",
        "{ports: [{port: integer, protocol: string}]}",
        &[
            "move: {from: spec.ports, to: spec.ports, keyBy: port}",
            "rename: {'spec.ports[*].proto': 'spec.ports[*].protocol'}",
        ],
    )
    .both("{ports: {'80': {proto: TCP}}}", "{ports: [{port: 80, protocol: TCP}]}")
    .forward("{ports: {http: {}}}", "{ports: []}")
    .backward("{ports: [{port: 1, protocol: A}, {port: 1, protocol: B}]}", "{ports: {'1': {proto: A}}}");
}

#[test]
fn rules_reach_into_items_at_any_depth() {
    Rules::new(
        "{steps: [{env: {'*': {a: string}}, old: string, refs: [string]}]}",
        "{tasks: [{env: {'*': {b: string}}, kind: string, new: string, refs: [{name: string}]}]}",
        &[
            "rename: {'spec.steps[*].env[*].a': 'spec.tasks[*].env[*].b'}",
            "move: {from: spec.steps, to: spec.tasks, each: [rename: {old: new, 'refs[*]': 'refs[*].name'}]}",
            "set: {newer: 'spec.tasks[*].kind', value: Task}",
        ],
    )
    .both(
        "{steps: [{env: {k: {a: p}}, old: q, refs: [r, s]}, {}]}",
        "{tasks: [{env: {k: {b: p}}, kind: Task, new: q, refs: [{name: r}, {name: s}]}, {kind: Task}]}",
    )
    .both("{steps: []}", "{tasks: []}")
    .forward("{steps: [null, 1]}", "{tasks: [null, 1]}");
}

#[test]
fn items_are_selected_and_lists_divided() {
    Rules::new(
        "{rules: [{way: string, port: integer}]}",
        "{ingress: [{port: integer}], rules: [{way: string, port: integer}]}",
        &["rename: {'spec.rules[way=in]': spec.ingress}"],
    )
    .both(
        "{rules: [{way: out, port: 2}, {way: in, port: 1}, {way: in}]}",
        "{ingress: [{port: 1}, {}], rules: [{way: out, port: 2}]}",
    )
    .both("{rules: [{way: in, port: 1}]}", "{ingress: [{port: 1}]}");

    let params = "[{name!: string, value: string}, name]";
    Rules::new(
        &format!("{{file: string, params: {params}}}"),
        &format!("{{params: {params}}}"),
        &["move: {from: spec.file, to: 'spec.params[name=file].value', omitEmpty: true}"],
    )
    .both("{file: f, params: [{name: a}]}", "{params: [{name: a}, {name: file, value: f}]}")
    .both("{file: f}", "{params: [{name: file, value: f}]}")
    .forward("{file: ''}", "{}")
    .backward("{params: [{name: file}]}", "{}")
    .forward("{file: f, params: [{name: file, value: g}]}", "{params: [{name: file, value: f}]}");

    let (older, newer) = ("{all: [{id: integer, a: string, b: string}]}", "{all: [{id: integer, b: string}]}");
    for rule in [
        "rename: {'spec.all[id=1].a': 'spec.all[id=1].b'}",
        "{within: 'spec.all[id=1]', rules: [rename: {a: b}, drop: {older: b}]}",
    ] {
        Rules::new(older, newer, &[rule])
            .both("{all: [{id: 1, a: p}, {id: 2, b: q}]}", "{all: [{id: 1, b: p}, {id: 2, b: q}]}");
    }
}

#[test]
fn a_condition_divides_a_list() {
    let (older, newer) =
        ("{env: [{name: string, ref: string}]}", "{env: [{name: string}], secrets: [{name: string, ref: string}]}");
    Rules::new(older, newer, &["move: {from: spec.env, to: spec.secrets, where: {older: {has: ref}}}"])
        .both("{env: [{name: a}, {name: b, ref: r}]}", "{env: [{name: a}], secrets: [{name: b, ref: r}]}")
        .forward("{env: [{name: b, ref: r}, {name: a}]}", "{env: [{name: a}], secrets: [{name: b, ref: r}]}");
    let by_colon = [
        "move: {from: spec.v4, to: spec.all, where: {newer: {cel: '!self.contains(\":\")'}}}",
        "move: {from: spec.v6, to: spec.all, where: {newer: {cel: 'self.contains(\":\")'}}}",
    ];
    Rules::new("{v4: [string], v6: [string]}", "{all: [string]}", &by_colon)
        .both("{v4: [a.b, c.d], v6: ['::1']}", "{all: [a.b, c.d, '::1']}")
        .both("{v6: ['::1']}", "{all: ['::1']}");
    Rules::new(
        "{one: string, all: [string]}",
        "{all: [string]}",
        &["move: {from: spec.one, to: spec.all, where: {newer: false}}"],
    )
    .forward("{one: b, all: [a]}", "{all: [a, b]}")
    .both("{all: [a]}", "{all: [a]}");
}

#[test]
fn a_hoisted_field_takes_the_place_of_one_that_moves_away() {
    let rules = ["move: {from: spec.next, to: spec}", "move: {from: spec.a, to: spec.old.a}"];
    Rules::new("{a: string, next: {a: string, b: string}}", "{a: string, b: string, old: {a: string}}", &rules)
        .both("{a: p, next: {a: q, b: r}}", "{a: q, b: r, old: {a: p}}");
}

#[test]
fn a_union_sets_and_reads_its_tag() {
    let rules = Rules::new(
        "{type: string, url: string, secret: string}",
        "{git: {url: string, secret: string}, oci: {image: string}}",
        &["choose:
          - when: {older: {field: spec.type, is: git}, newer: {has: spec.git}}
            rules: [move: {from: spec, to: spec.git}]
          - when: {older: {field: spec.type, is: oci}, newer: {has: spec.oci}}
            rules: [rename: {spec.url: spec.oci.image}]"],
    );
    rules
        .both("{type: git, url: u, secret: s}", "{git: {url: u, secret: s}}")
        .both("{type: oci, url: u}", "{oci: {image: u}}");
    rules
        .both("{}", "{}")
        .forward("{type: svn, url: u}", "{}")
        .backward("{git: {url: u}, oci: {image: i}}", "{type: git, url: u}");
}

#[test]
fn conditions_combine_and_see_the_whole_object() {
    let when =
        "[{field: $.spec.mode, in: [a, b]}, {not: {cel: 'self.old == \"skip\"'}}, {any: [{lacks: fixed}, false]}]";
    let rule = format!(
        "{{within: 'spec.all[*]', rules: [{{when: {{older: {when}, newer: true}}, rules: [rename: {{old: new}}]}}]}}"
    );
    Rules::new(
        "{mode: string, all: [{old: string, fixed: boolean}]}",
        "{mode: string, all: [{new: string}]}",
        &[&rule],
    )
    .both("{mode: b, all: [{old: p}]}", "{mode: b, all: [{new: p}]}")
    .forward("{mode: a, all: [{old: skip}, {old: p, fixed: false}]}", "{mode: a, all: [{}, {}]}")
    .forward("{mode: c, all: [{old: p}]}", "{mode: c, all: [{}]}");
}

#[test]
fn supplied_values_need_their_parent() {
    let rules = ["rename: {spec.secret: spec.ref.name}", "set: {newer: spec.ref.kind, value: Secret}"];
    Rules::new("{secret: string}", "{ref: {kind: string, name: string}}", &rules)
        .both("{secret: a}", "{ref: {kind: Secret, name: a}}")
        .both("{}", "{}")
        .backward("{ref: {kind: ConfigMap, name: a}}", "{secret: a}");
    Rules::new("{a: string}", "{a: string}", &["fill: {newer: spec.a, value: auto}"])
        .forward("{}", "{a: auto}")
        .both("{a: ''}", "{a: ''}")
        .both("{a: auto}", "{a: auto}")
        .both("null", "null");
}

#[test]
fn fields_become_annotations_and_labels() {
    let rules = Rules::new(
        "{limits: {cpu: integer}, tier: string}",
        "{other: string}",
        &[
            "move: {from: spec.limits, to: 'metadata.annotations[example.com/limits]', cast: json}",
            "move: {from: spec.tier, to: 'metadata.labels[tier]'}",
        ],
    );
    let older = thing("v1", "{limits: {cpu: 2}, tier: web}");
    let newer = rules.webhook.convert(older.clone(), "v2").unwrap();
    let expected =
        json!({"name": "a", "annotations": {"example.com/limits": r#"{"cpu":2}"#}, "labels": {"tier": "web"}});
    assert_eq!(newer["metadata"], expected);
    assert_eq!(rules.webhook.convert(newer, "v1").unwrap(), older);

    let older = thing("v1", "{tier: not a label}");
    let newer = rules.webhook.convert(older.clone(), "v2").unwrap();
    assert_eq!(newer["metadata"].get("labels"), None);
    assert_eq!(rules.webhook.convert(newer, "v1").unwrap(), older);
}

#[test]
fn groups_serve_several_places() {
    let text =
        file(&["{within: [spec.a, 'spec.b[*]'], rules: [use: ref]}"]) + "groups:\n  ref: [rename: {ns: namespace}]\n";
    Rules::from_file(
        "{a: {ns: string}, b: [{ns: string}]}",
        "{a: {namespace: string}, b: [{namespace: string}]}",
        &text,
    )
    .both("{a: {ns: p}, b: [{ns: q}]}", "{a: {namespace: p}, b: [{namespace: q}]}");
}

#[test]
fn cel_is_the_last_resort() {
    let negate = "move: {from: spec.paused, to: spec.enabled, cel: {forward: '!self', backward: '!self'}}";
    Rules::new("{paused: boolean}", "{enabled: boolean}", &[negate])
        .both("{paused: true}", "{enabled: false}")
        .forward("{paused: 3}", "{}");
    let (older, newer) = ("{min: integer, extra: integer}", "{min: integer, max: integer}");
    let range = [
        "set: {newer: spec.max, cel: self.spec.min + self.spec.extra}",
        "set: {older: spec.extra, cel: object.spec.max - object.spec.min}",
    ];
    Rules::new(older, newer, &range)
        .both("{min: 1, extra: 9007199254740992}", "{min: 1, max: 9007199254740993}")
        .both("{min: 1}", "{min: 1}")
        .forward("{min: 1, extra: 9223372036854775807}", "{min: 1}");
}

#[test]
fn cel_that_costs_too_much_gives_no_value() {
    let rule =
        "set: {newer: spec.ok, cel: 'self.spec.a.all(p, self.spec.a.all(q, self.spec.a.all(r, p + q + r >= 0)))'}";
    let many = format!("{:?}", vec![1; 1000]);
    let rules = Rules::new("{a: [integer]}", "{ok: boolean}", &[rule]);
    rules.forward("{a: [1]}", "{ok: true}");
    let mapped = rules.plan.forward(&thing("v1", &format!("{{a: {many}}}")));
    assert_eq!(mapped["spec"].get("ok"), None);
}

#[test]
fn one_way_rules_leave_the_other_way_alone() {
    Rules::new("{a: string, b: string}", "{b: string}", &["forward: [move: {from: [spec.b, spec.a], to: spec.b}]"])
        .forward("{a: p}", "{b: p}")
        .both("{b: p}", "{b: p}");
    Rules::new("{a: string}", "{b: string}", &["backward: [rename: {spec.a: spec.b}]"])
        .backward("{b: p}", "{a: p}")
        .forward("{a: p}", "{}");
}

#[test]
fn only_rules_that_stay_in_spec_go_without_metadata() {
    for (rule, ignores) in [
        ("move: {from: spec.a, to: spec.b}", true),
        ("move: {from: 'metadata.annotations[a]', to: spec.b}", false),
        ("move: {from: spec.a, to: 'metadata.annotations[a]'}", false),
        ("set: {newer: spec.b, cel: object.metadata.name}", false),
    ] {
        let rules = Rules::new("{a: string}", "{b: string}", &[rule]);
        assert_eq!(rules.plan.ignores_metadata_and_status(), ignores, "{rule}");
    }
}
