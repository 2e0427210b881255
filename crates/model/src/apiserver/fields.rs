//! An object as field management sees it: a set of paths. This is written apart from the lossless layer's own paths, so
//! that a fault in those cannot hide itself.

use std::collections::{BTreeSet, HashMap};

use crdhook_schema::{FieldPath, ListType, Schema, Version};
use serde_json::{Map, Value, json};

/// The elements of a path, spelt as in `fieldsV1`: `f:spec`, `k:{"name":"a"}`, `v:1`.
pub(crate) type Path = Vec<String>;
pub(crate) type FieldSet = BTreeSet<Path>;

/// A version's schema with the metadata that a CRD leaves out.
pub(crate) fn managed_schema(version: &Version) -> Schema {
    let (any, map) = (json!({}), json!({"type": "object", "additionalProperties": {"type": "string"}}));
    let finalizers = json!({"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"});
    let fields = json!({"labels": map, "annotations": map, "finalizers": finalizers, "name": any, "namespace": any});
    let metadata = Schema::parse(&json!({"type": "object", "properties": fields}), &FieldPath::root());
    let mut schema = version.schema.clone();
    schema.properties.insert("metadata".into(), metadata.expect("the schema above is well formed"));
    schema
}

pub(crate) struct Child<'a> {
    pub element: String,
    pub schema: Option<&'a Schema>,
    pub value: &'a Value,
    /// Whether it is a field that the schema names, and not a list's item or a map's entry.
    pub is_named: bool,
}

/// The parts of a value that can have owners of their own; `None` if it is atomic.
pub(crate) fn children<'a>(schema: Option<&'a Schema>, value: &'a Value) -> Option<Vec<Child<'a>>> {
    match value {
        Value::Object(fields) if !schema.is_some_and(|schema| schema.atomic_map) => {
            let child = |(name, value): (&String, _)| Child {
                element: format!("f:{name}"),
                schema: schema.and_then(|schema| schema.child(name)),
                value,
                is_named: schema.is_some_and(|schema| schema.properties.contains_key(name)),
            };
            Some(fields.iter().map(child).collect())
        }
        Value::Array(items) => {
            let list = schema.filter(|schema| schema.list_type != ListType::Atomic)?;
            let schema = list.items.as_deref();
            Some(
                items
                    .iter()
                    .map(|value| Child { element: item_element(list, value), schema, value, is_named: false })
                    .collect(),
            )
        }
        _ => None,
    }
}

pub(crate) fn item_element(list: &Schema, item: &Value) -> String {
    let ListType::Map(names) = &list.list_type else { return format!("v:{item}") };
    let default = |name: &str| list.items.as_ref()?.child(name)?.default.as_ref();
    let key = |name: &String| Some((name.clone(), item.get(name).or_else(|| default(name))?.clone()));
    format!("k:{}", Value::Object(names.iter().filter_map(key).collect()))
}

/// Calls `visit` with every path in a value, and with the value there if it is atomic.
pub(crate) fn walk<'a>(
    schema: Option<&'a Schema>,
    value: &'a Value,
    path: &mut Path,
    visit: &mut impl FnMut(&Path, &Child<'a>, bool),
) {
    for child in children(schema, value).into_iter().flatten() {
        path.push(child.element.clone());
        let is_atomic = child.element.starts_with("v:") || is_atomic(child.schema, child.value);
        visit(path, &child, is_atomic);
        if !is_atomic {
            walk(child.schema, child.value, path, visit);
        }
        path.pop();
    }
}

fn is_atomic(schema: Option<&Schema>, value: &Value) -> bool {
    match value {
        Value::Object(_) => schema.is_some_and(|schema| schema.atomic_map),
        Value::Array(_) => schema.is_none_or(|schema| schema.list_type == ListType::Atomic),
        _ => true,
    }
}

/// What an applier of this object owns.
pub(crate) fn field_set(schema: &Schema, object: &Value) -> FieldSet {
    let mut set = FieldSet::new();
    walk(Some(schema), object, &mut Path::new(), &mut |path, child, is_atomic| {
        if is_atomic || !child.is_named || child.value.as_object().is_some_and(Map::is_empty) {
            set.insert(path.clone());
        }
    });
    set
}

/// Every path of an object: an atomic value's with that value, and a parent's with `None`.
pub(crate) fn values<'a>(schema: &'a Schema, object: &'a Value) -> HashMap<Path, Option<&'a Value>> {
    let mut found = HashMap::new();
    walk(Some(schema), object, &mut Path::new(), &mut |path, child, is_atomic| {
        found.insert(path.clone(), is_atomic.then_some(child.value));
    });
    found
}

