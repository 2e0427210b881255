//! Paths into an object, and the functions that follow them.

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use json_patch::jsonptr::{Pointer, PointerBuf, Token};
use serde_json::{Map, Value};

use crate::fields::{self, Name};

/// Where a value stands in an object. A walk borrows the names from the object; [`FieldPath`] owns them.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path<'a>(Vec<Segment<'a>>);

/// Where a value stands in an object, written as the API server writes it: `spec.ports[0].name`.
///
/// With `[*]` in it, it is a pattern that [covers](Path::covers) many places.
///
/// ```
/// # use crdhook_schema as crdhook;
/// use crdhook::FieldPath;
/// let path = FieldPath::from("spec.template.labels").key("example.com/tier");
/// assert_eq!(path.to_string(), "spec.template.labels[example.com/tier]");
/// assert_eq!(FieldPath::from("spec.ports[0]"), FieldPath::from("spec").field("ports").index(0));
/// assert!(FieldPath::from("spec.ports[*]").covers(&FieldPath::from("spec.ports[0].name")));
/// ```
pub type FieldPath = Path<'static>;

/// One step of a [`Path`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Segment<'a> {
    /// A field of an object.
    Field(Cow<'a, str>),
    /// The same, written in brackets as the API server writes a map's key.
    Key(Cow<'a, str>),
    /// A place in a list.
    Index(usize),
    /// The list item that has certain fields. Unlike an index, this stays true when the list is reordered.
    Item(Arc<Selector>),
    /// This member of a set.
    Member(Value),
    /// Every item of a list, or value of a map.
    Each,
}

/// What an item of a list is recognised by.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector {
    /// The fields that the item has.
    pub keys: Map<String, Value>,
    /// Whether the list cannot hold two such items.
    pub unique: bool,
}

impl<'a> Path<'a> {
    /// The path of the object itself.
    pub fn root() -> Self {
        Self::default()
    }

    /// The place in `object` that a JSON pointer names. Only the object can tell an index from a key made of digits.
    pub fn from_pointer(pointer: &str, object: &Value) -> Self {
        let tokens = Pointer::parse(pointer).into_iter().flat_map(Pointer::tokens);
        tokens.fold(Self::root(), |path, token| match (path.find(object), token.decoded().parse()) {
            (Some(Value::Array(_)), Ok(index)) => path.index(index),
            _ => path.field(token.decoded()),
        })
    }

    /// This path, continued to a property.
    pub fn field(&self, name: impl Into<String>) -> Self {
        self.join([Segment::Field(name.into().into())])
    }

    /// This path, continued to a map's key.
    pub fn key(&self, key: impl Into<String>) -> Self {
        self.join([Segment::Key(key.into().into())])
    }

    /// This path, continued to a list's item.
    pub fn index(&self, index: usize) -> Self {
        self.join([Segment::Index(index)])
    }

    /// This path, continued by further steps.
    pub fn join(&self, rest: impl AsRef<[Segment<'a>]>) -> Self {
        Self([&self.0[..], rest.as_ref()].concat())
    }

    /// Adds a step.
    pub fn push(&mut self, segment: Segment<'a>) {
        self.0.push(segment);
    }

    /// Takes the last step away.
    pub fn pop(&mut self) -> Option<Segment<'a>> {
        self.0.pop()
    }

    /// The steps from the root.
    pub fn segments(&self) -> &[Segment<'a>] {
        &self.0
    }

    /// The value at this path, if there is one.
    pub fn find<'v>(&self, object: &'v Value) -> Option<&'v Value> {
        find(object, self)
    }

    /// Whether `other` is this path or lies beneath it. `[*]` here stands for any item, key or field.
    pub fn covers(&self, other: &[Segment]) -> bool {
        let matches = |(own, step): (&Segment, &Segment)| {
            *own == Segment::Each || own == step || (own.name().is_some() && own.name() == step.name())
        };
        self.len() <= other.len() && self.iter().zip(other).all(matches)
    }

    /// Whether one of the two paths [covers](Self::covers) the other.
    pub fn overlaps(&self, other: &Path) -> bool {
        self.covers(other) || other.covers(self)
    }

    /// The pattern for this place in every item and map entry on the way: `spec.ports[*].name`.
    pub fn generalized(&self) -> Self {
        self.iter().map(|step| if let Segment::Field(_) = step { step.clone() } else { Segment::Each }).collect()
    }

    /// A copy that borrows nothing.
    pub fn to_static(&self) -> FieldPath {
        self.iter().map(Segment::to_static).collect()
    }

    /// A path of names and indices as a JSON pointer.
    pub fn pointer(&self) -> PointerBuf {
        PointerBuf::from_tokens(self.iter().map(|step| match step {
            Segment::Index(index) => Token::from(*index),
            other => Token::new(other.name().unwrap_or_default()),
        }))
    }
}

