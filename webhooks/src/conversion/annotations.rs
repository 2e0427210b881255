//! The stored format: one annotation for each saved node. `docs/conversion.md` specifies it, and every later release
//! has to read what this one writes.

use std::borrow::Cow;
use std::fmt::Write;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::diff::{MAX_STEPS, is_saved_root};
use super::node::{Node, State, Step, well_typed};
use crate::json::{self, Literal};
use crate::schema::{Crd, Schema, Type, Version, names};

const MAX_NAME: usize = 63;
const MAX_PREFIX: usize = 253;
const HASH_DIGITS: usize = 20;
const ABSENT: &str = "_absent";
const ORDER: &str = "_order";
const INDEX: &str = "saved_index";

/// A field that an object carries in an annotation, because the object's own version has no place for it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SavedField {
    /// The annotation's key.
    pub key: String,
    /// The version that the field belongs to.
    pub version: String,
    /// Its path in that version, such as `spec.ports[name=web].protocol`.
    pub path: String,
}

/// What one version's annotations on an object hold.
#[derive(Default)]
pub(super) struct Saved<'a> {
    pub nodes: Vec<Node<'a>>,
    /// The nodes that had an annotation when the index was written.
    pub index: Vec<Vec<Step<'a>>>,
}

/// Writes and reads the annotations that hold one version's data.
pub(super) struct Format {
    /// With its closing slash.
    pub prefix: String,
}

#[derive(Deserialize)]
struct Envelope {
    path: Literal,
    #[serde(default, deserialize_with = "even_null")]
    value: Option<Value>,
    #[serde(default)]
    mistyped: bool,
}

fn even_null<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Literal::deserialize(deserializer).map(|Literal(value)| Some(value))
}

impl Format {
    pub fn new(crd: &Crd, version: &Version) -> Self {
        let domain = match format!("{}.{}", version.name, crd.name) {
            domain if domain.len() <= MAX_PREFIX => domain,
            _ => format!("{}.{}.{}", version.name, hash(&crd.name), crd.plural),
        };
        Self { prefix: format!("{domain}/") }
    }

