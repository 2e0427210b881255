//! How large the API server takes a value to be, going by its schema.

use std::cell::RefCell;

use crate::cel::Declared;
use crate::{Feature, Kubernetes, Schema, Type};

/// With no bound of its own, a value may fill a whole request.
pub(crate) const REQUEST_BYTES: u64 = 3 << 20;

pub(crate) struct Sizing<'s> {
    pub kubernetes: Kubernetes,
    /// Places that are taken to have this bound, whatever their schema says.
    pub assumed: (Vec<&'s Schema>, u64),
    /// Each place whose bound has been asked for.
    pub consulted: RefCell<Vec<&'s Schema>>,
}

/// The keyword that bounds a value of this schema.
pub(crate) fn keyword(schema: &Schema) -> &'static str {
    match schema.kind {
        Type::Array => "maxItems",
        Type::Object => "maxProperties",
        _ => "maxLength",
    }
}

impl<'s> Sizing<'s> {
    pub fn new(kubernetes: Kubernetes) -> Self {
        Self { kubernetes, assumed: Default::default(), consulted: RefCell::default() }
    }

    pub fn bound(&self, schema: &'s Schema) -> Option<u64> {
        let is_it = |other: &&Schema| std::ptr::eq(*other, schema);
        let mut consulted = self.consulted.borrow_mut();
        if !consulted.iter().any(is_it) {
            consulted.push(schema);
        }
        let assumed = self.assumed.0.iter().any(is_it).then_some(self.assumed.1);
        assumed.or_else(|| schema.count(keyword(schema)).map(|count| count as u64))
    }

    /// The most items, entries or bytes. A number or an object counts as having none.
    pub(super) fn largest(&self, place: Declared<'s>) -> u64 {
        let (schema, room) = (place.schema, REQUEST_BYTES - 2);
        // A character takes up to four bytes.
        let bytes = || self.bound(schema).map(|length| length.saturating_mul(4));
        match (schema.kind, schema.text("format"), place.elements()) {
            (Type::Array, _, Some(items)) => self.bound(schema).unwrap_or_else(|| room / (smallest(items) + 1)),
            (Type::Object, _, Some(values)) => self.bound(schema).unwrap_or_else(|| room / (smallest(values) + 6)),
            (Type::IntOrString, ..) if self.kubernetes.has(Feature::IntOrStringLength) => bytes().unwrap_or(room),
            (Type::IntOrString, ..) => room,
            (Type::String, Some("byte"), _) => self.bound(schema).unwrap_or(room),
            (Type::String, Some("duration" | "date-time"), _) => 32,
            (Type::String, Some("date"), _) => 12,
            (Type::String, ..) => {
                let longest = |choices: &Vec<serde_json::Value>| {
                    choices.iter().filter_map(|it| it.as_str()).map(str::len).max().unwrap_or(0) as u64
                };
                bytes().or(schema.choices().map(longest)).unwrap_or(room)
            }
            _ => 0,
        }
    }
}

/// The fewest bytes that a value takes as JSON.
pub(crate) fn smallest(place: Declared) -> u64 {
    match (place.schema.kind, place.schema.text("format")) {
        (Type::Object, _) if place.elements().is_none() => {
            let names = std::collections::BTreeSet::from_iter(&place.schema.required).into_iter();
            let fields = names.filter_map(|name| Some((name, place.property(name)?)));
            let written = fields.filter(|(_, field)| field.schema.default.is_none() && field.cel_type().is_some());
            2 + written.map(|(name, field)| name.len() as u64 + smallest(field) + 4).sum::<u64>()
        }
        (Type::String, Some("duration")) => 3,
        (Type::String, Some("date")) => 12,
        (Type::String, Some("date-time")) => 21,
        (Type::Object | Type::Array | Type::String, _) => 2,
        (Type::Boolean, _) => 4,
        _ => 1,
    }
}
