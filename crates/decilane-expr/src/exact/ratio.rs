//! Fractions of big integers.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use decilane_dtype::{Error, Result, bail, error, i256, u256};
use num_bigint::{BigInt, BigUint, Sign};
use num_integer::Integer;
use num_traits::{One, Signed, ToPrimitive, Zero};

/// The most bits of a numerator or a denominator, which is a little over 300,000 digits.
pub(super) const MAX_BITS: u64 = 1_000_000;

const MAX_EXPONENT: u32 = 1_000_000;

/// A longer fraction is not reduced, since that takes quadratic time.
const MAX_REDUCED_BITS: u64 = 4096;

/// A lower power takes less time than reducing its base.
const LEAST_REDUCED_EXPONENT: u32 = 8;

/// A longer number is described in a message, and not spelt out.
const MAX_SHOWN_BITS: u64 = 1024;

/// `numerator / denominator * 10^-scale`, with a positive denominator. It is not reduced, which would
/// take longer than all else. With the powers of ten apart, a decimal's denominator stays 1.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Ratio {
    pub(super) numerator: BigInt,
    pub(super) denominator: BigInt,
    pub(super) scale: i32,
}

#[derive(Clone, Copy)]
pub(crate) enum AmongUnsigned {
    Below,
    At(u256),
    /// It is below the next, if there is one.
    JustAbove(u256),
}

/// A value without its fraction.
pub(super) struct Truncated {
    pub(super) magnitude: BigUint,
    pub(super) is_negative: bool,
    pub(super) is_exact: bool,
}

fn power_of_ten(exponent: u32) -> Cow<'static, BigInt> {
    static POWERS: LazyLock<Vec<BigInt>> = LazyLock::new(|| {
        std::iter::successors(Some(BigInt::one()), |power| Some(power * 10)).take(256).collect()
    });
    match POWERS.get(exponent as usize) {
        Some(power) => Cow::Borrowed(power),
        None => Cow::Owned(raised(&10.into(), exponent)),
    }
}

pub(super) fn to_big(value: i256) -> BigInt {
    if let Some(narrow) = value.to_i128() {
        return i64::try_from(narrow).map_or_else(|_| narrow.into(), BigInt::from);
    }
    let words = value.wrapping_abs().to_words();
    let halves: [u32; 8] = std::array::from_fn(|half| (words[half / 2] >> (half % 2 * 32)) as u32);
    BigInt::from_slice(if value.is_negative() { Sign::Minus } else { Sign::Plus }, &halves)
}

/// The integer with up to four of these words, lowest first, as its magnitude.
pub(super) fn from_words(words: impl Iterator<Item = u64>, is_negative: bool) -> i256 {
    let mut all = [0; 4];
    all.iter_mut().zip(words).for_each(|(slot, word)| *slot = word);
    let magnitude = i256::from_words(all);
    if is_negative { magnitude.wrapping_neg() } else { magnitude }
}

pub(super) fn to_i256(magnitude: &BigUint, is_negative: bool) -> Option<i256> {
    (magnitude.bits() < 256).then(|| from_words(magnitude.iter_u64_digits(), is_negative))
}

pub(super) fn too_large() -> Error {
    error!(
        Overflow,
        "an exact intermediate would have over 300,000 digits; round a part of the formula"
    )
}

/// Most denominators are 1.
fn product(a: BigInt, b: &BigInt) -> BigInt {
    if b.is_one() { a } else { a * b }
}

/// Unlike the library's, this goes from the exponent's top bit down, where only squares have two long
/// factors. The twos, of which a decimal's denominator has many, are a shift.
fn raised(base: &BigInt, exponent: u32) -> BigInt {
    let twos = base.trailing_zeros().unwrap_or(0);
    let (odd, mut power) = (base >> twos, BigInt::one());
    for bit in (0..u32::BITS - exponent.leading_zeros()).rev() {
        power = &power * &power;
        if exponent >> bit & 1 == 1 {
            power *= &odd;
        }
    }
    power << (twos * u64::from(exponent))
}

fn shifted_up(value: BigInt, digits: i32) -> BigInt {
    if digits > 0 { value * &*power_of_ten(digits.unsigned_abs()) } else { value }
}

impl Ratio {
    pub(crate) fn decimal(unscaled: i256, scale: i32) -> Self {
        Self::scaled(to_big(unscaled), scale)
    }

    pub(crate) fn unsigned(value: u256) -> Self {
        Self::scaled(BigUint::from_bytes_be(&value.to_be_bytes()), 0)
    }

    /// Where it lies among the values of `uint256`.
    pub(crate) fn among_unsigned(&self) -> AmongUnsigned {
        let whole = self.clone().truncated();
        if self.numerator.sign() == Sign::Minus {
            return AmongUnsigned::Below;
        } else if whole.magnitude.bits() > 256 {
            return AmongUnsigned::JustAbove(u256::MAX);
        }
        let floor = u256::from_bits(from_words(whole.magnitude.iter_u64_digits(), false));
        if whole.is_exact { AmongUnsigned::At(floor) } else { AmongUnsigned::JustAbove(floor) }
    }

    pub(super) fn scaled(numerator: impl Into<BigInt>, scale: i32) -> Self {
        Self { numerator: numerator.into(), denominator: BigInt::one(), scale }
    }

    pub(super) fn is_zero(&self) -> bool {
        self.numerator.is_zero()
    }

