//! From source text to a tree in which macros, functions and literal patterns are resolved.

use std::collections::BTreeSet;

use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedExpr, LiteralValue, operators};

use super::library::{self, Function};
use super::{Error, Result};
use crate::pattern::Pattern;

/// The API server's own limit.
const MAX_LENGTH: usize = 100_000;
/// The API server's too. It keeps evaluation, which recurses, within a thread's stack.
const MAX_DEPTH: u16 = 250;
/// The generated parser takes tens of kilobytes of stack for each level. Untouched pages cost nothing.
const PARSER_STACK: usize = 64 << 20;

const TYPE_NAMES: &str = "bool bytes double int list map null_type optional_type string type uint \
                          google.protobuf.Duration google.protobuf.Timestamp net.IP net.CIDR";

#[derive(Debug)]
pub(super) struct Program {
    pub(super) root: Box<Term>,
    pub(super) variables: BTreeSet<String>,
    /// Each use of a variable, with the fields that are selected from it: `a.b.c`.
    pub(super) selections: Vec<String>,
    /// The texts and whole numbers that are written in it.
    pub(super) literals: Vec<serde_json::Value>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Term {
    Literal(LiteralValue),
    Pattern(Pattern),
    Type(&'static str),
    Variable(String),
    /// `a.b`, with the name as a literal.
    Select(Access, Box<[Term; 2]>),
    /// `a[b]`.
    Index(Access, Box<[Term; 2]>),
    /// A list, a map or a conversion of literals, which the API server works out when it compiles the rule.
    Constant(Box<Term>),
    List(Vec<Item>),
    Map(Vec<(Term, Item)>),
    /// `||` if the value that decides it is true, `&&` if false.
    Logic(bool, Box<[Term; 2]>),
    Conditional(Box<[Term; 3]>),
    /// `or`, or `orValue` if it unwraps.
    Otherwise {
        unwrap: bool,
        operands: Box<[Term; 2]>,
    },
    /// The body, with a name for a value.
    Bind(Binding, String, Box<[Term; 2]>),
    Loop(Box<Loop>),
    Call(Function, Vec<Term>),
}

/// Plain; with a `?`; or inside `has`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Access {
    Plain,
    Optional,
    Test,
}

/// `cel.bind`, `optMap` and `optFlatMap`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Binding {
    Plain,
    Map,
    FlatMap,
}

/// A value in a list or map literal; an optional one is written with `?`.
#[derive(Debug, PartialEq)]
pub(super) struct Item {
    pub(super) value: Term,
    pub(super) optional: bool,
}

#[derive(Debug, PartialEq)]
pub(super) struct Loop {
    /// As it was written, such as `exists_one`.
    pub(super) name: String,
    pub(super) kind: LoopKind,
    pub(super) range: Term,
    /// One name, for items or keys; or two, for index or key, and value.
    pub(super) names: Vec<String>,
    pub(super) filter: Option<Term>,
    pub(super) body: Term,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum LoopKind {
    All,
    Exists,
    ExistsOne,
    Filter,
    ToList,
    ToMap,
    ToEntries,
    SortBy,
}

impl Term {
    pub(super) fn is_constant(&self) -> bool {
        matches!(self, Self::Literal(_) | Self::Type(_) | Self::Constant(_))
    }

    /// What tells it from the other terms of its program.
    pub(super) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn is_made_of_constants(&self) -> bool {
        const CONVERSIONS: [&str; 10] =
            ["bool", "bytes", "double", "duration", "dyn", "int", "string", "timestamp", "type", "uint"];
        match self {
            Self::List(items) => items.iter().all(|item| item.value.is_constant()),
            Self::Map(entries) => entries.iter().all(|(key, item)| key.is_constant() && item.value.is_constant()),
            Self::Call(function, arguments) => CONVERSIONS.contains(&function.name) && arguments[0].is_constant(),
            _ => false,
        }
    }
}

pub(super) fn compile(source: &str) -> Result<Program> {
    if source.chars().count() > MAX_LENGTH {
        return invalid(format!("the expression is longer than {MAX_LENGTH} characters"));
    }
    std::thread::scope(|scope| {
        let parser = std::thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(scope, || parse(source));
        let parser = parser.map_err(|error| Error::Invalid(format!("cannot start the parser: {error}")))?;
        parser.join().unwrap_or_else(|_| invalid("the expression cannot be parsed"))
    })
}

fn parse(source: &str) -> Result<Program> {
    // The default environment has no macros, so they reach us as the calls that they were written as.
    let parser = cel::Env::default().parser().enable_optional_syntax(true).max_recursion_depth(MAX_DEPTH);
    let tree = parser.parse(source).map_err(|errors| {
        let describe = |error: &cel::ParseError| format!("{} (at {}:{})", error.msg, error.pos.0, error.pos.1);
        Error::Invalid(errors.errors.first().map_or_else(|| "syntax error".into(), describe))
    })?;
    let mut resolver = Resolver::default();
    let root = resolver.node(&tree)?.into();
    let Resolver { variables, selections, literals, .. } = resolver;
    Ok(Program { root, variables, selections, literals })
}

fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::Invalid(message.into()))
}

