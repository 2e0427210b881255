//! Making values and whole objects from a schema: random ones, or the plainest that it allows.
//!
//! They follow its types and bounds. A CEL rule or a `oneOf` may still refuse one.

pub mod matching;
mod plain;
mod random;
mod text;

use std::cell::RefCell;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};

pub use self::plain::number;
use crate::lists::item_segment;
use crate::write::Write;
use crate::{ListType, Schema, Segment, Type, Version};

/// No plain value has more items or entries in one place.
pub const MAX_ITEMS: usize = 5_000;

/// How complete a random object is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    /// It has every required field, and is valid unless a CEL rule or a `oneOf` defeats several tries.
    #[default]
    Whole,
    /// Required fields may be missing, as in what server-side apply sends for conversion.
    Partial,
}

/// The default one makes the plainest choice each time: few fields, and small values that are not zero or empty, since
/// a reader of an example takes those for unset.
#[derive(Default)]
pub struct Generator<'r> {
    rng: Option<RefCell<&'r mut StdRng>>,
    shape: Shape,
    texts: plain::Texts,
}

/// A random object of this version, named `generated`. The same state of `rng` gives the same object.
pub fn random_object(version: &Version, rng: &mut StdRng, shape: Shape) -> Value {
    const TRIES: usize = 6;
    let mut object = Value::Null;
    for attempt in 0..TRIES {
        // A smaller object breaks fewer of the rules that generation cannot follow.
        let size = rng.random_range(1..=(96 >> attempt));
        object = Generator::random(rng, shape).whole_object(version, size);
        if shape == Shape::Partial || Write::new(version, None).try_out(&object).1.content_faults().next().is_none() {
            break;
        }
    }
    object
}

/// A random value of about `size` nodes.
pub fn random_value(schema: &Schema, rng: &mut StdRng, size: usize) -> Value {
    Generator::random(rng, Shape::Whole).value(schema, size)
}

/// A small random value that depends only on the seed.
pub fn seeded_value(schema: &Schema, seed: u64) -> Value {
    random_value(schema, &mut StdRng::seed_from_u64(seed), 12)
}

impl<'r> Generator<'r> {
    pub fn random(rng: &'r mut StdRng, shape: Shape) -> Self {
        Self { rng: Some(rng.into()), shape, ..Self::default() }
    }

    /// A whole object named `example` that reaches the path, and has this value there, or none.
    pub fn object_with(&self, version: &Version, path: &[Segment], value: Option<Value>) -> Value {
        let mut object = self.around(&version.schema, path, value).filter(Value::is_object).unwrap_or(json!({}));
        (object["apiVersion"], object["kind"]) = (json!(version.api_version), json!(version.kind));
        if object["metadata"]["name"].is_null() {
            object["metadata"] = json!({"name": "example"});
        }
        object
    }

    /// A value with as little in it as the schema allows.
    pub fn smallest(&self, schema: &Schema) -> Value {
        self.value(schema, 0)
    }

    /// An object with the required fields, and more until there are `count`.
    pub fn object_of(&self, schema: &Schema, count: usize) -> Value {
        self.object(schema, 0, count)
    }

    fn around(&self, schema: &Schema, path: &[Segment], value: Option<Value>) -> Option<Value> {
        let Some((step, rest)) = path.split_first() else { return value };
        let (own, inner) =
            (self.smallest(schema), self.around(schema.step(step).unwrap_or(&Schema::default()), rest, value));
        if step.name().is_none() {
            return Some(inner.into_iter().chain(own.as_array().into_iter().flatten().skip(1).cloned()).collect());
        }
        let mut object = if own.is_object() { own } else { json!({}) };
        crate::path::set(&mut object, &path[..1], inner);
        self.keep_count(schema, &mut object, step.name()?);
        Some(object)
    }

    /// In a union by `minProperties` and `maxProperties`, the member that was set or removed trades places with another.
    fn keep_count(&self, schema: &Schema, object: &mut Value, changed: &str) {
        let (Some(fields), Some(least)) = (object.as_object_mut(), schema.count("minProperties")) else { return };
        let is_spare = |name: &&String| *name != changed && !schema.required.contains(name);
        if fields.len() > least
            && let Some(spare) = fields.keys().find(is_spare).cloned()
        {
            fields.remove(&spare);
        } else if fields.len() < least {
            let others = self.object_of(schema, least + 1);
            let absent = others
                .as_object()
                .into_iter()
                .flatten()
                .find(|(name, _)| is_spare(name) && !fields.contains_key(*name));
            fields.extend(absent.map(|(name, value)| (name.clone(), value.clone())));
        }
    }

