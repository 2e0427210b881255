//! The stored format: one annotation for each saved change. `docs/conversion.md` specifies it, and every later release
//! has to read what this one writes.

use std::borrow::Cow;
use std::fmt::Write;

use crdhook_schema::json;
use crdhook_schema::scanner::{Malformed, Scanner};
use crdhook_schema::{Crd, FieldPath, Path, Segment};
use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::change::{Change, State};
use super::list::Annotation;

/// The index counts towards the cap on annotations. Past this many, a dropped field may stay for the guard to remove.
pub(crate) const MOST_LISTED_PATHS: usize = 32;

const MAX_NAME: usize = 63;
const MAX_PREFIX: usize = 253;
const HASH_DIGITS: usize = 20;
const ABSENT: &str = "_absent";
const ORDER: &str = "_order";
pub(super) const INDEX: &str = "saved_index";
pub(super) const WITNESS: &str = "witness_";
const MOVING: &str = "moving";
/// An index that lists nothing, which every release passes over.
pub(crate) const DRY_RUN: &str = r#"["dry-run"]"#;

/// Writes and reads the annotations that hold one version's data.
pub(crate) struct Format {
    /// With its closing slash.
    pub(super) prefix: String,
}

#[derive(Serialize)]
#[serde(untagged)]
enum IndexEntry<'a> {
    Word(&'a str),
    Count(usize),
    Path(JsonPath<'a>),
    Owned { owned: Vec<JsonPath<'a>> },
    Hidden { hidden: JsonPath<'a> },
    Spared { spared: JsonPath<'a> },
}

/// A path as an annotation's JSON has it: a field as its name, an item as its keys, and a set's member in a list.
struct JsonPath<'a>(&'a [Segment<'a>]);

impl Serialize for JsonPath<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut steps = serializer.serialize_seq(None)?;
        self.0.iter().try_for_each(|step| match step {
            Segment::Item(selector) => steps.serialize_element(&selector.keys),
            Segment::Member(member) => steps.serialize_element(&[member]),
            other => steps.serialize_element(&other.name()),
        })?;
        steps.end()
    }
}

impl Format {
    pub fn new(crd: &Crd, version: &str) -> Self {
        let domain = match format!("{version}.{}", crd.name) {
            domain if domain.len() <= MAX_PREFIX => domain,
            _ => format!("{version}.{}.{}", hash(&crd.name), crd.plural),
        };
        Self { prefix: format!("{domain}/") }
    }

    /// Whether the annotation with this key holds this version's data.
    pub fn owns(&self, key: &str) -> bool {
        key.starts_with(&self.prefix)
    }

    pub fn index_key(&self) -> String {
        [&self.prefix, INDEX].concat()
    }

    pub fn witness_key(&self, manager: &str) -> String {
        [&self.prefix, WITNESS, &hash(manager)].concat()
    }

    pub fn write(&self, change: &Change) -> Annotation<'static> {
        let mut key = String::with_capacity(self.prefix.len() + MAX_NAME);
        key.push_str(&self.prefix);
        let (suffix, value): (_, Cow<str>) = match &change.state {
            State::Present => ("", "{}".into()),
            State::Set(value) | State::Mistyped(value) => ("", text(value).into()),
            State::Shown => ("", "".into()),
            State::Absent => (ABSENT, "".into()),
            State::Order(elements) => (ORDER, text(&JsonPath(elements)).into()),
        };
        let mistyped = matches!(change.state, State::Mistyped(_));
        if spell(&change.path, &mut key) && !mistyped && key.len() - self.prefix.len() + suffix.len() <= MAX_NAME {
            key.push_str(suffix);
            return (key.into(), value);
        }
        let path = text(&JsonPath(&change.path));
        key.truncate(self.prefix.len() + MAX_NAME - ABSENT.len() - HASH_DIGITS - 1);
        if key.len() == self.prefix.len() {
            key.push('x');
        }
        let _ = write!(key, "_{}{suffix}", hash(&path));
        let value = if value.is_empty() { String::new() } else { format!(r#","value":{value}"#) };
        let flag = if mistyped { r#","mistyped":true"# } else { "" };
        (key.into(), format!(r#"{{"path":{path}{value}{flag}}}"#).into())
    }

    /// Lists the paths of `changes`, after what else `index` has to say. An earlier release passes over what it does not
    /// know.
    pub fn write_index(&self, changes: &[Change], index: &Index) -> Annotation<'static> {
        let listed =
            changes.iter().filter(|change| !matches!(change.state, State::Shown | State::Absent | State::Order(_)));
        let mut entries = Vec::new();
        if index.applier_is_moving {
            entries.extend([IndexEntry::Word(MOVING), IndexEntry::Count(index.value_count)]);
            entries.extend(
                index
                    .owned
                    .iter()
                    .map(|owned| IndexEntry::Owned { owned: owned.iter().map(|path| JsonPath(path)).collect() }),
            );
        }
        entries.extend(index.hidden.iter().map(|hidden| IndexEntry::Hidden { hidden: JsonPath(hidden) }));
        entries.extend(index.spared.iter().map(|spared| IndexEntry::Spared { spared: JsonPath(spared) }));
        entries.extend(listed.map(|change| IndexEntry::Path(JsonPath(&change.path))));
        (self.index_key().into(), text(&entries).into())
    }
}

/// What an object was like when it was converted for apply, from which the way back learns what has been pruned.
#[derive(Default)]
pub(crate) struct Index<'a> {
    /// The paths that had an annotation.
    pub paths: Vec<Path<'a>>,
    /// Whether the applier may be moving from one version to another.
    pub applier_is_moving: bool,
    /// If so, how many values the converted object had in rewritten fields. If it comes back with fewer, apply has pruned.
    pub value_count: usize,
    /// The rewritten paths that managers own in the converted object. Only the conversion that first took the applier to
    /// be moving lists them. If the way back finds markers pruned, that was a mistake, and only these values must stay.
    pub owned: Option<Vec<Path<'a>>>,
    /// The rewritten paths of the converted object that came from saved data.
    pub hidden: Vec<Path<'a>>,
    /// The paths that must come back although apply may take them, where there is no guard to put them back.
    pub spared: Vec<Path<'a>>,
}

/// What one annotation holds.
pub(crate) enum Decoded<'a> {
    Change(Change<'a>),
    Index(Index<'a>),
    /// Damage, or something that only a later release writes.
    Unknown,
}

/// Reads an annotation, given the part of its key after the slash.
pub(super) fn decode<'a>(name: &'a str, text: &'a str) -> Decoded<'a> {
    match name {
        INDEX => Decoded::Index(read_index(Scanner::new(text)).unwrap_or_default()),
        _ => decode_change(name, text).map_or(Decoded::Unknown, Decoded::Change),
    }
}

fn read_index(mut entries: Scanner) -> Result<Index, Malformed> {
    let (mut index, mut places) = (Index::default(), 0..);
    entries.items(|entry| {
        match (entry.peek(), places.next()) {
            (b'[', _) => index.paths.extend(read_path(entry)?),
            (b'"', Some(0)) => index.applier_is_moving = entry.string()? == MOVING,
            (b'0'..=b'9', Some(1)) => index.value_count = entry.skip()?.parse().unwrap_or(0),
            (b'{', _) => entry.fields(|value, key| match &*key {
                "hidden" => read_path(value).map(|path| index.hidden.extend(path)),
                "spared" => read_path(value).map(|path| index.spared.extend(path)),
                "owned" if value.peek() == b'[' => {
                    let owned = index.owned.insert(Vec::new());
                    value.items(|path| read_path(path).map(|path| owned.extend(path)))
                }
                _ => value.skip().map(drop),
            })?,
            _ => _ = entry.skip()?,
        }
        Ok(())
    })?;
    entries.finish().map(|()| index)
}

/// `None` for any other JSON than a path's.
fn read_path<'a>(json: &mut Scanner<'a>) -> Result<Option<Path<'a>>, Malformed> {
    if json.peek() != b'[' {
        return json.skip().map(|_| None);
    }
    let mut path = Some(Path::root());
    json.items(|step| {
        let segment = if step.peek() == b'"' { Some(Segment::Field(step.string()?)) } else { segment(step.value()?) };
        match (&mut path, segment) {
            (Some(path), Some(segment)) => path.push(segment),
            _ => path = None,
        }
        Ok(())
    })?;
    Ok(path)
}

/// Appends as much of the path as a key can spell, and says whether that was all of it.
fn spell(path: &[Segment], key: &mut String) -> bool {
    let plain = |word: &str| {
        let edges = !word.is_empty() && !word.starts_with('-') && !word.ends_with('-');
        edges && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    for (position, element) in path.iter().enumerate() {
        match element {
            Segment::Field(name) if plain(name) => {
                key.extend((position > 0).then_some('.'));
                key.push_str(name);
            }
            Segment::Item(item) if item.keys.len() == 1 => match item.keys.iter().next() {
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

fn unspell(name: &str) -> Option<Path<'_>> {
    let (mut path, mut start, mut is_item) = (Path::root(), 0, false);
    // The words are too short for the search that `split` would bring.
    for word in name.as_bytes().split(|byte| matches!(byte, b'.' | b'_')) {
        let (word, end) = (&name[start..start + word.len()], start + word.len());
        path.push(match is_item {
            true => {
                word.split_once('-').map(|(key, value)| Segment::item(Map::from_iter([(key.into(), value.into())])))?
            }
            false => Segment::Field(Cow::Borrowed(word)),
        });
        (start, is_item) = (end + 1, name.as_bytes().get(end) == Some(&b'_'));
    }
    Some(path)
}

/// [`decode`] for an annotation, whichever version's prefix its key has.
pub(super) fn decode_annotation<'a>(key: &'a str, text: &'a str) -> Decoded<'a> {
    key.split_once('/').map_or(Decoded::Unknown, |(_, name)| decode(name, text))
}

/// The same for an entry of `metadata.annotations`.
pub(crate) fn decode_entry<'a>(key: &'a str, value: &'a Value) -> Decoded<'a> {
    value.as_str().map_or(Decoded::Unknown, |text| decode_annotation(key, text))
}

fn decode_change<'a>(name: &'a str, text: &str) -> Option<Change<'a>> {
    let suffix = [ABSENT, ORDER].into_iter().find(|suffix| name.ends_with(suffix)).unwrap_or("");
    let (path, value, mistyped) = match unspell(&name[..name.len() - suffix.len()]) {
        Some(path) if suffix == ABSENT || text.is_empty() => (path, None, false),
        Some(path) if suffix.is_empty() && text == "{}" => return Some(Change { path, state: State::Present }),
        Some(path) => (path, Some(json::parse(text).ok()?), false),
        None => {
            let Value::Object(mut envelope) = json::parse(text).ok()? else { return None };
            let mistyped = envelope.get("mistyped").map_or(Some(false), Value::as_bool)?;
            (decode_path(envelope.remove("path")?)?, envelope.remove("value"), mistyped)
        }
    };
    let state = match (suffix, value) {
        (ABSENT, _) => State::Absent,
        (ORDER, elements) => State::Order(decode_path(elements?)?.to_vec()),
        (_, None) => State::Shown,
        (_, Some(value)) if mistyped => State::Mistyped(Cow::Owned(value)),
        (_, Some(Value::Object(fields))) if fields.is_empty() => State::Present,
        (_, Some(value)) => State::Set(Cow::Owned(value)),
    };
    Some(Change { path, state })
}

fn decode_path(steps: Value) -> Option<FieldPath> {
    let Value::Array(steps) = steps else { return None };
    steps.into_iter().map(segment).collect()
}

fn segment(step: Value) -> Option<Segment<'static>> {
    match step {
        Value::String(name) => Some(Segment::Field(Cow::Owned(name))),
        Value::Object(keys) if !keys.is_empty() => Some(Segment::item(keys)),
        Value::Array(mut member) if member.len() == 1 => member.pop().map(Segment::Member),
        _ => None,
    }
}

fn text(value: &impl Serialize) -> String {
    // `Value`'s own `to_string` goes through a formatter, which is several times slower.
    serde_json::to_string(value).expect("a JSON value always serialises")
}

fn hash(text: &str) -> String {
    let digits = Sha256::digest(text).into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.take(HASH_DIGITS).filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_is_read_around_what_a_later_release_may_add() {
        let text = r#"["moving",2,{"owned":[["spec","a"],7]},"later",9,{"later":[1],"hidden":["spec","b"]},{"spared":["c"]},
            null,["spec",3],["spec","list",{"name":"x"}],["spec","set",["y"]]]"#;
        let Decoded::Index(index) = decode(INDEX, text) else { panic!("no index") };
        let shown = |paths: &[Path]| Vec::from_iter(paths.iter().map(ToString::to_string));
        assert_eq!((index.applier_is_moving, index.value_count), (true, 2));
        assert_eq!(shown(&index.owned.unwrap()), ["spec.a"]);
        assert_eq!([shown(&index.hidden), shown(&index.spared)], [["spec.b"], ["c"]]);
        assert_eq!(shown(&index.paths), ["spec.list[name=x]", "spec.set[y]"]);
    }
}
