//! Compiling a schema's CEL rules, and holding their estimated cost to the API server's budgets.

use std::collections::HashSet;

use serde_json::Value;

use super::{Assessor, Kind, RULE_BUDGET, Review, RuleCost, SCHEMA_BUDGET, blame, children, items, text, update};
use crate::cel::checker::{self, Checked, Dialect, Type};
use crate::cel::estimate::sizes::{REQUEST_BYTES, Sizing, smallest};
use crate::cel::{Declared, Expression, estimate};
use crate::{FieldPath, ListType, Schema, json_path};

/// How many rules that are over budget get advice, which takes some hundred estimates each.
const MOST_ADVISED: usize = 20;

/// A schema, with what lies around it.
struct Site<'s> {
    schema: &'s Schema,
    declared: Declared<'s>,
    at: FieldPath,
    field: FieldPath,
    /// The lists and maps around it, which repeat its rules.
    containers: Vec<&'s Schema>,
    is_beneath_rules: bool,
    /// Whether a schema around it has no type, though that one or one further out has rules.
    is_untyped: bool,
}

/// An expression that compiles.
pub(super) struct Compiled<'s> {
    pub checked: Checked<'s>,
    declared: Declared<'s>,
    /// None for a message, which the API server counts once.
    containers: Vec<&'s Schema>,
}

impl<'s> Compiled<'s> {
    pub fn cost(&self, sizing: &Sizing<'s>) -> u64 {
        let bounds = Vec::from_iter(self.containers.iter().map(|container| sizing.bound(container)));
        let repeats = bounds.into_iter().try_fold(1, |repeats: u64, bound| Some(repeats.saturating_mul(bound?)));
        let repeats = repeats.unwrap_or_else(|| REQUEST_BYTES / (smallest(self.declared) + 1));
        estimate::of(&self.checked.root, self.declared, sizing).saturating_mul(repeats)
    }
}

struct Compiler<'a, 'r, 's> {
    review: &'a mut Review<'r>,
    assessor: &'a mut Assessor,
    stored: HashSet<[&'r str; 2]>,
    version: &'a str,
    compiled: Vec<(Compiled<'s>, RuleCost)>,
}

impl Review<'_> {
    pub(super) fn check_rules(&mut self, assessor: &mut Assessor, schema: &Schema, version: &Value, at: &FieldPath) {
        let (name, mut stored, kubernetes) = (text(&version["name"]), HashSet::new(), self.kubernetes);
        update::expressions(self.old, &mut stored);
        let is_unchanged = update::version(self.old, name).is_some_and(|old| old["schema"] == version["schema"]);
        let mut compiler = Compiler { review: self, assessor, stored, version: name, compiled: Vec::new() };
        let (field, containers, is_beneath_rules, is_untyped) = Default::default();
        let declared = Declared::root(schema);
        compiler.visit(Site { schema, declared, at: at.clone(), field, containers, is_beneath_rules, is_untyped });
        let (rules, costs): (Vec<_>, Vec<_>) = compiler.compiled.into_iter().unzip();

        let too_dear =
            Vec::from_iter(rules.iter().zip(&costs).filter(|(_, priced)| priced.cost > RULE_BUDGET && !is_unchanged));
        for (index, (rule, priced)) in too_dear.iter().enumerate() {
            let advice = (index < MOST_ADVISED)
                .then(|| blame::advice(schema, std::slice::from_ref(*rule), RULE_BUDGET, kubernetes));
            let message = over_budget("its estimated cost", priced.cost, RULE_BUDGET);
            self.report(Kind::Cost, priced.path.clone(), message, advice.flatten());
        }
        // A rule that is over its own budget has said it all.
        let total = costs.iter().fold(0, |total: u64, rule| total.saturating_add(rule.cost));
        if total > SCHEMA_BUDGET && too_dear.is_empty() {
            let message = over_budget("the estimated cost of all its rules", total, SCHEMA_BUDGET);
            self.report(Kind::Cost, at.clone(), message, blame::advice(schema, &rules, SCHEMA_BUDGET, kubernetes));
        }
        self.found.costs.extend(costs);
    }
}

