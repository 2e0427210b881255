//! Fields that an author's functions leave alone. They are given an empty one, so that the real one need not be parsed.

use std::sync::Arc;

use crdhook_schema::path::{find, find_mut, find_or_make, set};
use crdhook_schema::{Crd, FieldPath, Schema, Version};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::stand_in::stand_in;
use super::{Extent, Filler, lenient};

/// Each field, and what functions find in its place.
#[derive(Clone, Default)]
pub(crate) struct Ignored(Arc<[(FieldPath, Value)]>);

impl Ignored {
    /// `None` unless every version has the field, with the same schema, and only structs lead to it. Then a copy of it is
    /// right in any of them.
    pub fn and(&self, crd: &Crd, field: &FieldPath) -> Option<Self> {
        let in_version = |version| property(version, field);
        let schema = in_version(crd.storage_version()).filter(|_| !field.overlaps(&"metadata".into()))?;
        let fields = self.0.iter().cloned().chain([(field.clone(), stand_in(schema, Filler::Low))]);
        crd.versions.iter().all(|version| in_version(version) == Some(schema)).then(|| Self(fields.collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn covers(&self, field: &FieldPath) -> bool {
        self.0.iter().any(|(ignored, _)| ignored.covers(field))
    }

    /// The object as functions get it.
    pub fn emptied(&self, object: &Value) -> Value {
        let mut object = object.clone();
        for (field, empty) in &*self.0 {
            find_mut(&mut object, field).into_iter().for_each(|value| *value = empty.clone());
        }
        object
    }

    /// What a function has made of `object`, with the fields as `object` has them.
    pub fn copied(&self, object: &Value, mut result: Value) -> Value {
        self.0.iter().for_each(|(field, _)| set(&mut result, field, find(object, field).cloned()));
        result
    }

    /// All the other fields of these versions, named down to the ignored ones.
    pub fn complement(&self, schemas: [&Schema; 2]) -> Vec<FieldPath> {
        let mut fields = vec![FieldPath::from("metadata")];
        for parent in self.0.iter().flat_map(|(field, _)| (0..field.len()).map(|end| FieldPath::from(&field[..end]))) {
            let names = schemas.iter().filter_map(|schema| schema.at(&parent)).flat_map(|it| it.properties.keys());
            fields.extend(names.map(|name| parent.field(name)));
        }
        fields.retain(|field| !self.0.iter().any(|(ignored, _)| ignored.overlaps(field)));
        fields
    }

    /// A field for which `T` does not take the empty value.
    pub fn refused_by<T: DeserializeOwned + 'static>(&self, version: &Version) -> Option<&FieldPath> {
        let is_refused = |(field, empty): &&(FieldPath, Value)| {
            let mut object = Value::Null;
            find_or_make(&mut object, field).into_iter().for_each(|value| *value = empty.clone());
            let faults = lenient::<T>(&version.schema, &object, Extent::Whole, Filler::Low).faults;
            faults.iter().any(|fault| field.covers(&fault.path))
        };
        self.0.iter().find(is_refused).map(|(field, _)| field)
    }
}

fn property<'s>(version: &'s Version, field: &FieldPath) -> Option<&'s Schema> {
    field.iter().try_fold(&version.schema, |parent, step| {
        parent.properties.get(step.name()?).filter(|_| !parent.preserve_unknown)
    })
}
