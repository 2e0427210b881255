//! Resource quantities, such as `500m` and `1.5Gi`.

use std::rc::Rc;

use super::{Called, charge_arguments, comparison, not_a};
use crate::cel::meter::Meter;
use crate::cel::value::Val::{self, Bool, Int, String as Str};
use crate::cel::{Error, Result};
use crate::quantity::{Quantity, QuantityError, UNIT};

const TOO_LARGE: Error = Error::Unsupported("a quantity of more than 29 digits");

pub(super) fn call<'a>(name: &str, arguments: &[Val<'a>], meter: &mut Meter) -> Called<'a> {
    charge_arguments(arguments, meter)?;
    let wrap = |quantity| Val::Quantity(Rc::new(quantity));
    let (quantity, other) = match (name, arguments) {
        ("isQuantity", [Str(text)]) => {
            return Ok(Some(Bool(text.parse::<Quantity>().err() != Some(QuantityError::Malformed))));
        }
        ("quantity", [Str(text)]) => return Ok(Some(wrap(parse(text)?))),
        (_, [Val::Quantity(quantity)]) => (**quantity, None),
        (_, [Val::Quantity(quantity), Val::Quantity(other)]) => (**quantity, Some(**other)),
        (".add" | ".sub", [Val::Quantity(quantity), Int(number)]) => {
            (**quantity, Some(Quantity { nanos: i128::from(*number) * UNIT, scale: Some(0) }))
        }
        _ => return Ok(None),
    };
    Ok(Some(match (name, other) {
        ("sign" | ".sign", None) => Int(quantity.nanos.signum() as i64),
        (".isInteger", None) => Bool(quantity.integer().is_some()),
        (".asInteger", None) => {
            Int(quantity.integer().ok_or_else(|| Error::Failed("cannot convert value to integer".into()))?)
        }
        (".asApproximateFloat", None) => {
            let scale = quantity.scale.unwrap_or(-9);
            Val::Double(quantity.count(scale) as f64 * 10_f64.powi(scale))
        }
        (".add", Some(other)) => wrap(quantity.plus(other)?),
        (".sub", Some(other)) => wrap(quantity.plus(Quantity { nanos: other.nanos.saturating_neg(), ..other })?),
        (_, Some(other)) => return Ok(comparison(name, quantity.nanos.cmp(&other.nanos))),
        _ => return Ok(None),
    }))
}

fn parse(text: &str) -> Result<Quantity> {
    text.parse().map_err(|error| if error == QuantityError::TooLarge { TOO_LARGE } else { not_a("a quantity", text) })
}

impl Quantity {
    /// The amount in units of that power of ten.
    fn count(self, scale: i32) -> i128 {
        self.nanos / 10_i128.pow((scale + 9).unsigned_abs())
    }

    fn integer(self) -> Option<i64> {
        self.scale.filter(|scale| *scale >= 0).and_then(|_| self.count(0).try_into().ok())
    }

    fn plus(self, other: Self) -> Result<Self> {
        let scale = self.scale.zip(other.scale).map(|(ours, theirs)| match (self.nanos, other.nanos) {
            (_, 0) => ours,
            (0, _) => theirs,
            _ => ours.min(theirs),
        });
        let sum = Self { nanos: self.nanos.checked_add(other.nanos).ok_or(TOO_LARGE)?, scale };
        Ok(Self { scale: scale.filter(|&scale| i64::try_from(sum.count(scale)).is_ok()), ..sum })
    }
}
