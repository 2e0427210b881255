//! Where one object differs from what was expected of it.

use std::fmt;

use crdhook_schema::path::display;
use crdhook_schema::{FieldPath, compare, shown};
use serde_json::Value;

#[derive(Clone, Debug)]
pub(crate) struct Difference {
    pub path: FieldPath,
    pub expected: Option<Value>,
    pub actual: Option<Value>,
}

/// The differences between two values that stand `at` one place.
pub(crate) fn differences(expected: Option<&Value>, actual: Option<&Value>, at: &FieldPath) -> Vec<Difference> {
    let owned = |it: compare::Difference| Difference {
        path: at.join(it.path.to_static()),
        expected: it.old.cloned(),
        actual: it.new.cloned(),
    };
    compare::differences(expected, actual).into_iter().map(owned).collect()
}

/// The differences between two whole objects.
pub(crate) fn object_differences(expected: &Value, actual: &Value) -> Vec<Difference> {
    differences(Some(expected), Some(actual), &FieldPath::root())
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [actual, expected] =
            [&self.actual, &self.expected].map(|value| value.as_ref().map_or("absent".into(), shown));
        write!(f, "{} is {actual}, and should be {expected}", display(&self.path))
    }
}
