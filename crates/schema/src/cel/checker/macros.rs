//! Expanding macros to the loops and calls that the API server checks and prices.

use super::{ACCUMULATOR, Checker, Dialect, Fold, Node, Result, Shape, Type, wrong};
use crate::Feature;
use crate::cel::syntax::{Binding, Loop, LoopKind, Term};

/// The list that `sortBy` reads twice.
const UNSORTED: &str = "@unsorted";

impl<'s> Checker<'s> {
    pub(super) fn expand_loop(&mut self, each: &Loop) -> Result<Node<'s>> {
        match (&each.names[..], each.name.as_str()) {
            ([first, second], _) if first == second => return wrong(format!("both variables are named `{first}`")),
            ([_, _], name) => self.require(Feature::TwoVariableMacros, &format!("{name}() with two variables"))?,
            (_, "existsOne") if self.dialect != Dialect::Rules => {
                return wrong("existsOne() takes two variables; with one, write exists_one()");
            }
            _ => {}
        }
        let range = self.term(&each.range)?;
        if each.kind != LoopKind::SortBy {
            return self.fold(each, range);
        }
        self.bind(UNSORTED, range, |this| {
            let [list, again] = [this.variable(UNSORTED)?, this.variable(UNSORTED)?];
            let keys = this.fold(each, again)?;
            this.call(".sortBy", vec![list, keys])
        })
    }

    fn fold(&mut self, each: &Loop, range: Node<'s>) -> Result<Node<'s>> {
        let [key, value] = match &range.value_type {
            Type::Named("list", item) if each.names.len() == 1 => [item[0].clone(), Type::Dyn],
            Type::Named("list", item) => [Type::named("int"), item[0].clone()],
            Type::Named("map", entry) => [entry[0].clone(), entry[1].clone()],
            Type::Object(_) if self.dialect == Dialect::Rules => [Type::named("string"), Type::Dyn],
            Type::Dyn | Type::Variable(_) => [Type::Dyn, Type::Dyn],
            other => return wrong(format!("{}() needs a list or a map, not {other}", each.name)),
        };
        let start = match each.kind {
            LoopKind::All | LoopKind::Exists => self.flag(),
            LoopKind::ExistsOne => self.whole(0),
            LoopKind::ToMap | LoopKind::ToEntries => self.map(&[]),
            LoopKind::Filter | LoopKind::ToList | LoopKind::SortBy => self.list(&[]),
        }?;
        let outer = self.scope.len();
        self.scope.push((ACCUMULATOR.into(), start.value_type.clone()));
        self.scope.extend(each.names.iter().cloned().zip([key, value]));
        let filter = each.filter.as_ref().map(|filter| self.term(filter)).transpose()?;
        let body = self.term(&each.body)?;
        let (condition, step) = (self.condition(each.kind)?, self.step(each, filter, body)?);
        self.bindings.unify(std::slice::from_ref(&start.value_type), std::slice::from_ref(&step.value_type));
        let result = match each.kind {
            LoopKind::ExistsOne => self.whole(1).and_then(|one| self.accumulate("_==_", vec![one])),
            _ => self.variable(ACCUMULATOR),
        }?;
        self.scope.truncate(outer);
        let (names, value_type) = (each.names.clone(), result.value_type.clone());
        self.node(Shape::Fold(Fold { names, range, start, condition, step, result }.into()), &value_type)
    }

    fn condition(&mut self, kind: LoopKind) -> Result<Node<'s>> {
        let goes_on = match kind {
            LoopKind::All => self.variable(ACCUMULATOR),
            LoopKind::Exists => self.accumulate("!_", Vec::new()),
            _ => return self.flag(),
        }?;
        self.call("@not_strictly_false", vec![goes_on])
    }

    fn step(&mut self, each: &Loop, filter: Option<Node<'s>>, body: Node<'s>) -> Result<Node<'s>> {
        let tests = matches!(each.kind, LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne | LoopKind::Filter);
        if let Some(test) =
            filter.as_ref().or(tests.then_some(&body)).filter(|it| !matches!(it.value_type.name(), "bool" | "dyn"))
        {
            return wrong(format!("{}() needs a condition, not {}", each.name, test.value_type));
        }
        let (filter, step) = match each.kind {
            LoopKind::All => (None, self.accumulate("_&&_", vec![body])),
            LoopKind::Exists => (None, self.accumulate("_||_", vec![body])),
            LoopKind::ExistsOne => (Some(body), self.whole(1).and_then(|one| self.accumulate("_+_", vec![one]))),
            LoopKind::Filter => (Some(body), self.variable(&each.names[0]).and_then(|item| self.append(item))),
            LoopKind::ToList | LoopKind::SortBy => (filter, self.append(body)),
            LoopKind::ToMap => {
                (filter, self.variable(&each.names[0]).and_then(|key| self.accumulate("@insert", vec![key, body])))
            }
            LoopKind::ToEntries => (filter, self.accumulate("@insert", vec![body])),
        };
        let Some(filter) = filter else { return step };
        let unchanged = self.variable(ACCUMULATOR)?;
        self.call("_?_:_", vec![filter, step?, unchanged])
    }

    fn append(&mut self, item: Node<'s>) -> Result<Node<'s>> {
        let list_type = item.value_type.clone().inside("list");
        let list = self.node(Shape::List(vec![item]), &list_type)?;
        self.accumulate("_+_", vec![list])
    }

    /// Calls a function on the value so far, and on further arguments.
    fn accumulate(&mut self, name: &str, mut arguments: Vec<Node<'s>>) -> Result<Node<'s>> {
        arguments.insert(0, self.variable(ACCUMULATOR)?);
        self.call(name, arguments)
    }

    fn flag(&mut self) -> Result<Node<'s>> {
        self.node(Shape::Literal(1, None), &Type::named("bool"))
    }

    pub(super) fn expand_binding(
        &mut self,
        binding: Binding,
        name: &str,
        [value, body]: &[Term; 2],
    ) -> Result<Node<'s>> {
        if binding == Binding::Plain {
            if self.dialect != Dialect::Rules {
                return wrong("the API server has no cel.bind()");
            }
            let value = self.term(value)?;
            return self.bind(name, value, |this| this.term(body));
        }
        let value = std::slice::from_ref(value);
        let (is_present, value) = (self.call_on(".hasValue", value)?, self.call_on(".value", value)?);
        let mut mapped = self.bind(name, value, |this| this.term(body))?;
        if binding == Binding::Map {
            mapped = self.call("optional.of", vec![mapped])?;
        }
        let none = self.call("optional.none", Vec::new())?;
        self.call("_?_:_", vec![is_present, mapped, none])
    }

    fn bind(
        &mut self,
        name: &str,
        value: Node<'s>,
        body: impl FnOnce(&mut Self) -> Result<Node<'s>>,
    ) -> Result<Node<'s>> {
        self.scope.push((name.into(), value.value_type.clone()));
        let body = body(self)?;
        self.scope.pop();
        let value_type = body.value_type.clone();
        self.node(Shape::Bind(name.into(), Box::new([value, body])), &value_type)
    }
}
