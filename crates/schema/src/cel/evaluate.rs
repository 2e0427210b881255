//! Walks an expression's tree.

use cel::common::ast::LiteralValue;

use super::library::{Function, sorted_by_key, to_text};
use super::meter::Meter;
use super::syntax::{Access, Binding, Item, Loop, LoopKind, Term};
use super::value::{Key, Text, Val, no_overload};
use super::{Error, Numbers, Result, failed, prices};
use crate::Feature;

/// The value of a term that has no variables.
pub(super) fn constant<'a>(term: &'a Term, numbers: &'a Numbers) -> Result<Val<'a>> {
    Evaluator { variables: Vec::new(), unpaid: Vec::new(), numbers, meter: &mut Meter::default() }.evaluate(term)
}

pub(super) struct Evaluator<'a, 'm> {
    /// The innermost is last.
    pub(super) variables: Vec<(&'a str, Val<'a>)>,
    /// What the first use of a variable still costs, by its place in `variables`.
    pub(super) unpaid: Vec<(usize, u64)>,
    pub(super) numbers: &'a Numbers,
    pub(super) meter: &'m mut Meter,
}

impl<'a> Evaluator<'a, '_> {
    pub(super) fn evaluate(&mut self, node: &'a Term) -> Result<Val<'a>> {
        let value = self.operand(node);
        self.meter.spend(|| u64::from(starts_a_lookup(node)))?;
        value
    }

    /// Evaluates a part of a larger lookup. The API server counts one for the whole, and one for each step in it.
    fn operand(&mut self, node: &'a Term) -> Result<Val<'a>> {
        self.meter.charge(1)?;
        let value = match node {
            Term::Literal(literal) => self.literal(literal),
            Term::Pattern(pattern) => Ok(Val::Pattern(pattern)),
            Term::Type(name) => Ok(Val::Type(name)),
            Term::Variable(name) => self.variable(name),
            Term::Select(access, operands) | Term::Index(access, operands) => self.access(*access, operands),
            Term::Constant(inner) => {
                let cost = self.meter.swap_cost(None);
                let value = self.evaluate(inner);
                self.meter.swap_cost(cost);
                value
            }
            Term::List(items) => self.list(items),
            Term::Map(entries) => self.map(entries),
            Term::Logic(decisive, operands) => decide(*decisive, operands.iter().map(|node| self.test(node))),
            Term::Conditional(operands) => {
                let branch = if self.test(&operands[0])? { 1 } else { 2 };
                self.operand(&operands[branch])
            }
            Term::Otherwise { unwrap, operands } => self.otherwise(*unwrap, operands),
            Term::Bind(binding, name, operands) => self.bind(*binding, name, operands),
            Term::Loop(each) => self.repeat(each),
            Term::Call(function, terms) => self.call(function, terms),
        };
        match value {
            Ok(Val::Int(whole)) if let Some(typed) = self.numbers.get(&node.address()) => Ok(typed(whole)),
            other => other,
        }
    }

    fn call(&mut self, function: &Function, terms: &'a [Term]) -> Result<Val<'a>> {
        // Nearly every call has one argument or two, and those need no allocation.
        let arguments: &[Val] = match terms {
            [only] => &[self.evaluate(only)?],
            [left, right] => &[self.evaluate(left)?, self.evaluate(right)?],
            _ => &terms.iter().map(|node| self.evaluate(node)).collect::<Result<Vec<_>>>()?,
        };
        self.meter.spend(|| prices::of_call(function.name, terms, arguments))?;
        function.call(arguments, self.meter)
    }

    fn test(&mut self, node: &'a Term) -> Result<bool> {
        truth(&self.evaluate(node)?)
    }

    /// Evaluates what will be compared with a map's keys.
    fn key(&mut self, node: &'a Term) -> Result<Val<'a>> {
        let key = self.operand(node)?;
        if let Val::String(text) = &key {
            self.meter.charge(text.len() / 100)?;
        }
        Ok(key)
    }

    fn literal(&mut self, literal: &'a LiteralValue) -> Result<Val<'a>> {
        Ok(match literal {
            LiteralValue::Null => Val::Null,
            LiteralValue::Boolean(flag) => Val::Bool(**flag),
            LiteralValue::Int(number) => Val::Int(**number),
            LiteralValue::UInt(number) => Val::Uint(**number),
            LiteralValue::Double(number) => Val::Double(**number),
            LiteralValue::String(text) => Val::String(Text::Borrowed(text)),
            LiteralValue::Bytes(bytes) => {
                self.meter.charge_text(bytes.len())?;
                Val::Bytes(bytes.inner().into())
            }
        })
    }

    fn variable(&mut self, name: &str) -> Result<Val<'a>> {
        let place = self.variables.iter().rposition(|(bound, _)| *bound == name);
        let place = place.ok_or_else(|| Error::Invalid(format!("unknown variable {name}")))?;
        if let Some((_, price)) = self.unpaid.iter_mut().find(|(unpaid, _)| *unpaid == place) {
            self.meter.spend(|| std::mem::take(price))?;
        }
        Ok(self.variables[place].1.clone())
    }

    fn access(&mut self, mut access: Access, [from, key]: &'a [Term; 2]) -> Result<Val<'a>> {
        let mut from = self.operand(from)?;
        // After one optional step, the rest of a chain is optional too.
        if let Val::Optional(inner) = &from {
            let Some(inner) = inner else { return Ok(if access == Access::Test { Val::Bool(false) } else { from }) };
            from = Val::clone(inner);
            if access == Access::Plain {
                access = Access::Optional;
            }
        }
        let key = self.key(key)?;
        let found = match (&from, Key::of(&key)) {
            (Val::Map(map), _) => map.get(&key),
            (Val::List(list), Some(Key::Number(index))) => {
                usize::try_from(index).ok().and_then(|index| list.get(index))
            }
            (Val::List(_), _) => return Err(no_overload("index", [&from, &key])),
            _ => None,
        };
        self.meter.spend(|| u64::from(found.is_some() || access != Access::Optional))?;
        match (access, found.transpose()?) {
            (Access::Test, found) => Ok(Val::Bool(found.is_some())),
            (Access::Optional, found) => Val::optional(found),
            (Access::Plain, Some(value)) => Ok(value),
            (Access::Plain, None) => {
                let problem = if matches!(from, Val::List(_)) { "index out of bounds" } else { "no such key" };
                let key = to_text(&key).unwrap_or_default();
                self.meter.charge_text(key.len())?;
                failed(format!("{problem}: {key}"))
            }
        }
    }

    fn item(&mut self, item: &'a Item) -> Result<Option<Val<'a>>> {
        let value = self.evaluate(&item.value)?;
        if item.optional { unwrap(&value) } else { Ok(Some(value)) }
    }

    fn list(&mut self, items: &'a [Item]) -> Result<Val<'a>> {
        self.meter.charge(10)?;
        self.meter.spend(|| prices::LIST)?;
        Val::list(items.iter().filter_map(|item| self.item(item).transpose()).collect::<Result<_>>()?)
    }

    fn map(&mut self, entries: &'a [(Term, Item)]) -> Result<Val<'a>> {
        self.meter.charge(30)?;
        self.meter.spend(|| prices::MAP + entries.iter().filter(|(key, _)| starts_a_lookup(key)).count() as u64)?;
        let mut pairs = Vec::new();
        for (key, item) in entries {
            let key = self.key(key)?;
            pairs.extend(self.item(item)?.map(|value| (key, value)));
        }
        Val::map(pairs)
    }

    fn otherwise(&mut self, unwrapped: bool, [first, second]: &'a [Term; 2]) -> Result<Val<'a>> {
        let first = self.evaluate(first)?;
        match unwrap(&first)? {
            Some(value) => Ok(if unwrapped { value } else { first }),
            None => self.evaluate(second),
        }
    }

    fn bind(&mut self, binding: Binding, name: &'a str, [value, body]: &'a [Term; 2]) -> Result<Val<'a>> {
        let before = self.meter.cost();
        let value = self.evaluate(value)?;
        let value = if binding == Binding::Plain { Some(value) } else { unwrap(&value)? };
        // The macro asks whether there is a value, and works it out again when the variable is first used.
        let mut again = self.meter.cost() - before + 1;
        self.meter.spend(|| 1 + u64::from(value.is_none() || binding == Binding::Map))?;
        let Some(value) = value else { return Ok(Val::Optional(None)) };
        if !self.meter.kubernetes.has(Feature::LazyBindings) {
            self.meter.spend(|| std::mem::take(&mut again))?;
        }
        self.unpaid.push((self.variables.len(), again));
        self.variables.push((name, value));
        let result = self.evaluate(body);
        self.variables.pop();
        self.unpaid.pop();
        if binding == Binding::Map { Val::optional(Some(result?)) } else { result }
    }

    fn repeat(&mut self, each: &'a Loop) -> Result<Val<'a>> {
        let range = self.evaluate(&each.range)?;
        let mut pairs: Box<dyn Iterator<Item = Result<(Val, Val)>>> = match &range {
            Val::List(list) => Box::new(list.iter().enumerate().map(|(index, item)| Ok((Val::count(index), item?)))),
            Val::Map(map) => map.entries(),
            _ => return Err(no_overload("iterate", [&range])),
        };
        let over_items = each.names.len() == 1 && matches!(range, Val::List(_));
        let steps = pairs.by_ref().filter_map(|pair| {
            let step = |(key, value): (Val<'a>, Val<'a>)| {
                let first = if over_items { value.clone() } else { key };
                Ok(self.step(each, [first.clone(), value])?.map(|result| (first, result)))
            };
            pair.and_then(step).transpose()
        });
        if let LoopKind::All | LoopKind::Exists = each.kind {
            let outcome = decide(each.kind == LoopKind::Exists, steps.map(|step| truth(&step?.1)));
            // It takes one more test of the loop's condition to stop early.
            return self
                .meter
                .spend(|| if pairs.next().is_some() { price_of_step(each, None) } else { 1 })
                .and(outcome);
        }
        let steps: Vec<_> = steps.collect::<Result<_>>()?;
        self.meter.spend(|| match each.kind {
            LoopKind::ExistsOne => 2,
            LoopKind::SortBy => 3 + prices::of_sorting(steps.len(), steps.first().map(|(_, key)| key)),
            _ => 1,
        })?;
        gather(each.kind, steps, self.meter)
    }

    /// The body's value for one item, unless the filter leaves it out.
    fn step(&mut self, each: &'a Loop, values: [Val<'a>; 2]) -> Result<Option<Val<'a>>> {
        self.meter.charge(if matches!(each.kind, LoopKind::ToList | LoopKind::Filter) { 12 } else { 3 })?;
        let outer = self.variables.len();
        self.variables.extend(each.names.iter().map(String::as_str).zip(values));
        let wanted = each.filter.as_ref().map_or(Ok(true), |filter| self.test(filter));
        let result = wanted.and_then(|wanted| wanted.then(|| self.evaluate(&each.body)).transpose());
        self.variables.truncate(outer);
        self.meter.spend(|| price_of_step(each, result.as_ref().ok().and_then(Option::as_ref))).and(result)
    }
}

/// The result of a loop, from its first variable and its body's value at each step.
fn gather<'a>(kind: LoopKind, steps: Vec<(Val<'a>, Val<'a>)>, meter: &mut Meter) -> Result<Val<'a>> {
    match kind {
        LoopKind::ToList => Val::list(steps.into_iter().map(|(_, result)| result).collect()),
        LoopKind::ToMap => Val::map(steps),
        LoopKind::SortBy => sorted_by_key(steps, meter),
        LoopKind::ToEntries => {
            let mut pairs = Vec::new();
            for (_, entries) in &steps {
                let Val::Map(entries) = entries else { return Err(no_overload("transformMapEntry", [entries])) };
                meter.charge(entries.len())?;
                pairs.extend(entries.entries().collect::<Result<Vec<_>>>()?);
            }
            let count = pairs.len();
            match Val::map(pairs)? {
                Val::Map(map) if map.len() < count => failed("insert failed: key already exists"),
                map => Ok(map),
            }
        }
        LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne | LoopKind::Filter => {
            let chosen = |(item, result)| truth(&result).map(|chosen| chosen.then_some(item)).transpose();
            let chosen: Vec<Val> = steps.into_iter().filter_map(chosen).collect::<Result<_>>()?;
            if kind == LoopKind::Filter { Val::list(chosen) } else { Ok(Val::Bool(chosen.len() == 1)) }
        }
    }
}

/// `||` and `&&` over any number of operands. One decisive operand outweighs the others' errors.
fn decide<'a>(decisive: bool, operands: impl Iterator<Item = Result<bool>>) -> Result<Val<'a>> {
    let mut outcome = Ok(Val::Bool(!decisive));
    for operand in operands {
        match operand {
            Ok(value) if value == decisive => return Ok(Val::Bool(decisive)),
            Err(error @ (Error::TooCostly(_) | Error::OverCostLimit)) => return Err(error),
            // What we cannot evaluate might have been decisive, so no other error may hide it.
            Err(error) if outcome.is_ok() || matches!(error, Error::Unsupported(_) | Error::Invalid(_)) => {
                outcome = Err(error);
            }
            _ => {}
        }
    }
    outcome
}

fn truth(value: &Val) -> Result<bool> {
    if let Val::Bool(flag) = value { Ok(*flag) } else { Err(no_overload("condition", [value])) }
}

fn unwrap<'a>(value: &Val<'a>) -> Result<Option<Val<'a>>> {
    if let Val::Optional(inner) = value { Ok(inner.as_deref().cloned()) } else { Err(no_overload("optional", [value])) }
}

/// Whether it is a variable, or steps into a value. `has` is free, and so is a lookup that starts at a conditional.
fn starts_a_lookup(term: &Term) -> bool {
    let mut start = term;
    while let Term::Select(_, operands) | Term::Index(_, operands) = start {
        start = &operands[0];
    }
    let is_lookup =
        matches!(term, Term::Variable(_) | Term::Index(..) | Term::Select(Access::Plain | Access::Optional, _));
    is_lookup && !matches!(start, Term::Conditional(_))
}

/// What the steps that a macro expands to cost for one item, beside its filter and its body.
fn price_of_step(each: &Loop, result: Option<&Val>) -> u64 {
    let new_list = if each.body.is_constant() { 0 } else { prices::LIST };
    match (each.kind, result) {
        (LoopKind::All, _) => 3,
        (LoopKind::Exists, _) => 4,
        (LoopKind::ExistsOne | LoopKind::Filter, Some(Val::Bool(false))) | (_, None) => 0,
        (LoopKind::ExistsOne | LoopKind::ToEntries, _) => 2,
        (LoopKind::Filter, _) => 3 + prices::LIST,
        (LoopKind::ToList | LoopKind::SortBy, _) => 2 + new_list,
        (LoopKind::ToMap, _) => 3,
    }
}
