//! The simple JSON paths by which a CRD names its own fields, such as `.spec.labels['a.b']`.

use crate::{FieldPath, Schema};

/// Where the path leads from `schema`, and the schema there; or what is wrong with it.
pub(crate) fn follow<'s>(mut schema: &'s Schema, mut rest: &str) -> Result<(FieldPath, &'s Schema), String> {
    let mut path = FieldPath::root();
    while !rest.is_empty() {
        let (name, after) = if let Some(quoted) = rest.strip_prefix("['") {
            let end = quoted.match_indices('\'').map(|(at, _)| at).find(|&at| !quoted[..at].ends_with('\\'));
            let (name, after) = quoted.split_at(end.ok_or("a quote is not closed")?);
            (name.replace("\\'", "'").replace("\\\\", "\\"), after.strip_prefix("']").ok_or("a bracket is not closed")?)
        } else {
            let plain = rest.strip_prefix('.').ok_or("each step must be .name or ['name'], and cannot enter a list")?;
            let (name, after) = plain.split_at(plain.find(['.', '[', ']']).unwrap_or(plain.len()));
            (name.into(), after)
        };
        let is_map = schema.properties.is_empty();
        let child = if is_map { schema.additional.as_deref() } else { schema.properties.get(&name) };
        (rest, schema) =
            (after, child.filter(|_| !name.is_empty()).ok_or_else(|| format!("there is no field `{name}`"))?);
        path = if is_map { path.key(name) } else { path.field(name) };
    }
    Ok((path, schema))
}