impl Segment<'_> {
    /// The step to the one item of a list-map that has these keys.
    pub fn item(keys: Map<String, Value>) -> Self {
        Self::Item(Arc::new(Selector { keys, unique: true }))
    }

    /// The name of the field or key, unless this is a step into a list.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Field(name) | Self::Key(name) => Some(name),
            _ => None,
        }
    }

    /// The step to another item of the same list, named by the same keys.
    pub fn sibling(&self, item: &Value) -> Segment<'static> {
        match self {
            Self::Item(own) => Segment::item(own.keys.keys().map(|name| (name.clone(), item[name].clone())).collect()),
            _ => Segment::Member(item.clone()),
        }
    }

    /// A copy that borrows nothing.
    pub fn to_static(&self) -> Segment<'static> {
        match self {
            Self::Field(name) => Segment::Field(name.to_string().into()),
            Self::Key(key) => Segment::Key(key.to_string().into()),
            Self::Index(index) => Segment::Index(*index),
            Self::Item(selector) => Segment::Item(selector.clone()),
            Self::Member(member) => Segment::Member(member.clone()),
            Self::Each => Segment::Each,
        }
    }

    /// The index of the first item that this step leads to.
    pub fn position(&self, items: &[Value]) -> Option<usize> {
        match self {
            Self::Index(index) => Some(*index).filter(|&index| index < items.len()),
            Self::Item(selector) => items.iter().position(|item| selector.matches(item)),
            Self::Member(member) => items.iter().position(|item| item == member),
            Self::Field(_) | Self::Key(_) | Self::Each => None,
        }
    }
}

impl Selector {
    /// Whether the item has all the keys.
    pub fn matches(&self, item: &Value) -> bool {
        !item.is_null() && self.keys.iter().all(|(name, value)| item[name] == *value)
    }
}

/// The top-level field that a path lies in.
pub fn root<'p>(path: &'p [Segment]) -> &'p str {
    path.first().and_then(Segment::name).unwrap_or_default()
}

/// Whether every Kubernetes object has this field, whatever its schema says.
pub fn is_envelope(name: &str) -> bool {
    matches!(name, "apiVersion" | "kind" | "metadata")
}

/// Whether the path leads to an item of a list.
pub fn is_item(path: &[Segment]) -> bool {
    path.last().is_some_and(|last| last.name().is_none())
}

/// Whether the path leads to a field of an object, or an entry of a map.
pub fn is_field(path: &[Segment]) -> bool {
    path.last().is_some_and(|last| last.name().is_some())
}

pub fn find<'v>(object: &'v Value, path: &[Segment]) -> Option<&'v Value> {
    path.iter().try_fold(object, |parent, step| match parent {
        Value::Array(items) => items.get(step.position(items)?),
        _ => fields::get(parent, step.name()?),
    })
}

pub fn find_mut<'v>(object: &'v mut Value, path: &[Segment]) -> Option<&'v mut Value> {
    path.iter().try_fold(object, |parent, step| match parent {
        Value::Array(items) => step.position(items).map(|index| &mut items[index]),
        _ => parent.as_object_mut()?.get_mut(Name::of(step.name()?)),
    })
}

/// As [`find_mut`], but a missing field on the way is made, as `null`.
pub fn find_or_make<'v>(object: &'v mut Value, path: &[Segment]) -> Option<&'v mut Value> {
    path.iter().try_fold(object, |parent, step| match step.name() {
        Some(name) if parent.is_object() || parent.is_null() => Some(&mut parent[name]),
        _ => find_mut(parent, std::slice::from_ref(step)),
    })
}

/// Takes a field out of its object, or an item out of its list.
pub fn remove(object: &mut Value, path: &[Segment]) -> Option<Value> {
    let (last, parents) = path.split_last()?;
    match find_mut(object, parents)? {
        Value::Array(items) => last.position(items).map(|index| items.remove(index)),
        parent => parent.as_object_mut()?.remove(Name::of(last.name()?)),
    }
}

/// Sets a value whose parent exists, or with `None` removes it. An item that the list lacks is added at its end.
pub fn set(object: &mut Value, path: &[Segment], value: Option<Value>) {
    let Some(value) = value else { return drop(remove(object, path)) };
    let Some((last, parents)) = path.split_last() else { return *object = value };
    match (find_mut(object, parents), last.name()) {
        (Some(Value::Object(fields)), Some(name)) => _ = fields.insert(name.into(), value),
        (Some(Value::Array(items)), None) => match last.position(items) {
            Some(index) => items[index] = value,
            None => items.push(value),
        },
        _ => {}
    }
}

