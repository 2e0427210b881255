//! The entries of `x-kubernetes-validations`.

use crdhook_schema::cel::Expression;
use serde_json::Value;

pub(super) fn source(rule: &Value) -> &str {
    rule["rule"].as_str().unwrap_or_default().trim()
}

pub(super) fn compiled(rule: &Value) -> Option<Expression> {
    Expression::compile(source(rule)).ok()
}

/// A rule that reads `oldSelf` is only run on updates, unless that is optional.
pub(super) fn is_transition(rule: &Value) -> bool {
    // Searching is much quicker than compiling.
    source(rule).contains("oldSelf") && compiled(rule).is_none_or(|it| it.is_transition_rule())
}
