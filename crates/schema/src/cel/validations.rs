//! A CRD's `x-kubernetes-validations`.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::checker::{self, Declared, Dialect};
use super::meter::Meter;
use super::value::{self, Val};
use super::{Error, Expression, Result};
use crate::lists::OldItems;
use crate::ratchet::Ratchet;
use crate::typed::segment_of;
use crate::{
    Fault, FaultKind, FieldPath, Kubernetes, Path, RuleOutcome, Schema, Segment, Type, Unchecked, Version, json_path,
};

/// The API server's limit for all the rules of one object.
const OBJECT_BUDGET: u64 = 10_000_000;
/// Our own, on [work](Meter::charge).
const OBJECT_WORK: usize = 100_000_000;
/// The API server falls back on the fixed message past this length.
const MAX_MESSAGE: usize = 5 * 1024;

impl Version {
    /// Runs the schema's CEL rules on a whole object that has been pruned, defaulted and [validated](Self::validate).
    ///
    /// With `old` it is an update: transition rules apply, and faults are ratcheted.
    pub fn validate_rules(&self, object: &Value, old: Option<&Value>) -> RuleOutcome {
        self.validate_rules_on(Kubernetes::NEWEST, object, old)
    }

    pub(crate) fn validate_rules_on(&self, kubernetes: Kubernetes, object: &Value, old: Option<&Value>) -> RuleOutcome {
        let tree = self.compiled.rules.get_or_init(|| Box::new(RuleTree::new(&self.schema, &mut HashMap::new())));
        let tree = tree.downcast_ref().expect("only this function fills the cell");
        let ratchet = old.map(|old| Ratchet::new(&self.schema, object, old));
        let mut walk = Walk {
            ratchet,
            kubernetes,
            path: Path::root(),
            cost: 0,
            work: 0,
            is_stopped: false,
            outcome: RuleOutcome::default(),
        };
        walk.visit(tree, &self.schema, object, old);
        walk.outcome
    }
}

/// The parts of a schema that have rules at or beneath them.
#[derive(Debug, Default)]
struct RuleTree {
    rules: Vec<Rule>,
    properties: BTreeMap<String, RuleTree>,
    /// For a list's items or a map's values.
    each: Option<Box<RuleTree>>,
}

#[derive(Debug)]
struct Rule {
    test: Arc<Source>,
    message: Option<String>,
    message_expression: Option<Arc<Source>>,
    kind: FaultKind,
    field_path: String,
    optional_old_self: bool,
}

/// An expression that is compiled on first use. Large CRDs repeat their rules, and one object meets few of them.
#[derive(Debug)]
struct Source {
    text: String,
    compiled: OnceLock<Result<Expression>>,
}

impl Source {
    fn compiled(&self) -> Result<&Expression> {
        self.compiled.get_or_init(|| Expression::compile(&self.text)).as_ref().map_err(Error::clone)
    }

    /// Values are read through the schema, so only the sum of no items needs the checker to tell its type.
    fn typed(text: &str, schema: &Schema, optional_old_self: bool) -> Option<Self> {
        let expression = Expression::compile(Some(text).filter(|text| text.contains(".sum"))?).ok()?;
        let dialect = Dialect::Crd { kubernetes: Kubernetes::NEWEST, is_stored: true };
        let checked =
            checker::check(&expression, dialect, &Declared::of(schema).as_self(optional_old_self)?, None).ok()?;
        Some(Self { text: text.into(), compiled: OnceLock::from(Ok(expression.typed_by(checked))) })
    }
}

type Sources = HashMap<String, Arc<Source>>;

impl RuleTree {
    fn new(schema: &Schema, sources: &mut Sources) -> Self {
        let mut tree = Self::default();
        tree.add(schema, sources);
        tree
    }

    fn add(&mut self, schema: &Schema, sources: &mut Sources) {
        let listed = |keyword: &str| schema.keywords.get(keyword).and_then(Value::as_array).into_iter().flatten();
        self.rules.extend(listed("x-kubernetes-validations").filter_map(|rule| Rule::new(rule, schema, sources)));
        for (name, property) in &schema.properties {
            self.properties.entry(name.clone()).or_default().add(property, sources);
        }
        if let Some(inner) = schema.items.as_ref().or(schema.additional.as_ref()) {
            self.each.get_or_insert_default().add(inner, sources);
        }
        for part in listed("allOf").filter_map(|part| Schema::parse(part, &FieldPath::root()).ok()) {
            self.add(&part, sources);
        }
        self.properties.retain(|_, tree| !tree.is_empty());
        self.each.take_if(|tree| tree.is_empty());
    }

    fn is_empty(&self) -> bool {
        self.rules.is_empty() && self.properties.is_empty() && self.each.is_none()
    }
}

impl Rule {
    fn new(rule: &Value, schema: &Schema, sources: &mut Sources) -> Option<Self> {
        let text = |field: &str| rule[field].as_str().map(str::trim).filter(|text| !text.is_empty());
        let optional_old_self = rule["optionalOldSelf"] == true;
        let mut source = |text: &str| {
            if let Some(typed) = Source::typed(text, schema, optional_old_self) {
                return Arc::new(typed);
            }
            let new = || Arc::new(Source { text: text.into(), compiled: OnceLock::new() });
            Arc::clone(sources.entry(text.into()).or_insert_with(new))
        };
        let kinds = [FaultKind::Forbidden, FaultKind::Required, FaultKind::Duplicate];
        Some(Self {
            test: source(text("rule")?),
            message: text("message").map(String::from),
            message_expression: text("messageExpression").map(source),
            kind: kinds.into_iter().find(|kind| rule["reason"] == kind.reason()).unwrap_or(FaultKind::Invalid),
            field_path: text("fieldPath").unwrap_or_default().into(),
            optional_old_self,
        })
    }
}

