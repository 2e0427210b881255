//! Where two values differ.

use std::collections::HashMap;

use serde_json::Value;

use crate::fields::side_by_side;
use crate::lists::item_segment;
use crate::{FieldPath, FieldSet, ListType, Path, Schema, Segment, Typed};

/// A place at which two values differ, with what each has there.
#[derive(Clone, Debug)]
pub struct Difference<'a> {
    pub path: Path<'a>,
    pub old: Option<&'a Value>,
    pub new: Option<&'a Value>,
}

/// What a write does to the paths that managers can own.
#[derive(Debug, Default)]
pub struct Comparison {
    /// Those that it adds, or gives another value.
    pub written: FieldSet,
    pub removed: FieldSet,
}

/// The deepest places that both values have a parent for. Items are paired by index, so lists of different lengths
/// differ as a whole.
pub fn differences<'a>(old: Option<&'a Value>, new: Option<&'a Value>) -> Vec<Difference<'a>> {
    Differ::run(Parts::ByPosition, None, [old, new])
}

/// The outermost places at which `new` lacks what `old` has, or has something else.
pub fn losses(old: &Value, new: &Value) -> Vec<FieldPath> {
    let lost = differences(Some(old), Some(new)).into_iter().filter(|difference| difference.old.is_some());
    lost.map(|difference| difference.path.to_static()).collect()
}

/// As [`losses`], with each object divided into its fields.
pub fn lost_fields(old: &Value, new: &Value) -> Vec<FieldPath> {
    let divided = |path: FieldPath| leaves(path.find(old).unwrap_or_default()).into_iter().map(move |it| path.join(it));
    losses(old, new).into_iter().flat_map(divided).collect()
}

/// The paths of all that a merge patch would set as a whole: everything but objects.
pub fn leaves(value: &Value) -> Vec<FieldPath> {
    let mut found = Vec::new();
    Typed::untyped(value).walk(&mut |path, Typed { value, .. }| {
        found.extend((!value.is_object()).then(|| path.to_static()));
        value.is_object()
    });
    found
}

impl<'v> Typed<'_, 'v> {
    /// Compares this value with the one that a write puts in its place, as field management does.
    pub fn compare(self, new: &'v Value) -> Comparison {
        let mut sets = Comparison::default();
        for Difference { mut path, old, new } in Differ::run(Parts::Ownable, self.schema, [Some(self.value), Some(new)])
        {
            let schema = self.schema.and_then(|root| root.at(&path));
            let [was_parent, _] = [(old, &mut sets.removed), (new, &mut sets.written)].map(|(value, set)| {
                let mut add = |path: &Path, _: Typed, _: Option<&Value>| _ = set.insert(path.to_static());
                value.is_some_and(|value| Typed { schema, value }.walk_ownable(&mut path, &mut add))
            });
            match new {
                None => _ = sets.removed.insert(path.to_static()),
                // A parent that apply has emptied is `null`, and still no value of its own.
                Some(Value::Null) if was_parent => {}
                Some(_) => _ = sets.written.insert(path.to_static()),
            }
        }
        sets
    }
}

/// How a value is divided.
#[derive(Clone, Copy, PartialEq)]
enum Parts {
    ByPosition,
    Ownable,
}

struct Differ<'a> {
    parts: Parts,
    path: Path<'a>,
    found: Vec<Difference<'a>>,
}

impl<'a> Differ<'a> {
    fn run(parts: Parts, schema: Option<&Schema>, values: [Option<&'a Value>; 2]) -> Vec<Difference<'a>> {
        let mut differ = Self { parts, path: Path::root(), found: Vec::new() };
        if values[0] != values[1] {
            differ.divide(schema, values);
        }
        differ.found
    }

    fn visit(&mut self, parent: Option<&Schema>, segment: Segment<'a>, [old, new]: [Option<&'a Value>; 2]) {
        if old != new {
            let schema = parent.and_then(|parent| parent.step(&segment));
            self.path.push(segment);
            self.divide(schema, [old, new]);
            self.path.pop();
        }
    }

    fn divide(&mut self, schema: Option<&Schema>, [old, new]: [Option<&'a Value>; 2]) {
        let keyed = schema.filter(|list| list.list_type != ListType::Atomic);
        match (old, new, keyed) {
            (Some(Value::Object(_)), Some(Value::Object(_)), _) if !schema.is_some_and(|it| it.atomic_map) => {
                side_by_side([old, new])
                    .for_each(|(name, values)| self.visit(schema, Segment::Field(name.into()), values));
            }
            (Some(Value::Array(old)), Some(Value::Array(new)), Some(list)) => {
                let mut items: HashMap<Segment, [Option<&Value>; 2]> = HashMap::new();
                for (side, all) in [old, new].into_iter().enumerate() {
                    all.iter().for_each(|item| items.entry(item_segment(list, item)).or_default()[side] = Some(item));
                }
                items.into_iter().for_each(|(segment, values)| self.visit(schema, segment, values));
            }
            (Some(Value::Array(old)), Some(Value::Array(new)), None)
                if self.parts == Parts::ByPosition && old.len() == new.len() =>
            {
                (0..old.len()).for_each(|at| self.visit(schema, Segment::Index(at), [old.get(at), new.get(at)]));
            }
            _ => self.found.push(Difference { path: self.path.clone(), old, new }),
        }
    }
}
