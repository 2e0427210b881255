//! Seeded changes to a schema, of the kinds that CRD authors make.

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

/// One change to one field.
pub struct Mutation {
    pub kind: &'static str,
    /// The JSON pointer of the changed node in the schema.
    pub pointer: String,
    pub schema: Value,
}

/// Changes a node, or gives nothing if that kind of change does not apply to it.
type Change = fn(&mut Value, &mut StdRng) -> Option<()>;

const CHANGES: &[(&str, Change)] = &[
    ("describe", |node, _| set(node, "description", json!("Another description."))),
    ("add a field", |node, _| set(node.get_mut("properties")?, "added", json!({"type": "string"}))),
    ("add a required field", |node, _| {
        set(node.get_mut("properties")?, "added", json!({"type": "integer"}))?;
        push(node, "required", json!("added"))
    }),
    ("remove a field", |node, random| {
        let name = field(node, random)?;
        node["properties"].as_object_mut()?.remove(&name);
        node.get_mut("required")
            .and_then(Value::as_array_mut)
            .into_iter()
            .for_each(|all| all.retain(|one| *one != name));
        Some(())
    }),
    ("require a field", |node, random| push(node, "required", json!(field(node, random)?))),
    ("make a field optional", |node, random| remove_one(node, "required", random)),
    ("change a type", |node, random| {
        let kind = *["string", "integer", "number", "boolean"].choose(random)?;
        (node["type"] != kind).then(|| *node = json!({"type": kind}))
    }),
    ("allow a value", |node, _| node.get("enum")?[0].is_string().then(|| push(node, "enum", json!("Added")))?),
    ("forbid a value", |node, random| remove_one(node, "enum", random)),
    ("list the values", |node, _| set(typed(node, "string")?, "enum", json!(["a", "b"]))),
    ("bound a number", |node, random| {
        set(typed(node, "integer")?, ["minimum", "maximum"].choose(random)?, json!([0, 1, 10, 1000].choose(random)?))
    }),
    ("exclude a bound", |node, _| node.get("minimum").is_some().then(|| set(node, "exclusiveMinimum", json!(true)))?),
    ("ask for a multiple", |node, _| set(typed(node, "integer")?, "multipleOf", json!(5))),
    ("bound a text", |node, random| {
        set(typed(node, "string")?, ["minLength", "maxLength"].choose(random)?, json!([1, 3, 63, 300].choose(random)?))
    }),
    ("bound a list", |node, random| {
        set(typed(node, "array")?, ["minItems", "maxItems"].choose(random)?, json!([1, 2, 6, 20].choose(random)?))
    }),
    ("bound a map", |node, random| {
        node.get("additionalProperties")?;
        set(node, ["minProperties", "maxProperties"].choose(random)?, json!(random.random_range(1..5)))
    }),
    ("shift a bound", |node, random| {
        let bound = node.get_mut(["minimum", "maximum", "minLength", "maxLength", "maxItems"].choose(random)?)?;
        *bound = json!((bound.as_i64()? + [-1, 1].choose(random)?).max(0));
        Some(())
    }),
    ("drop a constraint", |node, random| {
        let keywords = ["enum", "minimum", "maximum", "minLength", "minItems", "pattern", "format"];
        node.as_object_mut()?.remove(*keywords.choose(random)?).map(drop)
    }),
    ("set a pattern", |node, random| {
        let patterns = ["^[a-z0-9-]+$", r"^\S*$", "^[^/]*$", "^.{0,400}$"];
        set(typed(node, "string")?, "pattern", json!(patterns.choose(random)?))
    }),
    ("edit a pattern", |node, random| {
        let (old, new) = [("a-z", "a-y"), ("a-z", "a-z_"), ("*", "+"), ("+", "*"), ("$", "")].choose(random)?;
        set(node, "pattern", json!(node["pattern"].as_str()?.replacen(old, new, 1)))
    }),
    ("set a format", |node, random| {
        set(typed(node, "string")?, "format", json!(["uri", "date-time", "hostname", "byte"].choose(random)?))
    }),
    ("set a default", |node, random| {
        let plain = match node["type"].as_str()? {
            "string" => json!("a"),
            "integer" => json!(2),
            "boolean" => json!(true),
            _ => return None,
        };
        set(node, "default", node["enum"].as_array().and_then(|all| all.choose(random)).cloned().unwrap_or(plain))
    }),
    ("remove a default", |node, _| node.as_object_mut()?.remove("default").map(drop)),
    ("allow null", |node, _| set(node, "nullable", json!(true))),
    ("keep unknown fields", |node, _| set(typed(node, "object")?, "x-kubernetes-preserve-unknown-fields", json!(true))),
    ("change a list's type", |node, random| {
        let key = node.get("items")?["required"].as_array().and_then(|names| names.choose(random)).cloned();
        let is_merged = node.as_object_mut()?.remove("x-kubernetes-list-type").is_some_and(|kind| kind != "atomic");
        node.as_object_mut()?.remove("x-kubernetes-list-map-keys");
        match key {
            _ if is_merged => Some(()),
            Some(key) => {
                set(node, "x-kubernetes-list-type", json!("map")).and(push(node, "x-kubernetes-list-map-keys", key))
            }
            None => set(node, "x-kubernetes-list-type", json!("set")),
        }
    }),
    ("add a rule", |node, random| {
        let rules = match node["type"].as_str()? {
            "string" => vec!["self.size() < 40".into(), "!self.startsWith('x-')".into(), "self == oldSelf".into()],
            "integer" => vec!["self != 7".into(), "self % 2 == 0".into(), "self >= oldSelf".into()],
            "array" => vec!["self.size() <= 3".into()],
            _ => {
                let (one, other) = (field(node, random)?, field(node, random)?);
                vec![
                    format!("has(self.{one}) || !has(self.{other})"),
                    format!("!(has(self.{one}) && has(self.{other}))"),
                ]
            }
        };
        push(node, "x-kubernetes-validations", json!({"rule": rules.choose(random)?}))
    }),
    ("make a union by count", |node, _| {
        node.get("properties")?;
        set(node, "minProperties", json!(1)).and(set(node, "maxProperties", json!(1)))
    }),
    ("make a union by oneOf", |node, random| {
        let [one, other] = [field(node, random)?, field(node, random)?];
        (one != other).then(|| set(node, "oneOf", json!([{"required": [one]}, {"required": [other]}])))?
    }),
    ("add a rule that cannot be installed", |node, random| {
        let rules = ["self.all(x, self.all(y, self.exists_one(z, x == z || y == z)))", "self.length() > 0"];
        push(typed(node, "array")?, "x-kubernetes-validations", json!({"rule": rules.choose(random)?}))
    }),
    ("remove a rule", |node, random| remove_one(node, "x-kubernetes-validations", random)),
];

