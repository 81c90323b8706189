//! Sums of formulas.
//!
//! The exact sum of many fractions grows with their number, so each row is rounded to
//! [`EXTRA_PLACES`] more places than the result needs. Sums of those integers are exact, and so the
//! same however the rows are spread over threads and machines. A row may then have more than 76
//! digits, and is cut into *parts* that are summed apart.

use decilane_dtype::{DecimalDType, Result, bail, i256};
use num_bigint::{BigInt, BigUint};

use super::Inputs;
use super::number::Number;
use super::ratio::{Ratio, from_words, to_big};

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
    pub(super) fn value(&self, inputs: &Inputs<'_, '_>, row: usize) -> Option<Number> {
        let mut sum = BigInt::ZERO;
        for &part in self.parts.iter().rev() {
            sum = (sum << (64 * PART_WORDS)) + to_big(inputs.integer(part, row)?);
        }
        let Some(rounded_rows) = self.rounded_rows else {
            return Some(Number::Rational(Ratio::scaled(sum, self.scale)));
        };
        // Each row is off by at most half a unit.
        let error = (to_big(inputs.integer(rounded_rows, row)?) + 1) / 2;
        let [least, greatest] =
            [&sum - &error, &sum + &error].map(|end| Ratio::scaled(end, self.scale));
        Some(Number::between(least, greatest))
    }
}
