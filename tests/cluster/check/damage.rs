//! Small random changes to an object, of the sorts that people make by mistake and on purpose.

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

/// Changes one value. `donors` supply values that are right for a field of the same name.
pub fn damage(object: &mut Value, donors: &[Value], random: &mut StdRng) {
    if random.random_ratio(1, 12) {
        let (field, value) = odd_metadata(random);
        object["metadata"][field] = value;
        return;
    }
    // These say where the request goes.
    let fixed = ["/apiVersion", "/kind", "/metadata", "/metadata/name", "/metadata/namespace"];
    let places: Vec<String> =
        pointers(object, "").into_iter().filter(|place| !fixed.contains(&place.as_str())).collect();
    let Some(place) = places.choose(random) else { return };
    let (parent, name) = place.rsplit_once('/').unwrap();
    let old = object.pointer(place).unwrap().clone();
    let odd_values = [
        json!(true),
        json!(0),
        json!(1.5),
        json!(""),
        json!("text"),
        json!([]),
        json!({}),
        json!(["a"]),
        json!({"a": 1}),
    ];
    let choice = random.random_range(0..10);
    let new = match choice {
        0 | 1 => {
            match (choice, object.pointer_mut(parent).unwrap()) {
                (0, Value::Object(fields)) => fields.retain(|other, _| other != name),
                (0, Value::Array(items)) => _ = items.remove(name.parse().unwrap()),
                (_, Value::Array(items)) => items.push(old),
                (_, fields) => fields[format!("{name}s")] = old,
            }
            return;
        }
        2 => Value::Null,
        3 => odd_values.choose(random).unwrap().clone(),
        4..=6 => {
            let donor = donors.choose(random).unwrap();
            let namesakes: Vec<String> =
                pointers(donor, "").into_iter().filter(|at| at.ends_with(&format!("/{name}"))).collect();
            namesakes.choose(random).map_or_else(|| nudged(old, random), |at| donor.pointer(at).unwrap().clone())
        }
        _ => nudged(old, random),
    };
    *object.pointer_mut(place).unwrap() = new;
}

/// A value of the same type.
fn nudged(value: Value, random: &mut StdRng) -> Value {
    match value {
        Value::Bool(flag) => (!flag).into(),
        Value::Number(number) => {
            let near = number.as_i64().unwrap_or(1);
            let edges = [near.saturating_add(1), near.saturating_sub(1), 0, -1, 11, 101, 65_536, 1 << 31, i64::MAX];
            (*edges.choose(random).unwrap()).into()
        }
        Value::String(text) => {
            let endings = ["a", "-", "/", " ", ".", "*", "é", "0", "/../", &"a".repeat(64), &"a".repeat(260)];
            let longer = format!("{text}{}", endings.choose(random).unwrap());
            let variants = [longer.clone(), longer, text.to_uppercase(), text.chars().skip(1).collect(), String::new()];
            variants.choose(random).unwrap().clone().into()
        }
        Value::Array(items) if random.random_ratio(1, 4) => items.iter().cycle().take(17).cloned().collect(),
        Value::Array(items) => items.into_iter().rev().collect(),
        other => other,
    }
}

fn odd_metadata(random: &mut StdRng) -> (&'static str, Value) {
    let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "1", "controller": true});
    let mut other_owner = owner.clone();
    other_owner["uid"] = "2".into();
    let choices = [
        ("labels", json!({"a b": "c"})),
        ("labels", json!({"a": "-"})),
        ("labels", json!({"a": 1})),
        ("labels", json!({"example.com/a": null})),
        ("labels", json!({})),
        ("lables", json!({"a": "b"})),
        ("annotations", json!({"Example.com/A": "any text"})),
        ("annotations", json!({"a/b/c": ""})),
        ("annotations", json!(["a"])),
        ("finalizers", json!(["orphan", "foregroundDeletion"])),
        ("finalizers", json!(["a b"])),
        ("finalizers", json!(["unqualified"])),
        ("generateName", json!("Prefix-")),
        ("generation", json!(-1)),
        ("creationTimestamp", json!(null)),
        ("creationTimestamp", json!("yesterday")),
        ("ownerReferences", json!([owner])),
        ("ownerReferences", json!([owner, owner])),
        ("ownerReferences", json!([owner, other_owner])),
        ("ownerReferences", json!([{"kind": "Pod"}])),
    ];
    choices.choose(random).unwrap().clone()
}

/// The JSON pointers of everything inside a value.
fn pointers(value: &Value, at: &str) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (name.replace('~', "~0").replace('/', "~1"), field)).collect()
        }
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        _ => Vec::new(),
    };
    let with_descendants = |(name, child): (String, &Value)| {
        let at = format!("{at}/{name}");
        pointers(child, &at).into_iter().chain([at])
    };
    children.into_iter().flat_map(with_descendants).collect()
}