    pub(super) fn negated(self) -> Self {
        Self { numerator: -self.numerator, ..self }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        let scale = self.scale.max(other.scale);
        let own = shifted_up(self.numerator, scale - self.scale);
        let others = shifted_up(other.numerator, scale - other.scale);
        if self.denominator == other.denominator {
            return Self { numerator: own + others, denominator: self.denominator, scale };
        }
        let numerator = product(own, &other.denominator) + product(others, &self.denominator);
        Self { numerator, denominator: product(self.denominator, &other.denominator), scale }
    }

    pub(super) fn times(self, other: &Self) -> Self {
        Self {
            numerator: product(self.numerator, &other.numerator),
            denominator: match self.denominator.is_one() {
                true => other.denominator.clone(),
                false => product(self.denominator, &other.denominator),
            },
            scale: self.scale + other.scale,
        }
    }

    /// `other` is not zero.
    pub(super) fn over(self, other: Self) -> Self {
        let is_negative = other.numerator.is_negative();
        let numerator = product(self.numerator, &other.denominator);
        let denominator = product(other.numerator, &self.denominator);
        let scale = self.scale - other.scale;
        match is_negative {
            true => Self { numerator: -numerator, denominator: -denominator, scale },
            false => Self { numerator, denominator, scale },
        }
    }

    pub(super) fn power(self, exponent: u32) -> Result<Self> {
        let base = if exponent < LEAST_REDUCED_EXPONENT { self.unscaled() } else { self.reduced() };
        let least_bits = base.bits().saturating_sub(1) * u64::from(exponent);
        if least_bits > MAX_BITS {
            return Err(too_large());
        }
        let numerator = raised(&base.numerator, exponent);
        Ok(Self { numerator, denominator: raised(&base.denominator, exponent), scale: 0 })
    }

    /// The square root, if that is a fraction.
    pub(super) fn exact_root(&self) -> Option<Self> {
        let Self { numerator, denominator, .. } = self.clone().unscaled();
        let square = Some(numerator * &denominator).filter(|square| !square.is_negative())?;
        let root = square.sqrt();
        (&root * &root == square).then_some(Self { numerator: root, denominator, scale: 0 })
    }

    /// The same value at scale 0.
    pub(super) fn unscaled(self) -> Self {
        Self {
            numerator: shifted_up(self.numerator, -self.scale),
            denominator: shifted_up(self.denominator, self.scale),
            scale: 0,
        }
    }

    /// The same value at scale 0 and, unless it is very long, in lowest terms.
    pub(super) fn reduced(self) -> Self {
        let whole = self.unscaled();
        let Self { numerator, denominator, .. } = &whole;
        let common = match numerator.magnitude().to_u128().zip(denominator.to_u128()) {
            Some((numerator, denominator)) => numerator.gcd(&denominator).into(),
            None if whole.bits() <= MAX_REDUCED_BITS => numerator.gcd(denominator),
            None => return whole,
        };
        Self { numerator: numerator / &common, denominator: denominator / &common, scale: 0 }
    }

    /// About the length of its longer part at scale 0.
    pub(super) fn bits(&self) -> u64 {
        let of_scale = u64::from(self.scale.unsigned_abs()) * 10 / 3;
        self.numerator.bits().max(self.denominator.bits()) + of_scale
    }

    pub(super) fn truncated(self) -> Truncated {
        let Self { numerator, denominator, .. } = self.unscaled();
        let (sign, dividend) = numerator.into_parts();
        let (magnitude, remainder) = dividend.div_rem(denominator.magnitude());
        Truncated { magnitude, is_negative: sign == Sign::Minus, is_exact: remainder.is_zero() }
    }

    pub(crate) fn as_exponent(&self) -> Result<i32> {
        let whole = self.clone().truncated();
        if !whole.is_exact {
            bail!(
                InvalidArgument,
                "an exponent must be a whole number, not {self}; `sqrt(x)` gives a square root"
            );
        }
        match whole.magnitude.to_u32() {
            Some(size @ ..=MAX_EXPONENT) if whole.is_negative => Ok(-size.cast_signed()),
            Some(size @ ..=MAX_EXPONENT) => Ok(size.cast_signed()),
            _ => bail!(
                InvalidArgument,
                "an exponent must lie between -1,000,000 and 1,000,000, not at {self}"
            ),
        }
    }

    /// The `k` of a value that is `10^k`.
    pub(crate) fn as_power_of_ten(&self) -> Option<i32> {
        if self.bits() > MAX_SHOWN_BITS {
            return None;
        }
        let Self { numerator, denominator, .. } = self.clone().reduced();
        let zeros = |value: &BigInt| {
            let count = value.trailing_zeros()? as u32;
            (*value == *power_of_ten(count)).then_some(count.cast_signed())
        };
        Some(zeros(&numerator)? - zeros(&denominator)?)
    }
}

/// A decimal as it was written, and the first digits of any other value.
impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = self.scale.clamp(0, 200) + if self.denominator.is_one() { 0 } else { 6 };
        let whole = Self { scale: self.scale - places, ..self.clone() }.truncated();
        if whole.magnitude.bits() > MAX_SHOWN_BITS {
            return write!(
                f,
                "a number of about {} digits",
                whole.magnitude.bits() * 30103 / 100_000
            );
        }
        let places = places as usize;
        let digits = format!("{:0>width$}", whole.magnitude.to_string(), width = places + 1);
        let (before, after) = digits.split_at(digits.len() - places);
        let sign = if whole.is_negative { "-" } else { "" };
        let point = if places > 0 { "." } else { "" };
        let more = if whole.is_exact { "" } else { "…" };
        write!(f, "{sign}{before}{point}{after}{more}")
    }
}
