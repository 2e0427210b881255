//! Checks conditions and CEL expressions against a scope.

use crdhook_schema::Segment;
use crdhook_schema::cel::{self, Declared};

use super::Place;
use crate::mistake::Result;
use crate::plan::{self, Formula};
use crate::syntax::{Cel, Field, Literal, Test};

pub(crate) fn tests(condition: &[Test], scope: &Place) -> Result<Vec<plan::Test>> {
    let test = |test: &Test| match test {
        Test::Has(field) => field_test(field, None, scope),
        Test::Is(field, value) => field_test(field, Some(std::slice::from_ref(value)), scope),
        Test::In(field, values) => field_test(field, Some(values), scope),
        Test::Not(inner) => tests(inner, scope).map(plan::Test::Not),
        Test::Any(choices) => {
            choices.iter().map(|inner| tests(inner, scope)).collect::<Result<_>>().map(plan::Test::Any)
        }
        Test::Cel(cel) => formula(cel, scope, Some("bool")).map(plan::Test::Cel),
    };
    condition.iter().map(test).collect()
}

fn field_test(field: &Field, values: Option<&[Literal]>, scope: &Place) -> Result<plan::Test> {
    if field.path.contains(&Segment::Each) {
        let help = "use `[field=value]`, or `cel` with `exists`";
        return Err(field.at.mistake("a condition cannot use `[*]`").help(help));
    }
    let place = scope.find(field)?;
    let one_of = values.map(|values| values.iter().map(|value| place.read(value)).collect()).transpose()?;
    Ok(plan::Test::Field { path: place.path, from_root: field.from_root, one_of })
}

pub(crate) fn formula(cel: &Cel, this: &Place, result: Option<&'static str>) -> Result<Formula> {
    let root = Place::root(this.version);
    let this = this.find(&Field { path: cel.this.clone(), from_root: false, at: cel.at.clone() })?;
    let typed = typed(cel, &[("self", this.declared()), ("object", root.declared())], result)?;
    Ok(Formula(typed.expression, this.path))
}

/// The expression, to be evaluated with these variables' types. `result` names the type that it must have.
///
/// In a conversion one that fails gives no value and no message, and in a validation it denies the request, so a
/// misspelt field has to be caught on loading.
pub(crate) fn typed(cel: &Cel, variables: &[(&str, Declared)], result: Option<&'static str>) -> Result<Cel> {
    let expression = cel::with_types(&cel.expression, variables, result).map_err(|error| {
        error.advice.into_iter().fold(cel.at.mistake(error.message), |mistake, advice| mistake.help(advice))
    })?;
    Ok(Cel { expression, ..cel.clone() })
}