    pub fn write(&self, node: &Node) -> (String, Value) {
        let mut key = String::with_capacity(self.prefix.len() + MAX_NAME);
        key.push_str(&self.prefix);
        let (suffix, value) = match &node.state {
            State::Present => ("", "{}".to_owned()),
            State::Set(value) | State::Mistyped(value) => ("", text(value)),
            State::Shown => ("", String::new()),
            State::Absent => (ABSENT, String::new()),
            State::Order(steps) => (ORDER, text(&encode_path(steps))),
        };
        let mistyped = matches!(node.state, State::Mistyped(_));
        if spell(&node.path, &mut key) && !mistyped && key.len() - self.prefix.len() + suffix.len() <= MAX_NAME {
            key.push_str(suffix);
            return (key, Value::String(value));
        }
        let path = text(&encode_path(&node.path));
        key.truncate(self.prefix.len() + MAX_NAME - ABSENT.len() - HASH_DIGITS - 1);
        if key.len() == self.prefix.len() {
            key.push('x');
        }
        let _ = write!(key, "_{}{suffix}", hash(&path));
        let value = if value.is_empty() { value } else { format!(r#","value":{value}"#) };
        let flag = if mistyped { r#","mistyped":true"# } else { "" };
        (key, Value::String(format!(r#"{{"path":{path}{value}{flag}}}"#)))
    }

    pub fn write_index(&self, nodes: &[Node]) -> (String, Value) {
        let listed = nodes.iter().filter(|node| !matches!(node.state, State::Shown | State::Absent | State::Order(_)));
        (format!("{}{INDEX}", self.prefix), text(&listed.map(|node| encode_path(&node.path)).collect()).into())
    }

    /// Anyone who may write an object can write these annotations, so whatever is damaged, mistyped or out of bounds
    /// is passed over.
    pub fn read<'a>(&self, schema: &Schema, annotations: &'a Map<String, Value>) -> Saved<'a> {
        let mut saved = Saved::default();
        for (key, value) in annotations {
            let (Some(name), Some(value)) = (key.strip_prefix(&self.prefix), value.as_str()) else { continue };
            if name == INDEX {
                let Ok(Value::Array(paths)) = json::parse(value) else { continue };
                saved.index = paths.into_iter().filter_map(decode_path).filter(|path| in_bounds(path)).collect();
            } else {
                saved.nodes.extend(decode(name, value).filter(|node| trustworthy(schema, node)));
            }
        }
        saved
    }

    /// The path that an annotation is about, for people.
    pub fn describe(&self, key: &str, value: &str) -> Option<String> {
        let node = decode(key.strip_prefix(&self.prefix)?, value).filter(|node| node.state != State::Shown)?;
        let bare = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let mut path = String::new();
        for step in &node.path {
            let _ = match step {
                Step::Field(name) if path.is_empty() => write!(path, "{name}"),
                Step::Field(name) if name.contains(['.', '/']) => write!(path, "[{name}]"),
                Step::Field(name) => write!(path, ".{name}"),
                Step::Item(keys) => {
                    let keys: Vec<_> = keys.iter().map(|(name, key)| format!("{name}={}", bare(key))).collect();
                    write!(path, "[{}]", keys.join(","))
                }
                Step::Member(member) => write!(path, "[{}]", bare(member)),
            };
        }
        Some(path)
    }
}

/// Appends as much of the path as a key can spell, and says whether that was all of it.
fn spell(path: &[Step], key: &mut String) -> bool {
    let plain = |word: &str| {
        let edges = !word.is_empty() && !word.starts_with('-') && !word.ends_with('-');
        edges && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    for (position, step) in path.iter().enumerate() {
        match step {
            Step::Field(name) if plain(name) => key.extend([if position == 0 { "" } else { "." }, name]),
            Step::Item(keys) if keys.len() == 1 => match keys.iter().next() {
                Some((name, Value::String(value))) if plain(name) && !name.contains('-') && plain(value) => {
                    key.extend(["_", name, "-", value]);
                }
                _ => return false,
            },
            _ => return false,
        }
    }
    true
}

fn unspell(name: &str) -> Option<Vec<Step<'_>>> {
    let mut path = Vec::with_capacity(5);
    for word in name.split('.') {
        let mut parts = word.split('_');
        path.push(Step::Field(Cow::Borrowed(parts.next()?)));
        for item in parts {
            let (key, value) = item.split_once('-')?;
            let mut keys = Map::new();
            keys.insert(key.into(), value.into());
            path.push(Step::Item(keys.into()));
        }
    }
    Some(path)
}

fn decode<'a>(name: &'a str, text: &str) -> Option<Node<'a>> {
    let suffix = [ABSENT, ORDER].into_iter().find(|suffix| name.ends_with(suffix)).unwrap_or("");
    let (path, value, mistyped) = match unspell(&name[..name.len() - suffix.len()]) {
        Some(path) if suffix == ABSENT || text.is_empty() => (path, None, false),
        Some(path) if suffix.is_empty() && text == "{}" => return Some(Node { path, state: State::Present }),
        Some(path) => (path, Some(json::parse(text).ok()?), false),
        None => {
            let envelope: Envelope = serde_json::from_str(text).ok()?;
            (decode_path(envelope.path.0)?, envelope.value, envelope.mistyped)
        }
    };
    let state = match (suffix, value) {
        (ABSENT, _) => State::Absent,
        (ORDER, steps) => State::Order(decode_path(steps?)?),
        (_, None) => State::Shown,
        (_, Some(value)) if mistyped => State::Mistyped(Cow::Owned(value)),
        (_, Some(Value::Object(fields))) if fields.is_empty() => State::Present,
        (_, Some(value)) => State::Set(Cow::Owned(value)),
    };
    Some(Node { path, state })
}

fn encode_path(path: &[Step]) -> Value {
    let encode = |step: &Step| match step {
        Step::Field(name) => Value::from(name.as_ref()),
        Step::Item(keys) => Value::Object(Map::clone(keys)),
        Step::Member(member) => json!([member]),
    };
    path.iter().map(encode).collect()
}

fn decode_path(steps: Value) -> Option<Vec<Step<'static>>> {
    let Value::Array(steps) = steps else { return None };
    let decode = |step| match step {
        Value::String(name) => Some(Step::Field(Cow::Owned(name))),
        Value::Object(keys) if !keys.is_empty() => Some(Step::Item(keys.into())),
        Value::Array(mut member) if member.len() == 1 => member.pop().map(Step::Member),
        _ => None,
    };
    steps.into_iter().map(decode).collect()
}

/// Whether the path is one that saving can produce: not in status, and of the metadata only a label or an annotation.
fn in_bounds(path: &[Step]) -> bool {
    match path {
        [Step::Field(root), Step::Field(map), Step::Field(key)] if root == "metadata" => match map.as_ref() {
            "labels" => names::label_key(key).is_ok(),
            "annotations" => names::annotation_key(key).is_ok(),
            _ => false,
        },
        [Step::Field(root), ..] => root != "metadata" && is_saved_root(root) && path.len() <= MAX_STEPS,
        _ => false,
    }
}

fn trustworthy(root: &Schema, node: &Node) -> bool {
    if !in_bounds(&node.path) {
        return false;
    }
    if node.is_in_metadata() {
        let is_label = matches!(&node.path[1], Step::Field(map) if map == "labels");
        return match &node.state {
            State::Set(value) => value.as_str().is_some_and(|text| !is_label || names::label_value(text).is_ok()),
            state => *state == State::Absent,
        };
    }
    let mut schema = Some(root);
    for step in &node.path {
        let Some(parent) = schema else { break };
        schema = step.schema(parent);
        let fits = match step {
            Step::Field(_) => matches!(parent.kind, Type::Object | Type::Any),
            Step::Item(keys) => {
                let typed = |(name, key): (&String, _)| well_typed(schema.and_then(|item| item.child(name)), key);
                parent.kind == Type::Array
                    && schema.is_none_or(|item| item.kind == Type::Object)
                    && keys.iter().all(typed)
            }
            Step::Member(member) => parent.kind == Type::Array && well_typed(schema, member),
        };
        if !fits && node.state != State::Absent {
            return false;
        }
    }
    let at_field = matches!(node.path.last(), Some(Step::Field(_)));
    match &node.state {
        State::Present => !at_field || well_typed(schema, &Value::Object(Map::new())),
        State::Set(value) => at_field && well_typed(schema, value),
        State::Mistyped(_) => at_field,
        State::Shown | State::Absent | State::Order(_) => true,
    }
}

fn text(value: &Value) -> String {
    // `Value`'s own `to_string` goes through a formatter, which is several times slower.
    serde_json::to_string(value).expect("a JSON value always serialises")
}

fn hash(text: &str) -> String {
    let digits = Sha256::digest(text).into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.take(HASH_DIGITS).filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}
