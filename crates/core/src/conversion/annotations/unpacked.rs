//! An object taken apart for the journey between versions, and put together again.

use std::mem::take;

use crdhook_schema::path::is_envelope;
use crdhook_schema::write::metadata::{annotation_bytes, total_bytes};
use crdhook_schema::{Schema, Segment, Type, json};
use serde_json::{Map, Value};

use super::list::Annotations;

pub(crate) const METADATA_MAPS: [&str; 2] = ["annotations", "labels"];

/// The guard adds this top-level field to raise an object's generation, and the API server prunes it before storage.
pub(crate) const GENERATION_FIELD: &str = "crdhookRaisesGeneration";

/// How much of an object travels through the mappings. The rest is copied, and need not be parsed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mapped {
    /// All but `apiVersion`, `kind`, `metadata` and `status`.
    Spec,
    SpecAndStatus,
    Everything,
}

impl Mapped {
    /// The least that includes this top-level field.
    pub fn least_with(field: &str) -> Self {
        match field {
            "status" => Self::SpecAndStatus,
            _ if is_envelope(field) => Self::Everything,
            _ => Self::Spec,
        }
    }

    /// The least that includes this path. The empty one is the whole object.
    pub fn least_for(path: &[Segment]) -> Self {
        path.first().and_then(Segment::name).map_or(Self::Everything, Self::least_with)
    }

    pub fn includes(self, field: &str) -> bool {
        Self::least_with(field) <= self
    }
}

#[derive(Clone)]
pub(crate) struct Unpacked<'a> {
    /// What mappings see. Its metadata, if it has any, is a name, labels and annotations, but no saved ones.
    pub content: Value,
    /// The saved annotations of every version.
    pub saved: Annotations<'a>,
    /// Whether apply had left an object or a list as `null`.
    pub has_emptied_parents: bool,
    /// What mappings do not see.
    rest: Map<String, Value>,
}

impl<'a> Unpacked<'a> {
    /// The `saved` annotations have been [taken](take_annotations) from the object.
    pub fn new(mut object: Map<String, Value>, saved: Annotations<'a>, mapped: Mapped) -> Self {
        let mut content = Map::new();
        object.retain(|name, value| {
            let hidden = !mapped.includes(name) || name == "metadata" || name == GENERATION_FIELD;
            if !hidden {
                content.insert(name.clone(), value.take());
            }
            hidden
        });
        if mapped == Mapped::Everything {
            content.insert("metadata".into(), visible_metadata(&mut object));
        }
        Self { content: Value::Object(content), saved, has_emptied_parents: false, rest: object }
    }

    /// The size that its annotations will have.
    pub fn annotation_bytes(&self) -> usize {
        let unseen = self.rest.get("metadata").and_then(|metadata| metadata["annotations"].as_object());
        self.saved.bytes() + unseen.map_or(0, total_bytes) + annotation_bytes(&self.content)
    }

    /// The object, and its saved annotations apart.
    pub fn into_parts(self, api_version: &str) -> (Value, Annotations<'a>) {
        let Self { content, saved, rest: mut object, .. } = self;
        let Value::Object(mut content) = content else { return (content, saved) };
        if let Some(Value::Object(mut visible)) = content.remove("metadata") {
            for name in METADATA_MAPS {
                let entries = visible.get_mut(name).and_then(Value::as_object_mut).map(take);
                set_metadata_map(&mut object, name, entries.unwrap_or_default());
            }
        }
        let own = metadata_map(&mut object, "annotations").map(take);
        set_metadata_map(&mut object, "annotations", own.unwrap_or_default());
        object.extend(content);
        match object.get_mut("apiVersion") {
            Some(Value::String(text)) => api_version.clone_into(text),
            _ => _ = object.insert("apiVersion".into(), api_version.into()),
        }
        (Value::Object(object), saved)
    }
}

/// Removes an object's annotations that have a `wanted` key.
pub(crate) fn take_annotations(object: &mut Value, wanted: impl Fn(&str) -> bool) -> Annotations<'static> {
    let (mut taken, object) = (Vec::new(), object.as_object_mut());
    if let Some(annotations) = object.and_then(|object| metadata_map(object, "annotations")) {
        annotations.retain(|key, value| match value {
            Value::String(text) if wanted(key) => {
                taken.push((key.clone().into(), take(text).into()));
                false
            }
            _ => true,
        });
    }
    taken.into_iter().collect()
}

/// Gives them back.
pub(crate) fn with_annotations((mut object, annotations): (Value, Annotations)) -> Value {
    if let Some(fields) = object.as_object_mut().filter(|_| !annotations.is_empty()) {
        let mut all = metadata_map(fields, "annotations").map(take).unwrap_or_default();
        all.append(&mut annotations.into_map());
        set_metadata_map(fields, "annotations", all);
    }
    object
}

fn visible_metadata(object: &mut Map<String, Value>) -> Value {
    let mut visible = Map::new();
    for name in METADATA_MAPS {
        visible.insert(name.into(), metadata_map(object, name).map(take).unwrap_or_default().into());
    }
    let text = |name| object.get("metadata").and_then(|metadata| metadata.get(name)).filter(|text| text.is_string());
    visible.insert("name".into(), text("name").cloned().unwrap_or_else(|| "".into()));
    visible.extend(text("namespace").map(|namespace| ("namespace".into(), namespace.clone())));
    visible.into()
}

fn metadata_map<'a>(object: &'a mut Map<String, Value>, name: &str) -> Option<&'a mut Map<String, Value>> {
    object.get_mut("metadata")?.get_mut(name)?.as_object_mut()
}

/// An empty map is left out. A mistyped value stays where there is nothing to put in its place.
fn set_metadata_map(object: &mut Map<String, Value>, name: &str, entries: Map<String, Value>) {
    match object.get_mut("metadata") {
        Some(Value::Object(metadata)) if !entries.is_empty() => _ = metadata.insert(name.into(), entries.into()),
        Some(Value::Object(metadata)) if metadata.get(name).is_some_and(|old| old.is_object() || old.is_null()) => {
            metadata.remove(name);
        }
        _ if entries.is_empty() => {}
        _ => _ = object.insert("metadata".into(), Map::from_iter([(name.into(), entries.into())]).into()),
    }
}

/// Deals with each `null` that the schema does not allow. Server-side apply sends one for an object or a list that it
/// has emptied; `refill` makes it empty again, so that what is saved beneath it survives. Any other is removed.
/// Returns whether it refilled any.
pub(crate) fn settle_nulls(schema: &Schema, value: &mut Value, refill: bool) -> bool {
    let mut refilled = false;
    match value {
        Value::Object(fields) => json::retain(fields, |name, field| {
            if matches!(field, Value::Bool(_) | Value::Number(_) | Value::String(_)) {
                return true;
            }
            let Some(child) = schema.child(name) else { return true };
            match (&*field, child.kind) {
                (Value::Null, _) if child.nullable => {}
                (Value::Null, Type::Object) if refill => (*field, refilled) = (Value::Object(Map::new()), true),
                (Value::Null, Type::Array) if refill => (*field, refilled) = (Value::Array(Vec::new()), true),
                (Value::Null, _) => return false,
                _ => refilled |= settle_nulls(child, field, refill),
            }
            true
        }),
        Value::Array(items) => {
            if let Some(item_schema) = &schema.items {
                items.iter_mut().for_each(|item| refilled |= settle_nulls(item_schema, item, refill));
            }
        }
        _ => {}
    }
    refilled
}
