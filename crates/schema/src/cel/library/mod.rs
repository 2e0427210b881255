//! The operators and functions of Kubernetes' CEL.

mod conversions;
mod formats;
mod interpolation;
mod json;
mod lists;
mod network;
mod operators;
mod optionals;
mod quantity;
mod signatures;
mod strings;
mod time;
mod urls;
mod versions;

pub(super) use self::conversions::to_text;
pub(super) use self::json::write_json;
pub(super) use self::lists::sorted_by_key;
pub(super) use self::signatures::{Availability, SIGNATURES, Signature};
use super::meter::Meter;
use super::value::{Val, no_overload};
use super::{Error, Result};
use crate::nearest;

/// Evaluates any of a group of functions, by its name.
type Library = for<'a> fn(&str, &[Val<'a>], &mut Meter) -> Called<'a>;

/// `None` if the library has no overload for the arguments' types.
type Called<'a> = Result<Option<Val<'a>>>;

/// A name, and the libraries that have overloads for it.
#[derive(Debug)]
pub(super) struct Function {
    pub(super) name: &'static str,
    libraries: Vec<Library>,
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Function {
    pub(super) fn call<'a>(&self, arguments: &[Val<'a>], meter: &mut Meter) -> Result<Val<'a>> {
        for library in &self.libraries {
            if let Some(value) = library(self.name, arguments, meter)? {
                return Ok(value);
            }
        }
        Err(no_overload(self.name, arguments))
    }
}

/// The signatures of the functions that an expression can call.
pub(super) fn declarations() -> impl Iterator<Item = &'static Signature> {
    SIGNATURES.iter().filter(|signature| signature.library.is_some())
}

pub(super) fn declares(name: &str) -> bool {
    declarations().any(|signature| signature.name == name)
}

pub(super) fn find(name: &str, arguments: usize) -> Result<Function> {
    let fitting = Vec::from_iter(declarations().filter(|it| it.name == name && it.parameters.len() == arguments));
    if let Some(first) = fitting.first() {
        let mut libraries = Vec::from_iter(fitting.iter().filter_map(|signature| signature.library));
        libraries.dedup_by(|one, other| std::ptr::fn_addr_eq(*one, *other));
        return Ok(Function { name: first.name, libraries });
    }
    Err(Error::Invalid(match nearest(name, declarations().map(|signature| signature.name)) {
        Some(near) if near == name => format!("{name}() does not take that number of arguments"),
        Some(near) => format!("unknown function {name}(); did you mean {near}()?"),
        None => format!("unknown function {name}()"),
    }))
}

/// Pays for reading each text among the arguments once.
fn charge_arguments(arguments: &[Val], meter: &mut Meter) -> Result<()> {
    arguments.iter().try_for_each(|argument| match argument {
        Val::String(text) => meter.charge_text(text.len()),
        Val::Bytes(bytes) => meter.charge_text(bytes.len()),
        _ => Ok(()),
    })
}

/// `isLessThan`, `isGreaterThan` and `compareTo`, which quantities and versions share.
fn comparison<'a>(name: &str, order: std::cmp::Ordering) -> Option<Val<'a>> {
    match name {
        ".isLessThan" => Some(Val::Bool(order.is_lt())),
        ".isGreaterThan" => Some(Val::Bool(order.is_gt())),
        ".compareTo" => Some(Val::Int(order as i64)),
        _ => None,
    }
}

/// The error for text that is not what a function needs.
fn not_a(what: &str, text: &str) -> Error {
    Error::Failed(format!("{} is not {what}", crate::shown(&text.into())))
}
