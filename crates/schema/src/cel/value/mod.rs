//! The values that expressions work on.

mod collections;

use std::cmp::Ordering;
use std::net::IpAddr;
use std::ops::Deref;
use std::rc::Rc;

use chrono::{DateTime, FixedOffset};

pub(super) use self::collections::{Key, List, Map, read};
use super::{Error, Result};
use crate::Quantity;
use crate::golang::Url;
use crate::names::InvalidName;
use crate::pattern::Pattern;

/// A CEL value. It borrows from the object and from the expression, so a clone is cheap.
#[derive(Clone, Debug)]
pub(super) enum Val<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Text<'a>),
    Bytes(Rc<[u8]>),
    /// Nanoseconds.
    Duration(i64),
    Timestamp(DateTime<FixedOffset>),
    List(List<'a>),
    Map(Map<'a>),
    Optional(Option<Rc<Val<'a>>>),
    Type(&'static str),
    Ip(IpAddr),
    Cidr(Cidr),
    Url(Rc<Url>),
    Quantity(Rc<Quantity>),
    Semver(Rc<semver::Version>),
    Format(&'static NamedFormat),
    /// A literal argument of `matches`, `find` or `findAll`, compiled ahead.
    Pattern(&'a Pattern),
}

#[derive(Clone, Debug)]
pub(super) enum Text<'a> {
    Borrowed(&'a str),
    Shared(Rc<str>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Cidr {
    pub(super) address: IpAddr,
    pub(super) length: u8,
}

#[derive(Debug)]
pub(super) struct NamedFormat {
    pub(super) name: &'static str,
    /// The API server prices a check as a match of a pattern of this length.
    pub(super) pattern_length: u64,
    pub(super) check: fn(&str) -> Result<(), InvalidName>,
}

/// Values are compared, written and dropped recursively, so an expression may add only this many levels to its input.
const MAX_DEPTH: usize = 64;

impl<'a> Val<'a> {
    pub(super) fn text(text: impl Into<Rc<str>>) -> Self {
        Self::String(Text::Shared(text.into()))
    }

    pub(super) fn optional(value: Option<Self>) -> Result<Self> {
        depth_around(&value)?;
        Ok(Self::Optional(value.map(Rc::new)))
    }

    /// A number of JSON that no schema gives a type.
    pub(super) fn number(number: &serde_json::Number) -> Self {
        let whole = number.as_i64().map(Self::Int).or_else(|| number.as_u64().map(Self::Uint));
        whole.unwrap_or_else(|| Self::Double(number.as_f64().unwrap_or_default()))
    }

    pub(super) fn count(count: usize) -> Self {
        Self::Int(count as i64)
    }

    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::String(_) | Self::Pattern(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::Duration(_) => "google.protobuf.Duration",
            Self::Timestamp(_) => "google.protobuf.Timestamp",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Optional(_) => "optional_type",
            Self::Type(_) => "type",
            Self::Ip(_) => "net.IP",
            Self::Cidr(_) => "net.CIDR",
            Self::Url(_) => "kubernetes.URL",
            Self::Quantity(_) => "kubernetes.Quantity",
            Self::Semver(_) => "kubernetes.Semver",
            Self::Format(_) => "kubernetes.NamedFormat",
        }
    }

    fn depth(&self) -> usize {
        match self {
            Self::List(List::Made { depth, .. }) | Self::Map(Map::Made { depth, .. }) => *depth,
            Self::Optional(Some(value)) => value.depth() + 1,
            _ => 0,
        }
    }
}

/// The depth of a new container for these values.
fn depth_around<'v, 'a: 'v>(values: impl IntoIterator<Item = &'v Val<'a>>) -> Result<usize> {
    let depth = values.into_iter().map(Val::depth).max().unwrap_or(0) + 1;
    if depth > MAX_DEPTH { Err(Error::TooCostly("it nests values over 64 deep")) } else { Ok(depth) }
}

/// The error for an operator or function that does not take these values.
pub(super) fn no_overload<'v, 'a: 'v>(name: &str, values: impl IntoIterator<Item = &'v Val<'a>>) -> Error {
    let types: Vec<&str> = values.into_iter().map(Val::type_name).collect();
    Error::NoOverload(format!("{}({})", name.trim_matches(['.', '_', '@']), types.join(", ")))
}

/// RFC 3339 as Go reads it: capitals only, and no leap second.
pub(super) fn parse_timestamp(text: &str) -> Option<DateTime<FixedOffset>> {
    let time = DateTime::parse_from_rfc3339(text).ok()?;
    (!text.contains([' ', 't', 'z']) && time.timestamp_subsec_nanos() < 1_000_000_000).then_some(time)
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Shared(text) => text,
        }
    }
}

impl PartialEq for Text<'_> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Text<'_> {}

impl PartialOrd for Text<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Text<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        (**self).cmp(other)
    }
}