/// Each kind of change is as likely as any other, if the schema has a node for it.
pub fn mutate(schema: &Value, random: &mut StdRng) -> Mutation {
    let mut pointers = Vec::new();
    for top in ["/properties/spec", "/properties/status"] {
        collect_nodes(schema, top.into(), &mut pointers);
    }
    loop {
        let (kind, change) = CHANGES.choose(random).unwrap();
        for _ in 0..200 {
            let pointer = pointers.choose(random).unwrap();
            let original = schema.pointer(pointer).unwrap();
            let mut node = original.clone();
            if change(&mut node, random).is_some() && node != *original {
                let mut schema = schema.clone();
                *schema.pointer_mut(pointer).unwrap() = node;
                return Mutation { kind, pointer: pointer.clone(), schema };
            }
        }
    }
}

/// The schema with the node made mandatory, so that generated objects reach it.
pub fn leading_to(mut schema: Value, pointer: &str) -> Value {
    let (mut node, mut steps) = (&mut schema, pointer.split('/').skip(1));
    while let Some(step) = steps.next() {
        if step == "properties" {
            let name = steps.next().unwrap();
            push(node, "required", json!(name));
            node = &mut node[step][name];
        } else {
            let least = if step == "items" { "minItems" } else { "minProperties" };
            node[least] = json!(node[least].as_u64().unwrap_or(0).max(1));
            node = &mut node[step];
        }
    }
    schema
}

fn collect_nodes(schema: &Value, pointer: String, found: &mut Vec<String>) {
    let Some(node) = schema.pointer(&pointer).filter(|node| node.is_object()) else { return };
    let fields = node["properties"].as_object().into_iter().flatten().map(|(name, _)| format!("properties/{name}"));
    for step in fields.chain(["items".into(), "additionalProperties".into()]) {
        collect_nodes(schema, format!("{pointer}/{step}"), found);
    }
    found.push(pointer);
}

fn typed<'a>(node: &'a mut Value, kind: &str) -> Option<&'a mut Value> {
    (node["type"] == kind).then_some(node)
}

fn field(node: &Value, random: &mut StdRng) -> Option<String> {
    Vec::from_iter(node["properties"].as_object()?.keys()).choose(random).map(|name| name.to_string())
}

fn set(node: &mut Value, key: &str, value: Value) -> Option<()> {
    node.as_object_mut()?.insert(key.into(), value);
    Some(())
}

fn push(node: &mut Value, key: &str, value: Value) -> Option<()> {
    let list = node.as_object_mut()?.entry(key).or_insert(json!([])).as_array_mut()?;
    (!list.contains(&value)).then(|| list.push(value))
}

fn remove_one(node: &mut Value, key: &str, random: &mut StdRng) -> Option<()> {
    let list = node.get_mut(key)?.as_array_mut().filter(|list| !list.is_empty())?;
    list.remove(random.random_range(0..list.len()));
    Some(())
}
