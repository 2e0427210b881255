//! Lists and maps: either a view of the object's JSON, or made by the expression.

use std::collections::BTreeMap;
use std::rc::Rc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE;
use serde_json::Value;

use super::{Text, Val, depth_around, no_overload, parse_timestamp};
use crate::cel::escaping::unescape;
use crate::cel::meter::Meter;
use crate::cel::{Error, Result, failed};
use crate::{ListType, Schema, Type, format, shown};

#[derive(Clone, Debug)]
pub(in crate::cel) enum List<'a> {
    Json(&'a [Value], Option<&'a Schema>),
    Made { items: Rc<[Val<'a>]>, list_type: &'a ListType, depth: usize },
}

#[derive(Clone, Debug)]
pub(in crate::cel) enum Map<'a> {
    Json(&'a serde_json::Map<String, Value>, Option<&'a Schema>),
    Made { entries: Rc<BTreeMap<Key<'a>, (Val<'a>, Val<'a>)>>, depth: usize },
}

/// What tells scalars apart. `1`, `1u` and `1.0` are the same key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cel) enum Key<'a> {
    Bool(bool),
    Number(i128),
    Text(Text<'a>),
}

/// A view of JSON, typed by its schema where it has one.
pub(in crate::cel) fn read<'a>(value: &'a Value, schema: Option<&'a Schema>) -> Result<Val<'a>> {
    let kind = schema.map_or(Type::Any, |schema| schema.kind);
    Ok(match value {
        Value::Null => Val::Null,
        Value::Bool(flag) => Val::Bool(*flag),
        Value::Number(number) => match kind {
            Type::Integer | Type::IntOrString if !number.is_i64() => {
                return failed("invalid data, expected int, got float64");
            }
            Type::Number => Val::Double(number.as_f64().unwrap_or_default()),
            _ => Val::number(number),
        },
        Value::String(text) => {
            let format = schema.filter(|_| kind == Type::String).and_then(|it| it.text("format")).unwrap_or_default();
            let typed = match format {
                "duration" => format::duration(text).map(Val::Duration),
                "date" => parse_timestamp(&format!("{text}T00:00:00Z")).map(Val::Timestamp),
                "date-time" => parse_timestamp(text).map(Val::Timestamp),
                // The API server validates the standard alphabet, yet decodes the URL-safe one.
                "byte" => BASE64_URL_SAFE.decode(text).ok().map(|bytes| Val::Bytes(bytes.into())),
                _ => Some(Val::String(Text::Borrowed(text))),
            };
            typed.ok_or_else(|| Error::Failed(format!("Invalid {format} formatted string {}", shown(value))))?
        }
        Value::Array(_) if kind == Type::String => return failed("invalid data, expected string, got a list"),
        Value::Array(items) => Val::List(List::Json(items, schema)),
        Value::Object(fields) => Val::Map(Map::Json(fields, schema)),
    })
}

impl<'a> Key<'a> {
    pub(in crate::cel) fn of(value: &Val<'a>) -> Option<Self> {
        Some(match value {
            Val::Bool(flag) => Self::Bool(*flag),
            Val::Int(number) => Self::Number((*number).into()),
            Val::Uint(number) => Self::Number((*number).into()),
            Val::Double(number) if number.fract() == 0.0 && number.abs() < 2e19 => Self::Number(*number as i128),
            Val::String(text) => Self::Text(text.clone()),
            _ => return None,
        })
    }
}

impl<'a> Val<'a> {
    pub(in crate::cel) fn list(items: Vec<Self>) -> Result<Self> {
        List::typed(items, &ListType::Atomic).map(Self::List)
    }

    /// A later entry replaces an earlier one with the same key.
    pub(in crate::cel) fn map(pairs: impl IntoIterator<Item = (Self, Self)>) -> Result<Self> {
        let keyed = |(key, value)| Ok((Key::of(&key).ok_or_else(|| no_overload("map key", [&key]))?, (key, value)));
        let entries: BTreeMap<_, _> = pairs.into_iter().map(keyed).collect::<Result<_>>()?;
        let depth = depth_around(entries.values().map(|(_, value)| value))?;
        Ok(Self::Map(Map::Made { entries: Rc::new(entries), depth }))
    }
}

impl<'a> List<'a> {
    pub(in crate::cel) fn typed(items: Vec<Val<'a>>, list_type: &'a ListType) -> Result<Self> {
        Ok(Self::Made { depth: depth_around(&items)?, items: items.into(), list_type })
    }

    pub(in crate::cel) fn len(&self) -> usize {
        match self {
            Self::Json(items, _) => items.len(),
            Self::Made { items, .. } => items.len(),
        }
    }

    pub(in crate::cel) fn get(&self, index: usize) -> Option<Result<Val<'a>>> {
        match self {
            Self::Json(items, schema) => Some(read(items.get(index)?, schema.and_then(|list| list.items.as_deref()))),
            Self::Made { items, .. } => items.get(index).cloned().map(Ok),
        }
    }

    pub(in crate::cel) fn iter(&self) -> impl Iterator<Item = Result<Val<'a>>> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    pub(in crate::cel) fn to_vec(&self, meter: &mut Meter) -> Result<Vec<Val<'a>>> {
        meter.charge(self.len())?;
        self.iter().collect()
    }

    pub(in crate::cel) fn list_type(&self) -> &'a ListType {
        match self {
            Self::Json(_, schema) => schema.map_or(&ListType::Atomic, |schema| &schema.list_type),
            Self::Made { list_type, .. } => list_type,
        }
    }
}

impl<'a> Map<'a> {
    pub(in crate::cel) fn len(&self) -> usize {
        match self {
            Self::Json(fields, _) => fields.len(),
            Self::Made { entries, .. } => entries.len(),
        }
    }

    pub(in crate::cel) fn get(&self, key: &Val<'a>) -> Option<Result<Val<'a>>> {
        match (self, key) {
            (Self::Json(_, Some(schema)), Val::String(name)) if !schema.properties.is_empty() => {
                // In an object, unlike a map, a null field counts as absent.
                self.field(&unescape(name)).filter(|value| !matches!(value, Ok(Val::Null)))
            }
            // With no schema, an object cannot be told from a map.
            (Self::Json(_, None), Val::String(name)) => self.field(name).or_else(|| self.field(&unescape(name))),
            (Self::Json(..), Val::String(name)) => self.field(name),
            (Self::Json(..), _) => None,
            (Self::Made { entries, .. }, _) => entries.get(&Key::of(key)?).map(|(_, value)| Ok(value.clone())),
        }
    }

    /// A field of the object's JSON, by its name as written there.
    pub(in crate::cel) fn field(&self, name: &str) -> Option<Result<Val<'a>>> {
        match self {
            Self::Json(fields, schema) => Some(read(fields.get(name)?, schema.and_then(|schema| schema.child(name)))),
            Self::Made { .. } => self.get(&Val::text(name)),
        }
    }

    pub(in crate::cel) fn entries(&self) -> Box<dyn Iterator<Item = Result<(Val<'a>, Val<'a>)>> + '_> {
        match self {
            Self::Json(fields, schema) => Box::new(fields.iter().map(|(name, value)| {
                Ok((Val::String(Text::Borrowed(name)), read(value, schema.and_then(|schema| schema.child(name)))?))
            })),
            Self::Made { entries, .. } => Box::new(entries.values().cloned().map(Ok)),
        }
    }
}
