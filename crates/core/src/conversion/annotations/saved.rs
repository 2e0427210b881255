//! Deciding which of an object's annotations hold data that a version has a place for.
//!
//! Anyone who may write an object can write these annotations, and an earlier or a later release may have. So what is
//! out of bounds is dropped, and what is unknown or does not fit today's schema is carried along untouched.

use crdhook_schema::path::{is_envelope, root};
use crdhook_schema::{Schema, Segment, Type, names};
use serde_json::{Map, Value};

use super::change::{Change, State, well_typed};
use super::diff::{Granularity, MAX_DEPTH, diff};
use super::format::{Decoded, Format, Index, decode, decode_annotation};
use super::list::{Annotation, Annotations};

/// One version's data on an object of another version.
#[derive(Default)]
pub(crate) struct Saved<'a> {
    pub changes: Vec<Change<'a>>,
    /// Empty, unless the object [has one](Self::has_index).
    pub index: Index<'a>,
    pub has_index: bool,
    /// The annotations that this release cannot place.
    pub carried: Vec<Annotation<'static>>,
}

impl<'a> Saved<'a> {
    pub fn read(format: &Format, schema: &Schema, annotations: &'a Annotations) -> Self {
        let mut saved = Self::default();
        for (key, text) in annotations.iter() {
            let Some(name) = key.strip_prefix(&format.prefix) else { continue };
            match decode(name, text) {
                Decoded::Index(index) => {
                    (saved.index, saved.has_index) = (index, true);
                    saved.index.paths.retain(|path| in_bounds(path));
                }
                Decoded::Change(change) if !in_bounds(&change.path) => {}
                Decoded::Change(change) if fits(schema, &change) => saved.changes.push(change),
                Decoded::Change(change) if root(&change.path) == "metadata" => {}
                Decoded::Change(change) if saved.place_in_part(format, schema, &change).is_some() => {}
                Decoded::Change(_) | Decoded::Unknown => {
                    saved.carried.push((key.to_owned().into(), text.to_owned().into()))
                }
            }
        }
        saved
    }

    /// Takes over what a version that is gone from the CRD has left, if this schema has a field of the same path and
    /// type. Returns whether it did.
    pub fn inherit(&mut self, schema: &Schema, key: &'a str, text: &'a str) -> bool {
        let Decoded::Change(change) = decode_annotation(key, text) else { return false };
        let place = schema.at(&change.path);
        let inherited = in_bounds(&change.path) && place.is_some() && fits(schema, &change);
        if inherited {
            // The version's own data comes later, and so prevails.
            self.changes.insert(0, change);
        }
        inherited
    }

    /// Divides an object of which only some fields have the wrong type, so that those do not hide the others.
    fn place_in_part(&mut self, format: &Format, schema: &Schema, change: &Change) -> Option<()> {
        let State::Set(value) = &change.state else { return None };
        let place = schema.at(&change.path)?;
        let parent = Change { path: change.path.to_static(), state: State::Present };
        (value.is_object() && fits(schema, &parent)).then_some(())?;
        for part in diff(place, value, &Value::Null, |_| Some(Granularity::Subtrees)) {
            let path = parent.path.join(part.path.to_static());
            match part.state {
                State::Present => self.changes.push(Change { path, state: State::Present }),
                State::Set(value) => self.changes.push(Change { path, state: State::Set(owned(&value)) }),
                State::Mistyped(value) => self.carried.push(format.write(&Change { path, state: State::Set(value) })),
                State::Shown | State::Absent | State::Order(_) => {}
            }
        }
        self.changes.push(parent);
        Some(())
    }
}

fn owned(value: &Value) -> std::borrow::Cow<'static, Value> {
    std::borrow::Cow::Owned(value.clone())
}

/// Whether the path is one that saving can produce. Of the metadata, that is only a label or an annotation.
pub(crate) fn in_bounds(path: &[Segment]) -> bool {
    match (root(path), path) {
        ("metadata", [_, Segment::Field(map), Segment::Field(key)]) => match map.as_ref() {
            "labels" => names::label_key(key).is_ok(),
            "annotations" => names::annotation_key(key).is_ok(),
            _ => false,
        },
        (_, [Segment::Field(root), ..]) => !is_envelope(root) && path.len() <= MAX_DEPTH,
        _ => false,
    }
}

/// The API server stores a converted object unchecked, and one mistyped value breaks apply on it for good.
fn fits(object: &Schema, change: &Change) -> bool {
    if root(&change.path) == "metadata" {
        let is_label = change.path[1].name() == Some("labels");
        return match &change.state {
            State::Set(value) => value.as_str().is_some_and(|text| !is_label || names::label_value(text).is_ok()),
            state => *state == State::Absent,
        };
    }
    let mut schema = Some(object);
    for element in change.path.iter() {
        let Some(parent) = schema else { break };
        schema = parent.step(element);
        let fits = match element {
            Segment::Field(_) | Segment::Key(_) => matches!(parent.kind, Type::Object | Type::Any),
            Segment::Index(_) | Segment::Each => false,
            Segment::Item(selector) => {
                let typed = |(name, key): (&String, _)| well_typed(schema.and_then(|item| item.child(name)), key);
                parent.kind == Type::Array
                    && schema.is_none_or(|item| item.kind == Type::Object)
                    && selector.keys.iter().all(typed)
            }
            Segment::Member(member) => parent.kind == Type::Array && well_typed(schema, member),
        };
        if !fits && change.state != State::Absent {
            return false;
        }
    }
    let at_field = matches!(change.path.last(), Some(Segment::Field(_)));
    match &change.state {
        State::Present => !at_field || well_typed(schema, &Value::Object(Map::new())),
        State::Set(value) => at_field && well_typed(schema, value),
        State::Mistyped(_) => at_field,
        State::Shown | State::Absent | State::Order(_) => true,
    }
}
