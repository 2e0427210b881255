//! Where one object differs from another.

use std::fmt;

use crdhook_schema::shown;
use serde_json::Value;

#[derive(Clone, Debug)]
pub(crate) struct Difference {
    /// A JSON pointer.
    pub pointer: String,
    pub expected: Option<Value>,
    pub actual: Option<Value>,
}

/// The deepest places at which the two differ. Lists of different lengths differ as a whole.
pub(crate) fn differences(expected: Option<&Value>, actual: Option<&Value>, pointer: &str) -> Vec<Difference> {
    match (expected, actual) {
        _ if expected == actual => Vec::new(),
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            let names = old.keys().chain(new.keys().filter(|name| !old.contains_key(*name)));
            names.flat_map(|name| differences(old.get(name), new.get(name), &beneath(pointer, name))).collect()
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) if old.len() == new.len() => (0..old.len())
            .flat_map(|index| differences(old.get(index), new.get(index), &format!("{pointer}/{index}")))
            .collect(),
        _ => vec![Difference { pointer: pointer.into(), expected: expected.cloned(), actual: actual.cloned() }],
    }
}

impl Difference {
    /// The field names and indices in a pointer.
    pub fn names(pointer: &str) -> impl Iterator<Item = String> {
        pointer.split('/').skip(1).map(|token| token.replace("~1", "/").replace("~0", "~"))
    }

    /// The place as people write it: `spec.ports[0].name`.
    pub fn path(pointer: &str) -> String {
        let part = |name: String| match name {
            name if name.parse::<usize>().is_ok() || name.contains(['.', '/']) => format!("[{name}]"),
            name => format!(".{name}"),
        };
        Self::names(pointer).map(part).collect::<String>().trim_start_matches('.').into()
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [actual, expected] =
            [&self.actual, &self.expected].map(|value| value.as_ref().map_or("absent".into(), shown));
        write!(f, "{} is {actual}, and should be {expected}", Self::path(&self.pointer))
    }
}

pub(crate) fn beneath(pointer: &str, name: &str) -> String {
    format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"))
}

pub(crate) fn remove_at(object: &mut Value, pointer: &str) {
    let Some((parent, last)) = pointer.rsplit_once('/') else { return };
    match (object.pointer_mut(parent), last.parse::<usize>()) {
        (Some(Value::Object(fields)), _) => _ = fields.remove(&last.replace("~1", "/").replace("~0", "~")),
        (Some(Value::Array(items)), Ok(index)) if index < items.len() => _ = items.remove(index),
        _ => {}
    }
}

/// Whether a Go client would leave the value out.
pub(crate) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(is_blank),
        Value::Array(items) => items.is_empty(),
        _ => value.is_null() || *value == false || *value == 0 || *value == "",
    }
}