fn over_budget(what: &str, cost: u64, budget: u64) -> String {
    match cost as f64 / budget as f64 {
        1e9.. => format!("{what} has no bound, and the API server allows {budget}"),
        factor => format!("{what} is {cost}, {factor:.1} times the {budget} that the API server allows"),
    }
}

impl<'s> Compiler<'_, '_, 's> {
    fn visit(&mut self, mut site: Site<'s>) {
        let rules = site.schema.keywords.get("x-kubernetes-validations").map_or(&[][..], items);
        for (index, rule) in rules.iter().enumerate() {
            self.check_rule(rule, &site, &site.at.field("x-kubernetes-validations").index(index));
        }
        site.is_beneath_rules |= !rules.is_empty();
        site.is_untyped |= site.is_beneath_rules && site.declared.cel_type().is_none();
        if site.schema.items.is_some() || site.schema.additional.is_some() {
            site.containers.push(site.schema);
        }
        for (schema, at, step) in children(site.schema, &site.at) {
            // Beneath a rule at a resource's root, its name has lost the bounds that the schema gives it.
            let seen = step.name().filter(|_| site.is_beneath_rules).and_then(|name| site.declared.property(name));
            let (declared, field) = (seen.unwrap_or(Declared::of(schema)), site.field.join([step]));
            self.visit(Site { schema, declared, at, field, containers: site.containers.clone(), ..site });
        }
    }

    fn check_rule(&mut self, rule: &Value, site: &Site<'s>, at: &FieldPath) {
        if let Err(problem) = json_path::follow(site.schema, text(&rule["fieldPath"])) {
            self.review.refuse(at.field("fieldPath"), problem);
        }
        let Some(variables) = site.declared.as_self(rule["optionalOldSelf"] == true).filter(|_| !site.is_untyped)
        else {
            let message = "cannot stand where the schema gives no type";
            return self.review.report(Kind::Expression, at.field("rule"), message, None);
        };
        let Some(expression) = self.compile(rule, "rule", &variables, site, at) else { return };
        if rule.get("messageExpression").is_some() {
            self.compile(rule, "messageExpression", &variables, site, at);
        }
        let is_unpaired = |list: &&Schema| list.items.is_some() && !matches!(list.list_type, ListType::Map(_));
        match expression.is_transition_rule() {
            true if site.containers.iter().any(is_unpaired) => {
                let message = "oldSelf cannot be used in a list with no keys";
                let advice = "give the list keys with x-kubernetes-list-type: map, or move the rule to the list";
                self.review.report(Kind::Invalid, at.field("rule"), message, Some(advice.into()));
            }
            false if rule.get("optionalOldSelf").is_some() => {
                self.review.refuse(at.field("optionalOldSelf"), "needs a rule that uses oldSelf")
            }
            _ => {}
        }
    }

    /// `key` is `rule` or `messageExpression`.
    fn compile(
        &mut self,
        rule: &Value,
        key: &str,
        variables: &[(&str, Type<'s>)],
        site: &Site<'s>,
        at: &FieldPath,
    ) -> Option<Expression> {
        let (source, kubernetes) = (text(&rule[key]), self.review.kubernetes);
        let dialect = Dialect::Crd { kubernetes, is_stored: self.stored.contains(&[key, source]) };
        let (result, containers) =
            if key == "rule" { ("bool", site.containers.clone()) } else { ("string", Vec::new()) };
        let parsed = self.assessor.parsed.entry(source.into()).or_insert_with(|| Expression::compile(source)).clone();
        let path = at.field(key);
        let mut refuse = |message, advice| self.review.report(Kind::Expression, path.clone(), message, advice);
        let expression = parsed.map_err(|error| refuse(error.to_string(), None)).ok()?;
        let checked = checker::check(&expression, dialect, variables, Some(Type::named(result)));
        let checked = checked.map_err(|error| refuse(error.message, error.advice)).ok()?;
        let compiled = Compiled { checked, declared: site.declared, containers };
        let cost = compiled.cost(&Sizing::new(kubernetes));
        let priced =
            RuleCost { path, version: self.version.into(), field: site.field.clone(), source: source.into(), cost };
        self.compiled.push((compiled, priced));
        Some(expression)
    }
}
