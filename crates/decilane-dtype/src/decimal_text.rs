//! Decimals to and from text, exactly.

use std::fmt;

use crate::internal::{DecimalOverflowInternals, RoundingInternals};
use crate::{DecimalDType, MAX_PRECISION, Result, Rounding, bail, error, i256, u256};

/// No text is this long, so a greater exponent has the same outcome.
const EXPONENT_CAP: i64 = 1 << 56;

const MAX_EXPONENT_DIGITS: usize = 100;

/// The most characters of a user's text that an error repeats.
const QUOTED_CHARS: usize = 100;

/// A well-formed number, not yet given a type.
///
/// After spaces and tabs at either end, the text matches
/// `[+-]? ([0-9]+ \.? [0-9]* | \. [0-9]+) ([eE] [+-]? [0-9]+)?`, with any number of digits, and up
/// to 100 in the exponent.
#[derive(Clone, Copy, Debug)]
pub struct DecimalText<'a> {
    text: &'a str,
    is_negative: bool,
    /// The significant digits before and after the point: the first of them is not zero.
    digits: [&'a [u8]; 2],
    /// The value is `digits * 10^-scale`.
    scale: i64,
}

impl<'a> DecimalText<'a> {
    /// Checks the form of a number.
    pub fn parse(text: &'a str) -> Result<Self> {
        Self::scan(text).ok_or_else(|| {
            let exponent = text
                .split_once(['e', 'E'])
                .map(|(_, rest)| split_digits(split_sign(rest.as_bytes()).1).0);
            let (text, limit) = (abridged(text), MAX_EXPONENT_DIGITS);
            match exponent.is_some_and(|digits| digits.len() > limit) {
                true => {
                    error!(Parse, "the exponent of {text:?} is over the limit of {limit} digits")
                }
                false => error!(Parse, "{text:?} is not a number such as -1234.50 or 1.5e3"),
            }
        })
    }

    fn scan(text: &'a str) -> Option<Self> {
        let text = text.trim_matches([' ', '\t']);
        let (is_negative, rest) = split_sign(text.as_bytes());
        let (integer, rest) = split_digits(rest);
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
        if integer.is_empty() && fraction.is_empty() {
            return None;
        }
        let exponent = match rest {
            [] => 0,
            [b'e' | b'E', exponent @ ..] => parse_exponent(exponent)?,
            _ => return None,
        };
        let digits = match without_leading_zeros(integer) {
            [] => [&[][..], without_leading_zeros(fraction)],
            integer => [integer, fraction],
        };
        Some(Self { text, is_negative, digits, scale: fraction.len() as i64 - exponent })
    }

    fn digits(&self) -> impl DoubleEndedIterator<Item = u8> {
        self.digits[0].iter().chain(self.digits[1]).map(|digit| digit - b'0')
    }

    fn digit_count(&self) -> i64 {
        (self.digits[0].len() + self.digits[1].len()) as i64
    }

    /// The digits before the point, without leading zeros.
    pub fn integer_digits(&self) -> u64 {
        if self.digit_count() == 0 { 0 } else { (self.digit_count() - self.scale).max(0) as u64 }
    }

    /// The digits written after the point, once the exponent is applied. Trailing zeros count.
    pub fn fraction_digits(&self) -> u64 {
        self.scale.max(0) as u64
    }

    /// Whether only zeros lie beyond `scale` digits after the point.
    pub fn is_exact_at(&self, scale: i8) -> bool {
        let dropped = (self.scale - i64::from(scale)).clamp(0, self.digit_count());
        self.digits().rev().take(dropped as usize).all(|digit| digit == 0)
    }

    /// The type that the number's own digits give it: `1.50` is `decimal(3,2)`, `0.05` is
    /// `decimal(2,2)`.
    pub fn dtype(&self) -> Result<DecimalDType> {
        let precision = (self.integer_digits() + self.fraction_digits()).max(1);
        if precision > MAX_PRECISION.into() {
            bail!(Overflow, "{self} needs more digits than the limit of 76");
        }
        DecimalDType::try_new(precision as u8, self.fraction_digits() as i8)
    }

