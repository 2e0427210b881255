//! Equality and order, and what follows from them for sets and list-maps.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use super::meter::Meter;
use super::value::{Key, List, Map, Val, no_overload};
use super::{Result, failed};
use crate::ListType;

/// Values of different types are unequal, numbers aside. The left list's type says whether order counts.
pub(super) fn equal<'a>(left: &Val<'a>, right: &Val<'a>, meter: &mut Meter) -> Result<bool> {
    meter.charge(1)?;
    Ok(match (left, right) {
        (Val::Null, Val::Null) | (Val::Optional(None), Val::Optional(None)) => true,
        (Val::Optional(Some(left)), Val::Optional(Some(right))) => equal(left, right, meter)?,
        (Val::List(left), Val::List(right)) => left.len() == right.len() && equal_lists(left, right, meter)?,
        (Val::Map(left), Val::Map(right)) => left.len() == right.len() && equal_maps(left, right, meter)?,
        (Val::Type(left), Val::Type(right)) => left == right,
        (Val::Ip(left), Val::Ip(right)) => left == right,
        (Val::Cidr(left), Val::Cidr(right)) => left == right,
        (Val::Url(left), Val::Url(right)) => left == right,
        (Val::Quantity(left), Val::Quantity(right)) => left.nanos == right.nanos,
        (Val::Semver(left), Val::Semver(right)) => left.cmp_precedence(right).is_eq(),
        (Val::Format(left), Val::Format(right)) => left.name == right.name,
        _ => partial_order(left, right, meter)? == Some(Ordering::Equal),
    })
}

pub(super) fn order<'a>(left: &Val<'a>, right: &Val<'a>, meter: &mut Meter) -> Result<Ordering> {
    match partial_order(left, right, meter)? {
        Some(order) => Ok(order),
        None if float(left).is_some() && float(right).is_some() => failed("NaN values cannot be ordered"),
        None => Err(no_overload("compare", [left, right])),
    }
}

fn partial_order(left: &Val, right: &Val, meter: &mut Meter) -> Result<Option<Ordering>> {
    Ok(Some(match (left, right) {
        (Val::Bool(left), Val::Bool(right)) => left.cmp(right),
        (Val::Int(left), Val::Int(right)) | (Val::Duration(left), Val::Duration(right)) => left.cmp(right),
        (Val::Uint(left), Val::Uint(right)) => left.cmp(right),
        (Val::Int(left), Val::Uint(right)) => i128::from(*left).cmp(&(*right).into()),
        (Val::Uint(left), Val::Int(right)) => i128::from(*left).cmp(&(*right).into()),
        (Val::Timestamp(left), Val::Timestamp(right)) => left.cmp(right),
        (Val::String(left), Val::String(right)) => {
            meter.charge(left.len().min(right.len()) / 10)?;
            (**left).cmp(right)
        }
        (Val::Bytes(left), Val::Bytes(right)) => {
            meter.charge(left.len().min(right.len()) / 10)?;
            left.cmp(right)
        }
        _ => return Ok(float(left).zip(float(right)).and_then(|(left, right)| left.partial_cmp(&right))),
    }))
}

fn float(value: &Val) -> Option<f64> {
    match *value {
        Val::Int(number) => Some(number as f64),
        Val::Uint(number) => Some(number as f64),
        Val::Double(number) => Some(number),
        _ => None,
    }
}

fn equal_maps<'a>(left: &Map<'a>, right: &Map<'a>, meter: &mut Meter) -> Result<bool> {
    for entry in left.entries() {
        let (key, value) = entry?;
        let other = if let Val::String(name) = &key { right.field(name) } else { right.get(&key) };
        if !other.map_or(Ok(false), |other| equal(&value, &other?, meter))? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn equal_lists<'a>(left: &List<'a>, right: &List<'a>, meter: &mut Meter) -> Result<bool> {
    let unordered = (*left.list_type() != ListType::Atomic).then(|| Index::new(left, meter)).transpose()?;
    for (position, item) in right.iter().enumerate() {
        let item = item?;
        let position = unordered.as_ref().map_or(Ok(Some(position)), |index| index.find(&item, meter))?;
        let Some(partner) = position.and_then(|position| left.get(position)) else { return Ok(false) };
        if !equal(&partner?, &item, meter)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The place of the first of these values that equals `wanted`.
pub(super) fn position<'a>(
    values: impl IntoIterator<Item = Result<Val<'a>>>,
    wanted: &Val<'a>,
    meter: &mut Meter,
) -> Result<Option<usize>> {
    for (position, value) in values.into_iter().enumerate() {
        if equal(&value?, wanted, meter)? {
            return Ok(Some(position));
        }
    }
    Ok(None)
}

/// `left + right`: a union for a set, a merge by key for a list-map, else one after the other.
pub(super) fn concatenate<'a>(left: &List<'a>, right: &List<'a>, meter: &mut Meter) -> Result<List<'a>> {
    let list_type = left.list_type();
    if *list_type == ListType::Atomic {
        return List::typed([left.to_vec(meter)?, right.to_vec(meter)?].concat(), list_type);
    }
    let mut index = Index::new(left, meter)?;
    for item in right.to_vec(meter)? {
        match index.find(&item, meter)? {
            Some(position) => index.items[position] = item,
            None => index.push(item)?,
        }
    }
    List::typed(index.items, list_type)
}

/// The items of a set or list-map, found by what identifies them.
struct Index<'a> {
    list_type: &'a ListType,
    items: Vec<Val<'a>>,
    places: BTreeMap<Vec<Option<Key<'a>>>, usize>,
}

impl<'a> Index<'a> {
    fn new(list: &List<'a>, meter: &mut Meter) -> Result<Self> {
        let mut index = Self { list_type: list.list_type(), items: Vec::new(), places: BTreeMap::new() };
        list.to_vec(meter)?.into_iter().try_for_each(|item| index.push(item))?;
        Ok(index)
    }

    fn push(&mut self, item: Val<'a>) -> Result<()> {
        self.places.extend(self.identity(&item)?.map(|identity| (identity, self.items.len())));
        self.items.push(item);
        Ok(())
    }

    fn find(&self, item: &Val<'a>, meter: &mut Meter) -> Result<Option<usize>> {
        match self.identity(item)? {
            Some(identity) => Ok(self.places.get(&identity).copied()),
            None => position(self.items.iter().cloned().map(Ok), item, meter),
        }
    }

    fn identity(&self, item: &Val<'a>) -> Result<Option<Vec<Option<Key<'a>>>>> {
        let (ListType::Map(keys), Val::Map(fields)) = (self.list_type, item) else {
            return Ok(Key::of(item).map(|key| vec![Some(key)]));
        };
        let key = |value: Val<'a>| Key::of(&value).or_else(|| Key::of(&Val::text(format!("{value:?}"))));
        keys.iter().map(|name| Ok(fields.field(name).transpose()?.and_then(key))).collect::<Result<_>>().map(Some)
    }
}
