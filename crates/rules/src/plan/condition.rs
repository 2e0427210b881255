//! Conditions and CEL expressions, as they run.

use crdhook_schema::FieldPath;
use crdhook_schema::cel::Expression;
use crdhook_schema::path::find;
use serde_json::Value;

#[derive(Clone)]
pub(crate) enum Test {
    /// The field is there, and is one of the values if any are given.
    Field {
        path: FieldPath,
        from_root: bool,
        one_of: Option<Vec<Value>>,
    },
    IsObject(FieldPath),
    Not(Vec<Test>),
    Any(Vec<Vec<Test>>),
    Cel(Formula),
}

/// An expression, and the path from its scope to what it calls `self`.
#[derive(Clone)]
pub(crate) struct Formula(pub(crate) Expression, pub(crate) FieldPath);

pub(crate) fn all(tests: &[Test], scope: &Value, root: &Value) -> bool {
    tests.iter().all(|test| match test {
        Test::Field { path, from_root, one_of } => find(if *from_root { root } else { scope }, path)
            .is_some_and(|value| one_of.as_ref().map_or(!value.is_null(), |values| values.contains(value))),
        Test::IsObject(path) => find(scope, path).is_some_and(Value::is_object),
        Test::Not(tests) => !all(tests, scope, root),
        Test::Any(choices) => choices.iter().any(|tests| all(tests, scope, root)),
        Test::Cel(formula) => formula.evaluate(scope, root) == Some(Value::Bool(true)),
    })
}

impl Formula {
    /// An expression that fails, as one does on a partial object, gives no value.
    pub(crate) fn evaluate(&self, value: &Value, root: &Value) -> Option<Value> {
        let value = find(value, &self.1)?;
        self.0.evaluate(&[("self", value), ("object", root)]).ok().flatten().filter(|result| !result.is_null())
    }
}
