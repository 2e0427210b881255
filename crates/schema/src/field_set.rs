//! The sets of fields in `managedFields`, as paths.

use std::borrow::Cow;
use std::collections::HashSet;
use std::rc::Rc;

use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::json;
use crate::keyed_path::{KeyedPath, PathElement};
use crate::managed_fields::Entry;

pub type Paths = HashSet<KeyedPath<'static>>;

/// What the managers that last wrote in this version own.
pub fn owned_in(entries: &[Entry], api_version: &str) -> Paths {
    entries.iter().filter(|entry| entry.api_version() == api_version).flat_map(Entry::paths).collect()
}

impl Entry<'_> {
    /// An applier has one entry whichever version it uses. Any other manager has one for each version.
    pub fn is_same_manager(&self, other: &Self) -> bool {
        (self.manager(), self.is_apply(), self.subresource())
            == (other.manager(), other.is_apply(), other.subresource())
            && (self.is_apply() || self.api_version() == other.api_version())
    }

    pub fn has_the_fields_of(&self, other: &Self) -> bool {
        self.raw_fields().map(RawValue::get) == other.raw_fields().map(RawValue::get)
    }

    /// `false` only if the manager owns no annotation. Searching is much quicker than parsing.
    pub fn may_own_annotations(&self) -> bool {
        self.raw_fields().is_some_and(|raw| raw.get().contains("f:annotations"))
    }

    pub fn fields(&self) -> Value {
        self.raw_fields().and_then(|raw| json::parse(raw.get()).ok()).unwrap_or_default()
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
