//! Paths as field management has them. They name list items by key, so they stay true when a list is reordered.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::rc::Rc;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::{FieldPath, ListType, Schema, Segment};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PathElement<'a> {
    Field(Cow<'a, str>),
    /// The item of a keyed list that has these key fields.
    Item(Rc<Map<String, Value>>),
    /// This member of a set.
    Member(Value),
}

pub type KeyedPath<'a> = Vec<PathElement<'a>>;

impl PathElement<'_> {
    pub fn field(&self) -> Option<&str> {
        match self {
            Self::Field(name) => Some(name),
            Self::Item(_) | Self::Member(_) => None,
        }
    }

    /// The schema beneath `parent` at this element, if the schema says anything about it.
    pub fn schema<'s>(&self, parent: &'s Schema) -> Option<&'s Schema> {
        self.field().map_or(parent.items.as_deref(), |name| parent.child(name))
    }

    /// The element that names `item` by the same key fields as this one has.
    pub fn sibling(&self, item: &Value) -> PathElement<'static> {
        match self {
            Self::Item(keys) => {
                PathElement::Item(Rc::new(keys.keys().map(|name| (name.clone(), item[name].clone())).collect()))
            }
            Self::Field(_) | Self::Member(_) => PathElement::Member(item.clone()),
        }
    }

    pub fn to_static(&self) -> PathElement<'static> {
        match self {
            Self::Field(name) => PathElement::Field(Cow::Owned(name.to_string())),
            Self::Item(keys) => PathElement::Item(keys.clone()),
            Self::Member(member) => PathElement::Member(member.clone()),
        }
    }
}

/// The top-level field that a path lies in.
pub fn root<'p>(path: &'p [PathElement]) -> &'p str {
    path.first().and_then(PathElement::field).unwrap_or_default()
}

/// The schema at a path, if the root's says anything about it.
pub fn find_schema<'s>(root: &'s Schema, path: &[PathElement]) -> Option<&'s Schema> {
    path.iter().try_fold(root, |parent, element| element.schema(parent))
}

/// The value at a path, if there is one.
pub fn find<'v>(object: &'v Value, path: &[PathElement]) -> Option<&'v Value> {
    path.iter().try_fold(object, |parent, element| match element.field() {
        Some(name) => parent.get(name),
        None => parent.as_array()?.iter().find(|item| element.sibling(item) == *element),
    })
}

pub fn find_mut<'v>(object: &'v mut Value, path: &[Segment]) -> Option<&'v mut Value> {
    path.iter().try_fold(object, |value, segment| match segment {
        Segment::Field(name) | Segment::Key(name) => value.get_mut(name),
        Segment::Index(index) => value.get_mut(index),
    })
}

pub fn remove_at(object: &mut Value, path: &FieldPath) {
    let Some((last, parents)) = path.segments().split_last() else { return };
    match (find_mut(object, parents), last) {
        (Some(Value::Object(fields)), Segment::Field(name)) => _ = fields.remove(name),
        (Some(Value::Array(items)), &Segment::Index(index)) if index < items.len() => _ = items.remove(index),
        _ => {}
    }
}

/// The elements that name each item of a keyed list or a set. `None` for an atomic list, and where keys are missing or
/// repeat, which leaves the list to be handled as one value.
pub fn item_elements(schema: Option<&Schema>, items: &[Value]) -> Option<Vec<PathElement<'static>>> {
    match &schema?.list_type {
        ListType::Atomic => None,
        ListType::Set => unique(items.iter().cloned().map(PathElement::Member).collect()),
        ListType::Map(names) => elements_by(names, items),
    }
}

/// The elements that name each item by these fields, if that tells them all apart.
pub fn elements_by(names: &[String], items: &[Value]) -> Option<Vec<PathElement<'static>>> {
    let element = |item: &Value| {
        let mut keys = Map::new();
        for name in names {
            keys.insert(name.clone(), item.get(name)?.clone());
        }
        Some(PathElement::Item(keys.into()))
    };
    unique(items.iter().map(element).collect::<Option<_>>()?)
}

fn unique(elements: Vec<PathElement>) -> Option<Vec<PathElement>> {
    // Comparing a few short keys is cheaper than hashing them.
    let unique = match elements.len() {
        0..=8 => elements.iter().enumerate().all(|(index, element)| !elements[..index].contains(element)),
        count => elements.iter().collect::<HashSet<_>>().len() == count,
    };
    unique.then_some(elements)
}

/// Every path that a manager can own in an object. An atomic value comes with its path; a parent comes with `None`.
pub fn ownable_fields<'a>(schema: &Schema, object: &'a Value) -> HashMap<KeyedPath<'a>, Option<&'a Value>> {
    fn visit<'a>(
        schema: Option<&Schema>,
        value: &'a Value,
        path: &mut KeyedPath<'a>,
        found: &mut HashMap<KeyedPath<'a>, Option<&'a Value>>,
    ) {
        let children: Option<Vec<(PathElement, &Value)>> = match value {
            _ if matches!(path.last(), Some(PathElement::Member(_))) => None,
            Value::Object(fields) if !schema.is_some_and(|schema| schema.atomic_map) => {
                Some(fields.iter().map(|(name, field)| (PathElement::Field(name.into()), field)).collect())
            }
            Value::Array(items) => {
                partly_keyed(schema, items).map(|elements| elements.into_iter().zip(items).collect())
            }
            _ => None,
        };
        found.insert(path.clone(), children.is_none().then_some(value));
        for (element, child) in children.into_iter().flatten() {
            let child_schema = schema.and_then(|schema| element.schema(schema));
            path.push(element);
            visit(child_schema, child, path, found);
            path.pop();
        }
    }
    let mut found = HashMap::new();
    visit(Some(schema), object, &mut Vec::new(), &mut found);
    found.remove(&Vec::new());
    found
}

/// Field management names an item by those of its keys that it has.
fn partly_keyed(schema: Option<&Schema>, items: &[Value]) -> Option<Vec<PathElement<'static>>> {
    let ListType::Map(names) = &schema?.list_type else { return item_elements(schema, items) };
    let keys = |item: &Value| names.iter().filter_map(|name| Some((name.clone(), item.get(name)?.clone()))).collect();
    Some(items.iter().map(|item| PathElement::Item(Rc::new(keys(item)))).collect())
}

/// A path for people: `spec.ports[name=web].protocol`.
pub fn display(path: &[PathElement]) -> String {
    let unquoted = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let mut text = String::new();
    for element in path {
        let _ = match element {
            PathElement::Field(name) if text.is_empty() => write!(text, "{name}"),
            PathElement::Field(name) if name.contains(['.', '/']) => write!(text, "[{name}]"),
            PathElement::Field(name) => write!(text, ".{name}"),
            PathElement::Item(keys) => {
                let keys: Vec<_> = keys.iter().map(|(name, key)| format!("{name}={}", unquoted(key))).collect();
                write!(text, "[{}]", keys.join(","))
            }
            PathElement::Member(member) => write!(text, "[{}]", unquoted(member)),
        };
    }
    text
}

/// As saved annotations spell it.
impl Serialize for PathElement<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Field(name) => name.serialize(serializer),
            Self::Item(keys) => Map::serialize(keys, serializer),
            Self::Member(member) => [member].serialize(serializer),
        }
    }
}
