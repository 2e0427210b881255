//! Checking an expression's types. The result is the tree that the API server prices: macros are expanded to plain loops.

mod calls;
mod declared;
mod literals;
mod macros;
mod overloads;
mod types;

use cel::common::ast::LiteralValue;

pub use self::declared::Declared;
use self::literals::Deferred;
pub(crate) use self::overloads::Overload;
use self::types::Bindings;
pub(crate) use self::types::Type;
use super::escaping::{escape, is_reserved};
use super::syntax::{Access, Term};
use super::value::Val;
use super::{Expression, Numbers};
use crate::{Feature, Kubernetes, nearest};

/// `optMap` repeats its receiver, so a chain of them doubles at each step.
const MOST_NODES: usize = 200_000;

/// Why an expression does not type-check.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct TypeError {
    /// What is wrong.
    pub message: String,
    /// What may mend it.
    pub advice: Option<String>,
}

type Result<T> = std::result::Result<T, TypeError>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    /// A rule that `is_stored` is in the cluster already, and may use every library that the release knows.
    Crd { kubernetes: Kubernetes, is_stored: bool },
    /// It has every function, and lets objects pass for maps and mixed types stand side by side.
    Rules,
}

pub(crate) struct Checked<'s> {
    pub root: Node<'s>,
    pub size: usize,
    pub(super) numbers: Numbers,
}

pub(crate) struct Node<'s> {
    pub shape: Shape<'s>,
    pub value_type: Type<'s>,
}