    /// The unscaled value in `dtype`, rounded once.
    pub fn to_unscaled(&self, dtype: DecimalDType, rounding: Rounding) -> Result<i256> {
        if self.digit_count() == 0 {
            return Ok(i256::ZERO);
        }
        let overflow = || dtype.overflow(self);
        let kept = self.digit_count() - self.scale + i64::from(dtype.scale());
        if kept > dtype.precision().into() {
            return Err(overflow());
        }
        let mut digits = self.digits();
        let mut magnitude = take_integer(&mut digits, kept.max(0) as u32);
        // When `kept` is negative, zeros stand between the point and the digits.
        let first_dropped = if kept < 0 { 0 } else { digits.next().unwrap_or(0) };
        let dropped = (first_dropped, digits.any(|digit| digit != 0));
        let is_odd = magnitude.to_words()[0] % 2 == 1;
        if dropped != (0, false)
            && rounding.rounds_away(self.is_negative, is_odd, dropped.cmp(&(5, false)))
        {
            magnitude = magnitude.wrapping_add(i256::ONE);
        }
        if !dtype.fits_in_precision(magnitude) {
            return Err(overflow());
        }
        Ok(if self.is_negative { magnitude.wrapping_neg() } else { magnitude })
    }

    /// The value as a whole number. With no rounding, a fraction is an error.
    pub fn to_u256(&self, rounding: Option<Rounding>) -> Result<u256> {
        if rounding.is_none() && !self.is_exact_at(0) {
            bail!(Overflow, "{self} would lose digits in uint256; keep them, then use `round`");
        }
        let too_large = || error!(Overflow, "{self} does not fit uint256, which ends at 2^256 - 1");
        // The last digits go through a decimal, which rounds them, and the others are shifted in.
        let (whole, last_count) = (self.integer_digits(), u64::from(MAX_PRECISION / 2));
        let first_count = whole.saturating_sub(last_count);
        if first_count > u64::from(MAX_PRECISION) {
            return Err(too_large());
        }
        let first = take_integer(&mut self.digits(), first_count as u32);
        let last = self.without_first(first_count as usize).to_unscaled(
            DecimalDType::try_new(MAX_PRECISION, 0)?,
            rounding.unwrap_or(Rounding::Down),
        )?;
        if self.is_negative && [first, last] != [i256::ZERO; 2] {
            bail!(Overflow, "{self} is negative, and so no uint256");
        }
        let shift = u256::from(10u128.pow(last_count as u32));
        let shifted = u256::from_bits(first).checked_mul(shift);
        shifted.and_then(|first| first.checked_add(u256::from_bits(last))).ok_or_else(too_large)
    }

    fn without_first(&self, count: usize) -> Self {
        let [before, after] = self.digits;
        let rest = |digits: &'a [u8], count: usize| digits.get(count..).unwrap_or_default();
        let digits = [rest(before, count), rest(after, count.saturating_sub(before.len()))];
        Self { digits, ..*self }
    }
}

/// The integer of the next `count` digits, at most 76, continued with zeros if they run out.
fn take_integer(digits: &mut impl Iterator<Item = u8>, mut count: u32) -> i256 {
    let mut value = i256::ZERO;
    while count > 0 {
        let step = count.min(19);
        let group =
            (0..step).fold(0, |group: u64, _| group * 10 + u64::from(digits.next().unwrap_or(0)));
        value = value.wrapping_mul(10u64.pow(step).into()).wrapping_add(group.into());
        count -= step;
    }
    value
}

fn split_sign(bytes: &[u8]) -> (bool, &[u8]) {
    match bytes {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] | rest => (false, rest),
    }
}

fn split_digits(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes.split_at(bytes.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

fn without_leading_zeros(digits: &[u8]) -> &[u8] {
    &digits[digits.iter().take_while(|&&digit| digit == b'0').count()..]
}

fn parse_exponent(bytes: &[u8]) -> Option<i64> {
    let (is_negative, rest) = split_sign(bytes);
    let (digits @ [_, ..], []) = split_digits(rest) else {
        return None;
    };
    if digits.len() > MAX_EXPONENT_DIGITS {
        return None;
    }
    let magnitude = digits
        .iter()
        .fold(0, |value: i64, digit| (value * 10 + i64::from(digit - b'0')).min(EXPONENT_CAP));
    Some(if is_negative { -magnitude } else { magnitude })
}

fn abridged(text: &str) -> String {
    match text.char_indices().nth(QUOTED_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

impl DecimalDType {
    /// Shows an unscaled value with exactly `scale` digits after the point, and no exponent.
    pub fn display(self, unscaled: i256) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            let signed = unscaled.to_string();
            let digits = signed.trim_start_matches('-');
            let places = usize::from(self.scale().unsigned_abs());
            let text = if self.scale() > 0 {
                let padded = format!("{digits:0>width$}", width = places + 1);
                let (integer, fraction) = padded.split_at(padded.len() - places);
                format!("{integer}.{fraction}")
            } else if unscaled == i256::ZERO {
                digits.to_owned()
            } else {
                digits.to_owned() + &"0".repeat(places)
            };
            f.pad_integral(!unscaled.is_negative(), "", &text)
        })
    }
}

/// The text as it was written, cut short if it is very long.
impl fmt::Display for DecimalText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&abridged(self.text))
    }
}
