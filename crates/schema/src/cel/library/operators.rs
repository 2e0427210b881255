use chrono::TimeDelta;

use super::time::in_range;
use super::{Called, charge_arguments};
use crate::cel::compare::{concatenate, equal, order, position};
use crate::cel::meter::Meter;
use crate::cel::value::Val::{self, Bool, Bytes, Double, Duration, Int, List, Map, Timestamp, Uint};
use crate::cel::{Error, failed};

pub(super) fn call<'a>(name: &str, arguments: &[Val<'a>], meter: &mut Meter) -> Called<'a> {
    Ok(Some(match (name, arguments) {
        ("_==_", [left, right]) => Bool(equal(left, right, meter)?),
        ("_!=_", [left, right]) => Bool(!equal(left, right, meter)?),
        ("_<_", [left, right]) => Bool(order(left, right, meter)?.is_lt()),
        ("_<=_", [left, right]) => Bool(order(left, right, meter)?.is_le()),
        ("_>_", [left, right]) => Bool(order(left, right, meter)?.is_gt()),
        ("_>=_", [left, right]) => Bool(order(left, right, meter)?.is_ge()),
        ("!_", [Bool(flag)]) => Bool(!flag),
        ("-_", [Int(number)]) => Int(number.checked_neg().ok_or_else(overflow)?),
        ("-_", [Double(number)]) => Double(-number),
        ("@in", [item, List(list)]) => Bool(position(list.iter(), item, meter)?.is_some()),
        ("@in", [key, Map(map)]) => {
            charge_arguments(arguments, meter)?;
            Bool(map.get(key).transpose()?.is_some())
        }
        ("size" | ".size", [List(list)]) => Val::count(list.len()),
        ("size" | ".size", [Map(map)]) => Val::count(map.len()),
        ("size" | ".size", [Bytes(bytes)]) => Val::count(bytes.len()),
        ("size" | ".size", [Val::String(text)]) => {
            meter.charge(text.len() / 1_000)?;
            Val::count(text.chars().count())
        }
        ("_+_", [List(left), List(right)]) => List(concatenate(left, right, meter)?),
        ("_+_" | "_-_" | "_*_" | "_/_" | "_%_", _) => return arithmetic(name, arguments, meter),
        _ => return Ok(None),
    }))
}

fn arithmetic<'a>(name: &str, arguments: &[Val<'a>], meter: &mut Meter) -> Called<'a> {
    charge_arguments(arguments, meter)?;
    Ok(Some(match (name, arguments) {
        (_, &[Int(left), Int(right)]) => Int(whole(name, left.into(), right.into())?),
        (_, &[Uint(left), Uint(right)]) => Uint(whole(name, left.into(), right.into())?),
        ("_+_" | "_-_", &[Duration(left), Duration(right)]) => Duration(whole(name, left.into(), right.into())?),
        ("_+_", [Double(left), Double(right)]) => Double(left + right),
        ("_-_", [Double(left), Double(right)]) => Double(left - right),
        ("_*_", [Double(left), Double(right)]) => Double(left * right),
        ("_/_", [Double(left), Double(right)]) => Double(left / right),
        ("_+_", [Val::String(left), Val::String(right)]) => Val::text([&**left, right].concat()),
        ("_+_", [Bytes(left), Bytes(right)]) => Bytes([&**left, right].concat().into()),
        ("_+_", &([Timestamp(time), Duration(span)] | [Duration(span), Timestamp(time)])) => {
            in_range(time.checked_add_signed(TimeDelta::nanoseconds(span)))?
        }
        ("_-_", &[Timestamp(time), Duration(span)]) => in_range(time.checked_sub_signed(TimeDelta::nanoseconds(span)))?,
        ("_-_", &[Timestamp(later), Timestamp(earlier)]) => {
            Duration((later - earlier).num_nanoseconds().ok_or_else(overflow)?)
        }
        _ => return Ok(None),
    }))
}

fn whole<T: TryFrom<i128>>(name: &str, left: i128, right: i128) -> Result<T, Error> {
    let result = match name {
        "_+_" => left.checked_add(right),
        "_-_" => left.checked_sub(right),
        "_*_" => left.checked_mul(right),
        "_/_" if right == 0 => return failed("division by zero"),
        "_%_" if right == 0 => return failed("modulus by zero"),
        "_/_" => Some(left / right),
        // The remainder overflows wherever the quotient does.
        _ => T::try_from(left / right).ok().map(|_| left % right),
    };
    result.and_then(|result| T::try_from(result).ok()).ok_or_else(overflow)
}

pub(super) fn overflow() -> Error {
    Error::Failed("integer overflow".into())
}
