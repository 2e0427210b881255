use crdhook_schema::path::is_envelope;
use crdhook_schema::{FieldPath, Schema, Segment};
use serde_json::Value;

use crate::path::Shown;

/// A field of one version.
#[derive(Clone)]
pub(super) struct Spot<'a> {
    pub(super) path: FieldPath,
    pub(super) schema: &'a Schema,
    /// The schema as written, for its description.
    pub(super) source: &'a Value,
    /// How many steps at the path's end the other version lacks.
    pub(super) own_steps: usize,
}

impl<'a> Spot<'a> {
    pub(super) fn name(&self) -> &str {
        self.path.last().and_then(Segment::name).unwrap_or_default()
    }

    pub(super) fn description(&self) -> &'a str {
        self.source["description"].as_str().unwrap_or_default()
    }

    /// The path as a rules file has it.
    pub(super) fn written(&self) -> String {
        super::scalar(&Shown(&self.path).to_string())
    }

    pub(super) fn below(&self, step: Segment<'static>, schema: &'a Schema, source: &'a Value) -> Self {
        let own_steps = self.own_steps + usize::from(self.own_steps > 0);
        Self { path: self.path.join([step]), schema, source, own_steps }
    }

    pub(super) fn field(&self, name: &str) -> Option<Self> {
        let schema = self.schema.properties.get(name)?;
        Some(self.below(Segment::Field(name.to_owned().into()), schema, &self.source["properties"][name]))
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = Self> {
        let envelope = |name: &str| self.path.is_empty() && is_envelope(name);
        self.schema.properties.keys().filter(move |name| !envelope(name)).filter_map(|name| self.field(name))
    }

    pub(super) fn items(&self) -> Option<Self> {
        let key = if self.schema.items.is_some() { "items" } else { "additionalProperties" };
        Some(Self { own_steps: 0, ..self.below(Segment::Each, self.schema.step(&Segment::Each)?, &self.source[key]) })
    }

    pub(super) fn and_below(&self) -> Vec<Self> {
        [self.clone()].into_iter().chain(self.fields().flat_map(|field| field.and_below())).collect()
    }

    pub(super) fn unmatched(&self, used: &[&FieldPath], found: &mut Vec<Self>) {
        match used.iter().find(|path| path.starts_with(&self.path)) {
            None => found.push(self.clone()),
            Some(path) if **path == self.path => {}
            Some(_) => self.fields().for_each(|field| field.unmatched(used, found)),
        }
    }
}
