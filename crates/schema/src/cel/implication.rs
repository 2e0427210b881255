//! Showing that a rule holds for every value that is known to pass other rules.

use cel::common::ast::LiteralValue;

use super::Expression;
use super::escaping::unescape;
use super::syntax::{Access, Term};

/// What is known of every value at one place.
pub struct Facts<'a> {
    holding: Vec<&'a Term>,
    has_field: &'a dyn Fn(&str) -> Option<bool>,
}

impl<'a> Facts<'a> {
    /// `has_field` says whether all the values have a field, or none, if either is so.
    pub fn new(rules: impl Iterator<Item = &'a Expression>, has_field: &'a dyn Fn(&str) -> Option<bool>) -> Self {
        Self { holding: rules.flat_map(|rule| operands(&rule.program.root, false)).collect(), has_field }
    }

    /// `false` only means that it could not be shown.
    pub fn imply(&self, rule: &Expression) -> bool {
        self.value_of(&rule.program.root) == Some(true)
    }

    fn value_of(&self, term: &Term) -> Option<bool> {
        match term {
            _ if self.holding.contains(&term) => Some(true),
            Term::Literal(LiteralValue::Boolean(flag)) => Some(**flag),
            Term::Conditional(parts) => self.value_of(&parts[if self.value_of(&parts[0])? { 1 } else { 2 }]),
            // `||` and `&&` pass over an error in an operand that does not decide them, so one operand is enough.
            &Term::Logic(decisive, _) => {
                let parts = operands(term, decisive);
                let values = Vec::from_iter(parts.iter().map(|part| self.value_of(part)));
                if values.contains(&Some(decisive)) || (decisive && self.has_a_true_one(&parts)) {
                    return Some(decisive);
                }
                (!values.contains(&None)).then_some(!decisive)
            }
            _ => match negated(term) {
                Some(inner) => self.value_of(inner).map(|value| !value),
                None => (self.has_field)(&unescape(tested_field(term)?)),
            },
        }
    }

    /// Whether these alternatives include all of a known rule's, or ask both for a field and for its absence.
    fn has_a_true_one(&self, alternatives: &[&Term]) -> bool {
        let is_among = |term: &Term| alternatives.contains(&term);
        let mut opposites = alternatives.iter().filter_map(|term| negated(term));
        self.holding.iter().any(|rule| operands(rule, true).into_iter().all(is_among))
            || opposites.any(|term| tested_field(term).is_some() && is_among(term))
    }
}

/// The operands of a chain of `||`, if `decisive` is true, or of `&&`. Any other term is its own only one.
fn operands(term: &Term, decisive: bool) -> Vec<&Term> {
    match term {
        Term::Logic(own, pair) if *own == decisive => pair.iter().flat_map(|it| operands(it, decisive)).collect(),
        _ => vec![term],
    }
}

fn negated(term: &Term) -> Option<&Term> {
    let Term::Call(function, arguments) = term else { return None };
    arguments.first().filter(|_| function.name == "!_")
}

/// The name in `has(self.name)`, which unlike a test further down cannot fail.
fn tested_field(term: &Term) -> Option<&str> {
    let Term::Select(Access::Test, parts) = term else { return None };
    match &**parts {
        [Term::Variable(variable), Term::Literal(LiteralValue::String(name))] if variable == "self" => Some(name),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_is_implied_only_where_that_is_sure() {
        let compile = |source| Expression::compile(source).unwrap();
        let known = ["self.a > 1 && self.b == 'x y'", "self.c || self.d", "self.f.matches('^a')"].map(compile);
        let has_field = |name: &str| ["new", "a-b", "a"].contains(&name).then_some(name == "a");
        let facts = Facts::new(known.iter(), &has_field);
        for (rule, implied) in [
            ("(self.a>1)", true),
            ("self.b == \"x y\" // a comment", true),
            ("self.d || self.e || self.c", true),
            ("has(self.new) ? self.new > 1 : true", true),
            ("!(has(self.new) && self.c)", true),
            ("!has(self.a__dash__b) && has(self.a)", true),
            ("has(self.e) || !has(self.e)", true),
            ("self.f.matches(r'^a')", true),
            ("self.f.matches('^b')", false),
            ("self.a > 1.0", false),
            ("self.a >= 1", false),
            ("has(self.e.f) || !has(self.e.f)", false),
            ("has(oldSelf.a)", false),
            ("self.b == 'xy'", false),
            ("self.c", false),
            ("self.c || self.d ? self.e : false", false),
            ("!has(self.new) == self.c", false),
            ("!has(self.new) && self.c", false),
            ("self.e // || true", false),
            ("self.b == 'p || true || q'", false),
        ] {
            assert_eq!(facts.imply(&compile(rule)), implied, "{rule}");
        }
    }
}
