//! What conversion works out about one version before it sees any object.

use crdhook_schema::defaults::Defaults;
use crdhook_schema::{Crd, FieldPath, ListType, Schema, Segment, Version};
use serde_json::Value;

use super::embedded;
use crate::conversion::annotations::format::Format;

pub(crate) struct Side {
    pub version: Version,
    pub(crate) format: Format,
    /// The schema for telling list items apart. An atomic list is keyed here if something says what identifies its items.
    pub identities: Schema,
    pub(crate) defaults: Defaults,
    has_embedded_resources: bool,
    /// The version as the mappings were written for it, if the live CRD differs from theirs in any version.
    pub(crate) mapped_for: Option<Version>,
    /// Whether this version is one that differs. Every guarded write asks, and comparing schemas is slow.
    pub(crate) differs_from_its_files: bool,
    /// Whether the live CRD lacks this version.
    pub(crate) is_new: bool,
    /// The version as it is about to become, if it is not the stored one. The API server prunes by that before the
    /// webhook hears of the change, and caches the result, so a value is put only where both have a place.
    pub(crate) upcoming: Option<Version>,
}

/// An author's word on which fields identify the items of an atomic list.
#[derive(Clone)]
pub(crate) struct ItemIdentity {
    pub version: usize,
    /// `[*]` stands for any item of a list, or value of a map, on the way.
    pub list: FieldPath,
    pub keys: Vec<String>,
}

impl Side {
    /// One for each of the CRD's versions. The `identities` must be [valid](ItemIdentity::problem).
    pub fn all(crd: &Crd, identities: &[ItemIdentity]) -> Vec<Self> {
        let mut declared: Vec<Schema> = crd.versions.iter().map(|version| version.schema.clone()).collect();
        for ItemIdentity { version, list, keys } in identities {
            schema_at(&mut declared[*version], list)
                .into_iter()
                .for_each(|list| list.list_type = ListType::Map(keys.clone()));
        }
        let side = |(version, own): (&Version, &Schema)| {
            let mut identities = own.clone();
            declared.iter().for_each(|other| borrow_keys(&mut identities, other));
            let format = Format::new(crd, &version.name);
            let (defaults, has_embedded_resources) = (Defaults::of(own), embedded::occurs_in(own));
            Self {
                version: version.clone(),
                format,
                identities,
                defaults,
                has_embedded_resources,
                mapped_for: None,
                differs_from_its_files: false,
                is_new: false,
                upcoming: None,
            }
        };
        crd.versions.iter().zip(&declared).map(side).collect()
    }

    pub fn schema(&self) -> &Schema {
        &self.version.schema
    }

    /// Whether a keyed list of this object has a key twice, under the schema that it has when it is converted `to` there.
    /// Only an API server that has changed to the mappings' own CRD asks for a new version, perhaps before we hear of that.
    pub(crate) fn has_duplicates(&self, object: &Value, to: &Self) -> bool {
        self.mapped_for.as_ref().filter(|_| to.is_new).unwrap_or(&self.version).has_duplicates(object)
    }

    /// Removes the values that suit the mappings' schema and not the live one, so that they are saved instead.
    pub(crate) fn drop_unplaced(&self, mapped: &mut Value) {
        self.upcoming.iter().for_each(|upcoming| drop(upcoming.prune(mapped)));
        if let Some(own) = &self.mapped_for {
            keep_placed(self.schema(), Some(&own.schema), mapped);
        }
    }

    /// Removes from embedded resources what the API server would drop or fail on, so that it is saved instead.
    pub(crate) fn coerce_embedded(&self, object: &mut Value) {
        if self.has_embedded_resources {
            embedded::coerce_beneath(self.schema(), object);
        }
    }
}

impl ItemIdentity {
    /// Why this cannot identify anything in the CRD, if it cannot.
    pub fn problem(&self, crd: &Crd) -> Option<String> {
        let mut schema = crd.versions[self.version].schema.clone();
        let Some(item) = schema_at(&mut schema, &self.list).and_then(|list| list.items.as_deref()) else {
            return Some("is not a list".into());
        };
        match self.keys.iter().find(|key| !item.properties.contains_key(*key)) {
            Some(key) => Some(format!("has no field {key:?} in its items")),
            None => self.keys.is_empty().then(|| "needs at least one field to identify its items".into()),
        }
    }
}

/// Returns whether the value itself may stay. A choice that `own` lacks too was invalid before any CRD changed, and does.
fn keep_placed(live: &Schema, own: Option<&Schema>, value: &mut Value) -> bool {
    let accepts = |schema: &Schema| {
        let choices = schema.choices().filter(|_| !value.is_null());
        schema.accepts_type(value) && choices.is_none_or(|choices| choices.contains(value))
    };
    if !accepts(live) {
        return live.accepts_type(value) && own.is_some_and(|own| own.accepts_type(value) && !accepts(own));
    }
    match (value, &live.items) {
        (Value::Object(fields), _) => {
            fields.retain(|name, field| {
                live.child(name).is_none_or(|live| keep_placed(live, own.and_then(|own| own.child(name)), field))
            });
            true
        }
        (Value::Array(items), Some(live)) => {
            items.iter_mut().all(|item| keep_placed(live, own.and_then(|own| own.items.as_deref()), item))
        }
        _ => true,
    }
}

fn schema_at<'s>(root: &'s mut Schema, path: &FieldPath) -> Option<&'s mut Schema> {
    path.iter().try_fold(root, |schema, segment| match segment {
        Segment::Field(name) => schema.properties.get_mut(name.as_ref()),
        _ => schema.items.as_deref_mut().or(schema.additional.as_deref_mut()),
    })
}

/// Keys an atomic list as another version keys the list at the same path.
fn borrow_keys(own: &mut Schema, other: &Schema) {
    if let (ListType::Atomic, ListType::Map(keys), Some(item)) = (&own.list_type, &other.list_type, &own.items)
        && keys.iter().all(|key| item.properties.contains_key(key))
    {
        own.list_type = other.list_type.clone();
    }
    for (name, property) in &mut own.properties {
        other.properties.get(name).into_iter().for_each(|other| borrow_keys(property, other));
    }
    for (own, other) in [(&mut own.items, &other.items), (&mut own.additional, &other.additional)] {
        own.as_deref_mut().zip(other.as_deref()).into_iter().for_each(|(own, other)| borrow_keys(own, other));
    }
}