/// The set, and the named fields that lead to its members.
pub(crate) fn with_named_parents(root: &Schema, set: &FieldSet) -> FieldSet {
    let mut all = set.clone();
    for path in set {
        let mut parent = Some(root);
        for (index, element) in path.iter().enumerate() {
            let name = element.strip_prefix("f:");
            if name.zip(parent).is_some_and(|(name, parent)| parent.properties.contains_key(name))
                && !all.contains(&path[..=index])
            {
                all.insert(path[..=index].to_vec());
            }
            parent = parent.and_then(|parent| beneath(parent, element));
        }
    }
    all
}

/// The set as the API server reads it for a schema: to own a part of what is atomic is to own all of it.
pub(crate) fn reconciled(root: &Schema, set: &FieldSet) -> FieldSet {
    let whole = |path: &Path| {
        let schemas =
            path.iter().scan(root, |parent, element| beneath(parent, element).inspect(|child| *parent = child));
        let mut is_atomic =
            schemas.map(|schema| schema.atomic_map || (schema.items.is_some() && schema.list_type == ListType::Atomic));
        path[..is_atomic.position(|is| is).map_or(path.len(), |at| at + 1)].to_vec()
    };
    set.iter().map(whole).collect()
}

/// The default of the field at a path.
pub(crate) fn default_at<'s>(root: &'s Schema, path: &Path) -> Option<&'s Value> {
    path.iter().try_fold(root, |parent, element| beneath(parent, element))?.default.as_ref()
}

fn beneath<'s>(parent: &'s Schema, element: &str) -> Option<&'s Schema> {
    element.strip_prefix("f:").map_or(parent.items.as_deref(), |name| parent.child(name))
}

/// The object without the paths in `gone`. As in Kubernetes 1.34, an object or a list that this empties becomes `null`.
pub(crate) fn remove(schema: &Schema, object: &Value, gone: &FieldSet) -> Value {
    fn rest(schema: Option<&Schema>, value: &Value, path: &mut Path, gone: &FieldSet) -> Value {
        let is_touched = gone.range::<Path, _>(&*path..).next().is_some_and(|next| next.starts_with(path));
        let Some(children) = children(schema, value).filter(|_| is_touched) else { return value.clone() };
        let mut kept = Vec::new();
        for child in children {
            path.push(child.element);
            let left = (!gone.contains(path)).then(|| rest(child.schema, child.value, path, gone));
            kept.extend(path.pop().zip(left));
        }
        match value {
            _ if kept.is_empty() => Value::Null,
            Value::Array(_) => kept.into_iter().map(|(_, item)| item).collect(),
            _ => kept.into_iter().map(|(element, field)| (element[2..].to_owned(), field)).collect(),
        }
    }
    rest(Some(schema), object, &mut Path::new(), gone)
}

pub(crate) fn decode(fields: &Value) -> FieldSet {
    fn visit(fields: &Value, path: &mut Path, set: &mut FieldSet) {
        for (element, child) in fields.as_object().into_iter().flatten().filter(|(element, _)| *element != ".") {
            // Go escapes some characters in keys that serde_json does not.
            let respelt = element
                .split_once(':')
                .filter(|(kind, _)| *kind != "f")
                .and_then(|(kind, json)| Some(format!("{kind}:{}", serde_json::from_str::<Value>(json).ok()?)));
            path.push(respelt.unwrap_or_else(|| element.clone()));
            if child.as_object().is_none_or(|child| child.is_empty() || child.contains_key(".")) {
                set.insert(path.clone());
            }
            visit(child, path, set);
            path.pop();
        }
    }
    let mut set = FieldSet::new();
    visit(fields, &mut Path::new(), &mut set);
    set
}

pub(crate) fn encode(set: &FieldSet) -> Value {
    let mut fields = json!({});
    // A parent sorts before its children, so it is the children that come to mark it as a member.
    for path in set {
        let mut place = &mut fields;
        for (index, element) in path.iter().enumerate() {
            if index > 0 && place.as_object().is_some_and(Map::is_empty) && set.contains(&path[..index]) {
                place["."] = json!({});
            }
            place = &mut place[element];
            if place.is_null() {
                *place = json!({});
            }
        }
    }
    fields
}

/// A path for people: `spec.ports[{"name":"a"}].port`.
pub(crate) fn show(path: &[String]) -> String {
    let part = |element: &String| match element.split_at(2) {
        ("f:", name) => format!(".{name}"),
        (_, json) => format!("[{json}]"),
    };
    path.iter().map(part).collect::<String>().trim_start_matches('.').into()
}
