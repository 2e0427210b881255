//! Reading and writing the entries of `managedFields`.

use std::borrow::Cow;
use std::collections::HashSet;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

use crate::conversion::Converter;
use crate::conversion::path::{KeyedPath, PathElement, root};
use crate::json;

pub(super) type Paths = HashSet<KeyedPath<'static>>;

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entry {
    #[serde(default)]
    pub manager: String,
    #[serde(default)]
    pub operation: String,
    #[serde(default)]
    pub api_version: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subresource: String,
    /// Most of an entry's bytes, and seldom needed.
    #[serde(default, rename = "fieldsV1")]
    fields: Option<Box<RawValue>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

pub(super) fn entries(raw: Option<&RawValue>) -> Vec<Entry> {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}

pub(super) fn is_saved_annotation(converter: &Converter, path: &[PathElement]) -> bool {
    root(path) == "metadata" && path.last().and_then(PathElement::field).is_some_and(|key| converter.is_saved_key(key))
}

impl Entry {
    /// An applier has one entry whichever version it uses. Any other manager has one for each version.
    pub fn is_same_manager(&self, other: &Self) -> bool {
        (&self.manager, &self.operation, &self.subresource) == (&other.manager, &other.operation, &other.subresource)
            && (self.operation == "Apply" || self.api_version == other.api_version)
    }

    pub fn has_the_fields_of(&self, other: &Self) -> bool {
        self.fields.as_deref().map(RawValue::get) == other.fields.as_deref().map(RawValue::get)
    }

    pub fn fields(&self) -> Value {
        self.fields.as_ref().and_then(|raw| json::parse(raw.get()).ok()).unwrap_or_default()
    }

    pub fn set_fields(&mut self, fields: &Value) {
        self.fields = to_raw_value(fields).ok();
    }

    pub fn paths(&self) -> Paths {
        fn visit(fields: &Value, path: &mut KeyedPath<'static>, found: &mut Paths) {
            let Some(fields) = fields.as_object() else { return };
            if !path.is_empty() && (fields.is_empty() || fields.contains_key(".")) {
                found.insert(path.clone());
            }
            for (element, child) in fields.iter().filter_map(|(key, child)| Some((element(key)?, child))) {
                path.push(element);
                visit(child, path, found);
                path.pop();
            }
        }
        let mut found = Paths::new();
        visit(&self.fields(), &mut Vec::new(), &mut found);
        found
    }

    pub fn set_paths(&mut self, paths: &Paths) {
        let parents: HashSet<&[PathElement]> =
            paths.iter().flat_map(|path| (1..path.len()).map(|end| &path[..end])).collect();
        let mut fields = json!({});
        for path in paths {
            let keys = path.iter().map(key).chain(parents.contains(path.as_slice()).then(|| ".".into()));
            *keys.fold(&mut fields, |fields, key| &mut fields[key]) = json!({});
        }
        self.set_fields(&fields);
    }
}

fn element(key: &str) -> Option<PathElement<'static>> {
    match key.split_once(':')? {
        ("f", name) => Some(PathElement::Field(Cow::Owned(name.into()))),
        ("k", keys) => Some(PathElement::Item(Rc::new(json::parse(keys).ok()?.as_object()?.clone()))),
        ("v", member) => json::parse(member).ok().map(PathElement::Member),
        _ => None,
    }
}

fn key(element: &PathElement) -> String {
    match element {
        PathElement::Field(name) => format!("f:{name}"),
        PathElement::Item(keys) => format!("k:{}", json!(**keys)),
        PathElement::Member(member) => format!("v:{member}"),
    }
}
