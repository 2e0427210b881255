//! Resource quantities, such as `500m` and `1.5Gi`.

use std::rc::Rc;

use super::{Called, Library, charge_arguments, comparison, not_a};
use crate::cel::meter::Meter;
use crate::cel::value::Val::{self, Bool, Int, String as Str};
use crate::cel::{Error, Result};

pub(super) const LIBRARY: Library = Library {
    declares: ".add:2 .asApproximateFloat:1 .asInteger:1 .compareTo:2 .isGreaterThan:2 .isInteger:1 .isLessThan:2 \
               isQuantity:1 quantity:1 sign:1 .sign:1 .sub:2",
    call,
};

const UNIT: i128 = 1_000_000_000;
const TOO_LARGE: Error = Error::Unsupported("a quantity of more than 29 digits");

#[derive(Clone, Copy, Debug)]
pub(in crate::cel) struct Quantity {
    pub(in crate::cel) nanos: i128,
    /// The power of ten that Kubernetes keeps beside a 64-bit count, or `None` where it falls back on big decimals.
    /// It decides what counts as an integer: `1000m` and `1.5Gi` do not.
    scale: Option<i32>,
}

fn call<'a>(name: &str, arguments: &[Val<'a>], meter: &mut Meter) -> Called<'a> {
    charge_arguments(arguments, meter)?;
    let wrap = |quantity| Val::Quantity(Rc::new(quantity));
    let (quantity, other) = match (name, arguments) {
        ("isQuantity", [Str(text)]) => return Ok(Some(Bool(!matches!(Quantity::parse(text), Err(Error::Failed(_)))))),
        ("quantity", [Str(text)]) => return Ok(Some(wrap(Quantity::parse(text)?))),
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

impl Quantity {
    fn parse(text: &str) -> Result<Self> {
        let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (whole, rest) = unsigned.split_at(digits(unsigned));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), |rest| rest.split_at(digits(rest)));
        let (tens, twos) = multiplier(suffix).filter(|_| !text.is_empty()).ok_or_else(|| not_a("a quantity", text))?;
        let whole = whole.trim_start_matches('0');
        let count = format!("0{whole}{fraction}").parse::<u128>().ok().and_then(|count| count.checked_mul(1 << twos));
        let (count, scale) = (count.ok_or(TOO_LARGE)?, i64::from(tens) - fraction.len() as i64);
        let power = u32::try_from((scale + 9).abs()).ok().and_then(|power| 10_u128.checked_pow(power));
        let nanos = match power {
            _ if count == 0 => Some(0),
            _ if scale < -9 => Some(count.div_ceil(power.unwrap_or(u128::MAX))),
            power => power.and_then(|power| count.checked_mul(power)),
        };
        let mut nanos = nanos.and_then(|nanos| i128::try_from(nanos).ok()).ok_or(TOO_LARGE)?;
        let whole_digits = whole.len().max(1);
        let mut small = whole_digits + fraction.len() <= 18 && scale >= -9;
        if twos > 0 {
            nanos = nanos.min(i128::from(i64::MAX) * UNIT);
            small = fraction.is_empty() && whole_digits + twos * 3 / 10 <= 14;
        }
        let nanos = if text.starts_with('-') { -nanos } else { nanos };
        Ok(Self { nanos, scale: small.then_some(scale.min(29) as i32) })
    }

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

/// The powers of ten and of two that a suffix stands for.
fn multiplier(suffix: &str) -> Option<(i32, usize)> {
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip((-9..).step_by(3));
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip((10..).step_by(10));
    let mut named = decimal.map(|(name, tens)| (name, (tens, 0))).chain(binary.map(|(name, twos)| (name, (0, twos))));
    let exponent = || Some((suffix.strip_prefix(['e', 'E'])?.parse().ok()?, 0));
    named.find(|(name, _)| *name == suffix).map(|(_, powers)| powers).or_else(exponent)
}
