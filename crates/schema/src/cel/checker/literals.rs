//! Literals, and what the API server asks of them beyond their types.

use cel::common::ast::LiteralValue;

use super::{Checker, Dialect, Node, Result, Shape, Type, wrong};
use crate::Feature;
use crate::cel::evaluate;
use crate::cel::syntax::{Item, Term};

pub(super) enum Deferred<'s> {
    /// The items of a list, or the keys or the values of a map, must be of one type.
    Alike(Vec<Type<'s>>),
    /// A clause of `format`, by its letter, must suit its argument.
    Clause(char, Type<'s>),
}

impl<'s> Checker<'s> {
    pub(super) fn literal(&mut self, literal: &LiteralValue) -> Result<Node<'s>> {
        let (name, size) = match literal {
            LiteralValue::Null => ("null", 1),
            LiteralValue::Boolean(_) => ("bool", 1),
            LiteralValue::Int(number) => return self.whole(**number),
            LiteralValue::UInt(_) => ("uint", 1),
            LiteralValue::Double(_) => ("double", 1),
            LiteralValue::String(text) => ("string", text.chars().count()),
            LiteralValue::Bytes(bytes) => ("bytes", bytes.len()),
        };
        self.node(Shape::Literal(size as u64, None), &Type::named(name))
    }

    pub(super) fn whole(&mut self, number: i64) -> Result<Node<'s>> {
        self.node(Shape::Literal(1, Some(number)), &Type::named("int"))
    }

    /// A conversion such as `duration('1 day')` fails when the rule is compiled.
    pub(super) fn constant(&mut self, term: &Term) -> Result<Node<'s>> {
        let node = self.term(term)?;
        if matches!(term, Term::Call(..)) {
            evaluate::constant(term, &self.numbers).map(drop).or_else(|error| wrong(error.to_string()))?;
        }
        Ok(node)
    }

    pub(super) fn list(&mut self, items: &[Item]) -> Result<Node<'s>> {
        let (items, item_type) = self.alike(items.iter().map(|item| (&item.value, item.optional)))?;
        self.node(Shape::List(items), &item_type.inside("list"))
    }

    pub(super) fn map(&mut self, entries: &[(Term, Item)]) -> Result<Node<'s>> {
        let (keys, key_type) = self.alike(entries.iter().map(|(key, _)| (key, false)))?;
        let (values, value_type) = self.alike(entries.iter().map(|(_, item)| (&item.value, item.optional)))?;
        self.node(Shape::Map(keys, values), &Type::Named("map", vec![key_type, value_type]))
    }

    /// Checks terms that each may be written with a `?`, and gives the type that they share.
    fn alike<'t>(&mut self, terms: impl Iterator<Item = (&'t Term, bool)>) -> Result<(Vec<Node<'s>>, Type<'s>)> {
        let (mut nodes, mut types, mut shared) = (Vec::new(), Vec::new(), None::<Type>);
        for (term, is_optional) in terms {
            let node = self.term(term)?;
            let own = match &node.value_type {
                own if !is_optional || *own == Type::Dyn => own.clone(),
                own => own.unwrapped().map_or_else(|| wrong(format!("`?` needs an optional, not {own}")), Ok)?.clone(),
            };
            shared = Some(match shared {
                Some(shared) if self.bindings.unify(std::slice::from_ref(&shared), std::slice::from_ref(&own)) => {
                    shared.more_general(&own)
                }
                Some(_) => Type::Dyn,
                None => own.clone(),
            });
            types.push(own);
            nodes.push(node);
        }
        self.deferred.extend((!self.is_inside_format).then_some(Deferred::Alike(types)));
        Ok((nodes, shared.unwrap_or_else(|| self.bindings.fresh())))
    }

    pub(super) fn format(&mut self, terms: &[Term]) -> Result<Node<'s>> {
        let was_inside = std::mem::replace(&mut self.is_inside_format, true);
        let call = self.call_on(".format", terms)?;
        self.is_inside_format = was_inside;
        if let (Term::Literal(LiteralValue::String(template)), Shape::Call(_, arguments, _)) = (&terms[0], &call.shape)
            && let Shape::List(values) = &arguments[1].shape
            && self.dialect != Dialect::Rules
            && self.has(Feature::FormatClauseCheck)
        {
            let letters = Vec::from_iter(template.replace("%%", "").split('%').skip(1).map(letter_of));
            let (clauses, given) = (letters.len(), values.len());
            if clauses != given {
                return wrong(format!("the format has {clauses} clauses, and is given {given} values"));
            }
            for (letter, value) in letters.into_iter().zip(values) {
                self.deferred.push(Deferred::Clause(letter, value.value_type.clone()));
            }
        }
        Ok(call)
    }

    pub(super) fn judge_deferred(&mut self) -> Result<()> {
        for deferred in std::mem::take(&mut self.deferred) {
            match deferred {
                Deferred::Alike(_) if self.dialect == Dialect::Rules => {}
                Deferred::Alike(types) => {
                    let types = Vec::from_iter(types.iter().map(|it| self.settled(it)));
                    if let [first, rest @ ..] = &types[..]
                        && let Some(other) = rest.iter().find(|other| *other != first)
                    {
                        return wrong(format!("a list or a map cannot mix {first} with another type, here {other}"));
                    }
                }
                Deferred::Clause(letter, given) => {
                    let suitable = match letter {
                        's' => "dyn list map int uint double bool string bytes timestamp duration type null",
                        'd' | 'o' => "dyn int uint",
                        'f' | 'e' => "dyn double string",
                        'b' => "dyn int uint bool",
                        'x' | 'X' => "dyn int uint string bytes",
                        _ => return wrong(format!("there is no format clause %{letter}")),
                    };
                    let given = self.settled(&given);
                    if !suitable.split(' ').any(|name| name == given.name()) {
                        return wrong(format!("the format clause %{letter} cannot be used on {given}"));
                    }
                }
            }
        }
        Ok(())
    }
}

/// The letter of a format's clause, which follows any precision: `f` in `.2f`.
fn letter_of(clause: &str) -> char {
    let rest = clause.strip_prefix('.').map_or(clause, |it| it.trim_start_matches(|next: char| next.is_ascii_digit()));
    rest.chars().next().unwrap_or('%')
}
