//! Finds the fields that cannot simply be copied, as their types differ.

use crdhook_schema::{FieldPath, Schema, Segment, Type};

pub(super) struct Clash<'a> {
    pub(super) path: FieldPath,
    pub(super) source: &'a Schema,
    pub(super) target: &'a Schema,
}

/// Whether any value fits both types.
pub(crate) fn overlap(one: Type, other: Type) -> bool {
    let numeric = |kind| matches!(kind, Type::Integer | Type::Number | Type::IntOrString);
    let textual = |kind| matches!(kind, Type::String | Type::IntOrString);
    one == other
        || [one, other].contains(&Type::Any)
        || (numeric(one) && numeric(other))
        || (textual(one) && textual(other))
}

pub(super) fn clashes<'a>(source: &'a Schema, target: &'a Schema) -> Vec<Clash<'a>> {
    let mut found = Vec::new();
    walk(source, target, &mut FieldPath::root(), &mut found);
    found
}

fn walk<'a>(source: &'a Schema, target: &'a Schema, path: &mut FieldPath, found: &mut Vec<Clash<'a>>) {
    if target.kind == Type::Any {
        return;
    }
    // Between an object and a map, or from free-form fields, names meet that no walk can list.
    let unlisted = (source.preserve_unknown && !target.preserve_unknown) || source.additional.is_some();
    let unforeseeable =
        (unlisted && !target.properties.is_empty()) || (source.additional.is_none() && target.additional.is_some());
    if source.kind != target.kind || unforeseeable {
        return found.push(Clash { path: path.clone(), source, target });
    }
    let fields = (source.properties.iter())
        .filter_map(|(name, source)| Some((Segment::Field(name.clone().into()), source, target.properties.get(name)?)));
    let contents = [(&source.items, &target.items), (&source.additional, &target.additional)];
    let contents = contents
        .into_iter()
        .filter_map(|(source, target)| Some((Segment::Each, source.as_deref()?, target.as_deref()?)));
    for (step, source, target) in fields.chain(contents) {
        path.push(step);
        walk(source, target, path, found);
        path.pop();
    }
}
