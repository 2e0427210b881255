//! Conditions and CEL expressions, as they run.

use serde_json::Value;

use super::edit;
use crate::cel::Expression;
use crate::rules::path::Path;

#[derive(Clone)]
pub(in crate::rules) enum Test {
    /// The field is there, and is one of the values if any are given.
    Field {
        path: Path,
        from_root: bool,
        one_of: Option<Vec<Value>>,
    },
    IsObject(Path),
    Not(Vec<Test>),
    Any(Vec<Vec<Test>>),
    Cel(Formula),
}

#[derive(Clone)]
pub(in crate::rules) struct Formula(pub(in crate::rules) Expression);

pub(in crate::rules) fn all(tests: &[Test], scope: &Value, root: &Value) -> bool {
    tests.iter().all(|test| match test {
        Test::Field { path, from_root, one_of } => edit::find(if *from_root { root } else { scope }, path)
            .is_some_and(|value| one_of.as_ref().map_or(!value.is_null(), |values| values.contains(value))),
        Test::IsObject(path) => edit::find(scope, path).is_some_and(Value::is_object),
        Test::Not(tests) => !all(tests, scope, root),
        Test::Any(choices) => choices.iter().any(|tests| all(tests, scope, root)),
        Test::Cel(formula) => formula.evaluate(scope, root) == Some(Value::Bool(true)),
    })
}

impl Formula {
    /// An expression that fails, as one does on a partial object, gives no value.
    pub(in crate::rules) fn evaluate(&self, value: &Value, root: &Value) -> Option<Value> {
        self.0.evaluate(&[("self", value), ("object", root)]).ok().flatten().filter(|result| !result.is_null())
    }
}