struct Walk<'a> {
    ratchet: Option<Ratchet<'a>>,
    kubernetes: Kubernetes,
    path: Path<'a>,
    cost: u64,
    work: usize,
    is_stopped: bool,
    outcome: RuleOutcome,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, tree: &RuleTree, schema: &Schema, value: &'a Value, old: Option<&Value>) {
        // Beneath a node without a type, the API server has no CEL types and runs no rules.
        if value.is_null() || schema.kind == Type::Any && !self.path.is_empty() {
            return;
        }
        let old = old.filter(|old| !old.is_null());
        for rule in &tree.rules {
            if !self.is_stopped {
                self.apply(rule, schema, value, old);
            }
        }
        match (value, &tree.each, &schema.items) {
            (Value::Array(items), Some(each), Some(item_schema)) => {
                let old_items = OldItems::new(schema, old);
                for (index, item) in items.iter().enumerate() {
                    self.path.push(Segment::Index(index));
                    self.visit(each, item_schema, item, old_items.partner(item));
                    self.path.pop();
                }
            }
            (Value::Object(fields), each, _) => {
                for (name, field) in fields {
                    if let Some((tree, child)) = tree.properties.get(name).or(each.as_deref()).zip(schema.child(name)) {
                        self.path.push(segment_of(Some(schema), name));
                        self.visit(tree, child, field, old.and_then(|old| old.get(name)));
                        self.path.pop();
                    }
                }
            }
            _ => {}
        }
    }

    fn apply(&mut self, rule: &Rule, schema: &Schema, value: &Value, old: Option<&Value>) {
        let transition = rule.test.compiled().is_ok_and(|test| test.is_transition_rule());
        if transition && old.is_none() && !rule.optional_old_self {
            return;
        }
        let type_name = if schema.kind == Type::IntOrString { "" } else { schema.kind.name() };
        let invalid = |path, detail: String| Fault::invalid(path, format!("\"{type_name}\": {detail}"));
        let label = rule.message.as_ref().unwrap_or(&rule.test.text);
        let mut unchecked = None;
        match self.run(&rule.test, schema, value, old, rule.optional_old_self) {
            Ok(Val::Bool(true)) => {}
            Ok(_) => {
                let message = self.message(rule, schema, value, old);
                let within = json_path::follow(schema, &rule.field_path).map(|(path, _)| path).unwrap_or_default();
                let path = self.path.to_static().join(within);
                let fault = match rule.kind {
                    FaultKind::Invalid => invalid(path, message),
                    kind => Fault::new(kind, path, message),
                };
                // It is about this very update, so no earlier fault and no mapping accounts for it.
                let fault = if transition && old.is_some() { fault.unratcheted() } else { fault };
                let ratcheted =
                    !transition && self.ratchet.as_mut().is_some_and(|ratchet| ratchet.forgives(&self.path));
                if ratcheted { &mut self.outcome.ratcheted } else { &mut self.outcome.faults }.push(fault);
            }
            Err(error @ (Error::Failed(_) | Error::NoOverload(_))) => {
                self.outcome.faults.push(invalid(self.path.to_static(), format!("{error} evaluating rule: {label}")));
            }
            Err(error @ Error::OverCostLimit) => {
                let detail = format!(
                    "'{error}': no further validation rules will be run due to call cost exceeds limit for rule: {label}"
                );
                self.outcome.faults.push(invalid(self.path.to_static(), detail));
                self.is_stopped = true;
            }
            Err(error) => unchecked = Some(error.to_string()),
        }
        if self.cost > OBJECT_BUDGET && !self.is_stopped {
            let detail = "validation failed due to running out of cost budget, no further validation rules will be run";
            self.outcome.faults.push(invalid(self.path.to_static(), detail.into()));
        } else if self.work > OBJECT_WORK {
            unchecked = Some("the object's rules take too many steps in all, so no later rule was run".into());
        }
        self.is_stopped |= self.cost > OBJECT_BUDGET || self.work > OBJECT_WORK;
        let unchecked =
            unchecked.map(|reason| Unchecked { path: self.path.to_static(), rule: rule.test.text.clone(), reason });
        self.outcome.unchecked.extend(unchecked);
    }

    fn message(&mut self, rule: &Rule, schema: &Schema, value: &Value, old: Option<&Value>) -> String {
        let computed = rule.message_expression.as_ref().map(|source| self.run(source, schema, value, old, false));
        match computed {
            Some(Ok(Val::String(text)))
                if (1..=MAX_MESSAGE).contains(&text.trim().len()) && !text.trim().contains('\n') =>
            {
                text.trim().into()
            }
            _ => rule.message.clone().unwrap_or_else(|| format!("failed rule: {}", rule.test.text)),
        }
    }

    fn run<'v>(
        &mut self,
        source: &'v Source,
        schema: &'v Schema,
        value: &'v Value,
        old: Option<&'v Value>,
        optional_old_self: bool,
    ) -> Result<Val<'v>> {
        let expression = source.compiled()?;
        let mut variables = Vec::new();
        for name in expression.variables() {
            let read = |value| value::read(value, Some(schema));
            match (name, old) {
                ("self", _) => variables.push((name, read(value)?)),
                ("oldSelf", _) if optional_old_self => {
                    variables.push((name, Val::optional(old.map(read).transpose()?)?))
                }
                ("oldSelf", Some(old)) => variables.push((name, read(old)?)),
                _ => {}
            }
        }
        let mut meter = Meter::with_cost(self.kubernetes);
        let (allowed, result) = (meter.work_left(), expression.run(variables, &mut meter));
        (self.cost, self.work) = (self.cost.saturating_add(meter.cost()), self.work + allowed - meter.work_left());
        result
    }
}
