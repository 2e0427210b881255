//! The small edits that a search tries on an object. A rule's own words say which fields and values matter to it.

use crdhook_schema::generate::matching::{self, Search};
use std::collections::BTreeSet;

use crdhook_schema::generate::{Generator, number, seeded_value};
use crdhook_schema::{FieldPath, Schema, Type};
use serde_json::{Value, json};

/// Another value for a path, or none.
pub(super) type Edit = (FieldPath, Option<Value>);

/// The names, texts and numbers in some rules.
#[derive(Clone, Default)]
pub(super) struct Vocabulary {
    names: BTreeSet<String>,
    texts: BTreeSet<String>,
    numbers: BTreeSet<i32>,
}

/// Texts of the sorts that rules parse.
const STOCK_TEXTS: [&str; 8] = ["b", "", "1s", "1h", "192.0.2.1", "a.example.com", "/a", "A_ *"];

impl Vocabulary {
    /// Of everything in the value but messages for people.
    pub fn of(value: &Value) -> Self {
        let mut vocabulary = Self::default();
        vocabulary.add(value);
        vocabulary
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    fn add(&mut self, value: &Value) {
        match value {
            Value::String(text) => {
                for word in text.split(|letter: char| !letter.is_alphanumeric() && letter != '_') {
                    self.numbers.extend(word.parse::<i32>());
                    // CEL writes a field that has a keyword's name as `__name__`.
                    self.names.insert(word.trim_matches('_').into());
                }
                self.texts.extend(text.split(['\'', '"']).skip(1).step_by(2).map(String::from));
            }
            Value::Number(number) => self.numbers.extend(number.as_i64().and_then(|whole| i32::try_from(whole).ok())),
            Value::Array(items) => items.iter().for_each(|item| self.add(item)),
            Value::Object(fields) => {
                for (name, field) in fields.iter().filter(|(name, _)| !name.starts_with("message")) {
                    self.add(&name.as_str().into());
                    self.add(field);
                }
            }
            _ => {}
        }
    }

    /// Also takes every name for a text, as the values in a rules file's tables stand without quotes.
    pub fn with_names_as_texts(mut self) -> Self {
        self.texts.extend(self.names.iter().cloned());
        self
    }
}

pub(super) struct Editor<'a> {
    pub generator: &'a Generator<'static>,
    pub vocabulary: &'a Vocabulary,
    /// Whether to edit an object of which no field is named, as `self == oldSelf` needs.
    pub unnamed_too: bool,
}

impl Editor<'_> {
    /// Adds the edits of a value that is there, and of what is in it.
    pub fn edits(&self, schema: &Schema, value: &Value, path: &FieldPath, found: &mut Vec<Edit>) {
        const FEW: usize = 3;
        match value {
            Value::Object(fields) => {
                let is_envelope = |name: &str| path.is_empty() && matches!(name, "apiVersion" | "kind");
                let all = schema.properties.iter().filter(|(name, _)| !is_envelope(name));
                let mut named: Vec<_> = all.clone().filter(|(name, _)| self.vocabulary.has(name)).collect();
                if named.is_empty() && self.unnamed_too {
                    named.extend(all.take(FEW));
                }
                for (name, child) in named {
                    let path = path.field(name);
                    match fields.get(name) {
                        Some(field) => self.edits(child, field, &path, found),
                        None => found.extend(self.values(child).into_iter().map(|value| (path.clone(), Some(value)))),
                    }
                    found
                        .extend((fields.contains_key(name) && !schema.required.contains(name)).then_some((path, None)));
                }
                if let Some(entry) = &schema.additional {
                    let keys = self.vocabulary.texts.iter().map(String::as_str).chain(STOCK_TEXTS);
                    found.extend(keys.map(|key| (path.key(key), Some(self.generator.smallest(entry)))));
                    fields.iter().take(FEW).for_each(|(key, field)| self.edits(entry, field, &path.key(key), found));
                    found.extend(self.sizes().map(|size| (path.clone(), Some(self.generator.object_of(schema, size)))));
                }
            }
            Value::Array(items) => {
                let Some(item_schema) = &schema.items else { return };
                for (index, item) in items.iter().enumerate().rev().take(FEW) {
                    self.edits(item_schema, item, &path.index(index), found);
                }
                let last = items.last().cloned().unwrap_or_else(|| self.generator.smallest(item_schema));
                let lists = self.sizes().chain([2]).map(|size| self.generator.distinct_items(schema, &last, size));
                found.extend(lists.map(|list| (path.clone(), Some(list))));
                found.push((path.index(items.len()), Some(last)));
                found.extend(items.len().checked_sub(1).map(|last| (path.index(last), None)));
            }
            _ => {
                let others = self.values(schema).into_iter().filter(|other| other != value);
                found.extend(others.map(|other| (path.clone(), Some(other))));
            }
        }
    }

    /// Values worth trying in a field.
    pub fn values(&self, schema: &Schema) -> Vec<Value> {
        if let Some(values) = schema.choices() {
            return values.clone();
        }
        let mut values = vec![self.generator.smallest(schema)];
        if matches!(schema.kind, Type::String | Type::IntOrString) {
            values.extend(self.vocabulary.texts.iter().map(String::as_str).chain(STOCK_TEXTS).map(Value::from));
            // A prefix or a suffix may not be valid by itself.
            values.extend(
                self.vocabulary.texts.iter().flat_map(|text| [format!("{text}a"), format!("a{text}")]).map(Value::from),
            );
            values.extend(self.sizes().map(|size| long_text(schema, size)));
            values.extend((0..3).map(|seed| seeded_value(schema, seed)));
        }
        if matches!(schema.kind, Type::Integer | Type::Number | Type::IntOrString) {
            let named =
                self.vocabulary.numbers.iter().flat_map(|&at| [-1.0, 0.0, 1.0].map(|step| f64::from(at) + step));
            let bounds = ["minimum", "maximum"].into_iter().filter_map(|keyword| schema.bound(keyword));
            values.extend(named.chain(bounds).chain([0.0, 2.0, -1.0, 1000.0]).map(number));
        }
        match (schema.kind, &schema.items, &schema.additional) {
            (Type::Boolean, ..) => values.push(false.into()),
            (_, Some(item), _) => values.insert(0, json!([self.generator.smallest(item)])),
            (.., Some(_)) => values.insert(0, self.generator.object_of(schema, 1)),
            _ => {}
        }
        values
    }

    /// Sizes just past each number that the rules name.
    fn sizes(&self) -> impl Iterator<Item = usize> {
        let named = self.vocabulary.numbers.iter().filter_map(|&size| usize::try_from(size).ok());
        named.filter(|size| (2..2_000).contains(size)).map(|size| size + 1)
    }
}

/// A text that the schema may allow, and that CEL finds at least this long.
fn long_text(schema: &Schema, size: usize) -> Value {
    match schema.text("pattern").map(|pattern| matching::find(Some(pattern), None, size..=usize::MAX)) {
        Some(Search::Found(text)) => text.into(),
        _ if schema.text("format") == Some("byte") => "aaaa".repeat(size.div_ceil(3)).into(),
        _ => "a".repeat(size).into(),
    }
}
