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
mod strings;
mod time;
mod urls;
mod versions;

pub(super) use self::conversions::to_text;
pub(super) use self::json::write_json;
pub(super) use self::lists::sorted_by_key;
use super::meter::Meter;
use super::value::{Val, no_overload};
use super::{Error, Result};
use crate::nearest;

/// A group of functions.
#[derive(Debug)]
pub(super) struct Library {
    /// Each function's name, and after a colon the numbers of arguments that it takes, one digit each.
    /// A method's name starts with a dot, and its receiver counts as the first argument.
    declares: &'static str,
    call: for<'a> fn(&str, &[Val<'a>], &mut Meter) -> Called<'a>,
}

/// `None` if the library has no overload for the arguments' types.
type Called<'a> = Result<Option<Val<'a>>>;

static LIBRARIES: [Library; 12] = [
    operators::LIBRARY,
    conversions::LIBRARY,
    strings::LIBRARY,
    lists::LIBRARY,
    optionals::LIBRARY,
    time::LIBRARY,
    network::LIBRARY,
    urls::LIBRARY,
    quantity::LIBRARY,
    versions::LIBRARY,
    formats::LIBRARY,
    json::LIBRARY,
];

/// A name, and the libraries that have overloads for it.
#[derive(Debug)]
pub(super) struct Function {
    name: String,
    libraries: Vec<&'static Library>,
}

impl Function {
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn call<'a>(&self, arguments: &[Val<'a>], meter: &mut Meter) -> Result<Val<'a>> {
        for library in &self.libraries {
            if let Some(value) = (library.call)(&self.name, arguments, meter)? {
                return Ok(value);
            }
        }
        Err(no_overload(&self.name, arguments))
    }
}

pub(super) fn declares(name: &str) -> bool {
    declarations().any(|(declared, ..)| declared == name)
}

pub(super) fn find(name: &str, arguments: usize) -> Result<Function> {
    let takes = |counts: &str| counts.bytes().any(|count| usize::from(count - b'0') == arguments);
    let overloads = declarations().filter(|&(declared, counts, _)| declared == name && takes(counts));
    let libraries: Vec<&Library> = overloads.map(|(.., library)| library).collect();
    if !libraries.is_empty() {
        return Ok(Function { name: name.into(), libraries });
    }
    Err(Error::Invalid(match nearest(name, declarations().map(|(declared, ..)| declared)) {
        Some(near) if near == name => format!("{name}() does not take that number of arguments"),
        Some(near) => format!("unknown function {name}(); did you mean {near}()?"),
        None => format!("unknown function {name}()"),
    }))
}

pub(super) fn declarations() -> impl Iterator<Item = (&'static str, &'static str, &'static Library)> {
    LIBRARIES.iter().flat_map(|library| {
        let declared = library.declares.split(' ').filter_map(|function| function.split_once(':'));
        declared.map(move |(name, counts)| (name, counts, library))
    })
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
