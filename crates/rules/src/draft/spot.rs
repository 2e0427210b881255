use crdhook_schema::{FieldPath, Schema, Segment};
use serde_json::Value;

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
        match self.path.last() {
            Some(Segment::Field(name)) => name,
            _ => "",
        }
    }

    pub(super) fn below(&self, step: Segment<'static>, schema: &'a Schema, source: &'a Value) -> Self {
        let own_steps = self.own_steps + usize::from(self.own_steps > 0);
        Self { path: self.path.iter().cloned().chain([step]).collect(), schema, source, own_steps }
    }

    pub(super) fn field(&self, name: &str) -> Option<Self> {
        Some(self.below(
            Segment::Field(name.to_owned().into()),
            self.schema.properties.get(name)?,
            &self.source["properties"][name],
        ))
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = Self> {
        let envelope = |name: &str| self.path.is_empty() && matches!(name, "apiVersion" | "kind" | "metadata");
        self.schema.properties.keys().filter(move |name| !envelope(name)).filter_map(|name| self.field(name))
    }

    pub(super) fn items(&self) -> Option<Self> {
        let list = self.schema.items.as_deref().map(|schema| (schema, "items"));
        let (schema, key) =
            list.or(self.schema.additional.as_deref().map(|schema| (schema, "additionalProperties")))?;
        Some(Self { own_steps: 0, ..self.below(Segment::Each, schema, &self.source[key]) })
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