/// A path as our own messages write it. Unlike the API server's, they put a name with a dot or a slash in brackets.
pub fn display(path: &[Segment]) -> String {
    let bracketed = path.iter().map(|step| match step {
        Segment::Field(name) if name.contains(['.', '/']) => Segment::Key(name.clone()),
        other => other.clone(),
    });
    Path::from_iter(bracketed).to_string()
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().enumerate().try_for_each(|(position, step)| match step {
            Segment::Field(name) if position == 0 => f.write_str(name),
            step => step.fmt(f),
        })
    }
}

impl fmt::Display for Segment<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unquoted = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        match self {
            Self::Field(name) => write!(f, ".{name}"),
            Self::Key(key) => write!(f, "[{key}]"),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Item(selector) if !selector.keys.is_empty() => {
                let keys = selector.keys.iter().map(|(name, key)| format!("{name}={}", unquoted(key)));
                write!(f, "[{}]", Vec::from_iter(keys).join(","))
            }
            Self::Member(member) => write!(f, "[{}]", unquoted(member)),
            Self::Item(_) | Self::Each => f.write_str("[*]"),
        }
    }
}

/// Reads `a.b[0][some.key]`. Digits in brackets are an index, and `[*]`, `[]` and `.*` are all [`Segment::Each`]. An
/// unclosed bracket runs to the end.
impl From<&str> for FieldPath {
    fn from(mut text: &str) -> Self {
        let mut path = Self::root();
        while !text.is_empty() {
            let (is_bracketed, rest) = (text.starts_with('['), text.strip_prefix(['[', '.']).unwrap_or(text));
            let word;
            (word, text) = match is_bracketed {
                true => rest.split_once(']').unwrap_or((rest, "")),
                false => rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())),
            };
            path.push(match (word, is_bracketed) {
                ("*", _) | ("", true) => Segment::Each,
                ("", false) => continue,
                (_, true) => word.parse().map_or_else(|_| Segment::Key(word.to_owned().into()), Segment::Index),
                (_, false) => Segment::Field(word.to_owned().into()),
            });
        }
        path
    }
}

impl<'a> From<&[Segment<'a>]> for Path<'a> {
    fn from(segments: &[Segment<'a>]) -> Self {
        Self(segments.into())
    }
}

impl<'a> From<Vec<Segment<'a>>> for Path<'a> {
    fn from(segments: Vec<Segment<'a>>) -> Self {
        Self(segments)
    }
}

impl<'a> FromIterator<Segment<'a>> for Path<'a> {
    fn from_iter<I: IntoIterator<Item = Segment<'a>>>(segments: I) -> Self {
        Self(segments.into_iter().collect())
    }
}

impl<'a> Deref for Path<'a> {
    type Target = [Segment<'a>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'a> Borrow<[Segment<'a>]> for Path<'a> {
    fn borrow(&self) -> &[Segment<'a>] {
        self
    }
}

impl<'a> AsRef<[Segment<'a>]> for Path<'a> {
    fn as_ref(&self) -> &[Segment<'a>] {
        self
    }
}

/// JSON values have no order of their own, so items and members go by their text.
impl Ord for Segment<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |step: &Self| match step {
            Self::Field(_) => 0,
            Self::Key(_) => 1,
            Self::Index(_) => 2,
            Self::Item(_) => 3,
            Self::Member(_) => 4,
            Self::Each => 5,
        };
        let by_text = |a: &Value, b: &Value| match (a, b) {
            (Value::String(a), Value::String(b)) => a.cmp(b),
            _ => a.to_string().cmp(&b.to_string()),
        };
        match (self, other) {
            (Self::Field(a), Self::Field(b)) | (Self::Key(a), Self::Key(b)) => a.cmp(b),
            (Self::Index(a), Self::Index(b)) => a.cmp(b),
            (Self::Member(a), Self::Member(b)) => by_text(a, b),
            (Self::Item(a), Self::Item(b)) => {
                let mut keys = a.keys.iter().zip(&b.keys).map(|(a, b)| a.0.cmp(b.0).then_with(|| by_text(a.1, b.1)));
                keys.find(|order| order.is_ne()).unwrap_or((a.keys.len(), a.unique).cmp(&(b.keys.len(), b.unique)))
            }
            _ => rank(self).cmp(&rank(other)),
        }
    }
}

impl PartialOrd for Segment<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
