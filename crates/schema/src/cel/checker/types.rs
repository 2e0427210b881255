//! CEL's types, and making two of them agree.

use std::fmt;

use super::Declared;

/// No sensible expression has a type with more parts, and a hostile one can double them at each step.
const MOST_PARTS: usize = 300;

#[derive(Clone, PartialEq)]
pub(crate) enum Type<'s> {
    Dyn,
    /// One that is not known yet, such as that of the items of `[]`.
    Variable(usize),
    /// Two places in a schema are never of one type, however alike they are.
    Object(Declared<'s>),
    /// Such as `int`, or `list` with the type of its items.
    Named(&'static str, Vec<Type<'s>>),
}

impl<'s> Type<'s> {
    pub fn named(name: &'static str) -> Self {
        Self::Named(name, Vec::new())
    }

    pub fn inside(self, container: &'static str) -> Self {
        Self::Named(container, vec![self])
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Dyn | Self::Variable(_) => "dyn",
            Self::Object(_) => "object",
            Self::Named(name, _) => name,
        }
    }

    pub fn parameters(&self) -> &[Self] {
        if let Self::Named(_, parameters) = self { parameters } else { &[] }
    }

    /// The value's type, if this is an optional.
    pub fn unwrapped(&self) -> Option<&Self> {
        self.parameters().first().filter(|_| self.name() == "optional")
    }

    /// With each part replaced that `replace` gives something for.
    pub fn rewritten(&self, replace: &impl Fn(&Self) -> Option<Self>) -> Self {
        replace(self).unwrap_or_else(|| match self {
            Self::Named(name, parameters) => {
                Self::Named(name, parameters.iter().map(|it| it.rewritten(replace)).collect())
            }
            other => other.clone(),
        })
    }

    fn contains(&self, part: &Self) -> bool {
        self == part || self.parameters().iter().any(|it| it.contains(part))
    }

    fn can_be_null(&self) -> bool {
        !matches!(self.name(), "bool" | "bytes" | "double" | "int" | "uint" | "string" | "list" | "map" | "type")
    }

    /// Whichever of the two says less.
    pub fn more_general(&self, other: &Self) -> Self {
        fn covers(one: &Type, other: &Type) -> bool {
            let parts = || one.parameters().iter().zip(other.parameters()).all(|(one, other)| covers(one, other));
            one.name() == "dyn" || (one.name() == other.name() && parts())
        }
        if covers(self, other) { self } else { other }.clone()
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Vec::from_iter(self.parameters().iter().map(Self::to_string)) {
            none if none.is_empty() => f.write_str(self.name()),
            parameters => write!(f, "{}({})", self.name(), parameters.join(", ")),
        }
    }
}

/// What each [`Type::Variable`] has turned out to be.
#[derive(Default)]
pub(super) struct Bindings<'s> {
    bound: Vec<Option<Type<'s>>>,
    /// What the current attempt has overwritten.
    trail: Vec<(usize, Option<Type<'s>>)>,
    pub is_too_complex: bool,
}

impl<'s> Bindings<'s> {
    pub fn fresh(&mut self) -> Type<'s> {
        self.bound.push(None);
        Type::Variable(self.bound.len() - 1)
    }

    pub fn resolve(&mut self, unresolved: &Type<'s>) -> Type<'s> {
        let mut room = MOST_PARTS;
        let resolved = self.expand(unresolved, &mut room);
        self.is_too_complex |= room == 0;
        resolved
    }

    fn expand(&self, unresolved: &Type<'s>, room: &mut usize) -> Type<'s> {
        *room = room.saturating_sub(1);
        match unresolved {
            _ if *room == 0 => Type::Dyn,
            Type::Variable(index) if let Some(bound) = &self.bound[*index] => self.expand(bound, room),
            Type::Named(name, parameters) => {
                Type::Named(name, parameters.iter().map(|it| self.expand(it, room)).collect())
            }
            other => other.clone(),
        }
    }

    /// Whether each of `given` can stand for the one of `wanted`. Only then do the bindings that this takes stay.
    pub fn unify(&mut self, given: &[Type<'s>], wanted: &[Type<'s>]) -> bool {
        let agrees = self.all_agree(given, wanted);
        for (index, was) in std::mem::take(&mut self.trail).into_iter().rev().filter(|_| !agrees) {
            self.bound[index] = was;
        }
        agrees
    }

    fn all_agree(&mut self, given: &[Type<'s>], wanted: &[Type<'s>]) -> bool {
        given.len() == wanted.len() && given.iter().zip(wanted).all(|(given, wanted)| self.agree(given, wanted))
    }

    fn agree(&mut self, one: &Type<'s>, other: &Type<'s>) -> bool {
        match (one, other) {
            _ if self.is_too_complex || one == other => true,
            (value, &Type::Variable(index)) | (&Type::Variable(index), value) => self.bind(index, value),
            (Type::Dyn, _) | (_, Type::Dyn) | (Type::Named("type", _), Type::Named("type", _)) => true,
            (Type::Named("null", _), value) | (value, Type::Named("null", _)) => value.can_be_null(),
            (Type::Named(name, given), Type::Named(other, wanted)) => name == other && self.all_agree(given, wanted),
            _ => false,
        }
    }

    fn bind(&mut self, index: usize, value: &Type<'s>) -> bool {
        let (variable, value) = (Type::Variable(index), self.resolve(value));
        let earlier = self.bound[index].clone().map(|earlier| self.resolve(&earlier));
        let binding = match &earlier {
            Some(earlier) if !self.agree(&value, earlier) => return false,
            Some(earlier) => value.more_general(earlier),
            None => value,
        };
        let resolved = self.resolve(&binding);
        if resolved.contains(&variable) {
            return earlier.is_some() || resolved == variable;
        }
        self.trail.push((index, self.bound[index].replace(binding)));
        true
    }
}
