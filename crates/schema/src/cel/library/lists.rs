use std::cmp::Ordering;

use super::{Called, operators};
use crate::cel::compare::{order, position};
use crate::cel::meter::Meter;
use crate::cel::value::Val::{self, Bool, Int, List};
use crate::cel::value::{List as Items, no_overload};
use crate::cel::{Result, failed};

pub(super) fn call<'a>(name: &str, arguments: &[Val<'a>], meter: &mut Meter) -> Called<'a> {
    let (mut items, rest) = match (name, arguments) {
        ("lists.range", &[Int(count)]) => {
            meter.charge(count.max(0).try_into().unwrap_or(usize::MAX))?;
            return Val::list((0..count).map(Int).collect()).map(Some);
        }
        (_, [List(list), rest @ ..]) => (list.to_vec(meter)?, rest),
        _ => return Ok(None),
    };
    Ok(Some(match (name, rest) {
        (".indexOf", [item]) => find(items.iter(), item, meter)?.map_or(Int(-1), Val::count),
        (".lastIndexOf", [item]) => {
            find(items.iter().rev(), item, meter)?.map_or(Int(-1), |place| Val::count(items.len() - 1 - place))
        }
        (".isSorted", []) => {
            let pairs = items.windows(2).map(|pair| order(&pair[0], &pair[1], meter));
            Bool(!pairs.collect::<Result<Vec<_>>>()?.contains(&Ordering::Greater))
        }
        (".min" | ".max", []) => {
            let better = if name == ".min" { Ordering::Less } else { Ordering::Greater };
            let Some(first) = items.first() else { return failed(format!("{} called on empty list", &name[1..])) };
            let keep = |best, item| order(item, best, meter).map(|order| if order == better { item } else { best });
            items.iter().try_fold(first, keep)?.clone()
        }

        (".sum", []) => return sum(items, meter),
        (".reverse", []) => Val::list(items.into_iter().rev().collect())?,
        (".sort", []) => sorted_by_key(items.into_iter().map(|item| (item.clone(), item)).collect(), meter)?,
        (".slice", &[Int(start), Int(end)]) => {
            let range = usize::try_from(start).ok().zip(usize::try_from(end).ok());
            let Some(part) = range.and_then(|(start, end)| items.get(start..end)) else {
                return failed(format!("cannot slice({start}, {end}) a list of length {}", items.len()));
            };
            Val::list(part.to_vec())?
        }
        (".distinct", []) => {
            for item in std::mem::take(&mut items) {
                if find(items.iter(), &item, meter)?.is_none() {
                    items.push(item);
                }
            }
            Val::list(items)?
        }
        (".flatten", []) => Val::list(flatten(items, 1, meter)?)?,
        (".flatten", &[Int(levels)]) if levels < 0 => return failed("level must be non-negative"),
        (".flatten", &[Int(levels)]) => Val::list(flatten(items, levels, meter)?)?,
        ("sets.contains", [List(other)]) => Bool(shared(&items, other, meter)? == other.len()),
        ("sets.intersects", [List(other)]) => Bool(shared(&items, other, meter)? > 0),
        ("sets.equivalent", [List(other)]) => {
            let [List(list), _] = arguments else { return Ok(None) };
            let theirs = other.to_vec(meter)?;
            Bool(shared(&items, other, meter)? == other.len() && shared(&theirs, list, meter)? == list.len())
        }
        _ => return Ok(None),
    }))
}

/// The first of each pair, in the order of the second.
pub(in crate::cel) fn sorted_by_key<'a>(mut pairs: Vec<(Val<'a>, Val<'a>)>, meter: &mut Meter) -> Result<Val<'a>> {
    // Sorting panics on an order that is not total, so whatever could fail is tried beforehand.
    for (_, key) in &pairs {
        if key.type_name() != pairs[0].1.type_name() {
            return Err(no_overload("sort", [&pairs[0].1, key]));
        }
        order(key, key, meter)?;
    }
    meter.charge(pairs.len() * pairs.len().checked_ilog2().unwrap_or(0) as usize)?;
    pairs.sort_by(|(_, left), (_, right)| order(left, right, &mut Meter::default()).unwrap_or(Ordering::Equal));
    Val::list(pairs.into_iter().map(|(item, _)| item).collect())
}

fn find<'v, 'a: 'v>(
    items: impl Iterator<Item = &'v Val<'a>>,
    item: &Val<'a>,
    meter: &mut Meter,
) -> Result<Option<usize>> {
    position(items.cloned().map(Ok), item, meter)
}

/// How many of the other list's items are among these.
fn shared<'a>(items: &[Val<'a>], other: &Items<'a>, meter: &mut Meter) -> Result<usize> {
    other.to_vec(meter)?.iter().map(|item| Ok(usize::from(find(items.iter(), item, meter)?.is_some()))).sum()
}

fn sum<'a>(items: Vec<Val<'a>>, meter: &mut Meter) -> Called<'a> {
    // Plain JSON writes a whole `number` as an integer.
    let has_fraction = items.iter().any(|item| matches!(item, Val::Double(_)));
    let mut items = items.into_iter().map(|item| match item {
        Int(whole) if has_fraction => Val::Double(whole as f64),
        other => other,
    });
    let mut total = items.next().unwrap_or(Int(0));
    if !matches!(total, Int(_) | Val::Uint(_) | Val::Double(_) | Val::Duration(_)) {
        return Ok(None);
    }
    for item in items {
        let Some(next) = operators::call("_+_", &[total, item], meter)? else { return Ok(None) };
        total = next;
    }
    Ok(Some(total))
}

fn flatten<'a>(items: Vec<Val<'a>>, levels: i64, meter: &mut Meter) -> Result<Vec<Val<'a>>> {
    let mut flat = Vec::new();
    for item in items {
        match item {
            List(inner) if levels > 0 => flat.extend(flatten(inner.to_vec(meter)?, levels - 1, meter)?),
            other => flat.push(other),
        }
    }
    Ok(flat)
}
