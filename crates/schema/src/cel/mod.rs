//! CEL as the API server evaluates it, with Kubernetes' libraries and a bound on cost.
//!
//! The `cel` crate parses. Evaluation is our own, since it has to read JSON through a schema without copying it,
//! compare sets and list-maps as Kubernetes does, and count every step. Types are checked only as values meet.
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

mod compare;
mod evaluate;
mod library;
mod meter;
mod syntax;
#[cfg(test)]
mod tests;
mod validations;
mod value;

use std::sync::Arc;

use serde_json::Value;

use self::evaluate::Evaluator;
use self::meter::Meter;
use self::value::Val;
pub use self::value::unescape;

/// A compiled expression. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Expression(Arc<syntax::Program>);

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
        syntax::compile(source).map(|program| Self(Arc::new(program)))
    }

    /// The variables that the expression reads, in alphabetical order.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.0.variables.iter().map(String::as_str)
    }

    /// The texts and whole numbers that are written in the expression.
    pub fn literals(&self) -> impl Iterator<Item = Value> {
        self.0.literals.iter().cloned()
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

    fn run<'a>(&'a self, variables: Vec<(&'a str, Val<'a>)>, meter: &mut Meter) -> Result<Val<'a>> {
        Evaluator { variables, meter }.evaluate(&self.0.root)
    }
}
