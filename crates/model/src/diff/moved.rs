//! Guesses where a removed field went. That changes no verdict, but tells the author which rule is missing.

use crdhook_schema::{FieldPath, Schema, Segment};

/// The fields that are new in a version, at any depth.
pub(super) struct Arrivals<'a>(Vec<(FieldPath, &'a Schema)>);

impl<'a> Arrivals<'a> {
    pub fn new(mut pending: Vec<(FieldPath, &'a Schema)>) -> Self {
        let mut all = Vec::new();
        while let Some((path, schema)) = pending.pop() {
            pending.extend(schema.properties.iter().map(|(name, field)| (path.field(name), field)));
            all.push((path, schema));
        }
        Self(all)
    }

    /// The only new field with the removed one's name, else with a part of it, else beside it with its schema.
    pub fn successor(&self, path: &FieldPath, schema: &Schema, is_only_removal: bool) -> Option<&FieldPath> {
        let (name, (_, parent)) = (lowercase_name(path), path.split_last()?);
        let only = |fits: &dyn Fn(&FieldPath, &Schema) -> bool| {
            let is_near = |other: &FieldPath| parent.first().is_none_or(|top| other.first() == Some(top));
            let mut fitting =
                self.0.iter().filter(|(other, new)| new.kind == schema.kind && is_near(other) && fits(other, new));
            fitting.next().filter(|_| fitting.next().is_none()).map(|(other, _)| other)
        };
        let is_part =
            |other: String| other.len().min(name.len()) > 3 && (name.ends_with(&other) || other.starts_with(&name));
        let is_telling = is_only_removal || !schema.properties.is_empty() || schema.choices().is_some();
        only(&|other, _| lowercase_name(other) == name)
            .or_else(|| only(&|other, _| other.starts_with(parent) && is_part(lowercase_name(other))))
            .or_else(|| only(&|other, new| is_telling && other.starts_with(parent) && new == schema))
    }
}

fn lowercase_name(path: &FieldPath) -> String {
    match path.last() {
        Some(Segment::Field(name)) => name.to_lowercase(),
        _ => String::new(),
    }
}
