use super::{crd, file, load};

const OLDER: &str = "{message: string, size: integer, mode: rsa|ecdsa, ports: [{port: integer}], both: string}";
const NEWER: &str =
    "{greeting: {text: string}, size: integer, mode: RSA|ECDSA, ports: [{port: integer}], both: string}";

#[test]
fn a_misspelt_field_gets_its_line_and_the_nearest_name() {
    let text = file(&["move:\n          from: spec.message\n          to: spec.greting.text"]);
    let mistake = load(&text, &crd(OLDER, NEWER)).err().unwrap();
    assert_eq!((mistake.file(), mistake.line()), ("rules.yaml", Some(7)));
    assert_eq!(mistake.message(), "`spec` in v2 has no field `greting`");
    assert_eq!(mistake.help(), Some("did you mean `greeting`?"));
    assert!(mistake.to_string().contains("to: spec.greting.text"), "{mistake}");
}

#[test]
fn each_mistake_in_a_rule_is_explained() {
    let crd = crd(OLDER, NEWER);
    for (rule, expected) in [
        ("mvoe: {from: spec.message, to: spec.both}", "did you mean `move`?"),
        ("move: {form: spec.message, to: spec.both}", "did you mean `from`?"),
        ("move: {from: spec.message}", "`to` is missing"),
        ("move: {from: spec..message, to: spec.both}", "a field name is missing"),
        ("move: {from: spec.size, to: spec.greeting.text}", "add `cast`"),
        ("move: {from: spec.message, to: spec.both}", "`from: [spec.message, spec.both]`"),
        ("move: {from: spec.mode, to: spec.mode, values: {rsa: RSA, ecdas: ECDSA}}", "did you mean `ecdsa`?"),
        ("move: {from: spec.mode, to: spec.mode, values: {rsa: RSA, ecdsa: RSA}}", "write the table as a list"),
        ("move: {from: spec.both, to: spec.both, values: {a: true}}", "put it in quotes"),
        ("move: {from: spec.size, to: spec.size, cast: duration}", "does not fit this cast"),
        ("move: {from: spec.ports, to: spec.ports, cast: json, split: ','}", "cannot be used together"),
        ("move: {from: spec.ports, to: spec.ports, keyBy: port}", "needs a list and a map"),
        ("move: {from: spec.ports.port, to: spec.size}", "name its items with `[*]`"),
        ("move: {from: 'spec.ports[*].port', to: spec.size}", "the same number of `[*]`"),
        ("move: {from: 'spec.ports[port=http].port', to: spec.size}", "cannot be \"http\""),
        ("move: {from: spec.message, to: metadata.name}", "rules cannot change `metadata.name`"),
        ("move: {from: spec.message, to: 'metadata.annotations[a b]'}", "is not valid"),
        ("move: {from: $.spec.message, to: spec.greeting.text}", "only a condition"),
        ("{within: spec.ports, rules: [drop: {older: port}]}", "is a list"),
        ("set: {newer: spec.greeting, value: {txet: a}}", "did you mean `text`?"),
        ("set: {newer: spec.both, cel: 'self.spec.mesage + \"self.x\"'}", "did you mean `message`?"),
        ("set: {newer: spec.both, cel: oldSelf.spec.both}", "`oldSelf` cannot be used here"),
        ("set: {newer: spec.both, cel: '1 +'}", "not usable CEL"),
        ("split: {from: spec.size, to: [spec.both, spec.mode], separator: a}", "not a string"),
        ("{when: {older: {has: spec.message}}, rules: []}", "each version needs its own condition"),
        ("{when: {has: spec.message}, rules: []}", "in v2 has no field `message`"),
        ("choose: [{otherwise: []}, {when: true}]", "must be the last case"),
        ("use: missing", "there is no group `missing`"),
    ] {
        let mistake = load(&file(&[rule]), &crd).err().unwrap_or_else(|| panic!("accepted: {rule}"));
        let said = format!("{} {}", mistake.message(), mistake.help().unwrap_or_default());
        assert!(said.contains(expected), "{rule}\n{mistake}");
        assert_eq!(mistake.line(), Some(5), "{rule}");
    }
}

#[test]
fn a_field_that_cannot_be_copied_needs_a_rule() {
    let crd = crd("{all: [{a: string, b: string}]}", "{all: [{a: integer, b: boolean}]}");
    let message = |rules| load(&file(rules), &crd).err().unwrap().message().to_owned();
    assert_eq!(message(&[]), "`spec.all[*].a` in v1 is a string, but `spec.all[*].a` in v2 is an integer");
    assert!(
        message(&["move: {from: 'spec.all[*].a', to: 'spec.all[*].a', cast: integer}"]).starts_with("`spec.all[*].b`")
    );
}

#[test]
fn each_mistake_in_a_file_is_explained() {
    let crd = crd(OLDER, NEWER);
    let doubling: String = (0..20).map(|level| format!("  g{level}: [use: g{0}, use: g{0}]\n", level + 1)).collect();
    for (text, expected) in [
        ("", "holds no rules"),
        ("conversion: []", "did you mean `conversions`?"),
        ("name: thing.example.com", "did you mean `things.example.com`?"),
        ("apiVersion: v1\nkind: Pod", "not a rules file"),
        ("conversions: [{from: v1, to: v3}]", "it has v1, v2"),
        ("conversions: [{from: v1, to: v2}, {from: v2, to: v1}]", "already a way from v2 to v1"),
        ("conversions: []\n---\nconversions: []", "already rules for things.example.com"),
        ("groups: {a: [use: b], b: [use: a]}", "uses itself"),
        (&format!("groups:\n{doubling}  g20: []"), "more than 10000 rules"),
        ("defaults: {v2: [{field: spec.size, value: large}]}", "is an integer"),
        ("validations: {v2: [{field: spec, rule: self.sise > 1}]}", "did you mean `size`?"),
    ] {
        let mistake = load(text, &crd).err().unwrap_or_else(|| panic!("accepted: {text}"));
        assert!(mistake.to_string().contains(expected), "{text}\n{mistake}");
    }
}

#[test]
fn a_version_outside_the_chain_is_named() {
    let mut manifest = crd(OLDER, OLDER).manifest;
    let mut third = manifest["spec"]["versions"][0].clone();
    third["name"] = "v3".into();
    manifest["spec"]["versions"].as_array_mut().unwrap().push(third);
    let mistake = load(&file(&[]), &crdhook_schema::Crd::new(manifest).unwrap()).err().unwrap();
    assert_eq!(mistake.message(), "no conversion leads from v2 to v3");
}
