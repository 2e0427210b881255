//! Checks the types in a CEL expression. In a conversion one that fails gives no value and no message, and in a validation
//! it denies the request, so a misspelt field has to be caught on loading.

use crdhook_schema::cel::{self, Declared};

use super::Place;
use crate::mistake::Result;
use crate::syntax::Cel;

impl<'a> Place<'a> {
    pub(crate) fn declared(&self) -> Declared<'a> {
        if self.full.is_empty() { Declared::root(self.schema) } else { Declared::of(self.schema) }
    }
}

/// The expression, to be evaluated with these variables' types. `result` names the type that it must have.
pub(crate) fn typed(cel: &Cel, variables: &[(&str, Declared)], result: Option<&'static str>) -> Result<Cel> {
    let expression = cel::with_types(&cel.expression, variables, result).map_err(|error| {
        error.advice.into_iter().fold(cel.at.mistake(error.message), |mistake, advice| mistake.help(advice))
    })?;
    Ok(Cel { expression, ..cel.clone() })
}
