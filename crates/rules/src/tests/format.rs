//! The JSON Schema and the parser must accept the same files.

use std::sync::LazyLock;

use crdhook_manifest::File;
use serde_json::{Value, json};

use super::yaml;
use crate::plan::Form;
use crate::syntax;

pub(super) static SCHEMA: LazyLock<jsonschema::Validator> =
    LazyLock::new(|| jsonschema::draft7::new(&serde_json::from_str(crate::SCHEMA).unwrap()).unwrap());

/// Uses every key of the format.
const EVERYTHING: &str = "
$schema: a
name: a
crd: a
groups: {g: [drop: {older: [a, b]}]}
conversions:
  - from: v1
    to: v2
    omitZero: true
    predecessor: {older: a, newer: b}
    unsaved: {older: a, newer: [b]}
    rules:
      - move: {from: [a, b], to: c, fields: [d], omitEmpty: true, values: {a: b}, otherwise: drop}
      - move: {from: a, to: b, values: [{from: a, to: b}], otherwise: {from: a, to: b}}
      - move: {from: a, to: b, cast: {from: seconds, to: duration, round: up}, rules: []}
      - move: {from: a, to: b, cast: json, where: {older: true, newer: {has: a}}}
      - move: {from: a, to: b, split: a}
      - move: {from: a, to: b, join: a}
      - move: {from: a, to: b, keyBy: {key: a, value: b}, each: []}
      - move: {from: a, to: b, cel: {forward: self, backward: self}}
      - rename: {a: b}
      - split: {from: a, to: [b, c], separator: a, placeholder: a, optional: first, rest: last}
      - join: {from: [a, b], to: c, separator: a}
      - set: {older: a, value: 1}
      - fill: {newer: a, cel: self}
      - drop: {newer: a}
      - {within: a, rules: []}
      - {when: {older: {has: a}, newer: [{lacks: a}, {not: {cel: self}}]}, rules: []}
      - choose: [{when: {any: [{field: a, is: 1}, {field: a, in: [1]}]}, rules: []}, {otherwise: []}]
      - forward: []
      - backward: [use: g]
defaults: {v1: [{field: a, value: 1, when: true}, {field: a, cel: self}]}
validations: {v1: [{field: a, rule: self, message: a, messageExpression: self, warn: true, onDelete: false}]}
";

/// The value with one change: a key removed or added, or a value of another type.
fn variants(value: &Value) -> Vec<Value> {
    let mut all = vec![json!(7), json!(null), json!(true), json!([]), json!({}), json!("")];
    let mut with = |change: &dyn Fn(&mut Value)| {
        let mut copy = value.clone();
        change(&mut copy);
        all.push(copy);
    };
    for (key, field) in value.as_object().into_iter().flatten() {
        with(&|copy| _ = copy.as_object_mut().unwrap().remove(key));
        with(&|copy| copy["unknown"] = json!(7));
        variants(field).iter().for_each(|variant| with(&|copy| copy[key] = variant.clone()));
    }
    for item in value.as_array().into_iter().flatten() {
        variants(item).iter().for_each(|variant| with(&|copy| *copy = json!([variant])));
    }
    all
}

fn parse(document: &Value) -> Result<(), String> {
    let file = File::parse("rules.json", document.to_string()).unwrap();
    syntax::parse(&file).map(drop).map_err(|mistake| mistake.in_file(&file).message().to_owned())
}

#[test]
fn the_schema_and_the_parser_agree() {
    let everything = yaml(EVERYTHING);
    assert_eq!((parse(&everything), SCHEMA.is_valid(&everything)), (Ok(()), true));
    let sections = everything.as_object().unwrap().iter();
    let documents: Vec<Value> = sections
        .flat_map(|(key, section)| {
            variants(section).into_iter().map(move |variant| json!({"groups": {"g": []}, key: variant}))
        })
        .collect();
    assert!(documents.len() > 1000);
    for document in documents {
        let parsed = parse(&document);
        assert_eq!(parsed.is_ok(), SCHEMA.is_valid(&document), "{document}: the parser says {parsed:?}");
    }
}

#[test]
fn the_schema_lists_every_cast() {
    let schema: Value = serde_json::from_str(crate::SCHEMA).unwrap();
    assert_eq!(schema["definitions"]["form"]["enum"], Form::NAMES.iter().map(|(name, _)| *name).collect::<Value>());
}