pub(crate) enum Shape<'s> {
    /// With its size, and its value if that is an `int`.
    Literal(u64, Option<i64>),
    Name(String),
    Select(Box<Node<'s>>, String),
    Has(Box<Node<'s>>),
    /// With each overload that fits. A method's receiver is its first argument.
    Call(String, Vec<Node<'s>>, Vec<&'static Overload>),
    List(Vec<Node<'s>>),
    Map(Vec<Node<'s>>, Vec<Node<'s>>),
    Fold(Box<Fold<'s>>),
    /// A name, its value, and the body that uses it.
    Bind(String, Box<[Node<'s>; 2]>),
}

/// A loop. Its steps call the value so far [`ACCUMULATOR`].
pub(crate) struct Fold<'s> {
    pub names: Vec<String>,
    pub range: Node<'s>,
    pub start: Node<'s>,
    pub condition: Node<'s>,
    pub step: Node<'s>,
    pub result: Node<'s>,
}

pub(crate) const ACCUMULATOR: &str = "@result";

struct Checker<'s> {
    dialect: Dialect,
    /// The innermost is last.
    scope: Vec<(String, Type<'s>)>,
    bindings: Bindings<'s>,
    /// What can be judged only once every type is known.
    deferred: Vec<Deferred<'s>>,
    is_inside_format: bool,
    numbers: Numbers,
    size: usize,
}

pub(crate) fn check<'s>(
    expression: &Expression,
    dialect: Dialect,
    variables: &[(&str, Type<'s>)],
    result: Option<Type<'s>>,
) -> Result<Checked<'s>> {
    let scope = variables.iter().map(|(name, declared)| (String::from(*name), declared.clone())).collect();
    let (bindings, deferred, numbers) = Default::default();
    let mut checker = Checker { dialect, scope, bindings, deferred, is_inside_format: false, numbers, size: 0 };
    let root = checker.term(&expression.program.root)?;
    checker.judge_deferred()?;
    let found = checker.settled(&root.value_type);
    match result {
        _ if checker.bindings.is_too_complex => wrong("its types are too complex"),
        Some(wanted) if found != wanted && (dialect, &found) != (Dialect::Rules, &Type::Dyn) => {
            wrong(format!("it must evaluate to a {wanted}, and gives {found}"))
        }
        _ => Ok(Checked { root, size: checker.size, numbers: checker.numbers }),
    }
}

fn wrong<T>(message: impl Into<String>) -> Result<T> {
    Err(TypeError { message: message.into(), advice: None })
}

impl<'s> Checker<'s> {
    fn term(&mut self, term: &Term) -> Result<Node<'s>> {
        let node = match term {
            Term::Literal(literal) => self.literal(literal),
            Term::Pattern(pattern) => self.node(Shape::Literal(pattern.length as u64, None), &Type::named("string")),
            Term::Type(name) => {
                name.starts_with("net.").then(|| self.require(Feature::IpLibrary, name)).transpose()?;
                self.node(Shape::Name((*name).into()), &Type::named("type"))
            }
            Term::Variable(name) => self.variable(name),
            Term::Select(access, operands) => self.select(*access, operands),
            Term::Index(Access::Optional, operands) => self.call_on("_[?_]", &operands[..]),
            Term::Index(_, operands) => self.call_on("_[_]", &operands[..]),
            Term::Constant(inner) => self.constant(inner),
            Term::List(items) => self.list(items),
            Term::Map(entries) => self.map(entries),
            Term::Logic(is_or, operands) => self.call_on(if *is_or { "_||_" } else { "_&&_" }, &operands[..]),
            Term::Conditional(operands) => self.call_on("_?_:_", &operands[..]),
            Term::Otherwise { unwrap, operands } => {
                self.call_on(if *unwrap { ".orValue" } else { ".or" }, &operands[..])
            }
            Term::Bind(binding, name, operands) => self.expand_binding(*binding, name, operands),
            Term::Loop(each) => self.expand_loop(each),
            Term::Call(function, arguments) if function.name == ".format" => self.format(arguments),
            Term::Call(function, arguments) => self.call_on(function.name, arguments),
        }?;
        let is_sum = matches!(term, Term::Call(function, _) if function.name == ".sum");
        let typed: fn(i64) -> Val<'static> = match node.value_type.name() {
            "double" => |whole| Val::Double(whole as f64),
            "uint" if is_sum => |whole| Val::Uint(whole.unsigned_abs()),
            "duration" if is_sum => Val::Duration,
            _ => return Ok(node),
        };
        self.numbers.insert(term.address(), typed);
        Ok(node)
    }

    fn node(&mut self, shape: Shape<'s>, value_type: &Type<'s>) -> Result<Node<'s>> {
        self.size += 1;
        if self.size > MOST_NODES || self.bindings.is_too_complex {
            return wrong("it is too complex, once its macros are expanded");
        }
        Ok(Node { shape, value_type: self.bindings.resolve(value_type) })
    }

    /// With `dyn` for what is still not known.
    fn settled(&mut self, unsettled: &Type<'s>) -> Type<'s> {
        self.bindings.resolve(unsettled).rewritten(&|part| matches!(part, Type::Variable(_)).then_some(Type::Dyn))
    }

    fn has(&self, feature: Feature) -> bool {
        match self.dialect {
            Dialect::Crd { kubernetes, is_stored } => kubernetes >= feature.releases()[usize::from(!is_stored)],
            Dialect::Rules => true,
        }
    }

    fn require(&self, feature: Feature, what: &str) -> Result<()> {
        if self.has(feature) { Ok(()) } else { wrong(format!("{what} needs Kubernetes {}", feature.releases()[1])) }
    }

    fn variable(&mut self, name: &str) -> Result<Node<'s>> {
        let Some((_, found)) = self.scope.iter().rfind(|(bound, _)| bound == name) else {
            let names =
                Vec::from_iter(self.scope.iter().map(|(name, _)| name.as_str()).filter(|it| !it.starts_with('@')));
            let advice = Some(format!("the variables here are: {}", names.join(", ")));
            return Err(TypeError { message: format!("`{name}` cannot be used here"), advice });
        };
        self.node(Shape::Name(name.into()), &found.clone())
    }

    fn select(&mut self, access: Access, [operand, field]: &[Term; 2]) -> Result<Node<'s>> {
        let Term::Literal(LiteralValue::String(name)) = field else { return wrong("a field must be a simple name") };
        let operand = self.term(operand)?;
        let inner = operand.value_type.unwrapped();
        let mut found = match inner.unwrap_or(&operand.value_type) {
            Type::Named("map", entry) => entry[1].clone(),
            Type::Object(object) => self.field(*object, name)?,
            Type::Dyn | Type::Variable(_) => Type::Dyn,
            other => return wrong(format!("a value of type {other} has no field `{}`", &**name)),
        };
        if inner.is_some() || access == Access::Optional {
            found = found.inside("optional");
        }
        match access {
            Access::Plain => self.node(Shape::Select(operand.into(), name.to_string()), &found),
            Access::Test => self.node(Shape::Has(operand.into()), &Type::named("bool")),
            Access::Optional => self.node(Shape::Call("_?._".into(), vec![operand], Vec::new()), &found),
        }
    }

    fn field(&self, object: Declared<'s>, name: &str) -> Result<Type<'s>> {
        let found = match self.dialect {
            Dialect::Rules => object.plain_field(name).map(Some),
            Dialect::Crd { .. } if is_reserved(name) && object.property(name).is_some() => {
                let advice = Some(format!("write `{}`", escape(name)));
                self.require(Feature::KeywordFields, &format!("`{name}` as a field"))
                    .map_err(|it| TypeError { advice, ..it })?;
                object.property(name).map(Declared::cel_type)
            }
            Dialect::Crd { .. } => object.field(name).map(Declared::cel_type),
        };
        let advice = match found {
            Some(Some(found)) => return Ok(found),
            Some(None) => Some("a rule sees only the fields that have a type".into()),
            None => nearest(name, object.schema.properties.keys().map(String::as_str))
                .map(|near| format!("did you mean `{}`?", escape(near))),
        };
        Err(TypeError { message: format!("undefined field `{name}`"), advice })
    }
}
