//! Small values of a schema. They follow its types and bounds; `search` sees to CEL rules and `oneOf`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::RangeInclusive;

use crdhook_schema::{FieldPath, ListType, Schema, Segment, Type, Version, format};
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Map, Value, json};

use super::texts::{self, Search};

/// No example has more items or entries in one place.
pub(super) const MAX_ITEMS: usize = 5_000;

#[derive(Default)]
pub(super) struct Samples {
    /// By pattern and lengths. Large CRDs repeat a few patterns many times.
    texts: RefCell<HashMap<(String, RangeInclusive<usize>), Search>>,
}

impl Samples {
    /// A whole object with the required fields, and with the value, or none, at the path.
    pub fn object_with(&self, version: &Version, path: &FieldPath, value: Option<Value>) -> Value {
        let mut object = self.around(&version.schema, path.segments(), value).unwrap_or_default();
        if !object.is_object() {
            object = json!({});
        }
        (object["apiVersion"], object["kind"]) = (json!(version.api_version), json!(version.kind));
        if !object["metadata"].is_object() || object["metadata"]["name"].is_null() {
            object["metadata"] = json!({"name": "example"});
        }
        object
    }

    fn around(&self, schema: &Schema, path: &[Segment], value: Option<Value>) -> Option<Value> {
        let Some((step, rest)) = path.split_first() else { return value };
        let (own, any) = (self.smallest(schema), Schema::default());
        Some(match step {
            Segment::Field(name) | Segment::Key(name) => {
                let mut fields = own.as_object().cloned().unwrap_or_default();
                match self.around(schema.child(name).unwrap_or(&any), rest, value) {
                    Some(child) => fields.insert(name.to_string(), child),
                    None => fields.remove(name.as_ref()),
                };
                fields.into()
            }
            _ => {
                let first = self.around(schema.items.as_deref().unwrap_or(&any), rest, value);
                first.into_iter().chain(own.as_array().into_iter().flatten().skip(1).cloned()).collect()
            }
        })
    }

    /// Not zero or empty where it can be helped, since a reader of an example takes such a value for unset.
    pub fn smallest(&self, schema: &Schema) -> Value {
        if let Some(first) = allowed(schema).into_iter().flatten().find(|value| !value.is_null()) {
            return first.clone();
        }
        match schema.kind {
            Type::Object => self.object(schema, count(schema, "minProperties").unwrap_or(0)),
            Type::Array => {
                let item = schema.items.as_deref().map_or(json!("a"), |item| self.smallest(item));
                self.distinct_items(schema, &item, count(schema, "minItems").unwrap_or(0))
            }
            Type::String => self.text(schema),
            Type::Integer | Type::Number | Type::IntOrString => {
                let near = |keyword, step: f64| bound(schema, keyword).into_iter().flat_map(move |at| [at, at + step]);
                let all = [1.0].into_iter().chain(near("multipleOf", 0.0)).chain(near("minimum", 1.0));
                let mut all = all.chain(near("maximum", -1.0));
                all.find(|&number| is_in_range(schema, number)).map_or_else(|| generated(schema, 0), number)
            }
            Type::Boolean => true.into(),
            Type::Any => self.object(schema, 0),
        }
    }

    /// With the required fields, and more until there are `size`.
    pub fn object(&self, schema: &Schema, size: usize) -> Value {
        let mut fields = Map::new();
        if schema.embedded_resource {
            fields.extend([("apiVersion".into(), "v1".into()), ("kind".into(), "ConfigMap".into())]);
        }
        let value = |name: &str| schema.child(name).map_or(json!("a"), |child| self.smallest(child));
        for name in &schema.required {
            fields.entry(name).or_insert_with(|| value(name));
        }
        let is_open = schema.additional.is_some() || schema.preserve_unknown;
        let keys = (0..MAX_ITEMS).take_while(|_| is_open).map(|index| format!("k{index}"));
        for name in schema.properties.keys().cloned().chain(keys) {
            if fields.len() >= size {
                break;
            }
            fields.entry(&name).or_insert_with(|| value(&name));
        }
        fields.into()
    }

