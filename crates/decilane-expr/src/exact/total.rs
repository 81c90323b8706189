//! Sums of formulas.
//!
//! The exact sum of many fractions grows with their number, so each row is rounded to
//! [`EXTRA_PLACES`] more places than the result needs. Sums of those integers are exact, and so the
//! same however the rows are spread over threads and machines. A row may then have more than 76
//! digits, and is cut into *parts* that are summed apart.

use decilane_dtype::{DecimalDType, Result, bail, i256};
use num_bigint::{BigInt, BigUint};
use num_integer::Integer;
use num_traits::ToPrimitive;

use super::Inputs;
use super::ratio::{Ratio, from_words, power_of_ten, to_big};

pub(crate) const EXTRA_PLACES: i32 = 20;

/// The most digits of a part, such that its sum has ten more.
pub(crate) const PART_DIGITS: u8 = 66;

/// Each part is worth so many words more than the one before. They hold any 57 digits.
const PART_WORDS: usize = 3;
const LEAST_DIGITS_PER_PART: i32 = 57;

pub(crate) fn part_type() -> DecimalDType {
    DecimalDType::try_new(PART_DIGITS, 0).expect("a possible type")
}

/// How many parts an integer of so many digits needs.
pub(crate) fn part_count(digits: i32) -> usize {
    (digits.max(1) - 1) as usize / LEAST_DIGITS_PER_PART as usize + 1
}

/// The parts of an integer, lowest first.
pub(super) fn split(
    magnitude: &BigUint,
    is_negative: bool,
    count: usize,
) -> Result<impl Iterator<Item = i256>> {
    if magnitude.iter_u64_digits().len() > count * PART_WORDS {
        bail!(Overflow, "this row is far beyond 76 digits, and too large to be summed");
    }
    let words = |part: usize| magnitude.iter_u64_digits().skip(part * PART_WORDS).take(PART_WORDS);
    Ok((0..count).map(move |part| from_words(words(part), is_negative)))
}

/// A sum that is put together from the inputs of a formula.
#[derive(Debug, PartialEq)]
pub(crate) struct Total {
    /// The sum of each part.
    pub(crate) parts: Vec<usize>,
    pub(crate) scale: i32,
    /// The number of rows, if they were rounded.
    pub(crate) rounded_rows: Option<usize>,
}

impl Total {
    pub(super) fn value(&self, inputs: &Inputs<'_, '_>, row: usize) -> Option<Ratio> {
        let mut sum = BigInt::ZERO;
        for &part in self.parts.iter().rev() {
            sum = (sum << (64 * PART_WORDS)) + to_big(inputs.integer(part, row)?);
        }
        let Some(rounded_rows) = self.rounded_rows else {
            return Some(Ratio::scaled(sum, self.scale));
        };
        let rows = inputs.integer(rounded_rows, row)?.to_i128()?.unsigned_abs();
        let (whole, fraction) = sum.div_mod_floor(&power_of_ten(EXTRA_PLACES.unsigned_abs()));
        let simple = simplest_near(fraction.to_u128()?, rows);
        Some(Ratio {
            numerator: whole * simple.denominator + simple.numerator,
            denominator: simple.denominator.into(),
            scale: self.scale - EXTRA_PLACES,
        })
    }
}

#[derive(Clone, Copy)]
struct Convergent {
    numerator: u128,
    denominator: u128,
    /// `|fraction * denominator - numerator * 10^EXTRA_PLACES|`
    remainder: u128,
}

/// The first convergent of the continued fraction of `fraction / 10^EXTRA_PLACES` that is no further
/// from it than half a unit for each row.
///
/// A boundary of rounding is 0, 1/2 or 1 here, and those come first. A later one takes care of a
/// total that is computed with: three times a third is 1, too.
fn simplest_near(fraction: u128, rows: u128) -> Convergent {
    let unit = 10u128.pow(EXTRA_PLACES.unsigned_abs());
    let mut earlier = Convergent { numerator: 1, denominator: 0, remainder: unit };
    let mut last = Convergent { numerator: 0, denominator: 1, remainder: fraction };
    while 2 * last.remainder > rows * last.denominator {
        let (times, remainder) = earlier.remainder.div_rem(&last.remainder);
        let next = Convergent {
            numerator: times * last.numerator + earlier.numerator,
            denominator: times * last.denominator + earlier.denominator,
            remainder,
        };
        (earlier, last) = (last, next);
    }
    last
}
