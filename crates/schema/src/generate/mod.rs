//! Random objects of a schema, for testing mappings.

mod text;

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use serde_json::{Map, Value, json};

use crate::{ListType, Schema, Type, Version};

/// How complete a generated object is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// It has every required field, and is valid unless a CEL rule or a `oneOf` defeats several tries.
    Whole,
    /// Required fields may be missing, as in what server-side apply sends for conversion.
    Partial,
}

impl Version {
    /// A random object of this version, named `generated`. The same state of `rng` gives
    /// the same object.
    #[doc(hidden)]
    pub fn generate(&self, rng: &mut StdRng, shape: Shape) -> Value {
        const TRIES: usize = 6;
        let mut object = Value::Null;
        for attempt in 0..TRIES {
            // A smaller object breaks fewer of the rules that generation cannot follow.
            let size = rng.random_range(1..=(96 >> attempt));
            object = self.sketch(&mut Generator { rng, shape }, size);
            if shape == Shape::Partial || self.accepts(&object) {
                break;
            }
        }
        object
    }

    fn sketch(&self, generator: &mut Generator, size: usize) -> Value {
        let mut object = json!({"apiVersion": self.api_version, "kind": self.kind, "metadata": {"name": "generated"}});
        for (name, schema) in &self.schema.properties {
            let chance = match name.as_str() {
                "apiVersion" | "kind" | "metadata" => 0.0,
                _ if generator.shape == Shape::Whole && self.schema.required.contains(name) => 1.0,
                "status" => 0.3,
                _ => 0.95,
            };
            if generator.rng.random_bool(chance) {
                object[name] = generator.value(schema, if name == "status" { size / 3 } else { size });
            }
        }
        for map in ["labels", "annotations"] {
            if generator.rng.random_bool(0.2) {
                object["metadata"][map] = json!({"example.com/team": text::word(generator.rng)});
            }
        }
        object
    }

    /// Whether the API server would take the object, once it had applied the schema's defaults.
    fn accepts(&self, object: &Value) -> bool {
        let mut object = object.clone();
        self.schema.apply_defaults(&mut object);
        #[cfg(feature = "cel")]
        return self.validate(&object).is_empty() && self.validate_rules(&object, None).faults.is_empty();
        #[cfg(not(feature = "cel"))]
        return self.validate(&object).is_empty();
    }
}

impl Schema {
    /// A random value of about `size` nodes.
    #[doc(hidden)]
    pub fn generate(&self, rng: &mut StdRng, size: usize) -> Value {
        Generator { rng, shape: Shape::Whole }.value(self, size)
    }
}

struct Generator<'a> {
    rng: &'a mut StdRng,
    shape: Shape,
}