    fn text(&self, schema: &Schema) -> Value {
        let keyword = |name| schema.keywords.get(name).and_then(Value::as_str);
        if keyword("format").is_some_and(|name| format::checker(name).is_some()) {
            return generated(schema, 0);
        }
        let (least, most) = lengths(schema).into_inner();
        let key = (keyword("pattern").unwrap_or_default().to_owned(), least.max(1).min(most)..=most);
        let mut known = self.texts.borrow_mut();
        match known.entry(key).or_insert_with_key(|(_, lengths)| texts::find(keyword("pattern"), None, lengths.clone()))
        {
            Search::Found(text) => text.as_str().into(),
            _ => generated(schema, 0),
        }
    }

    /// A list of items like this one, which differ as far as their schema has values for that.
    pub fn distinct_items(&self, list: &Schema, item: &Value, size: usize) -> Value {
        let size = size.min(MAX_ITEMS);
        let (Some(schema), 2..) = (list.items.as_deref(), size) else { return vec![item.clone(); size].into() };
        let Value::Object(fields) = item else {
            return self.several(schema, size).into_iter().cycle().take(size).collect();
        };
        let is_free = |name: &&String| {
            schema
                .child(name)
                .is_some_and(|child| matches!(child.kind, Type::String | Type::Integer) && allowed(child).is_none())
        };
        let mut varied: Vec<&String> = fields.keys().filter(is_free).collect();
        match &list.list_type {
            ListType::Map(keys) => varied.extend(keys),
            _ if varied.is_empty() => varied.extend(schema.properties.keys().find(is_free)),
            _ => {}
        }
        let mut items = vec![item.clone(); size];
        for (name, child) in varied.into_iter().filter_map(|name| Some((name, schema.child(name)?))) {
            items
                .iter_mut()
                .zip(self.several(child, size).into_iter().cycle())
                .for_each(|(item, value)| item[name] = value);
        }
        items.into()
    }

    /// Up to that many different values.
    pub fn several(&self, schema: &Schema, size: usize) -> Vec<Value> {
        if let Some(values) = allowed(schema) {
            return values.iter().filter(|value| !value.is_null()).take(size).cloned().collect();
        }
        let first = self.smallest(schema);
        let is_free_text = ["pattern", "format"].iter().all(|keyword| !schema.keywords.contains_key(*keyword));
        let next = |index: usize| match (&first, first.as_f64()) {
            (Value::String(text), _) if is_free_text => {
                Some(format!("{text}{index}")).filter(|text| lengths(schema).contains(&text.len())).map(Value::from)
            }
            (_, Some(start)) => Some(start + index as f64).filter(|&next| is_in_range(schema, next)).map(number),
            _ => None,
        };
        let mut values = vec![first.clone()];
        for index in 1..size * 4 {
            if values.len() >= size {
                break;
            }
            let value = next(index).unwrap_or_else(|| generated(schema, index as u64));
            if !values.contains(&value) {
                values.push(value);
            }
        }
        values
    }
}

pub(super) fn generated(schema: &Schema, seed: u64) -> Value {
    schema.generate(&mut StdRng::seed_from_u64(seed), 12)
}

pub(super) fn allowed(schema: &Schema) -> Option<&Vec<Value>> {
    schema.keywords.get("enum")?.as_array().filter(|values| !values.is_empty())
}

pub(super) fn bound(schema: &Schema, keyword: &str) -> Option<f64> {
    schema.keywords.get(keyword)?.as_f64()
}

pub(super) fn count(schema: &Schema, keyword: &str) -> Option<usize> {
    schema.keywords.get(keyword)?.as_u64()?.try_into().ok()
}

pub(super) fn flag(schema: &Schema, keyword: &str) -> bool {
    schema.keywords.get(keyword).is_some_and(|flag| flag == true)
}

pub(super) fn lengths(schema: &Schema) -> RangeInclusive<usize> {
    count(schema, "minLength").unwrap_or(0)..=count(schema, "maxLength").unwrap_or(usize::MAX)
}

/// Whole numbers are written as such.
pub(super) fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 9e18 { (value as i64).into() } else { value.into() }
}

fn is_in_range(schema: &Schema, value: f64) -> bool {
    bound(schema, "minimum").is_none_or(|least| value > least || (value == least && !flag(schema, "exclusiveMinimum")))
        && bound(schema, "maximum")
            .is_none_or(|most| value < most || (value == most && !flag(schema, "exclusiveMaximum")))
        && bound(schema, "multipleOf").is_none_or(|step| (value / step).fract() == 0.0)
        && (schema.kind == Type::Number || value.fract() == 0.0)
}
