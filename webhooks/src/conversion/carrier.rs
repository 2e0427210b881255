//! An object taken apart for the journey between versions, and put together again.

use serde_json::{Map, Value};

use crate::schema::{Schema, Type};

/// The API server's cap on the keys and values of an object's annotations, which it checks after conversion too.
pub(crate) const ANNOTATION_LIMIT: usize = 256 * 1024;

pub(super) const METADATA_MAPS: [&str; 2] = ["annotations", "labels"];

pub(super) struct Carrier {
    /// What mappings see. Its metadata always has a name, labels and annotations, and none of the saved ones.
    pub content: Value,
    /// The saved annotations of every version.
    pub saved: Map<String, Value>,
    /// The metadata that mappings do not see.
    metadata: Option<Value>,
}

impl Carrier {
    pub fn new(mut object: Map<String, Value>, is_saved_key: impl Fn(&str) -> bool) -> Self {
        let mut metadata = object.remove("metadata");
        let mut take = |name| match metadata.as_mut().and_then(|metadata| metadata.get_mut(name)) {
            Some(Value::Object(entries)) => std::mem::take(entries),
            _ => Map::new(),
        };
        let (saved, annotations) = take("annotations").into_iter().partition(|(key, _)| is_saved_key(key));
        let mut visible = Map::new();
        visible.insert("annotations".into(), Value::Object(annotations));
        visible.insert("labels".into(), Value::Object(take("labels")));
        let text = |name| metadata.as_ref().and_then(|metadata| metadata.get(name)).filter(|text| text.is_string());
        visible.insert("name".into(), text("name").cloned().unwrap_or_else(|| "".into()));
        visible.extend(text("namespace").map(|namespace| ("namespace".into(), namespace.clone())));
        object.insert("metadata".into(), Value::Object(visible));
        Self { content: Value::Object(object), saved, metadata }
    }

    pub fn into_object(self) -> Value {
        let Self { mut content, saved, mut metadata } = self;
        let Some(object) = content.as_object_mut() else { return content };
        let mut visible = object.remove("metadata").unwrap_or_default();
        for (name, mut entries) in METADATA_MAPS.into_iter().zip([saved, Map::new()]) {
            if let Some(Value::Object(own)) = visible.get_mut(name) {
                entries.append(own);
            }
            if !entries.is_empty() {
                if !metadata.as_ref().is_some_and(Value::is_object) {
                    metadata = Some(Value::Object(Map::new()));
                }
                metadata.iter_mut().for_each(|metadata| metadata[name] = Value::Object(std::mem::take(&mut entries)));
            } else if let Some(Value::Object(fields)) = &mut metadata
                && fields.get(name).is_some_and(|old| old.is_object() || old.is_null())
            {
                fields.remove(name);
            }
        }
        object.extend(metadata.map(|metadata| ("metadata".into(), metadata)));
        content
    }
}

/// Deals with each `null` that the schema does not allow. Server-side apply sends one for an object or a list that it
/// has emptied; `refill` makes it empty again, so that what is saved beneath it survives. Any other is removed.
pub(super) fn settle_nulls(schema: &Schema, value: &mut Value, refill: bool) {
    match value {
        Value::Object(fields) => fields.retain(|name, field| {
            let Some(child) = schema.child(name) else { return true };
            match (&*field, child.kind) {
                (Value::Null, _) if child.nullable => {}
                (Value::Null, Type::Object) if refill => *field = Value::Object(Map::new()),
                (Value::Null, Type::Array) if refill => *field = Value::Array(Vec::new()),
                (Value::Null, _) => return false,
                _ => settle_nulls(child, field, refill),
            }
            true
        }),
        Value::Array(items) => {
            if let Some(item_schema) = &schema.items {
                items.iter_mut().for_each(|item| settle_nulls(item_schema, item, refill));
            }
        }
        _ => {}
    }
}

/// The size of an object's annotations, as the API server counts it.
pub(crate) fn annotation_bytes(object: &Value) -> usize {
    let annotations = object["metadata"]["annotations"].as_object().into_iter().flatten();
    annotations.map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum()
}
