//! Walks an expression's tree.

use cel::common::ast::LiteralValue;

use super::library::{sorted_by_key, to_text};
use super::meter::Meter;
use super::syntax::{Access, Binding, Item, Loop, LoopKind, Term};
use super::value::{Key, Text, Val, no_overload};
use super::{Error, Result, failed};

pub(super) struct Evaluator<'a, 'm> {
    /// The innermost is last.
    pub(super) variables: Vec<(&'a str, Val<'a>)>,
    pub(super) meter: &'m mut Meter,
}

impl<'a> Evaluator<'a, '_> {
    pub(super) fn evaluate(&mut self, node: &'a Term) -> Result<Val<'a>> {
        self.meter.charge(1)?;
        match node {
            Term::Literal(literal) => self.literal(literal),
            Term::Pattern(pattern) => Ok(Val::Pattern(pattern)),
            Term::Type(name) => Ok(Val::Type(name)),
            Term::Variable(name) => self.variable(name),
            Term::Access(access, operands) => self.access(*access, operands),
            Term::List(items) => self.list(items),
            Term::Map(entries) => self.map(entries),
            Term::Logic(decisive, operands) => decide(*decisive, operands.iter().map(|node| self.test(node))),
            Term::Conditional(operands) => {
                let branch = if self.test(&operands[0])? { 1 } else { 2 };
                self.evaluate(&operands[branch])
            }
            Term::Otherwise { unwrap, operands } => self.otherwise(*unwrap, operands),
            Term::Bind(binding, name, operands) => self.bind(*binding, name, operands),
            Term::Loop(each) => self.repeat(each),
            Term::Call(function, terms) => {
                let mut arguments: Vec<Val> = terms.iter().map(|node| self.evaluate(node)).collect::<Result<_>>()?;
                type_empty_sums(terms, &mut arguments);
                function.call(&arguments, self.meter)
            }
        }
    }

    fn test(&mut self, node: &'a Term) -> Result<bool> {
        truth(&self.evaluate(node)?)
    }

    /// Evaluates what will be compared with a map's keys.
    fn key(&mut self, node: &'a Term) -> Result<Val<'a>> {
        let key = self.evaluate(node)?;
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

    fn variable(&self, name: &str) -> Result<Val<'a>> {
        let found = self.variables.iter().rev().find(|(bound, _)| *bound == name);
        found.map(|(_, value)| value.clone()).ok_or_else(|| Error::Invalid(format!("unknown variable {name}")))
    }

    fn access(&mut self, mut access: Access, [from, key]: &'a [Term; 2]) -> Result<Val<'a>> {
        let mut from = self.evaluate(from)?;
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
        Val::list(items.iter().filter_map(|item| self.item(item).transpose()).collect::<Result<_>>()?)
    }

    fn map(&mut self, entries: &'a [(Term, Item)]) -> Result<Val<'a>> {
        self.meter.charge(30)?;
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
        let value = self.evaluate(value)?;
        let Some(value) = (if binding == Binding::Plain { Some(value) } else { unwrap(&value)? }) else {
            return Ok(Val::Optional(None));
        };
        self.variables.push((name, value));
        let result = self.evaluate(body);
        self.variables.pop();
        if binding == Binding::Map { Val::optional(Some(result?)) } else { result }
    }

    fn repeat(&mut self, each: &'a Loop) -> Result<Val<'a>> {
        let range = self.evaluate(&each.range)?;
        let pairs: Box<dyn Iterator<Item = Result<(Val, Val)>>> = match &range {
            Val::List(list) => Box::new(list.iter().enumerate().map(|(index, item)| Ok((Val::count(index), item?)))),
            Val::Map(map) => map.entries(),
            _ => return Err(no_overload("iterate", [&range])),
        };
        let over_items = each.names.len() == 1 && matches!(range, Val::List(_));
        let steps = pairs.filter_map(|pair| {
            let step = |(key, value): (Val<'a>, Val<'a>)| {
                let first = if over_items { value.clone() } else { key };
                Ok(self.step(each, [first.clone(), value])?.map(|result| (first, result)))
            };
            pair.and_then(step).transpose()
        });
        if let LoopKind::All | LoopKind::Exists = each.kind {
            return decide(each.kind == LoopKind::Exists, steps.map(|step| truth(&step?.1)));
        }
        let steps = steps.collect::<Result<_>>()?;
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
        result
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
            Err(error @ Error::TooCostly(_)) => return Err(error),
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

/// The API server knows the type of an empty list's sum from the expression. We take it from the other operand.
fn type_empty_sums(terms: &[Term], arguments: &mut [Val]) {
    fn is_sum(term: &Term) -> bool {
        let Term::Call(function, operands) = term else { return false };
        function.name() == ".sum" || (matches!(function.name(), "_+_" | "_-_" | "_*_") && operands.iter().all(is_sum))
    }
    for (sum, other) in [(0, 1), (1, 0)] {
        let zero = match (arguments.get(sum), arguments.get(other)) {
            (Some(Val::Int(0)), Some(Val::Double(_))) => Val::Double(0.0),
            (Some(Val::Int(0)), Some(Val::Uint(_))) => Val::Uint(0),
            (Some(Val::Int(0)), Some(Val::Duration(_) | Val::Timestamp(_))) => Val::Duration(0),
            _ => continue,
        };
        if is_sum(&terms[sum]) {
            arguments[sum] = zero;
        }
    }
}