#[derive(Default)]
struct Resolver {
    bound: Vec<String>,
    variables: BTreeSet<String>,
    selections: Vec<String>,
    literals: Vec<serde_json::Value>,
    depth: u16,
}

impl Resolver {
    fn node(&mut self, source: &IdedExpr) -> Result<Term> {
        if self.depth >= MAX_DEPTH {
            return invalid(format!("the expression is nested more than {MAX_DEPTH} deep"));
        }
        match &source.expr {
            Expr::Literal(LiteralValue::String(text)) => self.literals.push(text.to_string().into()),
            Expr::Literal(LiteralValue::Int(number)) => self.literals.push((**number).into()),
            _ => {}
        }
        let global = self.global_name(source);
        if let Some(name) = global.as_ref().and_then(|global| TYPE_NAMES.split(' ').find(|name| name == global)) {
            return Ok(Term::Type(name));
        }
        self.depth += 1;
        let node = match &source.expr {
            Expr::Literal(literal) => Term::Literal(literal.clone()),
            Expr::Ident(name) => {
                self.selections.extend(global.clone());
                self.variables.extend(global);
                Term::Variable(name.clone())
            }
            Expr::Select(select) => self.select(Access::Plain, &select.operand, &select.field)?,
            Expr::List(list) => {
                let item = |(index, item)| self.item(item, list.optional_indices.binary_search(&index).is_ok());
                Term::List(list.elements.iter().enumerate().map(item).collect::<Result<_>>()?)
            }
            Expr::Map(map) => {
                let entries = map.entries.iter().map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) => {
                        Ok((self.node(&entry.key)?, self.item(&entry.value, entry.optional)?))
                    }
                    EntryExpr::StructField(_) => invalid("a map's entry needs a key"),
                });
                Term::Map(entries.collect::<Result<_>>()?)
            }
            Expr::Call(call) => self.call(call)?,
            Expr::Struct(message) => return invalid(format!("unknown type {}", message.type_name)),
            Expr::Comprehension(_) | Expr::Unspecified => return invalid("syntax error"),
        };
        self.depth -= 1;
        Ok(if node.is_made_of_constants() { Term::Constant(node.into()) } else { node })
    }

    fn nodes<const N: usize>(&mut self, sources: [&IdedExpr; N]) -> Result<Box<[Term; N]>> {
        let nodes: Vec<Term> = sources.into_iter().map(|source| self.node(source)).collect::<Result<_>>()?;
        Ok(nodes.try_into().expect("one node for each source"))
    }

    fn item(&mut self, source: &IdedExpr, optional: bool) -> Result<Item> {
        Ok(Item { value: self.node(source)?, optional })
    }

    fn select(&mut self, access: Access, operand: &IdedExpr, field: &str) -> Result<Term> {
        let (from, name) = (self.node(operand)?, Term::Literal(LiteralValue::String(field.to_owned().into())));
        self.narrow_selection(operand, &from, field);
        Ok(Term::Select(access, Box::new([from, name])))
    }

    /// `operand` has just been resolved to `term`. If it selects from a variable, only this field of it is read.
    fn narrow_selection(&mut self, operand: &IdedExpr, term: &Term, field: &str) {
        if self.global_name(operand).is_some() && !term.is_constant() {
            self.selections.last_mut().into_iter().for_each(|selection| selection.extend([".", field]));
        }
    }

    /// `a.b.c`, unless a macro has bound `a`.
    fn global_name(&self, source: &IdedExpr) -> Option<String> {
        match &source.expr {
            Expr::Ident(name) if !self.bound.contains(name) => Some(name.clone()),
            Expr::Select(select) => Some(format!("{}.{}", self.global_name(&select.operand)?, select.field)),
            _ => None,
        }
    }

    fn call(&mut self, call: &CallExpr) -> Result<Term> {
        let name = call.func_name.as_str();
        let Some(target) = call.target.as_deref() else { return self.global_call(name, &call.args) };
        let qualified = self.global_name(target).map(|namespace| format!("{namespace}.{name}"));
        if let Some(qualified) = qualified.filter(|name| name == "cel.bind" || library::declares(name)) {
            return self.global_call(&qualified, &call.args);
        }
        let (kind, name_count) = match (name, &call.args[..]) {
            ("or" | "orValue", [other]) => {
                return Ok(Term::Otherwise { unwrap: name == "orValue", operands: self.nodes([target, other])? });
            }
            ("optMap", [name, body]) => return self.bind(Binding::Map, name, target, body),
            ("optFlatMap", [name, body]) => return self.bind(Binding::FlatMap, name, target, body),
            ("all", [_, _] | [_, _, _]) => (LoopKind::All, call.args.len() - 1),
            ("exists", [_, _] | [_, _, _]) => (LoopKind::Exists, call.args.len() - 1),
            ("exists_one" | "existsOne", [_, _] | [_, _, _]) => (LoopKind::ExistsOne, call.args.len() - 1),
            ("filter", [_, _]) => (LoopKind::Filter, 1),
            ("sortBy", [_, _]) => (LoopKind::SortBy, 1),
            ("map", [_, _] | [_, _, _]) => (LoopKind::ToList, 1),
            ("transformList", [_, _, _] | [_, _, _, _]) => (LoopKind::ToList, 2),
            ("transformMap", [_, _, _] | [_, _, _, _]) => (LoopKind::ToMap, 2),
            ("transformMapEntry", [_, _, _] | [_, _, _, _]) => (LoopKind::ToEntries, 2),
            _ => return self.function(&format!(".{name}"), [target].into_iter().chain(&call.args).collect()),
        };
        let (names, rest) = call.args.split_at(name_count);
        let range = self.node(target)?;
        let outer = self.bound.len();
        self.bound.extend(names.iter().map(variable_name).collect::<Result<Vec<_>>>()?);
        let filter = if let [filter, _] = rest { Some(self.node(filter)?) } else { None };
        let body = self.node(&rest[rest.len() - 1])?;
        let names = self.bound.split_off(outer);
        Ok(Term::Loop(Box::new(Loop { name: name.into(), kind, range, names, filter, body })))
    }

    fn global_call(&mut self, name: &str, arguments: &[IdedExpr]) -> Result<Term> {
        Ok(match (name, arguments) {
            (operators::LOGICAL_OR, [left, right]) => Term::Logic(true, self.nodes([left, right])?),
            (operators::LOGICAL_AND, [left, right]) => Term::Logic(false, self.nodes([left, right])?),
            (operators::CONDITIONAL, [test, yes, no]) => Term::Conditional(self.nodes([test, yes, no])?),
            (operators::INDEX, [from, key]) => Term::Index(Access::Plain, self.nodes([from, key])?),
            (operators::OPT_INDEX, [from, key]) => Term::Index(Access::Optional, self.nodes([from, key])?),
            (operators::OPT_SELECT, [from, IdedExpr { expr: Expr::Literal(LiteralValue::String(field)), .. }]) => {
                self.select(Access::Optional, from, field).inspect(|_| self.literals.push(field.to_string().into()))?
            }
            (operators::OPT_SELECT, [from, key]) => Term::Select(Access::Optional, self.nodes([from, key])?),
            ("has", [IdedExpr { expr: Expr::Select(select), .. }]) => {
                self.select(Access::Test, &select.operand, &select.field)?
            }
            ("has", _) => return invalid("has() takes one field, as in has(self.name)"),
            ("cel.bind", [name, value, body]) => self.bind(Binding::Plain, name, value, body)?,
            _ => self.function(name, arguments.iter().collect())?,
        })
    }

    fn bind(&mut self, binding: Binding, name: &IdedExpr, value: &IdedExpr, body: &IdedExpr) -> Result<Term> {
        let (name, value) = (variable_name(name)?, self.node(value)?);
        self.bound.push(name.clone());
        let body = self.node(body)?;
        self.bound.pop();
        Ok(Term::Bind(binding, name, Box::new([value, body])))
    }

    fn function(&mut self, name: &str, arguments: Vec<&IdedExpr>) -> Result<Term> {
        let function = library::find(name, arguments.len())?;
        let mut arguments: Vec<Term> = arguments.into_iter().map(|source| self.node(source)).collect::<Result<_>>()?;
        if let ("matches" | ".matches" | ".find" | ".findAll", Some(Term::Literal(LiteralValue::String(source)))) =
            (name, arguments.get(1))
        {
            let pattern =
                Pattern::compile(source).map_err(|problem| Error::Invalid(format!("invalid pattern: {problem}")))?;
            arguments[1] = Term::Pattern(pattern);
        }
        Ok(Term::Call(function, arguments))
    }
}

fn variable_name(source: &IdedExpr) -> Result<String> {
    match &source.expr {
        Expr::Ident(name) => Ok(name.clone()),
        _ => invalid("a macro's variable must be a simple name"),
    }
}