impl Generator<'_> {
    fn value(&mut self, schema: &Schema, size: usize) -> Value {
        if schema.nullable && self.rng.random_bool(0.1) {
            return Value::Null;
        }
        if let Some(choice) = schema.keywords.get("enum").and_then(|choices| choices.as_array()?.choose(self.rng)) {
            return choice.clone();
        }
        match schema.kind {
            Type::Object => self.object(schema, size),
            Type::Array => self.list(schema, size),
            Type::IntOrString if self.rng.random() => self.integer(schema).into(),
            Type::String | Type::IntOrString => text::generate(self.rng, schema).into(),
            Type::Integer => self.integer(schema).into(),
            Type::Number => {
                let whole = self.integer(schema);
                let room = whole.unsigned_abs() < 1000 && bound(schema, "maximum").is_none_or(|max| whole < max);
                if room && self.rng.random() { json!(whole as f64 + 0.5) } else { whole.into() }
            }
            Type::Boolean => self.rng.random::<bool>().into(),
            Type::Any => self.free_form(2),
        }
    }

    fn object(&mut self, schema: &Schema, size: usize) -> Value {
        let required = |name: &String| schema.required.contains(name);
        let mut optional: Vec<&String> = schema.properties.keys().filter(|name| !required(name)).collect();
        optional.shuffle(self.rng);
        let most = optional.len().min(size.isqrt() * 2);
        optional.truncate(self.rng.random_range(0..=most).max(self.rng.random_range(0..=most)));
        let mut names = optional;
        names.extend(schema.required.iter().filter(|_| self.shape == Shape::Whole || self.rng.random_bool(0.7)));

        // One child gets most of the size, so that some objects reach deep into a large schema.
        let nests =
            |name: &&String| schema.child(name).is_some_and(|child| matches!(child.kind, Type::Object | Type::Array));
        let nested: Vec<&String> = names.iter().copied().filter(nests).collect();
        let favourite = nested.choose(self.rng).copied();
        let mut fields = Map::new();
        for name in names {
            let share = if Some(name) == favourite { size * 3 / 4 } else { size / (2 * nested.len()).max(1) };
            fields.extend(schema.child(name).map(|child| (name.clone(), self.value(child, share))));
        }
        if schema.embedded_resource {
            fields.extend([("apiVersion".into(), "v1".into()), ("kind".into(), "ConfigMap".into())]);
            fields.remove("metadata");
        }
        if schema.additional.is_some() || schema.preserve_unknown {
            for _ in 0..self.count(schema, "minProperties", "maxProperties", size) {
                let key = text::key(self.rng);
                let value = match &schema.additional {
                    Some(entry) => self.value(entry, size / 3),
                    None => self.free_form(2),
                };
                if !schema.properties.contains_key(&key) {
                    fields.insert(key, value);
                }
            }
        }
        Value::Object(fields)
    }

    fn list(&mut self, schema: &Schema, size: usize) -> Value {
        let any = Schema::default();
        let item_schema = schema.items.as_deref().unwrap_or(&any);
        let count = self.count(schema, "minItems", "maxItems", size);
        let mut items: Vec<Value> = Vec::new();
        for _ in 0..count {
            let mut item = self.value(item_schema, size * 3 / (count + 3));
            let repeats = match &schema.list_type {
                ListType::Atomic => false,
                ListType::Set => items.contains(&item),
                ListType::Map(keys) => {
                    for (name, key) in keys.iter().filter_map(|name| Some((name, item_schema.child(name)?))) {
                        if item.is_object() && item.get(name).is_none() {
                            item[name] = self.value(key, 0);
                        }
                    }
                    items.iter().any(|other| keys.iter().all(|name| other[name] == item[name]))
                }
            };
            items.extend((!repeats).then_some(item));
        }
        Value::Array(items)
    }

    fn count(&mut self, schema: &Schema, least: &str, most: &str, size: usize) -> usize {
        const LONGEST: i64 = 64;
        let wish = *[0, 1, 1, 1, 2, 2, 3, 4].choose(self.rng).unwrap_or(&1).min(&(size as i64 + 1));
        wish.min(bound(schema, most).unwrap_or(wish)).max(bound(schema, least).unwrap_or(0)).clamp(0, LONGEST) as usize
    }

    fn integer(&mut self, schema: &Schema) -> i64 {
        let int32 =
            schema.kind == Type::IntOrString || schema.keywords.get("format").is_some_and(|format| format == "int32");
        let (floor, ceiling) = if int32 { (i32::MIN.into(), i32::MAX.into()) } else { (i64::MIN, i64::MAX) };
        let exclusive = |keyword| i64::from(schema.keywords.get(keyword).is_some_and(|flag| flag == true));
        let least = bound(schema, "minimum").map_or(floor, |least| least.saturating_add(exclusive("exclusiveMinimum")));
        let most = bound(schema, "maximum").map_or(ceiling, |most| most.saturating_sub(exclusive("exclusiveMaximum")));
        let wish = match self.rng.random_range(0..16) {
            0 => least,
            1 => most,
            // The first integer that a float cannot hold.
            2 => (1 << 53) + 1,
            3 | 4 => 0,
            _ => least.max(0).saturating_add(self.rng.random_range(0..12)),
        };
        let value = wish.min(most).max(least);
        value - bound(schema, "multipleOf").filter(|step| *step > 0).map_or(0, |step| value % step)
    }

    fn free_form(&mut self, depth: usize) -> Value {
        match self.rng.random_range(0..if depth == 0 { 4 } else { 7 }) {
            0 => self.rng.random::<bool>().into(),
            1 => self.integer(&Schema::default()).into(),
            2 | 3 => text::generate(self.rng, &Schema::default()).into(),
            4 => (0..self.rng.random_range(0..3)).map(|_| self.free_form(depth - 1)).collect(),
            _ => (0..self.rng.random_range(0..3)).map(|_| (text::key(self.rng), self.free_form(depth - 1))).collect(),
        }
    }
}

fn bound(schema: &Schema, keyword: &str) -> Option<i64> {
    let value = schema.keywords.get(keyword)?;
    value.as_i64().or_else(|| value.as_f64().map(|float| float as i64))
}
