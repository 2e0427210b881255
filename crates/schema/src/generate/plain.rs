//! The plainest values of a schema, and further ones that differ from them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::RangeInclusive;

use serde_json::Value;

use super::matching::{self, Search};
use super::{Generator, MAX_ITEMS, seeded_value};
use crate::{ListType, Schema, Type, format};

/// The texts that have been found, by pattern and lengths. Large CRDs repeat a few patterns many times.
pub(super) type Texts = RefCell<HashMap<(String, RangeInclusive<usize>), Search>>;

impl Generator<'_> {
    pub(super) fn plain_scalar(&self, schema: &Schema) -> Value {
        match schema.kind {
            Type::String => self.text(schema),
            Type::Integer | Type::Number | Type::IntOrString => {
                let near = |keyword, step: f64| schema.bound(keyword).into_iter().flat_map(move |at| [at, at + step]);
                let all = [1.0].into_iter().chain(near("multipleOf", 0.0)).chain(near("minimum", 1.0));
                let mut all = all.chain(near("maximum", -1.0));
                all.find(|&number| is_in_range(schema, number)).map_or_else(|| seeded_value(schema, 0), number)
            }
            Type::Boolean => true.into(),
            Type::Object | Type::Array | Type::Any => self.object_of(schema, 0),
        }
    }

    fn text(&self, schema: &Schema) -> Value {
        if schema.text("format").is_some_and(|name| format::checker(name).is_some()) {
            return seeded_value(schema, 0);
        }
        let (least, most) = schema.lengths().into_inner();
        let key = (schema.text("pattern").unwrap_or_default().to_owned(), least.max(1).min(most)..=most);
        let mut known = self.texts.borrow_mut();
        match known
            .entry(key)
            .or_insert_with_key(|(_, lengths)| matching::find(schema.text("pattern"), None, lengths.clone()))
        {
            Search::Found(text) => text.as_str().into(),
            _ => seeded_value(schema, 0),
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
                .is_some_and(|child| matches!(child.kind, Type::String | Type::Integer) && child.choices().is_none())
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
        if let Some(values) = schema.choices() {
            return values.iter().filter(|value| !value.is_null()).take(size).cloned().collect();
        }
        let first = self.smallest(schema);
        let is_free_text = ["pattern", "format"].iter().all(|keyword| !schema.keywords.contains_key(*keyword));
        let next = |index: usize| match (&first, first.as_f64()) {
            (Value::String(text), _) if is_free_text => {
                Some(format!("{text}{index}")).filter(|text| schema.lengths().contains(&text.len())).map(Value::from)
            }
            (_, Some(start)) => Some(start + index as f64).filter(|&next| is_in_range(schema, next)).map(number),
            _ => None,
        };
        let mut values = vec![first.clone()];
        for index in 1..size * 4 {
            if values.len() >= size {
                break;
            }
            let value = next(index).unwrap_or_else(|| seeded_value(schema, index as u64));
            if !values.contains(&value) {
                values.push(value);
            }
        }
        values
    }
}

/// Whole numbers are written as such.
pub fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 9e18 { (value as i64).into() } else { value.into() }
}

fn is_in_range(schema: &Schema, value: f64) -> bool {
    schema.bound("minimum").is_none_or(|least| value > least || (value == least && !schema.flag("exclusiveMinimum")))
        && schema
            .bound("maximum")
            .is_none_or(|most| value < most || (value == most && !schema.flag("exclusiveMaximum")))
        && schema.bound("multipleOf").is_none_or(|step| (value / step).fract() == 0.0)
        && (schema.kind == Type::Number || value.fract() == 0.0)
}
