//! Resource quantities, such as `500m` and `1.5Gi`, read as the API server reads them.

use std::str::FromStr;

pub(crate) const UNIT: i128 = 1_000_000_000;

/// An amount of a resource.
///
/// ```
/// # mod crdhook { pub mod schema { pub use crdhook_schema::*; } }
/// let half: crdhook::schema::Quantity = "500m".parse()?;
/// assert_eq!(half.billionths(), 500_000_000);
/// # Ok::<(), crdhook::schema::QuantityError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Quantity {
    pub(crate) nanos: i128,
    /// The power of ten that Kubernetes keeps beside a 64-bit count, or `None` where it falls back on big decimals.
    /// It decides what counts as an integer: `1000m` and `1.5Gi` do not.
    #[cfg_attr(not(feature = "cel"), expect(dead_code))]
    pub(crate) scale: Option<i32>,
}

/// Why a text is no [`Quantity`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum QuantityError {
    /// The API server would refuse it too.
    #[error("expected a quantity such as 2, 500m or 1Gi")]
    Malformed,
    /// The API server would accept it, but it has more than 29 digits.
    #[error("the quantity has more than 29 digits")]
    TooLarge,
}

impl Quantity {
    /// The amount in billionths, rounded away from zero.
    pub fn billionths(self) -> i128 {
        self.nanos
    }
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (whole, rest) = unsigned.split_at(digits(unsigned));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), |rest| rest.split_at(digits(rest)));
        let (tens, twos) = multiplier(suffix).filter(|_| !text.is_empty()).ok_or(QuantityError::Malformed)?;
        let whole = whole.trim_start_matches('0');
        let count = format!("0{whole}{fraction}").parse::<u128>().ok().and_then(|count| count.checked_mul(1 << twos));
        let (count, scale) = (count.ok_or(QuantityError::TooLarge)?, i64::from(tens) - fraction.len() as i64);
        let power = u32::try_from((scale + 9).abs()).ok().and_then(|power| 10_u128.checked_pow(power));
        let nanos = match power {
            _ if count == 0 => Some(0),
            _ if scale < -9 => Some(count.div_ceil(power.unwrap_or(u128::MAX))),
            power => power.and_then(|power| count.checked_mul(power)),
        };
        let mut nanos = nanos.and_then(|nanos| i128::try_from(nanos).ok()).ok_or(QuantityError::TooLarge)?;
        let whole_digits = whole.len().max(1);
        let mut small = whole_digits + fraction.len() <= 18 && scale >= -9;
        if twos > 0 {
            nanos = nanos.min(i128::from(i64::MAX) * UNIT);
            small = fraction.is_empty() && whole_digits + twos * 3 / 10 <= 14;
        }
        let nanos = if text.starts_with('-') { -nanos } else { nanos };
        Ok(Self { nanos, scale: small.then_some(scale.min(29) as i32) })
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
