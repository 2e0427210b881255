//! Finding the overloads that fit a call.

use super::overloads::{self, Overload};
use super::{Checker, Dialect, Node, Result, Shape, Type, wrong};
use crate::cel::library::Availability;
use crate::cel::syntax::Term;

impl<'s> Checker<'s> {
    pub(super) fn call_on(&mut self, name: &str, terms: &[Term]) -> Result<Node<'s>> {
        let mut arguments = Vec::new();
        for term in terms {
            arguments.push(self.term(term)?);
        }
        self.call(name, arguments)
    }

    pub(super) fn call(&mut self, name: &str, arguments: Vec<Node<'s>>) -> Result<Node<'s>> {
        let given = Vec::from_iter(arguments.iter().map(|argument| argument.value_type.clone()));
        let (offered, withheld): (Vec<_>, Vec<_>) = overloads::of(name).iter().partition(|it| self.offers(it));
        let (mut fitting, mut result) = self.fitting(&offered, &given);
        if result.is_none() && self.dialect == Dialect::Rules {
            (fitting, result) = self.fitting_loosely(name, &offered, &given);
        }
        if let Some(result) = result {
            return self.node(Shape::Call(name.into(), arguments, fitting), &result);
        }
        let shown = name.trim_matches(['.', '@']);
        match self.fitting(&withheld, &given).0.first().map(|overload| overload.availability) {
            Some(Availability::With(feature)) => self.require(feature, &format!("{shown}()"))?,
            Some(_) => return wrong(format!("the API server has no {shown}() that is called in this way")),
            None => {}
        }
        let given = Vec::from_iter(given.iter().map(Type::to_string)).join(", ");
        wrong(format!("found no matching overload for '{shown}' applied to ({given})"))
    }

    fn offers(&self, overload: &Overload) -> bool {
        match overload.availability {
            Availability::Always => true,
            Availability::With(feature) => self.has(feature),
            Availability::RulesFiles => self.dialect == Dialect::Rules,
        }
    }

    /// Several fit where an argument is `dyn`. If they differ in their result, that is `dyn` too.
    fn fitting(&mut self, all: &[&'static Overload], given: &[Type<'s>]) -> (Vec<&'static Overload>, Option<Type<'s>>) {
        let (mut fitting, mut result) = (Vec::new(), None);
        for overload in all.iter().filter(|overload| overload.parameters.len() == given.len()) {
            let fresh = [self.bindings.fresh(), self.bindings.fresh()];
            let instance = |general: &Type<'s>| {
                general.rewritten(&|part| if let Type::Variable(at) = part { Some(fresh[*at].clone()) } else { None })
            };
            if self.bindings.unify(given, &Vec::from_iter(overload.parameters.iter().map(instance))) {
                let own = self.bindings.resolve(&instance(&overload.result));
                result = Some(if result.is_none_or(|earlier| earlier == own) { own } else { Type::Dyn });
                fitting.push(*overload);
            }
        }
        (fitting, result)
    }

    /// A rules file is evaluated on plain JSON, so much works there that the API server would not compile.
    fn fitting_loosely(
        &mut self,
        name: &str,
        all: &[&'static Overload],
        given: &[Type<'s>],
    ) -> (Vec<&'static Overload>, Option<Type<'s>>) {
        let compares =
            matches!(name, "_==_" | "_!=_" | "@in" | ".indexOf" | ".lastIndexOf") || name.starts_with("sets.");
        let joins = matches!(name, "_?_:_" | ".or" | ".orValue" | "_+_" | "@insert" | ".flatten");
        let blur = |part: &Type<'s>| match part.name() {
            "object" => Some(Type::Named("map", vec![Type::named("string"), Type::Dyn])),
            "null" | "int" | "uint" | "double" if compares => Some(Type::Dyn),
            "list" | "optional" if joins => Some(Type::Dyn.inside(part.name())),
            "map" if joins => Some(Type::Named("map", vec![Type::Dyn, Type::Dyn])),
            _ => None,
        };
        let mut given = Vec::from_iter(given.iter().map(|argument| argument.rewritten(&blur)));
        if name == "_?_:_" {
            given[1..].fill(Type::Dyn);
        }
        self.fitting(all, &given)
    }
}
