//! Seeded changes to a CRD, sound and unsound.

use std::sync::LazyLock;

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use serde_json::{Value, json};

use super::expressions;
use crate::support::yaml;

const RULES: &str = "x-kubernetes-validations";

/// Merge patches, by what they are for.
static PATCHES: LazyLock<Value> = LazyLock::new(|| yaml(include_str!("changes.yaml")));

/// Gives what was changed too.
pub fn change(crd: &Value, random: &mut StdRng) -> (String, Value) {
    let (mut crd, mut nodes) = (crd.clone(), Vec::new());
    let version =
        format!("/spec/versions/{}", random.random_range(0..crd["spec"]["versions"].as_array().unwrap().len()));
    let root = format!("{version}/schema/openAPIV3Schema");
    collect(crd.pointer(&root).unwrap(), root.clone(), &mut nodes);
    let having = |keys: &[&str], random: &mut StdRng| {
        let found =
            nodes.iter().filter(|at| keys.iter().any(|key| crd.pointer(at).unwrap().get(key).is_some())).choose(random);
        found.or(nodes.choose(random)).unwrap().clone()
    };
    let listed =
        |name: &str, random: &mut StdRng| PATCHES[name].as_array().map(|all| all.choose(random).unwrap().clone());
    let (at, patch) = match random.random_range(0..20) {
        0 | 1 => (String::new(), listed("crd", random).unwrap()),
        2 => (version, listed("version", random).unwrap()),
        3 => (root, listed("root", random).unwrap()),
        4..=6 => (having(&[], random), listed("any", random).unwrap()),
        7..=11 => {
            let at = having(&[["type", "type", "items", "additionalProperties"].choose(random).unwrap()], random);
            let patch = listed(crd.pointer(&at).unwrap()["type"].as_str().unwrap_or("any"), random);
            (at, patch.unwrap_or(json!({"default": 1})))
        }
        12 | 13 => {
            let at = having(&["maxItems", "maxLength", "maxProperties", "default", "required"], random);
            let key = crd.pointer(&at).unwrap().as_object().unwrap().keys().choose(random).unwrap();
            (
                at,
                json!({key: if key.starts_with("max") && random.random() { json!(10_u32.pow(random.random_range(1..6))) } else { Value::Null }}),
            )
        }
        14..=16 => {
            let at = having(&[RULES], random);
            let mut rules =
                crd.pointer(&at).unwrap().get(RULES).cloned().unwrap_or(json!([{"rule": "self == oldSelf"}]));
            let index = random.random_range(0..rules.as_array().unwrap().len());
            let patch = if random.random() {
                listed("rule", random).unwrap()
            } else {
                json!({"rule": edited(rules[index]["rule"].as_str().unwrap(), random)})
            };
            json_patch::merge(&mut rules[index], &patch);
            (at, json!({RULES: rules}))
        }
        _ => {
            let at = having(&["properties"], random);
            let rule = expressions::about(crd.pointer(&at).unwrap(), random);
            (at, json!({RULES: [{"rule": rule}]}))
        }
    };
    json_patch::merge(crd.pointer_mut(&at).unwrap(), &patch);
    (format!("{}{}: {:.600}", crd["spec"]["names"]["kind"], at.replace("/properties", ""), patch.to_string()), crd)
}

/// With one word or sign in another's place.
fn edited(rule: &str, random: &mut StdRng) -> String {
    let swaps = "==:< ==:!= ==:+ &&:|| self:oldSelf has(:size( .all(:.exists( .all(:.map( .exists_one(:.exists( .exists(:.existsOne( \
                 '':0 true:1 .size():.size 1:1.0 1:1u .:.? __namespace__:namespace .matches(:.contains( (:(( name:nmae";
    let places = swaps
        .split(' ')
        .filter_map(|swap| swap.split_once(':'))
        .flat_map(|(old, new)| rule.match_indices(old).map(move |(at, _)| (at, old, new)));
    places
        .choose(random)
        .map_or(rule.into(), |(at, old, new)| format!("{}{new}{}", &rule[..at], &rule[at + old.len()..]))
}

fn collect(schema: &Value, at: String, nodes: &mut Vec<String>) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        collect(property, format!("{at}/properties/{}", name.replace('/', "~1")), nodes);
    }
    for key in ["items", "additionalProperties"].into_iter().filter(|key| schema[key].is_object()) {
        collect(&schema[key], format!("{at}/{key}"), nodes);
    }
    nodes.push(at);
}

/// They are most of a CRD's bytes, and of the time that the API server takes for it.
pub fn drop_descriptions(part: &mut Value) {
    match part {
        Value::Object(fields) => {
            fields.retain(|key, field| key != "description" || !field.is_string());
            fields.values_mut().for_each(drop_descriptions);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_descriptions),
        _ => {}
    }
}
