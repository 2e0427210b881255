//! CEL as the API server evaluates it, with Kubernetes' libraries and a bound on cost.
//!
//! The `cel` crate parses. Checking types, estimating cost and evaluating are our own, since each has to agree with the
//! API server in detail.
//!
//! ```
//! # use crdhook_schema as crdhook;
//! use crdhook::cel::Expression;
//! use serde_json::json;
//!
//! let ports = Expression::compile("self.ports.filter(p, p > 80).map(p, string(p)).join(',')")?;
//! let value = ports.evaluate(&[("self", &json!({"ports": [80, 443, 8080]}))])?;
//! assert_eq!(value, Some(json!("443,8080")));
//! # Ok::<(), crdhook::cel::Error>(())
//! ```

pub(crate) mod checker;
mod compare;
mod escaping;
pub(crate) mod estimate;
mod evaluate;
mod implication;
mod library;
mod meter;
mod prices;
mod syntax;
#[cfg(test)]
mod tests;
mod validations;
mod value;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use self::checker::{Checked, Dialect, Type};
pub use self::checker::{Declared, TypeError};
use self::evaluate::Evaluator;
pub use self::implication::Facts;
use self::meter::Meter;
use self::value::Val;
use crate::FieldPath;

/// A compiled expression. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Expression {
    program: Arc<syntax::Program>,
    numbers: Arc<Numbers>,
}

/// By a term's address, how to give its value the type that the checker found. Plain JSON writes the `number` 2 as an
/// integer, and the sum of no items does not show what it is the sum of.
type Numbers = BTreeMap<usize, fn(i64) -> Val<'static>>;

/// Why an expression has no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not an expression, or calls a function that is not known.
    #[error("{0}")]
    Invalid(String),
    /// Evaluation failed as it would in the API server, as on a missing key or a division by zero.
    #[error("{0}")]
    Failed(String),
    /// An operator or function was given types that it does not take.
    #[error("no such overload: {0}")]
    NoOverload(String),
    /// Evaluation was stopped at the bound on cost or nesting.
    #[error("the expression is too costly: {0}")]
    TooCostly(&'static str),
    /// One of a CRD's rules has passed the API server's limit on cost.
    #[error("operation cancelled: actual cost limit exceeded")]
    OverCostLimit,
    /// The API server could go on, but this evaluator cannot.
    #[error("{0} is not supported")]
    Unsupported(&'static str),
}

type Result<T, E = Error> = std::result::Result<T, E>;

fn failed<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::Failed(message.into()))
}

impl Expression {
    /// Parses an expression, and checks that its functions exist and its literal patterns compile.
    pub fn compile(source: &str) -> Result<Self, Error> {
        syntax::compile(source).map(|program| Self { program: Arc::new(program), numbers: Arc::default() })
    }

    /// The variables that the expression reads, in alphabetical order.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.program.variables.iter().map(String::as_str)
    }

    /// Whether it reads `oldSelf`, which makes a CRD's rule one about updates.
    pub fn is_transition_rule(&self) -> bool {
        self.variables().any(|name| name == "oldSelf")
    }

    /// The paths within a variable that the expression may read, with all that lies beneath them.
    pub fn reads(&self, variable: &str) -> impl Iterator<Item = FieldPath> {
        self.program.selections.iter().filter_map(move |selection| {
            let mut names = selection.split('.');
            // An escaped name may also be a field's own.
            let is_plain = |name: &&str| !name.contains("__");
            (names.next() == Some(variable))
                .then(|| names.take_while(is_plain).fold(FieldPath::root(), |path, name| path.field(name)))
        })
    }

    /// The texts and whole numbers that are written in the expression.
    pub fn literals(&self) -> impl Iterator<Item = Value> {
        self.program.literals.iter().cloned()
    }

    /// Evaluates the expression on plain JSON, in which whole numbers are `int`.
    ///
    /// `optional.none()` gives `None`, and is left out of lists and maps. Bytes come out as base64; durations,
    /// timestamps, addresses and versions as text.
    pub fn evaluate(&self, variables: &[(&str, &Value)]) -> Result<Option<Value>, Error> {
        let variables = variables.iter().map(|&(name, value)| Ok((name, value::read(value, None)?)));
        let mut meter = Meter::default();
        let value = self.run(variables.collect::<Result<_>>()?, &mut meter)?;
        library::write_json(&value, &mut meter)
    }

    fn typed_by(&self, checked: Checked) -> Self {
        Self { program: Arc::clone(&self.program), numbers: Arc::new(checked.numbers) }
    }

    fn run<'a>(&'a self, variables: Vec<(&'a str, Val<'a>)>, meter: &mut Meter) -> Result<Val<'a>> {
        Evaluator { variables, unpaid: Vec::new(), numbers: &self.numbers, meter }.evaluate(&self.program.root)
    }
}

/// Checks an expression of a rules file against the schemas of its variables, and gives one that is evaluated with those
/// types. `result` is the name of the type that it must have, if any.
pub fn with_types(
    expression: &Expression,
    variables: &[(&str, Declared)],
    result: Option<&'static str>,
) -> Result<Expression, TypeError> {
    let variables = Vec::from_iter(variables.iter().map(|&(name, declared)| (name, declared.plain_type())));
    checker::check(expression, Dialect::Rules, &variables, result.map(Type::named))
        .map(|checked| expression.typed_by(checked))
}

/// The paths within `self` and `oldSelf` that a list of `x-kubernetes-validations` may read.
pub(crate) fn paths_in_rules(rules: &Value) -> Vec<FieldPath> {
    let sources = rules.as_array().into_iter().flatten().flat_map(|rule| [&rule["rule"], &rule["messageExpression"]]);
    let paths = |source| match Expression::compile(source) {
        Ok(expression) => Vec::from_iter(expression.reads("self").chain(expression.reads("oldSelf"))),
        Err(_) => vec![FieldPath::root()],
    };
    sources.filter_map(Value::as_str).flat_map(paths).collect()
}
