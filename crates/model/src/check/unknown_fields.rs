//! Telling the author of an unknown field what was probably meant.

use std::collections::VecDeque;

use crdhook_core::finding::{Finding, Verdict};
use crdhook_schema::write::metadata;
use crdhook_schema::{FieldPath, Schema, Segment};

/// The schema of the value at a path, with Kubernetes' own for metadata.
pub(super) fn schema_at<'a>(root: &'a Schema, path: &[Segment]) -> Option<&'a Schema> {
    path.iter().enumerate().try_fold(root, |schema, (depth, segment)| match segment {
        Segment::Field(name) if name == "metadata" && (depth == 0 || schema.embedded_resource) => {
            Some(&*metadata::SCHEMA)
        }
        _ => schema.step(segment),
    })
}

/// Reports an unknown field, with the name or the place that was probably meant.
pub(super) fn unknown_field(root: &Schema, path: FieldPath, verdict: Verdict) -> Finding {
    let help = match path.segments() {
        [parent @ .., Segment::Field(name)] => {
            let siblings = schema_at(root, parent).into_iter().flat_map(|schema| schema.properties.keys());
            let standard = ["apiVersion", "kind", "metadata"].into_iter().filter(|_| parent.is_empty());
            did_you_mean(name, siblings.map(String::as_str).chain(standard)).or_else(|| other_place(root, parent, name))
        }
        _ => None,
    };
    Finding::new(verdict, "UnknownField", path, "unknown field").with_advice(help)
}

/// The nearest place that has a field of this very name, for when the indentation is off.
fn other_place(root: &Schema, parent: &[Segment<'static>], name: &str) -> Option<String> {
    (parent.len().saturating_sub(2)..=parent.len()).rev().find_map(|depth| {
        let start: FieldPath = parent[..depth].into();
        let mut queue = VecDeque::from([(start, schema_at(root, &parent[..depth])?, 0)]);
        while let Some((path, schema, level)) = queue.pop_front() {
            if schema.properties.contains_key(name) {
                return Some(format!("did you mean `{}`?", path.field(name)));
            }
            let children = schema.properties.iter().filter(|(child, _)| level < 2 && *child != "status");
            queue.extend(children.map(|(child, schema)| (path.field(child), schema, level + 1)));
        }
        metadata::SCHEMA.properties.get(name).filter(|_| depth == 0).map(|_| format!("did you mean `metadata.{name}`?"))
    })
}

pub(super) fn did_you_mean<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    crdhook_schema::nearest(name, candidates).map(|near| format!("did you mean `{near}`?"))
}