    fn whole_object(&self, version: &Version, size: usize) -> Value {
        let mut object =
            json!({"apiVersion": version.api_version, "kind": version.kind, "metadata": {"name": "generated"}});
        for (name, schema) in &version.schema.properties {
            let chance = match name.as_str() {
                "apiVersion" | "kind" | "metadata" => 0.0,
                _ if self.shape == Shape::Whole && version.schema.requires(name) => 1.0,
                "status" => 0.3,
                _ => 0.95,
            };
            if self.happens(chance) {
                object[name] = self.value(schema, if name == "status" { size / 3 } else { size });
            }
        }
        for map in ["labels", "annotations"].into_iter().filter(|_| self.happens(0.2)) {
            object["metadata"][map] = json!({"example.com/team": self.draw(text::word)});
        }
        object
    }

    fn value(&self, schema: &Schema, size: usize) -> Value {
        if schema.nullable && self.happens(0.1) {
            return Value::Null;
        }
        let first = |choices: &'_ Vec<Value>| choices.iter().find(|choice| !choice.is_null()).cloned();
        let choose =
            |choices: &Vec<Value>| self.draw(|rng| choices.choose(rng).cloned()).unwrap_or_else(|| first(choices));
        schema.choices().and_then(choose).unwrap_or_else(|| match schema.kind {
            Type::Object => self.object(schema, size, schema.count("minProperties").unwrap_or(0)),
            Type::Array => self.list(schema, size),
            _ => self.draw(|rng| random::scalar(rng, schema)).unwrap_or_else(|| self.plain_scalar(schema)),
        })
    }

    fn object(&self, schema: &Schema, size: usize, least: usize) -> Value {
        let value = |name: &str, size| schema.child(name).map_or(json!("a"), |child| self.value(child, size));
        let names = self.draw(|rng| random::properties(rng, schema, size, self.shape));
        let names = names.unwrap_or_else(|| schema.required.iter().map(|name| (name, 0)).collect());
        let mut fields = Map::from_iter(names.into_iter().map(|(name, size)| (name.clone(), value(name, size))));
        if schema.embedded_resource {
            fields.extend([("apiVersion".into(), "v1".into()), ("kind".into(), "ConfigMap".into())]);
            fields.retain(|name, _| name != "metadata" || schema.requires(name));
        }
        let (is_open, any) = (schema.additional.is_some() || schema.preserve_unknown, Schema::default());
        let entries =
            is_open.then(|| self.draw(|rng| random::count(rng, schema, "minProperties", "maxProperties", size)));
        for key in (0..entries.flatten().unwrap_or(0)).filter_map(|_| self.draw(text::key)) {
            let entry = self.value(schema.additional.as_deref().unwrap_or(&any), size / 3);
            fields.extend((!schema.properties.contains_key(&key)).then_some((key, entry)));
        }
        let keys = (0..MAX_ITEMS).take_while(|_| is_open).map(|index| format!("k{index}"));
        let mut names = schema.properties.keys().cloned().chain(keys);
        while let Some(name) = (fields.len() < least).then(|| names.next()).flatten() {
            fields.entry(&name).or_insert_with(|| value(&name, 0));
        }
        fields.into()
    }

    fn list(&self, schema: &Schema, size: usize) -> Value {
        let any = Schema::default();
        let item_schema = schema.items.as_deref().unwrap_or(&any);
        let Some(count) = self.draw(|rng| random::count(rng, schema, "minItems", "maxItems", size)) else {
            return self.distinct_items(schema, &self.smallest(item_schema), schema.count("minItems").unwrap_or(0));
        };
        let mut items: Vec<Value> = Vec::new();
        for _ in 0..count {
            let mut item = self.value(item_schema, size * 3 / (count + 3));
            if let (ListType::Map(keys), Some(fields)) = (&schema.list_type, item.as_object_mut()) {
                for (name, key) in keys.iter().filter_map(|name| Some((name, item_schema.child(name)?))) {
                    fields.entry(name).or_insert_with(|| self.value(key, 0));
                }
            }
            let is_same = |other: &Value| item_segment(schema, other) == item_segment(schema, &item);
            if schema.list_type == ListType::Atomic || !items.iter().any(is_same) {
                items.push(item);
            }
        }
        items.into()
    }

    /// `None` if this generator is not a random one.
    fn draw<T>(&self, choice: impl FnOnce(&mut StdRng) -> T) -> Option<T> {
        self.rng.as_ref().map(|rng| choice(&mut rng.borrow_mut()))
    }

    fn happens(&self, chance: f64) -> bool {
        self.draw(|rng| rng.random_bool(chance)) == Some(true)
    }
}
